import faulthandler
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import xamq


@pytest.fixture(autouse=True)
def _abort_on_timeout():
    faulthandler.dump_traceback_later(120, exit=True, file=sys.__stderr__)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.fixture(scope="session")
def repository_root():
    return Path(__file__).parents[3]


@pytest.fixture
def store_directory(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def connection(store_directory):
    with xamq.connect(store_directory) as connection:
        yield connection


@pytest.fixture
def session(connection):
    return connection.session()


@pytest.fixture
def browse_bodies(connection):
    """Returns a function that lists the bodies of the deliverable messages in a queue."""
    return lambda queue="q": [message.body for message in connection.browse(queue)]


@pytest.fixture
def spawn_python(store_directory):
    """Returns a function that runs `code` in a subprocess with a `connection` and a `session`."""

    def spawn_python(code):
        preamble = "import sys, xamq; connection = xamq.connect(sys.argv[1])\n"
        program = f"{preamble}session = connection.session()\n{textwrap.dedent(code)}"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [sys.executable, "-c", program, store_directory], text=True, **pipes
        )

    return spawn_python
