"""Finding a processor a container: its home, a standby's, stale state, the emptiest host, any."""

import math

from allocator.core import containers, copies, folders, searches, spread
from allocator.core.commands import Level
from allocator.core.job import Job, Timer
from allocator.core.parts import Container, Host, Processor, Search, Stage
from allocator.core.searches import PATIENCE
from allocator.core.states import Role, State
from allocator.spec.units import format_duration
from rm_client.records import Granted

# With nowhere left to look for this long, a processor cannot be placed as things stand.
STARVED_AFTER = 5.0


def pinned(job: Job) -> bool:
    return job.spec.affinity.enabled and job.spec.affinity.wait == math.inf


def wanted_home(job: Job, processor: Processor) -> Host | None:
    home = processor.home
    return home if job.spec.affinity.enabled and home is not processor.leaving else None


def begin_search(job: Job, processor: Processor) -> None:
    _look(job, processor, _open_search(job, processor))


def begin_searches(job: Job, processors: list[Processor]) -> None:
    for processor in processors:
        _open_search(job, processor).resume = Stage.HOME
    job.sweep(_resume, processors)


def _open_search(job: Job, processor: Processor) -> Search:
    job.set_state(processor, State.WAITING)
    processor.search = Search(job.now)
    if processor.home:
        processor.home.awaited_by[processor] = None
    return processor.search


def search_afresh(job: Job, processor: Processor) -> None:
    searches.end(job, processor)
    begin_search(job, processor)


def wake(job: Job, sleepers: dict[Processor, None]) -> None:
    woken = list(sleepers)
    sleepers.clear()
    job.sweep(_resume, woken)


def _resume(job: Job, processor: Processor) -> None:
    if processor.search and processor.search.resume is not None and not job.verdict:
        look_again(job, processor)


def look_again(job: Job, processor: Processor) -> None:
    search = processor.search
    assert search
    if search.resume is not None:
        search.stage = search.resume
    _look(job, processor, search)


def look_further(job: Job, processor: Processor) -> None:
    """The search's present stage has had its time."""
    search = processor.search
    assert search
    if search.resume is not None:
        look_again(job, processor)
        return
    if _only_quota_is_short(job, search):
        matters = not processor.active or processor in processor.group.changing
        if matters and job.timers.get((Timer.STARVED, processor)) is None:
            job.set_timer(Timer.STARVED, processor, job.now)
        job.set_timer(
            Timer.SEARCH, processor, job.now + max(PATIENCE, (job.now - search.began) / 4)
        )
        return
    if search.stage is Stage.HOME and processor.home:
        job.explain(processor, f"gave up waiting for its home, {processor.home.name}")
    if processor.active and search.stage is Stage.SPREAD and search.ask and search.ask.host:
        search.refused += (job.hosts[search.ask.host],)
    else:
        search.stage = Stage(search.stage + 1)
    _look(job, processor, search)


def _only_quota_is_short(job: Job, search: Search) -> bool:
    """Then no other host would do better, and a home must not be lost over it."""
    host = job.hosts[search.ask.host] if search.ask and search.ask.host else None
    short = job.quota.refusal is not None or job.now - job.quota.cleared < PATIENCE
    return short and host is not None and host.claimed.fits(host.room)


def host_changed(job: Job, host: Host) -> None:
    """Steer searches away from a host that cannot be used, and tell those that wait for it."""
    if host.usable:
        spread.offer(job, host)
    for processor in host.asked_by | host.awaited_by:
        if (search := processor.search) is None:  # a copy has just handed it a container
            continue
        waits = search.stage is Stage.HOME and search.ask is None
        if waits or (processor in host.asked_by and not host.usable):
            _look(job, processor, search)


def granted(job: Job, grant: Granted, container: Container) -> None:
    host = container.host
    asker = job.asks.get(grant.ask)
    if asker:
        search = asker.search
        assert search
        assert search.ask
        named = search.ask.host
        searches.drop_ask(job, asker, search)
        asker.group.sizes[asker.revision.id] = grant.size
        shunned = host is asker.leaving or host in copies.taken(asker)
        if host.usable and not shunned and named in (None, host.name):
            _place(job, asker, container)
            return
    if heir := _heir(job, host, grant):
        _place(job, heir, container)
    else:
        containers.discard(job, container)
    if asker and asker.search:
        # Another ask for any host would most likely be handed the same one.
        asker.search.stage = min(asker.search.stage, Stage.SPREAD)
        _look(job, asker, asker.search, pause=True)


def _heir(job: Job, host: Host, grant: Granted) -> Processor | None:
    """Who takes a surplus grant."""
    if host.usable:
        for processor in host.awaited_by:
            wanted = wanted_home(job, processor) and processor not in job.parked
            fits = grant.size in (processor.size, processor.revision.size)
            if wanted and fits and host not in copies.taken(processor):
                return processor
    return None


def _place(job: Job, processor: Processor, container: Container) -> None:
    searches.end(job, processor)
    spread.claim(job, processor, container.host)
    containers.launch(job, processor, container)
    copies.arrive(job, processor, container.host)
    active = processor.active
    if (
        active
        and active.search
        and (active.move or active.search.stage > Stage.HOME)
        and container.host is not active.leaving
    ):
        look_again(job, active)


