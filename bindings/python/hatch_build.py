"""Hatch build hook that compiles libxamq.so with Cargo and adds it to the wheel."""

import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class LibraryHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["tag"] = f"py3-none-{platform}"
        build_data["pure_python"] = False
        build_data["force_include"][build_library(Path(self.root).parents[1])] = "xamq/libxamq.so"


def build_library(crate_directory: Path) -> str:
    """Builds the crate in `crate_directory`, and returns the path of libxamq.so."""
    if not shutil.which("cargo"):
        raise SystemExit("`cargo` is not in PATH; xamq needs Rust 1.95 or later: https://rustup.rs")
    command = ["cargo", "build", "--locked", "--lib", "--all-features"]
    if os.environ.get("XAMQ_PROFILE") != "debug":
        command.append("--release")
    command.append("--message-format=json-render-diagnostics")
    reports = map(json.loads, subprocess.check_output(command, cwd=crate_directory).splitlines())
    files: list[str] = [name for report in reports for name in report.get("filenames", [])]
    return next(name for name in files if name.endswith("/libxamq.so"))
