"""Pins the public Python API of release 1.0.0. Names may be added, but not renamed or removed."""

import asyncio
import dataclasses
import inspect
import logging

import pytest

import xamq

# Each parameter list omits `self`. Callers may pass any of these parameters by keyword.
SIGNATURES = {
    "connect": "url, *, user=None, password=None, client_id=None",
    "log_to": "logger",
    "Connection.backup": "directory",
    "Connection.branches": "",
    "Connection.browse": "queue, selector=None",
    "Connection.check": "",
    "Connection.close": "",
    "Connection.contents": "destination",
    "Connection.delete": "destination",
    "Connection.delete_temporary": "destination",
    "Connection.fileno": "",
    "Connection.purge": "destination",
    "Connection.session": "mode=<Mode.AUTO_ACKNOWLEDGE: 1>",
    "Connection.start": "",
    "Connection.statistics": "",
    "Connection.stop": "",
    "Connection.temporary_queue": "",
    "Connection.temporary_topic": "",
    "Connection.unsubscribe": "name",
    "Connection.xa_commit": "xid, *, one_phase=False",
    "Connection.xa_force": "xid, outcome",
    "Connection.xa_forget": "xid",
    "Connection.xa_prepare": "xid",
    "Connection.xa_recover": "",
    "Connection.xa_rollback": "xid",
    "Consumer.close": "",
    "Consumer.fileno": "",
    "Consumer.messages": "timeout=None",
    "Consumer.poll": "",
    "Consumer.receive": "timeout=None",
    "Consumer.receive_async": "",
    "Consumer.receive_available": "limit=1000",
    "Consumer.stop_waiting": "",
    "Session.acknowledge": "",
    "Session.begin": "",
    "Session.branch": "xid, start=<Start.NEW: 0>",
    "Session.close": "",
    "Session.commit": "",
    "Session.consumer": "source, *, selector=None, subscription=None, durable=False, "
    "shared=False, no_local=False, provisional=False",
    "Session.forward": "destination, message",
    "Session.put_back": "",
    "Session.recover": "",
    "Session.rollback": "",
    "Session.send": "destination, body, **headers",
    "Session.send_async": "destination, body, **headers",
    "Session.transaction": "",
    "Session.xa_end": "xid, end=<End.SUCCESS: 67108864>",
    "Session.xa_start": "xid, start=<Start.NEW: 0>",
    "Xid": "format_id, gtrid, bqual=b''",
    "Xid.parse": "text",
}
ATTRIBUTES = {
    "Connection": "client_id listen_address resource_manager",
    "Message": "body body_kind correlation_id data delivery_count delivery_time destination "
    "expiration id persistent priority properties reply_to text timestamp type view",
    "Session": "active_branch in_transaction xa_timeout",
    "Stamp": "delivery_time expiration id timestamp",
}
DATACLASS_FIELDS = {
    "BranchReport": "xid prepared_at forced sends receives",
    "DestinationStatistics": "depth delayed in_flight size_bytes consumers oldest_timestamp "
    "enqueued consumed expired dead_lettered dropped topic selector shared no_local",
    "Statistics": "destinations disk_total_bytes disk_queued_bytes disk_prepared_bytes "
    "disk_spare_bytes memory_bytes",
}
# test_header.py compares the values of these members with xamq.h.
ENUM_MEMBERS = {
    "BodyKind": "NONE BYTES TEXT MAP STREAM OBJECT NULL_TEXT",
    "Cause": "OTHER INVALID_ARGUMENT INVALID_DESTINATION INVALID_SELECTOR INVALID_CLIENT_ID "
    "WRONG_STATE TOO_LARGE UNSUPPORTED FULL IN_USE DENIED DAMAGED IO",
    "End": "SUCCESS FAIL SUSPEND",
    "Mode": "TRANSACTED AUTO_ACKNOWLEDGE CLIENT_ACKNOWLEDGE DUPS_OK_ACKNOWLEDGE XA_ONLY",
    "Outcome": "COMMIT ROLLBACK",
    "Start": "NEW JOIN RESUME",
    "XaCode": "XA_HEURMIX XA_HEURRB XA_HEURCOM XA_HEURHAZ XA_RBROLLBACK XA_RBCOMMFAIL XA_RBOTHER "
    "XA_RBTIMEOUT XA_RBTRANSIENT XAER_NOTA XAER_INVAL XAER_PROTO XAER_RMFAIL XAER_DUPID "
    "XAER_OUTSIDE",
}
SUBCLASSES = {
    Exception: "Error",
    ValueError: "BadCallError",
    xamq.Error: "BadCallError ClosedError ConnectionLostError OutcomeUnknownError RefusedError "
    "RolledBackError StoreFailedError TryLaterError XaError",
    int: "Byte Char Int Short",
    float: "Float",
}


def get_export(path):
    """Returns the object at the dotted `path`, whose first component must be in `__all__`."""
    name, _, member = path.partition(".")
    assert name in xamq.__all__
    return getattr(getattr(xamq, name), member) if member else getattr(xamq, name)


@pytest.mark.parametrize(("path", "expected"), SIGNATURES.items(), ids=SIGNATURES)
def test_callable_keeps_parameter_names_and_defaults(path, expected):
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(get_export(path)).parameters.values()
        if parameter.name != "self"
    ]
    assert str(inspect.Signature(parameters)) == f"({expected})"


def test_classes_keep_attributes_and_enum_members():
    for class_name, names in (ATTRIBUTES | ENUM_MEMBERS).items():
        assert set(names.split()) <= set(dir(get_export(class_name))), class_name


def test_dataclasses_keep_fields():
    for class_name, names in DATACLASS_FIELDS.items():
        fields = dataclasses.fields(get_export(class_name))
        assert set(names.split()) <= {field.name for field in fields}, class_name


def test_exceptions_and_value_types_keep_base_classes():
    for base_class, names in SUBCLASSES.items():
        for name in names.split():
            assert issubclass(get_export(name), base_class), name


def test_type_aliases_and_version_are_exported():
    for name in ("Body", "Headers", "Value", "__version__"):
        assert get_export(name)


def test_documented_calls_run(connection, tmp_path):
    xamq.log_to(logger=logging.getLogger("xamq"))
    xamq.log_to(logger=None)
    headers = xamq.Headers(
        persistent=True,
        priority=7,
        time_to_live=None,
        delay=0,
        correlation_id="request-1",
        type="order",
        reply_to="replies",
        properties={"region": "eu"},
        body_kind=xamq.BodyKind.TEXT,
    )
    with connection.session(mode=xamq.Mode.AUTO_ACKNOWLEDGE) as session:
        assert session.mode == xamq.Mode.AUTO_ACKNOWLEDGE
        with session.transaction():
            stamp = session.send("orders", "tea", **headers)
        session.send_async("orders", b"coffee").result()
        assert connection.statistics().destinations["queue://orders"].depth == 2
        with session.consumer("orders") as consumer:
            assert next(iter(consumer)).id == stamp.id
            assert asyncio.run(consumer.receive_async()).view == b"coffee"

        xid = xamq.Xid(1, b"order-17", b"queue")
        with session.branch(xid):
            session.send("orders", "cake")
    assert connection.xa_prepare(xid)
    connection.xa_commit(xid)
    with pytest.raises(xamq.XaError) as raised:
        connection.xa_commit(xid)
    assert raised.value.code == xamq.XaCode.XAER_NOTA
    assert isinstance(raised.value.cause, xamq.Cause)
    connection.backup(tmp_path / "backup")
