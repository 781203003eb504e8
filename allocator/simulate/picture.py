"""The timelines as an SVG picture: a panel for each scenario, and in it a lane for each variant."""

import textwrap
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from allocator.simulate import report
from allocator.simulate.faults import Kind, Scenario
from allocator.simulate.study import Outcome, by_scenario
from allocator.simulate.tally import BUCKETS
from allocator.simulate.variants import label
from allocator.spec.units import format_duration

LEFT, WIDTH, RIGHT, LANE, LINE = 50, 720, 30, 44, 18
LABEL = 75  # characters to a line, which leaves room for the caption
DOWN, RESTORING, FAULT, INK, FAINT = "#c2410c", "#7fb2dc", "#555", "#222", "#f3f3f3"
LEGEND = (("no process", DOWN), ("starting or restoring", RESTORING), ("a fault lasts", FAULT))
TICKS = [
    count * unit
    for unit, counts in ((60, (15, 30)), (3600, (1, 2, 6, 12)), (86_400, (1, 2, 7, 30, 60, 365)))
    for count in counts
]


def svg(outcomes: Sequence[Outcome], seed: int) -> str:
    root = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "font-family": "sans-serif"})
    _add(root, "rect", width="100%", height="100%", fill="white")
    y = LINE
    for line in report.assumptions(outcomes, seed):
        _text(root, LEFT, y := y + LINE, line)
    y += LINE + 4
    for index, (name, colour) in enumerate(LEGEND):
        _add(root, "rect", x=LEFT + 170 * index, y=y - 10, width=10, height=10, fill=colour)
        _text(root, LEFT + 170 * index + 15, y, name)
    for group in by_scenario(outcomes):
        y = _panel(root, group, y + 2 * LINE)
    width, height = LEFT + WIDTH + RIGHT, y + LINE
    root.attrib |= {"width": str(width), "height": str(height), "viewBox": f"0 0 {width} {height}"}
    return tostring(root, encoding="unicode") + "\n"


def _panel(root: Element, group: Sequence[Outcome], y: int) -> int:
    scenario = group[0][0].scenario
    peak = max(max(report.not_processing(result)) for _, result in group) or 1
    _text(root, LEFT, y, f"{scenario.name}: {scenario.summary}").set("font-weight", "bold")
    _area(root, list(_faulty(scenario)), y := y + 12, 5, FAULT)
    for trial, result in group:
        caption = f"{report.percent(result['availability'])} available"
        restored = f"{report.size(result['bytes_restored'])} restored"
        for line in textwrap.wrap(label(trial.variant.settings), LABEL) or [""]:
            _text(root, LEFT, y := y + LINE - 2, line)
        _text(root, LEFT + WIDTH, y, f"{caption}, {restored}", "end")
        _add(root, "rect", x=LEFT, y=y + 4, width=WIDTH, height=LANE, fill=FAINT)
        _text(root, LEFT - 5, y + 14, report.amount(peak), "end")
        _text(root, LEFT - 5, y := y + 4 + LANE, "0", "end")
        _area(root, [it / peak for it in report.not_processing(result)], y, LANE, RESTORING)
        _area(root, [it / peak for it in result["timeline"]["down"]], y, LANE, DOWN)
    step = next((step for step in TICKS if scenario.length / step <= 12), TICKS[-1])
    for at in range(0, int(scenario.length) + 1, step):
        x = round(LEFT + WIDTH * at / scenario.length)
        _add(root, "rect", x=x, y=y, width=1, height=4, fill=INK)
        _text(root, x, y + LINE - 2, format_duration(at), "middle")
    return y + LINE


def _faulty(scenario: Scenario) -> Iterator[float]:
    """For each bucket, whether a fault lasts in it. A full host alone stops nothing."""
    width, struck = scenario.length / BUCKETS, set[int]()
    for fault in scenario.faults:
        if fault.kind is not Kind.FULL:
            last = int(min(fault.end, scenario.length) / width)
            struck.update(range(int(fault.at / width), last + 1))
    return (index in struck for index in range(BUCKETS))


def _area(root: Element, shares: list[float], base: int, height: int, colour: str) -> None:
    """Whatever is above zero gets a pixel."""
    path, level = f"M{LEFT} {base}", 0.0
    for index, share in enumerate([*shares, 0]):
        if (top := round(max(share * height, 1), 1) if share else 0) != level:
            path, level = f"{path}H{LEFT + index * WIDTH // BUCKETS}V{base - top:g}", top
    _add(root, "path", d=f"{path}Z", fill=colour)


def _text(root: Element, x: int, y: int, text: str, anchor: str = "start") -> Element:
    element = _add(root, "text", x=x, y=y, fill=INK, font_size=12, text_anchor=anchor)
    element.text = "".join(filter(str.isprintable, text))
    return element


def _add(root: Element, tag: str, **attributes: object) -> Element:
    return SubElement(root, tag, {k.replace("_", "-"): str(v) for k, v in attributes.items()})
