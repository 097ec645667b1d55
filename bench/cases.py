"""What is measured, beside which peer, and the targets."""

from dataclasses import dataclass
from enum import Enum, auto


class Trace(Enum):
    PERF = "perf.data"
    CTF = "lttng-large"
    DAT = "trace.dat"
    PERFETTO = "perfetto.pftrace"
    SAMPLES = "samples.data"  # recorded for the run
    TEXT = "trace.txt"  # made from trace.dat
    COUNTS = "stat.data"  # made from the tests' data


class Cache(Enum):
    EMPTY = auto()  # emptied before each run
    FILLED = auto()  # filled by an untimed run


@dataclass(frozen=True)
class Case:
    """In a command, TRACE stands for the trace and THREAD for its thread that switches most.

    A peer named WAKELINE is the program itself. It reads `peer_trace`, if there is one.
    """

    name: str
    trace: Trace
    command: str
    peer: str
    speedup: float
    memory_share: float | None = None  # of the peer's peak
    saved_share: float | None = None  # of the trace's size
    cache: Cache = Cache.EMPTY
    python: bool = False  # the command is a script, which prints its own wall and CPU seconds
    peer_trace: Trace | None = None
    rows_per_second: float | None = None  # into the database that the command writes to DATABASE


SUMMARY = "tasks --summary-only TRACE"
LATENCY = "latency TRACE"
WHY = "why --thread THREAD --cache always TRACE"
FIRST_WHY = "WAKELINE why --thread THREAD --cache never TRACE"
WHAT_IF = WHY.replace("TRACE", "--what-if cause:work=50% TRACE")
GAINS = WHY.replace("TRACE", "--gains TRACE")
ARROW = "bench/into_pyarrow.py TRACE"
SQLITE = "export --to sqlite -o DATABASE TRACE"
TIMEHIST = "perf sched timehist -f -i TRACE"
RULES = "graph --by thread --rule 'sched_waking(pid=(.*)).match(sched_switch(next_pid=\\1))' TRACE"

CASES = [
    Case("summary", Trace.PERF, SUMMARY, f"{TIMEHIST} -s", 6, memory_share=0.30),
    Case("rows", Trace.PERF, "tasks TRACE", TIMEHIST, 12),
    Case("dump", Trace.PERF, "dump TRACE", "perf script -f -i TRACE", 5),
    Case("latency", Trace.PERF, LATENCY, "perf sched latency -f -i TRACE", 8, 0.25),
    Case("why-first", Trace.PERF, WHY, f"{TIMEHIST} -s", 3, saved_share=0.35),
    Case("why-second", Trace.PERF, WHY, f"{TIMEHIST} -s", 30, cache=Cache.FILLED),
    Case("what-if", Trace.PERF, WHAT_IF, FIRST_WHY, 1, cache=Cache.FILLED),
    Case("gains", Trace.PERF, GAINS, FIRST_WHY, 1 / 3, cache=Cache.FILLED),
    Case("findings", Trace.PERF, "why --cache never TRACE", f"{TIMEHIST} -s", 3),
    Case("folded", Trace.PERF, "why --folded TRACE", f"{TIMEHIST} -s", 2),
    Case("rules", Trace.PERF, RULES, "WAKELINE latency TRACE", 0.5),
    Case("arrow", Trace.PERF, ARROW, "WAKELINE tasks TRACE", 0.5, python=True),
    Case("sqlite", Trace.PERF, SQLITE, "WAKELINE tasks TRACE", 0, rows_per_second=1e6),
    Case("perfetto", Trace.PERF, "export --to perfetto -o - TRACE", "WAKELINE tasks TRACE", 1 / 3),
    Case("diff", Trace.PERF, "diff TRACE TRACE", "WAKELINE latency TRACE", 0.4),
    Case("stat-live", Trace.PERF, "stat -- true", "perf stat -- true", 1),
    Case("report", Trace.SAMPLES, "report TRACE", "perf report --stdio -f -i TRACE", 5),
    Case("stat-saved", Trace.COUNTS, "stat TRACE", "perf stat report -i TRACE", 3),
    Case("ctf", Trace.CTF, SUMMARY, "babeltrace2 -o dummy TRACE", 15),
    Case("trace-dat", Trace.DAT, SUMMARY, "trace-cmd report -w -F sched_process_exec -i TRACE", 2),
    Case("text", Trace.TEXT, SUMMARY, "awk '{n[$4]++}' TRACE", 1),
    *(
        Case(name, Trace.PERFETTO, command, f"WAKELINE {command}", 1, 1, peer_trace=Trace.PERF)
        for name, command in [("pf-summary", SUMMARY), ("pf-latency", LATENCY), ("pf-why", WHY)]
    ),
]


@dataclass(frozen=True)
class Guard:
    """A command on the large perf.data that must be stopped, with this in its message."""

    name: str
    command: str
    message: str


NEVER_MATCHED = r"sched_switch(prev_comm=(.*)).match(sched_process_exec(filename=\1))"
BACKTRACKS = r"sched_switch(prev_comm=((.*)*)*\d{5}).match(sched_waking)"
GUARDS = [
    Guard("pending", "graph TRACE" + f" --rule '{NEVER_MATCHED}'" * 8, "may take only 256 MiB"),
    Guard("pattern", f"graph TRACE --rule '{BACKTRACKS}'", "this pattern was stopped"),
]
