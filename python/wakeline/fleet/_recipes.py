"""How each report is run on one host, and which of its columns can be merged."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from .._errors import UsageError
from .._options import Value
from .._table import Result, Row
from . import _counts
from ._histogram import Histogram, bucket_of
from ._merge import Merge

Runner = Callable[[Mapping[str, Value]], Result]


class Recipe(NamedTuple):
    merge: Merge
    table: Mapping[str, Value] = {}
    """The options that choose the table."""
    histogram: Callable[[Runner], Histogram] | None = None
    mean_of: tuple[str, str] | None = None
    """`mean_ns` is the first of these sums over the second."""
    judged_by: tuple[str, ...] = ()
    """The columns of the hosts' table in which a host can be an outlier."""
    unlike: tuple[str, ...] = ()
    """Keys across which sums mean nothing. A host is judged by a rate for each of their values."""
    rows: Callable[[Iterable[Row]], Iterable[Row]] | None = None
    """Picks the rows to merge."""
    of_findings: bool = False
    """The rows merge as findings do, and `merge` gives only the hosts' totals."""


def _delays(run: Runner) -> Histogram:
    return Histogram({row["from_ns"]: row["count"] for row in run({"histogram": True})})


def _span_durations(run: Runner) -> Histogram:
    durations = (row["duration_ns"] for row in run({"list": True}))
    return Histogram(bucket_of(duration) for duration in durations if duration is not None)


def _latency(key: str, by: str) -> Recipe:
    states = [f"{state}_ns" for state in ("running", "sleeping", "uninterruptible", "unknown")]
    counts = ["threads", "delays", "voluntary_switches", "forced_switches", "migrations"]
    sums = ["runnable_ns", *states, "life_ns", "runnable_while_idle_ns", *counts]
    return Recipe(
        Merge([key], sums, maxima=["max_ns"]),
        {"by": by},
        _delays,
        judged_by=("p50_below_ns", "p99_below_ns"),
    )


RECIPES = {
    "latency": _latency("comm", "name"),
    "tasks": Recipe(
        Merge(["comm"], ["total_ns", "runs", "partial_ns"], ["min_ns"], ["max_ns"]),
        {"summary_only": True},
        judged_by=("total_ns_per_s", "runs_per_s"),
    ),
    "why": Recipe(
        Merge([], ["blocking_ns"], maxima=["most_waiters"]),
        judged_by=("blocking_ns_per_s",),
        of_findings=True,
    ),
    "spans": Recipe(
        Merge(["span"], ["total_ns", "count"], ["min_ns"], ["max_ns"]),
        {"summary": True},
        _span_durations,
        mean_of=("total_ns", "count"),
        judged_by=("mean_ns", "p99_below_ns"),
    ),
    "report": Recipe(
        Merge(["event", "comm", "dso", "symbol"], ["period", "samples"]), unlike=("event",)
    ),
    "stat": Recipe(
        Merge(["event", "unit", "cgroup"], ["value", "elapsed_ns", "runs"]),
        {"summary": True},
        unlike=("event", "unit", "cgroup"),
        rows=_counts.of_stat,
    ),
    "counters": Recipe(
        Merge(["counter", "comm"], ["value"]), unlike=("counter",), rows=_counts.of_counters
    ),
    "info": Recipe(Merge(["event"], ["count"]), {"events": True}, judged_by=("count_per_s",)),
}
_WHY_BY_NAME = Recipe(
    Merge(["comm", "state"], ["blocking_ns"], maxima=["most_waiters"]),
    {"by": "comm"},
    judged_by=("blocking_ns_per_s",),
)
_WHY_THREAD = Recipe(
    Merge(["comm", "state"], ["time_ns"]), {"by": "comm"}, judged_by=("time_ns_per_s",)
)
# These would give another table, or only a part of it.
_OTHER_TABLES = {
    *("by", "top", "worst", "over", "histogram", "intervals", "segments", "tree", "serial"),
    *("list", "summary", "summary_only", "events", "losses", "output", "metric_only"),
    *("waits", "folded", "what_if", "gains"),
}


def choose(report: str, merge: Merge | None, options: dict[str, Value]) -> Recipe:
    """Takes from `options` those that chose the recipe."""
    if merge is not None:
        return Recipe(merge, judged_by=tuple(f"{name}_per_s" for name in merge.sums))
    if report not in RECIPES:
        raise UsageError(f"say how the rows of '{report}' merge, with merge=fleet.Merge(...)")
    recipe = RECIPES[report]
    if report == "latency" and options.get("by") == "cgroup":
        recipe = _latency("cgroup", str(options.pop("by")))
    elif report == "why" and "thread" in options:
        recipe = _WHY_THREAD
    elif report == "why" and options.get("by") == "comm":
        recipe = _WHY_BY_NAME
    for name, value in recipe.table.items():
        if options.get(name) == value:
            del options[name]
    other_tables = _OTHER_TABLES | {"why": {"span"}, "report": {"sort", "group"}}.get(report, set())
    if clashes := sorted(other_tables & options.keys()):
        raise UsageError(
            f"{clashes[0]}= changes the table of '{report}'; say how its rows merge, with "
            "merge=fleet.Merge(...)"
        )
    return recipe


def with_mean(recipe: Recipe, row: Row) -> Row:
    if not recipe.mean_of:
        return row
    total, count = (row[name] for name in recipe.mean_of)
    return row | {"mean_ns": total // count if count else None}
