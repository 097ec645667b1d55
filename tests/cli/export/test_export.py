"""export --to sqlite, and what both formats do with their file."""

import re
import resource
import signal
import sqlite3
import subprocess

import pytest
from hosts_support import two_hosts
from scene import A, B, C, US, Scene
from support import ROOT, seconds

CHAIN = "perf/chain-full.data"
FORMATS = "sqlite", "perfetto"
REPORTS = {
    "threads": ["latency"],
    "runs": ["tasks"],
    "states": ["latency", "--intervals"],
    "edges": ["graph"],
}


@pytest.fixture
def export(wakeline, tmp_path):
    def export(*arguments, **how):
        wakeline("export", "--to", "sqlite", "-o", "out.db", *arguments, **how)
        database = sqlite3.connect(tmp_path / "out.db")
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return database

    return export


def rows_of(database, table):
    cursor = database.execute(f"SELECT * FROM {table} ORDER BY rowid")
    names = [column[0] for column in cursor.description]
    return [{k: v for k, v in zip(names, row) if not k.endswith("thread_id")} for row in cursor]


def check_keys(database):
    """Every row joins the thread that it is about."""
    summed = """SELECT count(*) FROM threads t WHERE life_ns != (
        SELECT total(duration_ns) FROM states WHERE thread_id = t.thread_id)"""
    inside = """SELECT count(*) FROM (SELECT thread_id, in_ns FROM runs WHERE runtime_ns
        EXCEPT SELECT thread_id, start_ns FROM states WHERE state = 'running')"""
    assert [database.execute(query).fetchone() for query in (summed, inside)] == [(0,), (0,)]
    for end in "from", "to":
        pairs = database.execute(
            f'SELECT DISTINCT "{end}", tid FROM edges JOIN threads ON thread_id = {end}_thread_id'
        ).fetchall()
        assert pairs and all(re.fullmatch(rf"task:(.*/)?{tid}(#\d+)?", name) for name, tid in pairs)


@pytest.mark.parametrize("name", [CHAIN, "lttng/chain-same-run", "ftrace/chain-same-run.dat", None])
def test_the_tables_are_the_reports(wakeline, export, recorded, name):
    traces = [recorded / name] if name else two_hosts(recorded)
    database = export(*traces)
    for table, command in REPORTS.items():
        assert rows_of(database, table) == wakeline.json(*command, *traces) != []
    check_keys(database)


def test_narrowing_layers_and_the_path(wakeline, export, recorded, truth):
    start, end = (truth(CHAIN).marks[place].time for place in (2, -2))
    narrow = recorded / CHAIN, "--limit-to-tasks=chain-*", "--time-limit"
    narrow += (f"{seconds(start)}:{seconds(end)}",)
    database = export(*narrow, "--layer", "switch,path", "--thread", "chain-A")
    for table in "threads", "runs", "states":
        assert rows_of(database, table) == wakeline.json(*REPORTS[table], *narrow) != []
    assert rows_of(database, "edges") == wakeline.json(
        "graph", *narrow, "--layer=path", "--thread=chain-A"
    ) + wakeline.json("graph", *narrow, "--layer=switch")


def test_counters_join_their_threads_and_are_empty_without_any(wakeline, export, recorded):
    assert rows_of(export(recorded / CHAIN), "counters") == []
    trace = recorded / "perf/arm64-chain-switch-counters.data"
    database, listed = export(trace), wakeline.json("counters", trace)
    assert rows_of(database, "counters") == [
        row | {"value": pytest.approx(row["value"], rel=1e-12)} for row in listed
    ]
    assert database.execute(
        "SELECT count(*), sum(c.tid = t.tid) FROM counters c JOIN threads t USING (thread_id)"
    ).fetchone() == (sum(bool(row["tid"]) for row in listed),) * 2


def test_rules_give_their_layers(wakeline, export, recorded):
    rule = "--rule", r"sched_waking(pid=(.*)).match(sched_switch(next_pid=\1))", recorded / CHAIN
    database = export(*rule)
    assert rows_of(database, "edges") == wakeline.json("graph", *rule) != []
    check_keys(database)


