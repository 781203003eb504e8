"""Modelled keepers.

A heartbeat only puts off the core's timer for silence. So the core is told to take them as read,
and just the last before a host falls silent is played, at the time when it would have been sent.
"""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from allocator.simulate.clock import Clock
from allocator.simulate.model import LINK, Model
from allocator.simulate.processors import Process, Processors
from rm_client.records import (
    Exited,
    Heard,
    Linked,
    Open,
    Opened,
    Report,
    Start,
    Started,
    Stop,
    Unlinked,
)

BEATS = 6  # in each liveness.timeout
BAD_RELEASE = "HOMING_SIMULATED_BAD_RELEASE"  # in the environment of a revision that crashes


@dataclass(slots=True, eq=False)
class Keeper:
    container: str
    host: str
    linked_at: float
    folder: str = ""
    epoch: int = 0
    process: Process | None = None


class Keepers:
    def __init__(
        self,
        model: Model,
        timeout: float,
        clock: Clock,
        processors: Processors,
        tell: Callable[[Report], None],
        vouch: Callable[[str], None],
    ) -> None:
        self.interval = timeout / BEATS
        self.crashing: Counter[str] = Counter()  # hosts, by how many faults make them so
        self._model, self._clock, self._processors = model, clock, processors
        self._tell, self._vouch = tell, vouch
        self._alive: dict[str, Keeper] = {}
        self._on: defaultdict[str, dict[str, Keeper]] = defaultdict(dict)
        self._silent_at: dict[str, float] = {}  # hosts whose heartbeats are being played
        self._unmourned: defaultdict[str, list[str]] = defaultdict(list)

    @property
    def running(self) -> list[Process]:
        return [keeper.process for keeper in self._alive.values() if keeper.process]

    def link(self, container: str, host: str) -> None:
        keeper = Keeper(container, host, self._clock.now)
        self._alive[container] = self._on[host][container] = keeper
        self._hear(keeper, Linked(container, (host, 0)))

    def expect_silence(self, host: str, at: float) -> None:
        """Call at least a heartbeat's interval before."""
        playing = self._plays(host)
        self._silent_at[host] = max(at, self._silent_at.get(host, at))
        for keeper in () if playing else self._on[host].values():
            self._plan_beat(keeper)

    def _plays(self, host: str) -> bool:
        return self._clock.now <= self._silent_at.get(host, -1)

    def _hear(self, keeper: Keeper, report: Linked | Heard) -> None:
        if keeper.container in self._alive:
            self._tell(report)
            if self._plays(keeper.host):
                self._clock.after(self.interval, self._hear, keeper, Heard(keeper.container))
            else:
                self._vouch(keeper.container)

    def _plan_beat(self, keeper: Keeper) -> None:
        wait = (keeper.linked_at - self._clock.now) % self.interval
        self._clock.after(wait, self._hear, keeper, Heard(keeper.container))

    def obey(self, order: Open | Start | Stop) -> None:
        if (keeper := self._alive.get(order.container)) is None:
            return
        match order:
            case Open():
                # A relative path is in the container, and goes with it.
                keeper.folder = posixpath.join(keeper.container, order.folder)
                self._report(Opened(keeper.container, self._processors.stamp(keeper.folder)))
            case Start() if order.stamp.epoch > keeper.epoch:
                self._start(keeper, order)
            case Stop():
                self._exit(keeper, keeper.process, stopped=True)

    def _start(self, keeper: Keeper, order: Start) -> None:
        keeper.epoch = order.stamp.epoch
        process = keeper.process = self._processors.start(keeper.folder, order)
        self._report(Started(keeper.container, keeper.epoch, 1, ready=not order.ready))
        if self.crashing[keeper.host] or BAD_RELEASE in order.env:
            self._clock.after(self._model.crash_after, self._exit, keeper, process)
        self._clock.at(process.ready_at, self._ready, keeper, process, bool(order.ready))

    def _ready(self, keeper: Keeper, process: Process, checked: bool) -> None:
        if keeper.process is process:
            self._processors.ready(process)
            if checked:
                self._report(Started(keeper.container, keeper.epoch, 1))

    def _exit(self, keeper: Keeper, process: Process | None, stopped: bool = False) -> None:
        if process and keeper.process is process:
            self._end_process(keeper)
            self._report(Exited(keeper.container, keeper.epoch, int(not stopped), stopped=stopped))

    def crash(self, host: str) -> None:
        for keeper in self._on[host].values():
            self._exit(keeper, keeper.process)

    def kill(self, container: str) -> bool:
        """Whether it was alive."""
        if keeper := self._alive.get(container):
            self._remove(keeper)
            self._report(Unlinked(container))
        return keeper is not None

    def cut_power(self, host: str) -> None:
        for keeper in list(self._on[host].values()):
            self._remove(keeper)
            self._unmourned[host].append(keeper.container)

    def power_on(self, host: str) -> None:
        """The host resets the connections that it no longer knows."""
        for container in self._unmourned.pop(host, ()):
            self._report(Unlinked(container))

    def _remove(self, keeper: Keeper) -> None:
        self._end_process(keeper)
        del self._alive[keeper.container], self._on[keeper.host][keeper.container]

    def _end_process(self, keeper: Keeper) -> None:
        if keeper.process:
            self._processors.end(keeper.process)
            keeper.process = None

    def _report(self, report: Report) -> None:
        self._clock.after(LINK, self._tell, report)
