"""Converts properties, map entries and stream items. `int` is a JMS long, `float` a double."""

from collections.abc import Collection, Iterable
from ctypes import Array, c_void_p, string_at
from enum import IntEnum
from typing import Any, Self, SupportsIndex, SupportsInt, TypeAlias

from . import _native
from ._arguments import create_encoding_error, create_type_error, encode_name
from ._errors import BadCallError

Value: TypeAlias = bool | int | float | str | bytes | None


class _Number:
    """Replaces the errors of `int()` and `float()`, which quote message contents."""

    def __new__(cls, value: Any = 0, /, *arguments: Any, **keywords: Any) -> Self:
        try:
            return super().__new__(cls, value, *arguments, **keywords)  # type: ignore[call-arg]
        except (TypeError, ValueError, OverflowError):
            expected = "convertible to " + ("int" if issubclass(cls, int) else "float")
            raise create_type_error(
                value, f"{cls.__name__}(value)", expected, redact=True
            ) from None


class Byte(_Number, int):
    """An integer that Java reads as a byte."""


class Short(_Number, int):
    """An integer that Java reads as a short."""


class Int(_Number, int):
    """An integer that Java reads as an int."""


class Char(_Number, int):
    """An integer UTF-16 code unit, such as `Char(ord("a"))`, which Java reads as a char."""

    def __new__(cls, value: SupportsInt | SupportsIndex = 0, /) -> Self:
        # `int()` would parse "7" as U+0007.
        if isinstance(value, str | bytes):
            expected = 'an integer UTF-16 code unit, such as ord("a")'
            raise create_type_error(value, "Char(value)", expected, redact=True)
        return super().__new__(cls, value)


class Float(_Number, float):
    """A number that Java reads as a float."""


class FieldType(IntEnum):
    NULL = 0
    BOOL = 1
    BYTE = 2
    SHORT = 3
    INT = 4
    LONG = 5
    FLOAT = 6
    DOUBLE = 7
    CHAR = 8
    TEXT = 9
    BYTES = 10


# `_get_field_type` returns the first match, so each subclass precedes its base class.
_TYPES: dict[type, FieldType] = {
    type(None): FieldType.NULL,
    bool: FieldType.BOOL,
    Byte: FieldType.BYTE,
    Short: FieldType.SHORT,
    Int: FieldType.INT,
    Char: FieldType.CHAR,
    int: FieldType.LONG,
    Float: FieldType.FLOAT,
    float: FieldType.DOUBLE,
    str: FieldType.TEXT,
    bytes: FieldType.BYTES,
}
_CLASSES = {code: cls for cls, code in _TYPES.items()}
_INTEGER_RANGES = {
    FieldType.BOOL: (0, 1),
    FieldType.BYTE: (-(2**7), 2**7 - 1),
    FieldType.SHORT: (-(2**15), 2**15 - 1),
    FieldType.INT: (-(2**31), 2**31 - 1),
    FieldType.LONG: (-(2**63), 2**63 - 1),
    FieldType.CHAR: (0, 2**16 - 1),
}


def _get_field_type(value: object, parameter: str, key: object) -> FieldType:
    for cls, code in _TYPES.items():
        if isinstance(value, cls):
            return code
    expected = "None, bool, int, float, str or bytes"
    raise create_type_error(value, f"{parameter}[{key!r}]", expected, redact=True)


def to_fields(
    entries: Collection[tuple[object, Value]], parameter: str, *, has_names: bool = True
) -> Array[_native.Field]:
    """Converts `entries` to an `mq_field` array, which keeps the referenced buffers alive.

    The key of an entry is its name or, if `has_names` is False, its index in `parameter`.
    """
    fields = (_native.Field * len(entries))()
    key_parameter = parameter + " key"
    for index, (key, value) in enumerate(entries):
        field = fields[index]
        if has_names:
            field.name = encode_name(key, key_parameter)
        field.type = code = _TYPES.get(type(value)) or _get_field_type(value, parameter, key)
        if isinstance(value, int):
            minimum, maximum = _INTEGER_RANGES[code]
            if not minimum <= value <= maximum:
                raise BadCallError(
                    f"`{parameter}[{key!r}]` must fit in {(maximum - minimum).bit_length()} bits "
                    f"({minimum}..={maximum}), got an out-of-range {type(value).__name__}"
                )
            field.integer = value
        elif isinstance(value, float):
            field.real = value
        elif value is not None:
            try:
                data = value.encode() if isinstance(value, str) else value
            except UnicodeEncodeError as error:
                raise create_encoding_error(error, f"{parameter}[{key!r}]") from None
            field.data, field.size = data, len(data)
    return fields


def to_value(field: Any) -> Value:
    cls = _CLASSES[field.type]
    if issubclass(cls, int):
        return cls(field.integer)
    if issubclass(cls, float):
        return cls(field.real)
    if cls is type(None):
        return None
    # Reading `field.data` as `c_char_p` would stop at a NUL, or overrun an unterminated buffer.
    data = string_at(c_void_p.from_buffer(field, _native.Field.data.offset), field.size)
    return data.decode() if cls is str else data


def to_dict(fields: Iterable[Any]) -> dict[str, Value]:
    return {field.name.decode(): to_value(field) for field in fields}
