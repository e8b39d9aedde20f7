import pytest

import xamq

XID = xamq.Xid(1, b"\x01\x00\xff", b"\x02")


def test_xid_round_trips_through_text():
    assert str(XID) == "1:0100ff:02"
    assert xamq.Xid.parse(str(XID)) == XID


def test_prepared_branch_commits_after_store_reopens(store_directory):
    with xamq.connect(store_directory) as connection:
        session = connection.session(xamq.Mode.XA_ONLY)
        with session.branch(XID):
            assert session.active_branch == XID
            session.send("q", "a")
        assert session.active_branch is None
        assert connection.xa_prepare(XID)
    with xamq.connect(store_directory) as connection:
        assert connection.xa_recover() == [XID]
        connection.xa_commit(XID)
        assert connection.purge("q") == 1


def test_one_phase_commit_includes_resumed_and_joined_sends(connection, session, browse_bodies):
    session.xa_start(XID)
    session.xa_end(XID, xamq.End.SUSPEND)
    for start in (xamq.Start.RESUME, xamq.Start.JOIN):
        with session.branch(XID, start):
            session.send("q", start.name)
    connection.xa_commit(XID, one_phase=True)
    assert browse_bodies() == ["RESUME", "JOIN"]


def test_prepare_of_empty_branch_votes_read_only(connection, session):
    with session.branch(XID):
        pass
    assert not connection.xa_prepare(XID)


def test_exception_in_block_marks_branch_rollback_only(connection, session):
    with pytest.raises(KeyError), session.branch(XID):
        raise KeyError
    with pytest.raises(xamq.XaError) as raised:
        connection.xa_prepare(XID)
    assert raised.value.code == xamq.XaCode.XA_RBROLLBACK


def test_xa_start_rejects_oversized_gtrid(session):
    with pytest.raises(xamq.XaError, match="gtrid") as raised:
        session.xa_start(xamq.Xid(1, bytes(200)))
    assert raised.value.code == xamq.XaCode.XAER_INVAL


def test_xa_timeout_none_restores_default(session):
    session.xa_timeout = 1.5
    assert session.xa_timeout == 1.5
    session.xa_timeout = None
    assert session.xa_timeout == 300


def test_resource_manager_identifies_store(connection, store_directory):
    assert xamq.connect(store_directory).resource_manager == connection.resource_manager
    assert xamq.connect("mem:other").resource_manager != connection.resource_manager


def test_heuristically_completed_branch_is_reported_until_forget(
    connection, session, browse_bodies
):
    session.send("in", "a")
    with session.branch(XID):
        session.send("q", session.consumer("in").receive().body)
    connection.xa_prepare(XID)
    [branch] = connection.branches()
    assert (branch.xid, branch.forced) == (XID, None)
    assert (branch.sends, branch.receives) == ({"queue://q": 1}, {"queue://in": 1})

    connection.xa_force(XID, xamq.Outcome.ROLLBACK)
    assert (browse_bodies("in"), connection.branches()[0].forced) == (["a"], xamq.Outcome.ROLLBACK)
    with pytest.raises(xamq.XaError) as raised:
        connection.xa_rollback(XID)
    assert raised.value.code == xamq.XaCode.XA_HEURRB
    connection.xa_forget(XID)
    assert connection.xa_recover() == []
