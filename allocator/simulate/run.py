"""One run: the core, the modelled cluster and a scenario's faults, on one clock."""

import math
from collections.abc import Callable
from random import Random

from allocator.core.commands import Cancel, Command, Exclude, Launch, Probe, Release, Save
from allocator.core.core import Core
from allocator.core.events import Apply, Begin, Event, Saved, Tick
from allocator.core.journal import Journal
from allocator.simulate.clock import Clock
from allocator.simulate.cluster import Cluster
from allocator.simulate.faults import EVERY_HOST, Fault, Kind, Scenario
from allocator.simulate.keepers import BAD_RELEASE, Keepers
from allocator.simulate.model import JOURNAL, LINK, Model
from allocator.simulate.processors import Processors
from allocator.simulate.tally import Result, Tally
from allocator.spec.models import JobSpec
from rm_client.records import Ask, Dismiss, Ending, Open, Start, Stop

SETTLING = 600.0  # for the job to start, before the faults
STEPS_A_REPORT = 4096


class Run:
    def __init__(self, spec: JobSpec, model: Model, scenario: Scenario, seed: int) -> None:
        self._spec, self._scenario = spec, scenario
        self._clock = clock = Clock()
        self._bad_releases = 0
        in_container = spec.cluster.type == "yarn" and not spec.cluster.state_root
        root = ".state" if in_container else "/state"
        self._core = Core(spec, Journal("id", 1, 0), root, {}, Random(f"core {seed}").uniform)
        names = [f"{name}-{n}" for name, group in spec.groups.items() for n in range(group.count)]
        origin = SETTLING + model.startup + spec.liveness.timeout
        self._tally = Tally(names, origin, scenario.length)
        self._processors = Processors(model, clock, self._tally)
        self.keepers = Keepers(
            model, spec.liveness.timeout, clock, self._processors, self._tell, self._core.vouch
        )
        self._cluster = Cluster(
            model, spec, Random(f"cluster {seed}"), clock, self.keepers, self._tell
        )

    def play(self, progress: Callable[[float], None] = lambda share: None) -> Result:
        clock, core, origin = self._clock, self._core, self._tally.origin
        for host in self._cluster.hosts.values():
            self._tell(host.news())
        self._tell(Begin())
        clock.at(origin, self._begin)
        for fault in self._scenario.faults:
            self._plan(fault, origin + fault.at)

        end, steps = origin + self._scenario.length, 0
        while True:
            deadline = math.inf if (due := core.deadline) is None else due
            if min(deadline, clock.next) >= end:
                break
            if deadline < clock.next:
                clock.now = max(clock.now, deadline)
                self._tell(Tick())
            else:
                clock.step()
            if (steps := steps + 1) % STEPS_A_REPORT == 0:
                progress(clock.now / end)

        clock.now = end
        for process in self.keepers.running:
            self._processors.end(process)
        return self._tally.result(core.job.verdict.reason if core.job.verdict else None)

    def _begin(self) -> None:
        copies = sum(group.count * (1 + group.standbys) for group in self._spec.groups.values())
        self._tally.begin(unplaced=copies - len(self.keepers.running))

    def _plan(self, fault: Fault, at: float) -> None:
        clock, cluster, keepers = self._clock, self._cluster, self.keepers
        if fault.kind is Kind.RELEASE:
            clock.at(at, self._release, 1)
            clock.at(at + fault.duration, self._release, -1)
            return
        for name in cluster.hosts if fault.host == EVERY_HOST else [fault.host]:
            if fault.kind is Kind.DOWN:
                clock.at(at - keepers.interval, keepers.expect_silence, name, at)
            clock.at(at, cluster.begin, cluster.hosts[name], fault.kind)
            clock.at(at + fault.duration, cluster.end, cluster.hosts[name], fault.kind)

    def _release(self, change: int) -> None:
        self._bad_releases += change
        mark = {BAD_RELEASE: "1"} if self._bad_releases else {}
        groups = {
            name: group.model_copy(update={"env": group.env | mark})
            for name, group in self._spec.groups.items()
        }
        spec = self._spec.model_copy(update={"groups": groups})
        self._tell(Apply(spec, dict.fromkeys(groups, ())))

    def _tell(self, event: Event) -> None:
        for command in self._core.handle(event, self._clock.now):
            self._carry_out(command)

    def _carry_out(self, command: Command) -> None:
        clock, cluster = self._clock, self._cluster
        match command:
            case Save():
                clock.after(JOURNAL, self._tell, Saved(command.serial))
            case Open() | Start() | Stop():
                clock.after(LINK, self.keepers.obey, command)
            case Dismiss():
                clock.after(LINK, self._dismiss, command.container)
            case Ask():
                self._tally.asks += 1
                cluster.ask(command)
            case Cancel():
                cluster.cancel(command.ask)
            case Exclude():
                self._tally.exclusions += command.excluded
                cluster.exclude(command.host, command.excluded)
            case Launch():
                cluster.launch(command.container)
            case Probe():
                cluster.probe(command.container)
            case Release():
                cluster.finish(command.container, Ending.RELEASED)

    def _dismiss(self, container: str) -> None:
        if self.keepers.kill(container):
            self._cluster.finish(container, Ending.EXITED)
