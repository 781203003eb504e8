"""Feeds the Prometheus instruments from the core."""

from collections.abc import Callable

from allocator.core.commands import Count, CountFailure, CountPromotion, CountRecovery, CountStart
from allocator.core.job import ENDED, Job
from allocator.core.parts import Group
from allocator.core.states import Cause, JobState, State, Warmth
from allocator.core.status import (
    TokensStatus,
    gang_status,
    host_counts,
    processor_counts,
    rollouts,
    standby_counts,
)
from metrics.instruments import Gauges, Instruments
from rm_client.records import Ask


class Meters:
    def __init__(
        self, job: Job, journal_ok: Callable[[], bool], tokens: Callable[[], TokensStatus | None]
    ) -> None:
        def read() -> Gauges:
            gang, processors = gang_status(job), processor_counts(job)
            groups = {name: job.groups[name] for name in processors}
            standbys, rolling = standby_counts(job), rollouts(job)
            return Gauges(
                job_state={state.value: state is job.state for state in JobState},
                processors=processors,
                desired={name: group.count for name, group in groups.items()},
                standbys=dict.fromkeys(groups, dict.fromkeys(map(str, State), 0)) | standbys,
                standbys_desired={name: _standbys_desired(group) for name, group in groups.items()},
                outstanding=dict.fromkeys(groups, 0)
                | {name: it["total"] - it["done"] for name, it in rolling.items()},
                halted=dict.fromkeys(groups, False)
                | {name: bool(it["halted"]) for name, it in rolling.items()},
                hosts=host_counts(job),
                asks=len(job.asks),
                journal_ok=journal_ok(),
                tokens_end=ending["end"] if (ending := tokens()) else None,
                rm_reachable=job.rm_reachable,
                generation=job.generation,
                degraded=job.degraded,
                placeholders=gang["held"] if gang else 0,
                gang_timeouts=job.gang.timeouts,
                quota_waiting=job.quota.refusal is not None,
                quota_retries=job.quota.retries,
            )

        self.instruments = Instruments(read, list(State), list(Warmth), list(Cause))

    def count(self, what: Count | Ask) -> None:
        instruments = self.instruments
        match what:
            case Ask():
                instruments.asks.labels("host" if what.host else "any").inc()
            case CountStart():
                instruments.launches.inc(what.group, what.warmth)
                if what.had_state and what.warmth is Warmth.COLD:
                    instruments.cold_restarts.inc(what.group)
            case CountPromotion():
                instruments.promotions.inc(what.group)
            case CountRecovery():
                instruments.recovery.observe(what.group, what.seconds)
            case CountFailure():
                instruments.failures.inc(what.group, what.cause)
                if what.delay is not None:
                    instruments.backoff.observe(what.group, what.delay)


def _standbys_desired(group: Group) -> int:
    ended = sum(group.states[state] for state in ENDED)
    return max(0, group.count - ended) * group.spec.standbys
