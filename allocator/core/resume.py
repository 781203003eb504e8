"""Beginning from the journal: a new run, or one whose master was lost.

The journal may lag behind what the last master did, but never in a processor's home. So a processor
that is not adopted can be alive only there, and is started elsewhere only once it must be fenced.
"""

from collections.abc import Iterator
from hashlib import sha256

from allocator.core import (
    completion,
    containers,
    gang,
    groups,
    health,
    keepers,
    leaving,
    moves,
    recovery,
    rollout,
    spread,
    starts,
)
from allocator.core.commands import Level, Note
from allocator.core.events import Begin
from allocator.core.job import Job, Timer
from allocator.core.journal import GroupEntry, Held, HostEntry, ProcessorEntry, Revision, RunEntry
from allocator.core.parts import UNKNOWN_EPOCH, Container, Group, Move, Processor, Streak
from allocator.core.states import JobState, State
from allocator.spec.models import GroupSpec, JobSpec
from rm_client.records import Summon

ADOPTION = 0.5  # most keepers have answered by then


def begin(job: Job, event: Begin) -> None:
    job.began, job.application = job.now, event.application
    entries = list(job.entries.values())
    last = next((entry for entry in entries if isinstance(entry, RunEntry)), None)
    _time_doubt(job, last)
    before = last.groups if last else {}
    # An RM gives each run an application. With no RM, a run ends when it is final.
    if last and (last.application != job.application or (last.state.final and not job.application)):
        last = None
    if last and last.applied and event.successor:  # a user's job file stands, but not the RM's copy
        job.spec, job.applied = JobSpec.model_validate_json(last.applied), last.applied
        groups.create(job, {name: _target(entry).resources for name, entry in last.groups.items()})
    if last:
        _resume_run(job, last, event.successor)
        _recall_removed(job, last)
    gang.resume(job, last.gang_deadline if last else None)
    for entry in entries:
        if isinstance(entry, HostEntry):
            _resume_host(job, entry if last else HostEntry(entry.host))
        elif (
            isinstance(entry, ProcessorEntry)
            and entry.processor.rpartition("-")[0] not in job.groups
        ):
            job.touch(ProcessorEntry(entry.processor, entry.home))
    groups.place(job, [each for group in job.groups.values() for each in _fill(job, group, last)])
    for host in list(job.hosts.values()):
        if host.draining:
            moves.follow_host(job, host)
    for name, group in job.groups.items():
        if name in before and (before[name].rescaling or before[name].count != group.count):
            groups.doubt(job, group)
    completion.reconsider(job)
    job.touch(None, urgent=True)


def _fill(job: Job, group: Group, last: RunEntry | None) -> Iterator[Processor]:
    """Give a group its processors, and yield those that need a container now."""
    wanted, before = group.target, last.groups.get(group.name) if last else None
    if before and before.revisions:
        for revision in before.revisions:
            group.learn(revision)
        group.target = group.revisions[before.settings]
        group.rollouts, group.rolling, group.halted = before.rollouts, before.rolling, before.halted
    groups.grow(job, group, _ever_had(job, group))
    known = list(group.revisions.values())
    for processor in sorted(group.everyone(), key=lambda each: each.active is None):
        entry = job.entries.get(processor.name)
        if last and isinstance(entry, ProcessorEntry):
            _resume_processor(job, processor, entry, last)
    for revision in known:
        group.forget_unless_used(revision)
    job.stirred[group] = None
    if wanted.id != group.target.id:
        rollout.begin(job, group, wanted)
    for processor in group.everyone():
        if processor.index >= group.count or (processor.active and not job.wants(processor)):
            recovery.dismiss(job, processor, group.spec.stop_grace)
        elif processor.state is None and max(processor.retry_at, job.gang.next_try) > job.now:
            spread.claim(job, processor, processor.home)
            recovery.back_off(job, processor, job.gang.next_try - job.now)
            job.explain(processor, "serving the rest of an earlier master's delay")
        elif processor.state is None and not processor.active:
            yield processor


def _time_doubt(job: Job, last: RunEntry | None) -> None:
    """Until when a processor of an earlier master's could still be alive."""
    ended = last and last.state.final and last.generation == job.generation - 1
    if last and not ended:
        job.timeout = max(job.timeout, last.timeout)
    longest = job.now + job.timeout + containers.margin(job)
    if job.entries:
        starts.doubt_until(job, min(last.unsure_until, longest) if last and ended else longest)


def _target(entry: GroupEntry) -> Revision:
    return next(each for each in entry.revisions if each.id == entry.settings)


def _known(group: Group, entry: GroupEntry | None) -> bool:
    """Whether the journal tells what the group's processors run.

    One that was written before groups had revisions does so only if no key has changed since.
    """
    if entry is None or entry.revisions:
        return entry is not None
    settings = group.spec.model_dump_json(exclude_defaults=True, exclude={"min_ready"})
    return entry.settings == sha256(settings.encode()).hexdigest()[:16]


