import pytest

from allocator.core import core, why
from allocator.core.core import Core
from allocator.core.events import Saved, Scale, StopJob
from allocator.core.job import AT_A_TIME
from allocator.core.states import JobState, State
from rm_client.records import Start
from tests.core.world import World

CROWD = 5 * AT_A_TIME


@pytest.fixture
def sizes(monkeypatch):
    """How many commands each event has given."""
    found, handle = [], Core.handle

    def counted(core, event, now):
        commands = handle(core, event, now)
        found.append(len(commands))
        return commands

    monkeypatch.setattr(Core, "handle", counted)
    return found


@pytest.mark.parametrize("tables", [{}, {"gang": {}}, {"group": {"standbys": 1}}], ids=str)
def test_no_event_of_a_large_jobs_life_gives_commands_for_all(sizes, tables):
    world = World(count=CROWD, slots=CROWD, **tables)
    world.run(1).assert_whole()
    world.restart().run(1).assert_whole()
    world.handle(Scale("worker", CROWD - 1))
    world.run(1).assert_whole()
    assert {k.start.stamp.count for k in world.keepers.values()} == {CROWD - 1}
    world.stop()
    assert world.job.state is JobState.STOPPED
    assert max(sizes) < CROWD


def test_a_job_that_is_stopped_before_all_have_asked_leaves_nothing():
    world = World(count=CROWD, slots=0)
    assert len(world.rm.asks) == AT_A_TIME
    last = world.processor(f"worker-{CROWD - 1}")
    assert "and is about to ask" in str(why.of_processor(world.job, last, world.now, True))
    world.handle(StopJob())
    assert world.job.state is JobState.DRAINING
    assert world.run(1).job.state is JobState.STOPPED
    assert world.job.states[State.STOPPED] == CROWD
    assert not world.rm.asks
    assert len(world.asks) == AT_A_TIME


def test_an_elastic_group_begins_to_shrink_at_once(monkeypatch):
    """Or it would look whole to `apply --wait`."""
    monkeypatch.setattr(core, "AT_A_TIME", 1)
    world = World(count=4, group={"elastic": True}).run(1)
    world.handle(Scale("worker", 2))
    assert world.job.states[State.STOPPING] == 1
    world.run(1).assert_whole()


def test_a_rollout_that_halts_leaves_the_rest_of_those_that_back_off(monkeypatch):
    backoff = {"initial": "1m", "in_place": 5}
    world = World(count=3, backoff=backoff).run()
    for name in [*world.placed()] * 2:
        world.crash(name)
    monkeypatch.setattr(core, "AT_A_TIME", 1)
    world.apply(count=3, backoff=backoff, group={"env": {"EXIT": "1"}}).run(100)
    assert world.job.groups["worker"].halted
    assert sorted(world.placed()) == ["worker-1", "worker-2"]


@pytest.mark.parametrize(("elastic", "starts"), [(True, 0), (False, 3)])
def test_an_exit_0_ahead_of_its_stop_does_not_end_a_job(monkeypatch, elastic, starts):
    world = World(count=6, group={"elastic": elastic}, completion={"min_success": 1}).run()
    monkeypatch.setattr(core, "AT_A_TIME", 1)
    world.handle(Scale("worker", 3))
    for name in ["worker-5"] if elastic else ["worker-2", "worker-5"]:
        world.crash(name, 0)
    world.run(1).assert_whole()
    assert world.job.state is JobState.RUNNING
    assert [run.env["HOMING_COUNT"] for run in world.runs[6:]] == ["3"] * starts


def test_held_starts_and_timers_are_taken_some_at_a_time():
    world = World(count=500, slots=500, backoff={"jitter": 0, "in_place": 5})
    world.held = {"journal"}
    saves = world.run(0.1).channels.pop("journal")
    for save in saves:
        world.write(save)
    world.held = set()
    world.handle(Saved(saves[-1].serial))
    assert len(world.sent(Start)) == AT_A_TIME
    assert len(world.run(0.1).runs) == 500
    for _ in range(2):
        for keeper in world.keepers.values():
            world.exit(keeper, 1)
        world.settle()
    world.advance(world.now + 1)
    assert world.job.states[State.BACKING_OFF] == 500 - AT_A_TIME
    world.run(0.1).assert_whole()
