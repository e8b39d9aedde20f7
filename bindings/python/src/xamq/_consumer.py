"""`Consumer`. It blocks in Python on a file descriptor, so that signals interrupt a receive."""

import select
import time
from collections.abc import Iterator
from contextlib import suppress
from ctypes import c_size_t, c_void_p
from typing import overload

from . import _native
from ._arguments import is_positive_duration, to_int
from ._calls import Handle, call_with_descriptor_output, call_with_output
from ._errors import ClosedError, take_error
from ._message import Message
from ._native import OK, TIMEOUT, consumer_receive

_MAX_POLL_TIMEOUT_SECONDS = 86_400


class Consumer(Handle):
    """Receives from one queue or subscription. Iteration ends when the consumer is closed."""

    def __init__(self, handle: c_void_p, session: object) -> None:
        super().__init__(handle, _native.consumer_close, _native.consumer_free)
        # Keeps `session` alive, because its garbage collection would close this consumer.
        self._session = session

    @overload
    def receive(self) -> Message: ...
    @overload
    def receive(self, timeout: float | None) -> Message | None: ...
    def receive(self, timeout: float | None = None) -> Message | None:
        """Returns the next message, or None after `timeout` seconds."""
        should_wait = timeout is None or is_positive_duration(timeout, "timeout")
        message, error = c_void_p(), c_void_p()
        status = consumer_receive(self._handle, 0, message, error)
        if status == OK:
            return Message(message)
        if status != TIMEOUT:
            raise take_error(error)
        if timeout is None:
            return self._wait_for_message(float("inf"))
        return self._wait_for_message(time.monotonic() + float(timeout)) if should_wait else None

    def _wait_for_message(self, deadline: float) -> Message | None:
        poller = select.poll()
        poller.register(self, select.POLLIN)
        try:
            while (message := self.poll()) is None and (
                remaining := deadline - time.monotonic()
            ) > 0:
                poller.poll(min(remaining, _MAX_POLL_TIMEOUT_SECONDS) * 1000)
            return message
        finally:
            self.stop_waiting()

    def receive_available(self, limit: int = 1000) -> list[Message]:
        """Returns up to `limit` immediately available messages, without blocking.

        Outside a transaction, only `Session.acknowledge` consumes them. In an attached process,
        this is many times faster than one `receive` for each message.
        """
        limit = to_int(limit, "limit", 1, 2**31 - 1)
        pointers = (c_void_p * limit)()
        count = call_with_output(
            c_size_t, _native.consumer_receive_available, self._handle, pointers, limit
        )
        return [Message(c_void_p(address)) for address in pointers[: count.value]]

    async def receive_async(self) -> Message:
        """Awaits the next message on the asyncio event loop. Cancellation consumes no message."""
        import asyncio  # Imported lazily: it is slow to load, and the caller has loaded it.

        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self, readable.set)
        try:
            while (message := self.poll()) is None:
                readable.clear()
                await readable.wait()
            return message
        finally:
            loop.remove_reader(self)
            self.stop_waiting()

    def messages(self, timeout: float | None = None) -> Iterator[Message]:
        """Yields messages until the consumer is closed or is idle for `timeout` seconds."""
        with suppress(ClosedError):
            while (message := self.receive(timeout)) is not None:
                yield message

    def __iter__(self) -> Iterator[Message]:
        return self.messages()

    def fileno(self) -> int:
        """Returns a file descriptor. When it is readable, call `poll` until that returns None."""
        return call_with_descriptor_output(_native.consumer_descriptor, self._handle)

    def poll(self) -> Message | None:
        """Returns the next message, or returns None and arms the `fileno` descriptor."""
        message = call_with_output(c_void_p, _native.consumer_poll, self._handle)
        return Message(message) if message else None

    def stop_waiting(self) -> None:
        """Cancels the wait that `poll` registered, so that a message wakes another consumer."""
        _native.consumer_stop_waiting(self._handle)
