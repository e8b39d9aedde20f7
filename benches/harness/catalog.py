"""Defines each contender's driver command and its candidate tunings for a workload."""

import os
import sys

from .contender import OUTPUT_DIRECTORY, Contender, Program
from .driver import Settings


def create_jvm_program(provider: str, **settings: object) -> Program:
    # Class loading is timed, so the jars of `provider` come first. Classic's are first already.
    jars = (OUTPUT_DIRECTORY / "java/classpath").read_text().split(os.pathsep)
    xamq_jar = ["target/xamq.jar"] if provider == "xamq" else []
    class_path = [
        f"{OUTPUT_DIRECTORY}/java/classes",
        *xamq_jar,
        *sorted(jars, key=lambda jar: provider not in jar),
    ]
    command = [
        os.environ.get("BENCH_JAVA") or "java",
        "-XX:+UseParallelGC",
        "-Xms2g",
        "-Xmx8g",
        "-XX:+AlwaysPreTouch",
        "-XX:+UseTransparentHugePages",
        "--enable-native-access=ALL-UNNAMED",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
        f"-Djava.library.path={OUTPUT_DIRECTORY}/java/lib/linux-{os.uname().machine}",
        "-cp",
        os.pathsep.join(class_path),
        "io.xamq.bench.Driver",
    ]
    return Program(command, {"provider": provider, **settings}, is_jvm=True)


def create_native_program(store: str) -> Program:
    return Program([f"{OUTPUT_DIRECTORY}/{store}-driver"])


def create_python_program(interface: str) -> Program:
    return Program([sys.executable, "benches/python/driver.py", interface])


def list_classic_tunings(workload: Settings) -> list[Settings]:
    # Classic's checkpoint timer keeps running during SIGSTOP, so a short interval would trigger a
    # checkpoint in most rounds.
    required = {"checkpoint_ms": 60_000, "priorities": workload.get("priorities", 0)}
    if workload["workload"] in ("select", "browse"):
        required["page_size"] = workload["depth"]  # Classic scans only one page.
    if workload["workload"] == "transient":
        return [{"lazy_acks": 1, "inline_dispatch": 1}, {"lazy_acks": 1}]
    return [required, {**required, "inline_dispatch": 1, "async_dispatch": 1}]


def list_artemis_tunings(workload: Settings) -> list[Settings]:
    if workload["workload"] == "transient":
        return [{"lazy_acks": 1, "consumer_window_bytes": -1, "pool_threads": 4}]
    size = int(str(workload.get("size", 0)))
    if size > 100 << 10:
        return [{}, {"large_message_bytes": size + 4096}]
    required = {
        "async": {"confirmation_window_bytes": 1 << 20},
        "browse": {"consumer_window_bytes": -1},
        "move": {"consumer_window_bytes": -1},
    }.get(str(workload["workload"]), {})
    journals = [("NIO", 20_000), ("ASYNCIO", 20_000)]
    if "threads" not in workload:
        journals.append(("NIO", 0))  # A timeout of 0 disables the buffer and group commit.
    return [{**required, "journal": kind, "buffer_timeout_ns": ns} for kind, ns in journals]


def list_sqlite_tunings(workload: Settings) -> list[Settings]:
    sizes = (16384, 4096, 65536) if "batch" in workload else (4096, 2048)
    return [
        {"page_bytes": size, "checkpoint_pages": pages} for size in sizes for pages in (1000, 8000)
    ]


def list_disk_tunings(workload: Settings) -> list[Settings]:
    return [{"direct_block_bytes": size} for size in (4096, 512, 0)]


JAVA = Contender("xamq-java", create_jvm_program("xamq"))
CLASSIC = Contender("classic", create_jvm_program("classic"), list_classic_tunings)
ARTEMIS = Contender("artemis", create_jvm_program("artemis"), list_artemis_tunings)
C = Contender("xamq-c", create_native_program("xamq"))
SQLITE = Contender("sqlite", create_native_program("sqlite"), list_sqlite_tunings)
DISK = Contender("disk", create_native_program("disk"), list_disk_tunings)
PYTHON = Contender("xamq-python", create_python_program("python"))
COMMAND = Contender("xamq-cli", create_python_program("cli"))

JMS = (JAVA, CLASSIC, ARTEMIS)
