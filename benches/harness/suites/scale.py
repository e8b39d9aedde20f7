"""Measures open time, recovery time, memory and disk usage with a large backlog."""

import time
from collections.abc import Iterator

from ..catalog import DISK, JMS, C
from ..contender import Contender
from ..driver import Settings
from ..measure import RoundSettings, Row, measure_row, resume_and_record_errors
from ..results import BROKERS, MaxValue, MinSpeedup, RowResult, Series, add_verdicts
from ..selection import apply_round_overrides, get_int_variable, is_row_selected, select_contenders

BODY_BYTES = 1024
BATCH = 100
BACKLOG = get_int_variable("BENCH_BACKLOG", 1_000_000)
ROUND_SETTINGS = apply_round_overrides(
    RoundSettings(count=3, duration_ms=3000, max_warmup_rounds=1)
)
SEND: Settings = {"workload": "send", "batch": BATCH}


def create_empty_result(name: str, unit: str, contenders: list[Contender]) -> RowResult:
    return RowResult(name, unit, {contender.name: Series() for contender in contenders})


def measure_reopen_ms(contender: Contender, first_step: Settings) -> float:
    """Kills `contender`; returns the ms a new process needs to open it and run `first_step`."""
    contender.restart()
    start = time.perf_counter()
    contender.open({})
    contender.prepare(first_step)
    contender.run(steps=1)
    return (time.perf_counter() - start) * 1e3


def measure_empty_open() -> Iterator[RowResult]:
    contenders = select_contenders([*JMS, C])
    result = create_empty_result("empty: to the first message", "ms", contenders)
    for contender in contenders * ROUND_SETTINGS.count:
        series = result.series[contender.name]
        with resume_and_record_errors(contender, series):
            contender.delete_store()
            series.samples.append(measure_reopen_ms(contender, {"workload": "burst"}))
        contender.kill()
    yield add_verdicts(result, MaxValue(C.name, 10))


def measure_recovery() -> Iterator[RowResult]:
    contenders = select_contenders([*JMS, C])
    disk = create_empty_result(f"kill: disk for {BACKLOG:,}", "times the bodies", contenders)
    recovery = create_empty_result(f"kill: to the first of {BACKLOG:,}", "ms", contenders)
    for contender in contenders:
        with resume_and_record_errors(
            contender, disk.series[contender.name], recovery.series[contender.name]
        ):
            contender.delete_store()
            contender.open({})
            contender.prepare({**SEND, "depth": BACKLOG})
            disk.series[contender.name].samples = [
                contender.get_disk_bytes() / BACKLOG / BODY_BYTES
            ]
            recovery.series[contender.name].samples = [
                measure_reopen_ms(contender, {"workload": "drain"})
                for _ in range(ROUND_SETTINGS.count)
            ]
        contender.kill_and_delete()
    yield add_verdicts(disk, MaxValue("xamq-java", 1.15), MaxValue(C.name, 1.15))
    yield add_verdicts(
        recovery, MinSpeedup("xamq-java", BROKERS, 10), MinSpeedup(C.name, BROKERS, 10)
    )


def measure_memory(count: int) -> Iterator[RowResult]:
    """Measures memory growth from `count` / 4 messages on, which excludes the bounded cache."""
    filling, reopened = Series(), Series()
    with resume_and_record_errors(C, filling, reopened):
        C.delete_store()
        measure_reopen_ms(C, SEND)
        empty_bytes = C.drivers[0].get_resident_bytes()
        C.run(steps=count // 4 // BATCH)
        quarter_bytes = C.drivers[0].get_resident_bytes()
        added = C.run(steps=count * 3 // 4 // BATCH)["messages"]
        filling.samples.append((C.drivers[0].get_resident_bytes() - quarter_bytes) / added)
        measure_reopen_ms(C, {"workload": "drain"})
        reopened.samples.append((C.drivers[0].get_resident_bytes() - empty_bytes) / count)
    C.kill_and_delete()
    for name, series in (("filling to", filling), ("reopened with", reopened)):
        result = RowResult(f"memory: {name} {count:,}", "bytes a message", {C.name: series})
        yield add_verdicts(result, MaxValue(C.name, 48))


def measure_peak_disk_bytes(live: int, traffic: int) -> int:
    """Returns the peak disk bytes for `traffic` messages, with `live` idle messages retained."""
    C.delete_store()
    C.open({})
    C.prepare({**SEND, "queue": "idle", "depth": live})
    C.prepare({"workload": "burst", "batch": BATCH})
    peak_bytes = 0
    for _ in range(200):
        C.run(steps=max(1, traffic // BATCH // 200))
        peak_bytes = max(peak_bytes, C.get_disk_bytes())
    C.close()
    return peak_bytes


def measure_churn() -> Iterator[RowResult]:
    """Separates per-message from fixed disk overhead, using the peaks at two backlog sizes."""
    small_backlog, large_backlog, traffic = BACKLOG // 10, BACKLOG // 2, BACKLOG * 3
    fixed_overhead, growth = Series(), Series()
    with resume_and_record_errors(C, fixed_overhead, growth):
        low_bytes, high_bytes = (
            measure_peak_disk_bytes(small_backlog, traffic),
            measure_peak_disk_bytes(large_backlog, traffic),
        )
        message_bytes = (high_bytes - low_bytes) / (large_backlog - small_backlog)
        fixed_overhead.samples.append((low_bytes - small_backlog * message_bytes) / 2**20)
        growth.samples.append(message_bytes / BODY_BYTES)
    C.kill_and_delete()
    yield RowResult("churn: fixed slack", "MiB", {C.name: fixed_overhead})
    result = RowResult("churn: peak disk beyond that", "times the bodies", {C.name: growth})
    yield add_verdicts(result, MaxValue(C.name, 2))


def measure_compaction_latency() -> Iterator[RowResult]:
    """Measures commit latency while compaction repeatedly relocates an idle backlog."""
    row = Row(
        "reclaim: p99 of a commit",
        {"workload": "move", "depth": 5000},
        select_contenders([C, DISK]),
        [MaxValue(C.name, 3, relative_to=DISK.name)],
        unit="µs",
        metric="p99_us",
        setup_workloads=[{**SEND, "queue": "idle", "depth": BACKLOG // 20}],
    )
    yield measure_row(row, ROUND_SETTINGS)


def run_suite() -> Iterator[RowResult]:
    if is_row_selected("empty"):
        yield from measure_empty_open()
    if is_row_selected("kill"):
        yield from measure_recovery()
    if is_row_selected("memory") and select_contenders([C]):
        yield from measure_memory(BACKLOG)
        yield from measure_memory(BACKLOG * 10)
    if is_row_selected("churn") and select_contenders([C]):
        yield from measure_churn()
    if is_row_selected("reclaim") and select_contenders([C, DISK]):
        yield from measure_compaction_latency()
