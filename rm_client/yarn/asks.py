"""Our asks, as rows for the RM's table, sent so that one that is stuck holds up no other.

The RM goes through every key (priority, id) for each host that it offers, so asks of one size and
priority share keys, with counts: one key for any host, and at most NAMED_KEYS for named hosts.
A count overwrites the RM's, which grants that we have yet to collect have already lowered. Those
come in the reply, and then the count is sent again. So the RM's count is never left too low, and
is too high only for a moment.

The RM stops at a key that is above the queue's headroom. It also reserves a host for a large key
that nearly fits, which shuts smaller ones out. So a large ask steps aside for a smaller one, and is
otherwise left standing for the RM to preempt for.

It does so only in turns. The smaller one may be stuck itself, and the headroom proves nothing: the
Capacity scheduler leaves out what a queue may borrow.
"""

import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile

from rm_client.records import UNLIMITED, Ask, Size
from rm_client.yarn.client import resource_of
from rm_client.yarn.proto import yarn_pb2 as pb

ANY = "*"
NAMED_KEYS = 64  # a host has a key to itself, until there are more hosts than this
VERSIONS = 2**16  # a key's id is its first ask's id and a version
ROWS_PER_CALL = 1500  # more would hold up the event loop, and the RM's scheduler

STUCK_AFTER = 1.5  # every host has been offered by then
TURN, ROUND = 4.0, 30.0  # a smaller ask has a turn when it is new, and one in each round


Place = str | None  # a host, or any


@dataclass(slots=True, eq=False)
class _Key:
    like: Ask  # its first
    version: int = 0
    since: float = 0.0  # when it last had no ask
    asks: dict[Place, OrderedDict[int, None]] = field(default_factory=dict)
    cancelled: dict[Place, list[int]] = field(default_factory=dict)  # grants may be on the way
    # The RM's counts, before any grants that we have not seen.
    posted: Counter[Place] = field(default_factory=Counter)
    sure: bool = True  # of those
    overwrote: bool = False  # they replaced counts that the RM may have been granting from

    @property
    def id(self) -> int:
        return self.like.id * VERSIONS + self.version % VERSIONS

    @property
    def priority(self) -> int:
        """Smaller first within a priority, so that they are placed before any reservation."""
        return self.like.priority << 24 | min(resource_of(self.like.size).memory, 2**24 - 1)


@dataclass(slots=True)
class _Lot:
    """All that waits with one size, oldest first."""

    since: OrderedDict[int, float] = field(default_factory=OrderedDict)  # by ask
    standing: OrderedDict[_Key, None] = field(default_factory=OrderedDict)
    aside: OrderedDict[_Key, None] = field(default_factory=OrderedDict)
    not_before: float = 0.0


