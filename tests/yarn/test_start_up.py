"""What the programs on the way to a first start load and call. Each costs time."""

import asyncio
import subprocess
import sys
from collections import Counter

import pytest

from allocator.cli.yarn import YarnJob
from allocator.master import index
from allocator.master.staging import quietly
from allocator.master.yarn.connection import connect
from allocator.master.yarn.submit import submit
from allocator.spec.load import load
from rm_client.keeper import CODE
from rm_client.yarn.rpc import Channel

SELDOM = {"aiohttp", "cryptography", "gssapi", "rich", "psutil"}
COMMAND = "allocator.cli.main, allocator.cli.starting"
MASTER = "allocator.master.run, allocator.master.yarn.managed"


def loaded(code, *options):
    command = sys.executable, *options, "-c", f"import sys; {code}; print(*sys.modules)"
    return set(subprocess.check_output(command, text=True).split())


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        (
            f"{COMMAND}, allocator.spec.load, allocator.cli.yarn, allocator.master.yarn.submit",
            {"allocator.core", "prometheus_client"},
        ),
        (
            f"{COMMAND}, allocator.cli.display, {MASTER}",
            {"packaging", "rm_client.local"},
        ),
    ],
    ids=["submit", "master"],
)
def test_what_a_feature_needs_is_not_loaded_before_it_is_used(modules, unwanted):
    assert not loaded(f"import {modules}") & (SELDOM | unwanted)


def test_the_keeper_loads_nothing_but_itself_and_a_few_standard_modules():
    needed = "__future__, contextlib, ctypes, fcntl, gc, json, select, signal, socket, ssl"
    keeper = f"sys.path.append({CODE!r} + '/..'); import standalone.main, standalone.keeper"
    more = loaded(keeper, "-I", "-S") - loaded(f"import {needed}", "-I", "-S")
    assert {name.partition(".")[0] for name in more} == {"standalone"}
    assert not more & {f"standalone.{name}" for name in ("readiness", "log_reader", "sweeping")}


async def test_submit_and_status_call_the_rm_no_more_than_they_must(yarn_job, monkeypatch):
    calls, call = Counter(), Channel.call

    def counted(self, method, *arguments):
        calls[method] += 1
        return call(self, method, *arguments)

    monkeypatch.setattr(Channel, "call", counted)
    spec = load(yarn_job().file)
    place = index.place_of(spec.name, spec.cluster)
    async with connect(place) as connection:
        await submit(spec, connection, quietly, print)
    del calls["getApplicationReport"]
    # Rivals are looked for before the upload, and again after it.
    assert calls == {"getApplications": 2, "getNewApplication": 1, "submitApplication": 1}
    calls.clear()
    assert (await asyncio.to_thread(YarnJob(place).status))["generation"] == 1
    assert calls == {"getApplications": 1}
