"""`Session`: sends, local transactions and XA branch association."""

import itertools
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from ctypes import byref, c_void_p, sizeof
from enum import IntEnum
from typing import Unpack

from . import _native
from ._arguments import (
    create_type_error,
    encode_c_string,
    encode_name,
    encode_optional,
    to_bool,
    to_enum,
    to_milliseconds,
)
from ._calls import Handle, call_checked, call_with_output
from ._consumer import Consumer
from ._errors import Error, read_error, take_error
from ._headers import Body, Headers, Stamp, encode_message
from ._message import Message
from ._native import session_send
from ._xid import End, Start, Xid, from_native_xid, to_native_xid


class Mode(IntEnum):
    """The behaviour of a session outside an explicit transaction or XA branch."""

    TRANSACTED = 0
    AUTO_ACKNOWLEDGE = 1
    CLIENT_ACKNOWLEDGE = 2
    DUPS_OK_ACKNOWLEDGE = 3
    XA_ONLY = 4


_send_ids = itertools.count(1)
_pending_sends: dict[int, tuple[Future[Stamp], Stamp]] = {}


def _complete_send(send_id: int, _status: int, error: int | None) -> None:
    future, stamp = _pending_sends.pop(send_id)
    if error:
        future.set_exception(read_error(error))
    else:
        future.set_result(stamp)


_send_callback = _native.SendCallback(_complete_send)


class Session(Handle):
    """A context for sends and receives. Use it and its consumers from one thread at a time."""

    def __init__(self, handle: c_void_p, mode: Mode, connection: object) -> None:
        super().__init__(handle, _native.session_close, _native.session_free)
        self.mode = mode
        # Keeps `connection` alive, because its garbage collection would close this session.
        self._connection = connection

    def send(self, destination: str, body: Body, **headers: Unpack[Headers]) -> Stamp:
        """Sends `body` to `destination`. Outside a transaction, blocks until it is committed."""
        stamp, error = Stamp(), c_void_p()
        data, fields = encode_message(body, headers, stamp)
        name = encode_name(destination, "destination")
        if session_send(self._handle, name, data, len(data), fields, error):
            raise take_error(error)
        return stamp

    def send_async(self, destination: str, body: Body, **headers: Unpack[Headers]) -> Future[Stamp]:
        """Sends `body` without waiting for the commit. The futures complete in send order."""
        future, stamp, send_id = Future[Stamp](), Stamp(), next(_send_ids)
        future.set_running_or_notify_cancel()
        data, fields = encode_message(body, headers, stamp)
        name = encode_name(destination, "destination")
        arguments = (self._handle, name, data, len(data), byref(fields))
        _pending_sends[send_id] = future, stamp
        try:
            call_checked(_native.send_async, *arguments, _send_callback, send_id)
        except Error:
            del _pending_sends[send_id]
            raise
        return future

    def forward(self, destination: str, message: Message) -> None:
        """Sends `message` unchanged to `destination`, preserving its id and timestamps."""
        if not isinstance(message, Message):
            raise create_type_error(message, "message", "an xamq.Message", redact=True)
        call_checked(
            _native.forward,
            self._handle,
            encode_c_string(destination, "destination"),
            message._pointer,
        )

    def consumer(
        self,
        source: str,
        *,
        selector: str | None = None,
        subscription: str | None = None,
        durable: bool = False,
        shared: bool = False,
        no_local: bool = False,
        provisional: bool = False,
    ) -> Consumer:
        """Opens a consumer on `source`, a queue or topic.

        `subscription` names a topic subscription, which must be `durable`, `shared` or both. With
        `provisional`, only `acknowledge` consumes messages, even in an automatic mode.
        """
        texts = encode_optional(selector, "selector"), encode_optional(subscription, "subscription")
        flags = (
            to_bool(durable, "durable"),
            to_bool(shared, "shared"),
            to_bool(no_local, "no_local"),
            to_bool(provisional, "provisional"),
        )
        options = _native.ConsumerOptions(sizeof(_native.ConsumerOptions), *texts, *flags)
        arguments = self._handle, encode_c_string(source, "source"), byref(options)
        return Consumer(call_with_output(c_void_p, _native.consumer_open, *arguments), self)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commits the block's sends and receives, or rolls them back if it raises."""
        self.begin()
        try:
            yield
        except BaseException:
            with suppress(Error):
                self.rollback()
            raise
        self.commit()

    def begin(self) -> None:
        """Starts a local transaction, in any mode."""
        call_checked(_native.session_begin, self._handle)

    def commit(self) -> None:
        """Commits the transaction and blocks until it is durable. It ends even if this raises."""
        call_checked(_native.commit, self._handle)

    def rollback(self) -> None:
        """Discards the transaction's sends and requeues its receives at their positions."""
        call_checked(_native.rollback, self._handle)

    @property
    def in_transaction(self) -> bool:
        """Whether a local transaction is open."""
        return bool(_native.session_in_transaction(self._handle))

    def acknowledge(self) -> None:
        """Acknowledges every unacknowledged message of the session."""
        call_checked(_native.acknowledge, self._handle)

    def recover(self) -> None:
        """Requeues every unacknowledged message at its original position, for redelivery."""
        call_checked(_native.session_recover, self._handle)

    def put_back(self) -> None:
        """Requeues like `recover`, but does not increment the delivery counts."""
        call_checked(_native.session_put_back, self._handle)

    @contextmanager
    def branch(self, xid: Xid, start: Start = Start.NEW) -> Iterator[None]:
        """Runs the block in the XA branch `xid`. An exception marks the branch rollback-only."""
        self.xa_start(xid, start)
        try:
            yield
        except BaseException:
            with suppress(Error):
                self.xa_end(xid, End.FAIL)
            raise
        self.xa_end(xid)

    def xa_start(self, xid: Xid, start: Start = Start.NEW) -> None:
        """Associates the session's subsequent sends and receives with the branch `xid`."""
        # C accepts TMSUCCESS as an alias of `Start.NEW`.
        if start != End.SUCCESS.value:
            start = to_enum(start, "start", Start, is_xa=True)
        call_checked(_native.xa_start, self._handle, to_native_xid(xid), start)

    def xa_end(self, xid: Xid, end: End = End.SUCCESS) -> None:
        """Ends or suspends the association with the branch `xid`. The session's `mode` resumes."""
        end = to_enum(end, "end", End, is_xa=True)
        call_checked(_native.xa_end, self._handle, to_native_xid(xid), end)

    @property
    def active_branch(self) -> Xid | None:
        """The Xid of the branch that the session is associated with, or None."""
        xid = _native.Xid()
        return from_native_xid(xid) if _native.session_in_branch(self._handle, byref(xid)) else None

    @property
    def xa_timeout(self) -> float:
        """Seconds that a new branch may remain unprepared. Assign None to restore the default."""
        return float(_native.session_xa_timeout_ms(self._handle) / 1000)

    @xa_timeout.setter
    def xa_timeout(self, seconds: float | None) -> None:
        timeout_ms = to_milliseconds(seconds, "xa_timeout")
        call_checked(_native.session_set_xa_timeout, self._handle, timeout_ms)
