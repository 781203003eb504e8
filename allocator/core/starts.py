"""Starting a processor in an open folder, and all that can hold a start back."""

from allocator.core import containers, folders
from allocator.core.commands import CountStart, Level
from allocator.core.job import Job, Timer
from allocator.core.parts import Container, Group, Processor
from allocator.core.states import JobState, Warmth
from allocator.spec.units import format_duration
from rm_client.records import Stamp, Start


def start_when_able(job: Job, container: Container) -> None:
    """Start the processor in an open folder, unless something has to happen first."""
    processor = container.processor
    if processor is None or not container.opened:
        return
    group, host = processor.group, container.host
    if job.isolated:
        _hold(job, processor, container, "waiting to hear from the cluster again")
    elif group.outgoing or group.doubted:
        _hold(job, processor, container, "waiting for the rest of its group to stop")
    elif processor.unsure and job.now < job.unsure_until:
        span = format_duration(job.unsure_until - job.now)
        _hold(job, processor, container, f"waits {span}, in case an earlier master left it running")
    else:
        if processor.home is not host:
            folders.move_home(job, processor, host)
        if max(processor.serial, group.serial, job.serial) > job.saved:
            job.await_save(container)
            job.explain(processor, "waiting for the journal", Level.DEBUG)
        elif job.state is not JobState.RUNNING:
            _hold(job, processor, container, f"holds a placeholder on {host.name}")
        else:
            _start(job, processor, container)


def _hold(job: Job, processor: Processor, container: Container, why: str) -> None:
    processor.group.held[container] = None
    job.explain(processor, why, Level.INFO if processor.unsure else Level.DEBUG)


def saved(job: Job) -> None:
    due = []
    while job.saving and job.saving[0][0] <= job.saved:
        due.append(job.saving.popleft()[1])
    job.sweep(_go_on, due)


def _go_on(job: Job, container: Container) -> None:
    if container.processor:
        start_when_able(job, container)
    elif container.id in job.containers:
        containers.discard(job, container)


def assure(job: Job, processor: Processor) -> None:
    """No process of an earlier master's is alive for it, that we do not know of."""
    processor.unsure = False
    if processor in processor.group.doubted:
        del processor.group.doubted[processor]
        old_count_gone(job, processor.group)


def old_count_gone(job: Job, group: Group) -> None:
    if not group.outgoing and not group.doubted:
        job.hold_for_journal(group)  # or a later master would stop the group again
        start_held(job, group)


def doubt_until(job: Job, at: float) -> None:
    job.unsure_until = at
    job.touch(None)
    if at > job.now:
        job.set_timer(Timer.DOUBT, None, at)


def end_doubt(job: Job, _: None) -> None:
    for group in job.groups.values():
        if group.doubted:
            group.doubted.clear()
            old_count_gone(job, group)
    start_all_held(job)


def start_all_held(job: Job) -> None:
    for group in job.groups.values():
        start_held(job, group)


def start_held(job: Job, group: Group) -> None:
    held, group.held = group.held, {}
    job.sweep(start_when_able, held)


def _start(job: Job, processor: Processor, container: Container) -> None:
    group, host, revision = processor.group, container.host, processor.revision
    warmth, flaw = folders.judge(job, processor, container)
    if flaw:
        job.explain(processor, f"its folder on {host.name} {flaw}, and is renamed aside")
    folders.set_ran(job, processor, None)
    job.last_epoch += 1
    container.opened, container.epoch, container.tag = False, job.last_epoch, processor.tag
    processor.warmth, processor.leaving, processor.unsure = warmth, None, False
    processor.expired, processor.epoch = 0, job.last_epoch
    job.touch(processor)
    env = {
        **revision.env,
        "HOMING_JOB": job.spec.name,
        "HOMING_GROUP": group.name,
        "HOMING_INDEX": str(processor.index),
        "HOMING_COUNT": str(group.count),
        "HOMING_HOST": host.name,
        "HOMING_START": warmth.value,
        "HOMING_ROLE": processor.role.value,
    }
    if not processor.active:
        env["HOMING_EPOCH"] = str(job.last_epoch)
        had_state = job.spec.affinity.enabled and container.folders is not None
        job.emit(CountStart(group.name, warmth, had_state))
    stamp = Stamp(job.id, group.count, job.last_epoch)
    keep = warmth is not Warmth.COLD
    start = Start(
        container.id,
        stamp,
        keep,
        revision.command,
        env,
        group.spec.stop_grace,
        revision.ready,
        revision.ports,
        processor.tag,
        processor.name,
    )
    containers.order(job, container, start)
