"""After each event, turns whatever it touched into journal entries."""

from math import inf

from allocator.core.commands import Save
from allocator.core.job import ENDED, Job, Subject
from allocator.core.journal import (
    Entry,
    Failures,
    GroupEntry,
    Held,
    HostEntry,
    ProcessorEntry,
    RunEntry,
    key,
)
from allocator.core.parts import Processor
from allocator.core.states import Role


def flush(job: Job) -> None:
    """One event's changes are one Save, so the journal never holds half of a decision."""
    if not job.touched or job.began is None:
        return
    touched, job.touched = job.touched, {}
    urgent, job.urgent = job.urgent, False
    changed = []
    for subject in touched:
        if isinstance(subject, Processor) and subject.role is Role.SPARE:
            continue
        entry = _entry(job, subject)
        if job.entries.get(name := key(entry)) != entry:
            job.entries[name] = entry
            changed.append(entry)
    if changed or urgent:
        job.last_save += 1
        job.emit(Save(job.last_save, tuple(changed), urgent))


def _entry(job: Job, subject: Subject) -> Entry:
    if isinstance(subject, ProcessorEntry):
        return subject
    if subject is None:
        return _run(job)
    if isinstance(subject, Processor):
        return _processor(subject)
    until = subject.excluded_until if subject.exclusions else None
    return HostEntry(
        subject.name,
        tuple(subject.faults),
        subject.exclusions,
        until,
        subject.excluded,
        subject.drained,
    )


def _processor(processor: Processor) -> ProcessorEntry:
    held = failures = None
    if (container := processor.container) and container.address:
        held = Held(
            container.id,
            container.host.name,
            container.address,
            container.settled,
            processor.warmth,
            container.outdated,
            None if container.fit == processor.revision.fit else container.fit,
            processor.epoch,
        )
    if processor.failures:
        streak = processor.streak
        where = (streak.host.name, streak.cause, streak.since, streak.length) if streak else None
        latest = (trouble.at, trouble.text) if (trouble := processor.trouble) else None
        failures = Failures(
            processor.failures, processor.crashes, processor.retry_at, where, latest
        )
    outcome = processor.state if processor.state in ENDED else None
    moving = None
    if (move := processor.move) and not move.drains:  # a drain's follows from its host's entry
        source, target = (host.name if host else None for host in (move.source, move.host))
        moving = source, target, move.began, move.until
    return ProcessorEntry(
        processor.name,
        processor.folders,
        held,
        failures,
        outcome,
        processor.revision.id,
        processor.rollout,
        processor in processor.group.changing,
        processor.expired,
        moving,
    )


def _run(job: Job) -> RunEntry:
    return RunEntry(
        generation=job.generation,
        application=job.application,
        timeout=job.timeout,
        fence=job.spec.liveness.fence,
        state=job.state,
        has_run=job.has_run,
        verdict=(job.verdict.state, job.verdict.reason) if job.verdict else None,
        groups={
            name: GroupEntry(
                group.target.id,
                group.count,
                bool(group.outgoing or group.doubted),
                group.command_found < inf,
                group.spec.count if name in job.spec.groups else 0,
                tuple(group.revisions.values()),
                group.rollouts,
                group.rolling,
                group.halted,
            )
            for name, group in job.groups.items()
        },
        unsure_until=job.unsure_until,
        gang_deadline=job.gang.deadline,
        gang_next_try=job.gang.next_try,
        gang_timeouts=job.gang.timeouts,
        quota_retries=job.quota.retries,
        applied=job.applied,
    )
