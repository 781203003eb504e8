"""Keeps Python's garbage collector out of the way."""

import atexit
import gc
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

OLDEST = 2  # the generation
GROWTH = 1.5  # of memory, since everything was last looked at
REST = 3600.0  # at least, between two such looks
USUAL, RARE = gc.get_threshold()[0], 100_000  # new objects for each collection


def collect_rarely() -> None:
    """For a command. Collecting as it imports and as it exits would take a fifth of its time."""
    gc.set_threshold(RARE)
    atexit.register(gc.freeze)


@contextmanager
def short_collections() -> Iterator[None]:
    """For a master. A look at all of a large job stops it for over 100 ms, and finds little.

    So whatever survives one is left out of the next, until garbage seems to have built up.
    """
    looked, blocks = time.monotonic(), sys.getallocatedblocks()
    thawed = False

    def on_collection(phase: str, info: dict[str, int]) -> None:
        nonlocal looked, blocks, thawed
        if info["generation"] != OLDEST:
            return
        if phase == "stop":
            gc.freeze()
            if thawed:
                looked, blocks = time.monotonic(), sys.getallocatedblocks()
        elif thawed := (
            time.monotonic() - looked >= REST and sys.getallocatedblocks() > GROWTH * blocks
        ):
            gc.unfreeze()

    gc.freeze()
    gc.set_threshold(USUAL)
    gc.callbacks.append(on_collection)
    try:
        yield
    finally:
        gc.callbacks.remove(on_collection)
        gc.unfreeze()
