"""Durations and sizes, as people write them."""

import math
import re
from fractions import Fraction
from functools import lru_cache

FOREVER = "forever"

_MILLISECONDS = {
    spelling: length
    for length, spellings in {
        1: "ms msec msecs millis millisecond milliseconds",
        1000: "s sec secs second seconds",
        60_000: "m min mins minute minutes",
        3_600_000: "h hr hrs hour hours",
        86_400_000: "d day days",
        604_800_000: "w week weeks",
    }.items()
    for spelling in spellings.split()
}
# All binary, as in Hadoop.
_BYTES = {"b": 1, "byte": 1, "bytes": 1} | {
    prefix + suffix: 1024**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix in ("", "b", "i", "ib")
}
_NUMBER = r"(?:[0-9]{1,20}(?:\.[0-9]{1,20})?|\.[0-9]{1,20})"


def _pattern(unit: str, most_terms: int) -> str:
    return rf"^\s*(?:{_NUMBER}\s*(?:{unit})\s*){{1,{most_terms}}}$"


def _any_case(units: dict[str, int]) -> str:
    # JSON Schema's patterns have no flag for ignoring case.
    return "|".join("".join(f"[{c}{c.upper()}]" for c in unit) for unit in units)


DURATION_PATTERN = _pattern(_any_case(_MILLISECONDS), most_terms=6)
SIZE_PATTERN = _pattern(_any_case(_BYTES), most_terms=1)


def _total(text: str, units: dict[str, int], pattern: str, advice: str) -> Fraction:
    terms = re.findall(rf"({_NUMBER})\s*([^\W\d]*)", text.lower())
    if re.match(pattern, text):
        return sum((Fraction(number) * units[unit] for number, unit in terms), Fraction())
    if text.lstrip().startswith("-"):
        cause = "is negative"
    elif "," in text:
        cause = "has a comma"
    elif unknown := [unit for _, unit in terms if unit not in units]:
        cause = "has an unknown unit" if any(unknown) else "needs a unit"
    else:
        cause = "is not a number with a unit"
    raise ValueError(f"{cause}; {advice}")


def parse_duration(text: str) -> float:
    """Seconds, rounded up to a whole millisecond. A ValueError's text reads on from the value."""
    advice = 'use ms, s, m, h or d, as in "30s" or "1m30s"'
    return math.ceil(_total(text, _MILLISECONDS, DURATION_PATTERN, advice)) / 1000


def parse_size(text: str) -> int:
    """Bytes, rounded up. A ValueError's text reads on from the value."""
    advice = 'use KiB, MiB, GiB or TiB, as in "512MiB" or "1.5GiB"'
    return math.ceil(_total(text, _BYTES, SIZE_PATTERN, advice))


@lru_cache  # a crowd's notes repeat the same few
def format_duration(seconds: float) -> str:
    """To the nearest millisecond: "300ms", "1.5s", "1m30s", "forever"."""
    if seconds == math.inf:
        return FOREVER
    if seconds < 0:
        return "-" + format_duration(-seconds)
    rest = round(seconds * 1000)
    if 0 < rest < 1000:
        return f"{rest}ms"
    text = ""
    for unit in "dhm":
        whole, rest = divmod(rest, _MILLISECONDS[unit])
        if whole:
            text += f"{whole}{unit}"
    return f"{text}{rest / 1000:g}s" if rest or not text else text


def roughly(seconds: float) -> str:
    """A duration as people say it."""
    step = 0.1 if seconds < 2 else 1 if seconds < 120 else 60 if seconds < 86_400 else 3600
    return format_duration(max(0, round(seconds / step) * step))


@lru_cache
def format_size(size: int) -> str:
    """In the largest unit that parses back to the same size: "1.5GiB", "1025MiB"."""
    for unit in ("TiB", "GiB", "MiB", "KiB"):
        scale = _BYTES[unit.lower()]
        number = f"{size / scale:.2f}".rstrip("0").rstrip(".")
        if size >= scale and math.ceil(Fraction(number) * scale) == size:
            return number + unit
    return f"{size}B"
