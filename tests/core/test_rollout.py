"""Applying a job file, and restarting."""

import pytest

from allocator.core import status
from allocator.core.commands import Release
from allocator.core.events import Restart, Scale
from allocator.core.states import JobState, State
from tests.core.world import World, make_spec

NEW, BAD = {"env": {"NEW": "1"}}, {"env": {"EXIT": "1"}}
CHECKED = {"ready": {"file": "ready", "timeout": "1m"}}


def starts(world, after):
    return [(run.at, run.processor, run.start) for run in world.runs[after:]]


def watch(world, seconds):
    """The fewest that were ready at any moment."""
    fewest, handle = [world.job.count], world.handle

    def counting(event):
        handle(event)
        fewest.append(world.job.states[State.RUNNING])

    world.handle = counting
    world.run(seconds)
    world.handle = handle
    return min(fewest)


@pytest.mark.parametrize("change", [NEW, {"command": ["other"]}, {"memory": "2GiB"}])
@pytest.mark.parametrize(("most", "times"), [(1, [0, 10, 20, 30]), (2, [0, 0, 10, 10])])
def test_a_change_rolls_a_few_at_a_time_and_everyone_stays_home(change, most, times):
    world = World(count=4).run()
    homes = world.placed()
    world.apply(count=4, group={**change, "max_unavailable": most})
    assert watch(world, 40) == 4 - most
    assert starts(world, 4) == [(at, f"worker-{n}", "warm") for n, at in enumerate(times)]
    assert world.placed() == homes
    assert len(world.sent(Release)) == (4 if "memory" in change else 0)
    assert status.rollouts(world.job) == {}
    world.assert_whole()


def test_the_next_waits_for_readiness_and_then_for_min_ready():
    world = World(count=2).run()
    world.gets_ready = lambda start: False
    world.apply(count=2, group=CHECKED).run(50)
    assert world.processor("worker-0").state is State.STARTING
    world.become_ready(world.keeper("worker-0"))
    world.run(15)
    assert [(at, name) for at, name, _ in starts(world, 2)] == [(0, "worker-0"), (60, "worker-1")]


def test_a_rollout_halts_again_while_a_pinned_processors_home_stays_down():
    pinned = {"affinity": {"wait": "forever"}}
    world = World(**pinned).run()
    world.host_down("host-1")
    world.run(10)
    for _ in range(2):
        world.apply(group=NEW, **pinned).run(100)
        assert world.job.groups["worker"].halted == "worker-0 gets no container"


def test_never_ready_is_a_crash():
    world = World(group=CHECKED, backoff={"retries": 1})
    world.gets_ready = lambda start: False
    world.run(200)
    assert [run.at for run in world.runs] == [0, 60]
    assert world.job.state is JobState.FAILED
    assert "not ready in time" in world.job.verdict.reason


def test_tuning_restarts_nothing_and_reaches_waits_that_have_begun():
    world = World(count=2, backoff={"initial": "5m"}, affinity={"wait": "forever"}).run()
    world.crash("worker-0")
    world.crash("worker-0")
    world.host_down("host-2")
    world.run(1)
    assert world.placed() == {}
    world.not_before.clear()
    world.apply(count=2, backoff={"max": "2s"}).run(2).assert_whole()
    before = len(world.runs)
    world.apply(count=2, group={"stop_grace": "1s", "min_ready": "1s"}).run(60)
    assert len(world.runs) == before


@pytest.mark.parametrize("settings", [{}, {"backoff": {"retries": 0}}])
def test_a_bad_release_halts_stays_home_and_is_undone(settings):
    world = World(count=3, **settings).run()
    homes = world.placed()
    world.apply(count=3, group=BAD, **settings).run(3600)
    assert world.placed() == {name: homes[name] for name in ("worker-1", "worker-2")}
    assert set(world.history("worker-0")[1:]) == {(homes["worker-0"], "warm")}
    assert status.rollouts(world.job)["worker"]["halted"] == "worker-0 crashed on host-1 (exit 1)"
    world.apply(count=3, **settings).run().assert_whole()
    assert [len(world.history(name)) for name in ("worker-1", "worker-2")] == [1, 1]
    assert status.rollouts(world.run(10).job) == {}


def test_a_release_that_crashes_after_min_ready_halts_until_it_is_applied_again():
    world = World(count=4).run()
    world.apply(count=4, group=NEW).run(15)
    world.crash("worker-0")
    world.run(3600)
    assert status.rollouts(world.job)["worker"]["done"] == 2
    world.apply(count=4, group=NEW).run(20)
    assert all("NEW" in world.keeper(name).start.env for name in world.placed())


def test_files_that_cannot_be_fetched_halt_a_rollout_and_blame_no_host():
    world = World(count=3).run()
    world.broken = {"host-1"}
    world.apply(count=3, group={"memory": "2GiB"}).run(600)
    assert "launch failed" in world.job.groups["worker"].halted
    assert not world.job.hosts["host-1"].incidents
    assert len(world.placed()) == 2


def test_the_rest_come_back_on_the_old_revision_also_under_a_new_master():
    world = World(count=3).run()
    world.apply(count=3, group=BAD).run(5)
    world.restart().run(5)
    world.crash("worker-1")
    world.host_down("host-3")
    world.run(70)
    assert sorted(world.placed()) == ["worker-1", "worker-2"]
    assert world.job.groups["worker"].halted


