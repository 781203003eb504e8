"""Each expected figure is worked out from the model's settings and the core's rules."""

import math

import pytest

from allocator.core.core import Core
from allocator.simulate import scenarios
from allocator.simulate.faults import Fault, Kind, Scenario
from allocator.simulate.keepers import Keepers
from allocator.simulate.model import Model, fit
from allocator.simulate.run import Run
from allocator.simulate.tally import BUCKETS
from tests.core.world import make_spec

MIB = 2**20
STATE, RESTORE, STARTUP = 1000 * MIB, 100, 5
SMALL = {"state_size": STATE, "restore_rate": 10 * MIB, "write_rate": MIB, "hosts": 4}
READY = {"ready": {"file": "ready"}}


def play(*faults, count=1, model=None, **settings):
    spec = make_spec(count, **settings)
    scenario = Scenario("test", "", tuple(Fault(*fault) for fault in faults))
    return Run(spec, fit(Model(**SMALL | (model or {})), spec, [spec]), scenario, seed=1).play()


def about(seconds):
    return pytest.approx(seconds, abs=0.5)


def test_a_quiet_run_loses_nothing():
    result = play(count=8, group={"standbys": 1})
    assert (result["availability"], result["rm_asks"], result["bytes_restored"]) == (1, 0, 0)
    assert (result["warm_share"], result["recovery_seconds"]["max"]) == (None, None)


def test_a_crash_costs_only_the_start_up():
    result = play((10, "host-1", Kind.CRASH, 0))
    assert result["recovery_seconds"]["max"] == about(STARTUP)
    assert (result["warm_share"], result["rm_asks"], result["bytes_restored"]) == (1, 0, 0)


def test_recovery_lasts_until_the_state_is_restored():
    result = play((10, "host-1", Kind.SHUTDOWN, 60), count=2)
    assert result["recovery_seconds"]["max"] == about(STARTUP + RESTORE)
    assert result["availability"] == pytest.approx(1 - (STARTUP + RESTORE) / (2 * 3670), abs=1e-4)
    assert (result["starts"]["cold"], result["rm_asks"], result["bytes_restored"]) == (1, 1, STATE)
    assert sum(result["timeline"]["restoring"]) * 3670 / BUCKETS == about(STARTUP + RESTORE)


def test_waiting_for_a_reboot_keeps_the_state():
    result = play((10, "host-1", Kind.SHUTDOWN, 60), affinity={"wait_down": "2m"})
    assert result["recovery_seconds"]["max"] == about(60 + STARTUP)
    assert result["warm_share"] == 1


def test_stale_state_lacks_what_was_written_since():
    back = 10 + STARTUP + RESTORE + 200
    result = play((10, "host-1", Kind.SHUTDOWN, 60), (back, "host-2", Kind.SHUTDOWN, 60))
    assert result["starts"] == {"warm": 0, "stale": 1, "cold": 1}
    assert result["bytes_restored"] / MIB == about(1000 + 200)


@pytest.mark.parametrize(("root", "restored"), [({"state_root": "/data"}, 0), ({}, STATE)])
def test_on_yarn_with_no_state_root_the_state_goes_with_its_container(root, restored):
    settings = {"cluster": {"type": "yarn", **root}, "affinity": {"enabled": False}}
    faults = (10, "host-1", Kind.CRASH, 0), (60, "host-1", Kind.SHUTDOWN, 60)
    result = play(*faults, model={"hosts": 1}, **settings)
    assert (result["starts"]["cold"], result["bytes_restored"]) == (bool(restored), restored)


def test_percentiles_are_by_nearest_rank():
    faults = [(1000 * n, "host-1", Kind.SHUTDOWN, 10 * n) for n in range(1, 21)]
    result = play(*faults, affinity={"wait": "forever"})
    expected = {"p50": 100, "p95": 190, "p99": 200, "max": 200}
    assert result["recovery_seconds"] == {k: about(v + STARTUP) for k, v in expected.items()}
    assert (result["rm_asks"], result["starts"]["warm"]) == (20, 20)


