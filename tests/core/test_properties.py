import os
import subprocess
import sys

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from allocator.core import containers, core, health, recovery, resume
from allocator.core.job import Job
from tests.core import chaos


class Anything(RuleBasedStateMachine):
    """The world checks the safety rules at every command; this adds the books and the end."""

    world = None

    @initialize(tables=st.sampled_from(chaos.SETTINGS), seed=st.integers(0, 99))
    def begin(self, tables, seed):
        self.world = chaos.new_world(tables, seed)

    @rule(happening=st.sampled_from(chaos.HAPPENINGS), n=st.integers(0, 999))
    def happen(self, happening, n):
        happening(self.world, n)

    @invariant()
    def books_balance(self):
        self.world.check_books()

    def teardown(self):
        if self.world and sys.exc_info()[0] is None:
            chaos.heal_and_check(self.world)


TestAnything = Anything.TestCase
TestAnything.settings = settings(
    max_examples=60, stateful_step_count=80, derandomize=True, deadline=None, database=None
)


@pytest.mark.parametrize("seed", [*range(150), 163, 169])
def test_long_stories_end_well(seed):
    assert chaos.story(seed).job.state.final


@pytest.mark.parametrize("seed", range(30))
def test_anything_may_come_between_the_steps_of_a_sweep(monkeypatch, seed):
    monkeypatch.setattr(core, "AT_A_TIME", 1 + seed % 3)
    assert chaos.story(seed).job.state.final


def test_a_seed_gives_the_same_run_under_any_hash_seed(pytestconfig):
    def digest(hash_seed, *seeds):
        return subprocess.check_output(
            [sys.executable, "-m", "tests.core.chaos", *seeds],
            cwd=pytestconfig.rootpath,
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
        )

    assert digest("1", "1", "5") == digest("2", "1", "5") != digest("1", "2", "6")


def after(function, change):
    def broken(job, *arguments, **options):
        function(job, *arguments, **options)
        change(job, *arguments)

    return broken


def heard_long_ago(job, container):
    container.heard = job.now - 60


BROKEN_RULES = {
    "asked during a backoff": (recovery, "back_off", lambda job, p, _: recovery.retry(job, p)),
    "two actives": (containers, "count_keepers", after(containers.count_keepers, heard_long_ago)),
    "two actives of": (resume, "_time_doubt", lambda job, last: None),
    "epoch": (Job, "__init__", after(Job.__init__, lambda job, *_: setattr(job, "last_epoch", 0))),
    "asked for an excluded host": (
        health,
        "shut_out",
        after(health.shut_out, lambda job, host: setattr(host, "excluded", False)),
    ),
    "away from the journal": (
        Job,
        "__init__",
        after(Job.__init__, lambda job, *_: setattr(job, "saved", 10**9)),
    ),
    "forgot an exclusion": (resume, "_resume_host", lambda job, entry: None),
    "leak": (containers, "_release", lambda job, container: None),
}


@pytest.mark.parametrize("complaint", BROKEN_RULES)
def test_the_simulation_catches_a_broken_rule(monkeypatch, complaint):
    monkeypatch.setattr(*BROKEN_RULES[complaint])
    for seed in range(1000):
        try:
            chaos.story(seed)
        except AssertionError as error:
            if complaint in str(error):
                assert error.__notes__[0].startswith(f"seed {seed}:")  # noqa: PT017
                return
    pytest.fail("no seed caught it")
