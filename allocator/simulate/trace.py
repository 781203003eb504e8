"""A user's faults, from a CSV or JSON file."""

import codecs
import csv
import io
import json
import math
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path
from random import Random

from allocator.simulate.faults import EVERY_HOST, Fault, Kind, Scenario, SimulationError
from allocator.simulate.model import Model, host_names
from allocator.spec.errors import show
from allocator.spec.models import MAX_HOSTS
from allocator.spec.units import FOREVER, format_size, parse_duration

MAX_SIZE = 32 * 2**20
MAX_FAULTS = 1_000_000  # one on every host counts for each
DAY = 86_400
MAX_SPAN = 3650 * DAY
# A time too late to count from the start is taken for Unix time, which serves from 1980 on.
UNIX_TIME, UNIX_MILLISECONDS = MAX_SPAN, 1000 * MAX_SPAN

Row = tuple[str, dict[str, str]]  # where it is in the file, and its filled fields


def read(path: Path) -> list[Fault]:
    """In order of time."""
    try:
        text = _text(path)
        rows = _json_rows(text) if text.lstrip()[:1] in ("[", "{") else _csv_rows(text)
        if (top := next(rows, None)) is None:
            raise ValueError("has no faults")
        paired, rows = "event_type" in top[1], chain([top], rows)
        faults = sorted(_paired(rows) if paired else map(_fault, rows), key=lambda it: it.at)
        if (first := faults[0].at) >= UNIX_TIME:
            faults = [replace(fault, at=fault.at - first) for fault in faults]
        if Scenario("", "", tuple(faults)).length > MAX_SPAN:
            raise ValueError("spans more than ten years; does it mix dates with other times?")
        if hosts_needed(faults) > MAX_HOSTS:
            raise ValueError(f"needs more than {MAX_HOSTS:,} hosts")
    except OSError as error:
        raise SimulationError(f"{path} cannot be read: {error.strerror}") from None
    except (ValueError, csv.Error) as error:
        raise SimulationError(f"{path}: {error}") from None
    return faults


def hosts_needed(faults: list[Fault]) -> int:
    return len({fault.host for fault in faults} - {EVERY_HOST})


def scenario(name: str, faults: list[Fault], model: Model, seed: int) -> Scenario:
    """The model's own host names stand. Each other name is dealt one of its remaining hosts."""
    if sum(model.hosts if it.host == EVERY_HOST else 1 for it in faults) > MAX_FAULTS:
        raise SimulationError(f"{name} has more than {MAX_FAULTS:,} faults, counting each host's")
    named = dict.fromkeys(fault.host for fault in faults)
    own = {EVERY_HOST, *host_names(model)}
    free = [host for host in host_names(model) if host not in named]
    Random(f"trace {seed}").shuffle(free)
    hosts = {host: host if host in own else free.pop() for host in named}
    summary = f"{len(faults):,} fault{'s' * (len(faults) > 1)}"
    if endless := sum(it.duration == math.inf for it in faults):  # or a column's name is mistyped
        summary += f", {endless:,} with no end"
    return Scenario(name, summary, tuple(replace(it, host=hosts[it.host]) for it in faults))


