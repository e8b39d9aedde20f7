"""`Driver`: a child process that runs workloads on one store, controlled by a line protocol.

A command is one line of tab-separated words: a verb, then `name=value` settings.

    open     address, and the store's tuning settings
    prepare  workload, batch, threads, size, depth (messages committed beforehand)...
    run      ms, steps: repeats each thread's step until either limit is reached
    compiled (JVM only) returns the total JIT compilation time in ms
    close

The reply is one line: `ok` with `name=number` metrics, or `unsupported` or `failed` with a
reason. A driver also prints `ok` once at startup.
"""

import os
import select
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

Settings = Mapping[str, object]
Metrics = dict[str, float]

REPLY_TIMEOUT_SECONDS = 300


class DriverError(Exception):
    """The driver crashed, timed out or replied `failed`."""


class UnsupportedError(Exception):
    """The driver replied `unsupported`: the store or machine lacks a requested feature."""


class Driver:
    """Owns the driver's process group."""

    def __init__(self, command: Sequence[str], log: Path) -> None:
        with log.open("a") as errors:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                process_group=0,
            )
        self.log = log
        self._read_reply()

    def send_command(self, verb: str, settings: Settings | None = None) -> Metrics:
        words = [verb, *(f"{name}={value}" for name, value in (settings or {}).items())]
        with suppress(BrokenPipeError):  # `_read_reply` reports the failure.
            print(*words, sep="\t", file=self.process.stdin, flush=True)
        return self._read_reply()

    def _read_reply(self) -> Metrics:
        assert self.process.stdout
        is_readable = select.select([self.process.stdout], [], [], REPLY_TIMEOUT_SECONDS)[0]
        verdict, *fields = (
            self.process.stdout.readline().strip().split("\t") if is_readable else [""]
        )
        if verdict == "unsupported":
            raise UnsupportedError(*fields)
        if verdict != "ok":
            self.kill()
            reason = (
                " ".join(fields)
                or f"the driver exited or did not reply within {REPLY_TIMEOUT_SECONDS} s"
            )
            raise DriverError(f"{reason} (see {self.log})")
        return {name: float(value) for name, value in (field.split("=") for field in fields)}

    def send_signal(self, number: signal.Signals) -> None:
        if self.process.returncode is None:
            os.killpg(self.process.pid, number)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)
        self.process.wait()

    def get_resident_bytes(self) -> int:
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")
