"""What can go wrong in a simulation."""

from enum import StrEnum

from rm_client.records import record

EVERY_HOST = "*"
AFTERMATH = 3600.0  # a run goes on for at least this long after its last fault


class SimulationError(Exception):
    """The options or the trace cannot be used. Its text is the whole message."""


class Kind(StrEnum):
    DOWN = "down"  # without a word, as in a power cut
    SHUTDOWN = "shutdown"  # cleanly, so that the RM knows at once
    CRASH = "crash"  # processors crash there, and again after each start
    BROKEN = "broken"  # containers fail there, and so does each launch
    FULL = "full"  # other jobs take all the room that we do not hold
    PREEMPT = "preempt"  # and ours too
    RELEASE = "release"  # a revision that crashes is applied, and in the end taken back


@record
class Fault:
    at: float
    host: str
    kind: Kind
    duration: float  # may be infinite

    @property
    def end(self) -> float:
        return self.at + self.duration


@record
class Scenario:
    name: str
    summary: str
    faults: tuple[Fault, ...]
    aftermath: float = AFTERMATH

    @property
    def length(self) -> float:
        ends = (each.at if each.end == float("inf") else each.end for each in self.faults)
        return max(ends, default=0) + self.aftermath
