"""A job's whole state, and the few moves that every rule makes on it."""

import math
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable
from enum import IntEnum, auto
from typing import Any, TypeVar

from allocator.core.backoff import Uniform
from allocator.core.commands import Command, Level, Note
from allocator.core.heap import Heap
from allocator.core.journal import Journal, ProcessorEntry, key
from allocator.core.parts import Container, Gang, Group, Host, Processor, Quota, none_in_any_state
from allocator.core.states import JobState, Role, State
from allocator.spec.models import JobSpec
from rm_client.records import Ask, Resource, Size, record

T = TypeVar("T")
# Whatever has a journal entry. None is the run; an entry stands for a processor of a removed group.
Subject = Processor | Host | ProcessorEntry | None

AT_A_TIME = 200  # timers, or steps of a sweep, for one event, so that none keeps the loop for long
MOMENT = 0.001  # late enough to be the next Tick's
ENDED = (State.SUCCEEDED, State.FAILED)
_NAME = re.compile(r"(.+)-(0|[1-9][0-9]{0,8})(?:\.standby([1-9]))?")


class Timer(IntEnum):  # which hashes quickly
    # Of the job
    GANG = auto()
    QUOTA = auto()
    DOUBT = auto()
    BACKLOG = auto()
    # Of a processor
    BACKOFF = auto()
    SEARCH = auto()
    STARVED = auto()
    READY = auto()
    PROOF = auto()
    HEALTHY = auto()
    MOVE = auto()
    # Of a container
    LAUNCH = auto()
    SILENCE = auto()
    STOP = auto()
    RELEASE = auto()
    # Of a host
    EXCLUSION = auto()
    UNANSWERED = auto()
    SUSPICION = auto()
    VISIT = auto()


@record
class Verdict:
    state: JobState
    reason: str
    output: str = ""


