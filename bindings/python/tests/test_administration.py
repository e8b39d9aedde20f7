import logging

import xamq


def test_statistics_report_queue_counters_and_disk_usage(connection, session):
    stamp = session.send("q", "now")
    session.send("q", "later", delay=3600)
    statistics = connection.statistics()
    queue = statistics.destinations["queue://q"]
    assert (queue.depth, queue.delayed, queue.enqueued, queue.topic) == (2, 1, 2, None)
    assert queue.oldest_timestamp == stamp.timestamp
    assert statistics.disk_total_bytes > statistics.disk_queued_bytes > 0


def test_contents_purge_and_delete_include_delayed_messages(connection, session, browse_bodies):
    session.send("q", "later", delay=3600)
    assert ([message.body for message in connection.contents("q")], browse_bodies()) == (
        ["later"],
        [],
    )
    assert connection.purge("q") == 1
    connection.delete("q")
    assert connection.statistics().destinations == {}


def test_backup_creates_openable_store(connection, session, tmp_path):
    session.send("q", "a")
    connection.backup(tmp_path / "copy")
    assert xamq.connect(tmp_path / "copy").purge("q") == 1


def test_log_to_forwards_records_until_disabled(connection, session, caplog):
    def commit_heuristically(xid):
        with session.branch(xid):
            session.send("q", "a")
        connection.xa_prepare(xid)
        connection.xa_force(xid, xamq.Outcome.COMMIT)

    xamq.log_to(logging.getLogger("queue"))
    commit_heuristically(xamq.Xid(1, b"\x01"))
    xamq.log_to(None)
    commit_heuristically(xamq.Xid(1, b"\x02"))
    [(name, level, line)] = caplog.record_tuples
    assert (name, level) == ("queue", logging.WARNING)
    assert "1:01:" in line
