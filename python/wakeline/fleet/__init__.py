"""One report over many hosts' traces, merged.

    result = wakeline.fleet.run("latency", Path("traces").glob("*.data"))
    print(result.percentile_below(99), result.outliers)
"""

import os
import pathlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._errors import Error, UsageError, warn
from .._options import Path, Value
from .._query import Query
from .._table import Row, Rows, Table
from . import _findings, _histogram, _host, _merge, _outliers, _recipes
from ._histogram import Histogram
from ._merge import Merge

__all__ = ["Merge", "Summary", "run"]

_FACTS = ("trace", "host", "trace_ns")
_PERCENTILES = {"p50_below_ns": 50, "p99_below_ns": 99}


class Summary(NamedTuple):
    merged: Table
    """The report's rows, merged over all hosts."""
    histogram: Table
    """Of all hosts' delays or spans; empty for other reports."""
    hosts: Table
    """A row for each trace that was read, in the order given."""
    outliers: Table
    failures: Table

    def percentile_below(self, percent: float) -> int | None:
        """The fleet's percentile is less than so many nanoseconds, and in the bucket below that."""
        if not 0 <= percent <= 100:
            raise UsageError(f"{percent} is not a percentage from 0 to 100")
        counts = Histogram({row["from_ns"]: row["count"] for row in self.histogram})
        return _histogram.percentile_below(counts, percent)


def _per_second(whole: float | None, duration_ns: int | None) -> float | None:
    return whole * 10**9 / duration_ns if whole is not None and duration_ns else None


class _Tally:
    """Takes each host's part as it comes, and keeps only one row of it."""

    def __init__(self, recipe: _recipes.Recipe) -> None:
        self.recipe = recipe
        self.groups: _merge.Groups = {}
        self.histogram = Histogram()
        self.findings = _findings.Findings()
        self.hosts: dict[int, Row] = {}
        self.failures: dict[int, Row] = {}
        self.rates: set[str] = set()

    def add(self, number: int, path: str, outcome: _host.Outcome) -> None:
        trace = os.fsencode(path).decode(errors="replace")
        if isinstance(outcome, str):
            self.failures[number] = {"trace": trace, "error": outcome}
            return
        _merge.add(self.recipe.merge, self.groups, outcome.groups.items())
        self.histogram += outcome.histogram
        row = dict(zip(_FACTS, (trace, outcome.host, outcome.duration_ns)))
        self.findings.add(number, row, outcome.findings)
        self.hosts[number] = row | self._measures(outcome)
        self.hosts[number]["warning"] = "; ".join(outcome.warnings) or None

    def _measures(self, part: _host.Part) -> Row:
        if self.recipe.unlike:
            return self._rates(part)
        row = _recipes.with_mean(self.recipe, _merge.total(self.recipe.merge, part.groups))
        if self.recipe.histogram:
            for name, percent in _PERCENTILES.items():
                row[name] = _histogram.percentile_below(part.histogram, percent)
        for name in self.recipe.judged_by:
            if name not in row:
                row[name] = _per_second(row[name.removesuffix("_per_s")], part.duration_ns)
        return row

    def _rates(self, part: _host.Part) -> Row:
        merge = self.recipe.merge
        rates = {
            "_".join([*filter(None, key), "per_s"]): _per_second(
                sums[merge.sums[0]], sums.get("elapsed_ns", part.duration_ns)
            )
            for key, sums in _merge.subtotals(merge, part.groups, self.recipe.unlike).items()
        }
        self.rates.update(rates)
        return rates

    def summary(self) -> Summary:
        merge = self.recipe.merge
        hosts = [row for _, row in sorted(self.hosts.items())]
        failures = [row for _, row in sorted(self.failures.items())]
        if not hosts:
            raise Error("no trace could be read; the first: {trace}: {error}".format(**failures[0]))
        if failures:
            warn(f"{len(failures)} of {len(failures) + len(hosts)} traces failed; see .failures")
        if incomplete := sum(host["warning"] is not None for host in hosts):
            warn(f"{incomplete} of {len(hosts)} traces are incomplete; see 'warning' in .hosts")
        columns = [*merge.keys, *_merge.value_columns(merge)]
        columns += ["mean_ns"] if self.recipe.mean_of else []
        merged = (_recipes.with_mean(self.recipe, row) for row in _merge.rows(merge, self.groups))
        # Hosts need not count the same events.
        rates = sorted(self.rates)
        measures = rates if self.recipe.unlike else list(hosts[0])[len(_FACTS) : -1]
        return Summary(
            Rows(_findings.COLUMNS, self.findings)
            if self.recipe.of_findings
            else Rows(columns, merged),
            Rows(_histogram.COLUMNS, _histogram.rows(self.histogram)),
            Rows([*_FACTS, *measures, "warning"], hosts),
            Rows(_outliers.COLUMNS, _outliers.find(hosts, [*self.recipe.judged_by, *rates])),
            Rows(("trace", "error"), failures),
        )


def run(
    report: str,
    traces: Iterable[Path],
    /,
    *,
    scheduler: object = None,
    workers: int | None = None,
    timeout: float | None = None,
    merge: Merge | None = None,
    **options: Value,
) -> Summary:
    """Runs a report on each trace, a task to a trace, and merges the results.

    scheduler: a Dask scheduler's address, or a distributed.Client (default: a local cluster)
    workers: how many traces the local cluster reads at once (default: one for each CPU); with 0,
        this process reads them in turn, without Dask
    timeout: the seconds after which a trace counts as failed
    merge: how rows merge, for a report or table that has no way of its own
    options: the report's own
    """
    if isinstance(traces, str | bytes | os.PathLike):
        raise TypeError("give a list of traces, such as Path(folder).glob('*.data')")
    if workers is not None and (workers < 0 or scheduler is not None):
        raise UsageError("workers= is for the local cluster, and is 0 or more")
    if workers == 0 and timeout is not None:
        raise UsageError("timeout= needs a cluster; give workers=1 or more")
    given: dict[str, Value] = {
        name: list(value) if isinstance(value, Iterator) else value
        for name, value in options.items()
        if value is not None
    }
    Query(report, [], given)  # One mistake in the options, not a failure for every trace.
    recipe = _recipes.choose(report, merge, given)
    # The traces keep the CPUs busy, and graphs that are read once would only empty the cache.
    job = _host.Job(report, recipe, {"jobs": 1, "cache": "never", **given}, timeout)
    numbered = enumerate(str(pathlib.Path(os.fsdecode(trace)).absolute()) for trace in traces)
    tally = _Tally(recipe)

    if workers == 0:
        for number, path in numbered:
            tally.add(number, path, _host.analyse(job, path))
    else:
        from . import _cluster  # Each task's process imports this package, and needs none of that.

        with _cluster.connect(scheduler, workers) as client:
            for (number, path), outcome in _cluster.outcomes(client, job, numbered):
                tally.add(number, path, outcome)
    if not tally.hosts and not tally.failures:
        raise UsageError("no traces were given")
    return tally.summary()
