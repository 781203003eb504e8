import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from allocator.cli import simulate as command
from allocator.cli.main import main
from allocator.simulate import report, scenarios, variants

JOB = """
name = "orders"
cluster = { type = "yarn", state_root = "/data/homing", conf_dir = "missing" }
[groups.worker]
command = ["work"]
files = ["missing.jar"]
count = 6
"""


@pytest.fixture(autouse=True)
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.toml").write_text(JOB)


def simulate(options="", status=0):
    result = CliRunner().invoke(main, ["simulate", "job.toml", *shlex.split(options)])
    assert result.exit_code == status, result.output
    return result.output


def test_every_scenario_runs_with_no_cluster_and_no_files(tmp_path):
    runs = json.loads(simulate("--json"))["runs"]
    assert [run["scenario"] for run in runs] == list(scenarios.SCRIPTS) == list(command.SCENARIOS)
    assert all(0.5 < run["availability"] < 1 and not run["unrecovered"] for run in runs)
    assert os.listdir(tmp_path) == ["job.toml"]


def test_only_the_seed_decides():
    def output(hash_seed):
        words = [sys.executable, "-m", "allocator.cli", "simulate", "job.toml", "--json"]
        env = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output([*words, "--set", "standbys=1"], env=env)

    first = output("1")
    assert first == output("2")
    other = simulate("--json --set standbys=1 --seed 2")
    assert json.loads(other)["runs"] != json.loads(first)["runs"]


def test_settings_combine_on_one_cluster():
    options = """--scenario rack-loss --json --set groups.worker.standbys=0,2
        --set 'ready=unset, { file = "a,b", timeout = "1h" }'"""
    runs = json.loads(simulate(options))["runs"]
    assert [run["settings"]["groups.worker.standbys"] for run in runs] == ["0", "0", "2", "2"]
    assert runs[0]["model"] == runs[3]["model"]
    assert runs[0]["availability"] < runs[3]["availability"]


def test_unsetting_a_key_does_not_make_its_table():
    [variant] = variants.load(Path("job.toml"), ["gang.style=unset", "ready.timeout=unset"])
    assert variant.spec == variants.load(Path("job.toml"), [])[0].spec


def test_a_run_outlasts_a_slow_restore():
    [run] = json.loads(simulate("--scenario rack-loss --state-size 500GiB --json"))["runs"]
    assert not run["unrecovered"]
    assert run["recovery_seconds"]["max"] == pytest.approx(500 * 1024 / 40 + 65, abs=10)


def test_runs_of_different_lengths_have_their_own_time_axes(tmp_path):
    job = tmp_path / "job.toml"
    job.write_text(re.sub("cluster = .*", "", JOB))
    output = simulate("--scenario rolling-reboot --set cluster.hosts=3,12 --set standbys=0,1")
    assert re.findall(r"not processing +(1h|2h)", output) == ["1h", "2h"]


def test_a_job_with_no_room_is_told_so_once():
    output = simulate("--host-memory 512MiB")
    assert (output.count("6 found no room"), output.count(" 0.00%")) == (1, 5)


def test_a_warm_share_is_not_rounded_to_all_or_none():
    assert list(map(report.whole_percent, (0, 0.001, 0.999, 1))) == ["0%", "1%", "99%", "100%"]


def test_a_traces_name_stays_text(tmp_path):
    (tmp_path / "<b>&\x1b.csv").write_text("time,host,duration\n1m,host-1,1h")
    assert "\x1b" not in simulate("--trace '<b>&\x1b.csv' --svg out.svg")
    assert "<b>&.csv: 1 fault" in ElementTree.parse("out.svg").getroot().itertext()


def test_a_long_label_is_wrapped_in_the_picture():
    settings = [f"env.SETTING_NUMBER_{n}=value" for n in range(4)]
    simulate("--scenario rack-loss --svg out.svg --set " + " --set ".join(settings))
    texts = list(ElementTree.parse("out.svg").getroot().itertext())
    assert {" ".join(settings[:2]), " ".join(settings[2:])} <= set(texts)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--set affinity.wiat=1s", "did you mean wait?"),
        ("--set affinity.wiat=unset", "did you mean wait?"),
        ("--set affinity.wait=1s,5", "affinity.wait: 5 needs a unit"),
        ("--set backoff.max=1ms", "is below backoff.initial"),
        ("--set affinity.wait=1s,", "needs a key and values"),
        ("--set groups.other.count=1", "the groups are worker"),
        ("--set name.x=1", "name is not a table"),
        ("--set count=0", "no processors to simulate"),
        ("--set count=" + ",".join(map(str, range(101))), "at most 100"),
        ("--load 50", "write it as 50%"),
        ("--state-size 5", "needs a unit"),
        ("--write-rate 1GiB/s", "must be above --write-rate"),
        ("--trace nowhere.csv", "cannot be read"),
        ("--svg job.toml", "does not end in .svg"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_usage_names_its_cause(options, cause):
    assert cause in simulate(options, status=2)


def test_the_manuals_example_is_what_the_command_prints(tmp_path, pytestconfig):
    page = (pytestconfig.rootpath / "docs/simulate.md").read_text()
    (tmp_path / "job.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.S)[1])
    options, shown = re.search(r"\$ homing simulate job.toml(.*?)\n(.*?)```", page, re.S).groups()
    assert simulate(options) == shown
