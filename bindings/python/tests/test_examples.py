import signal
import subprocess
import sys

import psycopg
import pytest

import xamq


@pytest.fixture(scope="module")
def postgres_environment(repository_root):
    """Starts a temporary PostgreSQL cluster, and yields its PG* environment variables."""
    command = [
        repository_root / "tests/support/postgres.sh",
        "sh",
        "-c",
        "env | grep ^PG | xargs; cat",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cluster:
        settings = cluster.stdout.readline().decode().split()
        assert settings, "postgres.sh printed no PG* variables: PostgreSQL did not start"
        yield dict(setting.split("=", 1) for setting in settings)


def test_hello_example_prints_received_text(repository_root, tmp_path):
    hello = [sys.executable, repository_root / "examples/python/hello.py"]
    assert subprocess.check_output(hello, cwd=tmp_path) == b"two coffees\n"


@pytest.mark.parametrize(
    ("step", "orders"),
    [
        ("queue-prepared", ["tea", "coffee"]),
        ("database-prepared", ["tea", "cake", "coffee"]),
        ("queue-committed", ["tea", "cake", "coffee"]),
    ],
)
def test_postgres_example_recovers_atomically_after_sigkill(
    repository_root, store_directory, postgres_environment, monkeypatch, step, orders
):
    def run_example(*arguments):
        example = repository_root / "examples/python/postgres_orders.py"
        return subprocess.run([sys.executable, example, store_directory, *arguments]).returncode

    for name, value in postgres_environment.items():
        monkeypatch.setenv(name, value)
    assert run_example("tea") == 0
    assert run_example("cake", "--kill-after", step) == -signal.SIGKILL
    assert run_example("coffee") == 0

    with xamq.connect(store_directory) as queue, psycopg.connect() as database:
        assert (queue.xa_recover(), database.tpc_recover()) == ([], [])
        rows = dict(database.execute("DELETE FROM orders RETURNING id, item").fetchall())
        messages = {message.correlation_id: message.body for message in queue.browse("orders")}
    assert messages == rows
    assert list(messages.values()) == orders
