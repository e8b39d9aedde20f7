"""XA transaction branch identifiers and association flags."""

from ctypes import byref
from enum import IntEnum
from typing import Any, NamedTuple

from . import _native
from ._arguments import create_type_error, encode_c_string, to_int
from ._calls import call_checked, call_with_text_output


class Start(IntEnum):
    """The flag of `Session.xa_start`."""

    NEW = 0
    JOIN = 0x0020_0000
    RESUME = 0x0800_0000


class End(IntEnum):
    """The flag of `Session.xa_end`."""

    SUCCESS = 0x0400_0000
    FAIL = 0x2000_0000
    SUSPEND = 0x0200_0000


class Xid(NamedTuple):
    """The identifier of one branch of a global transaction."""

    format_id: int
    gtrid: bytes
    bqual: bytes = b""

    def __str__(self) -> str:
        """Returns FORMAT:GTRID:BQUAL, the format that the `xamq` command prints."""
        return call_with_text_output(_native.xid_text, to_native_xid(self))

    @staticmethod
    def parse(text: str) -> "Xid":
        """Parses `text` in the FORMAT:GTRID:BQUAL format of `str(xid)`."""
        xid = _native.Xid()
        call_checked(_native.xid_parse, byref(xid), encode_c_string(text, "text"))
        return from_native_xid(xid)


def to_native_xid(xid: Xid) -> object:
    """Converts `xid` to a pointer to an `mq_xid`."""
    # A str or bytes of length 3 would unpack without an error.
    parts: Any = () if isinstance(xid, str | bytes) else xid
    try:
        format_id, gtrid, bqual = parts
    except (TypeError, ValueError):
        raise create_type_error(
            xid, "xid", "an xamq.Xid or a 3-tuple (format_id, gtrid, bqual)"
        ) from None
    for parameter, part in ("xid.gtrid", gtrid), ("xid.bqual", bqual):
        if not isinstance(part, bytes):
            raise create_type_error(part, parameter, "bytes")
    pointer = byref(_native.Xid())
    format_id = to_int(format_id, "xid.format_id", -(2**31), 2**31 - 1)
    call_checked(_native.xid_init, pointer, format_id, gtrid, len(gtrid), bqual, len(bqual))
    return pointer


def from_native_xid(xid: _native.Xid) -> Xid:
    parts = bytes(xid.data)[: xid.gtrid_length + xid.bqual_length]
    return Xid(xid.format_id, parts[: xid.gtrid_length], parts[xid.gtrid_length :])
