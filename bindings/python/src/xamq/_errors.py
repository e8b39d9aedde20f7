"""Exception classes: one for each recovery action that a caller can take."""

from enum import IntEnum

from . import _native


class Cause(IntEnum):
    """The specific cause of an `Error`, available as `Error.cause`."""

    OTHER = 0
    INVALID_ARGUMENT = 1
    INVALID_DESTINATION = 2
    INVALID_SELECTOR = 3
    INVALID_CLIENT_ID = 4
    WRONG_STATE = 5
    TOO_LARGE = 6
    UNSUPPORTED = 7
    FULL = 8
    IN_USE = 9
    DENIED = 10
    DAMAGED = 11
    IO = 12


class XaCode(IntEnum):
    """The X/Open XA error codes, available as `XaError.code`."""

    XA_HEURMIX = 5
    XA_HEURRB = 6
    XA_HEURCOM = 7
    XA_HEURHAZ = 8
    XA_RBROLLBACK = 100
    XA_RBCOMMFAIL = 101
    XA_RBOTHER = 104
    XA_RBTIMEOUT = 106
    XA_RBTRANSIENT = 107
    XAER_NOTA = -4
    XAER_INVAL = -5
    XAER_PROTO = -6
    XAER_RMFAIL = -7
    XAER_DUPID = -8
    XAER_OUTSIDE = -9


class Error(Exception):
    """The base class of all xamq exceptions."""

    cause = Cause.OTHER


class BadCallError(Error, ValueError):
    """An argument or the object's state is invalid. An open transaction stays open, unchanged."""

    cause = Cause.INVALID_ARGUMENT


class TryLaterError(Error):
    """A resource is full or in use. The call had no effect, and a retry may succeed."""


class RolledBackError(Error):
    """The transaction was rolled back, and can be retried."""


class OutcomeUnknownError(Error):
    """The operation took effect completely or not at all. Reconnect to determine which."""


class ClosedError(Error):
    """The object was closed, or was inherited through a fork."""


class StoreFailedError(Error):
    """The store stopped after a failure. Close all its connections and reconnect."""


class ConnectionLostError(Error):
    """The broker or owner process is unreachable. Open transactions were rolled back."""


class RefusedError(Error):
    """An authentication, file or corruption error needs an operator. The call had no effect."""


class XaError(Error):
    """An XA call failed with `code`."""

    code: XaCode


CLASSES_BY_STATUS: dict[int, type[Error]] = {
    -101: BadCallError,
    -102: TryLaterError,
    -103: RolledBackError,
    -104: OutcomeUnknownError,
    -105: ClosedError,
    -106: StoreFailedError,
    -107: ConnectionLostError,
    -108: RefusedError,
}


def read_error(pointer: object) -> Error:
    """Converts the `mq_error` at `pointer` to an exception."""
    status = _native.error_status(pointer)
    error = CLASSES_BY_STATUS.get(status, XaError)(_native.error_message(pointer).decode())
    error.cause = Cause(_native.error_cause(pointer))
    if isinstance(error, XaError):
        error.code = XaCode(status)
    return error


def take_error(pointer: object) -> Error:
    """Converts the `mq_error` at `pointer` to an exception, and frees `pointer`."""
    try:
        return read_error(pointer)
    finally:
        _native.error_free(pointer)
