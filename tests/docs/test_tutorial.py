"""Follows docs/tutorial.md from top to bottom in one directory, and compares the output."""

import os
import re
import subprocess
import sys
from pathlib import Path

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"
# The word after the language is a Python program's file name.
FENCE = re.compile(r"^```(python|console) (\S+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def test_tutorial_commands_print_the_documented_output(tmp_path):
    directories = [Path(os.environ["XAMQ_LIBRARY"]).parent, Path(sys.executable).parent]
    search_path = os.pathsep.join([*map(str, directories), os.environ["PATH"]])
    environment = {**os.environ, "PATH": search_path}
    command_count = 0
    for language, file_name, code in FENCE.findall(TUTORIAL.read_text()):
        if language == "python":
            (tmp_path / file_name).write_text(code)
            continue
        for step in re.split(r"^\$ ", code, flags=re.MULTILINE)[1:]:
            command, expected_output = step.split("\n", 1)
            output = subprocess.check_output(
                command, shell=True, cwd=tmp_path, env=environment, text=True, timeout=60
            )
            assert output == expected_output, command
            command_count += 1
    assert command_count == TUTORIAL.read_text().count("\n$ ") > 0