def _look(job: Job, processor: Processor, search: Search, pause: bool = False) -> None:
    """Ask for the best that is left at the search's stage, or at the first one after it."""
    searches.withdraw(job, processor, search)
    if processor.role is Role.STANDBY and not searches.actives_placed(job):
        searches.rest(job, processor, search, search.stage, "waits until the actives are placed")
        return
    if (active := processor.active) and processor.role is Role.SPARE:
        assert active.move
        if active.move.host:
            _insist(job, processor, search, active.move.host)
            return
    move, home = processor.move, wanted_home(job, processor)
    if move and copies.take_from(job, copies.donor_for_move(processor, move), processor):
        return
    if home and copies.take_from(job, copies.best_standby(processor, on=home), processor):
        return
    if search.stage is Stage.HOME and home and _wait_for_home(job, processor, search, home):
        return
    if not copies.take_from(job, copies.best_standby(processor), processor):
        _look_elsewhere(job, processor, search, pause)


def _look_elsewhere(job: Job, processor: Processor, search: Search, pause: bool) -> None:
    spread.claim(job, processor, None)
    taken, home = copies.taken(processor), wanted_home(job, processor)
    avoid = (*taken, *processor.left, *search.refused)
    if processor.role is Role.SPARE and processor.active and processor.active.move:
        avoid += tuple(filter(None, [processor.active.move.source]))
    racks = {each.claim[0].rack for each in copies.rivals(processor) if each.claim}
    if home and not processor.active:
        avoid += (home,)
    if search.stage <= Stage.STALE and (host := _stale_host(job, processor, avoid, racks)):
        search.stage, why = Stage.STALE, f"asking for {host.name}, which has stale state"
    elif search.stage <= Stage.SPREAD and (host := spread.emptiest(job, processor, avoid, racks)):
        search.stage, why = Stage.SPREAD, f"asking for {host.name}, which has room"
    elif processor.active:  # any host might be one that another copy has
        search.refused, processor.left, processor.leaving = (), (), None
        searches.rest(
            job, processor, search, Stage.STALE, "finds no host with room and no other copy"
        )
        return
    elif pause:
        search.stage, host, why = Stage.SPREAD, None, "was offered a host that it cannot use"
    else:
        search.stage, host, why = Stage.ANY, None, "asking for any host"
        job.set_timer(Timer.STARVED, processor, max(job.now, search.began + STARVED_AFTER))
    if host or search.stage is Stage.ANY:
        searches.ask(job, processor, search, host)
    searches.explain(job, processor, search, why, Level.DEBUG)
    until = math.inf if search.stage is Stage.ANY else job.now + PATIENCE
    job.set_timer(Timer.SEARCH, processor, until)


def _insist(job: Job, spare: Processor, search: Search, host: Host) -> None:
    if host.usable and host not in copies.taken(spare):
        searches.ask(job, spare, search, host)
        searches.explain(job, spare, search, f"asking for {host.name}", Level.DEBUG)
        job.cancel_timer(Timer.SEARCH, spare)
    else:
        searches.rest(job, spare, search, Stage.HOME, f"waits until {host.name} can be used")


def _wait_for_home(job: Job, processor: Processor, search: Search, home: Host) -> bool:
    affinity = job.spec.affinity
    if home.draining and not pinned(job):
        return False
    if home.usable and home in copies.taken(processor):
        if not processor.active:
            searches.rest(
                job, processor, search, Stage.HOME, f"waits for a copy to leave {home.name}"
            )
        return not processor.active
    if processor.active and not home.usable and pinned(job):
        return False
    spread.claim(job, processor, home)
    if home.usable:
        full = not home.claimed.fits(home.room)
        if search.full_until is None:
            search.full_until = job.now + (affinity.wait if full else max(affinity.wait, PATIENCE))
        # A silent host is tried again before the RM has caught up, and may well still be down.
        until = max(search.full_until, search.down_until or 0)
        level = Level.INFO if full else Level.DEBUG
        why = f"asking for its home, {home.name}" + (", which is full" if full else "")
    else:
        if search.down_until is None:
            search.down_until = math.inf if pinned(job) else job.now + affinity.wait_down
        until, level = search.down_until, Level.INFO
        why = f"waiting for its home, {home.name}, which is {home.health}"
    if until <= job.now:
        return False
    if home.usable:
        searches.ask(job, processor, search, home)
    elif until == math.inf and not processor.active:
        job.set_timer(Timer.STARVED, processor, job.now + STARVED_AFTER)
    span = "for ever" if until == math.inf else f"for up to {format_duration(until - job.now)}"
    search.why = why
    job.explain(processor, f"{why}, {span}", level)
    job.set_timer(Timer.SEARCH, processor, until)
    return True


def _stale_host(
    job: Job, processor: Processor, avoid: tuple[Host, ...], racks: set[str]
) -> Host | None:
    if not job.spec.affinity.enabled:
        return None
    for name, _ in folders.usable_stale(job, processor, processor.folders):
        host = job.host(name)
        sound = host.usable and not host.suspect and host not in avoid
        apart = host.rack not in racks or len(job.racks) <= len(racks)
        if sound and apart and host.has_room(processor.size):
            return host
    return None
