"""The reports' options, and how Python's values become the texts that the library takes."""

import functools
import math
import operator
import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from decimal import Decimal
from types import MappingProxyType
from typing import Literal, NamedTuple, SupportsIndex

from . import _native
from ._errors import UsageError

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Text = Path | SupportsIndex
Duration = str | SupportsIndex | timedelta
Nanoseconds = SupportsIndex | None
Seconds = float | None
TimeLimit = str | tuple[Nanoseconds, Nanoseconds] | tuple[Seconds, Seconds]
Value = Text | Iterable[Text] | Duration | TimeLimit | None


class Option(NamedTuple):
    name: str
    takes: Literal["flag", "text", "list", "count", "duration", "choice"]
    value: str | None
    """What help calls the value; for a choice, the choices, separated by `|`."""
    help: str


class Report(NamedTuple):
    name: str
    summary: str
    description: str
    reads_traces: bool
    options: Mapping[str, Option]
    """By keyword."""


@functools.cache
def reports() -> Mapping[str, Report]:
    """Every report of the library, by name."""
    return MappingProxyType({
        name: Report(
            name,
            summary,
            description,
            reads_traces,
            MappingProxyType({option[0].replace("-", "_"): Option(*option) for option in options}),
        )
        for name, summary, description, reads_traces, options in _native.reports()
    })


def _text(keyword: str, value: object) -> bytes:
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsencode(value)
    if isinstance(value, SupportsIndex) and not isinstance(value, bool):
        return b"%d" % operator.index(value)
    raise TypeError(f"{keyword}={value!r}: give a text, a path or a whole number")


def _seconds(end: object) -> bytes:
    if end is None:
        return b""
    if isinstance(end, float) and 0 <= end < math.inf:
        # Its shortest digits are those that were written; the double itself may be 100 ns off.
        return format(Decimal(repr(abs(float(end)))), "f").encode()
    if not isinstance(end, SupportsIndex) or operator.index(end) < 0:
        raise TypeError(f"time_limit: {end!r} is not a time in whole nanoseconds or float seconds")
    return b"%d.%09d" % divmod(operator.index(end), 10**9)


def _time_limit(ends: tuple[object, ...]) -> bytes:
    text = b":".join(map(_seconds, ends))
    # Whoever writes (4, 4.5) does not mean 4 ns.
    if len({isinstance(end, float) for end in ends if end}) > 1:
        raise TypeError(f"time_limit={ends!r}: give both in whole nanoseconds, or in float seconds")
    return text


def _texts(keyword: str, option: Option, value: object) -> list[bytes]:
    if option.takes == "flag":
        if value not in (True, False):
            raise TypeError(f"{keyword}={value!r}: give True or False")
        return [b"true" if value else b"false"]
    if option.takes == "duration" and isinstance(value, timedelta):
        # pandas' Timedelta is a timedelta with nanoseconds.
        rest = getattr(value, "nanoseconds", 0)
        return [b"%dns" % (value // timedelta(microseconds=1) * 1000 + rest)]
    if option.takes == "duration" and not isinstance(value, str):
        return [_text(keyword, value) + b"ns"]
    if keyword == "time_limit" and isinstance(value, tuple):
        return [_time_limit(value)]
    if option.takes == "list" and isinstance(value, Iterable):
        items = [value] if isinstance(value, str | bytes) else list(value)
        if not items and keyword in ("limit_to_tasks", "cgroup", "container_pid"):
            raise UsageError(f"{keyword} is empty, which selects nothing; give None for all")
        return [_text(keyword, item) for item in items]
    return [_text(keyword, value)]


def encode(report: str, options: Mapping[str, Value]) -> dict[str, list[bytes]]:
    """The texts to set for each keyword that is not None."""
    encoded = {}
    for keyword, value in options.items():
        # A keyword that Python reserves, such as `from`, is written with an underscore after it.
        name = keyword.removesuffix("_")
        if not (option := reports()[report].options.get(name)):
            raise UsageError(f"'{report}' has no option '{keyword}'")
        if value is not None:
            encoded[name] = _texts(name, option, value)
    return encoded
