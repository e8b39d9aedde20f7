"""Statistics and XA branch reports. Times are seconds since the Unix epoch."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ._calls import decode_optional, to_seconds
from ._xid import Xid, from_native_xid


class Outcome(IntEnum):
    """The outcome of a heuristically completed branch."""

    COMMIT = 1
    ROLLBACK = 2


@dataclass(frozen=True)
class DestinationStatistics:
    """Statistics of one destination, as defined in xamq.h. Counters reset when the store opens."""

    depth: int
    delayed: int
    in_flight: int
    size_bytes: int
    consumers: int
    oldest_timestamp: float | None
    enqueued: int
    consumed: int
    expired: int
    dead_lettered: int
    dropped: int
    topic: str | None
    selector: str | None
    shared: bool
    no_local: bool


@dataclass(frozen=True)
class Statistics:
    """A snapshot of a store's statistics. `destinations` has keys such as "queue://orders"."""

    destinations: dict[str, DestinationStatistics]
    disk_total_bytes: int
    disk_queued_bytes: int
    disk_prepared_bytes: int
    disk_spare_bytes: int
    memory_bytes: int


@dataclass(frozen=True)
class BranchReport:
    """An in-doubt or heuristically completed branch, with its message counts by destination."""

    xid: Xid
    prepared_at: float
    forced: Outcome | None
    sends: dict[str, int]
    receives: dict[str, int]


def _to_dataclass(cls: Any, struct: Any, **converted: object) -> Any:
    """Builds the dataclass `cls` from `converted`, and takes its other fields from `struct`."""
    copied_fields = cls.__annotations__.keys() - converted.keys()
    return cls(**{name: getattr(struct, name) for name in copied_fields}, **converted)


def to_statistics(struct: Any) -> Statistics:
    destinations = {
        row.destination.decode(): _to_dataclass(
            DestinationStatistics,
            row,
            oldest_timestamp=to_seconds(row.oldest_timestamp_ms),
            topic=decode_optional(row.topic),
            selector=decode_optional(row.selector),
        )
        for row in (pointer.contents for pointer in struct.destinations[: struct.destination_count])
    }
    statistics: Statistics = _to_dataclass(Statistics, struct, destinations=destinations)
    return statistics


def to_branch_report(struct: Any) -> BranchReport:
    return BranchReport(
        xid=from_native_xid(struct.xid),
        prepared_at=struct.prepared_at_ms / 1000,
        forced=Outcome(struct.forced) if struct.forced else None,
        sends=_to_counts_by_destination(struct.sends[: struct.send_count]),
        receives=_to_counts_by_destination(struct.receives[: struct.receive_count]),
    )


def _to_counts_by_destination(tallies: list[Any]) -> dict[str, int]:
    return {tally.destination.decode(): tally.count for tally in tallies}
