"""Commits a PostgreSQL row and a message together, and recovers after a kill.

The program is its own transaction manager and needs no decision log: the database prepares last
and commits last, so a transaction is committed if and only if the database prepared it.

The PG* environment variables select the database, which needs max_prepared_transactions > 0.
"""

import argparse
import os
import signal
import uuid
from collections.abc import Callable

import psycopg

import xamq

# Distinguishes this program's Xids from those of other transaction managers.
FORMAT_ID = 0x4F52_4452
STEPS = ["queue-prepared", "database-prepared", "queue-committed"]


def place_order(
    queue: xamq.Connection,
    database: psycopg.Connection,
    item: str,
    after_step: Callable[[str], None],
) -> None:
    order_id = uuid.uuid4().hex
    xid = xamq.Xid(FORMAT_ID, order_id.encode())

    database.tpc_begin(database.xid(FORMAT_ID, order_id, "database"))
    database.execute("INSERT INTO orders VALUES (%s, %s)", [order_id, item])
    with queue.session() as session, session.branch(xid):
        session.send("orders", item, correlation_id=order_id)

    queue.xa_prepare(xid)
    after_step("queue-prepared")
    database.tpc_prepare()
    after_step("database-prepared")
    queue.xa_commit(xid)
    after_step("queue-committed")
    database.tpc_commit()


def recover_branches(queue: xamq.Connection, database: psycopg.Connection) -> None:
    prepared_in_database = {
        xid.gtrid: xid
        for xid in database.tpc_recover()
        if xid.format_id == FORMAT_ID and xid.database == database.info.dbname
    }
    for branch in queue.xa_recover():
        if branch.format_id != FORMAT_ID:
            continue
        if branch.gtrid.decode() in prepared_in_database:
            queue.xa_commit(branch)
        else:
            queue.xa_rollback(branch)
    for xid in prepared_in_database.values():
        database.tpc_commit(xid)


def main() -> None:
    parser = argparse.ArgumentParser(description="Recovers in-doubt branches, then orders items.")
    parser.add_argument("url", help="the store's directory")
    parser.add_argument("items", nargs="*", help="the items to order")
    parser.add_argument("--kill-after", choices=STEPS, help="raise SIGKILL after this commit step")
    arguments = parser.parse_args()

    def kill_if_requested(step: str) -> None:
        if step == arguments.kill_after:
            os.kill(os.getpid(), signal.SIGKILL)

    with xamq.connect(arguments.url) as queue, psycopg.connect() as database:
        # Waits until the database session of an earlier run has ended, including any prepare in
        # progress.
        database.execute("SELECT pg_advisory_lock(%s)", [FORMAT_ID])
        database.execute("CREATE TABLE IF NOT EXISTS orders (id text PRIMARY KEY, item text)")
        database.commit()
        recover_branches(queue, database)
        for item in arguments.items:
            place_order(queue, database, item, kill_if_requested)


if __name__ == "__main__":
    main()
