"""The medians as bars, in colours that can be read on a light page and on a dark one."""

import math
from collections.abc import Iterator
from html import escape
from statistics import median

from benchmarks.peers.results import Results, Samples
from benchmarks.peers.rows import SILENT_FOR, Row

INK, BLUE, GREY, ORANGE = "#747d87", "#2f7fe0", "#8c959f", "#c9711c"
COLOURS = {"Homing": BLUE, "floor": GREY}
WIDTH, HEIGHT, LINE = 430, 134, 19  # of a panel, and of a bar's line
NAMES, BARS = 66, 230


def plot(results: Results) -> str:
    panels = [each for each in results.measured() if len(each[0].systems) > 1]
    parts = []
    for place, (row, mode, samples) in enumerate(panels):
        # A row's modes share a scale.
        medians = [median(it) for other, _, by in panels if other is row for it in by.values()]
        longest = max(SILENT_FOR if it == math.inf else it for it in medians) or 1
        x, y = 10 + place % 2 * WIDTH, place // 2 * HEIGHT
        bars = "\n".join(_panel(row, mode, samples, longest))
        parts.append(f'<g transform="translate({x} {y})">\n{bars}\n</g>')
    bottom = math.ceil(len(panels) / 2) * HEIGHT
    note = "Medians; shorter is better. The floor is a bare ask-and-launch loop."
    parts += [_text(10, bottom + 14, note), _text(10, bottom + 32, results.setup)]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {2 * WIDTH} {bottom + 42}" '
        f'width="{2 * WIDTH}" font-family="system-ui, sans-serif" font-size="13" fill="{INK}">\n'
        "<title>Homing beside Skein and Spark</title>\n" + "\n".join(parts) + "\n</svg>\n"
    )


def _panel(row: Row, mode: str, samples: Samples, longest: float) -> Iterator[str]:
    yield _text(0, 20, row.title, 'font-size="14" font-weight="bold"')
    yield _text(0, 37, f"{mode} scheduling", 'font-size="12" font-style="italic"')
    for line, (name, values) in enumerate(samples.items()):
        y, value, colour = 45 + line * LINE, median(values), COLOURS.get(name, ORANGE)
        style = f'font-weight="bold" fill="{BLUE}"' if name == "Homing" else ""
        if value == math.inf:
            length, paint = BARS, f'fill="none" stroke="{colour}" stroke-dasharray="4 3"'
        else:
            length, paint = max(BARS * value / longest, 1), f'fill="{colour}"'
        yield _text(0, y + 11, name, style)
        yield f'<rect x="{NAMES}" y="{y}" width="{length:.1f}" height="13" {paint}/>'
        yield _text(NAMES + length + 6, y + 11, row.text(value), style)


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>'
