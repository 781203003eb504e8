"""Hosts' faults, and the exclusions that they earn."""

from allocator.core import placement, searches
from allocator.core.backoff import Backoff
from allocator.core.commands import Exclude, Level
from allocator.core.job import Job, Timer
from allocator.core.parts import Container, Host, Processor, Stage
from allocator.spec.units import format_duration
from rm_client.records import HostState, Size

# Containers that were granted before a fault, and fail this soon after it, share its incident.
INCIDENT = 60.0
# No exclusion grows beyond this, and a host that has gone this long without one starts afresh.
DAY = 86_400.0


def report(job: Job, host: Host, state: HostState, room: Size) -> None:
    before, host.state, host.room = host.state, state, room
    if before is None:
        job.known_hosts += 1
    elif before is not state:
        job.explain(host, f"is {state}", Level.INFO if state is HostState.UP else Level.WARNING)
        answered(job, host)  # the RM has caught up, so its word counts again
    placement.host_changed(job, host)


def fault(job: Job, host: Host, what: str, container: Container | None = None) -> None:
    shared = container is not None and container.incidents < host.incidents
    if host.excluded or (shared and job.now - host.last_incident < INCIDENT):
        return
    spec = job.spec.hosts
    host.incidents += 1
    host.last_incident = job.now
    recent = [at for at in host.faults if job.now - at < spec.exclude_for]
    host.faults = [*recent, job.now][-spec.exclude_after :]
    job.explain(host, f"fault {len(host.faults)} of {spec.exclude_after}: {what}", Level.WARNING)
    if len(host.faults) < spec.exclude_after:
        return
    if len(job.excluded) < max(job.known_hosts // 3, job.known_hosts >= 2):
        _exclude(job, host)
    else:
        host.suspect = True
        job.set_timer(Timer.SUSPICION, host, job.now + spec.exclude_for)


def _exclude(job: Job, host: Host) -> None:
    first = job.spec.hosts.exclude_for
    if job.now - host.excluded_until > DAY:
        host.exclusions = 0
    span = Backoff(first, 2, max(DAY, first)).delay(host.exclusions, job.uniform)
    job.explain(
        host,
        f"excluded for {format_duration(span)}, after fault {len(host.faults)}",
        Level.WARNING,
    )
    host.faults, host.suspect = [], False
    host.excluded_until = job.now + span
    host.exclusions += 1
    shut_out(job, host)


def shut_out(job: Job, host: Host) -> None:
    host.excluded = True
    job.excluded[host] = None
    tell_rm(job, host)
    job.set_timer(Timer.EXCLUSION, host, host.excluded_until)
    placement.host_changed(job, host)


def tell_rm(job: Job, host: Host) -> None:
    if host.shut != (host.excluded or host.drained):
        host.shut = not host.shut
        job.emit(Exclude(host.name, host.shut))


def include(job: Job, host: Host, why: str = "its time is up") -> None:
    if host.excluded:
        host.excluded = False
        del job.excluded[host]
        job.cancel_timer(Timer.EXCLUSION, host)
        tell_rm(job, host)
        job.explain(host, f"no longer excluded: {why}")
        placement.host_changed(job, host)


def clear_suspicion(job: Job, host: Host) -> None:
    host.suspect = False
    placement.host_changed(job, host)


def unanswered(job: Job, host: Host) -> None:
    """Count a host as down for a while. The RM can take ten minutes to agree."""
    job.set_timer(Timer.UNANSWERED, host, job.now + job.spec.liveness.timeout)
    if not host.unanswered:
        host.unanswered = True
        job.unanswered[host] = None
        job.explain(host, "does not answer, and counts as down", Level.WARNING)
        placement.host_changed(job, host)


def answered(job: Job, host: Host) -> None:
    if host.unanswered:
        host.unanswered = False
        del job.unanswered[host]
        job.cancel_timer(Timer.UNANSWERED, host)
        placement.host_changed(job, host)


def starved(job: Job, processor: Processor) -> None:
    """A processor has nowhere to go: a doubtful host is better than none."""
    search = processor.search
    assert search
    homebound = search.stage is Stage.HOME
    home_down = homebound and processor.home and processor.home.state is HostState.DOWN
    if home_down and processor not in processor.group.changing:  # a rollout may have to halt
        return  # nothing helps until the RM has it back, and then the search looks again
    waited = job.now - search.began
    job.set_timer(Timer.STARVED, processor, job.now + min(max(waited, placement.STARVED_AFTER), 60))
    if job.quota.refusal and search.ask:
        return  # no host would help
    if job.now - job.last_lift < searches.PATIENCE:
        return  # the last host that was let back may be enough
    if host := _host_to_lift(job, processor, homebound):
        job.last_lift = job.now
        answered(job, host)
        include(job, host, f"{processor.name} cannot be placed without it")
    elif processor.leaving and waited >= job.spec.affinity.wait:
        job.explain(processor, f"stays on {processor.leaving.name}: no other host has room")
        processor.leaving = processor.blames = None
        placement.search_afresh(job, processor)


def _host_to_lift(job: Job, processor: Processor, homebound: bool) -> Host | None:
    for host in (*job.unanswered, *job.excluded):
        if homebound:
            helps = host is processor.home
        else:
            helps = host is not processor.leaving and host.has_room(processor.size)
        if helps and host.state is HostState.UP and not host.drained:
            return host
    return None
