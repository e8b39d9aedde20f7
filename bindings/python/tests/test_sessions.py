import gc
import pickle
import signal

import pytest

import xamq


def test_transaction_commits_on_block_exit(session, browse_bodies):
    with session.transaction():
        session.send("q", "text")
        assert session.in_transaction
        assert browse_bodies() == []
    assert browse_bodies() == ["text"]


def test_transaction_rolls_back_sends_and_receives_on_exception(session, browse_bodies):
    def move_and_fail():
        with session.transaction():
            session.send("out", session.consumer("q").receive().body)
            raise KeyError

    session.send("q", "a")
    with pytest.raises(KeyError):
        move_and_fail()
    assert (browse_bodies("q"), browse_bodies("out")) == (["a"], [])


def test_sigkill_preserves_only_committed_sends(spawn_python, store_directory):
    child = spawn_python("""
        import os
        session.send("q", "committed")
        session.begin()
        session.send("q", "open")
        os.kill(os.getpid(), 9)
    """)
    child.communicate()
    assert child.returncode == -signal.SIGKILL
    assert [message.body for message in xamq.connect(store_directory).browse("q")] == ["committed"]


def test_recover_increments_delivery_count_and_put_back_does_not(connection, browse_bodies):
    with connection.session(xamq.Mode.CLIENT_ACKNOWLEDGE) as session:
        session.send("q", "a")
        consumer = session.consumer("q")
        consumer.receive()
        session.put_back()
        assert consumer.receive().delivery_count == 1
        session.recover()
        assert consumer.receive().delivery_count == 2
        session.acknowledge()
    assert browse_bodies() == []


def test_receive_available_returns_at_most_limit_messages(session):
    for body in "abc":
        session.send("q", body)
    consumer = session.consumer("q")
    pages = [consumer.receive_available(2) for _ in range(3)]
    assert [[message.body for message in page] for page in pages] == [["a", "b"], ["c"], []]


def test_connect_authenticates_with_listening_store(monkeypatch):
    monkeypatch.setenv("QUEUE_PASSWORD", "right")
    login = "listen_user=clerk&listen_password_env=QUEUE_PASSWORD"
    with xamq.connect(f"mem:host?listen=tcp://127.0.0.1:0&{login}") as host:
        url = f"tcp://{host.listen_address}"
        with pytest.raises(xamq.RefusedError) as raised:
            xamq.connect(url, user="clerk", password="wrong")
        assert raised.value.cause == xamq.Cause.DENIED
        with xamq.connect(url, user="clerk", password="right") as client:
            client.session().send("q", "a")
        assert host.purge("q") == 1


def test_consumer_applies_selector_no_local_and_shared_options(session):
    def create_subscriber(**options):
        return session.consumer("topic://t", **options)

    selective, no_local = create_subscriber(selector="rush"), create_subscriber(no_local=True)
    first, second = (create_subscriber(subscription="s", shared=True) for _ in range(2))
    session.send("topic://t", "slow")
    session.send("topic://t", "fast", properties={"rush": True})
    assert [message.body for message in selective.messages(timeout=0)] == ["fast"]
    assert no_local.receive(timeout=0) is None
    assert (first.receive().body, second.receive().body) == ("slow", "fast")


def test_durable_subscription_survives_connection_close(store_directory):
    options = {"subscription": "s", "durable": True}
    with xamq.connect(store_directory, client_id="me") as connection:
        connection.session().consumer("topic://t", **options).close()
        connection.session().send("topic://t", "a")
    with xamq.connect(store_directory, client_id="me") as connection:
        assert connection.client_id == "me"
        with connection.session().consumer("topic://t", **options) as consumer:
            assert consumer.receive().body == "a"
        connection.unsubscribe("s")
        assert "subscription://me/s" not in connection.statistics().destinations


@pytest.mark.parametrize("kind", ["temporary_queue", "temporary_topic"])
def test_temporary_destination_accepts_sends_until_deleted(connection, session, kind):
    name = getattr(connection, kind)()
    with session.consumer(name) as consumer:
        session.send(name, "a")
        assert consumer.receive().body == "a"
    connection.delete_temporary(name)
    with pytest.raises(xamq.BadCallError):
        session.send(name, "late")


def test_send_async_completes_future_with_stamp_or_error(session, browse_bodies):
    sent = [session.send_async("q", str(number)) for number in range(3)]
    failed = session.send_async("temp-queue://gone", "a")
    assert isinstance(failed.exception(), xamq.BadCallError)
    assert browse_bodies() == ["0", "1", "2"]
    assert sent[0].result().id == session.consumer("q").receive().id


def test_interpreter_exit_completes_pending_async_sends(spawn_python, store_directory):
    child = spawn_python('for number in range(500): session.send_async("q", "a")')
    assert (child.communicate(), child.returncode) == (("", ""), 0)
    assert xamq.connect(store_directory).purge("q") == 500


def test_consumer_keeps_session_and_connection_alive_until_collected():
    session = xamq.connect("mem:collected").session()
    consumer = session.consumer("q")
    session.send("q", "a")
    session.send("q", "b")
    del session
    gc.collect()
    assert consumer.receive().body == "a"
    del consumer
    assert list(xamq.connect("mem:collected").browse("q")) == []


def test_inherited_session_raises_closed_error_after_fork(spawn_python):
    child = spawn_python("""
        import os
        if os.fork() == 0:
            try:
                session.send("q", "child")
            except xamq.ClosedError as error:
                sys.exit(str(error))
        os.wait()
        session.send("q", "parent")
        print([message.body for message in connection.browse("q")])
    """)
    output, errors = child.communicate()
    assert output == "['parent']\n"
    assert "inherited through fork" in errors


def test_pickle_preserves_error_cause(session):
    with pytest.raises(xamq.BadCallError) as raised:
        session.consumer("q", selector="price >")
    assert pickle.loads(pickle.dumps(raised.value)).cause == xamq.Cause.INVALID_SELECTOR


def test_connect_does_not_parse_path_object_as_url(tmp_path):
    path = tmp_path / "a b?c=%41#d"
    xamq.connect(path).close()
    assert list(tmp_path.iterdir()) == [path]
