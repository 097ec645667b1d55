"""Reports from Python, against the program's JSON and against scripted traces."""

import contextlib
import inspect
import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import duckdb
import pandas
import polars
import pyarrow
import pytest

import wakeline
from script import Script
from support import ROOT, parse_json

CHAIN = ROOT / "examples/chain.data"
POOL_RULES = ROOT / "examples/rules/pool.rules"


def command(*words):
    return subprocess.run([wakeline.program(), *words], check=True, capture_output=True).stdout


CASES = [
    ("info", {}, "", ["perf/chain-full.data"]),
    ("info", {"diagnostics": True}, "--diagnostics", ["perf/messaging-lost.data"]),
    ("dump", {}, "", ["perf/oddnames-full.data"]),
    ("tasks", {"extended_times": True}, "--extended-times", ["lttng/oddnames"]),
    ("tasks", {"limit_to_tasks": ["chain-A", 1012]}, "--limit-to-tasks chain-A,1012", [CHAIN]),
    ("latency", {"by": "cpu"}, "--by cpu", [CHAIN]),
    ("latency", {"over": timedelta(microseconds=50)}, "--over 50us", [CHAIN]),
    ("latency", {"over": 50_001}, "--over 50001ns", [CHAIN]),
    ("latency", {"time_limit": (4_000_000_250, None)}, "--time-limit 4.00000025:", [CHAIN]),
    ("latency", {"time_limit": (4.00000025, 4.1)}, "--time-limit 4.00000025:4.1", [CHAIN]),
    ("latency", {"time_limit": (1e-7, 4.1)}, "--time-limit :4.1", [CHAIN]),
    ("latency", {}, "", ["lttng/two-hosts-client", "lttng/two-hosts-server"]),
    ("why", {"waits": True}, "--waits", ["perf/lock-full.data"]),
    (
        "why",
        {"thread": 1014, "what_if": ["chain-B=50%", "cause:sleep=80%"]},
        "-t 1014 --what-if chain-B=50% --what-if cause:sleep=80%",
        [CHAIN],
    ),
    ("why", {"thread": 1014, "segments": True, "tree": False}, "-t 1014 --segments", [CHAIN]),
    ("graph", {"layer": "all"}, "--layer all", ["perf/disk-full.data"]),
    ("counters", {}, "", ["perf/preempt-group-read-switch.data"]),
    ("report", {}, "", ["perf/preempt-cpu-clock.data"]),
    ("spans", {"rules": POOL_RULES}, f"--rules {POOL_RULES}", ["rules/pool-uprobes.data"]),
]


@pytest.mark.parametrize("report, options, words, traces", CASES)
def test_a_table_is_the_programs(recorded, report, options, words, traces):
    paths = [recorded / trace for trace in traces]
    expected = parse_json(command(report, "--format", "json", *words.split(), *paths).decode())
    result = getattr(wakeline.open(*paths), report)(**options)
    table = pyarrow.table(result)
    table.validate(full=True)
    assert table.to_pylist() == list(result)
    assert len(result) == len(expected) > 0
    for row, wanted in zip(result, expected):
        assert list(row) == list(wanted)
        for name, cell in wanted.items():
            if isinstance(cell, dict):
                assert json.loads(row[name]) == cell
            elif isinstance(row[name], float):
                assert row[name] == pytest.approx(cell, rel=1e-9)
            else:
                assert row[name] == cell and type(row[name]) is type(cell)


def test_every_report_is_a_method_with_the_commands_options():
    trace = wakeline.open(CHAIN)
    assert {"tasks", "latency", "why", "graph"} < set(wakeline.reports())
    for report in wakeline.reports().values():
        if report.reads_traces:
            method = getattr(trace, report.name)
            keywords = [name.rstrip("_") for name in inspect.signature(method).parameters]
            assert keywords == list(report.options)
            assert report.summary[1:] in method.__doc__
    assert wakeline.run("cache").columns


RUNS = 70_001  # more than one batch
EPOCH = 1_700_000_000_000_000_001  # which a float cannot hold


