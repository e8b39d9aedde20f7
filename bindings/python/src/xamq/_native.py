"""The ctypes declarations of xamq.h. test_header.py compares them with the header."""

import ctypes
import os
from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int32,
    c_int64,
    c_long,
    c_size_t,
    c_ubyte,
    c_uint32,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

OK = 0
TIMEOUT = 1
XA_RDONLY = 3
TMONEPHASE = 0x4000_0000


class Field(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_int32),
        ("integer", c_int64),
        ("real", c_double),
        ("data", c_char_p),
        ("size", c_size_t),
    )


class Stamp(Structure):
    _fields_ = (
        ("id", c_char * 40),
        ("timestamp_ms", c_int64),
        ("expiration_ms", c_int64),
        ("delivery_time_ms", c_int64),
    )


class Headers(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("body_kind", c_int32),
        ("priority", c_int32),
        ("persistent", c_bool),
        ("time_to_live_ms", c_int64),
        ("delay_ms", c_int64),
        ("correlation_id", c_char_p),
        ("type", c_char_p),
        ("reply_to", c_char_p),
        ("properties", POINTER(Field)),
        ("property_count", c_size_t),
        ("fields", POINTER(Field)),
        ("field_count", c_size_t),
        ("stamp", c_void_p),
        ("initialized", c_uint64),
    )


class ConsumerOptions(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("selector", c_char_p),
        ("subscription", c_char_p),
        ("durable", c_bool),
        ("shared", c_bool),
        ("no_local", c_bool),
        ("provisional", c_bool),
    )


class Xid(Structure):
    _fields_ = (
        ("format_id", c_long),
        ("gtrid_length", c_long),
        ("bqual_length", c_long),
        ("data", c_ubyte * 128),
    )


class Xids(Structure):
    _fields_ = (("items", POINTER(Xid)), ("count", c_size_t))


class DestinationStatistics(Structure):
    _fields_ = (
        ("destination", c_char_p),
        ("depth", c_uint64),
        ("delayed", c_uint64),
        ("in_flight", c_uint64),
        ("size_bytes", c_uint64),
        ("consumers", c_uint64),
        ("oldest_timestamp_ms", c_int64),
        ("enqueued", c_uint64),
        ("consumed", c_uint64),
        ("expired", c_uint64),
        ("dead_lettered", c_uint64),
        ("dropped", c_uint64),
        ("topic", c_char_p),
        ("selector", c_char_p),
        ("shared", c_bool),
        ("no_local", c_bool),
    )


class Statistics(Structure):
    _fields_ = (
        ("destinations", POINTER(POINTER(DestinationStatistics))),
        ("destination_count", c_size_t),
        ("disk_total_bytes", c_uint64),
        ("disk_queued_bytes", c_uint64),
        ("disk_prepared_bytes", c_uint64),
        ("disk_spare_bytes", c_uint64),
        ("memory_bytes", c_uint64),
    )


class Tally(Structure):
    _fields_ = (("destination", c_char_p), ("count", c_uint64))


class Branch(Structure):
    _fields_ = (
        ("xid", Xid),
        ("prepared_at_ms", c_int64),
        ("forced", c_int32),
        ("sends", POINTER(Tally)),
        ("send_count", c_size_t),
        ("receives", POINTER(Tally)),
        ("receive_count", c_size_t),
    )


class Branches(Structure):
    _fields_ = (("items", POINTER(POINTER(Branch))), ("count", c_size_t))


SendCallback = ctypes.CFUNCTYPE(None, c_void_p, c_int32, c_void_p)
LogCallback = ctypes.CFUNCTYPE(None, c_void_p, c_int32, c_char_p)

# Decodes UTF-8 directly from C memory; `bytes.decode` would need a copy first.
decode_utf8 = ctypes.PYFUNCTYPE(ctypes.py_object, POINTER(c_char), c_size_t, c_char_p)(
    ("PyUnicode_DecodeUTF8", ctypes.pythonapi)
)

