import json
import math

import pytest

from allocator.simulate import trace
from allocator.simulate.faults import Fault, Kind, SimulationError
from allocator.simulate.model import Model

TWO = [Fault(0, "a", Kind.DOWN, 90), Fault(3600, "b", Kind.SHUTDOWN, 300)]
CSV = "time,host,fault,duration\n0,a,down,90\n1h,b,shutdown,5m\n"
ROWS = [
    {"time": 0, "host": "a", "duration": 90, "end": None},
    {"time": "1h", "host": "b", "fault": "shutdown", "duration": "5m"},
]


@pytest.fixture
def read(tmp_path):
    def read(content):
        file = tmp_path / "faults"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return trace.read(file)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.replace("\n", "\r\n").encode("utf-8-sig"),
        CSV.replace("\n", "\r"),
        CSV.replace(",", "\t").encode("utf-16"),
        "sep=;\nTime;Host;Fault;Duration\n3600,0;b;Shutdown;00:05:00\n0;a;;90\n;;;\n",
        b'# outages\n\nhost, time, end, fault, why\na, 0, 90, down, "x, \xe9"\nb,1h,65m,shutdown',
        "time,host,fault,end\n2026-03-01 10:00,a,down,2026-03-01T10:01:30Z\n"
        "2026-03-01T12:00:00+01:00,b,shutdown,2026-03-01 11:05:00 UTC",
        "time,host,fault,duration\n1772359200,a,down,90\n1772362800000,b,shutdown,300",
        "time,host,fault,duration\n1996-03-01 10:00,a,down,90\n1996-03-01 11:00,b,shutdown,300",
        json.dumps(ROWS, indent=2),
        json.dumps({"faults": ROWS}),
        "\n".join(map(json.dumps, ROWS)) + "\n",
    ],
    ids=range(12),
)
def test_a_trace_is_read_however_it_was_saved(read, content):
    assert read(content) == TWO


def test_with_no_duration_a_crash_is_single_and_anything_else_lasts(read):
    faults = read("time,host,fault\n1,a,crash\n2,a,down\n3,,release")
    assert [fault.duration for fault in faults] == [0, math.inf, math.inf]


def test_starts_and_ends_in_days_are_paired(read):
    events = [("a", 1, "start"), ("a", 1.5, "start"), ("a", 2, "end"), ("a", 3, "end")]
    events += [("b", 4, "end"), ("b", 4, "start"), ("b", 5, "start")]
    rows = [{"node_id": n, "event_time": t, "event_type": f"fault_{e}"} for n, t, e in events]
    days = [(it.host, it.at / 86_400, it.duration / 86_400) for it in read(json.dumps(rows))]
    assert days == [("a", 1, 1), ("a", 1.5, 1.5), ("b", 4, 0), ("b", 5, math.inf)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "has no faults"),
        ("[]", "has no faults"),
        ("0,a,down,90", "first line that names the columns"),
        ("time,host\n\n5,", "line 3 has no host"),
        ("time,host\n1,5,a", "line 2 has more cells"),
        ("time,host,fault\n1,a,fire", '"fire" is not a fault'),
        ("time,host\n-1,a", "is negative"),
        ("time,host\n03/01/2026,a", "or a date such as"),
        ("time,host\n2026-13-01,a", "as in 2026-03-01"),
        ("time;host\n1,500;a", "has a comma"),
        ("time,host,end\n9,a,5", "ends before it begins"),
        ("time,host\n5,a\n2026-03-01,b", "more than ten years"),
        ('[{"time": NaN, "host": "a"}]', "entry 1: the time"),
        ('[{"time": 1,]', "not valid JSON"),
        ("[1]", "entry 1 is not an object"),
        ("[" * 100_000, "nested too deeply"),
        ('[{"node_id": "a", "event_time": 1, "event_type": "fault_end"}]', "has not begun"),
        (b"PK\3\4\0\0", "is not text"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_a_bad_trace_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(SimulationError, match=cause):
        read(content)


@pytest.mark.parametrize("content", ["time\n?\n\n?\n?", "[1, 1, 1]", "{}\n{}\n{}\n?"])
def test_too_many_entries_are_refused_before_any_is_looked_at(read, content, monkeypatch):
    monkeypatch.setattr(trace, "MAX_FAULTS", 2)
    assert read(CSV) == read(json.dumps(ROWS)) == TWO
    with pytest.raises(SimulationError, match="more than 2 entries"):
        read(content)


def test_a_mistyped_duration_shows_in_the_summary(read):
    faults = read(CSV.replace("duration", "length"))
    assert trace.scenario("", faults, Model(3), 1).summary == "2 faults, 2 with no end"


def test_the_models_names_stand_and_others_get_a_host_each():
    faults = [Fault(0, name, Kind.DOWN, 1) for name in ("a", "host-2", "b", "a", "*")]
    a, two, b, again, every = (it.host for it in trace.scenario("", faults, Model(3), 1).faults)
    assert ({a, b}, two, again, every) == ({"host-1", "host-3"}, "host-2", a, "*")
