"""A ResourceManager that is a real YARN cluster, for one application."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, suppress
from typing import Self

from rm_client.outbox import Outbox
from rm_client.records import (
    UNLIMITED,
    Ask,
    ClusterEvent,
    Granted,
    HostChanged,
    Program,
    QuotaChanged,
    Reachable,
)
from rm_client.yarn.asks import STUCK_AFTER, AskTable
from rm_client.yarn.client import FinalStatus, YarnClient, node, size_of
from rm_client.yarn.config import HadoopConfig
from rm_client.yarn.containers import Containers
from rm_client.yarn.errors import RemoteError, YarnError
from rm_client.yarn.launch import OWNER_ONLY, Acls
from rm_client.yarn.node_managers import NodeManagers, address
from rm_client.yarn.nodes import NodeMap
from rm_client.yarn.proto import yarn_pb2 as pb
from rm_client.yarn.retry import until_answered
from rm_client.yarn.session import ForgottenError, Session
from rm_client.yarn.tokens import Token

QUICKEST, IDLE = 0.01, 1.0  # between allocate calls that have nothing to say
EXPECTANT = 2.0  # how long calls stay quick after a start, stop or probe
NODES_OUTDATED = 30.0
REFUSED_FOR = 10.0
WRONG_LABEL = "InvalidLabelResourceRequestException"
# A queue may borrow beyond its headroom, so only a wait as well shows that quota is short.
SHORT_AFTER = 2.0

log = logging.getLogger(__name__)


class YarnCluster:
    """Entering registers a master that serves at `host` and `port`, if anywhere.

    Leaving ends the application, with the status given to `conclude`, or else as succeeded. An
    exception with no `conclude` ends only this attempt. With no `finish_patience`, leaving waits
    for as long as the RM is out of reach.

    A master that follows another gives the containers that it has `inherited`. `on_token` is told
    of each new RM token, which a later unmanaged master would need.

    Each container starts with the delegation tokens that `tokens` gives at that moment. `acls` say
    who may read its logs.
    """

    def __init__(
        self,
        config: HadoopConfig,
        client: YarnClient,
        token: Token,
        *,
        label: str | None = None,
        host: str = "",
        port: int = 0,
        finish_patience: float | None = 20,
        inherited: Iterable[str] | None = None,
        on_token: Callable[[Token], None] = lambda token: None,
        tokens: Callable[[], Mapping[str, Token]] = dict,
        acls: Acls = OWNER_ONLY,
    ) -> None:
        self.largest = UNLIMITED  # container, in the application's queue
        self._config, self._client, self._label = config, client, label
        self._session = Session(config, token, host, port, lambda: self._set_reachable(False))
        self._inherited, self._on_token = inherited, on_token
        self._node_managers = NodeManagers(config, tokens, acls)
        self._reachable = True
        self._finish_patience = finish_patience
        self._outbox = Outbox()
        self._wake = asyncio.Event()
        self._hurried = self._listed = time.monotonic()
        self._served = time.monotonic()  # when asks last got a grant, or had no need of quota
        self._short = self._ever_granted = False
        self._excluded: dict[str, None] = {}
        self._exclusions: dict[str, bool] = {}  # unsent
        self._tracking_url: str | None = None  # unsent
        self._outcome: tuple[FinalStatus, str] | None = None

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._session.close)
            nodes = await until_answered(self._client.nodes)
            welcome = await until_answered(self._session.register)
            self.largest, self._queue = size_of(welcome.maximumCapability), welcome.queue
            counts_cores = pb.CPU in welcome.scheduler_resource_types
            queue = (
                None
                if self._label
                else await until_answered(lambda: self._client.queue(welcome.queue))
            )
            with_port = self._config.flag("yarn.scheduler.include-port-in-node-name", False)
            label = queue.default_label if queue else self._label
            self._nodes = NodeMap(label, with_port, counts_cores)
            self._asks = AskTable(self._label, self._nodes.rack)
            self._containers = Containers(
                self._node_managers, self._nodes, self._outbox.put, self._hurry
            )
            self._outbox.put(*self._nodes.replace_all(nodes))
            if self._inherited is not None:
                self._containers.node_managers.add_tokens(welcome.nm_tokens_from_previous_attempts)
                self._containers.keep(welcome.containers_from_previous_attempts)
                self._containers.expect(self._inherited, time.monotonic())
                # The RM keeps the last master's exclusions, and does not say what they are.
                self._exclusions = {self._nodes.name((n.host, n.port)): False for n in nodes}
            self._task = asyncio.create_task(self._converse())
            stack.pop_all()
        return self

    async def __aexit__(self, error_type: object, *_: object) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
        await self._containers.close()
        self._outbox.close()
        try:
            if self._outcome or not error_type:
                await self._finish(*self._outcome or (FinalStatus.SUCCEEDED, ""))
        finally:
            await self._session.close()

    def conclude(self, status: FinalStatus, diagnostics: str) -> None:
        self._outcome = status, diagnostics

    def track(self, url: str) -> None:
        """Set the page that the RM links to."""
        self._tracking_url = url
        self._wake.set()

    def events(self) -> AsyncIterator[list[ClusterEvent]]:
        """Raises a YarnError once the RM will have no more of this attempt."""
        return self._outbox.batches()

    def ask(self, ask: Ask) -> None:
        self._asks.add(ask, time.monotonic())
        self._hurry()

    def cancel(self, ask: int) -> None:
        self._asks.cancel(ask)
        self._hurry()

    def exclude(self, host: str, excluded: bool) -> None:
        self._excluded.pop(host, None)
        if excluded:
            self._excluded[host] = None
        self._exclusions[host] = excluded
        self._hurry()

    def start(self, container: str, program: Program) -> None:
        self._containers.start(container, program)

    def probe(self, container: str) -> None:
        self._containers.probe(container)

    def release(self, container: str) -> None:
        self._containers.release(container)

    async def _finish(self, status: FinalStatus, diagnostics: str) -> None:
        try:
            await asyncio.wait_for(self._session.finish(status, diagnostics), self._finish_patience)
        except TimeoutError:
            log.warning(
                "the RM has not confirmed the application's end, and may keep it for a time"
            )

    def _set_reachable(self, reachable: bool) -> None:
        if reachable != self._reachable:
            self._reachable = reachable
            self._outbox.put(Reachable(reachable))

    def _hurry(self) -> None:
        self._hurried = time.monotonic()
        self._wake.set()

    async def _converse(self) -> None:
        try:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._interval()):
                        await self._wake.wait()
                self._wake.clear()
                await self._exchange()
                await self._refresh_nodes()
        except Exception as error:
            self._outbox.close(error)

    def _interval(self) -> float:
        """A tenth of the wait so far, while there is something to wait for."""
        waited = time.monotonic() - self._hurried
        if self._containers.expecting:
            return 2 * QUICKEST
        if self._asks.oldest is None and waited > EXPECTANT:
            return IDLE
        # Some schedulers grant only at a node's next heartbeat, up to a second from now.
        due = self._asks.oldest is not None and waited < STUCK_AFTER
        return min(max(waited / 10, QUICKEST), 2 * QUICKEST if due else IDLE)

    async def _exchange(self) -> None:
        releases, to_stop = self._containers.take_releases()
        exclusions, self._exclusions = self._exclusions, {}
        url, self._tracking_url = self._tracking_url, None
        request = pb.AllocateRequestProto(
            ask=self._asks.changes(time.monotonic()), release=releases, tracking_url=url
        )
        for host, excluded in exclusions.items():
            blacklist = request.blacklist_request
            (blacklist.blacklist_additions if excluded else blacklist.blacklist_removals).append(
                host
            )
        try:
            self._absorb(await self._session.allocate(request))
            self._containers.stop(to_stop)
            if self._asks.behind:
                self._wake.set()
            return
        except ForgottenError:
            self._asks.forgotten()
            exclusions = dict.fromkeys(self._excluded, True)
        except RemoteError as error:
            wrong_label = error.kind == WRONG_LABEL
            too_large = error.kind == "InvalidResourceRequestException"
            if not (too_large or (wrong_label and self._ever_granted)):
                raise
            # The largest container shrinks with the largest node, and labels come back.
            log.warning("the RM refuses an ask, which will be sent again: %s", error)
            self._asks.refused(until=time.monotonic() + REFUSED_FOR)
            await asyncio.sleep(IDLE / 4)
        self._containers.release_again(releases)
        self._exclusions = exclusions | self._exclusions
        self._tracking_url = self._tracking_url or url
        self._hurry()

    def _absorb(self, reply: pb.AllocateResponseProto) -> None:
        containers = self._containers
        self._set_reachable(True)
        if reply.HasField("am_rm_token"):
            self._on_token(self._session.token)
        containers.node_managers.add_tokens(reply.nm_tokens)
        containers.keep(reply.containers_from_previous_attempts)
        grants = [grant for proto in reply.allocated_containers if (grant := self._grant(proto))]
        self._report(self._nodes.update(map(node, reply.updated_nodes)))
        self._outbox.put(*grants)
        containers.completed(reply.completed_container_statuses, time.monotonic())
        preempt = reply.preempt
        containers.warn(
            c.id for c in (*preempt.strictContract.container, *preempt.contract.container)
        )
        if reply.HasField("limit"):
            self._asks.headroom = self._nodes.counted(size_of(reply.limit))
        self._ever_granted |= bool(grants)
        self._watch_quota(granted=bool(grants))

    def _report(self, changes: list[HostChanged]) -> None:
        self._asks.hosts_changed(change.host for change in changes)
        self._outbox.put(*changes)

    def _grant(self, proto: pb.ContainerProto) -> Granted | None:
        host = self._nodes.name(address(proto.nodeId))
        ask = self._asks.granted(proto.allocation_request_id, proto.priority.priority, host)
        if ask is None:
            self._containers.decline(proto)
            return None
        return Granted(ask, self._containers.add(proto), host, size_of(proto.resource))

    def _watch_quota(self, granted: bool) -> None:
        now, refusal = time.monotonic(), self._refusal()
        if granted or refusal is None:
            self._served = now
        if self._short != (short := now - self._served > SHORT_AFTER):
            self._short = short
            self._outbox.put(QuotaChanged(refusal if short else None))

    def _refusal(self) -> str | None:
        if self._asks.above_headroom:
            room = self._asks.headroom
            cores = "" if room.cores == UNLIMITED.cores else f" and {room.cores} cores"
            return f"queue {self._queue} has a headroom of {room.memory >> 20} MiB{cores}"
        # Fair holds an unmanaged application without a word, and with headroom to spare.
        may_be_held = self._config.fair_scheduler and not self._ever_granted
        if may_be_held and any(map(self._nodes.has_room, self._asks.waiting())):
            return (
                f"queue {self._queue} grants nothing though there is room, "
                "as it does at its limit of running applications"
            )
        return None

    async def _refresh_nodes(self) -> None:
        """The RM volunteers nothing about room, which matters only when an ask is not served."""
        now, oldest = time.monotonic(), self._asks.oldest
        if oldest is not None and now - oldest > IDLE and now - self._listed > NODES_OUTDATED:
            self._listed = now
            with suppress(YarnError):
                self._report(self._nodes.replace_all(await self._client.nodes()))
