"""Benchmark results: samples for each row and contender, and their comparison with targets."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from .driver import Settings

BROKERS = ("classic", "artemis")
MAX_DISK_FRACTION = 0.9
"""The maximum fraction of the disk baseline's rate that a target can require."""


@dataclass
class Series:
    """One contender's samples for one row, or the reason that it has none."""

    samples: list[float] = field(default_factory=list)
    tuning: Settings = field(default_factory=dict)
    unsupported: str = ""
    failure: str = ""


@dataclass(frozen=True)
class Verdict:
    claim: str
    reached: float
    target: float
    is_ceiling: bool = False

    @property
    def is_met(self) -> bool:
        return self.reached <= self.target if self.is_ceiling else self.reached >= self.target


@dataclass
class RowResult:
    name: str
    unit: str
    series: dict[str, Series] = field(default_factory=dict)
    verdicts: list[Verdict] = field(default_factory=list)

    def compute_medians(self) -> dict[str, float]:
        return {name: statistics.median(s.samples) for name, s in self.series.items() if s.samples}


@dataclass(frozen=True)
class MinSpeedup:
    """Requires `subject` to be `factor` times as fast as the fastest of `baselines`."""

    subject: str
    baselines: Sequence[str]
    factor: float

    def evaluate(self, result: RowResult) -> Verdict | None:
        is_rate = result.unit == "msg/s"
        speeds = {
            name: value if is_rate else 1 / value
            for name, value in result.compute_medians().items()
        }
        baselines = [name for name in self.baselines if name in speeds]
        if self.subject not in speeds or not baselines:
            return None
        baseline = max(baselines, key=lambda name: speeds[name])
        claim, target = f"{self.subject} against {baseline}", self.factor
        if "disk" in speeds and baseline in (*BROKERS, "sqlite"):
            disk_limit = MAX_DISK_FRACTION * speeds["disk"] / speeds[baseline]
            if disk_limit < target:
                claim, target = f"{claim} ({MAX_DISK_FRACTION:.0%} of the disk)", disk_limit
        return Verdict(claim, speeds[self.subject] / speeds[baseline], target)


@dataclass(frozen=True)
class MaxValue:
    """Requires the median of `subject` to be at most `limit`, times that of any `relative_to`."""

    subject: str
    limit: float
    relative_to: str = ""

    def evaluate(self, result: RowResult) -> Verdict | None:
        medians = {"": 1.0, **result.compute_medians()}
        if self.subject not in medians or self.relative_to not in medians:
            return None
        claim = self.subject + (f" over {self.relative_to}" if self.relative_to else "")
        return Verdict(claim, medians[self.subject] / medians[self.relative_to], self.limit, True)


Target = MinSpeedup | MaxValue


def add_verdicts(result: RowResult, *targets: Target) -> RowResult:
    """Appends a verdict to `result` for each of `targets` whose contenders were measured."""
    result.verdicts.extend(filter(None, (target.evaluate(result) for target in targets)))
    return result
