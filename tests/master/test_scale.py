"""What keeps a large job's master quick, wherever that is a count and not a time."""

import asyncio
import gc
import json
import weakref
from contextlib import AsyncExitStack

import aiohttp
import prometheus_client
import pytest
from click import unstyle
from prometheus_client.exposition import choose_encoder
from prometheus_client.openmetrics import parser as openmetrics
from prometheus_client.parser import text_string_to_metric_families

from allocator.cli import options, table
from allocator.core import core, job
from allocator.core.events import Scale, StopJob
from allocator.core.states import State
from allocator.master import answers, garbage, shell
from allocator.master.local import local_site
from allocator.master.master import Master
from metrics import by_group
from rm_client import pacing
from tests.core.world import make_spec
from tests.page.served import served

COUNT, HOSTS = 12, 6


@pytest.fixture
async def world():
    async with served(nodes=HOSTS, count=COUNT) as world:
        yield world


async def get(world, path, accept="*/*"):
    async with (
        aiohttp.ClientSession(headers={"Accept": accept}) as session,
        session.get(world.url + path) as response,
    ):
        return await response.text()


@pytest.mark.parametrize("path", ["/api/v1/status", "/api/v1/targets", "/page/job"])
async def test_a_long_answer_is_made_a_slice_at_a_turn(world, monkeypatch, path):
    monkeypatch.setattr(pacing, "SLICE", 5)
    turns, waiting, dumps = [], [], answers.dumps

    def noting(value):
        if isinstance(value, list) and len(value) <= 5:
            turns.append(not waiting)
            waiting.append(value)
            asyncio.get_running_loop().call_soon(waiting.clear)
        return dumps(value)

    monkeypatch.setattr(answers, "dumps", noting)
    assert json.loads(await get(world, path))
    assert sum(turns) >= 3


async def test_a_status_in_slices_is_the_whole_status(world, monkeypatch):
    monkeypatch.setattr(pacing, "SLICE", 5)
    whole = world.shell.status(private=False) | {"at": 0}
    assert (len(whole["processors"]), len(whole["hosts"])) == (COUNT, HOSTS)
    assert json.loads(await get(world, "/api/v1/status")) | {"at": 0} == whole
    brief = json.loads(await get(world, "/api/v1/status?brief")) | {"at": 0}
    assert brief == whole | {"processors": [], "hosts": []}


async def test_the_live_table_counts_all_from_a_screenful(world, monkeypatch):
    monkeypatch.setattr(shell, "SCREENFUL", 5)
    glance = world.shell.glance()
    assert len(glance["processors"]) == 5
    lines = list(map(unstyle, table.lines(glance, most=3)))
    assert lines[0].endswith(f"({COUNT} running)")
    assert {f"and {COUNT - 3} more", f"{HOSTS} of {HOSTS} hosts up"} <= set(lines)


async def test_a_scrape_has_the_same_series_in_both_formats(world):
    def series(families):
        samples = (sample for family in families for sample in family.samples)
        ours = (each for each in samples if each.name.startswith("homing_"))
        return {(each.name, *sorted(each.labels.items())): each.value for each in ours}

    plain = series(text_string_to_metric_families(await get(world, "/metrics")))
    strict = await get(world, "/metrics", "application/openmetrics-text")
    assert series(openmetrics.text_string_to_metric_families(strict)) == plain
    [group] = world.job.groups
    assert plain["homing_processors_desired", ("group", group)] == COUNT


def test_a_groups_series_are_what_the_library_would_write():
    group, buckets = 'a "b" \\ %d\n', (0, 0.5, 1800)
    prometheus_client.disable_created_metrics()
    registry = prometheus_client.CollectorRegistry()
    theirs = prometheus_client.Histogram("h", "", ["group"], registry=registry, buckets=buckets)
    ours = by_group.Histogram("h", "", buckets)
    for value in (0.0, 0.25, 0.5, 1800.0, 1800.5):
        theirs.labels(group).observe(value)
        ours.observe(group, value)
    written = choose_encoder("")[0](registry).decode()
    assert ours.samples(ours.rows).splitlines() == written.splitlines()[2:]


@pytest.mark.parametrize(
    "value", [{}, [], "a\nb", {"a": {"b": [1, {"c": "d\ne"}]}, "f": [], "g": None}, [{"a": 1}]]
)
def test_short_json_is_indented_as_ever(value, capsys):
    options.print_json(value)
    assert capsys.readouterr().out == json.dumps(value, indent=2) + "\n"


def test_a_long_list_has_an_item_to_a_line(capsys):
    value = {"items": [{"a": number, "b": [1]} for number in range(options.LONG + 1)]}
    options.print_json(value)
    printed = capsys.readouterr().out
    assert json.loads(printed) == value
    assert printed.count("\n") == len(value["items"]) + 4


def test_garbage_that_is_left_out_of_collections_goes_once_memory_has_grown(monkeypatch):
    class Cycle:
        pass

    cycle = Cycle()
    cycle.itself, alive = cycle, weakref.ref(cycle)
    with garbage.short_collections():
        del cycle
        monkeypatch.setattr(garbage, "REST", 0)
        gc.collect()
        assert alive()
        monkeypatch.setattr(garbage, "GROWTH", 0)
        gc.collect(1)
        monkeypatch.undo()
        gc.collect(1)  # which must not leave it out again
        gc.collect()
        assert not alive()
        assert gc.get_freeze_count()
    assert not gc.get_freeze_count()


async def test_a_request_is_answered_only_once_it_has_reached_every_processor(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(core, "AT_A_TIME", 1)
    monkeypatch.setattr(job, "MOMENT", 0.1)  # so that the journal is the quicker
    group = {"command": ["sleep", "60"], "count": 4}
    spec = make_spec(group=group, cluster={"dir": str(tmp_path)})
    async with local_site(spec) as site, AsyncExitStack() as stack:
        master = Master(spec, site, lambda note: None)
        stack.push_async_callback(master.close)
        await master.begin()
        states = master.core.job.states
        while states[State.RUNNING] < 4:
            await master.changes_by(master.now() + 1)
        master.handle(Scale("worker", 0))
        at_once = states[State.RUNNING]
        await master.saved()
        at_the_answer = states[State.RUNNING]
        master.handle(StopJob())
        await master.wait()
    assert (at_once, at_the_answer) == (3, 0)