_path = os.environ.get("XAMQ_LIBRARY") or str(Path(__file__).with_name("libxamq.so"))
_gil_releasing_library = ctypes.CDLL(_path)
_gil_holding_library = ctypes.PyDLL(_path)
_POINTER, _TEXT = c_void_p, c_char_p
# For this parameter type, ctypes passes a `c_void_p` by reference: faster than `byref`, and
# type-checked.
_OUT = POINTER(c_void_p)


def _bind_function(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    function = library[f"mq_{name}"]
    function.restype, function.argtypes = result, arguments
    return function


def _bind_fallible(name: str, *arguments: Any) -> Any:
    """Binds `mq_<name>`, which returns a status and takes an `mq_error **` after `arguments`."""
    return _bind_function(_gil_releasing_library, name, c_int32, *arguments, _OUT)


def _bind_blocking(name: str, result: Any = None, *arguments: Any) -> Any:
    """Binds `mq_<name>`, which takes a handle and cannot fail, but may block on a lock."""
    return _bind_function(_gil_releasing_library, name, result, _POINTER, *arguments)


def _bind_nonblocking(name: str, result: Any = None, *arguments: Any) -> Any:
    """Binds the non-blocking `mq_<name>`. Calls hold the GIL, because reacquiring it is slow."""
    return _bind_function(_gil_holding_library, name, result, _POINTER, *arguments)


version: str = _bind_function(_gil_holding_library, "version", _TEXT)().decode()
set_log_callback = _bind_fallible("set_log_callback", c_int32, LogCallback, _POINTER)
string_free = _bind_nonblocking("string_free")

error_status = _bind_nonblocking("error_status", c_int32)
error_cause = _bind_nonblocking("error_cause", c_int32)
error_message = _bind_nonblocking("error_message", _TEXT)
error_free = _bind_nonblocking("error_free")

connect_as = _bind_fallible("connect_as", _TEXT, _TEXT, _TEXT, _POINTER)
connection_set_client_id = _bind_fallible("connection_set_client_id", _POINTER, _TEXT)
connection_client_id = _bind_fallible("connection_client_id", _POINTER, _POINTER)
connection_resource_manager = _bind_fallible("connection_resource_manager", _POINTER, _POINTER)
connection_listen_address = _bind_fallible("connection_listen_address", _POINTER, _POINTER)
connection_stop = _bind_fallible("connection_stop", _POINTER)
connection_start = _bind_fallible("connection_start", _POINTER)
connection_check = _bind_fallible("connection_check", _POINTER)
connection_descriptor = _bind_fallible("connection_descriptor", _POINTER, _POINTER)
connection_close = _bind_blocking("connection_close")
connection_free = _bind_blocking("connection_free")
temporary_queue = _bind_fallible("temporary_queue", _POINTER, _POINTER)
temporary_topic = _bind_fallible("temporary_topic", _POINTER, _POINTER)
temporary_delete = _bind_fallible("temporary_delete", _POINTER, _TEXT)
unsubscribe = _bind_fallible("unsubscribe", _POINTER, _TEXT)

session_open = _bind_fallible("session_open", _POINTER, c_int32, _POINTER)
session_begin = _bind_fallible("session_begin", _POINTER)
commit = _bind_fallible("commit", _POINTER)
rollback = _bind_fallible("rollback", _POINTER)
acknowledge = _bind_fallible("acknowledge", _POINTER)
session_recover = _bind_fallible("session_recover", _POINTER)
session_put_back = _bind_fallible("session_put_back", _POINTER)
session_in_transaction = _bind_blocking("session_in_transaction", c_bool)
session_in_branch = _bind_blocking("session_in_branch", c_bool, _POINTER)
session_set_xa_timeout = _bind_fallible("session_set_xa_timeout", _POINTER, c_int64)
session_xa_timeout_ms = _bind_blocking("session_xa_timeout_ms", c_int64)
session_close = _bind_blocking("session_close")
session_free = _bind_blocking("session_free")
headers_init = _bind_fallible("headers_init", _POINTER, c_size_t)
session_send = _bind_fallible("session_send", _POINTER, _TEXT, _TEXT, c_size_t, POINTER(Headers))
send_async = _bind_fallible(
    "send_async", _POINTER, _TEXT, _TEXT, c_size_t, _POINTER, SendCallback, _POINTER
)
forward = _bind_fallible("forward", _POINTER, _TEXT, _POINTER)

consumer_options_init = _bind_fallible("consumer_options_init", _POINTER, c_size_t)
consumer_open = _bind_fallible("consumer_open", _POINTER, _TEXT, _POINTER, _POINTER)
consumer_receive = _bind_fallible("consumer_receive", _POINTER, c_int64, _OUT)
consumer_receive_available = _bind_fallible(
    "consumer_receive_available", _POINTER, _POINTER, c_size_t, _POINTER
)
consumer_descriptor = _bind_fallible("consumer_descriptor", _POINTER, _POINTER)
consumer_poll = _bind_fallible("consumer_poll", _POINTER, _POINTER)
consumer_stop_waiting = _bind_blocking("consumer_stop_waiting")
consumer_close = _bind_blocking("consumer_close")
consumer_free = _bind_blocking("consumer_free")

message_body = _bind_nonblocking("message_body", POINTER(c_char), POINTER(c_size_t))
message_body_kind = _bind_nonblocking("message_body_kind", c_int32)
message_headers = _bind_nonblocking("message_headers", POINTER(Headers))
message_id = _bind_nonblocking("message_id", _TEXT)
message_destination = _bind_nonblocking("message_destination", _TEXT)
message_delivery_count = _bind_nonblocking("message_delivery_count", c_uint32)
message_timestamp_ms = _bind_nonblocking("message_timestamp_ms", c_int64)
message_expiration_ms = _bind_nonblocking("message_expiration_ms", c_int64)
message_delivery_time_ms = _bind_nonblocking("message_delivery_time_ms", c_int64)
message_free = _bind_nonblocking("message_free")

browser_open = _bind_fallible("browser_open", _POINTER, _TEXT, _TEXT, _POINTER)
browser_next = _bind_fallible("browser_next", _POINTER, _POINTER)
browser_free = _bind_blocking("browser_free")

xid_init = _bind_fallible("xid_init", _POINTER, c_int32, _TEXT, c_size_t, _TEXT, c_size_t)
xid_text = _bind_fallible("xid_text", _POINTER, _POINTER)
xid_parse = _bind_fallible("xid_parse", _POINTER, _TEXT)
xa_start = _bind_fallible("xa_start", _POINTER, _POINTER, c_uint32)
xa_end = _bind_fallible("xa_end", _POINTER, _POINTER, c_uint32)
xa_prepare = _bind_fallible("xa_prepare", _POINTER, _POINTER)
xa_commit = _bind_fallible("xa_commit", _POINTER, _POINTER, c_uint32)
xa_rollback = _bind_fallible("xa_rollback", _POINTER, _POINTER)
xa_forget = _bind_fallible("xa_forget", _POINTER, _POINTER)
xa_recover = _bind_fallible("xa_recover", _POINTER, _POINTER)
xa_force = _bind_fallible("xa_force", _POINTER, _POINTER, c_int32)
xids_free = _bind_nonblocking("xids_free")

destination_contents = _bind_fallible("destination_contents", _POINTER, _TEXT, _POINTER)
destination_purge = _bind_fallible("destination_purge", _POINTER, _TEXT, _POINTER)
destination_delete = _bind_fallible("destination_delete", _POINTER, _TEXT)
backup = _bind_fallible("backup", _POINTER, _TEXT)
connection_statistics = _bind_fallible("connection_statistics", _POINTER, _POINTER)
statistics_free = _bind_nonblocking("statistics_free")
connection_branches = _bind_fallible("connection_branches", _POINTER, _POINTER)
branches_free = _bind_nonblocking("branches_free")
