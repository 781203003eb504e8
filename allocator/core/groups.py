"""Giving a group its count of processors."""

from collections.abc import Mapping

from allocator.core import containers, folders, placement, recovery, revisions, standbys
from allocator.core.job import Job
from allocator.core.parts import Container, Group, Processor
from allocator.core.states import State
from rm_client.records import Resource


def create(job: Job, resources: Mapping[str, tuple[Resource, ...]]) -> None:
    """The job file's groups, with no processors yet."""
    job.groups = {
        name: Group(name, spec, spec.count, revisions.of(spec, resources.get(name, ())))
        for name, spec in job.spec.groups.items()
    }
    job.count = sum(group.count for group in job.groups.values())


def scale(job: Job, group: Group, count: int) -> None:
    if count == group.count or job.verdict:
        return
    job.explain(None, f"{job.state}: {group.name} scaled from {group.count} to {count}")
    job.count += count - group.count
    group.count = count
    job.hold_for_journal(group)
    grow(job, group, count)
    doubt(job, group)
    stopping = []
    for processor in group.everyone():
        if (container := processor.container) and container.epoch:
            if not group.spec.elastic:
                group.outgoing[container] = None
            if container in group.outgoing or processor.index >= count:
                stopping.append(processor)
        elif processor.index >= count:
            recovery.dismiss(job, processor, group.spec.stop_grace)
        if processor.standbys:
            job.unmatched[processor] = None
    job.sweep(_follow_count, stopping)
    # A new count deals the work out anew, so even a finished processor has some to do.
    idle = (None,) if group.spec.elastic else (None, State.SUCCEEDED)
    added = [processor for processor in group.processors[:count] if processor.state in idle]
    for processor in added if group.rolling else ():
        if processor.revision is group.target:
            processor.rollout = group.rollouts
            revisions.begin_turn(job, processor)
    place(job, added)


def _follow_count(job: Job, processor: Processor) -> None:
    group = processor.group
    if (container := processor.container) and container in group.outgoing:
        phase_out(job, processor, container)
        if processor.revision is not group.target and not group.halted:
            recovery.upgrade(job, processor)  # it is going down anyway
    if processor.index >= group.count:
        recovery.dismiss(job, processor, group.spec.stop_grace)


def phase_out(job: Job, processor: Processor, container: Container) -> None:
    """Nothing in its group starts until this processor is dead."""
    processor.group.outgoing[container] = None
    containers.stop(job, processor, container, processor.group.spec.stop_grace)


def doubt(job: Job, group: Group) -> None:
    """The count has changed, and an earlier master may have left some running with the old one."""
    if not group.spec.elastic and job.now < job.unsure_until:
        group.doubted = {processor: None for processor in group.processors if processor.unsure}


def grow(job: Job, group: Group, count: int) -> list[Processor]:
    indexes = range(len(group.processors), count)
    added = [Processor(group, index, f"{group.name}-{index}", group.target) for index in indexes]
    for processor in added:
        group.assign(processor, group.target, new=True)
        folders.recall(job, processor)
        job.touch(processor)
        standbys.grow(job, processor)
    group.processors += added
    return added


def place(job: Job, processors: list[Processor]) -> None:
    """Those that can go home claim their room first, then the largest."""

    def turn(processor: Processor) -> tuple[bool, int]:
        home = placement.wanted_home(job, processor)
        return not (home and home.usable), -processor.size.memory

    placement.begin_searches(job, sorted(filter(job.wants, processors), key=turn))
