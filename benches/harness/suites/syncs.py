"""Counts syncs with strace, for each tuning of each contender."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..contender import OUTPUT_DIRECTORY, Contender
from ..driver import Settings
from ..measure import resume_and_record_errors
from ..results import RowResult, Series
from ..selection import is_row_selected, select_contenders
from .commits import create_row

STEPS = 200
CALLS = "open,openat,fsync,fdatasync,msync,write,writev,pwrite64,pwritev,pwritev2"
OPENED = re.compile(r"\d+ +open.* = (\d+)<")
USED = re.compile(r"\d+ +(\w+)\((\d+)<([^>]*)>")


def count_syncs(trace: Path, directory: Path) -> int:
    """Counts the syncs and synchronous writes in `trace` on files under `directory`."""
    is_synchronous: dict[str, bool] = {}
    count = 0
    for call in trace.read_text(errors="replace").splitlines():
        if opened := OPENED.match(call):
            is_synchronous[opened[1]] = bool(re.search("O_D?SYNC", call))
        elif (used := USED.match(call)) and Path(used[3]).is_relative_to(directory):
            count += "sync" in used[1] or "RWF_DSYNC" in call or is_synchronous.get(used[2], False)
        else:
            count += "MS_SYNC" in call
    return count


def trace_tuning(contender: Contender, tuning: Settings, workload: Settings, trace: Path) -> Series:
    series = Series(tuning=tuning)
    expected = 2 if workload["workload"] == "xa" else 1
    with resume_and_record_errors(contender, series):
        contender.delete_store()
        contender.open(tuning)
        contender.prepare(workload)
        before = count_syncs(trace, contender.directory)
        contender.run(steps=STEPS)
        series.samples.append((count_syncs(trace, contender.directory) - before) / STEPS)
        contender.close()
        if (actual := series.samples[0]) < expected:
            series.failure = (
                f"expected {expected} syncs a step, got {actual} with {tuning}: {trace}"
            )
    return series


def run_suite() -> Iterator[RowResult]:
    for name in filter(is_row_selected, ["send1", "xa1", "move1", "send100"]):
        plan, result = create_row(name), RowResult(name, "syncs a step")
        for untraced in select_contenders(plan.contenders):
            trace = OUTPUT_DIRECTORY / f"{untraced.name}.strace"
            strace = f"strace -f --seccomp-bpf -qq -z -y -s0 -e trace={CALLS} -o {trace}"
            contender = untraced.with_command_prefix(*strace.split())
            tunings = contender.tunings(plan.workload)
            tried = [trace_tuning(contender, tuning, plan.workload, trace) for tuning in tunings]
            contender.kill()
            # Reports a failed tuning, or else the tuning with the fewest syncs.
            result.series[untraced.name] = min(
                tried, key=lambda series: (not series.failure, not series.samples, series.samples)
            )
        yield result