class AskTable:
    def __init__(self, label: str | None, rack_of: Callable[[str], str]) -> None:
        self.headroom = UNLIMITED
        self._label = label
        self._rack_of = rack_of
        self._by_kind: dict[tuple[Size, int, int | None], _Key] = {}
        self._numbers: dict[str, int] = {}  # of hosts
        self._racks: dict[str, str] = {}  # as last sent, by host
        self._by_id: dict[int, _Key] = {}
        self._by_ask: dict[int, tuple[_Key, Ask]] = {}
        self._lots: defaultdict[Size, _Lot] = defaultdict(_Lot)
        self._touched: OrderedDict[_Key, None] = OrderedDict()
        self._last_sent: dict[_Key, None] = {}
        self._retired: dict[int, int] = {}  # the priority of each key to delete, by id
        self._last_retired: dict[int, int] = {}
        self._cut_short = False

    @property
    def oldest(self) -> float | None:
        """Since when any ask has been waiting."""
        return min((next(iter(lot.since.values())) for lot in self._lots.values()), default=None)

    @property
    def above_headroom(self) -> bool:
        """Whether any ask waits, and none of them fits."""
        return bool(self._lots) and not any(size.fits(self.headroom) for size in self._lots)

    @property
    def behind(self) -> bool:
        """Whether the next call should not wait."""
        return self._cut_short or not all(key.sure for key in self._last_sent)

    def waiting(self) -> Iterator[Ask]:
        """One of each kind."""
        lines = (asks for key in self._by_id.values() for asks in key.asks.values())
        return (self._by_ask[next(iter(asks))][1] for asks in lines)

    def add(self, ask: Ask, now: float) -> None:
        if (key := self._by_kind.get(kind := self._kind(ask))) is None:
            key = self._by_kind[kind] = self._by_id[ask.id] = _Key(ask)
        lot = self._lots[ask.size]
        if not key.asks:
            key.since, lot.standing[key] = now, None
        lot.since[ask.id], self._by_ask[ask.id] = now, (key, ask)
        key.asks.setdefault(ask.host, OrderedDict())[ask.id] = self._touched[key] = None

    def cancel(self, id: int) -> None:
        if id in self._by_ask:
            key, ask = self._by_ask[id]
            key.cancelled.setdefault(ask.host, []).append(id)
            self._remove(id)

    def granted(self, id: int, priority: int, host: str) -> int | None:
        """The ask that a grant for that key answers, which may be cancelled. None for a surplus."""
        if (key := self._by_id.get(id // VERSIONS)) is None:
            self._retired[id] = priority  # an earlier master's key may stand for many more
            return None
        place = key.like.host and host
        self._touched[key] = None
        if (key.overwrote and key in self._last_sent) or id != key.id:
            key.sure = key.sure and not key.posted
        elif key.posted[place]:
            key.posted[place] -= 1
        else:  # a row that the RM has put back has used up the total, at another host's cost
            key.sure = False
        if place not in key.asks:
            return cancelled.pop() if (cancelled := key.cancelled.get(place)) else None
        self._remove(ask := next(iter(key.asks[place])))
        return ask

    def changes(self, now: float) -> list[pb.ResourceRequestProto]:
        """The rows to send now. A key whose counts the RM has is never repeated."""
        self._take_turns(now)
        rows: list[pb.ResourceRequestProto] = []
        self._last_sent = {}
        while self._touched and len(rows) < ROWS_PER_CALL:
            rows += self._update(self._touched.popitem(last=False)[0])
        self._cut_short = bool(self._touched)
        self._touch(self._last_sent)  # to be looked at again, after the reply
        self._last_retired, self._retired = self._retired, {}
        return [*(_withdrawal(*each) for each in self._last_retired.items()), *rows]

    def refused(self, until: float) -> None:
        """The RM rejected the last rows whole, for a size. The largest waits; the rest go on."""
        sizes = {key.like.size for key in self._last_sent if key.posted} & self._lots.keys()
        if sizes:
            self._lots[max(sizes, key=lambda size: (size.memory, size.cores))].not_before = until
        self._retired |= self._last_retired
        for key in self._last_sent:
            key.sure = False

    def forgotten(self) -> None:
        """The RM has restarted, and its table is empty."""
        for key in self._by_id.values():
            key.posted, key.sure = Counter(), True
        self._touch(self._by_id.values())

    def hosts_changed(self, hosts: Iterable[str]) -> None:
        """An ask with the wrong rack starves, such as one for a host that had yet to join."""
        sent = self._racks
        if moved := {host for host in hosts if host in sent and sent[host] != self._rack_of(host)}:
            for key in self._by_id.values():
                if not moved.isdisjoint(key.posted):
                    key.sure, self._touched[key] = False, None

    def _kind(self, ask: Ask) -> tuple[Size, int, int | None]:
        if ask.host is None:
            return ask.size, ask.priority, None
        number = self._numbers.setdefault(ask.host, len(self._numbers))
        return ask.size, ask.priority, number % NAMED_KEYS

    def _update(self, key: _Key) -> list[pb.ResourceRequestProto]:
        stands = key.asks and key in self._lots[key.like.size].standing
        counts = Counter({place: len(asks) for place, asks in key.asks.items() if stands})
        if key.sure and counts == key.posted:
            key.cancelled.clear()
            if not key.asks:
                del self._by_kind[self._kind(key.like)], self._by_id[key.like.id]
            return []
        key.overwrote = bool(+key.posted) or not key.sure
        # The RM keeps a host reserved for a key that no longer names it, until that key has gone.
        if not counts or any(place not in counts for place in +key.posted):
            self._retired[key.id] = key.priority
            key.version += 1
        key.posted, key.sure, self._last_sent[key] = counts, True, None
        return self._rows(key) if counts else []

    def _remove(self, id: int) -> None:
        key, ask = self._by_ask.pop(id)
        lot = self._lots[ask.size]
        del key.asks[ask.host][id], lot.since[id]
        self._touched[key] = None
        if not key.asks[ask.host]:
            del key.asks[ask.host]
        if not key.asks:
            del (lot.aside if key in lot.aside else lot.standing)[key]
        if not lot.since:
            del self._lots[ask.size]

    def _touch(self, keys: Iterable[_Key]) -> None:
        self._touched.update(dict.fromkeys(keys))

    def _take_turns(self, now: float) -> None:
        in_turn = [
            size
            for size, lot in self._lots.items()
            if min(now - next(reversed(lot.since.values())), now % ROUND) < TURN
        ]
        for size, lot in self._lots.items():
            if now < lot.not_before:
                self._set_aside(lot, math.inf)
            elif any(other != size and other.fits(size) for other in in_turn):
                self._set_aside(lot, now - STUCK_AFTER if size.fits(self.headroom) else math.inf)
            elif lot.aside:
                self._touch(lot.aside)
                lot.standing, lot.aside = lot.aside | lot.standing, OrderedDict()

    def _set_aside(self, lot: _Lot, since: float) -> None:
        for key in list(takewhile(lambda key: key.since <= since, lot.standing)):
            lot.aside[key] = self._touched[key] = lot.standing.pop(key)

    def _rows(self, key: _Key) -> list[pb.ResourceRequestProto]:
        row = partial(_row, key.id, key.priority, resource_of(key.like.size))
        hosts = {host: count for host, count in key.posted.items() if host}
        racks: Counter[str] = Counter()
        for host, count in hosts.items():
            rack = self._racks[host] = self._rack_of(host)
            racks[rack] += count
        anywhere = row(key.posted.total(), ANY, relax=not hosts)
        if self._label is not None:
            anywhere.node_label_expression = self._label
        return [
            *(row(count, host, relax=True) for host, count in hosts.items()),
            *(row(count, rack, relax=False) for rack, count in racks.items()),
            anywhere,
        ]


def _withdrawal(id: int, priority: int) -> pb.ResourceRequestProto:
    """Zero on `*` deletes the whole key. Any size but zero could be refused."""
    return _row(id, priority, pb.ResourceProto(memory=0, virtual_cores=0), 0, ANY, relax=False)


def _row(
    id: int, priority: int, size: pb.ResourceProto, count: int, place: str, relax: bool
) -> pb.ResourceRequestProto:
    return pb.ResourceRequestProto(
        priority=pb.PriorityProto(priority=priority),
        resource_name=place,
        capability=size,
        num_containers=count,
        relax_locality=relax,
        allocation_request_id=id,
    )
