"""The core alone, at 1,000 to 100,000 processors: python -m benchmarks.core [COUNT ...]

Only the time inside `Core.handle` counts. Its commands are answered at once, in virtual time.
Garbage is collected as it is in a master.
"""

import gc
import random
import sys
import time
import tracemalloc
from collections import deque
from collections.abc import Callable

from allocator.core.commands import Launch, Release, Save
from allocator.core.core import Core
from allocator.core.events import Apply, Begin, Event, Saved, Tick
from allocator.core.journal import Entry, Journal, key
from allocator.core.states import State
from allocator.master.garbage import short_collections
from allocator.spec.models import JobSpec
from rm_client import records as r
from rm_client.model import Scheduler

PER_HOST = 10
SIZE = r.Size(2**30, 1)
ROOM = r.Size(2**34, 16)
BEAT = 10.0  # a keeper's, at the default time-out


def job_file(count: int, release: str) -> JobSpec:
    group = {"command": ["work"], "count": count, "env": {"RELEASE": release}, "min_ready": "1s"}
    group["max_unavailable"] = count // 10
    return JobSpec.model_validate({"name": "big", "groups": {"worker": group}})


class Cluster:
    """An RM and keepers that never fail by themselves."""

    def __init__(self, count: int) -> None:
        self.count, self.now, self.generation = count, 2.0**31, 0
        self.stamps: dict[str, r.Stamp] = {}
        self.journal: dict[str, Entry] = {}
        self.events: deque[Event] = deque()
        self.handled, self.spent = 0, 0.0

    def start(self) -> None:
        self.generation += 1
        journal = Journal("id", self.generation, self.generation * 10**9, (*self.journal.values(),))
        spec = job_file(self.count, "old")
        self.core = Core(spec, journal, "/state", {}, random.Random(0).uniform)
        self.rm = Scheduler(f"container-{self.generation}-")
        self.folders: dict[str, str] = {}  # by container
        self.epochs: dict[str, int] = {}
        hosts = range(self.count // PER_HOST)
        self.events += [self.rm.add_host(f"host-{n}", ROOM, f"rack-{n // 40}") for n in hosts]
        self.events.append(Begin(f"application-{self.generation}"))
        self.run()

    def lose_hosts(self) -> None:
        for n in range(0, self.count // PER_HOST, 10):
            self.events += self.rm.host_down(f"host-{n}", r.Ending.HOST_LOST)
        for event in list(self.events):
            if isinstance(event, r.Finished):
                del self.epochs[event.container]
                self.events.append(r.Unlinked(event.container))
        self.run()

    def roll(self) -> None:
        self.events.append(Apply(job_file(self.count, "new"), {"worker": ()}))
        self.run()

    def beat(self) -> None:
        self.now += BEAT
        self.events += map(r.Heard, self.epochs)
        self.run()

    def run(self) -> None:
        job, clock = self.core.job, time.process_time
        while True:
            while self.events:
                # One reading for many events: the clock costs as much as the cheapest of them.
                batch = [self.events.popleft() for _ in range(min(100, len(self.events)))]
                began = clock()
                answers = [self.core.handle(event, self.now) for event in batch]
                self.spent += clock() - began
                self.handled += len(batch)
                for commands in answers:
                    for command in commands:
                        self.carry_out(command)
                self.events += self.rm.schedule()
            if job.states[State.RUNNING] == self.count and not job.groups["worker"].rolling:
                return
            assert self.core.deadline
            self.now = max(self.now, self.core.deadline)
            self.events.append(Tick())

    def carry_out(self, command: object) -> None:
        answer = self.events.append
        match command:
            case r.Ask():
                self.rm.ask(command)
            case Launch(container):
                answer(r.Launched(container))
                answer(r.Linked(container, ("10.0.0.1", 40000)))
            case r.Open(container, folder):
                self.folders[container] = folder
                answer(r.Opened(container, self.stamps.get(folder)))
            case r.Start(container, stamp):
                self.stamps[self.folders[container]], self.epochs[container] = stamp, stamp.epoch
                answer(r.Started(container, stamp.epoch, 1000))
            case r.Stop(container) if container in self.epochs:
                answer(r.Exited(container, self.epochs[container], 0, stopped=True))
            case Release(container):
                self.events += filter(None, [self.rm.finish(container, r.Ending.RELEASED)])
            case Save():
                self.journal.update((key(entry), entry) for entry in command.entries)
                answer(Saved(command.serial))

    def measure(self, scenario: Callable[[], None]) -> tuple[int, float]:
        self.handled, self.spent = 0, 0.0
        scenario()
        return self.handled, self.spent


def bytes_per_processor(count: int) -> float:
    """What is freed when a core with all of them running is dropped, its hosts included."""
    tracemalloc.start()
    cluster = Cluster(count)
    cluster.start()
    cluster.journal.clear()
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    del cluster.core
    gc.collect()
    freed = held - tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return freed / count


def main(counts: list[int]) -> None:
    print(f"{'processors':>10}  {'scenario':<18}{'events':>9}{'events/s':>10}{'µs each':>9}")
    for count in counts:
        totals: dict[str, list[tuple[int, float]]] = {}
        for _ in range(max(3, 20_000 // count)):
            cluster = Cluster(count)
            for name, scenario in (
                ("cold start", cluster.start),
                ("warm start", cluster.start),
                ("heartbeats", cluster.beat),
                ("full rollout", cluster.roll),
                ("10% of hosts lost", cluster.lose_hosts),
            ):
                with short_collections():
                    totals.setdefault(name, []).append(cluster.measure(scenario))
        for name, runs in totals.items():
            events, spent = sorted(runs, key=lambda run: run[1])[len(runs) // 2]
            rate = events / spent
            verdict = "" if rate >= 50_000 else "  missed: 50,000"
            print(f"{count:>10,}  {name:<18}{events:>9,}{rate:>10,.0f}{1e6 / rate:>9.1f}{verdict}")
    size = bytes_per_processor(10_000)
    print(f"{size:,.0f} bytes for each processor" + ("" if size < 2048 else "; missed: 2 KiB"))


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or [1_000, 10_000, 100_000])
