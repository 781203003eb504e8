"""State folders: which is the newest, and what a start finds in one."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from allocator.core.job import Job
from allocator.core.journal import Home, ProcessorEntry
from allocator.core.parts import Container, Host, Processor
from allocator.core.states import Role, Warmth

STALE_FOLDERS = 8  # remembered for each processor


def path(job: Job, processor: Processor, host: Host) -> str:
    """Every copy uses its active's name, so that a folder can pass from one to another."""
    return f"{job.state_root}/{host.name}/{(processor.active or processor).name}"


def lasting(job: Job) -> bool:
    """Whether a host's containers share its folders, so that a lock keeps one from another."""
    return not job.state_root.startswith(".")


def recall(job: Job, processor: Processor) -> None:
    entry = job.entries.get(processor.name)
    if isinstance(entry, ProcessorEntry) and (home := entry.home):
        processor.folders, processor.home = home, job.host(home.host)
        processor.ran = job.now if home.ran is None else home.ran
        processor.unsure = processor.role is Role.ACTIVE


def set_folders(job: Job, processor: Processor, folders: Home | None) -> None:
    """No start follows a change of home until the journal has it.

    Otherwise a later master could call the old folder warm, or miss a live processor.
    """
    home = job.host(folders.host) if folders else None
    job.touch(processor, urgent=home is not processor.home)
    if home is not processor.home:
        processor.serial = job.last_save + 1
    processor.folders, processor.home = folders, home


def set_ran(job: Job, processor: Processor, ran: float | None) -> None:
    if processor.folders and processor.folders.ran != ran:
        set_folders(job, processor, replace(processor.folders, ran=ran))


def move_home(job: Job, processor: Processor, host: Host) -> None:
    """What was known of the new home's folder is kept, since the start may yet be lost."""
    stale: dict[str, float] = {}
    if old := processor.folders:
        stale = dict(_recent(job, processor, old.stale)) | {old.host: processor.ran}
    home = Home(host.name, job.last_epoch + 1, None, _newest(stale, host))
    set_folders(job, processor, home)


def bequeath(job: Job, standby: Processor, active: Processor, host: Host) -> None:
    """The standby's folders become the active's stale ones."""
    if active.folders and standby.folders:
        stale = dict(active.folders.stale)
        for name, ran in _left_by(job, standby, standby.folders):
            stale[name] = max(ran, stale.get(name, ran))
        set_folders(job, active, replace(active.folders, stale=_newest(stale, host)))
    set_folders(job, standby, None)


def _newest(stale: dict[str, float], host: Host) -> tuple[tuple[str, float], ...]:
    newest = sorted(stale.items(), key=lambda folder: -folder[1])
    return tuple(newest[: STALE_FOLDERS + (host.name in stale)])


def usable_stale(job: Job, processor: Processor, own: Home | None) -> list[tuple[str, float]]:
    """Where any copy has left state that is recent enough, and when. `own` is its own record."""
    active = processor.active or processor
    found: list[tuple[str, float]] = []
    for copy in (active, *active.standbys):
        if home := own if copy is processor else copy.folders:
            found += home.stale if copy is processor is active else _left_by(job, copy, home)
    return sorted(_recent(job, active, found), key=lambda folder: -folder[1]) if found else []


def _left_by(job: Job, copy: Processor, home: Home) -> tuple[tuple[str, float], ...]:
    return (home.host, _ran(job, copy)), *home.stale


def _recent(
    job: Job, processor: Processor, found: Iterable[tuple[str, float]]
) -> Iterator[tuple[str, float]]:
    oldest = _ran(job, processor) - job.spec.affinity.max_stale
    return ((host, ran) for host, ran in found if ran >= oldest)


def _ran(job: Job, processor: Processor) -> float:
    container = processor.container
    runs = container and container.pid and container.ran_as(processor)
    return job.now if runs else processor.ran


def surplus(job: Job, host: str, folder: str) -> str | None:
    """Why no start would use one of the job's folders. None if one might."""
    if re.search(r"\.aside-[0-9]+(\.[0-9]+)?$", folder) and not job.find(folder):
        return "set aside"
    processor = job.find_ever(folder)
    if processor is None or processor.active or not _may_return(job, processor):
        return "no such processor"
    copies = (processor, *processor.standbys, processor.move and processor.move.spare)
    places = [
        place for each in copies if each for place in (each.home, each.claim and each.claim[0])
    ]
    known = [name for name, _ in usable_stale(job, processor, processor.folders)]
    if processor.home is None or host in known or job.hosts.get(host, host) in places:
        return None
    return "too far behind the newest"


def _may_return(job: Job, processor: Processor) -> bool:
    """A count of zero is a pause, and the next run has the job file's count."""
    group = processor.group
    if processor.state or group.name not in job.spec.groups:
        return processor.state is not None
    return not group.count or processor.index < group.spec.count


def judge(job: Job, processor: Processor, container: Container) -> tuple[Warmth, str]:
    """How a start in the container's folder will be, and why a stamped folder is of no use."""
    stamp, home, host = container.stamp, container.folders, container.host.name
    group = processor.group
    if stamp is None:
        return Warmth.COLD, ""
    if stamp.job != job.id:
        return Warmth.COLD, "belongs to an earlier job of this name"
    if stamp.count != group.count and not group.spec.elastic:
        return Warmth.COLD, f"was written with count {stamp.count}"
    if (processor.active.folders if processor.active else home) is None:
        return Warmth.STALE, ""  # the journal was restored from before its first start
    if home and home.host == host and stamp.epoch >= home.since and not processor.active:
        return Warmth.WARM, ""
    if any(name == host for name, _ in usable_stale(job, processor, home)):
        return Warmth.STALE, ""
    return Warmth.COLD, "is too far behind the newest"