@pytest.fixture(scope="module")
def long_trace(tmp_path_factory):
    """Threads 1 and 2 take turns: run number n begins at EPOCH + 1000 n."""
    lines = ["# tracer: nop\n"]
    for number in range(RUNS + 1):
        seconds, rest = divmod(EPOCH + 1000 * number, 10**9)
        new, old = number % 2 + 1, 2 - number % 2
        lines.append(
            f"t{old}-{old} [000] d..2. {seconds}.{rest:09}: sched_switch: prev_comm=t{old} "
            f"prev_pid={old} prev_prio=120 prev_state=R ==> next_comm=t{new} next_pid={new} "
            "next_prio=120\n"
        )
    path = tmp_path_factory.mktemp("long") / "trace.txt"
    path.write_text("".join(lines))
    return path


READERS = {
    "dicts": lambda result: [(row["in_ns"], row["comm"], row["out_in_ns"]) for row in result],
    "pyarrow": lambda result: columns(pyarrow.table(result).to_pydict()),
    "polars": lambda result: columns(polars.DataFrame(result).to_dict(as_series=False)),
    "pandas": lambda result: columns(result.to_pandas().to_dict("list")),
    "duckdb": lambda result: duckdb.sql("SELECT in_ns, comm, out_in_ns FROM result").fetchall(),
}


def columns(table):
    return list(zip(table["in_ns"], table["comm"], table["out_in_ns"]))


@pytest.mark.parametrize("reader", READERS)
def test_each_library_reads_every_row_exactly_and_again(long_trace, reader):
    result = wakeline.open(long_trace).tasks(time_limit=(EPOCH, None))
    rows = READERS[reader](result)
    assert [row[:2] for row in rows] == [(EPOCH + 1000 * n, f"t{n % 2 + 1}") for n in range(RUNS)]
    assert rows[0][2] is None and {row[2] for row in rows[2:]} == {1000}
    assert READERS[reader](result) == rows


def test_pandas_takes_the_stream_itself_and_parquet_follows(tmp_path):
    result = wakeline.open(CHAIN).latency(worst=3)
    delays = [row["delay_ns"] for row in result]
    assert pandas.DataFrame.from_arrow(result).delay_ns.tolist() == delays
    assert pyarrow.schema(result).field("other_cpu_idle").type == pyarrow.bool_()
    result.to_polars().write_parquet(tmp_path / "worst.parquet")
    assert duckdb.read_parquet(str(tmp_path / "worst.parquet"))["delay_ns"].fetchall() == [
        (delay,) for delay in delays
    ]


def test_an_empty_table_keeps_its_columns_and_says_why():
    result = wakeline.open(CHAIN).tasks(limit_to_tasks="nobody")
    assert len(result) == 0 and "no task matches" in result.notes[0]
    for frame in (result.to_pandas(), result.to_polars(), duckdb.sql("SELECT * FROM result")):
        assert tuple(frame.columns) == result.columns and len(frame) == 0


def test_any_name_is_valid_text_and_any_path_opens(tmp_path):
    script = Script({10: b"a\xffb\x1b[2J"})
    script.switch(1000, 0, 10)
    script.switch(3000, 0, 0, "S")
    path = script.write(tmp_path / os.fsdecode(b"\xfe.data"))
    result = wakeline.open(os.fsencode(path)).tasks()
    result.to_arrow().validate(full=True)
    assert [row["comm"] for row in result] == ["a\ufffdb\x1b[2J"]
    assert "\x1b" not in repr(result)


def test_files_and_text_are_the_programs(tmp_path):
    trace = wakeline.open(CHAIN)
    assert trace.text("why", thread="chain-A") == command("why", "-t", "chain-A", CHAIN).decode()
    assert len(trace.graph(format="svg", output=tmp_path / "graph.svg")) == 0
    assert (tmp_path / "graph.svg").read_bytes() == command("graph", "--format", "svg", CHAIN)
    trace.graph(save=tmp_path / "saved")
    assert list(wakeline.open(tmp_path / "saved").why()) == list(trace.why())


def test_stat_derives_its_metrics(tmp_path):
    (path := tmp_path / "stat.csv").write_text(
        "1000,,cycles,100,100.00,,\n2500,,instructions,100,100.00,,\n"
    )
    rows = wakeline.open(path).stat().to_polars().select("event", "value", "metric_value").rows()
    assert rows == [("cycles", 1000, None), ("instructions", 2500, 2.5)]


def test_export_writes_a_database(tmp_path):
    trace = wakeline.open(CHAIN)
    trace.export(to="sqlite", output=tmp_path / "trace.db")
    with contextlib.closing(sqlite3.connect(tmp_path / "trace.db")) as database:
        assert database.execute("SELECT count(*) FROM runs").fetchone() == (len(trace.tasks()),)
    with pytest.raises(wakeline.UsageError, match="name the file"):
        trace.export(to="sqlite")