def _text(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(MAX_SIZE + 1)
    if len(content) > MAX_SIZE:
        raise ValueError(f"is larger than {format_size(MAX_SIZE)}")
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16")
    if b"\0" in content:
        raise ValueError("is not text; save it as CSV or JSON")
    # Spreadsheets save in old code pages, which matter only in columns that are ignored.
    return content.decode("utf-8-sig", errors="backslashreplace")


def _limit_rows(rows: Iterable[object]) -> None:
    if any(True for _ in islice(rows, MAX_FAULTS, None)):
        raise ValueError(f"has more than {MAX_FAULTS:,} entries")


def _fields(pairs: Iterable[tuple[str, object]]) -> dict[str, str]:
    texts = ((key.strip().lower(), str(value).strip()) for key, value in pairs if value is not None)
    return {key: text for key, text in texts if text}


def _json_rows(text: str) -> Iterator[Row]:
    """A list, an object that holds the list, or an object on each line."""
    try:
        values = list(islice(_json_values(text), MAX_FAULTS + 1))
    except json.JSONDecodeError as error:
        raise ValueError(f"is not valid JSON: {error}") from None
    except RecursionError:
        raise ValueError("is nested too deeply") from None
    if len(values) == 1:
        whole = values[0].get("faults", values) if isinstance(values[0], dict) else values[0]
        values = whole if isinstance(whole, list) else [whole]
    _limit_rows(values)
    for number, value in enumerate(values, start=1):
        if not isinstance(value, dict):
            raise ValueError(f"entry {number} is not an object, with a time and a host")
        yield f"entry {number}", _fields(value.items())


def _json_values(text: str) -> Iterator[object]:
    at, decoder, filled = 0, json.JSONDecoder(), re.compile(r"\S")
    while start := filled.search(text, at):
        value, at = decoder.raw_decode(text, start.start())
        yield value


def _csv_rows(text: str) -> Iterator[Row]:
    lines = ["\n" if it.startswith(("#", "sep=")) else it for it in io.StringIO(text, newline=None)]
    delimiter = max(",;\t", key=next(filter(str.strip, lines), "").count)
    _limit_rows(islice((it for it in lines if it.strip()), 1, None))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    filled = (cells for cells in reader if any(map(str.strip, cells)))
    header = next(filled, None)
    if header and not {"time", "event_time"} & {cell.strip().lower() for cell in header}:
        raise ValueError("needs a first line that names the columns: time,host,fault,duration")
    for cells in filled:
        if any(map(str.strip, cells[len(header or ()) :])):
            raise ValueError(f"line {reader.line_num} has more cells than there are columns")
        yield f"line {reader.line_num}", _fields(zip(header or (), cells, strict=False))


def _fault(row: Row) -> Fault:
    where, fields = row
    word = fields.get("fault", Kind.DOWN).lower()
    if word not in list(Kind):
        raise ValueError(f"{where}: {show(word)} is not a fault; use one of {', '.join(Kind)}")
    kind, at = Kind(word), _time(row, "time")
    if "duration" in fields and fields["duration"].lower() != FOREVER:
        duration = _seconds(row, "duration")
    elif "end" in fields:
        duration = _time(row, "end") - at
    else:
        duration = 0 if kind is Kind.CRASH and "duration" not in fields else math.inf
    if duration < 0:
        raise ValueError(f"{where} ends before it begins")
    return Fault(at, EVERY_HOST if kind is Kind.RELEASE else _field(row, "host"), kind, duration)


def _paired(rows: Iterable[Row]) -> Iterator[Fault]:
    """The InfiniteHBD trace's format: an event for a fault's start and one for its end, in days."""
    began: defaultdict[str, deque[float]] = defaultdict(deque)
    events = [(_number(it, "event_time") * DAY, _field(it, "event_type"), it) for it in rows]
    # At the same time, a start comes before an end.
    for at, what, row in sorted(events, key=lambda it: (it[0], it[1] != "fault_start")):
        host = _field(row, "node_id")
        if what == "fault_start":
            began[host].append(at)
        elif what != "fault_end":
            raise ValueError(f"{row[0]}: {show(what)} is neither fault_start nor fault_end")
        elif began[host]:
            start = began[host].popleft()
            yield Fault(start, host, Kind.DOWN, at - start)
        else:
            raise ValueError(f"{row[0]} ends a fault of {show(host)} that has not begun")
    for host, starts in began.items():
        yield from (Fault(start, host, Kind.DOWN, math.inf) for start in starts)


def _field(row: Row, name: str) -> str:
    if name not in row[1]:
        raise ValueError(f"{row[0]} has no {name}")
    return row[1][name]


def _number(row: Row, name: str) -> float:
    text = _field(row, name)
    if not _is_number(text):
        raise ValueError(f"{row[0]}: the {name} {show(text)} is not a number of 0 or more")
    return float(text.replace(",", "."))


def _is_number(text: str) -> bool:
    """With a decimal comma too, unless that could be a thousands' separator."""
    return bool(re.fullmatch(r"[0-9]{1,20}(\.[0-9]*|,(?![0-9]{3}$)[0-9]+)?([eE][-+]?\d\d?)?", text))


def _seconds(row: Row, name: str) -> float:
    text = _field(row, name)
    if _is_number(text):
        return _number(row, name)
    if clock := re.fullmatch(r"([0-9]{1,6}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)", text):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3])
    try:
        return parse_duration(text)
    except ValueError as error:
        dates = "" if name == "duration" else ", or a date such as 2026-03-01T14:00:00"
        raise ValueError(f"{row[0]}: the {name} {show(text)} {error}{dates}") from None


def _time(row: Row, name: str) -> float:
    text = _field(row, name)
    if not re.match(r"[0-9]{4}-", text):
        seconds = _seconds(row, name)
        return seconds / 1000 if seconds >= UNIX_MILLISECONDS else seconds
    try:
        date = datetime.fromisoformat(text.removesuffix(" UTC"))
    except ValueError:
        raise ValueError(f"{row[0]}: write {show(text)} as in 2026-03-01T14:00:00") from None
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
