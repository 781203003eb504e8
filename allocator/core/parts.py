"""The parts of a job's state: hosts, groups, processors and containers.

A dict with None values is a set that keeps its order, so that every run can be replayed.
"""

from __future__ import annotations

import math
from collections import Counter, OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum

from allocator.core.commands import Note
from allocator.core.heap import Heap
from allocator.core.journal import Home, Revision
from allocator.core.states import Cause, Health, Role, State, Warmth
from allocator.spec.models import GroupSpec
from rm_client.records import NOTHING, Ask, Finished, HostState, Order, Size, Stamp

UNKNOWN_EPOCH = -1  # of whatever runs under a keeper that is being adopted


@dataclass(slots=True, eq=False)
class Host:
    name: str
    state: HostState | None = None  # None for a home that the RM has not mentioned
    rack: str = ""
    room: Size = NOTHING
    claimed: Size = NOTHING
    claims: int = 0
    containers: dict[Container, None] = field(default_factory=dict)
    asked_by: dict[Processor, None] = field(default_factory=dict)
    awaited_by: dict[Processor, None] = field(default_factory=dict)  # unplaced, and at home here

    faults: list[float] = field(default_factory=list)  # recent, oldest first
    incidents: int = 0
    last_incident: float = -math.inf
    suspect: bool = False  # has earned an exclusion, but too many others are excluded
    excluded: bool = False
    exclusions: int = 0
    excluded_until: float = -math.inf
    drained: bool = False  # on an operator's word
    shut: bool = False  # the RM has been told to grant nothing there
    unanswered: bool = False  # down, though the RM has not noticed
    keepers: int = 0
    silent_keepers: int = 0
    note: Note | None = None

    @property
    def health(self) -> Health:
        if self.excluded:
            return Health.EXCLUDED
        if self.drained and self.state is HostState.UP:
            return Health.DRAINING
        return Health.DOWN if self.unanswered or self.state is None else Health(self.state)

    @property
    def usable(self) -> bool:
        return self.state is HostState.UP and not (self.excluded or self.unanswered or self.drained)

    @property
    def draining(self) -> bool:
        return self.drained or self.state is HostState.DRAINING

    def has_room(self, size: Size) -> bool:
        used, room = self.claimed, self.room  # a hot path, so no Size is made for `fits`
        return used.memory + size.memory <= room.memory and used.cores + size.cores <= room.cores


def none_in_any_state() -> Counter[State]:
    """A Counter is slow to find that it lacks a key, and these are read after most events."""
    return Counter(dict.fromkeys(State, 0))


@dataclass(slots=True, eq=False)
class Group:
    name: str
    spec: GroupSpec
    count: int
    target: Revision
    processors: list[Processor] = field(default_factory=list)  # with any that were scaled away
    states: Counter[State] = field(default_factory=none_in_any_state)
    standby_states: Counter[State] = field(default_factory=Counter)
    claims: Counter[Host] = field(default_factory=Counter)
    failing: Counter[Host] = field(default_factory=Counter)
    spread: Heap[Host, tuple[bool, int, int]] | None = None
    serial: int = 0  # of the Save that its starts wait for
    command_found: float = math.inf  # from when its command is known to exist
    outgoing: dict[Container, None] = field(default_factory=dict)  # still run with an old count
    doubted: dict[Processor, None] = field(default_factory=dict)  # may do so, unknown to us
    held: dict[Container, None] = field(default_factory=dict)  # ready, but may not start yet

    # By id: the target, and the revisions that processors still have.
    revisions: dict[str, Revision] = field(default_factory=dict)
    sizes: dict[str, Size] = field(default_factory=dict)  # as the RM rounds them
    uses: Counter[str] = field(default_factory=Counter)
    rollouts: int = 0  # that have begun
    rolling: bool = False
    halted: str | None = None  # why
    # Queues. A plain dict gets slow when it is emptied from the front.
    outdated: OrderedDict[Processor, None] = field(default_factory=OrderedDict)
    due: OrderedDict[Processor, None] = field(default_factory=OrderedDict)  # to restart or leave
    to_drain: OrderedDict[Processor, None] = field(default_factory=OrderedDict)
    reserving: dict[Processor, None] = field(default_factory=dict)  # whose drain has begun
    changing: dict[Processor, None] = field(default_factory=dict)  # whose turn it is
    proving: dict[Processor, None] = field(default_factory=dict)  # those of them that are not down

    def __post_init__(self) -> None:
        self.learn(self.target)

    def everyone(self) -> Iterator[Processor]:
        """With the standbys."""
        for processor in self.processors:
            yield processor
            yield from processor.standbys

    def set_changing(self, processor: Processor) -> None:
        self.changing[processor] = None
        if processor.active or processor.state is State.RUNNING:
            self.proving[processor] = None
        else:
            self.proving.pop(processor, None)

    def learn(self, revision: Revision) -> Revision:
        """The group's one object for a revision."""
        self.sizes.setdefault(revision.id, revision.size)
        return self.revisions.setdefault(revision.id, revision)

    def assign(self, processor: Processor, revision: Revision, new: bool = False) -> None:
        old, processor.revision = processor.revision, revision
        self.uses[revision.id] += 1
        if not new:
            self.uses[old.id] -= 1
            self.forget_unless_used(old)
        if revision is self.target:
            self.outdated.pop(processor, None)
        else:
            self.outdated[processor] = None

    def forget_unless_used(self, revision: Revision) -> None:
        if revision is not self.target and not self.uses[revision.id]:
            del self.revisions[revision.id], self.sizes[revision.id], self.uses[revision.id]


