import asyncio
import select
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import xamq


def test_receive_returns_none_on_timeout(session):
    assert session.consumer("q").receive(timeout=0.01) is None


def test_iteration_blocks_for_messages_until_close(connection, session, browse_bodies):
    def echo_messages():
        for message in consumer:
            echo_session.send("echoes", message.body)

    echo_session = connection.session()
    consumer, echoes = echo_session.consumer("q"), session.consumer("echoes")
    with ThreadPoolExecutor() as pool:
        echoing = pool.submit(echo_messages)
        for number in range(50):
            session.send("q", str(number))
            assert echoes.receive().body == str(number)
        consumer.close()
        assert echoing.result() is None
    with pytest.raises(xamq.ClosedError):
        consumer.receive()


def test_sigint_interrupts_receive_without_closing_consumer(spawn_python):
    child = spawn_python("""
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        consumer = session.consumer("q")
        try:
            threading.Timer(0.1, print, ["blocked"], {"flush": True}).start()
            consumer.receive()
        except KeyboardInterrupt:
            session.send("q", "interrupted")
            print(consumer.receive().body)
    """)
    assert child.stdout.readline() == "blocked\n"
    child.send_signal(signal.SIGINT)
    assert child.communicate() == ("interrupted\n", "")


def test_interpreter_exits_while_daemon_thread_receives(spawn_python):
    child = spawn_python("""
        import threading, time
        threading.Thread(target=list, args=[session.consumer("q")], daemon=True).start()
        time.sleep(0.05)
    """)
    assert (child.communicate(), child.returncode) == (("", ""), 0)


def test_cancelled_receive_async_consumes_no_message(session):
    async def receive_after_cancellation():
        consumer = session.consumer("q")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(consumer.receive_async(), 0.01)
        asyncio.get_running_loop().call_soon(session.send, "q", "a")
        return await consumer.receive_async()

    assert asyncio.run(receive_after_cancellation()).body == "a"


def test_stop_pauses_delivery_until_start(connection, session):
    consumer = session.consumer("q")
    session.send("q", "a")
    connection.stop()
    assert consumer.receive(timeout=0) is None
    connection.start()
    assert consumer.receive().body == "a"


def test_connection_descriptor_becomes_readable_on_close(connection):
    connection.check()
    assert select.select([connection], [], [], 0)[0] == []
    connection.close()
    assert select.select([connection], [], [])[0] == [connection]
    with pytest.raises(xamq.ClosedError):
        connection.check()