def test_an_interrupted_restore_resumes():
    result = play((10, "host-1", Kind.SHUTDOWN, 60), (60, "host-2", Kind.CRASH, 0))
    assert (result["outages"], result["bytes_restored"]) == (1, pytest.approx(STATE))
    assert result["recovery_seconds"]["max"] == about(2 * STARTUP + RESTORE)


@pytest.mark.parametrize("timeout", [12, 60, 240])
def test_a_silent_host_is_left_after_the_time_out(timeout):
    result = play((10, "host-1", Kind.DOWN, math.inf), liveness={"timeout": f"{timeout}s"})
    noticed = result["recovery_seconds"]["max"] - STARTUP - RESTORE
    assert timeout * (1 - 1 / 6 + 1 / 12) < noticed < timeout * (1 + 1 / 12) + 0.5


def test_with_most_hosts_silent_only_the_rm_can_write_them_off():
    faults = [(10, f"host-{n}", Kind.DOWN, math.inf) for n in (1, 2)]
    result = play(*faults, count=3)
    assert 600 < result["recovery_seconds"]["max"] - STARTUP - RESTORE < 810


def test_a_standby_takes_over_and_is_replaced():
    result = play((10, "host-1", Kind.SHUTDOWN, math.inf), group={"standbys": 1, **READY})
    assert result["recovery_seconds"]["max"] == about(STARTUP)
    assert (result["starts"]["stale"], result["bytes_restored"]) == (1, STATE)


def test_a_readiness_check_keeps_a_bad_release_to_one_processor():
    def outages(**group):
        release, model = (10, "*", Kind.RELEASE, 600), {"startup": 30, "crash_after": 25}
        return play(release, count=8, group=group, model=model)["outages"]

    assert (outages(**READY), outages()) == (1, 3)


def test_a_host_that_fails_launches_is_excluded():
    result = play((10, "host-1", Kind.BROKEN, 600))
    assert (result["exclusions"], result["starts"]["cold"]) == (1, 1)


@pytest.mark.parametrize(("wait", "seconds"), [("30s", 30 + RESTORE), ("2m", 60)])
def test_a_preempted_processor_waits_for_its_home(wait, seconds):
    result = play((10, "host-1", Kind.PREEMPT, 60), affinity={"wait": wait})
    assert result["recovery_seconds"]["max"] == about(seconds + STARTUP)


def test_what_never_recovers_counts_until_the_end():
    result = play((0, "host-1", Kind.CRASH, 0), group={"restart": "never"})
    assert (result["availability"], result["unrecovered"]) == (0, 1)
    assert "no retries left" in result["job_failed"]


def test_a_job_that_does_not_fit_says_so():
    result = play(count=10, model={"host_memory": 2**31, "load": 0})
    assert (result["unplaced"], result["availability"]) == (2, pytest.approx(0.8))


@pytest.mark.parametrize("name", ["flaky-host", "rack-loss", "overlapping"])
def test_playing_every_heartbeat_changes_nothing(name, monkeypatch):
    spec = make_spec(4, group={"standbys": 1, **READY})
    model = fit(Model(**SMALL | {"hosts": 6}), spec, [spec])
    if name == "overlapping":
        spells = [(0, 1, 0), (3, 1, 20), (9, 2, 45), (30, 1, 900), (70, 3, 99), (80, 4, 700)]
        faults = [Fault(at, f"host-{n}", Kind.DOWN, span) for at, n, span in spells]
        scenario = Scenario(name, "", tuple(faults))
    else:
        scenario = scenarios.build(name, model, 4, seed=1)

    def notes():
        heard, handle = [], Core.handle

        def listen(core, event, now):
            commands = handle(core, event, now)
            heard.extend((round(now, 3), it.text) for it in commands if hasattr(it, "text"))
            return commands

        with monkeypatch.context() as patch:
            patch.setattr(Core, "handle", listen)
            Run(spec, model, scenario, seed=1).play()
        return sorted(heard)  # rounding may swap two of the same instant

    vouched = notes()
    monkeypatch.setattr(Keepers, "_plays", lambda keepers, host: True)
    assert vouched == notes()
    assert any("silent for" in text for _, text in vouched)
