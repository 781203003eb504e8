"""What a run measures. It goes by what the processors really do, not by what the core believes."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Literal, TypedDict

from allocator.core.states import Warmth

BUCKETS = 240

Phase = Literal["down", "restoring", "processing"]  # restoring includes starting up


class Result(TypedDict):
    availability: float  # the share of processor time that is spent processing
    downtime_seconds: float  # the rest of it
    starts: dict[str, int]  # of actives, by warmth
    warm_share: float | None
    bytes_restored: int
    outages: int
    unrecovered: int  # outages that the run's end cut short
    recovery_seconds: dict[str, float | None]
    rm_asks: int
    exclusions: int
    job_failed: str | None
    unplaced: int  # processors and standbys that were not running when the faults began
    timeline: dict[str, list[float]]  # the mean number of processors in a phase, by bucket


class Tally:
    """Nothing counts before `origin`, until when the job starts up."""

    def __init__(self, processors: Iterable[str], origin: float, length: float) -> None:
        self.origin, self.length = origin, length
        self.starts: Counter[Warmth] = Counter()
        self.restored = 0.0
        self.asks = self.exclusions = self.unplaced = 0
        self._phases: dict[str, tuple[Phase, float]] = dict.fromkeys(processors, ("down", origin))
        self._out_since = dict.fromkeys(self._phases, origin)
        self._outages: list[float] = []
        self._seconds = {"down": [0.0] * BUCKETS, "restoring": [0.0] * BUCKETS}

    def begin(self, unplaced: int) -> None:
        self.starts.clear()
        self.asks, self.unplaced = 0, unplaced

    def enter(self, processor: str, phase: Phase, now: float) -> None:
        now = max(now, self.origin)
        before, since = self._phases[processor]
        self._phases[processor] = phase, now
        if before == "processing":
            self._out_since[processor] = now
        else:
            self._spread(self._seconds[before], since - self.origin, now - self.origin)
        if phase == "processing" and (outage := now - self._out_since.pop(processor)):
            self._outages.append(outage)

    def _spread(self, buckets: list[float], start: float, end: float) -> None:
        width = self.length / BUCKETS
        for index in range(int(start / width), min(math.ceil(end / width), BUCKETS)):
            buckets[index] += min(end, (index + 1) * width) - max(start, index * width)

    def result(self, job_failed: str | None) -> Result:
        unrecovered = list(self._out_since)
        for processor in unrecovered:
            self.enter(processor, "processing", self.origin + self.length)
        outages, starts = sorted(self._outages), self.starts.total()
        return {
            "availability": max(0, 1 - sum(outages) / (self.length * len(self._phases))),
            "downtime_seconds": round(sum(outages), 3),
            "starts": {warmth.value: self.starts[warmth] for warmth in Warmth},
            "warm_share": self.starts[Warmth.WARM] / starts if starts else None,
            "bytes_restored": round(self.restored),
            "outages": len(outages),
            "unrecovered": len(unrecovered),
            "recovery_seconds": {
                name: round(outages[math.ceil(len(outages) * share) - 1], 3) if outages else None
                for name, share in (("p50", 0.5), ("p95", 0.95), ("p99", 0.99), ("max", 1))
            },
            "rm_asks": self.asks,
            "exclusions": self.exclusions,
            "job_failed": job_failed,
            "unplaced": self.unplaced,
            "timeline": {
                phase: [round(seconds * BUCKETS / self.length, 6) for seconds in buckets]
                for phase, buckets in self._seconds.items()
            },
        }
