"""Measures the eight main workloads."""

from collections.abc import Iterator

from ..catalog import DISK, JMS, SQLITE, C
from ..driver import Settings
from ..measure import RoundSettings, Row
from ..results import BROKERS, MinSpeedup, RowResult
from ..selection import measure_rows

WORKLOADS: dict[str, Settings] = {
    "send1": {"workload": "send"},
    "xa1": {"workload": "xa"},
    "move1": {"workload": "move", "depth": 5000},
    "send1x16": {"workload": "send", "threads": 16},
    "xa1x16": {"workload": "xa", "threads": 16},
    "send100": {"workload": "send", "batch": 100},
    "move100": {"workload": "move", "batch": 100, "depth": 5000},
    "transient": {"workload": "transient", "batch": 500},
}

JAVA_SPEEDUPS = {"send1": 2.5, "xa1": 2.2, "move1": 2.5, "send1x16": 5, "xa1x16": 4}
JAVA_SPEEDUPS |= {"send100": 10, "move100": 10, "transient": 5}

C_SPEEDUPS: dict[str, dict[str, float]] = {
    "send1": {"disk": 0.9, "sqlite": 1},
    "xa1": {"disk": 0.9},
    "move1": {"disk": 0.85},
    "send1x16": {"xamq-java": 1},
    "xa1x16": {"xamq-java": 1},
    "send100": {"disk": 0.6, "sqlite": 3},
    "move100": {"disk": 0.45},
    "transient": {"xamq-java": 1},
}


def create_row(name: str) -> Row:
    workload = WORKLOADS[name]
    contenders = [*JMS, C]
    if workload["workload"] in ("send", "move") and "threads" not in workload:
        contenders.append(SQLITE)
    if workload["workload"] != "transient":
        contenders.append(DISK)
    targets = [MinSpeedup("xamq-java", BROKERS, JAVA_SPEEDUPS[name])]
    targets += [
        MinSpeedup("xamq-c", [baseline], factor) for baseline, factor in C_SPEEDUPS[name].items()
    ]
    # The disk baseline for N threads is one write of N messages: a perfect group commit.
    perfect_group = {"threads": 1, "batch": workload["threads"]} if "threads" in workload else {}
    return Row(name, workload, contenders, targets, overrides={"disk": perfect_group})


def run_suite() -> Iterator[RowResult]:
    return measure_rows(
        map(create_row, WORKLOADS), RoundSettings(count=15, duration_ms=300, max_warmup_rounds=15)
    )
