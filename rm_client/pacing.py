"""Work that may come in floods, done a little at each turn of the event loop."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")
Work = Callable[[], object]

# Of a turn, for one queue. In CPU seconds, or a starved master would read hardly one link a turn.
SHARE = 0.003
SLICE = 250  # items that take some microseconds each


class Pacer:
    """A queue of work, which is done in order."""

    def __init__(self) -> None:
        self._waiting: deque[Work] = deque()
        self._busy = False  # it is at work, or will be at the next turn

    def now(self, work: Iterable[Work]) -> None:
        """Begin at once, unless earlier work still waits."""
        self._waiting += work
        if not self._busy:
            self._take_turn()

    def soon(self, work: Work) -> None:
        """Begin at the next turn, so that all that comes in this one has a single share."""
        self._waiting.append(work)
        if not self._busy:
            self._book_turn()

    async def call(self, work: Callable[[], T]) -> T:
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()

        def attempt() -> None:
            if not outcome.cancelled():
                try:
                    outcome.set_result(work())
                except Exception as error:
                    outcome.set_exception(error)

        self.soon(attempt)
        return await outcome

    def finish(self) -> None:
        """Do all that waits, however long it takes."""
        while self._waiting:
            self._waiting.popleft()()

    def _book_turn(self) -> None:
        self._busy = True
        asyncio.get_running_loop().call_soon(self._take_turn)

    def _take_turn(self) -> None:
        self._busy, end = True, time.thread_time() + SHARE
        try:
            while self._waiting:
                self._waiting.popleft()()
                if time.thread_time() > end:
                    break
        finally:
            self._busy = False
            if self._waiting:
                self._book_turn()


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    """Lets the loop turn whenever the work on the items has had its share."""
    end = time.thread_time() + SHARE
    for item in items:
        if time.thread_time() > end:
            await asyncio.sleep(0)
            end = time.thread_time() + SHARE
        yield item


async def slices(items: Sequence[T]) -> AsyncIterator[Sequence[T]]:
    """The loop turns between one and the next."""
    for start in range(0, len(items), SLICE):
        if start:
            await asyncio.sleep(0)
        yield items[start : start + SLICE]
