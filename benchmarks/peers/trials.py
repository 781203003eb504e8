"""What is done to the systems, and what is timed."""

import json
import re
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Literal

import psutil

from benchmarks.peers.bench import PATIENCE, Bench, Job, wait
from benchmarks.peers.rows import SILENT_FOR
from benchmarks.peers.systems import Homing, System
from benchmarks.probe import Start, gang_spread, mebibytes, time_promotions

COUNT = 8
SETTLE, IDLE_FOR = 10, 30
Record = Callable[[str, System, float | None], None]  # a row, and a sample; None is "never"


def phases(system: System, samples: int) -> Iterator[float]:
    """Pauses that favour no phase of the system's timer."""
    return (0.25 + system.timer * (done + 0.5) / samples for done in range(samples))


def kills(bench: Bench, systems: list[System], samples: int, record: Record) -> None:
    """Each processor is killed once, so that none backs off."""

    def kill_each(job: Job, *rows: str) -> None:
        system = job.system
        for start, pause in zip(job.running(), phases(system, samples), strict=True):
            time.sleep(pause)
            victim = system.container(start.process()) if "container" in rows else start.process()
            seconds, replacement = job.probe.kill(victim, PATIENCE)
            if replacement.host != start.host and not system.is_peer:
                raise RuntimeError(f"a processor of {start.host} came back on {replacement.host}")
            for row in rows:
                record(row, system, seconds)

    if systems[0].has_keeper:
        for row in "processor", "container":
            kill_each(Job(bench, systems[0], samples), row)
            bench.clear()
        return
    jobs = [Job(bench, system, samples) for system in systems]
    for job in jobs:
        job.running()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda job: kill_each(job, "processor", "container"), jobs))


def submits(count: int, bench: Bench, systems: list[System], samples: int, record: Record) -> None:
    [system] = systems
    if system not in bench.has_run:  # the first one uploads
        Job(bench, system, COUNT, real_on=[]).running()
    for done in range(samples):
        bench.clear()
        time.sleep(0.25 + (done + 0.5) / samples)  # over the nodes' heartbeat
        job = Job(bench, system, count, real_on=[])
        record(f"submit-{count}", system, job.running()[-1].at - job.typed)


def shutdowns(bench: Bench, systems: list[System], samples: int, record: Record) -> None:
    """One container dies along with the node, so the master may hear of either first."""
    for pause in phases(max(systems, key=lambda system: system.timer), samples):
        bench.clear()
        exposed = _exposed(bench, systems)
        victims = [job.system.container(starts[0].process()) for job, starts in exposed.items()]
        time.sleep(pause)
        outage = _Outage(bench, exposed)
        bench.hadoop.stop_node(bench.victim)
        for victim in victims:
            victim.kill()
        for system, seconds in outage.recoveries(PATIENCE):
            if seconds is None:
                raise TimeoutError(f"{system.name} has not recovered within {PATIENCE} s")
            record("shutdown", system, seconds)


def silences(bench: Bench, systems: list[System], samples: int, record: Record) -> None:
    for _ in range(samples):
        bench.clear()
        outage = _Outage(bench, _exposed(bench, systems))
        bench.hadoop.freeze_host(bench.victim)
        for system, seconds in outage.recoveries(SILENT_FOR):
            record("silent", system, seconds)


def idling(bench: Bench, systems: list[System], samples: int, record: Record) -> None:
    jobs = [Job(bench, system, COUNT) for system in systems]
    for job in jobs:
        job.running()
    masters = {job.system: job.master() for job in jobs}
    time.sleep(SETTLE)

    def counters(master: psutil.Process) -> tuple[float, int, float]:
        return time.monotonic(), _replies_from_rm(master), sum(master.cpu_times()[:2])

    for _ in range(samples):
        at_rm = _allocate_calls(bench)
        before = {system: counters(master) for system, master in masters.items()}
        time.sleep(IDLE_FOR)
        after = {system: counters(master) for system, master in masters.items()}
        at_rm = _allocate_calls(bench) - at_rm
        for system, master in masters.items():
            seconds, calls, cpu = (
                b - a for a, b in zip(before[system], after[system], strict=True)
            )
            record("memory", system, mebibytes(master))
            record("calls", system, calls / seconds)
            record("cpu", system, 100 * cpu / seconds)
        seen = sum(after[system][1] - before[system][1] for system in masters)
        print(f"  allocate calls: {seen} on the masters' connections, {at_rm} by the RM's count")