def test_a_passed_threshold_raises_and_keeps_the_table(recorded):
    traces = wakeline.open(CHAIN, recorded / "perf/chain-same-run.data")
    with pytest.raises(wakeline.ThresholdError, match="max_ns") as caught:
        traces.diff(fail_if="max_ns>1ns")
    assert len(caught.value.result) >= len(traces.diff(fail_if="max_ns>100s")) > 0


def test_an_output_never_replaces_the_trace(tmp_path):
    (copy := tmp_path / "perf.data").write_bytes(CHAIN.read_bytes())
    with pytest.raises(wakeline.UsageError, match="would replace an input"):
        wakeline.open(copy).tasks(output=copy)
    assert copy.read_bytes() == CHAIN.read_bytes()


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda trace: wakeline.open("absent.data"), wakeline.Error, "absent.data: No such file"),
        (lambda trace: wakeline.open(ROOT / "LICENSE").tasks(), wakeline.Error, "LICENSE: "),
        (lambda trace: trace.run("latancy"), wakeline.UsageError, "choose one of .*latency"),
        (lambda trace: trace.run("tasks", worst=1), wakeline.UsageError, "no option 'worst'"),
        (lambda trace: trace.latency(by="colour"), ValueError, "choose one of thread"),
        (lambda trace: trace.latency(format="csv"), wakeline.UsageError, "for a file"),
        (lambda trace: trace.latency(over=0.5), TypeError, "over=0.5"),
        (lambda trace: trace.latency(histogram="no"), TypeError, "True or False"),
        (lambda trace: trace.tasks(limit_to_tasks=[]), wakeline.UsageError, "selects nothing"),
        (lambda trace: trace.tasks(time_limit=(4, 4.2)), TypeError, "both in whole nanoseconds"),
        (lambda trace: trace.tasks(time_limit=(-4.1, None)), TypeError, "is not a time"),
        (lambda trace: trace.tasks(time_limit=(0, float("nan"))), TypeError, "is not a time"),
        (lambda trace: trace.why(thread="a\0b"), ValueError, "null"),
    ],
)
def test_mistakes_raise(call, error, words, capfd):
    with pytest.raises(error, match=words):
        call(wakeline.open(CHAIN))
    assert capfd.readouterr() == ("", "")


def test_an_incomplete_trace_warns_at_the_callers_line(recorded):
    with pytest.warns(wakeline.TraceWarning, match="the recorder lost") as caught:
        result = wakeline.open(recorded / "perf/messaging-lost.data").latency()
    assert [(warning.filename, str(warning.message)) for warning in caught] == [
        (__file__, *result.warnings)
    ]


def test_python_goes_on_while_the_library_waits(tmp_path):
    """Only this thread can end the library's wait, and it needs the GIL to do so."""
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(wakeline.open(pipe).tasks)
        pipe.write_bytes(CHAIN.read_bytes())
        others = [pool.submit(wakeline.open(CHAIN).tasks) for _ in range(4)]
        assert [list(other.result()) for other in others] == [list(reading.result())] * 4


def test_ctrl_c_interrupts_and_stops_the_work(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    interrupted = threading.Event()

    def feed():
        with pipe.open("wb") as writer:
            os.kill(os.getpid(), signal.SIGINT)
            interrupted.wait(60)
            writer.write(CHAIN.read_bytes())

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=feed).start()
    with pytest.raises(KeyboardInterrupt):
        wakeline.open(pipe).tasks(output=tmp_path / "rows")
    interrupted.set()
    signal.signal(signal.SIGINT, previous)
    while any(thread.name == "wakeline" for thread in threading.enumerate()):
        time.sleep(0.01)
    assert not (tmp_path / "rows").exists()


def test_the_example_ends_in_a_plot(tmp_path):
    example = [sys.executable, ROOT / "examples/plot_path.py", CHAIN, "chain-A", tmp_path / "p.svg"]
    lines = subprocess.run(example, check=True, capture_output=True, text=True).stdout.splitlines()
    # The workload's chain-C sleeps 50 ms in each of three rounds.
    assert lines[1].startswith("chain-C,timer,150.")
    picture = (tmp_path / "p.svg").read_text()
    assert all(word in picture for word in ("Critical path of chain-A", "chain-C", "timer"))
