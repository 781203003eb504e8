"""Planned changes take their turns in a group, `max_unavailable` at a time."""

from itertools import islice

from allocator.core import containers, moves, placement, recovery, revisions, spread
from allocator.core.job import Job
from allocator.core.journal import Revision
from allocator.core.parts import Group, Processor
from allocator.core.states import JobState, State
from rm_client.records import HostState

OVER = (None, State.SUCCEEDED, State.STOPPED)
SERVING = (State.RUNNING, State.ADOPTING)


def begin(job: Job, group: Group, revision: Revision) -> None:
    """Roll a group to a revision. If that is its target already, a halted rollout goes on."""
    job.stirred[group] = None
    changed, halted = revision.id != group.target.id, group.halted
    if not changed and not group.rolling:
        return
    group.halted = None
    if changed:
        revisions.aim(job, group, revision)
        group.rollouts += not group.rolling  # an undo is part of the same trial
        group.rolling = job.has_run
        job.explain(None, f"{job.state}: rolling {group.name} to revision {revision.id}")
    elif halted:
        job.explain(None, f"{job.state}: the rollout of {group.name} goes on")
    group.outdated.clear()
    backing_off = []
    # Standbys come first: a bad release then costs no active.
    for processor in sorted(group.everyone(), key=lambda each: each.active is None):
        if processor.revision is group.target:
            continue
        on_trial = revisions.on_trial(processor)
        unproved = on_trial and processor in group.changing
        if processor.state in SERVING and not unproved:
            group.outdated[processor] = None
        elif processor.state is State.BACKING_OFF:
            group.outdated[processor] = None
            backing_off.append(processor)
        else:
            if processor.state is State.SUCCEEDED and on_trial and halted:
                job.set_state(processor, State.WAITING)  # that was the bad release's doing
            _upgrade(job, processor)
    job.sweep(_upgrade_if_down, backing_off)


def _upgrade_if_down(job: Job, processor: Processor) -> None:
    group = processor.group
    if processor in group.outdated and processor.state not in SERVING and not group.halted:
        _upgrade(job, processor)


def restart(job: Job, name: str | None) -> None:
    """Of a processor, a group or the job."""
    if name and (processor := job.find(name)):
        _expire(job, processor, now=True)
    for group in job.groups.values():
        for processor in group.everyone() if name in (None, group.name) else ():
            _expire(job, processor, now=False)


def _expire(job: Job, processor: Processor, now: bool) -> None:
    """One that is down does not wait for its turn."""
    if processor.state in OVER or not job.wants(processor):
        return
    processor.expired = job.last_epoch
    job.touch(processor, urgent=True)
    if now or processor.state not in SERVING:
        _restart(job, processor)
    else:
        processor.group.due[processor] = None
        job.stirred[processor.group] = None


def review(job: Job) -> None:
    """After every event, for the groups in which something has changed."""
    while job.stirred and job.state is JobState.RUNNING and not job.verdict:
        group, _ = job.stirred.popitem()
        moves.reserve(job, group)
        while (processor := _next_in_turn(group)) and _may_go(processor):
            _take_turn(job, processor)
        if group.rolling and not group.outdated and not group.changing:
            group.rolling, group.halted = False, None
            job.explain(None, f"{job.state}: {group.name} runs revision {group.target.id}")


def _next_in_turn(group: Group) -> Processor | None:
    return next(iter(group.due or (() if group.halted else group.outdated)), None)


def _may_go(processor: Processor) -> bool:
    group, container = processor.group, processor.container
    if processor in group.due and processor.state not in SERVING:
        return True  # it is down anyway
    if processor.move and container and container.host.state is HostState.DRAINING:
        # The RM will not wait for ever, so only others that are leaving hold it back.
        leaving = (each for each in group.changing if not revisions.on_trial(each))
        return next(islice(leaving, group.spec.max_unavailable - 1, None), None) is None
    return has_budget(group)


def has_budget(group: Group) -> bool:
    most, states = group.spec.max_unavailable, group.states
    down = group.count - states[State.RUNNING] - states[State.SUCCEEDED] - states[State.FAILED]
    return max(down + len(group.proving), len(group.changing)) < most


def _take_turn(job: Job, processor: Processor) -> None:
    group = processor.group
    if processor in group.due:
        del group.due[processor]
        if processor.move and processor.move.drains:
            moves.advance(job, processor, its_turn=True)
        elif processor.expired and job.wants(processor):
            _restart(job, processor)
    elif _outgrows_its_host(processor):
        assert processor.claim
        host = processor.claim[0].name
        revisions.halt(job, group, f"{host} has no room for {processor.name} at its new size")
    else:
        _upgrade(job, processor)


def _outgrows_its_host(processor: Processor) -> bool:
    group = processor.group
    if processor.claim is None or processor.state in OVER:
        return False
    (host, held), needed = processor.claim, group.sizes[group.target.id]
    return not needed.fits(held) and not host.has_room(needed - held)


def _upgrade(job: Job, processor: Processor) -> None:
    recovery.upgrade(job, processor)
    if processor.claim:  # at its new size, so that the next on its host sees what room is left
        spread.claim(job, processor, processor.claim[0])
    if processor.state not in OVER and job.wants(processor):
        _renew(job, processor, f"changing to revision {processor.revision.id}")


def _restart(job: Job, processor: Processor) -> None:
    revisions.begin_turn(job, processor)
    _renew(job, processor, "asked to restart")


def _renew(job: Job, processor: Processor, why: str) -> None:
    """Start it afresh, whatever it is doing."""
    container = processor.container
    if job.has_run:
        recovery.forgive(job, processor)
    if container and container.epoch:
        job.explain(processor, f"stopping: {why}")
        containers.stop(job, processor, container, processor.group.spec.stop_grace)
    elif processor.state is State.BACKING_OFF and job.has_run:
        recovery.hurry(job, processor, why)
    elif container and not containers.fits(processor, container):
        recovery.evict(job, container, why)
    elif processor.state in (State.WAITING, State.FAILED):
        job.explain(processor, why)
        placement.search_afresh(job, processor)