@pytest.mark.parametrize("moment", range(12))
def test_a_rollout_survives_a_master_killed_at_any_step(moment):
    world = World(count=3).run(1)
    world.apply(count=3, group={"memory": "2GiB", **NEW})
    world.deliver("journal")  # only now is the operator told
    for _ in range(moment):
        world.schedule()
        for name in world.waiting()[:1]:
            world.deliver(name)
    world.restart().run(120).assert_whole()
    assert [(run.start, run.env.get("NEW")) for run in world.runs[3:]] == [("warm", "1")] * 3


def test_a_fix_reaches_a_crashing_group_at_once():
    world = World(count=3, group=BAD).run(200)
    world.apply(count=3).run().assert_whole()


def test_a_size_that_a_home_cannot_take_halts_before_anything_stops():
    world = World(count=3, slots=[2, 1, 2]).run()
    world.apply(count=3, group={"memory": "2GiB"}).run(600).assert_whole()
    assert world.job.groups["worker"].halted == "host-2 has no room for worker-1 at its new size"


def test_a_scaled_count_stands_unless_the_file_changes_its_own():
    world = World(count=2, group={"elastic": True}).run()
    world.handle(Scale("worker", 4))
    world.apply(count=2, group={"elastic": True, **NEW}).run(60)
    assert len(world.placed()) == 4
    world.apply(count=3, group={"elastic": True, **NEW}).run().assert_whole()
    assert len(world.placed()) == 3


def test_groups_come_and_go_and_a_missing_command_ends_nothing():
    world = World(groups={"a": {}, "b": {}}).run()
    world.stubborn = True
    world.apply(groups={"a": {}, "c": {"env": {"EXIT": "127"}}}).run(1)
    world.restart().run(1)
    assert sorted(world.placed()) == ["a-0", "b-0"], "it still has its grace"
    world.run(60)
    assert (list(world.placed()), world.job.state) == (["a-0"], JobState.RUNNING)
    assert list(status.processor_counts(world.job)) == ["a", "c"]


def test_a_user_who_runs_the_job_again_decides_on_its_file():
    world = World(count=2).run()
    world.apply(count=2, group=NEW).run(30)
    world.restart(make_spec(2), successor=False).run(30).assert_whole()
    assert not any("NEW" in world.keeper(name).start.env for name in world.placed())


def test_a_group_restarts_in_turn_also_across_masters():
    world = World(count=3).run()
    world.handle(Restart("worker"))
    world.run(5).restart()
    watch(world, 60)
    assert [name for _, name, _ in starts(world, 3)] == ["worker-0", "worker-1", "worker-2"]
    assert [at for at, _, _ in starts(world, 3)] == [0, 15, 25]


def test_restart_cuts_a_backoff_short_and_revives_the_failed():
    world = World(count=3, backoff={"retries": 2, "initial": "5m"}, completion={"min_available": 1})
    world.run()
    for name in ("worker-0", "worker-0", "worker-1", "worker-1"):
        world.crash(name)
    world.handle(Restart("worker-0"))
    assert "worker-0" in world.run().placed()
    world.run(400).crash("worker-1")
    assert world.job.degraded
    world.handle(Restart("worker-1"))
    world.run().assert_whole()
    assert world.history("worker-1")[-1] == ("host-2", "warm")


def test_a_processor_that_has_just_restarted_is_no_reason_to_skip_the_standbys():
    world = World(group={"standbys": 1}).run()
    world.handle(Restart("worker-0"))
    world.run(1).apply(group={"standbys": 1, **BAD}).run(600)
    assert list(world.placed()) == ["worker-0"]


def test_an_outage_does_not_spread_an_unproved_release():
    world = World(count=4).run(100)
    world.stubborn = True
    world.apply(count=4, group=BAD).run(2)
    assert len(world.restart(after=70).run(600).placed()) == 3


def test_a_release_that_only_exits_0_halts_and_is_undone():
    world = World(count=3).run()
    world.apply(count=3, group={"env": {"EXIT": "0"}}).run(600)
    assert world.job.groups["worker"].halted == "worker-0 exited 0 on host-1 at once"
    world.apply(count=3).run().assert_whole()


@pytest.mark.parametrize(
    "groups",
    [{"worker": {"count": 4, "elastic": True, **BAD}}, {"worker": {"count": 3}, "side": BAD}],
)
def test_new_processors_of_a_bad_release_cannot_fail_the_job(groups):
    world = World(count=3, group={"elastic": True}, backoff={"retries": 1}).run()
    world.apply(groups=groups, backoff={"retries": 1}).run(600)
    assert (world.job.state, len(world.placed())) == (JobState.RUNNING, 3)


def test_a_crash_of_the_bad_release_during_its_undo_ends_nothing():
    retries = {"backoff": {"retries": 0}}
    world = World(count=4, **retries).run()
    world.apply(count=4, group=NEW, **retries).run(25).crash("worker-0")
    world.apply(count=4, **retries).run(2).crash("worker-1")
    assert status.rollouts(world.run(60).job) == {}
    world.assert_whole()


def test_two_on_a_host_do_not_both_count_on_the_same_room():
    world = World(count=2, hosts=1, slots=3).run()
    world.stubborn = True
    world.apply(count=2, group={"memory": "2GiB", "max_unavailable": 2}).run(600).assert_whole()
    assert "no room for worker-1" in world.job.groups["worker"].halted


def test_a_size_above_the_quota_halts():
    world = World(count=3).run()
    world.rm.set_quota(3 * 2**30)
    world.apply(count=3, group={"memory": "2GiB"}).run(40)
    assert "worker-0 gets no container: exceeded quota" in world.job.groups["worker"].halted
    world.apply(count=3).run().assert_whole()