def test_each_life_of_a_tid_joins_its_own_rows_and_names_stay_text(export, tmp_path):
    scene = Scene({A: "A"})
    scene.run(0, A)
    for time, name, length in (10, b"'); --\xff", 2), (20, "second", 5):
        scene.fork(time, 0, C, comm=name)
        scene.switch(time + 1, 1, C)
        scene.exit(time + 1, 1)
        scene.switch(time + 1 + length, 1, 0, "X")
    database = export(scene.write(tmp_path / "perf.data"))
    assert database.execute(
        """SELECT t.comm, runtime_ns, "to", out_in_ns FROM threads t JOIN runs USING (thread_id)
        JOIN edges ON to_thread_id = thread_id ORDER BY in_ns"""
    ).fetchall() == [
        ("'); --\ufffd", 2 * US, f"task:{C}#1", None),
        ("second", 5 * US, f"task:{C}#2", None),
    ]


def test_a_trace_of_switches_alone_has_those_for_edges(export, tmp_path):
    scene = Scene()
    scene.run(0, A)
    scene.run(4, B, cpu=0)
    database = export(scene.write(tmp_path / "perf.data"))
    assert [(row["layer"], row["to"]) for row in rows_of(database, "edges")] == [
        ("switch", f"task:{A}"), ("switch", f"task:{B}")
    ]


def test_the_manuals_queries_answer(export, recorded):
    queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.DOTALL)
    database = export(recorded / CHAIN)
    answers = [database.execute(query).fetchall() for query in queries]
    assert len(answers) >= 4 and all(answers)
    assert {("chain-C", "chain-B"), ("chain-B", "chain-A")} <= {row[:2] for row in answers[1]}


@pytest.mark.parametrize("to", FORMATS)
def test_streams_and_any_number_of_jobs_give_the_same_bytes(wakeline, recorded, tmp_path, to):
    wakeline("export", "--to", to, "-o", "file", "--jobs", 4, recorded / CHAIN)
    piped = subprocess.run(
        wakeline.command("export", "--to", to, "-o", "-", "--jobs", 1, "-"),
        input=(recorded / CHAIN).read_bytes(), capture_output=True, env=wakeline.env, check=True,
    )
    assert piped.stdout == (tmp_path / "file").read_bytes()


@pytest.mark.parametrize("to", FORMATS)
def test_a_lossy_trace_gives_one_warning_and_no_note_twice(wakeline, recorded, to):
    trace = recorded / "perf/messaging-lost.data"
    lines = wakeline("export", "--to", to, "-oout", "--time-limit=:1", trace).stderr.splitlines()
    assert any("lies outside the trace" in line for line in lines)
    assert sum("warning:" in line for line in lines) == 1 and len(set(lines)) == len(lines)


@pytest.mark.parametrize("to", FORMATS)
def test_a_failed_write_keeps_the_old_file(wakeline, recorded, tmp_path, to):
    (tmp_path / "out").write_text("old")
    done = subprocess.run(
        wakeline.command("export", "--to", to, "-o", tmp_path / "out", recorded / CHAIN),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        capture_output=True, text=True, env=wakeline.env,
    )
    assert (done.returncode, done.stderr.splitlines()[-1]) == (
        1, f"wakeline: cannot write {tmp_path}/out: File too large"
    )
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]
    full = wakeline("export", "--to", to, "-o", "/dev/full", recorded / CHAIN, status=1)
    assert "No space left" in full.stderr


@pytest.mark.parametrize("to", FORMATS)
def test_ctrl_c_leaves_nothing(wakeline, recorded, tmp_path, to):
    command = wakeline.command("export", "--to", to, "-o", tmp_path / "out", "-")
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, bufsize=0, env=wakeline.env,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        # More than a pipe holds, so the program is past opening its output.
        process.stdin.write((recorded / CHAIN).read_bytes())
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("-o out", "--to sqlite or --to perfetto"),
        ("--to sqlite", "-o FILE"),
        ("--to sqlite -o perf.data", "would replace an input"),
        ("--to perfetto -o out --layer path", "--thread"),
        ("--to perfetto -o out --layer nothing", "choose among"),
        ("--to sqlite -o out --thread nobody", "nobody"),
        ("--to perfetto -o out --thread nobody", "nobody"),
    ],
)
def test_mistakes_leave_no_file(wakeline, tmp_path, arguments, message):
    scene = Scene()
    scene.run(0, A)
    before = scene.write(tmp_path / "perf.data").read_bytes()
    result = wakeline("export", *arguments.split(), status=None)
    assert result.status and message in result.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