def _resume_run(job: Job, last: RunEntry, successor: bool) -> None:
    job.gang.timeouts, job.gang.next_try = last.gang_timeouts, last.gang_next_try
    job.quota.retries, job.has_run = last.quota_retries, last.has_run
    if last.has_run:
        job.state = JobState.RUNNING
    elif last.state is JobState.RESERVING:
        job.state = last.state
    unchanged = True
    for group in job.groups.values():
        entry = last.groups.get(group.name)
        if entry is None or not _known(group, entry):
            unchanged = False
            continue
        if entry.declared in (None, group.spec.count):  # a count given by `scale` stands
            job.count += entry.count - group.count
            group.count = entry.count
        if entry.command_found:
            group.command_found = job.now
        same = entry.settings == group.target.id or not entry.revisions
        unchanged &= same and entry.count == group.count
    # Whoever runs a job again means it to run, though it was being stopped.
    if last.verdict and (successor or last.verdict[0] is not JobState.STOPPED) and unchanged:
        job.decide(*last.verdict)
    job.explain(None, f"{job.state}: taken over by the master of generation {job.generation}")


def _recall_removed(job: Job, last: RunEntry) -> None:
    """A group that is no longer in the job file is stopped gracefully too."""
    entries = (entry for entry in job.entries.values() if isinstance(entry, ProcessorEntry))
    alive = {entry.processor.rpartition("-")[0] for entry in entries if entry.held}
    for name, entry in last.groups.items():
        if name in alive and name not in job.groups and entry.revisions:
            target = _target(entry)
            job.groups[name] = Group(name, GroupSpec(command=target.command), 0, target)


def _resume_host(job: Job, entry: HostEntry) -> None:
    host = job.host(entry.host)
    host.faults, host.exclusions = list(entry.faults), entry.exclusions
    if entry.excluded_until is not None:
        host.excluded_until = entry.excluded_until
    host.drained = entry.drained
    health.tell_rm(job, host)
    if entry.excluded and host.excluded_until > job.now:
        health.shut_out(job, host)
    job.touch(host)


def _ever_had(job: Job, group: Group) -> int:
    """Processors beyond the count may have been on their way out."""
    count = group.count
    while f"{group.name}-{count}" in job.entries:
        count += 1
    return count


def _resume_processor(
    job: Job, processor: Processor, entry: ProcessorEntry, last: RunEntry
) -> None:
    group, before = processor.group, last.groups.get(processor.group.name)
    known = _known(group, before)
    recounted = before is None or before.count != group.count
    if (revision := group.revisions.get(entry.revision or "")) and revision is not group.target:
        group.assign(processor, revision)
    processor.rollout, processor.expired = entry.rollout, entry.expired
    if entry.outcome and known and (group.spec.elastic or not recounted):
        job.set_state(processor, entry.outcome)
        job.explain(processor, f"{entry.outcome} under an earlier master")
        return
    if entry.changing and processor.index < group.count:
        group.set_changing(processor)
    elif entry.expired:
        group.due[processor] = None
    if entry.move:
        source, target = (job.host(name) if name else None for name in entry.move[:2])
        processor.move = Move(source, target, *entry.move[2:])
        job.set_timer(Timer.MOVE, processor, job.now + ADOPTION)
    if (failures := entry.failures) and known:
        if failures.latest:
            processor.trouble = Note(failures.latest[0], processor.name, failures.latest[1])
        processor.failures, processor.crashes = failures.count, failures.crashes
        processor.retry_at = min(failures.retry_at, job.now + job.spec.backoff.max)
        processor.retrying = processor.retry_at > job.now
        if failures.streak:
            host, cause, since, length = failures.streak
            leaving.set_streak(processor, Streak(job.host(host), cause, since, length))
    if entry.held:
        container = _adopt(job, processor, entry.held)
        unfenced = job.spec.liveness.fence and not last.fence
        container.outdated = entry.held.outdated or not known or unfenced
        if container.outdated:
            recovery.evict(job, container, "the job file has changed")
        if not group.spec.elastic and (not known or recounted or (before and before.rescaling)):
            groups.phase_out(job, processor, container)


def _adopt(job: Job, processor: Processor, held: Held) -> Container:
    container = containers.register(job, held.container, job.host(held.host))
    container.address, container.settled = held.address, held.settled
    container.epoch, container.tag = UNKNOWN_EPOCH, processor.tag
    processor.epoch = held.epoch
    container.fit = held.fit or processor.revision.fit
    processor.container, container.processor, processor.warmth = container, processor, held.start
    spread.claim(job, processor, container.host)
    keepers.heard(job, container)  # the last master may have, a moment ago
    job.set_state(processor, State.ADOPTING)
    job.sweep(_summon, [container])
    return container


def _summon(job: Job, container: Container) -> None:
    if container.processor and container.address and not container.linked:
        host = container.host.name
        job.explain(container.processor, f"calling its keeper on {host}", Level.DEBUG)
        job.emit(Summon(container.id, container.address))