def gangs(bench: Bench, systems: list[System], samples: int, record: Record) -> None:
    for _ in range(samples):
        folder = bench.new_folder()
        record("gang", systems[0], gang_spread(folder, **Homing.tables(bench.hadoop, folder)))


def promotions(bench: Bench, systems: list[System], samples: int, record: Record) -> None:
    job = Job(bench, Homing(standbys=1), 1)
    job.running()
    for seconds in time_promotions(job.probe, samples):
        record("promotion", systems[0], seconds)


def _exposed(bench: Bench, systems: list[System]) -> dict[Job, list[Start]]:
    """Jobs whose masters are elsewhere, and their processors on the victim: at least one each."""
    exposed = {}
    for system in systems:
        with bench.masters_off_victim():
            job = Job(bench, system, COUNT, real_on=[bench.victim])
            job.master_container()
        starts = job.running()  # before the victim is hidden again, for the next master
        found = exposed[job] = [start for start in starts if start.host == bench.victim]
        while not found:
            if not starts:
                raise RuntimeError(f"{job.system.name} puts nothing on {bench.victim}")
            _, start = job.probe.kill(job.system.container(starts.pop().process()), PATIENCE)
            if start.host == bench.victim:
                found.append(start)
                time.sleep(job.system.timer)
    return exposed


class _Outage:
    """Made at the moment when the victim is struck."""

    def __init__(self, bench: Bench, exposed: dict[Job, list[Start]]) -> None:
        self._host, self._exposed, self._began = bench.victim, exposed, time.time()

    def recoveries(self, patience: float) -> list[tuple[System, float | None]]:
        """How long each system took to run all that it had there somewhere else."""
        jobs, end = self._exposed, time.monotonic() + patience
        while None in map(self._recovery, jobs) and time.monotonic() < end:
            time.sleep(0.1)
        return [(job.system, self._recovery(job)) for job in jobs]

    def _recovery(self, job: Job) -> float | None:
        lost = len(self._exposed[job])
        new = [it for it in job.probe.starts() if it.at > self._began and it.host != self._host]
        return new[lost - 1].at - self._began if len(new) >= lost else None


def _replies_from_rm(master: psutil.Process) -> int:
    """The RM counts calls only in sum. An idle reply is one segment on the master's connection."""
    [port] = wait(
        "a connection to the RM",
        lambda: [it.laddr.port for it in master.net_connections() if it.raddr[1:] == (8030,)],
    )
    text = subprocess.check_output(["ss", "-tinH", f"sport = :{port}", "dport = :8030"], text=True)
    return int(re.findall(r"data_segs_in:(\d+)", text)[0])


def _allocate_calls(bench: Bench) -> int:
    query = "qry=Hadoop:service=ResourceManager,name=RpcDetailedActivityForPort8030"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{bench.hadoop.web}/jmx?{query}") as reply:
        return json.load(reply)["beans"][0]["AllocateNumOps"]


@dataclass(frozen=True)
class Trial:
    run: Callable[[Bench, list[System], int, Record], None]
    rows: tuple[str, ...]
    samples: int
    peer_samples: int = 1
    together: Literal["none", "peers", "all"] = "none"  # where the time goes on waiting for timers
    every_mode: bool = True

    def groups(self, systems: list[System]) -> list[list[System]]:
        joined = [
            it
            for it in systems
            if self.together == "all" or (self.together == "peers" and it.is_peer)
        ]
        return [[it] for it in systems if it not in joined] + ([joined] if joined else [])


TRIALS = {
    "kills": Trial(kills, ("processor", "container"), 20, 8, together="peers"),
    "submit-8": Trial(partial(submits, 8), ("submit-8",), 9, 5),
    "submit-24": Trial(partial(submits, 24), ("submit-24",), 9, 3),
    "shutdown": Trial(shutdowns, ("shutdown",), 7, 3, together="peers"),
    "gang": Trial(gangs, ("gang",), 5, every_mode=False),
    "promotion": Trial(promotions, ("promotion",), 10, every_mode=False),
    "idle": Trial(idling, ("memory", "calls", "cpu"), 1, together="all"),
    "silent": Trial(silences, ("silent",), 1, together="all"),
}
