"""The job's states, as one table. Run this module to print it as a Mermaid diagram."""

from collections.abc import Callable
from functools import partial

from allocator.core import completion, containers, gang, quota, recovery, visits
from allocator.core.commands import Level
from allocator.core.job import Job, Timer
from allocator.core.states import JobState, State
from rm_client.records import record

PENDING, RESERVING, RUNNING, DRAINING, SUCCEEDED, FAILED, STOPPED = JobState


@record
class Transition:
    source: JobState
    target: JobState
    when: str
    holds: Callable[[Job], bool]
    action: Callable[[Job], None]  # in the new state


def _decided(job: Job) -> bool:
    return job.verdict is not None


def _granted(job: Job) -> bool:
    holding = job.states[State.LAUNCHING] + job.states[State.STARTING] + job.states[State.RUNNING]
    return job.began is not None and (holding > 0 or not job.count)


def _drained(outcome: JobState) -> Callable[[Job], bool]:
    def holds(job: Job) -> bool:
        gone = not job.containers and not job.backlog
        return gone and job.verdict is not None and job.verdict.state is outcome

    return holds


def _reserve(job: Job) -> None:
    quota.pause(job)
    gang.reserve(job)
    job.explain(None, "reserving", Level.INFO if job.spec.gang else Level.DEBUG)


def _run(job: Job) -> None:
    job.has_run = True
    job.explain(None, "running")
    gang.start(job)


def _drain(job: Job) -> None:
    quota.pause(job)
    job.cancel_timer(Timer.GANG, None)
    job.touch(None, urgent=True)
    containers.stop_waiting_for_journal(job)
    _announce(job)
    _dismiss_all(job, force=False)


def _try_again(job: Job) -> None:
    gang.try_again(job)
    quota.changed(job, job.quota.refusal)  # pending again, so its retries count again


def _give_up(job: Job) -> None:
    gang.give_up(job)
    _drain(job)


def _announce(job: Job) -> None:
    assert job.verdict
    level = Level.WARNING if job.verdict.state is FAILED else Level.INFO
    job.explain(None, f"{job.state}: {job.verdict.reason}", level, job.verdict.output)


# Of the rows that hold, the first is taken.
TABLE = (
    Transition(PENDING, DRAINING, "stopped, or out of time or quota retries", _decided, _drain),
    Transition(PENDING, RESERVING, "first grant", _granted, _reserve),
    Transition(RESERVING, DRAINING, "stopped or failed", _decided, _drain),
    Transition(RESERVING, RUNNING, "gang whole, or no gang", gang.whole, _run),
    Transition(RESERVING, RUNNING, "soft gang timed out", gang.resumes, _run),
    Transition(RESERVING, PENDING, "hard gang timed out, retries left", gang.retries, _try_again),
    Transition(RESERVING, DRAINING, "hard gang timed out", lambda job: job.gang.expired, _give_up),
    Transition(RUNNING, DRAINING, "stopped, or outcome certain", _decided, _drain),
    Transition(DRAINING, SUCCEEDED, "containers gone", _drained(SUCCEEDED), _announce),
    Transition(DRAINING, FAILED, "containers gone", _drained(FAILED), _announce),
    Transition(DRAINING, STOPPED, "containers gone", _drained(STOPPED), _announce),
)
_FROM = {state: [row for row in TABLE if row.source is state] for state in JobState}


def advance(job: Job) -> None:
    """Take every transition that holds."""
    if job.began is not None:
        completion.review(job)
    for row in _FROM[job.state]:
        if row.holds(job):
            job.state = row.target
            row.action(job)
            advance(job)
            return


def stop(job: Job, force: bool) -> None:
    job.decide(STOPPED, "asked to stop")
    if force:
        _dismiss_all(job, force)


def _dismiss_all(job: Job, force: bool) -> None:
    for host in list(job.visits):
        visits.end(job, host)
    for group in job.groups.values():
        grace = 0 if force else group.spec.stop_grace
        job.sweep(partial(recovery.dismiss, grace=grace), group.everyone())


def diagram() -> str:
    rows = [f"{row.source} --> {row.target}: {row.when}" for row in TABLE]
    return "\n    ".join(["stateDiagram-v2", f"[*] --> {PENDING}", *rows])


if __name__ == "__main__":
    print(diagram())
