"""Keeping each active's standbys in being, behind the actives."""

from allocator.core import folders, health, placement, recovery, revisions, searches
from allocator.core.job import Job, Timer
from allocator.core.parts import Container, Processor
from allocator.core.states import Role


def grow(job: Job, active: Processor) -> None:
    """Standbys beyond the group's number may have been on their way out."""
    group = active.group
    while True:
        copy = len(active.standbys) + 1
        name = f"{active.name}.standby{copy}"
        if copy > group.spec.standbys and name not in job.entries:
            return
        standby = Processor(group, active.index, name, active.revision, Role.STANDBY, active, copy)
        group.assign(standby, active.revision, new=True)
        folders.recall(job, standby)
        job.touch(standby)
        active.standbys += (standby,)
        job.unmatched[active] = None


def review(job: Job) -> None:
    """After every event."""
    while job.unmatched:
        unmatched, job.unmatched = job.unmatched, {}
        job.sweep(_match, unmatched)
    if job.parked and searches.actives_placed(job):
        placement.wake(job, job.parked)


def _match(job: Job, active: Processor) -> None:
    for standby in active.standbys:
        if not job.wants(standby):
            recovery.dismiss(job, standby, active.group.spec.stop_grace)
        elif standby.state is None:
            placement.begin_search(job, standby)


def starved(job: Job, processor: Processor) -> None:
    """An active that has nowhere to go takes a standby's room, before any doubtful host."""
    if not processor.active and (container := _in_the_way(job, processor)):
        job.set_timer(Timer.STARVED, processor, job.now + placement.STARVED_AFTER)
        recovery.evict(job, container, f"{processor.name} needs the room")
    else:
        if processor in processor.group.changing:
            revisions.blame(
                job,
                processor,
                "gets no container" + (f": {refusal}" if (refusal := job.quota.refusal) else ""),
            )
        if not processor.active:
            health.starved(job, processor)


def _in_the_way(job: Job, active: Processor) -> Container | None:
    assert active.search
    if active.search.ask is None or not any(group.spec.standbys for group in job.groups.values()):
        return None
    named, asked = active.search.ask.host, (job.now, active.size)
    if (named and not job.quota.refusal) or job.no_standby_helps == asked:
        return None
    for container in job.containers.values():
        standby, host = container.processor, container.host
        if standby is None or standby.role is not Role.STANDBY or not standby.claim:
            continue
        full = host.usable and host is not active.leaving and not host.has_room(active.size)
        room = full and named is None and host.has_room(active.size - standby.claim[1])
        if room or job.quota.refusal:
            return container  # the same one, until it has gone
    job.no_standby_helps = asked
    return None
