"""Every variant of a job against every scenario."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from allocator.simulate import scenarios, trace
from allocator.simulate.faults import Scenario
from allocator.simulate.model import Model, fit
from allocator.simulate.run import Run
from allocator.simulate.tally import Result
from allocator.simulate.variants import Variant
from rm_client.records import record


@record
class Trial:
    variant: Variant
    model: Model
    scenario: Scenario


Outcome = tuple[Trial, Result]


def plan(
    variants: Sequence[Variant], model: Model, names: Sequence[str], file: Path | None, seed: int
) -> list[Trial]:
    """By scenario. Variants meet the same cluster and faults, unless they set `cluster` keys."""
    specs, faults = [each.spec for each in variants], trace.read(file) if file else []
    models = [fit(model, spec, specs, trace.hosts_needed(faults)) for spec in specs]
    processors = min(sum(group.count for group in spec.groups.values()) for spec in specs)
    makers = [partial(scenarios.build, name, processors=processors) for name in names]
    if file:
        makers.append(partial(trace.scenario, file.name, faults))
    trials = []
    for make in makers:
        made = {
            it: replace(make(it, seed=seed), aftermath=it.aftermath) for it in dict.fromkeys(models)
        }
        trials += [Trial(it, own, made[own]) for it, own in zip(variants, models, strict=True)]
    return trials


def play(
    trials: Sequence[Trial], seed: int, progress: Callable[[float], None] = lambda share: None
) -> list[Outcome]:
    def advance(done: int, share: float) -> None:
        progress((done + share) / len(trials))

    outcomes: list[Outcome] = []
    for done, trial in enumerate(trials):
        advance(done, 0)
        run = Run(trial.variant.spec, trial.model, trial.scenario, seed)
        outcomes.append((trial, run.play(partial(advance, done))))
    return outcomes


def by_scenario(outcomes: Sequence[Outcome]) -> list[list[Outcome]]:
    """Those that can share a time axis. On another cluster, a scenario has other faults."""
    groups: dict[Scenario, list[Outcome]] = {}
    for outcome in outcomes:
        groups.setdefault(outcome[0].scenario, []).append(outcome)
    return list(groups.values())
