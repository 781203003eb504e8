from itertools import pairwise

import pytest

from allocator.core.commands import CountFailure, CountRecovery, Exclude, Note, Release
from allocator.core.states import Cause, JobState, State
from rm_client.records import Ending
from tests.core.world import World

STEADY = {"jitter": 0, "move_after": "1000d"}


def delays(world):
    return [failure.delay for _, failure in world.sent(CountFailure)]


def test_a_first_crash_restarts_in_place_warm_without_the_rm():
    world = World().run(5)
    asks = len(world.asks)
    world.crash("worker-0")
    first, second = world.runs
    assert (second.container, second.start, second.at) == (first.container, "warm", 5)
    assert len(world.asks) == asks
    assert world.sent(Release) == []
    assert [recovery.seconds for _, recovery in world.sent(CountRecovery)] == [0]


def test_the_asks_that_the_rm_receives_are_spaced_exponentially():
    world = World(backoff=STEADY)
    world.exit_code = lambda *_: 1
    world.run(1200)
    gaps = [b - a for a, b in pairwise(at for at, _, _ in world.asks)]
    assert gaps == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    assert {host for _, _, host in world.asks} == {"host-1"}


def test_during_a_backoff_the_rm_holds_nothing_of_the_processor():
    world = World(backoff={**STEADY, "initial": "1m"}).run()
    world.crash("worker-0")
    world.crash("worker-0")
    world.run(59.9)
    assert (world.rm.asks, world.rm.containers) == ({}, {})
    assert world.processor("worker-0").state is State.BACKING_OFF
    world.run(0.2).assert_whole()


def test_the_2000th_failure_waits_max():
    world = World(hosts=1)
    world.exit_code = lambda *_: 1
    world.run(10**6, until=lambda: len(world.runs) > 2000)
    assert world.runs[2000].at - world.runs[1999].at == pytest.approx(300)


def test_jitter_stays_in_its_band_and_spreads_processors_out():
    world = World(count=50, backoff={"initial": "10s", "jitter": 0.2})
    world.exit_code = lambda *_: 1
    world.run(1)
    second = [delay for delay in delays(world) if delay]
    assert len(set(second)) == 50
    assert 8 <= min(second) < 9 < 11 < max(second) <= 12


@pytest.mark.parametrize(("ready_for", "delay"), [(599, 1), (601, 0)])
def test_being_ready_for_reset_after_resets_the_count(ready_for, delay):
    world = World(backoff=STEADY).run()
    world.crash("worker-0")
    world.run(ready_for).crash("worker-0")
    assert delays(world) == [0, delay]


@pytest.mark.parametrize("in_place", [0, 1, 3])
def test_the_first_crashes_keep_the_container_and_still_wait(in_place):
    world = World(backoff={**STEADY, "in_place": in_place})
    world.exit_code = lambda *_: 1
    world.run(10)
    assert [run.at for run in world.runs] == [0, 0, 1, 3, 7]
    assert [run.container for run in world.runs].count("c1-1") == in_place + 1


@pytest.mark.parametrize(
    ("settings", "runs"), [({"backoff": {"retries": 3}}, 4), ({"group": {"restart": "never"}}, 1)]
)
def test_a_processor_out_of_retries_fails_the_job(settings, runs):
    world = World(count=2, **settings)
    world.exit_code = lambda processor, _: 3 if processor == "worker-1" else None
    world.run(100)
    assert len(world.history("worker-1")) == runs
    assert world.job.state is JobState.FAILED
    assert "worker-1 crashed on host-2 (exit 3)" in world.job.note.text
    assert not world.rm.containers


def test_host_faults_delay_but_spend_no_retries():
    world = World(hosts=1, backoff={**STEADY, "retries": 0})
    world.broken = {"host-1"}
    world.run(5)
    assert delays(world) == [0, 1, 2, 4]
    world.broken = set()
    world.run(5).assert_whole()


@pytest.mark.parametrize("ending", [Ending.PREEMPTED, Ending.RECLAIMED])
def test_disruptions_cost_nothing_and_keep_the_home(ending):
    world = World(backoff={"retries": 0}).run()
    for _ in range(10):
        world.end_container(world.keeper("worker-0").container, ending)
        world.run().assert_whole()
    assert world.history("worker-0")[1:] == [("host-1", "warm")] * 10
    assert {failure.cause for _, failure in world.sent(CountFailure)} == {Cause.DISRUPTION}
    assert world.sent(Exclude) == []


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        (Ending.EXITED, Cause.CRASH),
        (Ending.OUT_OF_MEMORY, Cause.CRASH),
        (Ending.DISK_FAILED, Cause.HOST_FAULT),
        (Ending.HOST_LOST, Cause.HOST_FAULT),
        (Ending.HOST_SHUT_DOWN, Cause.DISRUPTION),
    ],
)
def test_each_ending_has_its_cause(ending, cause):
    world = World().run()
    world.end_container("c1-1", ending, 137)
    world.run().assert_whole()
    assert [failure.cause for _, failure in world.sent(CountFailure)] == [cause]


def test_exit_0_is_done():
    world = World(count=2).run()
    world.crash("worker-0", code=0)
    assert world.run(100).job.state is JobState.RUNNING
    assert list(world.placed()) == ["worker-1"]
    world.crash("worker-1", code=0)
    assert world.job.state is JobState.SUCCEEDED
    assert not world.rm.containers


def test_restart_always_restarts_after_exit_0_without_spinning_or_spending_retries():
    world = World(group={"restart": "always"}, backoff={**STEADY, "retries": 0})
    world.exit_code = lambda *_: 0
    world.run(10)
    assert [run.at for run in world.runs] == [0, 0, 1, 3, 7]


@pytest.mark.parametrize("command", ["nosuch --flag", ["nosuch"]])
def test_a_missing_command_fails_a_new_job_at_once(command):
    world = World(group={"command": command})
    world.exit_code = lambda *_: 127
    if isinstance(command, list):  # exec fails, so there is no Started
        report = world.report
        world.report = lambda k, event: hasattr(event, "pid") or report(k, event)
    world.run()
    assert world.job.state is JobState.FAILED
    assert "command was not found" in world.job.note.text


@pytest.mark.parametrize("command", ["work", ["work"]])
def test_a_command_that_goes_missing_later_is_a_crash(command):
    world = World(group={"command": command}).run(60)
    world.exit_code = lambda *_: 127
    world.crash("worker-0", code=127)
    assert world.run(60).job.state is JobState.RUNNING
    assert len(world.runs) > 5


def test_the_note_says_what_happened_and_what_is_next():
    world = World(backoff=STEADY).run()
    world.crash("worker-0", -9)
    world.crash("worker-0", 2)
    assert [n.text for _, n in world.sent(Note) if "crashed" in n.text] == [
        "crashed on host-1 (signal 9); restarts in place now",
        "crashed on host-1 (exit 2), 2 times in a row; next ask in 1s",
    ]


def test_a_keepers_last_report_counts_though_the_rm_reports_its_exit_first():
    world = World(group={"restart": "never"}).run()
    world.exit(world.keeper("worker-0"), 0)
    world.end_container("c1-1", Ending.EXITED, 1)
    world.deliver("rm")
    assert world.run().job.state is JobState.SUCCEEDED