class Job:
    def __init__(self, spec: JobSpec, journal: Journal, state_root: str, uniform: Uniform) -> None:
        self.spec = spec
        self.applied: str | None = None  # as JSON, once it has been changed live
        self.id = journal.job
        self.generation = journal.generation
        self.application: str | None = None
        self.timeout = spec.liveness.timeout  # or an earlier master's, whose keepers go by that
        self.has_run = False
        self.state_root = state_root
        self.uniform = uniform

        self.now = 0.0
        self.began: float | None = None
        self.commands: list[Command] = []
        self.timers: Heap[tuple[Timer, Any], float] = Heap()
        self.steps_left = 0  # for this event
        self.backlog: deque[tuple[Callable[[Job, Any], None], Any]] = deque()

        self.state = JobState.PENDING
        self.verdict: Verdict | None = None  # the first one stands
        self.note: Note | None = None
        self.gang = Gang()
        self.quota = Quota()
        self.groups: dict[str, Group] = {}  # with any that were removed
        self.count = 0
        self.states = none_in_any_state()
        self.containers: dict[str, Container] = {}
        self.asks: dict[int, Processor] = {}
        self.active_asks = 0
        # An RM may still hold an earlier master's asks, and must not confuse them with ours.
        self.last_ask = journal.generation % 2**14 << 32
        self.last_epoch = journal.epoch
        self.unsure_until = 0.0
        self.visits: dict[Host, Ask | Container] = {}
        self.stirred: dict[Group, None] = {}  # in which somebody's turn may have come
        self.unmatched: dict[Processor, None] = {}  # actives whose standbys may come or go
        self.parked: dict[Processor, None] = {}  # standbys that wait until the actives are placed
        self.resting: dict[Processor, None] = {}  # copies for which no host will do
        self.no_standby_helps: tuple[float, Size] | None = None  # when, and an active of what size
        self.rm_reachable = True
        self.isolated = False
        self.awake_at = -math.inf

        self.entries = {key(entry): entry for entry in journal.entries}  # as they were last saved
        self.touched: dict[Subject, None] = {}
        self.urgent = False
        self.last_save = self.saved = 0
        self.serial = 0  # of the Save that all starts wait for
        self.saving: deque[tuple[int, Container]] = deque()

        self.hosts: dict[str, Host] = {}
        self.known_hosts = 0
        self.spreads: dict[Size, Heap[Host, tuple[bool, int, int]]] = {}  # that groups share
        self.racks: set[str] = set()
        self.excluded: dict[Host, None] = {}
        self.unanswered: dict[Host, None] = {}
        self.last_lift = -math.inf
        self.hosts_with_keepers = 0
        self.silent_hosts = 0

    def host(self, name: str) -> Host:
        if name not in self.hosts:
            self.hosts[name] = Host(name)
        return self.hosts[name]

    def find(self, name: str) -> Processor | None:
        """A processor or standby that is part of the job."""
        found = self.find_ever(name)
        return found if found and found.state else None

    def find_ever(self, name: str) -> Processor | None:
        """Or one that has been scaled away."""
        match = _NAME.fullmatch(name)
        group = self.groups.get(match[1]) if match else None
        if not match or not group or int(match[2]) >= len(group.processors):
            return None
        active, copy = group.processors[int(match[2])], int(match[3] or 0)
        return (active, *active.standbys)[copy] if copy <= len(active.standbys) else None

    def resources_in_use(self) -> list[Resource]:
        revisions = (each for group in self.groups.values() for each in group.revisions.values())
        return [resource for revision in revisions for resource in revision.resources]

    def wants(self, processor: Processor) -> bool:
        group, active = processor.group, processor.active
        if active and (processor.copy > group.spec.standbys or active.state in ENDED):
            return False
        return self.verdict is None and processor.index < group.count

    @property
    def degraded(self) -> bool:
        return self.state is JobState.RUNNING and self.states[State.FAILED] > 0

    def decide(self, state: JobState, reason: str, output: str = "") -> None:
        self.verdict = self.verdict or Verdict(state, reason, output)

    def touch(self, subject: Subject, urgent: bool = False) -> None:
        """Its journal entry may have changed. None is the run."""
        self.touched[subject] = None
        self.urgent |= urgent

    def hold_for_journal(self, part: Group | Processor | None = None) -> None:
        """Nothing more starts, of a part or at all, until the journal has taken a write.

        That records things as they now are, and shows that no later master has claimed the job.
        """
        self.touch(part if isinstance(part, Processor) else None, urgent=True)
        (part or self).serial = self.last_save + 1

    def await_save(self, container: Container) -> None:
        self.touch(container.processor, urgent=True)
        self.saving.append((self.last_save + 1, container))

    def sweep(self, step: Callable[["Job", T], None], subjects: Iterable[T]) -> None:
        """Take a step for each, in order. Of a crowd, most are left to the next few Ticks.

        Other events come in between, so a step has to see for itself whether it is still due.
        """
        for subject in subjects:
            if self.steps_left and not self.backlog:
                self.steps_left -= 1
                step(self, subject)
                continue
            if not self.backlog:
                self.set_timer(Timer.BACKLOG, None, self.now + MOMENT)
            self.backlog.append((step, subject))

    def work_off(self, _: None) -> None:
        while self.backlog and self.steps_left:
            self.steps_left -= 1
            step, subject = self.backlog.popleft()
            step(self, subject)
        if self.backlog:
            self.set_timer(Timer.BACKLOG, None, self.now + MOMENT)

    def emit(self, command: Command) -> None:
        self.commands.append(command)

    def set_timer(self, timer: Timer, subject: object, at: float) -> None:
        if at == math.inf:
            self.cancel_timer(timer, subject)
        else:
            self.timers.set((timer, subject), at)

    def cancel_timer(self, timer: Timer, subject: object) -> None:
        self.timers.discard((timer, subject))

    def set_state(self, processor: Processor, state: State | None) -> None:
        """Only actives count towards the job's states."""
        group, before = processor.group, processor.state
        if not processor.active:
            _shift(self.states, before, state)
            _shift(group.states, before, state)
        elif processor.role is Role.STANDBY:
            _shift(group.standby_states, before, state)
        if processor.standbys and (before in (None, *ENDED) or state in (None, *ENDED)):
            self.unmatched[processor] = None
        if group.outdated or group.due:
            self.stirred[group] = None
        processor.state = state
        if processor in group.changing:
            group.set_changing(processor)
        if before in ENDED or state in ENDED:
            self.touch(processor)

    def explain(
        self,
        subject: Processor | Host | None,
        text: str,
        level: Level = Level.INFO,
        output: str = "",
    ) -> None:
        """Record why, of a processor, a host or (with None) the job."""
        note = Note(self.now, (subject or self.spec).name, text, level, output)
        (subject or self).note = note
        if not isinstance(subject, Processor):  # whose notes are many, and mostly change no entry
            self.touch(subject)
        self.commands.append(note)


def _shift(states: Counter[State], before: State | None, after: State | None) -> None:
    if before:
        states[before] -= 1
    if after:
        states[after] += 1
