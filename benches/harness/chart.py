"""Renders a suite's results as SVG: one bar chart for each row, scaled to its largest median."""

from collections.abc import Iterator, Sequence
from html import escape

from .report import format_number, list_contender_names
from .results import RowResult

COLUMNS = 2
PANEL_WIDTH = 440
LABEL_WIDTH = 125
BAR_WIDTH_MAX = 230
LINE_HEIGHT = 18


def get_bar_color(name: str) -> str:
    return "#1f6feb" if "xamq" in name else "#d0d7de" if name == "disk" else "#8c959f"


def render_panel(result: RowResult) -> Iterator[str]:
    yield f'<text x="10" font-weight="bold">{escape(f"{result.name} ({result.unit})")}</text>'
    medians = result.compute_medians()
    longest = max(medians.values(), default=0) or 1
    for index, (name, median) in enumerate(medians.items(), start=1):
        y, width = index * LINE_HEIGHT, BAR_WIDTH_MAX * max(median, 0) / longest
        yield f'<text x="{LABEL_WIDTH - 6}" y="{y}" text-anchor="end">{name}</text>'
        yield (
            f'<rect x="{LABEL_WIDTH}" y="{y - 11}" width="{width:.1f}" height="14"'
            f' fill="{get_bar_color(name)}"/>'
        )
        yield f'<text x="{LABEL_WIDTH + width + 5:.1f}" y="{y}">{format_number(median)}</text>'


def to_svg(results: Sequence[RowResult]) -> str:
    panel_height = (len(list_contender_names(results)) + 2) * LINE_HEIGHT
    height = -(-len(results) // COLUMNS) * panel_height + LINE_HEIGHT
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{COLUMNS * PANEL_WIDTH}"'
        f' height="{height}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for index, result in enumerate(results):
        x, y = index % COLUMNS * PANEL_WIDTH, index // COLUMNS * panel_height + 24
        parts += [f'<g transform="translate({x} {y})">', *render_panel(result), "</g>"]
    return "\n".join([*parts, "</svg>\n"])
