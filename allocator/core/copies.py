"""A processor's copies: its standbys and a move's spare. Any of them can hand it a container."""

from collections.abc import Iterator

from allocator.core import containers, folders, revisions, searches, spread
from allocator.core.commands import CountPromotion
from allocator.core.job import Job, Timer
from allocator.core.parts import Container, Host, Move, Processor
from allocator.core.states import Role, State


def others(processor: Processor) -> Iterator[Processor]:
    active = processor.active or processor
    spare = active.move and active.move.spare
    return (each for each in (active, *active.standbys, spare) if each and each is not processor)


def rivals(processor: Processor) -> list[Processor]:
    """The copies whose racks it avoids. An active goes where it can."""
    leaving = processor.active if processor.role is Role.SPARE else None
    return [each for each in others(processor) if each is not leaving] if processor.active else []


def taken(processor: Processor) -> tuple[Host, ...]:
    """Hosts that another copy has. An active gives way only to a container."""
    if not (processor.active or processor.standbys or processor.move):
        return ()
    hosts = [each.container.host for each in others(processor) if each.container]
    if active := processor.active:
        hosts += [
            each.claim[0] for each in others(processor) if each.claim and _before(each, processor)
        ]
        if active.home and processor.role is Role.STANDBY:
            hosts.append(active.home)
    return tuple(hosts)


def _before(one: Processor, other: Processor) -> bool:
    return one.role is not Role.STANDBY or other.role is Role.STANDBY


def best_standby(processor: Processor, on: Host | None = None) -> Processor | None:
    if not processor.standbys:
        return None
    able = [
        standby
        for standby in processor.standbys
        if (host := _offered_host(standby)) and host is not processor.leaving and on in (None, host)
    ]
    return max(able, key=_readiness, default=None)


def donor_for_move(processor: Processor, move: Move) -> Processor | None:
    if move.spare and _offered_host(move.spare):
        return move.spare
    standby = best_standby(processor, move.host)
    return standby if standby and (move.host or standby.state is State.RUNNING) else None


def _offered_host(copy: Processor) -> Host | None:
    container = copy.container
    sound = container and not container.doomed and not container.silent and container.host.usable
    return container.host if container and sound else None


def _readiness(standby: Processor) -> tuple[bool, bool]:
    return standby.state is State.RUNNING, bool(standby.container and standby.container.epoch)


def take_from(job: Job, donor: Processor | None, processor: Processor) -> bool:
    """End a search with a copy's container, if there is one and it will do."""
    if donor is None:
        return False
    container, group = donor.container, processor.group
    assert container
    proved = donor.state is State.RUNNING and donor.revision is group.target and not group.halted
    if proved and not containers.fits(processor, container):
        revisions.upgrade(job, processor)
    containers.cancel_run_timers(job, donor)
    job.cancel_timer(Timer.BACKOFF, donor)
    spread.claim(job, donor, None)
    # One that must be stopped first is taken for its host's sake, even if it is then replaced.
    taken = bool(container.epoch) or containers.fits(processor, container)
    if taken:
        searches.end(job, processor)
        _hand_over(job, donor, processor, container)
        arrive(job, processor, container.host)
    else:
        containers.discard(job, container)
    if donor.role is Role.SPARE:
        drop_spare(job, processor)
    else:
        revisions.end_turn(job, donor)
        _replace(job, donor)
    return taken


def _hand_over(job: Job, donor: Processor, processor: Processor, container: Container) -> None:
    """The processor is dead or fenced."""
    group, host, ready = processor.group, container.host, donor.state is State.RUNNING
    if donor.role is Role.STANDBY:
        if container.opened:
            folders.set_folders(job, donor, container.folders)  # it has not moved in
        if ready and not processor.unsure and processor.home is not host:
            folders.move_home(job, processor, host)  # the journal is written while it stops
        folders.bequeath(job, donor, processor, host)
        job.emit(CountPromotion(group.name))
        job.explain(processor, f"takes over from {donor.name} on {host.name}")
    group.held.pop(container, None)
    donor.container, processor.container, container.processor = None, container, processor
    container.opened = container.never_ready = False
    spread.claim(job, processor, host)
    job.touch(donor)
    job.hold_for_journal(processor)  # or a later master would take it for the standby
    if container.epoch:
        job.set_state(processor, State.STOPPING)
        containers.stop(job, processor, container, group.spec.stop_grace)
    elif container.heard is None:
        job.set_state(processor, State.LAUNCHING)
    else:
        containers.open_folder(job, processor, container)


def end_move(job: Job, processor: Processor) -> None:
    if processor.move:
        drop_spare(job, processor)
        processor.move = None
        processor.group.reserving.pop(processor, None)
        job.stirred[processor.group] = None
        job.cancel_timer(Timer.MOVE, processor)
        job.touch(processor)


def drop_spare(job: Job, processor: Processor) -> None:
    if (move := processor.move) and (spare := move.spare):
        move.spare, move.held = None, False
        searches.end(job, spare)
        spread.claim(job, spare, None)
        if spare.container:
            containers.discard(job, spare.container)


def arrive(job: Job, processor: Processor, host: Host) -> None:
    move = processor.move
    if move and host is not move.source and move.host in (None, host):
        end_move(job, processor)


def _replace(job: Job, standby: Processor) -> None:
    """A new standby follows, once what is left of the old one's delay is over."""
    standby.retrying = False
    if job.wants(standby):
        job.set_state(standby, State.BACKING_OFF)
        job.set_timer(Timer.BACKOFF, standby, max(job.now, standby.retry_at))
    else:
        job.set_state(standby, None)
