"""Formats a suite's results as Markdown and JSON."""

import json
import os
import platform
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from .results import RowResult, Series


def format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def format_cell(result: RowResult, name: str) -> str:
    """Formats the median of contender `name`, with half the sample range as a percentage of it."""
    series = result.series.get(name, Series())
    if series.failure:
        return "failed"
    if not series.samples:
        return "unsupported" if series.unsupported else ""
    median = result.compute_medians()[name]
    if len(series.samples) == 1 or median == 0:
        return format_number(median)
    return (
        f"{format_number(median)} ±{(max(series.samples) - min(series.samples)) / 2 / median:.0%}"
    )


def list_contender_names(results: Sequence[RowResult]) -> list[str]:
    return list(dict.fromkeys(name for result in results for name in result.series))


def format_table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    return "\n".join(
        "| " + " | ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)) + " |"
        for row in [heading, ["-" * width for width in widths], *rows]
    )


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"{os.cpu_count()} cores of {processor}, {platform.system()} {platform.release()}"


def list_failures(results: Sequence[RowResult]) -> list[str]:
    return [
        f"{name} failed on {result.name}: {series.failure}"
        for result in results
        for name, series in result.series.items()
        if series.failure
    ]


def to_markdown(results: Sequence[RowResult]) -> str:
    names = list_contender_names(results)
    metrics = [
        [result.name, result.unit, *(format_cell(result, name) for name in names)]
        for result in results
    ]
    verdicts = [
        [
            result.name,
            verdict.claim,
            format_number(verdict.reached),
            ("≤ " if verdict.is_ceiling else "≥ ") + format_number(verdict.target),
            "met" if verdict.is_met else "**missed**",
        ]
        for result in results
        for verdict in result.verdicts
    ]
    parts = [f"Measured on {describe_machine()}.", format_table(["Row", "Unit", *names], metrics)]
    if verdicts:
        parts.append(format_table(["Row", "Measure", "Reached", "Target", "Verdict"], verdicts))
    return "\n\n".join(parts + list_failures(results)) + "\n"


def to_json(results: Sequence[RowResult]) -> str:
    rows = [{**asdict(result), "medians": result.compute_medians()} for result in results]
    return json.dumps({"machine": describe_machine(), "rows": rows}, indent=1) + "\n"
