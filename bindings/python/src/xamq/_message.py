"""A received or browsed message."""

from ctypes import addressof, c_size_t, c_ubyte, c_void_p
from typing import Any

from . import _native
from ._calls import PointerOwner, decode_optional, to_seconds
from ._errors import BadCallError
from ._headers import BodyKind
from ._native import decode_utf8, message_body, message_body_kind
from ._values import Value, to_dict, to_value

_TEXT, _BYTES = int(BodyKind.TEXT), int(BodyKind.BYTES)


class Message(PointerOwner):
    """An immutable message, valid after its connection closes. Attributes are decoded on access.

    Times are seconds since the Unix epoch.
    """

    __slots__ = ("_pointer",)
    # A class attribute, because module globals may be cleared before `__del__` runs at exit.
    _free = _native.message_free

    def __init__(self, pointer: c_void_p) -> None:
        self._pointer = pointer

    def __del__(self) -> None:
        self._free(self._pointer)

    def __repr__(self) -> str:
        return f"<xamq.Message {self.id!r} to {self.destination!r}>"

    @property
    def body(self) -> str | bytes | dict[str, Value] | list[Value] | None:
        """The body as str, bytes, dict, list or None, according to `body_kind`."""
        kind = message_body_kind(self._pointer)
        if kind == _TEXT:
            return self.text
        if kind == _BYTES or kind == BodyKind.OBJECT:
            return self.data
        headers = self._get_headers()
        fields = headers.fields[: headers.field_count]
        if kind == BodyKind.MAP:
            return to_dict(fields)
        return [to_value(field) for field in fields] if kind == BodyKind.STREAM else None

    @property
    def data(self) -> bytes:
        """A copy of the bytes of a bytes, text or object message; empty for the other kinds."""
        size = c_size_t()
        data: bytes = message_body(self._pointer, size)[: size.value]
        return data

    @property
    def view(self) -> memoryview:
        """A read-only, zero-copy view of `data`. The view keeps the message alive."""
        size = c_size_t()
        address = addressof(message_body(self._pointer, size).contents)
        array: Any = (c_ubyte * size.value).from_address(address)
        array.owner = self
        return memoryview(array).cast("B").toreadonly()

    @property
    def text(self) -> str:
        """`data` decoded as UTF-8. Raises `BadCallError` for a map or stream message."""
        size = c_size_t()
        text: str = decode_utf8(message_body(self._pointer, size), size, None)
        if not text and self.body_kind in (BodyKind.MAP, BodyKind.STREAM):
            raise BadCallError(f"a {self.body_kind.name} message has no `text`; read `body`")
        return text

    @property
    def body_kind(self) -> BodyKind:
        return BodyKind(message_body_kind(self._pointer))

    @property
    def properties(self) -> dict[str, Value]:
        headers = self._get_headers()
        return to_dict(headers.properties[: headers.property_count])

    @property
    def id(self) -> str:
        return str(_native.message_id(self._pointer), "utf-8")

    @property
    def destination(self) -> str:
        """The original destination of the message, with its prefix, such as "queue://orders"."""
        return str(_native.message_destination(self._pointer), "utf-8")

    @property
    def delivery_count(self) -> int:
        """The number of deliveries of the message, which is 1 on the first delivery."""
        return int(_native.message_delivery_count(self._pointer))

    @property
    def persistent(self) -> bool:
        return bool(self._get_headers().persistent)

    @property
    def priority(self) -> int:
        return int(self._get_headers().priority)

    @property
    def correlation_id(self) -> str | None:
        return decode_optional(self._get_headers().correlation_id)

    @property
    def type(self) -> str | None:
        return decode_optional(self._get_headers().type)

    @property
    def reply_to(self) -> str | None:
        return decode_optional(self._get_headers().reply_to)

    @property
    def timestamp(self) -> float:
        return float(_native.message_timestamp_ms(self._pointer) / 1000)

    @property
    def expiration(self) -> float | None:
        return to_seconds(_native.message_expiration_ms(self._pointer))

    @property
    def delivery_time(self) -> float:
        return float(_native.message_delivery_time_ms(self._pointer) / 1000)

    def _get_headers(self) -> Any:
        return _native.message_headers(self._pointer).contents
