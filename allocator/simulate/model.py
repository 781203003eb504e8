"""What a simulation assumes of the cluster and of the processors."""

import math
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from allocator.simulate.faults import AFTERMATH, SimulationError
from allocator.spec.models import MAX_HOSTS, JobSpec
from allocator.spec.units import format_size
from rm_client.records import UNLIMITED, Size, record

# Seconds, about as on an idle YARN cluster that schedules asynchronously.
LINK = 0.002  # one way between the master and a keeper
RM = 0.02  # for a grant, or for any other news from the RM
LAUNCH = 0.16  # from a container's start to its keeper's link
JOURNAL = 0.02

COPIES_A_HOST, FEWEST_HOSTS, RACKS = 4, 12, 4
JOB_SHARE = 0.25  # of a host whose memory is not given
LONGEST_AFTERMATH = 7 * 86_400


@record
class Model:
    """Sizes are bytes and durations are seconds. `fit` fills in what is 0 of the first three."""

    hosts: int = 0
    racks: int = 0
    host_memory: int = 0
    load: float = 0.5  # others' mean share of a host
    state_size: int = 50 * 2**30  # of each processor
    restore_rate: int = 40 * 2**20
    write_rate: int = 2**20  # to each processor's changelog
    startup: float = 5.0  # from the exec until it restores or processes
    crash_after: float = 3.0  # from the exec, for a processor that is bound to crash
    expiry: float = 600.0  # the least that the RM takes to notice a silent host

    def __post_init__(self) -> None:
        if self.write_rate >= self.restore_rate:
            raise SimulationError(
                f"--restore-rate, {format_size(self.restore_rate)}, must be above --write-rate, "
                f"{format_size(self.write_rate)}, or no standby could catch up"
            )

    @property
    def aftermath(self) -> float:
        """After the last fault, so that a run's end does not cut a slow restore short."""
        cold_start = self.startup + self.state_size / self.restore_rate
        return min(max(AFTERMATH, 2 * cold_start), LONGEST_AFTERMATH)


def fit(model: Model, spec: JobSpec, rivals: Sequence[JobSpec], least_hosts: int = 0) -> Model:
    """An option comes first, then the job file, then a size that suits all that are compared."""
    given = spec.cluster.model_dump(include=spec.cluster.model_fields_set & {"hosts", "racks"})
    copies = max(sum(g.count * (1 + g.standbys) for g in it.groups.values()) for it in rivals)
    usual = min(max(FEWEST_HOSTS, math.ceil(copies / COPIES_A_HOST)), MAX_HOSTS)
    hosts = model.hosts or max(given.get("hosts", usual), least_hosts)
    if hosts < least_hosts:
        raise SimulationError(f"the trace needs {least_hosts:,} hosts; raise --hosts to that")
    share = max(_share(it, hosts) for it in rivals)
    return replace(
        model,
        hosts=hosts,
        racks=min(model.racks or given.get("racks", RACKS), hosts),
        host_memory=model.host_memory or spec.cluster.memory or int(share / JOB_SHARE),
    )


def _share(spec: JobSpec, hosts: int) -> int:
    """The most that a host holds of a job that is spread evenly."""
    groups = spec.groups.values()
    return sum(math.ceil(g.count * (1 + g.standbys) / hosts) * g.memory for g in groups)


def host_names(model: Model) -> list[str]:
    return [f"host-{n + 1}" for n in range(model.hosts)]


def rack_of(model: Model, index: int) -> str:
    return f"rack-{index % model.racks + 1}"


def room(model: Model, spec: JobSpec, random: Random) -> Size:
    """What other jobs leave of one host."""
    spread = min(model.load, 1 - model.load) / 2
    load = random.uniform(model.load - spread, model.load + spread)
    return Size(int(model.host_memory * (1 - load)), spec.cluster.cores or UNLIMITED.cores)
