"""Result conversion, error handling and handle ownership for calls into the C library."""

import weakref
from collections.abc import Callable
from ctypes import byref, c_int, c_void_p, string_at
from typing import Any, NoReturn, Self

from . import _native
from ._errors import take_error

Function = Callable[..., int]


def call_checked(function: Function, *arguments: object) -> int:
    """Calls `function` with a trailing `mq_error **`, and raises the error that it reports."""
    error = c_void_p()
    status = function(*arguments, error)
    if error:
        raise take_error(error)
    return status


def call_with_output(output_type: Any, function: Function, *arguments: object) -> Any:
    """Calls `function` with an output parameter of the ctypes `output_type`, and returns it."""
    output = output_type()
    call_checked(function, *arguments, byref(output))
    return output


def call_with_text_output(function: Function, *arguments: object) -> str:
    """Calls `function`, frees its output string, and returns a copy ("" for NULL)."""
    pointer = call_with_output(c_void_p, function, *arguments)
    try:
        return string_at(pointer).decode() if pointer else ""
    finally:
        _native.string_free(pointer)


def call_with_descriptor_output(function: Function, handle: c_void_p) -> int:
    return int(call_with_output(c_int, function, handle).value)


def decode_optional(text: bytes | None) -> str | None:
    return None if text is None else text.decode()


def to_seconds(time_ms: int) -> float | None:
    return time_ms / 1000 if time_ms else None


class PointerOwner:
    """Base class that forbids copying and pickling, which would free a C pointer twice."""

    __slots__ = ()

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} owns a C pointer and cannot be copied or pickled")


class Handle(PointerOwner):
    """Owns a C handle, and frees it on garbage collection, when no call can be using it."""

    def __init__(self, handle: c_void_p, close: Function, free: Function) -> None:
        self._handle = handle
        self._close = close
        # The finalizer must not run at exit, when a daemon thread may still be using `handle`.
        weakref.finalize(self, free, handle).atexit = False

    def close(self) -> None:
        """Closes the object and wakes its blocked calls. Idempotent and thread-safe."""
        self._close(self._handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
