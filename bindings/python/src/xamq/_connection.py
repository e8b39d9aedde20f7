"""`Connection`, with the XA completion and administration calls."""

import atexit
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from . import _native
from ._arguments import create_type_error, encode_c_string, encode_optional, to_bool, to_enum
from ._calls import (
    Function,
    Handle,
    PointerOwner,
    call_checked,
    call_with_descriptor_output,
    call_with_output,
    call_with_text_output,
)
from ._message import Message
from ._reports import BranchReport, Outcome, Statistics, to_branch_report, to_statistics
from ._session import Mode, Session
from ._xid import Xid, from_native_xid, to_native_xid


class Connection(Handle):
    """A thread-safe connection to a store or broker."""

    def __init__(self, handle: c_void_p) -> None:
        super().__init__(handle, _native.connection_close, _native.connection_free)
        _connections.add(self)

    def session(self, mode: Mode = Mode.AUTO_ACKNOWLEDGE) -> Session:
        """Opens a session in `mode`."""
        mode = to_enum(mode, "mode", Mode)
        return Session(
            call_with_output(c_void_p, _native.session_open, self._handle, mode), mode, self
        )

    @property
    def client_id(self) -> str | None:
        """The client id that scopes durable subscription names. It can be set only once."""
        return call_with_text_output(_native.connection_client_id, self._handle) or None

    @client_id.setter
    def client_id(self, client_id: str) -> None:
        call_checked(
            _native.connection_set_client_id, self._handle, encode_c_string(client_id, "client_id")
        )

    @property
    def listen_address(self) -> str | None:
        """The HOST:PORT bound for the URL's `listen` option, or None."""
        return call_with_text_output(_native.connection_listen_address, self._handle) or None

    def stop(self) -> None:
        """Pauses delivery: receive calls return no message until `start` is called."""
        call_checked(_native.connection_stop, self._handle)

    def start(self) -> None:
        """Resumes delivery after `stop`."""
        call_checked(_native.connection_start, self._handle)

    def check(self) -> None:
        """Raises the error that ended the connection, if it has failed or is closed."""
        call_checked(_native.connection_check, self._handle)

    def fileno(self) -> int:
        """Returns a file descriptor that becomes readable when the connection fails or closes."""
        return call_with_descriptor_output(_native.connection_descriptor, self._handle)

    def temporary_queue(self) -> str:
        """Creates a queue that only this connection can consume, and returns its name.

        The queue is deleted when the connection closes.
        """
        return call_with_text_output(_native.temporary_queue, self._handle)

    def temporary_topic(self) -> str:
        """Creates a topic that only this connection can subscribe to, and returns its name.

        The topic is deleted when the connection closes.
        """
        return call_with_text_output(_native.temporary_topic, self._handle)

    def delete_temporary(self, destination: str) -> None:
        """Deletes the temporary `destination`, which must have no consumer."""
        call_checked(
            _native.temporary_delete, self._handle, encode_c_string(destination, "destination")
        )

    def unsubscribe(self, name: str) -> None:
        """Deletes the durable subscription `name` and its messages. It must have no consumer."""
        call_checked(_native.unsubscribe, self._handle, encode_c_string(name, "name"))

    def browse(self, queue: str, selector: str | None = None) -> Iterator[Message]:
        """Iterates over the deliverable messages of `queue` without consuming them."""
        return _Browser(
            self,
            _native.browser_open,
            encode_c_string(queue, "queue"),
            encode_optional(selector, "selector"),
        )

    def xa_prepare(self, xid: Xid) -> bool:
        """Prepares the ended branch `xid`. Returns False if it was read-only and is complete."""
        return (
            call_checked(_native.xa_prepare, self._handle, to_native_xid(xid)) != _native.XA_RDONLY
        )

    def xa_commit(self, xid: Xid, *, one_phase: bool = False) -> None:
        """Commits the branch `xid`, which any connection to the same store may have started."""
        call_checked(
            _native.xa_commit,
            self._handle,
            to_native_xid(xid),
            _native.TMONEPHASE if to_bool(one_phase, "one_phase") else 0,
        )

    def xa_rollback(self, xid: Xid) -> None:
        """Rolls back the branch `xid`, which any connection to the same store may have started."""
        call_checked(_native.xa_rollback, self._handle, to_native_xid(xid))

    def xa_forget(self, xid: Xid) -> None:
        """Deletes the record of the heuristically completed branch `xid`."""
        call_checked(_native.xa_forget, self._handle, to_native_xid(xid))

    def xa_recover(self) -> list[Xid]:
        """Returns the Xids of all prepared and heuristically completed branches."""
        with self._fetch_report(_native.Xids, _native.xa_recover, _native.xids_free) as xids:
            return [from_native_xid(xid) for xid in xids.items[: xids.count]]

    def xa_force(self, xid: Xid, outcome: Outcome) -> None:
        """Completes the prepared branch `xid` heuristically with `outcome`.

        The transaction manager then receives an `XA_HEUR*` code for the branch.
        """
        outcome = to_enum(outcome, "outcome", Outcome, is_xa=True)
        call_checked(_native.xa_force, self._handle, to_native_xid(xid), outcome)

    @property
    def resource_manager(self) -> str:
        """The resource manager id. Connections with equal ids complete each other's branches."""
        return call_with_text_output(_native.connection_resource_manager, self._handle)

    def statistics(self) -> Statistics:
        """Returns the statistics of every destination, and the disk and memory usage."""
        functions = _native.connection_statistics, _native.statistics_free
        with self._fetch_report(_native.Statistics, *functions) as statistics:
            return to_statistics(statistics)

    def branches(self) -> list[BranchReport]:
        """Returns a report of each prepared or heuristically completed branch, oldest first."""
        functions = _native.connection_branches, _native.branches_free
        with self._fetch_report(_native.Branches, *functions) as branches:
            return [
                to_branch_report(branch.contents) for branch in branches.items[: branches.count]
            ]

    def contents(self, destination: str) -> Iterator[Message]:
        """Iterates over all messages of `destination`, including delayed and in-flight messages.

        `destination` is a queue or a durable subscription.
        """
        return _Browser(
            self, _native.destination_contents, encode_c_string(destination, "destination")
        )

    def purge(self, destination: str) -> int:
        """Discards the messages of `destination` that are not in flight; returns their count."""
        count = call_with_output(
            c_uint64,
            _native.destination_purge,
            self._handle,
            encode_c_string(destination, "destination"),
        )
        return int(count.value)

    def delete(self, destination: str) -> None:
        """Deletes `destination`, a queue or durable subscription, and its messages.

        `destination` must have no consumer and no message in flight.
        """
        call_checked(
            _native.destination_delete, self._handle, encode_c_string(destination, "destination")
        )

    def backup(self, directory: str | os.PathLike[str]) -> None:
        """Copies a consistent snapshot of the store to `directory`, which is absent or empty."""
        call_checked(
            _native.backup,
            self._handle,
            encode_c_string(_to_path_text(directory, "directory"), "directory"),
        )

    @contextmanager
    def _fetch_report(self, struct: Any, fetch: Function, free: Function) -> Iterator[Any]:
        pointer = call_with_output(POINTER(struct), fetch, self._handle)
        try:
            yield pointer.contents
        finally:
            free(pointer)


