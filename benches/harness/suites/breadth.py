"""Measures each feature at a small and a large size. The target is parity with both brokers."""

from collections.abc import Iterator
from dataclasses import replace

from ..catalog import COMMAND, JMS, PYTHON, C
from ..contender import OUTPUT_DIRECTORY, Contender
from ..measure import RoundSettings, Row
from ..results import BROKERS, MinSpeedup, RowResult
from ..selection import measure_rows

SLOW_SYNC = f"LD_PRELOAD={(OUTPUT_DIRECTORY / 'slow_sync.so').resolve()}"
SLOW_SYNC_CONTENDERS = [contender.with_command_prefix("env", SLOW_SYNC) for contender in (*JMS, C)]


def create_row(name: str, workload: str, *others: Contender, **settings: int) -> Row:
    contenders = [*JMS, *others]
    targets = [MinSpeedup(each.name, BROKERS, 1) for each in contenders if each.name not in BROKERS]
    return Row(name, {"workload": workload, **settings}, contenders, targets)


def generate_size_rows() -> Iterator[Row]:
    yield create_row("batch-1", "burst", C, PYTHON)
    yield create_row("batch-10000", "burst", C, PYTHON, COMMAND, batch=10_000)
    yield create_row("body-16B", "burst", C, PYTHON, size=16, batch=100)
    yield create_row("body-64KiB", "burst", C, PYTHON, size=64 << 10)
    for threads in (4, 64, 256):
        yield create_row(f"threads-{threads}", "send", C, threads=threads)
    yield create_row("threads-256-virtual", "send", threads=256, virtual=1)
    for queues in (100, 10_000):
        yield create_row(f"queues-{queues}", "scatter", queues=queues, batch=100)
    for depth in (10_000, 100_000):
        drain = create_row(f"cold-{depth}", "drain", C, batch=100)
        yield replace(
            drain, setup_workloads=[{"workload": "send", "depth": depth}], cold_steps=depth // 100
        )


def generate_large_body_rows() -> Iterator[Row]:
    for size_mib in (1, 16):
        yield create_row(f"body-{size_mib}MiB", "burst", C, PYTHON, size=size_mib << 20)


def generate_feature_rows() -> Iterator[Row]:
    for count in (1, 100):
        yield create_row(f"topic-{count}", "topic", subscribers=count, batch=10)
        yield create_row(f"durable-{count}", "topic", subscribers=count, batch=10, durable=1)
    for depth in (10_000, 100_000):
        yield create_row(f"selector-{depth}", "select", depth=depth)
        yield create_row(f"selector-new-{depth}", "select", depth=depth, reopen=1)
    for count in (100, 10_000):
        yield create_row(f"priority-{count}", "burst", batch=count, priorities=1)
        yield create_row(f"delay-{count}", "burst", batch=count, delay_ms=1)
        yield create_row(f"expiry-{count}", "expire", batch=count)
        yield create_row(f"browse-{count}", "browse", depth=count)
    for count in (10, 1000):
        yield create_row(f"async-{count}", "async", batch=count)
        yield create_row(f"groups-{count}", "listen", batch=1000, listeners=4, groups=count)
    for count in (1, 16):
        yield create_row(f"listeners-{count}", "listen", batch=100, listeners=count)
        yield create_row(f"shared-{count}", "listen", batch=100, listeners=count, shared=1)
    for percentile in ("p50", "p99"):
        yield replace(
            create_row(f"latency-{percentile}", "listen"), unit="µs", metric=f"{percentile}_us"
        )
    yield create_row("template", "template")


def generate_slow_sync_rows() -> Iterator[Row]:
    for threads in (1, 16, 256):
        yield replace(
            create_row(f"slow-sync-{threads}", "send", C, threads=threads),
            contenders=SLOW_SYNC_CONTENDERS,
        )


def run_suite() -> Iterator[RowResult]:
    rounds = RoundSettings(count=3, duration_ms=200, max_warmup_rounds=15, tries_tunings=False)
    yield from measure_rows(generate_size_rows(), rounds)
    yield from measure_rows(generate_large_body_rows(), replace(rounds, tries_tunings=True))
    yield from measure_rows(generate_feature_rows(), rounds)
    for result in measure_rows(generate_slow_sync_rows(), rounds):
        if result.name == "slow-sync-1":
            for name, rate in result.compute_medians().items():
                if rate > 1000:
                    result.series[
                        name
                    ].failure = f"{rate:.0f} commits/s exceeds 1000: syncs bypass slow_sync.so"
        yield result
