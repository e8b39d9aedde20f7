"""Selects rows, contenders and round settings from the BENCH_ environment variables."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatch

from .contender import Contender
from .measure import RoundSettings, Row, measure_row
from .results import RowResult


def is_selected(name: str, variable: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in os.environ.get(variable, "").split() or "*")


def is_row_selected(row_name: str) -> bool:
    return is_selected(row_name, "BENCH_ROWS")


def select_contenders(contenders: Iterable[Contender]) -> list[Contender]:
    return [contender for contender in contenders if is_selected(contender.name, "BENCH_WITH")]


def get_int_variable(variable: str, default: int) -> int:
    return int(os.environ.get(variable) or default)


def apply_round_overrides(default: RoundSettings) -> RoundSettings:
    return replace(
        default,
        count=get_int_variable("BENCH_ROUNDS", default.count),
        duration_ms=get_int_variable("BENCH_MS", default.duration_ms),
    )


def measure_rows(rows: Iterable[Row], rounds: RoundSettings) -> Iterator[RowResult]:
    for row in rows:
        contenders = select_contenders(row.contenders)
        if is_row_selected(row.name) and contenders:
            yield measure_row(replace(row, contenders=contenders), apply_round_overrides(rounds))
