"""Findings, waits, spans and a what-if in both exports, and `why --waits` behind them."""

import sqlite3

import perfetto
import pytest
from findings_support import cells, hot_mutex, near, tickers
from programs import MS, Program, forever, fsync
from rules_support import marker, write_trace
from scene import US, A, B
from support import ROOT

LENGTH = 600 * MS


@pytest.fixture(scope="module", name="troubled")
def record_a_lock_and_a_disk(tmp_path_factory):
    program = Program(seed=1)
    hot_mutex(program)
    program.start("writer", forever(100, fsync(5 * MS)), None)
    tickers(program)
    return program, program.play(tmp_path_factory.mktemp("troubled"), LENGTH)


@pytest.fixture
def to_sqlite(wakeline, tmp_path):
    def export(*arguments):
        wakeline("export", "--to", "sqlite", "-o", "out.db", *arguments)
        database = sqlite3.connect(tmp_path / "out.db")
        database.row_factory = sqlite3.Row
        return lambda query: [dict(row) for row in database.execute(query)]

    return export


@pytest.fixture
def to_perfetto(wakeline, tmp_path):
    def export(parent, *arguments):
        wakeline("export", "--to", "perfetto", "-o", "out.pftrace", *arguments)
        slices = perfetto.Trace(tmp_path / "out.pftrace").slices
        return [each for each in slices if str(each.track[0]).startswith(parent)]

    return export


def holds(table, report):
    shared = [{name: row[name] for name in report[0]} for row in table]
    return shared == [pytest.approx(row, rel=1e-9) for row in report]


def test_the_waits_are_the_programs(wakeline, troubled):
    program, trace = troubled
    waits = wakeline.csv("why", "--waits", trace)
    locked = [row for row in waits if row["cause"] == "lock"]
    assert {cells(row, "on", "in", "finding") for row in locked} == {("cache_lock", "refresh", 1)}
    assert sum(row["duration_ns"] for row in locked) == near(program.slept_in("pthread_mutex_lock"))
    assert {row["finding"] for row in waits if row["comm"].startswith("ticker")} == {None}

    text = wakeline("why", "--waits", "--top", 3, "--limit-to-tasks", "writer", trace).stdout
    assert text.count("writer") == 3 and "Not shown: the other waits" in text
    wakeline("why", "--waits", "--thread", A, trace, status=2)


@pytest.mark.parametrize("name", ["perf/chain-full.data", "lttng/forktree", "perf/lock-full.data"])
def test_the_waits_are_all_time_off_a_cpu(to_sqlite, recorded, name):
    ask = to_sqlite(recorded / name)
    summed = "SELECT thread_id, sum(duration_ns) FROM {} WHERE state NOT IN ({}) GROUP BY 1"
    states = ask(summed.format("states", "'running', 'unknown'"))
    waits = {row["thread_id"]: row for row in ask(summed.format("waits", "'running'"))}
    off = "sum(duration_ns)"
    unknown = ask("SELECT thread_id, unknown_ns FROM threads")
    slack = {row["thread_id"]: row["unknown_ns"] for row in unknown}
    assert states and all(
        0 <= waits[row["thread_id"]][off] - row[off] <= slack[row["thread_id"]] for row in states
    )


def test_findings_and_waits_are_tables_that_join(wakeline, to_sqlite, troubled):
    _, trace = troubled
    ask = to_sqlite(trace)
    assert holds(ask("SELECT * FROM findings"), wakeline.json("why", trace))
    assert holds(ask("SELECT * FROM waits"), wakeline.json("why", "--waits", trace))
    lock, disk = ask("""
        SELECT f.cause, blocking_ns, sum(w.duration_ns) AS waited, count(DISTINCT t.comm) AS names,
               worst_end_ns - worst_start_ns AS worst, max(w.duration_ns) AS longest
        FROM findings f JOIN waits w USING (finding) JOIN threads t USING (thread_id)
        GROUP BY finding""")
    assert [cells(row, "cause", "names") for row in (lock, disk)] == [("lock", 4), ("disk", 1)]
    for row in lock, disk:
        assert cells(row, "waited", "worst") == cells(row, "blocking_ns", "longest")
    assert not ask("SELECT name FROM sqlite_master WHERE name = 'what_if'")
    assert ask("SELECT * FROM spans") == []

    narrowed = to_sqlite(trace, "--limit-to-tasks", "writer")
    assert narrowed("SELECT DISTINCT comm FROM waits") == [{"comm": "writer"}]
    assert narrowed("SELECT cause FROM findings") == [{"cause": "disk"}]


