"""The modelled cluster in real time, behind the master's real routes."""

from contextlib import asynccontextmanager

from allocator.core.events import Tick
from allocator.core.journal import Journal
from allocator.master import http
from allocator.master.ports import LOOPBACK, open_ports
from allocator.master.shell import Shell
from rm_client import records as r
from tests.core.world import World, make_spec

LIVENESS = {"timeout": "1h"}  # no heartbeats come unless a test sends them


class WorldShell(Shell):
    def carry_out(self, command):
        self.world.carry_out(command)


class ServedWorld(World):
    def __init__(self, shell, spec, **options):
        self.shell, shell.world = shell, self
        super().__init__(spec, **options)

    def handle(self, event):
        self.shell.core, self.now = self.core, self.shell.now()
        self.shell.handle(event)

    def settle(self):
        super().settle()
        while self.job.backlog:
            self.handle(Tick())
            super().settle()

    def check_start(self, keeper, start):
        """This check, like that of a folder's lock, would look at every keeper at each start."""

    def obey(self, order):
        if isinstance(order, r.Open) and (keeper := self.keepers.get(order.container)):
            keeper.folder, keeper.locked = order.folder, True
            self.report(keeper, r.Opened(keeper.container, self.stamps.get(order.folder)))
        else:
            super().obey(order)


@asynccontextmanager
async def served(nodes=3, slots=100, **settings):
    """Nothing passes between the core and the cluster but in `settle`."""
    spec = make_spec(liveness=LIVENESS, **settings)
    with open_ports(LOOPBACK, (LOOPBACK, 0), LOOPBACK) as ports:
        shell = WorldShell(spec, Journal("", 0, 0), "", {}, ports)
        world = ServedWorld(shell, spec, hosts=nodes, slots=slots)
        world.url = ports.url
        world.settle()
        async with http.public(shell):
            try:
                yield world
                assert not shell._ended.done() or shell._ended.result() is None
            finally:
                await shell.close()
