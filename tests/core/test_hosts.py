import pytest

from allocator.core.commands import CountFailure, Exclude, Launch, Note
from allocator.core.events import Scale
from allocator.core.job import Timer
from allocator.core.states import Cause, Health
from rm_client.records import Ending, HostChanged, HostState, Preempting
from tests.core.world import World, make_spec


def exclusions(world):
    return [(at, command.host, command.excluded) for at, command in world.sent(Exclude)]


def faults(world, host):
    return sum(n.subject == host and n.text.startswith("fault") for _, n in world.sent(Note))


@pytest.mark.parametrize("flaw", ["broken", "bad_disks"])
def test_a_failing_host_is_excluded_tried_again_and_excluded_for_longer(flaw):
    world = World(count=3, backoff={"jitter": 0})
    getattr(world, flaw).add("host-1")
    world.run(10).assert_whole()
    assert exclusions(world) == [(1, "host-1", True)]

    for count in (4, 5):
        world.run(10_000, until=lambda: not world.excluded)
        world.handle(Scale("worker", count))
        world.run(10).assert_whole()
    world.run(10_000)
    times = [at for at, _, _ in exclusions(world)]
    assert [end - start for start, end in zip(times[::2], times[1::2], strict=True)] == [
        600,
        1200,
        2400,
    ]


def test_one_incident_is_one_fault():
    world = World(count=30).run(100)
    world.host_down("host-1")
    world.run().assert_whole()
    assert faults(world, "host-1") == 1


def test_faults_far_apart_exclude_nothing():
    world = World().run()
    for _ in range(6):
        world.end_container(world.keeper("worker-0").container, Ending.DISK_FAILED)
        world.run(301)
    assert faults(world, "host-1") == 6
    assert exclusions(world) == []


@pytest.mark.parametrize(("hosts", "most"), [(2, 1), (3, 1), (5, 1), (6, 2), (9, 3)])
def test_at_most_a_third_are_excluded_and_the_job_still_finds_the_good_host(hosts, most):
    world = World(count=hosts, hosts=hosts)
    world.broken = set(list(world.capacity)[:-1])
    world.run(500).assert_whole()
    assert len(world.excluded) == most


def test_a_lone_host_is_never_excluded():
    world = World(hosts=1)
    world.broken = {"host-1"}
    assert exclusions(world.run(3600)) == []


@pytest.mark.parametrize("affinity", [{}, {"wait": "forever"}])
def test_an_exclusion_is_lifted_when_the_job_cannot_otherwise_be_placed(affinity):
    world = World(count=2, hosts=2, slots=1, affinity=affinity).run()
    world.broken = {"host-1"}
    world.end_container("c1-1", Ending.DISK_FAILED)
    world.run(10, until=lambda: world.excluded)
    assert world.excluded == {"host-1"}
    world.broken = set()
    world.run(10).assert_whole()
    assert world.history("worker-0")[-1] == ("host-1", "warm")


def test_a_pinned_processor_needs_no_timer_until_its_home_is_back_though_excluded():
    spec = make_spec(2, affinity={"wait": "forever"}, hosts={"exclude_after": 1})
    world = World(spec, hosts=2).run()
    world.host_down("host-1")
    assert world.run(60).excluded == {"host-1"}
    assert world.job.timers.get((Timer.STARVED, world.processor("worker-0"))) is None
    world.host_up("host-1")
    world.run(10).assert_whole()
    assert world.history("worker-0")[-1] == ("host-1", "warm")


def test_a_job_that_crashes_everywhere_excludes_nothing_and_moves_nobody():
    world = World(count=6).run()
    homes = world.placed()
    world.exit_code = lambda *_: 1
    for name in homes:
        world.crash(name)
    world.run(7200)
    world.exit_code = lambda *_: None
    world.run(3600).assert_whole()
    assert {(run.processor, run.host) for run in world.runs} == set(homes.items())
    assert exclusions(world) == []
    assert not any(faults(world, host) for host in world.capacity)


@pytest.mark.parametrize("count", [1, 3])
def test_a_processor_leaves_a_host_it_keeps_crashing_on_which_is_charged_later(count):
    world = World(count=count, backoff={"jitter": 0})
    world.exit_code = lambda _, host: 1 if host == "host-1" else None
    world.run(510)
    assert {host for host, _ in world.history("worker-0")} == {"host-1"}
    world.run(2).assert_whole()
    assert world.history("worker-0")[-1] == ("host-2", "cold")
    assert faults(world.run(598), "host-1") == 0
    assert faults(world.run(2), "host-1") == 1


def test_a_grant_on_the_host_being_left_is_not_used_and_does_not_spin():
    world = World(hosts=2, backoff={"jitter": 0, "move_after": "2s"}, affinity={"wait": "1m"})
    world.exit_code = lambda _, host: 1 if host == "host-1" else None
    world.run()
    others = world.fill("host-2")
    world.run(50)
    assert max(at for at, _ in world.sent(Launch)) == 1
    assert len(world.asks) < 40
    world.rm.finish(others[0], Ending.EXITED)
    world.run(4)
    assert world.placed() == {"worker-0": "host-2"}


