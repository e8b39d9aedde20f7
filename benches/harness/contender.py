"""`Contender`: a store under test, its driver processes and its data directory."""

import os
import shutil
import signal
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from .driver import Driver, Metrics, Settings

OUTPUT_DIRECTORY = Path("target/bench")


@dataclass(frozen=True)
class Program:
    """A driver's command line, and the settings of its `open` command."""

    command: Sequence[str]
    settings: Settings = field(default_factory=dict)
    is_jvm: bool = False


@dataclass(eq=False)
class Contender:
    """A store under test. Outside `resume`, SIGSTOP keeps it from slowing other contenders."""

    name: str
    store: Program
    tunings: Callable[[Settings], Sequence[Settings]] = lambda workload: [{}]
    """Returns the candidate store settings for a workload, the expected fastest first."""
    client: Program | None = None
    """If set, the driver that runs the workloads and connects to `store` over TCP."""
    drivers: list[Driver] = field(default_factory=list, init=False)
    started: ClassVar[set["Contender"]] = set()

    @property
    def directory(self) -> Path:
        return (
            Path(os.environ.get("BENCH_DIR") or OUTPUT_DIRECTORY).resolve()
            / "bench-stores"
            / self.name
        )

    @property
    def programs(self) -> list[Program]:
        return [self.store, self.client] if self.client else [self.store]

    @property
    def is_running(self) -> bool:
        return bool(self.drivers) and all(d.process.returncode is None for d in self.drivers)

    def with_command_prefix(self, *prefix: str) -> "Contender":
        """Returns a copy whose store command is prefixed with the command line `prefix`."""
        return replace(self, store=replace(self.store, command=[*prefix, *self.store.command]))

    def restart(self) -> None:
        self.kill()
        self.started.add(self)
        for program in self.programs:
            self.drivers.append(Driver(program.command, OUTPUT_DIRECTORY / f"{self.name}.log"))

    @contextmanager
    def resume(self) -> Iterator[None]:
        if not self.is_running:
            self.restart()
        self._signal_drivers(signal.SIGCONT)
        try:
            yield
        finally:
            self._signal_drivers(signal.SIGSTOP)

    def _signal_drivers(self, number: signal.Signals) -> None:
        for driver in self.drivers:
            driver.send_signal(number)

    def open(self, tuning: Settings) -> None:
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        settings = {**self.store.settings, **tuning, "address": self.directory}
        if self.client is None:
            self.drivers[0].send_command("open", settings)
            return
        with socket.create_server(("127.0.0.1", 0)) as probe:
            url = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
        self.drivers[0].send_command("open", {**settings, "listen": url})
        self.drivers[1].send_command("open", {**self.client.settings, "address": url})

    def prepare(self, workload: Settings) -> None:
        self.drivers[-1].send_command("prepare", workload)

    def run(self, **limits: int) -> Metrics:
        metrics = self.drivers[-1].send_command("run", limits)
        return {**metrics, "rate": metrics["messages"] / metrics["seconds"]}

    def get_compile_time_ms(self) -> float:
        pairs = zip(self.programs, self.drivers, strict=True)
        return sum(
            driver.send_command("compiled")["ms"] for program, driver in pairs if program.is_jvm
        )

    def close(self) -> None:
        for driver in reversed(self.drivers):
            driver.send_command("close")

    def kill(self) -> None:
        while self.drivers:
            self.drivers.pop().kill()

    def kill_and_delete(self) -> None:
        self.kill()
        self.delete_store()

    def delete_store(self) -> None:
        """Deletes the store and syncs, so that the deletion does not slow the next round."""
        shutil.rmtree(self.directory, ignore_errors=True)
        os.sync()

    def evict_page_cache(self) -> None:
        """Drops the store's files from the page cache."""
        os.sync()
        for path in filter(Path.is_file, self.directory.rglob("*")):
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def get_disk_bytes(self) -> int:
        total = 0
        for path in self.directory.rglob("*"):
            with suppress(FileNotFoundError):  # The running store may delete `path`.
                total += path.stat().st_blocks * 512
        return total
