"""Moving a processor, and draining a host. The old container is kept until a new one is held."""

import math

from allocator.core import copies, health, placement, recovery, revisions
from allocator.core.commands import Level
from allocator.core.job import ENDED, Job, Timer
from allocator.core.parts import Group, Host, Move, Processor
from allocator.core.states import Role, State
from allocator.spec.units import format_duration
from rm_client.records import HostState

LOOK_AGAIN = 5.0


def refusal(job: Job, processor: Processor, host: Host | None) -> str | None:
    name, container = processor.name, processor.container
    if processor.active:
        return f"{name} is a standby; restart it, or drain its host"
    if processor.state in ENDED or not job.wants(processor):
        return f"{name} is not to run again: it has {processor.state or 'gone'}"
    if processor.move:
        return f"{name} is moving already"
    if host and container and container.host is host:
        return f"{name} is on {host.name} already"
    return f"{host.name} is {host.health}" if host and not host.usable else None


def begin(job: Job, processor: Processor, host: Host | None, patience: float | None) -> None:
    """With no patience given, it is a drain's move, and waits for as long as that takes."""
    source = processor.container.host if processor.container else processor.home
    until = math.inf if patience is None else job.now + patience
    processor.move = Move(source, host, job.now, until)
    job.touch(processor, urgent=patience is not None)
    job.explain(processor, f"moving to {host.name if host else 'another host'}")
    advance(job, processor)


def reserve(job: Job, group: Group) -> None:
    """A drain holds no more spares than there are turns."""
    while group.to_drain and len(group.reserving) < group.spec.max_unavailable:
        processor, _ = group.to_drain.popitem(last=False)
        if must_leave(job, processor):
            group.reserving[processor] = None
            begin(job, processor, None, None)


def advance(job: Job, processor: Processor, its_turn: bool = False) -> None:
    move, container = processor.move, processor.container
    assert move
    leaving = container is not None and container.doomed
    if job.now >= move.until and not leaving:
        where = f"on {move.host.name}" if move.host else "elsewhere"
        span = format_duration(move.until - move.began)
        _abandon(job, processor, f"no container came {where} in {span}")
        return
    again = job.now + LOOK_AGAIN
    job.set_timer(Timer.MOVE, processor, again if leaving else min(again, move.until))
    if leaving or processor.state is State.ADOPTING:
        return
    donor = copies.donor_for_move(processor, move)
    if donor and (donor.state is State.RUNNING or move.held):
        assert donor.container
        _leave(job, processor, move, its_turn, f"moving to {donor.container.host.name}")
    elif donor is None and move.spare is None:
        name = f"{processor.name}.spare"
        move.spare = Processor(
            processor.group, processor.index, name, processor.revision, Role.SPARE, processor
        )
        placement.begin_search(job, move.spare)
    elif move.drains and container and move.spare and _only_quota(job, move.spare):
        why = f"{container.host.name} is draining, and quota allows no spare"
        _leave(job, processor, move, its_turn, why)


def _only_quota(job: Job, spare: Processor) -> bool:
    """Some host has room for it, so the old container's quota would do."""
    return job.quota.refusal is not None and spare.search is not None and bool(spare.search.ask)


def reserved(job: Job, spare: Processor) -> None:
    """The spare's keeper has locked the folder."""
    processor = spare.active
    assert processor
    assert processor.move
    processor.move.held = True
    advance(job, processor)


def _leave(job: Job, processor: Processor, move: Move, its_turn: bool, why: str) -> None:
    group, container = processor.group, processor.container
    if move.drains and not its_turn:
        group.due[processor] = job.stirred[group] = None
        if container and container.host.state is HostState.DRAINING:
            group.due.move_to_end(processor, last=False)
        return
    if move.drains:
        revisions.begin_turn(job, processor)
    if move.spare and not move.spare.container:
        copies.drop_spare(job, processor)
    if processor.container:
        recovery.evict(job, processor.container, why)
    if processor.state is State.BACKING_OFF:
        recovery.hurry(job, processor, why)
    elif processor.search and processor.move:
        placement.look_again(job, processor)


def _abandon(job: Job, processor: Processor, why: str) -> None:
    copies.end_move(job, processor)
    job.explain(processor, f"was not moved: {why}", Level.WARNING)
    _queue(job, processor)


def drain(job: Job, host: Host, drained: bool) -> None:
    if host.drained != drained:
        host.drained = drained
        job.touch(host, urgent=True)
        job.explain(host, "is being drained" if drained else "is no longer drained")
        health.tell_rm(job, host)
        placement.host_changed(job, host)
        follow_host(job, host)


def follow_host(job: Job, host: Host) -> None:
    """Call when a host may have begun or ceased to drain."""
    if host.usable:
        placement.wake(job, job.resting)
    if not host.draining:
        for group in job.groups.values():
            for processor in list(group.reserving):
                if processor.move and processor.move.source is host:
                    _abandon(job, processor, f"{host.name} is no longer draining")
        return
    for container in list(host.containers):
        if container.processor and container.processor.active:
            recovery.evict(job, container, f"{host.name} is draining")
        elif container.processor:
            _queue(job, container.processor)


def must_leave(job: Job, processor: Processor) -> bool:
    container = processor.container
    if container is None or container.doomed or processor.move or processor.active:
        return False
    return container.host.draining and job.wants(processor) and not placement.pinned(job)


def _queue(job: Job, processor: Processor) -> None:
    if must_leave(job, processor):
        processor.group.to_drain[processor] = job.stirred[processor.group] = None
