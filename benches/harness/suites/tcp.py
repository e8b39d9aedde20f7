"""Measures OpenWire on loopback: each server with the ActiveMQ client, each client with Classic."""

from collections.abc import Iterator

from ..catalog import create_jvm_program, create_python_program, list_classic_tunings
from ..contender import Contender
from ..measure import RoundSettings, Row
from ..results import MinSpeedup, RowResult
from ..selection import measure_rows
from .commits import WORKLOADS

ACTIVEMQ_CLIENT = create_jvm_program("classic-client", async_dispatch=1)

CONTENDERS = [
    Contender("stock-to-xamq", create_python_program("cli"), client=ACTIVEMQ_CLIENT),
    Contender(
        "stock-to-classic",
        create_jvm_program("classic"),
        list_classic_tunings,
        client=ACTIVEMQ_CLIENT,
    ),
    Contender(
        "xamq-to-classic",
        create_jvm_program("classic"),
        list_classic_tunings,
        client=create_jvm_program("xamq"),
    ),
]
TARGETS = [
    MinSpeedup("stock-to-xamq", ["stock-to-classic"], 2),
    MinSpeedup("xamq-to-classic", ["stock-to-classic"], 1),
]


def run_suite() -> Iterator[RowResult]:
    rows = [Row(name, workload, CONTENDERS, TARGETS) for name, workload in WORKLOADS.items()]
    return measure_rows(
        rows, RoundSettings(count=9, duration_ms=300, max_warmup_rounds=15, tries_tunings=False)
    )
