"""Forwards the C library's log records to a `logging.Logger`."""

import atexit
import logging

from . import _native
from ._arguments import create_type_error
from ._calls import call_checked

# Indexed by the C library's log level minus 1.
_LEVELS = (logging.ERROR, logging.WARNING, logging.INFO, logging.DEBUG)
_logger: logging.Logger | None = None


def _forward_log_record(_context: None, level: int, line: bytes) -> None:
    if logger := _logger:
        logger.log(_LEVELS[level - 1], "%s", line.decode())


_log_callback = _native.LogCallback(_forward_log_record)


def log_to(logger: logging.Logger | None) -> None:
    """Forwards the library's log to `logger` at its current level. None disables logging.

    The handlers of `logger` run inside xamq's calls and threads, so they must not call xamq.
    """
    global _logger
    # Accepts `logging.LoggerAdapter`, which is not a subclass of `logging.Logger`.
    if logger is not None and not hasattr(logger, "isEnabledFor"):
        raise create_type_error(logger, "logger", "a logging.Logger or None")
    level = sum(map(logger.isEnabledFor, _LEVELS)) if logger else 0
    call_checked(
        _native.set_log_callback, level, _log_callback if level else _native.LogCallback(), None
    )
    _logger = logger


@atexit.register
def _disable_logging() -> None:
    """Unregisters the callback, so that no library thread calls a finalized interpreter."""
    if _logger:
        log_to(None)
