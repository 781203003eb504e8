"""NodeManagers, seen as hosts."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from rm_client.records import NOTHING, UNLIMITED, Ask, HostChanged, HostState, Size
from rm_client.yarn.client import Node, NodeState
from rm_client.yarn.rpc import Address

DEFAULT_RACK = "/default-rack"


class NodeMap:
    """A host can have several nodes: one that restarts on a new port is listed twice for a time."""

    def __init__(self, label: str | None, named_with_port: bool, counts_cores: bool) -> None:
        self._labels = frozenset([label] if label else [])
        self._named_with_port = named_with_port
        self._counts_cores = counts_cores
        self._hosts: defaultdict[str, dict[Address, Node]] = defaultdict(dict)
        self._reported: dict[str, HostChanged] = {}
        self._ours: defaultdict[Address, Size] = defaultdict(lambda: NOTHING)

    def name(self, node: Address) -> str:
        """As asks and the blacklist have to spell it."""
        return f"{node[0]}:{node[1]}" if self._named_with_port else node[0]

    def rack(self, host: str) -> str:
        nodes = list(self._hosts.get(host, {}).values())
        return nodes[-1].rack if nodes else DEFAULT_RACK

    def state(self, node: Address) -> NodeState | None:
        known = self._hosts.get(self.name(node), {}).get(node)
        return known.state if known else None

    def counted(self, room: Size) -> Size:
        """By default the Capacity scheduler goes by memory alone."""
        return room if self._counts_cores else Size(room.memory, UNLIMITED.cores)

    def has_room(self, ask: Ask) -> bool:
        """Leaving our own containers aside."""
        hosts = [self._reported.get(ask.host)] if ask.host else self._reported.values()
        return any(host and ask.size.fits(host.room) for host in hosts)

    def hold(self, node: Address, size: Size) -> None:
        self._ours[node] += size

    def let_go(self, node: Address, size: Size) -> None:
        self._ours[node] -= size

    def replace_all(self, nodes: list[Node]) -> list[HostChanged]:
        """Take a list of every node that can hold containers."""
        listed = {(node.host, node.port) for node in nodes}
        gone = [
            replace(node, state=NodeState.LOST, used=NOTHING)
            for host in self._hosts.values()
            for address, node in host.items()
            if address not in listed and _usable(node)
        ]
        return self.update([*gone, *nodes])

    def update(self, nodes: Iterable[Node]) -> list[HostChanged]:
        touched: dict[str, None] = {}
        # One that has stopped and started again since the last call comes twice, in any order.
        for node in sorted(nodes, key=_usable):
            address = node.host, node.port
            name = self.name(address)
            # From here on, `used` is what others use: our own share is the caller's to count.
            others = replace(node, used=node.used - self._ours.get(address, NOTHING))
            self._hosts[name].pop(address, None)
            self._hosts[name][address] = others
            touched[name] = None
        changes = [change for name in touched if (change := self._change(name))]
        self._reported.update((change.host, change) for change in changes)
        return changes

    def _change(self, name: str) -> HostChanged | None:
        eligible = [node for node in self._hosts[name].values() if node.labels == self._labels]
        running = [node for node in eligible if node.state is NodeState.RUNNING]
        if not eligible and name not in self._reported:
            return None
        if running:
            state = HostState.UP
        else:
            state = HostState.DRAINING if any(map(_usable, eligible)) else HostState.DOWN
        room = self.counted(sum(map(_room, running), NOTHING))
        change = HostChanged(name, state, room, self.rack(name))
        return None if change == self._reported.get(name) else change


def _usable(node: Node) -> bool:
    return node.state in (NodeState.RUNNING, NodeState.DECOMMISSIONING)


def _room(node: Node) -> Size:
    return node.capacity - Size(max(node.used.memory, 0), max(node.used.cores, 0))
