"""The loop: events go to the core, and its commands go to the RM, the keepers and the journal."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import assert_never

from allocator.core.commands import (
    Cancel,
    Command,
    CountFailure,
    CountPromotion,
    CountRecovery,
    CountStart,
    Exclude,
    Launch,
    Note,
    Probe,
    Release,
    Resubmit,
    Save,
)
from allocator.core.events import Begin, Saved
from allocator.core.status import TokensStatus
from allocator.master.journal_writer import JournalWriter
from allocator.master.shell import Shell
from allocator.master.site import Site
from allocator.spec.models import JobSpec
from rm_client.keeper.link import Links
from rm_client.pacing import Pacer, paced
from rm_client.records import Ask, ClusterEvent, Dismiss, HostChanged, Open, Start, Stop, Summon


class Master(Shell):
    def __init__(self, spec: JobSpec, site: Site, on_note: Callable[[Note], None]) -> None:
        journal, liveness = site.journal, spec.liveness
        self._journal = JournalWriter(site.store, journal, self._on_saved, self.fail)
        self._handled = asyncio.Event()
        self.site = site
        super().__init__(spec, journal, site.state_root, site.resources, site.ports)
        self.application = site.application
        self._on_note = on_note
        self.links = Links(
            journal.job, journal.generation, site.key, liveness.timeout, liveness.fence, self.handle
        )
        self._link_port = 0
        self._commands = Pacer()

    def journal_error(self) -> str | None:
        return self._journal.error

    def tokens(self) -> TokensStatus | None:
        return self.site.tokens()

    async def saved(self) -> None:
        """Until a request has reached every processor, and the journal has all that came of it."""
        job = self.core.job
        await self._until(lambda: not job.backlog)
        serial = job.last_save
        await self._until(lambda: job.saved >= serial)

    async def _until(self, holds: Callable[[], bool]) -> None:
        while not holds():
            self._handled.clear()
            await self._handled.wait()

    def _on_saved(self, serial: int) -> None:
        self.handle(Saved(serial))

    async def begin(self) -> None:
        self._link_port = await self.links.listen(self.site.ports.host)
        events = self.site.rm.events()
        first = await anext(events)
        hosts = [event for event in first if isinstance(event, HostChanged)]
        rest = [event for event in first if not isinstance(event, HostChanged)]
        async for host in paced(hosts):
            self.handle(host)
        self.handle(Begin(self.application, self.site.successor))
        self._listener = asyncio.create_task(self._listen(rest, events))

    async def close(self) -> None:
        await super().close()
        self._commands.finish()
        await self.links.close()
        await self._journal.close()

    async def _listen(
        self, batch: Sequence[ClusterEvent] | None, events: AsyncIterator[list[ClusterEvent]]
    ) -> None:
        try:
            while batch is not None:
                async for event in paced(batch):
                    self.handle(event)
                batch = await anext(events, None)
        except Exception as error:
            self.fail(error)

    def carry_out_all(self, commands: list[Command]) -> None:
        """One event may give thousands. Those that have to wait are as if slow on the wire."""
        self._handled.set()
        self._commands.now([partial(self._attempt, command) for command in commands])

    def _attempt(self, command: Command) -> None:
        try:
            self.carry_out(command)
        except Exception as error:
            self.fail(error)

    def carry_out(self, command: Command) -> None:
        rm = self.site.rm
        match command:
            case Open() | Start() | Stop() | Dismiss() | Summon():
                self.links.send(command)
            case Note():
                self._on_note(command)
            case CountStart() | CountFailure() | CountRecovery() | CountPromotion():
                self.meters.count(command)
            case Save():
                self._journal.save(command)
            case Ask():
                rm.ask(command)
                self.meters.count(command)
            case Cancel():
                rm.cancel(command.ask)
            case Exclude():
                rm.exclude(command.host, command.excluded)
            case Launch():
                self._launch(command)
            case Probe():
                rm.probe(command.container)
            case Release():
                rm.release(command.container)
            case Resubmit():
                raise AssertionError("a job with a master has been admitted")
            case _:
                assert_never(command)

    def _launch(self, launch: Launch) -> None:
        site = self.site
        program = self.links.program(
            launch.container,
            site.python,
            (site.ports.host, self._link_port),
            site.keeper,
            launch.processor,
            site.common + launch.resources,
        )
        site.rm.start(launch.container, program)