def test_a_trace_without_wakeups_is_not_passed_off_as_healthy(wakeline, recorded, tmp_path):
    trace = recorded / "perf/chain-switch-events-all.data"
    done = wakeline("export", "--to", "sqlite", "-o", "out.db", trace)
    assert "findings and waits are left out" in done.stderr
    tables = sqlite3.connect(tmp_path / "out.db").execute("SELECT name FROM sqlite_master")
    assert not {("findings",), ("waits",)} & set(tables)


def test_findings_can_be_skipped(wakeline, to_sqlite, to_perfetto, troubled):
    _, trace = troubled
    ask = to_sqlite(trace, "--skip-findings")
    tables = {row["name"] for row in ask("SELECT name FROM sqlite_master")}
    assert "runs" in tables and not tables & {"findings", "waits", "spans"}
    assert not to_perfetto("Findings", trace, "--skip-findings")
    both = "--to=sqlite", "-o", "x.db", "--skip-findings", "--what-if=cause:lock=50%"
    assert "give one" in wakeline("export", trace, *both, status=2).stderr


def test_a_finding_is_a_track_with_its_waiters(wakeline, to_perfetto, troubled):
    program, trace = troubled
    slices = [each for each in to_perfetto("Findings", trace) if each.track[1].startswith("1.")]
    assert {each.track[1].split(":")[0] for each in slices} == {"1. lock cache_lock (seen)"}
    (worst,) = [each for each in slices if len(each.track) == 2]
    waits = [each for each in slices if len(each.track) == 3]
    assert {each.track[2] for each in waits} == {f"worker-{n} ({A + n})" for n in range(4)}
    assert {each.name for each in waits} == {"refresh"}
    lengths = [each.end - each.start for each in waits]
    assert sum(lengths) == near(program.slept_in("pthread_mutex_lock"))
    assert worst.end - worst.start == max(lengths)


@pytest.fixture
def overlapping(tmp_path):
    """Three at once, and then a fourth alone."""
    texts = [f"{mark}|11|load|{key}" for mark, key in "S1 S2 S3 F2 F1 F3 S4 F4".split()]
    marks = (marker(time, A if time < 6 else B, text) for time, text in enumerate(texts, 1))
    return write_trace(tmp_path, *marks)


def test_spans_are_a_table(wakeline, to_sqlite, overlapping):
    ask = to_sqlite(overlapping)
    assert holds(ask("SELECT * FROM spans"), wakeline.json("spans", overlapping))
    joined = ask("""
        SELECT duration_ns, began.tid AS began, ended.tid AS ended FROM spans s
        JOIN threads began ON began.thread_id = s.thread_id
        JOIN threads ended ON ended.thread_id = s.end_thread_id ORDER BY start_ns""")
    assert [tuple(row.values()) for row in joined] == [
        (4 * US, A, A), (2 * US, A, A), (3 * US, A, B), (US, B, B)
    ]


def test_spans_that_overlap_have_a_track_each(to_perfetto, overlapping):
    slices = sorted(to_perfetto("Spans", overlapping), key=lambda each: each.start)
    assert [(each.track[1:], (each.end - each.start) // US) for each in slices] == [
        (("load", "1"), 4), (("load", "2"), 2), (("load", "3"), 3), (("load", "2"), 1)
    ]


def test_a_what_if_is_exported_when_asked_for(wakeline, to_sqlite, to_perfetto, recorded):
    trace = recorded / "perf/chain-full.data"
    options = "--thread", "chain-A", "--what-if", "chain-B=50%", "--what-if", "chain-C=50%"
    expected = wakeline.json("why", *options, trace)
    assert expected[0]["gain_ns"] > 0
    assert to_sqlite(*options, trace)("SELECT * FROM what_if") == expected
    (shown,) = to_perfetto("What if", *options, trace)
    assert shown.track == ("What if chain-B=50% chain-C=50%", "chain-A")
    assert shown.name.startswith(f"about {expected[0]['new_ns'] / 1e6:.1f} ms (")
    wakeline("export", "--to", "sqlite", "-o", "no.db", "--span", "load", trace, status=2)


def test_a_what_if_of_spans_has_a_row_for_each_percentile(wakeline, to_sqlite, recorded):
    rules = "--rules", ROOT / "examples/rules/pool.rules", recorded / "rules/pool-uprobes.data"
    (name,) = {row["span"] for row in wakeline.json("spans", *rules)}
    options = "--span", name, "--what-if", "cause:sleep=50%", *rules
    ask = to_sqlite(*options)
    assert ask("SELECT * FROM what_if") == wakeline.json("why", *options)
    assert ask("SELECT percentile FROM what_if") == [{"percentile": 50}, {"percentile": 99}]
    assert holds(ask("SELECT * FROM spans"), wakeline.json("spans", *rules))
