"""Each argument error names the parameter, the value and the expectation."""

import enum
import logging
import pickle
from decimal import Decimal
from fractions import Fraction
from types import MappingProxyType

import pytest

import xamq

XID = xamq.Xid(1, b"g")
SECRET = "secret"


class IndexOnly:
    """An integer that is not a subclass of `int`, like those of NumPy."""

    def __index__(self):
        return 1


class Name(enum.StrEnum):
    QUEUE = "q"


@pytest.fixture
def evaluate_call(connection, session):
    """Returns a function that evaluates the expression `call`, with `value` in scope."""
    scope = globals() | {"connection": connection, "session": session, "logging": logging}
    scope["consumer"] = session.consumer("in")
    return lambda call, value=None: eval(call, scope | {"value": value})


STRING_CALLS = [
    *((f"session.{name}(value, 'a')", "destination") for name in ("send", "send_async")),
    *(
        (f"session.send('q', 'a', {name}=value)", name)
        for name in ("correlation_id", "type", "reply_to")
    ),
    *((f"session.consumer('q', {name}=value)", name) for name in ("selector", "subscription")),
    *(
        (f"connection.{name}(value)", "destination")
        for name in ("delete_temporary", "contents", "purge", "delete")
    ),
    *((f"xamq.connect('mem:arguments', {name}=value)", name) for name in ("user", "client_id")),
    ("xamq.connect(value)", "url"),
    ("session.consumer(value)", "source"),
    ("connection.unsubscribe(value)", "name"),
    ("connection.browse(value)", "queue"),
    ("connection.browse('q', value)", "selector"),
    ("connection.backup(value)", "directory"),
    ("xamq.Xid.parse(value)", "text"),
]
BOOLEAN_CALLS = [
    ("session.send('q', 'a', persistent=value)", "persistent"),
    ("connection.xa_commit(XID, one_phase=value)", "one_phase"),
    *(
        (f"session.consumer('q', {name}=value)", name)
        for name in ("durable", "shared", "no_local", "provisional")
    ),
]
DURATION_CALLS = [
    ("session.send('q', 'a', time_to_live=value)", "time_to_live"),
    ("session.send('q', 'a', delay=value)", "delay"),
    ("setattr(session, 'xa_timeout', value)", "xa_timeout"),
    ("consumer.receive(value)", "timeout"),
    ("next(consumer.messages(value), None)", "timeout"),
]
INTEGER_CALLS = [
    ("session.send('q', 'a', priority=value)", "priority"),
    ("consumer.receive_available(value)", "limit"),
    ("session.xa_start((value, b'g', b''))", "xid.format_id"),
]
ENUM_CALLS = [
    ("connection.session(value)", "mode"),
    ("session.send('q', b'a', body_kind=value)", "body_kind"),
]
XA_ENUM_CALLS = [
    ("session.xa_start(XID, value)", "start"),
    ("session.xa_end(XID, value)", "end"),
    ("connection.xa_force(XID, value)", "outcome"),
]
XID_CALLS = [
    *((f"session.xa_{name}(value)", "xid") for name in ("start", "end")),
    *(
        (f"connection.xa_{name}(value)", "xid")
        for name in ("prepare", "commit", "rollback", "forget")
    ),
]


@pytest.mark.parametrize(
    ("call", "parameter", "expected", "value", "actual"),
    [
        (call, parameter, expected, value, actual)
        for calls, expected, cases in [
            (STRING_CALLS, "str", [(5, "int (5)"), ([SECRET], "list"), (b"q", "bytes")]),
            (BOOLEAN_CALLS, "bool", [("false", "str ('false')"), (None, "NoneType")]),
            (DURATION_CALLS, "a number of seconds", [("1", "str ('1')"), ("", "str ('')")]),
            (INTEGER_CALLS, "an int", [("7", "str ('7')"), (1.5, "float (1.5)")]),
            (ENUM_CALLS + XA_ENUM_CALLS, "a member of", [("x", "str ('x')")]),
            (
                XID_CALLS,
                "an xamq.Xid",
                [("x", "str ('x')"), ("abc", "str ('abc')"), ((1,), "tuple")],
            ),
            ([("session.xa_start((1, value, b''))", "xid.gtrid")], "bytes", [("g", "str ('g')")]),
            (
                [("session.send('q', {value: 1})", "body key")],
                "str",
                [(1, "int (1)"), (None, "NoneType")],
            ),
            ([("xamq.log_to(value)", "logger")], "a logging.Logger", [("x", "str ('x')")]),
        ]
        for call, parameter in calls
        for value, actual in cases
    ],
)
def test_call_rejects_wrong_type(evaluate_call, call, parameter, expected, value, actual):
    with pytest.raises(TypeError) as raised:
        evaluate_call(call, value)
    assert str(raised.value).startswith(f"`{parameter}` must be {expected}")
    assert str(raised.value).endswith(f", not {actual}")