class _Browser(PointerOwner, Iterator[Message]):
    def __init__(self, connection: Connection, open: Function, *arguments: object) -> None:
        self._connection = connection
        self._handle = call_with_output(c_void_p, open, connection._handle, *arguments)
        weakref.finalize(self, _native.browser_free, self._handle).atexit = False

    def __next__(self) -> Message:
        if message := call_with_output(c_void_p, _native.browser_next, self._handle):
            return Message(message)
        raise StopIteration


_connections = weakref.WeakSet[Connection]()


@atexit.register
def _close_connections() -> None:
    """Completes asynchronous sends at exit, while the interpreter can still run their callbacks."""
    for connection in list(_connections):
        connection.close()


def _to_path_text(path: object, parameter: str) -> str:
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str):
        raise create_type_error(text, parameter, "str or os.PathLike[str]")
    return text


def connect(
    url: str | os.PathLike[str],
    *,
    user: str | None = None,
    password: str | None = None,
    client_id: str | None = None,
) -> Connection:
    """Connects to `url`: a directory (created if absent), "mem:NAME", or a broker URL."""
    if not isinstance(url, str):
        # Percent-encodes the path, so that no part of it is parsed as a scheme or an option.
        url = Path(_to_path_text(url, "url")).absolute().as_uri()
    credentials = encode_optional(user, "user"), encode_optional(password, "password", redact=True)
    connection = Connection(
        call_with_output(c_void_p, _native.connect_as, encode_c_string(url, "url"), *credentials)
    )
    if client_id is not None:
        try:
            connection.client_id = client_id
        except BaseException:
            connection.close()
            raise
    return connection
