"""Measures one row: tunes and warms up each contender, then interleaves their rounds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from statistics import median

from .contender import Contender
from .driver import DriverError, Settings, UnsupportedError
from .results import RowResult, Series, Target, add_verdicts

TUNING_ROUNDS = 5
WARM_COMPILE_FRACTION = 0.2
"""A JVM is warm once JIT compilation takes less than this fraction of a round."""


@dataclass(frozen=True)
class RoundSettings:
    count: int
    duration_ms: int
    max_warmup_rounds: int
    tries_tunings: bool = True


@dataclass(frozen=True)
class Row:
    name: str
    workload: Settings
    contenders: Sequence[Contender]
    targets: Sequence[Target] = ()
    unit: str = "msg/s"
    metric: str = "rate"
    overrides: dict[str, Settings] = field(default_factory=dict)
    """Workload settings that override `workload`, by contender name."""
    setup_workloads: Sequence[Settings] = ()
    """Workloads that are prepared before `workload`, to create a backlog."""
    cold_steps: int = 0
    """If set, the store reopens with a cold page cache, and the rounds divide these steps."""


@contextmanager
def resume_and_record_errors(contender: Contender, *series: Series) -> Iterator[None]:
    """Resumes `contender`, and records a driver error in each of `series` instead of raising."""
    with contender.resume():
        try:
            yield
        except UnsupportedError as error:
            for each in series:
                each.unsupported = str(error)
        except DriverError as failure:
            contender.kill()
            for each in series:
                each.failure, each.samples = str(failure), []


def measure_row(row: Row, rounds: RoundSettings) -> RowResult:
    result = RowResult(
        row.name, row.unit, {contender.name: Series() for contender in row.contenders}
    )
    entries = [(contender, result.series[contender.name]) for contender in row.contenders]
    for contender, series in entries:
        with resume_and_record_errors(contender, series):
            series.tuning = find_fastest_tuning(contender, row, rounds)
            prepare_contender(contender, series.tuning, row, rounds)
    for _ in range(rounds.count):
        entries.append(entries.pop(0))  # Rotates the order, so that positions vary.
        for contender, series in entries:
            if not (series.unsupported or series.failure):
                with resume_and_record_errors(contender, series):
                    series.samples.append(
                        contender.run(**get_round_limits(row, rounds))[row.metric]
                    )
    for contender, series in entries:
        if contender.is_running:
            with resume_and_record_errors(contender, series):
                contender.close()
        contender.delete_store()
    return add_verdicts(result, *row.targets)


def get_round_limits(row: Row, rounds: RoundSettings) -> dict[str, int]:
    if row.cold_steps:
        return {"steps": max(1, row.cold_steps // rounds.count)}
    return {"ms": rounds.duration_ms}


def find_fastest_tuning(contender: Contender, row: Row, rounds: RoundSettings) -> Settings:
    tunings = contender.tunings(row.workload)
    if len(tunings) == 1 or not rounds.tries_tunings:
        return tunings[0]
    rates = [0.0] * len(tunings)
    # The expected fastest tuning runs last, when the JVM is warmest.
    for index, tuning in reversed(list(enumerate(tunings))):
        with suppress(UnsupportedError):
            prepare_contender(contender, tuning, row, rounds)
            trials = (contender.run(**get_round_limits(row, rounds)) for _ in range(TUNING_ROUNDS))
            rates[index] = median(trial["rate"] for trial in trials)
        contender.close()
    return tunings[rates.index(max(rates))]


def prepare_contender(
    contender: Contender, tuning: Settings, row: Row, rounds: RoundSettings
) -> None:
    contender.delete_store()
    contender.open(tuning)
    for workload in row.setup_workloads:
        contender.prepare(workload)
    if row.cold_steps:
        contender.close()
        contender.evict_page_cache()
        contender.open(tuning)
    contender.prepare({**row.workload, **row.overrides.get(contender.name, {})})
    for _ in range(0 if row.cold_steps else rounds.max_warmup_rounds):
        before_ms = contender.get_compile_time_ms()
        contender.run(ms=rounds.duration_ms)
        if contender.get_compile_time_ms() - before_ms < WARM_COMPILE_FRACTION * rounds.duration_ms:
            break
