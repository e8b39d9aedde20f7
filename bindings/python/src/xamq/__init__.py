"""An embedded transactional message queue with local and XA transactions.

with xamq.connect("./data") as connection:
    session = connection.session()
    with session.transaction():
        session.send("orders", "two coffees")
"""

from ._connection import Connection, connect
from ._consumer import Consumer
from ._errors import (
    BadCallError,
    Cause,
    ClosedError,
    ConnectionLostError,
    Error,
    OutcomeUnknownError,
    RefusedError,
    RolledBackError,
    StoreFailedError,
    TryLaterError,
    XaCode,
    XaError,
)
from ._headers import Body, BodyKind, Headers, Stamp
from ._log import log_to
from ._message import Message
from ._native import version as __version__
from ._reports import BranchReport, DestinationStatistics, Outcome, Statistics
from ._session import Mode, Session
from ._values import Byte, Char, Float, Int, Short, Value
from ._xid import End, Start, Xid

__all__ = [
    "BadCallError",
    "Body",
    "BodyKind",
    "BranchReport",
    "Byte",
    "Cause",
    "Char",
    "ClosedError",
    "Connection",
    "ConnectionLostError",
    "Consumer",
    "DestinationStatistics",
    "End",
    "Error",
    "Float",
    "Headers",
    "Int",
    "Message",
    "Mode",
    "Outcome",
    "OutcomeUnknownError",
    "RefusedError",
    "RolledBackError",
    "Session",
    "Short",
    "Stamp",
    "Start",
    "Statistics",
    "StoreFailedError",
    "TryLaterError",
    "Value",
    "XaCode",
    "XaError",
    "Xid",
    "__version__",
    "connect",
    "log_to",
]
