"""What is measured, beside which peer, and the targets."""

from dataclasses import dataclass
from enum import Enum, auto


class Trace(Enum):
    PERF = "perf.data"
    DEFAULT = "default.data"  # as `wakeline record` makes it, with stacks and registers
    CTF = "lttng-large"
    DAT = "trace.dat"
    PERFETTO = "perfetto.pftrace"
    SAMPLES = "samples.data"  # recorded for the run
    TEXT = "trace.txt"  # made from trace.dat
    COUNTS = "stat.data"  # made from the tests' data
    ZSTD = "perf.data.zst"  # made from perf.data
    COMPRESSED = "perf-z.data"  # likewise, as `perf record -z` writes it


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
    speedup: float  # 0 if there is no target
    memory_share: float | None = None  # of the peer's peak, with 2 jobs
    saved_share: float | None = None  # of the trace's size
    cache: Cache = Cache.EMPTY
    python: bool = False  # the command is a script, which prints its own wall and CPU seconds
    peer_trace: Trace | None = None
    rows_per_second: float | None = None  # into the database that the command writes to DATABASE


SUMMARY = "tasks --summary-only TRACE"
LATENCY = "latency TRACE"
WHY = "why --thread THREAD --cache always TRACE"
FINDINGS = "why --cache never TRACE"
FIRST_WHY = "WAKELINE why --thread THREAD --cache never TRACE"
WHAT_IF = WHY.replace("TRACE", "--what-if cause:work=50% TRACE")
GAINS = WHY.replace("TRACE", "--gains TRACE")
ARROW = "bench/into_pyarrow.py TRACE"
SQLITE = "export --to sqlite -o DATABASE TRACE"
PERFETTO = "export --to perfetto -o - TRACE"
TIMEHIST = "perf sched timehist -f -i TRACE"
PERF_SUMMARY = f"{TIMEHIST} -s"
PERF_LATENCY = "perf sched latency -f -i TRACE"
MEMORY = 0.15
RULES = "graph --by thread --rule 'sched_waking(pid=(.*)).match(sched_switch(next_pid=\\1))' TRACE"

CASES = [
    Case("summary", Trace.PERF, SUMMARY, PERF_SUMMARY, 10, MEMORY),
    Case("rows", Trace.PERF, "tasks TRACE", TIMEHIST, 18, MEMORY),
    Case("dump", Trace.PERF, "dump TRACE", "perf script -f -i TRACE", 5),
    Case("latency", Trace.PERF, LATENCY, PERF_LATENCY, 12, MEMORY),
    Case("why-first", Trace.PERF, WHY, PERF_SUMMARY, 6, MEMORY, saved_share=0.35),
    Case("why-second", Trace.PERF, WHY, PERF_SUMMARY, 100, MEMORY, cache=Cache.FILLED),
    Case("what-if", Trace.PERF, WHAT_IF, FIRST_WHY, 1, cache=Cache.FILLED),
    Case("gains", Trace.PERF, GAINS, FIRST_WHY, 1 / 3, cache=Cache.FILLED),
    Case("findings", Trace.PERF, FINDINGS, PERF_SUMMARY, 3, MEMORY),
    Case("folded", Trace.PERF, "why --folded TRACE", PERF_SUMMARY, 2),
    Case("rules", Trace.PERF, RULES, "WAKELINE latency TRACE", 0.5),
    Case("arrow", Trace.PERF, ARROW, "WAKELINE tasks TRACE", 0.5, python=True),
    Case("sqlite", Trace.PERF, SQLITE, "WAKELINE tasks TRACE", 0, rows_per_second=1e6),
    Case("perfetto", Trace.PERF, PERFETTO, "WAKELINE tasks TRACE", 1 / 3),
    Case("perfetto-min", Trace.PERF, f"{PERFETTO} --skip-findings", "WAKELINE tasks TRACE", 1 / 3),
    Case("diff", Trace.PERF, "diff TRACE TRACE", "WAKELINE latency TRACE", 0.4),
    Case("stat-live", Trace.PERF, "stat -- true", "perf stat -- true", 1),
    Case("report", Trace.SAMPLES, "report TRACE", "perf report --stdio -f -i TRACE", 5),
    Case("stat-saved", Trace.COUNTS, "stat TRACE", "perf stat report -i TRACE", 3),
    Case("ctf", Trace.CTF, SUMMARY, "babeltrace2 -o dummy TRACE", 40),
    Case("trace-dat", Trace.DAT, SUMMARY, "trace-cmd report -w -F sched_process_exec -i TRACE", 6),
    Case("text", Trace.TEXT, SUMMARY, "awk '{n[$4]++}' TRACE", 1),
    *(
        Case(name, trace, LATENCY, f"WAKELINE {LATENCY}", 1 / 1.5, peer_trace=Trace.PERF)
        for name, trace in [("zstd", Trace.ZSTD), ("perf-z", Trace.COMPRESSED)]
    ),
    Case("rec-summary", Trace.DEFAULT, SUMMARY, PERF_SUMMARY, 0),
    Case("rec-latency", Trace.DEFAULT, LATENCY, PERF_LATENCY, 0),
    Case("rec-why", Trace.DEFAULT, WHY, PERF_SUMMARY, 0),
    Case("rec-findings", Trace.DEFAULT, FINDINGS, PERF_SUMMARY, 0),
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
