"""One task: a report on one host's trace, cut down to what can be merged."""

import os
import pickle
import signal
import sys
from collections.abc import Mapping
from typing import NamedTuple

from .._errors import Error
from .._options import Value
from .._query import Query
from .._table import Result, Row
from . import _findings, _merge
from ._histogram import Histogram
from ._recipes import Recipe


class Job(NamedTuple):
    report: str
    recipe: Recipe
    options: Mapping[str, Value]
    timeout: float | None


class Part(NamedTuple):
    host: str | None
    duration_ns: int | None
    groups: _merge.Groups
    histogram: Histogram
    warnings: tuple[str, ...]
    findings: dict[_findings.Identity, Row]


Outcome = Part | str
"""A text says why the trace failed."""


def _describe(job: Job, path: str) -> tuple[str | None, int | None]:
    shared = {name: job.options.get(name) for name in ("formats_from", "jobs")}
    try:
        facts = next(iter(Query("info", [path], shared).run()), {})
    except Error:
        # Some reports read files that `info` does not, such as a saved graph.
        return None, None
    return facts.get("host"), facts.get("duration_ns")


def analyse(job: Job, path: str) -> Outcome:
    def run(table: Mapping[str, Value]) -> Result:
        return Query(job.report, [path], {**job.options, **table}).run()

    try:
        result = run(job.recipe.table)
        if not job.recipe.rows:
            _merge.check(job.recipe.merge, result.columns)
        groups = _merge.group(job.recipe.merge, (job.recipe.rows or iter)(result))
        histogram = job.recipe.histogram(run) if job.recipe.histogram else Histogram()
        findings = _findings.of_host(result) if job.recipe.of_findings else {}
        return Part(*_describe(job, path), groups, histogram, result.warnings, findings)
    except Error as error:
        return str(error)
    except MemoryError:
        return "out of memory"


def serve() -> None:
    """The child's side of analyse_apart()."""
    # Ctrl-C reaches the whole process group, and one traceback is enough.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    pickle.dump(analyse(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)


def analyse_apart(job: Job, path: str) -> Outcome:
    """In a process of its own: a crash, a hang or a lack of memory then costs only this trace."""
    import subprocess  # It takes a good part of the child's start, and the child has no use for it.

    # The child imports what this process did, whatever its working folder holds.
    code = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as host; host.serve()"
    command = [sys.executable, "-c", code, *map(os.fspath, sys.path)]
    try:
        child = subprocess.run(
            command, input=pickle.dumps((job, path)), capture_output=True, timeout=job.timeout
        )
    except subprocess.TimeoutExpired:
        return f"it took longer than the timeout of {job.timeout:g} s"
    if child.returncode < 0:
        return f"its analysis was killed: {signal.strsignal(-child.returncode)}"
    if child.returncode:
        last_line = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return f"its analysis failed: {last_line}"
    outcome: Outcome = pickle.loads(child.stdout)
    return outcome
