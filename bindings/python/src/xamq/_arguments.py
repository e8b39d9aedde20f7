"""Validates and converts arguments. Each error names the parameter, value and expectation."""

import math
import operator
import reprlib
from enum import IntEnum
from functools import lru_cache
from typing import Any, TypeVar

from ._errors import BadCallError, Cause, XaCode, XaError

_Enum = TypeVar("_Enum", bound=IntEnum)


def _format_value(value: object) -> str:
    # Python refuses to format an integer of more than 4300 digits.
    if isinstance(value, int) and value.bit_length() > 128:
        return f"a {value.bit_length()}-bit integer"
    return reprlib.repr(value)


def create_type_error(
    value: object, parameter: str, expected: str, *, redact: bool = False
) -> TypeError:
    """Returns the error for a `value` of the wrong type.

    The message omits `value` if `redact` is set, for message contents and credentials. It also
    omits bytes and containers, which may be a message body passed in the wrong position.
    """
    actual = type(value).__name__
    if not redact and isinstance(value, str | int | float):
        actual += f" ({_format_value(value)})"
    return TypeError(f"`{parameter}` must be {expected}, not {actual}")


def create_encoding_error(error: UnicodeEncodeError, parameter: str) -> BadCallError:
    """Returns the replacement for `error`, whose `repr` contains the whole string."""
    return BadCallError(
        f"`{parameter}` must be encodable as UTF-8, got a surrogate at index {error.start}"
    )


def encode_c_string(text: object, parameter: str, *, redact: bool = False) -> bytes:
    """Encodes `text` as UTF-8. Rejects NUL, at which C would silently truncate the string."""
    if not isinstance(text, str):
        raise create_type_error(text, parameter, "str", redact=redact)
    if "\0" in text:
        index = text.index("\0")
        raise BadCallError(f"`{parameter}` must not contain NUL, found one at index {index}")
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise create_encoding_error(error, parameter) from None


_encode_cached = lru_cache(maxsize=1024)(encode_c_string)


def encode_name(name: object, parameter: str) -> bytes:
    """Encodes and caches a destination or property `name`, which repeats on every send."""
    try:
        return _encode_cached(name, parameter)
    except TypeError:
        # The cache rejects an unhashable `name` before `encode_c_string` can validate it.
        if not isinstance(name, str):
            raise create_type_error(name, parameter, "str") from None
        return encode_c_string(name, parameter)


def encode_optional(text: object, parameter: str, *, redact: bool = False) -> bytes | None:
    return None if text is None else encode_c_string(text, parameter, redact=redact)


def to_int(value: Any, parameter: str, minimum: int, maximum: int) -> int:
    """Converts `value` with `__index__`, and checks the range because ctypes would truncate it."""
    try:
        integer = operator.index(value)
    except TypeError:
        raise create_type_error(value, parameter, f"an int in {minimum}..={maximum}") from None
    if not minimum <= integer <= maximum:
        actual = _format_value(integer)
        raise BadCallError(f"`{parameter}` must be in {minimum}..={maximum}, got {actual}")
    return integer


def to_bool(value: object, parameter: str) -> bool:
    """Converts `value`, which must be a boolean, 0 or 1. ctypes would read "false" as True."""
    if value in (True, False):
        return bool(value)
    if not hasattr(value, "__index__"):
        raise create_type_error(value, parameter, "bool")
    return bool(to_int(value, parameter, 0, 1))


def to_enum(value: Any, parameter: str, enum: type[_Enum], *, is_xa: bool = False) -> _Enum:
    """Converts `value` to a member of `enum`. With `is_xa`, an unknown integer is XAER_INVAL."""
    try:
        return enum(operator.index(value))
    except (TypeError, ValueError) as error:
        expected = f"a member of xamq.{enum.__name__} ({', '.join(enum.__members__)})"
        if isinstance(error, TypeError):
            raise create_type_error(value, parameter, expected) from None
    message = f"`{parameter}` must be {expected}, got {_format_value(value)}"
    if not is_xa:
        raise BadCallError(message)
    xa_error = XaError(message)
    xa_error.code, xa_error.cause = XaCode.XAER_INVAL, Cause.INVALID_ARGUMENT
    raise xa_error


def is_positive_duration(seconds: Any, parameter: str) -> bool:
    """Returns whether `seconds` > 0. Raises TypeError unless `seconds` is a real number."""
    try:
        return bool(seconds > 0)
    except TypeError:
        raise create_type_error(seconds, parameter, "a number of seconds or None") from None


def to_milliseconds(seconds: float | None, parameter: str, *, zero_ms: int = 0) -> int:
    """Converts `seconds`, rounding up. Returns 0 for None, and `zero_ms` for 0 seconds."""
    if seconds is None:
        return 0
    if is_positive_duration(seconds, parameter) and seconds < 1e15:
        return math.ceil(seconds * 1000)
    if seconds == 0:
        return zero_ms
    actual = _format_value(seconds)
    raise BadCallError(f"`{parameter}` must be >= 0 and < 1e15 seconds, got {actual}")
