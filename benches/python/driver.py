"""The driver for xamq's Python package and CLI. benches/harness/driver.py defines the protocol.

Both interfaces implement only the `burst` workload: commit a batch, then receive it.
"""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from urllib.parse import urlsplit

import xamq

COMMAND = os.environ["BENCH_COMMAND"]
QUEUE = "bench"

Step = Callable[[], None]


def create_python_step(url: str, batch: int, size_bytes: int, resources: ExitStack) -> Step:
    session = resources.enter_context(xamq.connect(url)).session()
    consumer = session.consumer(QUEUE)
    body = os.urandom(size_bytes)
    received = memoryview(bytearray(size_bytes))

    def run_step() -> None:
        with session.transaction():
            for n in range(batch):
                session.send(QUEUE, body, properties={"n": n})
        with session.transaction():
            for _ in range(batch):
                message = consumer.receive(timeout=30)
                if message is None:
                    raise RuntimeError(f"no message received from {QUEUE!r} within 30 s")
                # Copies the body like Java's readBytes, and raises if its size differs.
                received[:] = message.view

    return run_step


def create_cli_step(url: str, batch: int, size_bytes: int, resources: ExitStack) -> Step:
    lines = (os.urandom(size_bytes // 2).hex().encode() + b"\n") * batch

    def run_step() -> None:
        subprocess.run([COMMAND, "send", url, QUEUE], input=lines, stdout=sys.stderr, check=True)
        if subprocess.check_output([COMMAND, "receive", url, QUEUE, f"--count={batch}"]) != lines:
            raise RuntimeError(f"`xamq receive` did not print the {batch} lines that were sent")

    return run_step


def start_server(directory: str, url: str, resources: ExitStack) -> None:
    command = [COMMAND, "serve", directory, "--listen", url]
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    resources.callback(server.wait)
    resources.callback(server.terminate)
    address = urlsplit(url)
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex((address.hostname, address.port)) == 0:
                return
        time.sleep(0.01)
    raise RuntimeError(f"`xamq serve` exited with status {server.returncode} before listening")


def repeat_step(step: Step, batch: int, duration_ms: int) -> str:
    start, steps = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) * 1e3 < duration_ms or steps == 0:
        step()
        steps += 1
    return f"\tmessages={steps * batch}\tseconds={seconds}"


def main() -> None:
    create_step = {"python": create_python_step, "cli": create_cli_step}[sys.argv[1]]
    print("ok", flush=True)
    with ExitStack() as resources:
        for line in sys.stdin:
            verb, *pairs = line.rstrip("\n").split("\t")
            settings, metrics = dict(pair.split("=", 1) for pair in pairs), ""
            if verb == "open":
                url = settings["address"]
                if "listen" in settings:
                    start_server(url, settings["listen"], resources)
            elif verb == "prepare" and settings["workload"] == "burst":
                batch = int(settings.get("batch", 1))
                step = create_step(url, batch, int(settings.get("size", 1024)), resources)
            elif verb == "run":
                metrics = repeat_step(step, batch, int(settings["ms"]))
            elif verb == "close":
                resources.close()
            else:
                raise ValueError(f"unknown command {line!r}")
            print(f"ok{metrics}", flush=True)


if __name__ == "__main__":
    main()
