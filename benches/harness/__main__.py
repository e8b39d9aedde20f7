"""Runs one suite from the repository root: python3 -m benches.harness SUITE."""

import argparse
import signal
import sys
from importlib import import_module

from . import chart, report
from .contender import OUTPUT_DIRECTORY, Contender


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["commits", "syncs", "scale", "breadth", "tcp"])
    suite = parser.parse_args().suite
    # Turns SIGTERM into an exception, so that the `finally` block kills the drivers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results = []
    try:
        for result in import_module(f"{__package__}.suites.{suite}").run_suite():
            results.append(result)
            cells = (f"{name} {report.format_cell(result, name)}" for name in result.series)
            print(f"{result.name} ({result.unit}): {'; '.join(cells)}", file=sys.stderr)
    finally:
        for contender in Contender.started:
            contender.kill_and_delete()
    if not results:
        parser.error(f"BENCH_ROWS and BENCH_WITH match no row of the suite {suite!r}")
    text = report.to_markdown(results)
    (OUTPUT_DIRECTORY / f"{suite}.md").write_text(text)
    (OUTPUT_DIRECTORY / f"{suite}.json").write_text(report.to_json(results))
    (OUTPUT_DIRECTORY / f"{suite}.svg").write_text(chart.to_svg(results))
    print(f"\n{text}\nWritten to {OUTPUT_DIRECTORY}/{suite}.md, .json and .svg")
    return 1 if report.list_failures(results) else 0


if __name__ == "__main__":
    sys.exit(main())
