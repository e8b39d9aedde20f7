"""Encodes the body and headers of a send, and exposes the id and times that the send assigns."""

from collections.abc import Mapping, Sequence
from ctypes import addressof, byref, sizeof
from enum import IntEnum
from typing import TypeAlias, TypedDict

from . import _native
from ._arguments import (
    create_encoding_error,
    create_type_error,
    encode_optional,
    to_bool,
    to_enum,
    to_int,
    to_milliseconds,
)
from ._calls import call_checked, to_seconds
from ._values import Value, to_fields

Body: TypeAlias = (
    str | bytes | bytearray | memoryview | Mapping[str, Value] | Sequence[Value] | None
)


class BodyKind(IntEnum):
    """The JMS type of a message body."""

    NONE = 0
    BYTES = 1
    TEXT = 2
    MAP = 3
    STREAM = 4
    OBJECT = 5
    NULL_TEXT = 6


class Headers(TypedDict, total=False):
    """The keyword arguments of `Session.send`. Durations are in seconds."""

    persistent: bool
    priority: int
    time_to_live: float | None
    delay: float | None
    correlation_id: str | None
    type: str | None
    reply_to: str | None
    properties: Mapping[str, Value]
    body_kind: BodyKind


class Stamp:
    """The id and times of a sent message. Times are seconds since the Unix epoch."""

    __slots__ = ("_stamp",)

    def __init__(self) -> None:
        self._stamp = _native.Stamp()

    @property
    def id(self) -> str:
        return str(self._stamp.id, "ascii")

    @property
    def timestamp(self) -> float:
        return float(self._stamp.timestamp_ms / 1000)

    @property
    def expiration(self) -> float | None:
        return to_seconds(self._stamp.expiration_ms)

    @property
    def delivery_time(self) -> float:
        return float(self._stamp.delivery_time_ms / 1000)


def _create_default_headers(kind: BodyKind) -> bytes:
    headers = _native.Headers()
    call_checked(_native.headers_init, byref(headers), sizeof(headers))
    headers.body_kind = kind
    return bytes(headers)


_NONE, _BYTES, _TEXT, _MAP, _STREAM = (_create_default_headers(BodyKind(code)) for code in range(5))
_copy_headers = _native.Headers.from_buffer_copy


def encode_message(body: Body, options: Headers, stamp: Stamp) -> tuple[bytes, _native.Headers]:
    """Returns the body bytes and the `mq_headers` of a send, which writes to `stamp`."""
    if isinstance(body, str):
        try:
            data, headers = body.encode(), _copy_headers(_TEXT)
        except UnicodeEncodeError as error:
            raise create_encoding_error(error, "body") from None
    elif isinstance(body, bytes):
        data, headers = body, _copy_headers(_BYTES)
    elif isinstance(body, bytearray | memoryview):
        data, headers = bytes(body), _copy_headers(_BYTES)
    elif body is None:
        data, headers = b"", _copy_headers(_NONE)
    elif isinstance(body, Mapping):
        data, headers = b"", _copy_headers(_MAP)
        fields = to_fields(body.items(), "body")
        headers.fields, headers.field_count = fields, len(fields)
    elif isinstance(body, Sequence):
        data, headers = b"", _copy_headers(_STREAM)
        fields = to_fields(list(enumerate(body)), "body", has_names=False)
        headers.fields, headers.field_count = fields, len(fields)
    else:
        raise create_type_error(body, "body", "str, bytes, dict, list or None", redact=True)
    headers.stamp = addressof(stamp._stamp)
    if options:
        _apply_options(options, headers)
    return data, headers


def _apply_options(options: Headers, headers: _native.Headers) -> None:
    for name in options:
        match name:
            case "persistent":
                headers.persistent = to_bool(options["persistent"], name)
            case "priority":
                headers.priority = to_int(options["priority"], name, 0, 9)
            case "body_kind":
                headers.body_kind = to_enum(options["body_kind"], name, BodyKind)
            case "time_to_live":
                # C reads 0 ms as no expiration.
                headers.time_to_live_ms = to_milliseconds(options["time_to_live"], name, zero_ms=1)
            case "delay":
                headers.delay_ms = to_milliseconds(options["delay"], name)
            case "correlation_id":
                headers.correlation_id = encode_optional(options["correlation_id"], name)
            case "type":
                headers.type = encode_optional(options["type"], name)
            case "reply_to":
                headers.reply_to = encode_optional(options["reply_to"], name)
            case "properties":
                mapping = options["properties"]
                if not hasattr(mapping, "items"):
                    raise create_type_error(mapping, name, "a mapping", redact=True)
                properties = to_fields(mapping.items(), name)
                headers.properties, headers.property_count = properties, len(properties)
            case _:
                raise TypeError(f"unknown header {name!r}; pass application data in `properties`")
