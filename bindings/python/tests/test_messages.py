import copy
import gc
import time

import pytest

import xamq

VALUES_OF_EVERY_TYPE = {
    "none": None,
    "bool": True,
    "byte": xamq.Byte(-128),
    "short": xamq.Short(-32768),
    "int": xamq.Int(2**31 - 1),
    "long": -(2**63),
    "float": xamq.Float(0.5),
    "double": 0.1,
    "char": xamq.Char(0xFFFF),
    "text": "café\0😀",
    "bytes": b"\xff\0\x01",
    "empty": b"",
}


@pytest.fixture
def send_and_receive(session):
    def send_and_receive(body, **headers):
        session.send("q", body, **headers)
        return session.consumer("q").receive()

    return send_and_receive


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("café\0😀", xamq.BodyKind.TEXT),
        ("", xamq.BodyKind.TEXT),
        (b"\0\xff", xamq.BodyKind.BYTES),
        (bytearray(b"ab"), xamq.BodyKind.BYTES),
        (memoryview(b"abcd")[::2], xamq.BodyKind.BYTES),
        (None, xamq.BodyKind.NONE),
        (VALUES_OF_EVERY_TYPE, xamq.BodyKind.MAP),
        ({}, xamq.BodyKind.MAP),
        (list(VALUES_OF_EVERY_TYPE.values()), xamq.BodyKind.STREAM),
    ],
)
def test_receive_preserves_body_and_kind(send_and_receive, body, kind):
    message = send_and_receive(body)
    assert (message.body, message.body_kind) == (body, kind)


def test_receive_preserves_property_types(send_and_receive):
    properties = send_and_receive("", properties=VALUES_OF_EVERY_TYPE).properties
    assert properties == VALUES_OF_EVERY_TYPE
    assert list(map(type, properties.values())) == list(map(type, VALUES_OF_EVERY_TYPE.values()))


def test_send_defaults_to_persistent_with_priority_4(send_and_receive):
    message = send_and_receive(b"")
    assert (message.persistent, message.priority, message.expiration) == (True, 4, None)
    assert (message.correlation_id, message.type, message.reply_to) == (None, None, None)
    assert (message.properties, message.delivery_count) == ({}, 1)


def test_receive_preserves_headers_id_and_timestamps(session):
    before = int(time.time())
    texts = {"correlation_id": "c", "type": "order", "reply_to": "topic://r"}
    durations = {"time_to_live": 3600, "delay": 0.002}
    stamp = session.send("q", "a", persistent=False, priority=9, **texts, **durations)
    message = session.consumer("q").receive()
    assert {name: getattr(message, name) for name in texts} == texts
    assert (message.persistent, message.priority, message.destination) == (False, 9, "queue://q")
    for name in ("id", "timestamp", "expiration", "delivery_time"):
        assert getattr(message, name) == getattr(stamp, name)
    assert stamp.timestamp >= before
    assert round(stamp.expiration - stamp.delivery_time, 3) == 3599.998


@pytest.mark.parametrize("body", [{"item": "tea"}, ["tea"]])
def test_text_rejects_map_and_stream_messages(session, body):
    session.send("q", body)
    with pytest.raises(xamq.BadCallError, match="body"):
        _ = session.consumer("q").receive().text


def test_zero_time_to_live_sets_expiration(session):
    assert session.send("q", "a", time_to_live=0).expiration is not None


def test_object_message_returns_serialized_bytes(send_and_receive):
    message = send_and_receive(b"\xac\xed", body_kind=xamq.BodyKind.OBJECT)
    assert (message.body, message.body_kind) == (b"\xac\xed", xamq.BodyKind.OBJECT)


def test_forward_preserves_message_id(session, send_and_receive):
    message = send_and_receive("a")
    session.forward("next", message)
    assert session.consumer("next").receive().id == message.id


def test_message_outlives_connection_and_repr_omits_body(connection, send_and_receive):
    message = send_and_receive("secret")
    connection.close()
    assert message.text == "secret"
    assert "secret" not in repr(message)


@pytest.mark.parametrize("body", [b"", b"\0\xff" * 100_000], ids=len)
def test_view_is_read_only_and_keeps_message_alive(connection, send_and_receive, body):
    view = send_and_receive(body).view[:]
    send_and_receive(bytes(len(body)))
    connection.close()
    gc.collect()
    assert (view == body, view.readonly) == (True, True)


def test_text_rejects_invalid_utf8(send_and_receive):
    with pytest.raises(UnicodeDecodeError):
        _ = send_and_receive(b"\xff").text


def test_copy_rejects_pointer_owners(connection, session, send_and_receive):
    for owner in (connection, session, send_and_receive("a"), connection.browse("q")):
        with pytest.raises(TypeError, match="cannot be copied"):
            copy.copy(owner)


@pytest.mark.parametrize(
    ("destination", "body", "headers", "error", "expected_text"),
    [
        ("q\0other", "a", {}, xamq.BadCallError, "NUL"),
        ("", "a", {}, xamq.BadCallError, "empty"),
        ("q", 5, {}, TypeError, "not int"),
        ("q", {"a": []}, {}, TypeError, "not list"),
        ("q", {"a": 2**63}, {}, xamq.BadCallError, "64 bits"),
        ("q", {"a": xamq.Byte(200)}, {}, xamq.BadCallError, "-128..=127"),
        ("q", "a", {"priority": 10}, xamq.BadCallError, "0..=9"),
        ("q", "a", {"priority": 2**32 + 4}, xamq.BadCallError, "priority"),
        ("q", "a", {"delay": -1}, xamq.BadCallError, "delay"),
        ("q", "a", {"time_to_live": float("nan")}, xamq.BadCallError, "time_to_live"),
        ("q", "a", {"colour": "red"}, TypeError, "colour"),
    ],
)
def test_send_rejects_invalid_arguments_without_enqueuing(
    session, browse_bodies, destination, body, headers, error, expected_text
):
    with pytest.raises(error, match=expected_text):
        session.send(destination, body, **headers)
    assert browse_bodies() == []
