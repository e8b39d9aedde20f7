"""Checks every code snippet of README.md and docs/, except those listed in `OTHER_TESTS`.

Each C, Python or Rust snippet runs in its own empty directory. A fragment is inserted into the
template for its language, which defines `connection` and `session`. A snippet is only compiled
(Python: type-checked) if its fence has the `no_run` attribute, or if it contains a network URL or
an absolute path, which the test does not own.
"""

import os
import re
import shlex
import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path

import pytest

import xamq

ROOT = Path(__file__).parents[2]
LIBRARY_DIRECTORY = Path(os.environ["XAMQ_LIBRARY"]).parent
FENCE = re.compile(r"^ *```(\w*)([^\n]*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
EXTERNAL_RESOURCE = re.compile(r'tcp://|ssl://|listen=|"/|"file:/')
# The tests that check the remaining snippets, keyed by language or by (page, language).
OTHER_TESTS = {
    "console": "tests/cli/manual.rs",
    ("tutorial.md", "python"): "test_tutorial.py",
    ("java.md", "java"): "DocumentationTest.java",
    ("spring.md", "java"): "ManualTest.java",
    ("spring.md", "properties"): "ManualTest.java",
    ("spring.md", "xml"): "ManualTest.java",
}

C_TEMPLATE = """
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xamq.h>

mq_connection *connection;
mq_session *session;
mq_error *error;

void must(int32_t status) {
  if (status != MQ_OK) fprintf(stderr, "%d: %s\\n", status, mq_error_message(error)), exit(1);
}

int main(void) {
  must(mq_connect("./data", &connection, &error));
  must(mq_session_open(connection, MQ_AUTO_ACKNOWLEDGE, &session, &error));
  must(mq_send(session, "orders", "waiting", 7, NULL, &error));
  {
SNIPPET
  }
  must(mq_error_status(error));
}
"""
PYTHON_TEMPLATE = """
import xamq

connection = xamq.connect("./data")
session = connection.session()
session.send("orders", "waiting")
SNIPPET
"""
RUST_TEMPLATE = """
#![allow(unused)]
use std::time::Duration;
use xamq::{xa::*, *};

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let connection = Connection::connect("./data")?;
    let session = connection.session(Mode::AutoAcknowledge)?;
    let orders: Destination = "orders".parse()?;
    session.send(&orders, &Draft::text("waiting"))?;
    {
SNIPPET
    }
    Ok(())
}
"""


def list_snippets():
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        text = page.read_text()
        for fence in FENCE.finditer(text):
            language, attributes, code = fence.groups()
            if language == "text" or OTHER_TESTS.keys() & {language, (page.name, language)}:
                continue
            should_run = "no_run" not in attributes and not EXTERNAL_RESOURCE.search(code)
            line = text.count("\n", 0, fence.start()) + 1
            yield pytest.param(
                language, textwrap.dedent(code), should_run, id=f"{page.name}:{line}"
            )


def write_source(file_name, code, program_marker, template):
    """Writes `code` to `file_name`, wrapped in `template` unless it contains `program_marker`."""
    Path(file_name).write_text(
        code if program_marker in code else template.replace("SNIPPET", code)
    )
    return file_name


def build_c_commands(code):
    source = write_source("snippet.c", code, "main(", C_TEMPLATE)
    warning_flags = ["-std=c99", "-Wall", "-Wextra", "-Werror"]
    link_flags = [
        f"-I{ROOT}/include",
        f"-L{LIBRARY_DIRECTORY}",
        "-lxamq",
        f"-Wl,-rpath,{LIBRARY_DIRECTORY}",
    ]
    return ["cc", *warning_flags, source, *link_flags, "-o", "snippet"], ["./snippet"]


def build_python_commands(code):
    source = write_source("snippet.py", code, "import xamq", PYTHON_TEMPLATE)
    mypy = [sys.executable, "-m", "mypy", f"--cache-dir={ROOT}/target/mypy-snippets", source]
    return mypy, [sys.executable, source]


def build_rust_commands(code):
    source = write_source("snippet.rs", code, "fn main(", RUST_TEMPLATE)
    link_flags = [
        f"--extern=xamq={LIBRARY_DIRECTORY}/libxamq.rlib",
        f"-Ldependency={LIBRARY_DIRECTORY}/deps",
    ]
    return ["rustc", "--edition=2024", "-Dwarnings", source, *link_flags], ["./snippet"]


def check_selector(code):
    with xamq.connect("mem:selector") as connection:
        connection.session().consumer("orders", selector=code)


def check_maven_dependency(code):
    """Asserts that the standalone Maven test project declares the dependency `code`."""
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
    project = (ROOT / "bindings/java/src/test/project/pom.xml").read_text()
    assert "".join(code.split()) in "".join(project.replace("${xamq.version}", version).split())


def check_make_commands(code):
    """Runs each make command in `code` with --dry-run, because `make test` would recurse."""
    for command in re.split(r"\n|&&", code):
        words = shlex.split(command, comments=True)
        if words and words[0] not in ("git", "cd"):
            assert words[0] == "make", (
                f"{words[0]!r} belongs in a `console` block; `sh` is for make"
            )
            subprocess.check_output([*words, "--dry-run"], cwd=ROOT)


COMMAND_BUILDERS = {
    "c": build_c_commands,
    "python": build_python_commands,
    "rust": build_rust_commands,
}
CHECKERS = {"sql": check_selector, "xml": check_maven_dependency, "sh": check_make_commands}


@pytest.mark.parametrize(("language", "code", "should_run"), list(list_snippets()))
def test_snippet_compiles_and_runs(language, code, should_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if language in CHECKERS:
        return CHECKERS[language](code)
    assert language in COMMAND_BUILDERS, f"no test checks snippets in the language {language!r}"
    build_command, run_command = COMMAND_BUILDERS[language](code)
    assert subprocess.run(build_command).returncode == 0
    if should_run:
        assert subprocess.run(run_command, timeout=60).returncode == 0
