"""A job file with each combination of the values that `--set` gives."""

import copy
import math
import re
import tomllib
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from allocator.simulate.faults import SimulationError
from allocator.spec.conflicts import conflicts
from allocator.spec.errors import report, show
from allocator.spec.explain import explain
from allocator.spec.models import GroupSpec, JobSpec
from allocator.spec.read import read
from rm_client.records import record

MAX_VARIANTS = 100
UNSET = "unset"

# Up to a comma that is not in quotes, braces or brackets.
_VALUE = r"""(?:"[^"]*"|'[^']*'|\{[^{}]*\}|\[[^\[\]]*\]|[^,])*"""


@record
class Variant:
    settings: dict[str, str]  # as they were typed
    spec: JobSpec


def load(path: Path, options: Sequence[str]) -> list[Variant]:
    """No path in the file is looked at, since nothing is staged."""
    data, choices = read(path), dict[str, list[str]]()
    _validate(data, str(path))
    for key, values in map(_parse, options):
        choices[key] = list(dict.fromkeys([*choices.get(key, []), *values]))
    if (count := math.prod(map(len, choices.values()))) > MAX_VARIANTS:
        raise SimulationError(f"--set makes {count:,} combinations; use at most {MAX_VARIANTS}")
    for key in (key for key, values in choices.items() if values == [UNSET]):
        _check_key(data, key, f"{path} with {key}={UNSET}")
    variants = []
    for combination in product(*choices.values()):
        settings = dict(zip(choices, combination, strict=True))
        where = f"{path} with {label(settings)}" if settings else str(path)
        spec = _validate(_changed(data, settings), where)
        if not any(group.count for group in spec.groups.values()):
            raise SimulationError(f"{where} has no processors to simulate; raise a count")
        variants.append(Variant(settings, spec))
    return variants


def label(settings: dict[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items())


def _parse(option: str) -> tuple[str, list[str]]:
    key, _, rest = option.partition("=")
    values = [value.strip() for value in re.findall(rf"({_VALUE}),", rest + ",")]
    if not key.strip() or not all(values) or not option.isprintable():
        raise SimulationError(
            f"--set {show(option)} needs a key and values, as in affinity.wait=30s,5m"
        )
    return key.strip(), values


def _check_key(data: dict[str, Any], key: str, where: str) -> None:
    """A mistyped key shows only when it has a value."""
    try:
        JobSpec.model_validate(_changed(data, {key: "0"}))
    except ValidationError as failure:
        if any(error["type"] == "extra_forbidden" for error in failure.errors()):
            raise report(where, explain(failure)) from None


def _changed(data: dict[str, Any], settings: dict[str, str]) -> dict[str, Any]:
    changed = copy.deepcopy(data)
    for key, text in settings.items():
        for place in _places(data, key):
            _put(changed, place, text)
    return changed


def _places(data: dict[str, Any], key: str) -> list[list[str]]:
    """A group's key, given alone, is set in every group."""
    parts = key.split(".")
    if parts[0] in GroupSpec.model_fields:
        return [["groups", name, *parts] for name in data["groups"]]
    if parts[0] != "groups":
        return [parts]
    for name in sorted(data["groups"], key=len, reverse=True):  # a name may have dots
        if key.startswith(prefix := f"groups.{name}."):
            return [["groups", name, *key.removeprefix(prefix).split(".")]]
    groups = ", ".join(data["groups"])
    raise SimulationError(f"--set {key} names no key of a group; the groups are {groups}")


def _put(table: dict[str, Any], place: list[str], text: str) -> None:
    for name in place[:-1]:
        # Even an empty table has a meaning, as [gang] has.
        table = table.get(name, {}) if text == UNSET else table.setdefault(name, {})
        if not isinstance(table, dict):
            raise SimulationError(f"--set {'.'.join(place)}: {name} is not a table")
    if text == UNSET:
        table.pop(place[-1], None)
    else:
        table[place[-1]] = _value(text)


def _value(text: str) -> object:
    """As in TOML, but text needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text


def _validate(data: dict[str, Any], where: str) -> JobSpec:
    try:
        spec = JobSpec.model_validate(data)
    except ValidationError as failure:
        raise report(where, explain(failure)) from None
    if problems := list(conflicts(spec)):
        raise report(where, problems)
    return spec