def test_a_processor_with_nowhere_else_to_go_stays():
    world = World(hosts=2, slots=[1, 0], backoff={"jitter": 0, "move_after": "2s"})
    world.exit_code = lambda *_: 1 if world.now < 2 else None
    world.run(120).assert_whole()
    assert faults(world.run(3600), "host-1") == 0


def test_a_pinned_processor_never_leaves():
    world = World(count=3, affinity={"wait": "forever"})
    world.exit_code = lambda _, host: 1 if host == "host-1" else None
    assert {host for host, _ in world.run(7200).history("worker-0")} == {"host-1"}


def test_an_unanswered_launch_costs_launch_timeout_and_the_host_counts_as_down():
    world = World(count=3).run()
    world.frozen = {"host-1"}
    world.end_container("c1-1", Ending.PREEMPTED)
    assert "worker-0" not in world.run(9.9).placed()
    world.run(0.2).assert_whole()
    assert world.placed()["worker-0"] != "host-1"
    assert world.job.hosts["host-1"].health is Health.DOWN
    assert world.run(61).job.hosts["host-1"].health is Health.UP


def test_slow_localisation_is_no_time_out_until_the_host_stops_answering():
    world = World()
    world.slow = {"host-1"}
    assert world.run(900).sent(CountFailure) == []
    world.frozen = {"host-1"}
    world.run(21).assert_whole()
    assert [failure.cause for _, failure in world.sent(CountFailure)] == [Cause.HOST_FAULT]


def test_a_lost_hosts_processor_is_stopped_before_it_is_replaced():
    world = World().run()
    world.stubborn = True
    world.host_down("host-1", kill=False)
    assert world.run(29).placed() == {"worker-0": "host-1"}
    world.run(2).assert_whole()
    assert world.placed() == {"worker-0": "host-2"}


def test_a_silent_keepers_processor_is_replaced_only_once_it_is_fenced():
    world = World(count=3).run()
    keeper = world.keeper("worker-0")
    world.cut(keeper)
    assert len(world.run(64).runs) == 3
    assert world.run(2).placed()["worker-0"] != "host-1"
    world.mend(keeper)
    world.run().assert_whole()


def test_nobody_is_replaced_while_most_hosts_are_silent():
    world = World(count=3).run()
    keepers = [world.keeper("worker-0"), world.keeper("worker-1")]
    for keeper in keepers:
        world.cut(keeper)
    assert len(world.run(100).runs) == 3
    for keeper in keepers:
        world.mend(keeper)
    world.run().assert_whole()
    assert [(run.container, run.start) for run in world.runs[3:]] == [
        (keeper.container, "warm") for keeper in keepers
    ]


def test_a_preemption_warning_and_a_draining_host_stop_processors_gracefully_and_for_free():
    world = World(backoff={"retries": 0}).run()
    world.handle(Preempting("c1-1"))
    world.run().assert_whole()
    world.rm.exclude("host-1", True)
    world.handle(HostChanged("host-1", HostState.DRAINING, world.capacity["host-1"]))
    world.run().assert_whole()
    assert world.history("worker-0") == [("host-1", "cold"), ("host-1", "warm"), ("host-2", "cold")]


def test_a_broken_home_is_left_even_when_its_faults_are_too_far_apart_to_exclude_it():
    world = World(backoff={"initial": "5m", "jitter": 0}, hosts=3).run()
    world.bad_disks = {"host-1"}
    world.crash("worker-0")
    world.run(1000).assert_whole()
    assert exclusions(world) == []


def test_launches_that_fail_everywhere_leave_most_processors_their_homes():
    world = World(count=6, hosts=6).run()
    world.broken = set(world.capacity)
    for container in list(world.keepers):
        world.end_container(container, Ending.PREEMPTED)
    world.run(300).broken = set()
    world.run(400).assert_whole()
    assert [run.start for run in world.runs[6:]].count("warm") >= 4


def test_a_processor_does_not_bounce_between_two_bad_hosts():
    world = World(hosts=3)
    world.exit_code = lambda _, host: None if host == "host-3" else 1
    assert world.run(3600).placed() == {"worker-0": "host-3"}


def test_two_crashes_far_apart_do_not_cost_the_home():
    world = World().run()
    world.crash("worker-0")
    world.run(360).crash("worker-0")
    assert world.run(10).history("worker-0")[-1] == ("host-1", "warm")


def test_processors_that_leave_a_host_together_charge_it_once():
    world = World(count=9)
    world.exit_code = lambda _, host: 1 if host == "host-1" else None
    world.run(7200).assert_whole()
    assert faults(world, "host-1") == 1
