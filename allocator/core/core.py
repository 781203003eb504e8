"""The one entry point: an event and the time in, commands out."""

from collections.abc import Callable, Mapping
from typing import Any

from allocator.core import (
    changes,
    containers,
    endings,
    gang,
    groups,
    health,
    isolation,
    keepers,
    lifecycle,
    memory,
    moves,
    placement,
    quota,
    recovery,
    resume,
    revisions,
    rollout,
    standbys,
    starts,
    visits,
)
from allocator.core.backoff import Uniform
from allocator.core.commands import Command
from allocator.core.events import (
    Apply,
    Begin,
    Drain,
    Event,
    MoveTo,
    Rejected,
    Request,
    Restart,
    Saved,
    Scale,
    StopJob,
    Tick,
    Visit,
)
from allocator.core.job import AT_A_TIME, Job, Timer
from allocator.core.journal import Journal
from allocator.core.parts import Container
from allocator.core.states import JobState
from allocator.spec.models import JobSpec
from rm_client.records import (
    Absent,
    Exited,
    Finished,
    Granted,
    Heard,
    HostChanged,
    HostState,
    Kept,
    Launched,
    Linked,
    Opened,
    Preempting,
    QuotaChanged,
    Reachable,
    Resource,
    Started,
    Unlinked,
    Unusable,
)

# A deadline missed by this much means that the master was paused. Answers that came meanwhile get
# time to be read before any time-out fires.
PAUSE, CATCH_UP = 2.0, 3.0

ON_TIMER: dict[Timer, Callable[[Job, Any], None]] = {
    Timer.GANG: gang.expire,
    Timer.QUOTA: quota.retry,
    Timer.BACKLOG: Job.work_off,
    Timer.DOUBT: starts.end_doubt,
    Timer.BACKOFF: recovery.retry,
    Timer.SEARCH: placement.look_further,
    Timer.STARVED: standbys.starved,
    Timer.READY: keepers.never_ready,
    Timer.PROOF: revisions.end_turn,
    Timer.MOVE: moves.advance,
    Timer.HEALTHY: recovery.healthy,
    Timer.LAUNCH: keepers.launch_overdue,
    Timer.SILENCE: keepers.silence,
    Timer.STOP: containers.stop_overdue,
    Timer.RELEASE: containers.forget,
    Timer.EXCLUSION: health.include,
    Timer.UNANSWERED: health.answered,
    Timer.SUSPICION: health.clear_suspicion,
    Timer.VISIT: visits.end,
}

# News of one container.
ON_REPORT: dict[type, Callable[[Job, Container, Any], None]] = {
    Heard: keepers.heard,
    Launched: keepers.launched,
    Linked: keepers.linked,
    Absent: keepers.absent,
    Opened: keepers.opened,
    Started: keepers.started,
    Exited: endings.exited,
    Unlinked: keepers.unlinked,
    Finished: endings.finished,
    Unusable: endings.unusable,
    Preempting: recovery.preempted,
}


class Core:
    """`state_root` holds a folder for each host. `uniform` is the only source of randomness."""

    def __init__(
        self,
        spec: JobSpec,
        journal: Journal,
        state_root: str,
        resources: Mapping[str, tuple[Resource, ...]],
        uniform: Uniform,
    ) -> None:
        self.job = Job(spec, journal, state_root, uniform)
        groups.create(self.job, resources)

    @property
    def deadline(self) -> float | None:
        """When the core next needs a Tick."""
        first = self.job.timers.first()
        return max(first[1], self.job.awake_at) if first else None

    def vouch(self, container: str) -> None:
        """Take a keeper's heartbeats as read, until its next Heard. For the simulator."""
        self.job.cancel_timer(Timer.SILENCE, self.job.containers.get(container))

    def handle(self, event: Event, now: float) -> list[Command]:
        """Events may come late or twice. `now` never goes back, and is close to Unix time."""
        job = self.job
        job.now, job.commands, job.steps_left = now, [], AT_A_TIME
        if (first := job.timers.first()) and now - first[1] > PAUSE and now - job.awake_at > PAUSE:
            _wake(job, late=now - max(first[1], job.awake_at))
        _dispatch(job, event)
        if not job.rm_reachable:
            isolation.review(job)
        if job.touched or job.verdict or job.state is not JobState.RUNNING:
            lifecycle.advance(job)
        if job.stirred:
            rollout.review(job)
        if job.unmatched or job.parked:
            standbys.review(job)
        if job.touched:
            memory.flush(job)
        return job.commands


def _dispatch(job: Job, event: Any) -> None:
    if (rule := ON_REPORT.get(type(event))) is None:
        _job_event(job, event)
    elif container := job.containers.get(event.container):
        rule(job, container, event)
    elif isinstance(event, Linked):
        keepers.stray(job, event.container)


def _job_event(job: Job, event: Event) -> None:
    match event:
        case Saved():
            job.saved = max(job.saved, event.serial)
            starts.saved(job)
        case Granted():
            _granted(job, event)
        case Tick():
            _tick(job)
        case HostChanged():
            _host_changed(job, event)
        case Kept():
            if event.container not in job.containers:  # the journal does not know it
                containers.discard(
                    job, containers.register(job, event.container, job.host(event.host))
                )
        case Reachable():
            job.rm_reachable = event.rm
            if event.rm:
                isolation.end(job)
        case QuotaChanged():
            quota.changed(job, event.refusal)
        case Rejected():
            quota.rejected(job, event.refusal)
        case Begin():
            resume.begin(job, event)
        case StopJob():
            lifecycle.stop(job, event.force)
        case Scale() | Apply() | Restart() | MoveTo() | Drain() | Visit():
            _request(job, event)
        case _:
            raise AssertionError(f"no rule for {event}")


def _request(job: Job, event: Request) -> None:
    match event:
        case Scale():
            groups.scale(job, job.groups[event.group], event.count)
        case Apply():
            changes.apply(job, event)
        case Restart():
            rollout.restart(job, event.name)
        case MoveTo():
            host = job.host(event.host) if event.host else None
            processor = job.find(event.processor)
            if processor and not moves.refusal(job, processor, host):
                moves.begin(job, processor, host, event.patience)
        case Drain():
            moves.drain(job, job.host(event.host), event.drained)
        case Visit():
            visits.begin(job, job.host(event.host))


def _wake(job: Job, late: float) -> None:
    job.awake_at = job.now + CATCH_UP
    if late > job.timeout / 4:  # long enough for a later master to have replaced our processors
        job.hold_for_journal()


def _tick(job: Job) -> None:
    for _ in range(AT_A_TIME):
        if job.now < job.awake_at or not (first := job.timers.first()) or first[1] > job.now:
            return
        job.timers.discard(first[0])
        timer, subject = first[0]
        ON_TIMER[timer](job, subject)
    job.awake_at = job.now  # the rest are late by our choice, and not through a pause


def _granted(job: Job, grant: Granted) -> None:
    if grant.container in job.containers:
        return
    host = job.host(grant.host)
    if host.state is None:
        health.report(job, host, HostState.UP, grant.size)
    container = containers.register(job, grant.container, host)
    if not visits.granted(job, grant, container):
        placement.granted(job, grant, container)


def _host_changed(job: Job, event: HostChanged) -> None:
    host = job.host(event.host)
    before, host.rack = host.state, event.rack
    job.racks.add(event.rack)
    health.report(job, host, event.state, event.room)
    if host.state is not before:
        moves.follow_host(job, host)