@pytest.mark.parametrize(
    ("call", "parameter", "value", "error"),
    [
        *((*case, 2**40, xamq.BadCallError) for case in INTEGER_CALLS + ENUM_CALLS + BOOLEAN_CALLS),
        *((*case, 2**40, xamq.XaError) for case in XA_ENUM_CALLS),
        *(
            ("consumer.receive_available(value)", "limit", limit, xamq.BadCallError)
            for limit in (-1, 0)
        ),
    ],
)
def test_call_rejects_out_of_range_integer(evaluate_call, call, parameter, value, error):
    with pytest.raises(error, match=f"^`{parameter}` must be .*, got {value}$"):
        evaluate_call(call, value)


@pytest.mark.parametrize(
    ("call", "error", "expected_text"),
    [
        ("session.send('q', 300)", TypeError, "`body` must be"),
        ("session.send('q', [1, [SECRET]])", TypeError, "`body[1]` must be"),
        ("session.send('q', '', properties=[SECRET])", TypeError, "`properties` must be a mapping"),
        ("session.forward('q', SECRET)", TypeError, "`message` must be an xamq.Message"),
        ("xamq.connect('mem:arguments', password=300)", TypeError, "`password` must be str"),
        ("xamq.Char(SECRET)", TypeError, "integer UTF-16 code unit"),
        ("xamq.Char('300')", TypeError, "integer UTF-16 code unit"),
        ("xamq.Byte(SECRET)", TypeError, "`Byte(value)` must be convertible to int"),
        ("xamq.Float(SECRET)", TypeError, "`Float(value)` must be convertible to float"),
        (
            "session.send('q', {'a': xamq.Byte(300)})",
            xamq.BadCallError,
            "`body['a']` must fit in 8 bits",
        ),
        (
            "session.send('q', [xamq.Char(-300)])",
            xamq.BadCallError,
            "`body[0]` must fit in 16 bits (0..=",
        ),
        (
            "session.send('q', '', properties={'a': 300 * 10**20})",
            xamq.BadCallError,
            "`properties['a']`",
        ),
        ("session.send('q', SECRET + chr(0xD800))", xamq.BadCallError, "`body` must be encodable"),
        (
            "session.send('q', [SECRET + chr(0xD800)])",
            xamq.BadCallError,
            "`body[0]` must be encodable",
        ),
    ],
)
def test_error_omits_contents_and_credentials(evaluate_call, call, error, expected_text):
    with pytest.raises(error) as raised:
        evaluate_call(call)
    message = str(raised.value)
    assert expected_text in message
    assert SECRET not in message
    assert "300" not in message


def test_receive_rejects_wrong_timeout_type_without_consuming(session):
    session.send("q", "a")
    consumer = session.consumer("q")
    with pytest.raises(TypeError, match="`timeout`"):
        consumer.receive("1")
    assert consumer.receive(0).text == "a"


@pytest.mark.parametrize(
    ("call", "value"),
    [
        *((call, IndexOnly()) for call, _ in INTEGER_CALLS + ENUM_CALLS),
        *(
            (call, value)
            for call, _ in DURATION_CALLS
            for value in (0, Fraction(1, 999), Decimal("0.001"))
        ),
        *(("session.xa_start(value)", xid) for xid in (tuple(XID), list(XID))),
        ("consumer.receive(value)", -1),
        ("session.xa_start(XID, value)", xamq.End.SUCCESS),
        ("session.send(value, {value: value}, type=value)", Name.QUEUE),
        ("session.send('q', value, properties=value)", MappingProxyType({"a": 1})),
        ("xamq.log_to(logging.LoggerAdapter(logging.getLogger())), xamq.log_to(None)", None),
    ],
)
def test_call_accepts_compatible_type(evaluate_call, call, value):
    evaluate_call(call, value)


@pytest.mark.parametrize("value", [True, False, 1, 0, IndexOnly()])
def test_persistent_accepts_bool_zero_and_one(session, value):
    session.send("q", "a", persistent=value)
    assert session.consumer("q").receive().persistent is bool(value)


@pytest.mark.parametrize("cls", [xamq.Byte, xamq.Short, xamq.Int, xamq.Char, xamq.Float])
def test_pickle_preserves_number_type(cls):
    copy = pickle.loads(pickle.dumps(cls(7)))
    assert (type(copy), copy) == (cls, 7)
