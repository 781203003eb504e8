"""When a job has succeeded, and when it no longer can."""

from allocator.core.commands import Level
from allocator.core.job import Job
from allocator.core.parts import Group, Processor
from allocator.core.states import JobState, State


def review(job: Job) -> None:
    """After every event. A job with no processors has no outcome."""
    if job.verdict or not job.count:
        return
    succeeded, target = job.states[State.SUCCEEDED], job.spec.completion.min_success
    if target and succeeded >= target:
        job.decide(JobState.SUCCEEDED, f"{_tally(job)}, which meets min_success")
    elif succeeded + job.states[State.FAILED] == job.count:
        reconsider(job)
        job.decide(JobState.SUCCEEDED, _tally(job))


def _tally(job: Job) -> str:
    return f"{job.states[State.SUCCEEDED]} of {job.count} processors finished"


def reconsider(job: Job) -> None:
    """The counts or the thresholds may have changed since the last failure."""
    for group in job.groups.values() if job.count else ():
        if (why := _hopeless(job, group)) is not None:
            failed = job.states[State.FAILED]
            job.decide(JobState.FAILED, f"{failed} of {job.count} processors have failed{why}")
            return


def scale_refusal(job: Job, group: Group, count: int) -> str | None:
    """Why a group cannot have this count. Scaling a job to zero only pauses it."""
    target = job.spec.completion.min_success
    counts = {each: each.count for each in job.groups.values()} | {group: count}
    ending = sum(count for each, count in counts.items() if each.spec.restart != "always")
    if target and ending < target and any(counts.values()):
        return f"min_success is {target}, and only {ending} processors could finish"
    return None


def failed(job: Job, processor: Processor, what: str, output: str) -> None:
    """A processor will not be retried."""
    if (why := _hopeless(job, processor.group)) is not None:
        job.decide(JobState.FAILED, what + why, output)
    elif not job.verdict:
        job.explain(None, f"{job.state}, degraded: {what}", Level.WARNING, output)


def _hopeless(job: Job, group: Group) -> str | None:
    """The end of a sentence on the threshold that is out of reach, if any. It may be empty."""
    spec = job.spec.completion
    if spec.min_success:
        ending = [each for each in job.groups.values() if each.spec.restart != "always"]
        possible = sum(each.count - each.states[State.FAILED] for each in ending)
        return _short("min_success", spec.min_success, possible)
    if spec.min_available is not None:
        possible = job.count - job.states[State.FAILED]
        if why := _short("min_available", min(spec.min_available, job.count), possible):
            return why
    possible = group.count - group.states[State.FAILED]
    if group.spec.min_available is not None:
        wanted = min(group.spec.min_available, group.count)
        return _short(f"{group.name}'s min_available", wanted, possible)
    return "" if spec.min_available is None and possible < group.count else None


def _short(threshold: str, wanted: int, possible: int) -> str | None:
    if possible >= wanted:
        return None
    return f"; {threshold} is {wanted}, but only {possible} can succeed"