class Stage(IntEnum):
    """Where a search looks. It is also the ask's priority."""

    HOME = 0
    STALE = 1
    SPREAD = 2
    ANY = 3


@dataclass(slots=True)
class Search:
    """A processor's wait for a container."""

    began: float
    stage: Stage = Stage.HOME
    ask: Ask | None = None
    full_until: float | None = None  # when it gives up on a home that is full
    down_until: float | None = None  # and on one that is down
    resume: Stage | None = None  # where it looks again, after a rest with no ask
    refused: tuple[Host, ...] = ()  # seemed to have room, but gave none
    why: str = "is about to ask"


@dataclass(slots=True)
class Move:
    source: Host | None
    host: Host | None  # None is any other
    began: float
    until: float  # for a container to be held
    spare: Processor | None = None
    held: bool = False  # the spare's keeper has locked the folder

    @property
    def drains(self) -> bool:
        """Then it has no time limit, and the processor stops only in its turn."""
        return self.until == math.inf


@dataclass(slots=True)
class Streak:
    """A processor's failures in a row with one cause, on one host."""

    host: Host
    cause: Cause
    since: float
    length: int = 0
    widespread: bool = False  # at its latest failure


@dataclass(slots=True, eq=False)
class Processor:
    group: Group
    index: int
    name: str
    revision: Revision  # of its next start
    role: Role = Role.ACTIVE
    active: Processor | None = None  # that it is a copy of
    copy: int = 0  # which standby it is, from 1
    standbys: tuple[Processor, ...] = ()
    state: State | None = None  # None while it is no part of the job
    folders: Home | None = None
    home: Host | None = None
    serial: int = 0  # of the Save that its start waits for
    unsure: bool = False  # an earlier master may have left it alive at home
    claim: tuple[Host, Size] | None = None  # room that our other asks leave alone
    search: Search | None = None
    container: Container | None = None
    warmth: Warmth | None = None
    epoch: int | None = None  # of the start that had that warmth
    ran: float = 0.0  # when it was last known to run
    since: float = 0.0  # when it started, and then when it was ready

    rollout: int = 0  # the last that changed it
    expired: int = 0  # a start with this epoch or a lower one is due for a restart
    move: Move | None = None

    failures: int = 0  # in a row
    crashes: int = 0  # among those
    streak: Streak | None = None
    retry_at: float = 0.0
    retrying: bool = False  # after the streak's latest failure
    leaving: Host | None = None
    left: tuple[Host, ...] = ()  # since it was last healthy, latest first
    blames: tuple[Host, int] | None = None  # the host that it left, and its incidents then
    down_since: float | None = None
    trouble: Note | None = None  # its latest failure
    note: Note | None = None

    @property
    def size(self) -> Size:
        return self.group.sizes[self.revision.id]

    @property
    def tag(self) -> str:
        """What a start of it is now."""
        return f"{self.name} {self.revision.id}"


@dataclass(slots=True, eq=False)
class Container:
    id: str
    host: Host
    incidents: int  # the host's, at the grant
    processor: Processor | None = None

    fit: str = ""  # of the revision that it was launched for
    answered: bool = False  # its host has answered the latest launch or probe
    outdated: bool = False  # an earlier master launched it with other settings
    address: tuple[str, int] | None = None
    linked: bool = False
    heard: float | None = None
    silent: bool = False
    order: Order | None = None  # the latest, which is repeated after a broken link

    opened: bool = False  # the folder is locked, and the processor is yet to start
    stamp: Stamp | None = None
    folders: Home | None = None  # the processor's when the folder was opened
    epoch: int | None = None  # of a processor that may be alive in it
    tag: str = ""  # of that start
    pid: int | None = None
    ports: tuple[tuple[str, int], ...] = ()
    never_ready: bool = False  # and is being stopped for it
    settled: int = 0  # the epoch of the last processor that ended in it

    doomed: bool = False  # not to be used again
    released: bool = False
    finished: Finished | None = None

    def ran_as(self, processor: Processor) -> bool:
        """False while its latest start is that of the standby that it was taken from."""
        return self.tag.partition(" ")[0] == processor.name


def tally(counter: Counter[Host], host: Host, change: int) -> None:
    """Count, keeping no zeros, so that the counter's length is the number of hosts."""
    counter[host] += change
    if not counter[host]:
        del counter[host]


@dataclass(slots=True)
class Gang:
    deadline: float | None = None  # for the first placeholder, and then for the rest
    next_try: float = 0.0
    expired: bool = False
    timeouts: int = 0


@dataclass(slots=True)
class Quota:
    refusal: str | None = None  # the RM's words, while the job waits
    standing: bool = False  # the RM holds our request, so a retry need not send it again
    retries: int = 0
    next_try: float | None = None
    cleared: float = -math.inf
