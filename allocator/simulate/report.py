"""The results, as text and as JSON."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from allocator.simulate.study import Outcome, Trial, by_scenario
from allocator.simulate.tally import BUCKETS, Result
from allocator.simulate.variants import label
from allocator.spec.units import format_duration, format_size, roughly

COLUMNS = 60
BARS = "·▁▂▃▄▅▆▇█"
HEADINGS = ("available", "starts", "warm", "restored", "p50", "p95", "max", "asks")


def as_json(outcomes: Sequence[Outcome], seed: int) -> dict[str, Any]:
    runs = [
        {
            "scenario": trial.scenario.name,
            "settings": trial.variant.settings,
            "model": asdict(trial.model),
            "seconds": trial.scenario.length,
            **result,
        }
        for trial, result in outcomes
    ]
    return {"job": outcomes[0][0].variant.spec.name, "seed": seed, "runs": runs}


def lines(outcomes: Sequence[Outcome], seed: int) -> Iterator[str]:
    yield from assumptions(outcomes, seed)
    yield ""
    yield from _table(outcomes)
    yield "p50, p95 and max are recovery times, until a processor has restored and is processing."
    yield from _all_warnings(outcomes)
    for group in by_scenario(outcomes):
        yield ""
        yield from _timeline(group)


def assumptions(outcomes: Sequence[Outcome], seed: int) -> Iterator[str]:
    trials = [trial for trial, _ in outcomes]
    for model in dict.fromkeys(trial.model for trial in trials):
        yield (
            f"{trials[0].variant.spec.name} on {_count(model.hosts, 'host')} of "
            f"{size(model.host_memory)} in {_count(model.racks, 'rack')}, {model.load:.0%} used "
            f"by other jobs; seed {seed}"
        )
    model = trials[0].model
    yield (
        f"Each processor has {format_size(model.state_size)} of state, restores "
        f"{format_size(model.restore_rate)}/s, writes {format_size(model.write_rate)}/s and "
        f"starts in {format_duration(model.startup)}"
    )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def size(amount: float) -> str:
    power = min(int(math.log2(max(amount, 1)) / 10), 5)
    number = f"{amount / 1024**power:.1f}".removesuffix(".0")
    return number + ("B", "KiB", "MiB", "GiB", "TiB", "PiB")[power]


def percent(share: float) -> str:
    """With enough digits to tell the nines apart."""
    digits = 2 if share >= 1 else min(max(2, math.ceil(-math.log10(1 - share))), 8)
    return f"{share:.{digits}%}"


def whole_percent(share: float) -> str:
    """One cold start among hundreds must not be rounded away."""
    return f"{share if share in (0, 1) else min(max(share, 0.01), 0.99):.0%}"


def _table(outcomes: Sequence[Outcome]) -> Iterator[str]:
    keys = list(outcomes[0][0].variant.settings)
    rows = [["scenario", *keys, *HEADINGS], *(_row(*outcome) for outcome in outcomes)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(
            cell.ljust(width) if index <= len(keys) else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )


def _row(trial: Trial, result: Result) -> list[str]:
    times = (result["recovery_seconds"][name] for name in ("p50", "p95", "max"))
    return [
        trial.scenario.name,
        *trial.variant.settings.values(),
        percent(result["availability"]),
        f"{sum(result['starts'].values()):,}",
        "-" if result["warm_share"] is None else whole_percent(result["warm_share"]),
        size(result["bytes_restored"]),
        *("-" if seconds is None else roughly(seconds) for seconds in times),
        f"{result['rm_asks']:,}",
    ]


def _all_warnings(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """Each once for a variant, with the scenarios that it holds for."""
    scenarios: dict[tuple[str, str], list[str]] = {}
    for trial, result in outcomes:
        for warning in _warnings(result):
            key = label(trial.variant.settings), warning
            scenarios.setdefault(key, []).append(trial.scenario.name)
    for (settings, warning), names in scenarios.items():
        yield f"{', '.join(names)} {settings}".strip() + f": {warning}"


def _warnings(result: Result) -> Iterator[str]:
    if result["unplaced"]:
        yield (
            f"{result['unplaced']:,} found no room even before the faults; "
            "see --hosts, --host-memory, --load and any quota"
        )
    if result["job_failed"]:
        yield f"the job failed: {result['job_failed']}"
    elif result["unrecovered"]:
        yield f"{result['unrecovered']:,} had not recovered when the run ended"


def not_processing(result: Result) -> list[float]:
    return [sum(phases) for phases in zip(*result["timeline"].values(), strict=True)]


def _timeline(group: Sequence[Outcome]) -> Iterator[str]:
    scenario, step = group[0][0].scenario, BUCKETS // COLUMNS
    series = [not_processing(result) for _, result in group]
    peak = max(map(max, series))
    yield f"{scenario.name}: {scenario.summary}"
    for (trial, _), values in zip(group, series, strict=True):
        heights = (max(values[n : n + step]) / (peak or 1) for n in range(0, BUCKETS, step))
        bars = "".join(BARS[math.ceil(height * (len(BARS) - 1))] for height in heights)
        yield f"  {bars}  {label(trial.variant.settings)}".rstrip()
    end, scale = roughly(scenario.length), f"{BARS[-1]} = {amount(peak)} not processing"
    yield f"  0{scale.center(COLUMNS - 1 - len(end))}{end}"


def amount(processors: float) -> str:
    return f"{processors:,.0f}" if processors >= 10 else f"{processors:.2g}"
