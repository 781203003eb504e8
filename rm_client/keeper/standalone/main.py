"""The way in, for the keeper and for the guard's sweep."""

from __future__ import annotations

import gc
import os
import sys

from . import guard, tree


def main(code: str, arguments: list[str]) -> None:
    if arguments == [guard.SWEEP]:
        guard.sweep()
    # Late, so that a sweep does not wait for them. Before the fork, so that the library pages
    # which only importing touches are never mapped into the keeper.
    from .keeper import Keeper
    from .settings import Settings
    from .workdir import gather_files

    gc.freeze()
    gc.enable()
    line = guard.post(code)
    status = 1
    try:
        gather_files()
        status = Keeper(Settings.parse(arguments), line).run()
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        tree.kill_and_wait()
        guard.relieve(line, status)
        os._exit(status)
