"""Which findings of different hosts are the same, and their merged rows.

Addresses, ids and the names of devices are chosen anew on each host. An object that has no better
name is known by who waits for it.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._table import Row

_OF_THE_WORST = ("on", "in", "comm", "state", "waiters", "serving", "holder_in", "evidence")
COLUMNS = (
    *("cause", "on_kind", "object", "of", "hosts", "blocking_ns", "most_waiters", "longest_ns"),
    *("worst_trace", "worst_host", "worst_blocking_ns", *_OF_THE_WORST),
)

_CGROUP_KINDS = {"cpu.max", "io.max", "memory.high", "reclaim", "major-fault"}
_LAST_NUMBER = re.compile(r"(\d+|\*)(?=[^\d*]*$)")
# A pod's UUID, a container's hash, and the number of a session, a user or a transient unit.
_CGROUP_ID = re.compile(
    r"[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{12,}"
    r"|(?<=[-@_])[a-z]?\d+(?=\.s(?:cope|lice|ervice)\b)"
)


class Identity(NamedTuple):
    cause: str
    on_kind: str | None
    object: str | None
    of: str | None
    """The program or the waiters, where the object alone could be another's."""


def _pool(name: str | None) -> str | None:
    """A pool may have one busy thread on this host, and several on that."""
    return name and _LAST_NUMBER.sub("*", name, count=1)


def _object_and_owner(row: Row) -> tuple[str | None, str | None]:
    cause, kind, on, waiters = row["cause"], row["on_kind"], row["on"], _pool(row["waiters"])
    if kind == "span":
        return on, None
    if cause == "cpu" or on is None:
        return None, waiters
    if kind == "threads":
        return _pool(on), None
    if kind == "futex" and not on.startswith("0x"):
        return on, _pool(row["program"]) or waiters
    if kind in ("futex", "semaphore", "file-lock"):
        return row["in"] and f"in {row['in']}", waiters
    if kind in _CGROUP_KINDS:
        pattern = _CGROUP_ID.sub("*", on)
        return pattern, waiters if pattern != on or on == "/" else None
    if cause == "disk":
        return None, waiters
    if kind == "device":
        port = re.search(r":\d+$", on) if cause == "network" else None
        return port[0] if port else _pool(on) if cause == "interrupt" else None, waiters
    return on, None


def _add_up(total: Row, part: Row) -> None:
    total["blocking_ns"] += part["blocking_ns"]
    for name in "most_waiters", "longest_ns":
        total[name] = max((n for n in (total[name], part[name]) if n is not None), default=None)


def of_host(table: Iterable[Row]) -> dict[Identity, Row]:
    """Findings that are the same become one, which the largest describes."""
    found: dict[Identity, Row] = {}
    for row in sorted(table, key=lambda row: -row["blocking_ns"]):
        identity = Identity(row["cause"], row["on_kind"], *_object_and_owner(row))
        if identity in found:
            _add_up(found[identity], row)
        else:
            found[identity] = row
    return found


class Findings:
    """Gives the same rows in whichever order the hosts come."""

    def __init__(self) -> None:
        self._rows: dict[Identity, Row] = {}
        self._worst: dict[Identity, tuple[float, int]] = {}

    def add(self, number: int, host: Row, found: dict[Identity, Row]) -> None:
        for identity, row in found.items():
            empty = {"hosts": 0, "blocking_ns": 0, "most_waiters": None, "longest_ns": None}
            total = self._rows.setdefault(identity, identity._asdict() | empty)
            total["hosts"] += 1
            _add_up(total, row)
            # A longer trace is not a worse host.
            badness = row["blocking_ns"] / (host["trace_ns"] or 10**9), -number
            if badness >= self._worst.get(identity, badness):
                self._worst[identity] = badness
                total.update({name: row[name] for name in _OF_THE_WORST})
                total["worst_trace"], total["worst_host"] = host["trace"], host["host"]
                total["worst_blocking_ns"] = row["blocking_ns"]

    def __iter__(self) -> Iterator[Row]:
        def order(identity: Identity) -> tuple[int, list[str]]:
            return -self._rows[identity]["blocking_ns"], [part or "" for part in identity]

        return (self._rows[identity] for identity in sorted(self._rows, key=order))
