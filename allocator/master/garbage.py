"""Keeps Python's garbage collector out of the way."""

import atexit
import gc
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

MIDDLE, OLDEST = 1, 2  # generations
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

    So whatever survives two collections is left out of the rest, until memory has grown.
    """
    looked, blocks = time.monotonic(), sys.getallocatedblocks()
    thawed = False

    def on_collection(phase: str, info: dict[str, int]) -> None:
        nonlocal looked, blocks, thawed
        if phase == "start" or info["generation"] < (OLDEST if thawed else MIDDLE):
            return
        if thawed:
            looked, blocks = time.monotonic(), sys.getallocatedblocks()
        thawed = time.monotonic() - looked >= REST and sys.getallocatedblocks() > GROWTH * blocks
        if thawed:
            gc.unfreeze()
        else:
            gc.freeze()

    gc.freeze()
    gc.set_threshold(USUAL)
    gc.callbacks.append(on_collection)
    try:
        yield
    finally:
        gc.callbacks.remove(on_collection)
        gc.unfreeze()
