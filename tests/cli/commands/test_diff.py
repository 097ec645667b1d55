"""wakeline diff, on scenes whose times are known by construction."""

import random
import statistics

import pytest
from scene import A, B, C, MS, US, Scene
from support import parse_csv

PERIOD = 1000


def periodic(folder, name, rounds=50, work=200, delay=20, threads=None):
    """Each thread is woken once a period, waits `delay` and runs `work`; either may be a function.

    The trace lasts `rounds` periods exactly.
    """
    threads = threads or {A: "worker"}
    scene = Scene(threads)
    for tid in threads:
        scene.run(0, tid)
        scene.sleep(0, tid)
    for begin in range(0, rounds * PERIOD, PERIOD):
        for tid in threads:
            wait, length = (value() if callable(value) else value for value in (delay, work))
            scene.waking(begin + 100, tid - A, tid)
            scene.run(begin + 100 + wait, tid)
            scene.sleep(begin + 100 + wait + length, tid)
    scene.waking(rounds * PERIOD, 0, next(iter(threads)))
    return scene.write(folder / name)


def changes(wakeline, *args, **options):
    return {(row["name"], row["measure"]): row for row in wakeline.csv("diff", *args, **options)}


def changed(rows):
    return {key for key, row in rows.items() if row["verdict"] == "changed"}


def test_a_longer_trace_of_the_same_behaviour_has_no_changes(wakeline, tmp_path):
    old, new = periodic(tmp_path, "old"), periodic(tmp_path, "new", rounds=150)
    rows = changes(wakeline, old, new)
    running = rows["worker", "running_ns"]
    assert [round(running[c] / US) for c in ("old", "new", "new_scaled")] == [10000, 30000, 10000]
    assert rows["", "trace_ns"]["change_pct"] == 200
    assert not changed(rows)
    assert "no change is large enough" in wakeline("diff", old, new).stdout
    totals = changes(wakeline, old, new, "--totals")["worker", "running_ns"]
    assert (round(totals["change_pct"]), totals["verdict"]) == (200, "changed")


def test_one_run_of_a_command_each_is_compared_as_it_is(wakeline, recorded):
    old, new = (recorded / f"tutorials/pipeline-{when}.data" for when in ("before", "after"))
    running = [
        sum(row["running_ns"] for row in wakeline.csv("latency", trace) if row["comm"] == "gzip")
        for trace in (old, new)
    ]
    plain = changes(wakeline, old, new)["gzip", "running_ns"]
    assert [plain["old"], plain["new_scaled"]] == running
    scaled = changes(wakeline, old, new, "--scaled")["gzip", "running_ns"]
    assert scaled["new_scaled"] > 2 * running[1]
    gate = "diff", new, old, "--limit-to-tasks=gzip", "--fail-if", "life_ns>+50%"
    wakeline(*gate, status=3)
    assert "--totals if" in wakeline(*gate, "--time-limit=+0:", status=2).stderr


def test_an_idle_threads_sleep_does_not_lead_the_totals(wakeline, tmp_path):
    def job(name, length):
        scene = Scene({A: "job", B: "idle"})
        for tid in (A, B):
            scene.run(0, tid)
        for time in range(0, length, 100):
            scene.sleep(time + 1, B)
            scene.sleep(time + 50, A)
            scene.ring(time + 100, A)
            scene.ring(time + 100, B)
        return scene.write(tmp_path / name)

    rows = wakeline.csv("diff", job("old", 9000), job("new", 3000), "--totals")
    states = [(row["name"], row["measure"]) for row in rows if row["kind"] == "state"]
    assert states[0] == ("job", "running_ns")
    assert states.index(("job", "sleeping_ns")) < states.index(("idle", "sleeping_ns"))


def test_changes_are_ranked_and_small_ones_marked(wakeline, tmp_path):
    old, new = periodic(tmp_path, "old"), periodic(tmp_path, "new", 100, work=204, delay=120)
    rows = changes(wakeline, old, new)
    states = [row for row in rows.values() if row["kind"] == "state"]
    assert [(r["measure"], round(r["change"] / US), r["verdict"]) for r in states[:4]] == [
        ("runnable_ns", 5000, "changed"),
        ("runnable_while_idle_ns", 5000, "changed"),
        ("sleeping_ns", -5200, "changed"),
        ("running_ns", 200, "noise"),
    ]
    assert rows["worker", "p99_ns"]["change_pct"] == pytest.approx(500, abs=0.1)
    lines = [line.split() for line in wakeline("diff", old, new).stdout.split("\n")]
    assert "worker p99 20.0 us 120.0 us +100.0 us +500%".split() in [line[:9] for line in lines]
    assert [line[-1] for line in lines if line[:2] == ["worker", "running"]] == ["noise"]


def test_threads_pair_by_name_whatever_their_ids_and_number(wakeline, tmp_path):
    old = periodic(tmp_path, "old", threads={A: "pool", B: "gone"})
    new = periodic(tmp_path, "new", threads={A: "=fresh", B: "pool", C: "pool"})
    rows = changes(wakeline, old, new)
    assert [rows["pool", "threads"][side] for side in ("old", "new")] == [1, 2]
    assert round(rows["pool", "running_ns"]["change_pct"]) == 100
    gone, fresh = rows["gone", "running_ns"], rows["'=fresh", "running_ns"]
    assert (gone["verdict"], gone["new"], gone["change"]) == ("only_old", None, None)
    assert (fresh["verdict"], fresh["old"]) == ("only_new", None)
    text = wakeline("diff", old, new).stdout
    assert "new trace, with their time running: =fresh (10.0 ms)" in text
    assert "old trace, with their time running: gone (10.0 ms)" in text


def test_chance_is_not_trusted_and_its_size_is_as_stated(wakeline, tmp_path):
    chance = random.Random(1)

    def trace(name, mean):
        def draw():
            return 1 + min(int(chance.expovariate(1 / mean)), 400)

        return periodic(tmp_path, name, 100, draw, draw, {A + i: f"t{i}" for i in range(24)})

    old = trace("old", 40)
    rows = changes(wakeline, old, trace("alike", 40))
    assert len(changed(rows)) <= 4
    assert sum(abs(row["change_pct"] or 0) > 5 for row in rows.values()) > 80
    for measure in "running_ns", "runnable_ns", "mean_ns", "p50_ns":
        some = [row for key, row in rows.items() if key[1] == measure]
        scatter = statistics.stdev(row["change"] for row in some)
        assert 0.6 < statistics.mean(row["noise"] / 3 for row in some) / scatter < 1.7
    slower = changed(changes(wakeline, old, trace("slower", 90)))
    assert sum(measure == "mean_ns" for _, measure in slower) == 24


def test_too_few_delays_are_not_trusted(wakeline, tmp_path):
    old, new = periodic(tmp_path, "old", 2), periodic(tmp_path, "new", 2, delay=200)
    row = changes(wakeline, old, new)["worker", "p99_ns"]
    assert (row["verdict"], row["noise"]) == ("noise", None)
    gate = "diff", old, new, "--fail-if", "p99_ns>+50%"
    assert "noise fails no condition" in wakeline(*gate).stderr
    wakeline(*gate, "--ignore-noise")
    wakeline(*gate, "--count-noise", status=3)


def test_latency_gives_the_standard_error_of_the_mean(wakeline, tmp_path):
    delays = [10, 20, 30, 40, 50, 60, 70, 80, 200]
    trace = periodic(tmp_path, "trace", len(delays), delay=iter(delays).__next__)
    (row,) = wakeline.csv("latency", "--errors", trace)
    assert row["mean_error_ns"] == pytest.approx(statistics.stdev(delays) * US / 3, abs=2)
    assert row["max_error_ns"] == pytest.approx((200 - 70) * US / 2, abs=2)
    assert "mean_error_ns" not in wakeline.csv("latency", trace)[0]


@pytest.fixture
def pair(tmp_path):
    """Delays go from 20 us to 40 us, and the new trace is twice as long."""
    return periodic(tmp_path, "old", 10), periodic(tmp_path, "new", 20, delay=40)


@pytest.mark.parametrize(
    "condition, status",
    [
        ("p99_ns>+50%", 3),
        ("p99_ns>+101%", 0),
        ("p99 > 50%", 3),
        ("max_ns>+19us", 3),
        ("max_ns>+21000", 0),
        ("max_ns>39us", 3),
        ("max_ns>0.041ms", 0),
        ("sleeping_ns<-2%", 3),
        ("sleeping_ns<-3%", 0),
        ("running_ns>+1%", 0),
        ("delays>=20", 3),
        ("delays>20", 0),
        ("delays>+1", 0),
        ("p99_ns", 2),
        ("p99_ns>+5x", 2),
        (">+5%", 2),
        ("", 2),
        ("p98_ns>+5%", 2),
        ("delays>+5ms", 2),
    ],
)
def test_conditions(wakeline, pair, condition, status):
    conditions = "--fail-if", "migrations>+1", f"--fail-if={condition}", "--scaled"
    done = wakeline("diff", *pair, *conditions, status=status)
    assert bool(done.stdout) == (status != 2)
    assert ("is met by worker" in done.stderr) == (status == 3)


def test_a_failure_still_writes_the_whole_result(wakeline, pair, tmp_path):
    wakeline("diff", *pair, "--format=csv", "-o", "out", "--fail-if", "p99_ns>+50%", status=3)
    rows = parse_csv((tmp_path / "out").read_text())
    assert len(rows) == len(changes(wakeline, *pair))
    assert [row["measure"] for row in rows if row["fails"] == "true"] == ["p99_ns"]


def test_a_condition_with_nothing_to_test_does_not_pass(wakeline, pair, tmp_path):
    other = periodic(tmp_path, "other", threads={A: "renamed"})
    done = wakeline("diff", pair[0], other, "--fail-if", "p99_ns>+50%", status=1)
    assert "nothing to test" in done.stderr


def test_a_name_that_is_gone_passes_with_a_note(wakeline, tmp_path):
    old = periodic(tmp_path, "old", threads={A: "worker", B: "server"})
    done = wakeline("diff", old, periodic(tmp_path, "new"), "--fail-if", "p99_ns>+50%")
    assert "'p99_ns>+50%' was not tested on server," in done.stderr


def test_a_job_that_ran_once_is_not_scaled_by_the_time_around_it(wakeline, tmp_path):
    def job(name, work, length):
        scene = Scene()
        scene.run(0, A)
        scene.spawn(100, B, by=A, runs=110)
        scene.finish(110 + work, B, A)
        scene.sleep(length, A)
        return scene.write(tmp_path / name)

    old = job("old", 1000, 1300), job("long", 1000, 10_000)
    for before, work in ((old[0], 1000), (old[1], 1000), (old[1], 3000)):
        row = changes(wakeline, before, job("new", work, 60_000))["B", "running_ns"]
        assert row["change_pct"] == pytest.approx((work - 1000) / 10, abs=1)


def test_delays_are_not_compared_if_one_trace_has_no_wakeups(wakeline, recorded):
    traces = recorded / "perf/chain-full.data", recorded / "perf/chain-switch.data"
    measures = {measure for _, measure in changes(wakeline, *traces)}
    assert "running_ns" in measures and not measures & {"runnable_ns", "delays", "p99_ns"}
    done = wakeline("diff", *traces, "--fail-if", "p99_ns>+50%", status=2)
    assert "only" in done.stderr and "has wakeup events" in done.stderr


def requests(folder, name, count, serving):
    """A works for 100 us, then waits for B; a span lasts from A's sleep to its next run."""
    scene = Scene({A: "client", B: "server"})
    scene.run(0, B)
    scene.sleep(0, B)
    scene.run(0, A)
    for begin in range(0, count * (100 + serving), 100 + serving):
        scene.wake_up(begin + 100, B, by=A)
        scene.sleep(begin + 100, A)
        scene.wake_up(begin + 100 + serving, A, by=B)
        scene.sleep(begin + 100 + serving, B)
    return scene.write(folder / name)


def test_the_critical_path(wakeline, tmp_path):
    old, new = requests(tmp_path, "old", 20, 100), requests(tmp_path, "new", 20, 300)
    rows = changes(wakeline, old, new, "--thread", "client")
    assert round(rows["", "path_ns"]["change_pct"]) == 100
    server = rows["server", "path_running_ns"]
    assert [round(server[c] / MS) for c in ("old", "new", "new_scaled")] == [2, 6, 3]
    assert server["verdict"] == "changed"
    rows = changes(wakeline, old, new, "--thread", "client", "--new-thread", A, "--totals")
    assert {key for key in changed(rows) if "path" in key[1]} == {("server", "path_running_ns")}


def test_spans_and_their_paths(wakeline, tmp_path):
    old, new = requests(tmp_path, "old", 20, 100), requests(tmp_path, "new", 30, 300)
    rule = f"span call: sched_switch(prev_pid=({A})).match(sched_switch(next_pid=\\1))"
    options = ["--span", "call", "--rule", rule, "--fail-if", "span_p99>+150%"]
    rows = changes(wakeline, old, new, *options, status=3)
    assert [rows["call", "spans"][side] for side in ("old", "new")] == [20, 30]
    for key in ("call", "span_p50_ns"), ("server", "path_running_ns"):
        assert (round(rows[key]["change"] / US), rows[key]["verdict"]) == (200, "changed")


def test_two_stretches_of_one_trace_and_a_stream(wakeline, tmp_path):
    trace = periodic(tmp_path, "trace", 20, work=iter([200] * 10 + [400] * 10).__next__)
    halves = "--time-limit", ":+0.01", "--new-time-limit", "+0.01:"
    rows = changes(wakeline, trace, "-", *halves, input=trace.read_bytes())
    assert round(rows["worker", "running_ns"]["change_pct"]) == 100
    assert "wakeline: standard input: " in wakeline("diff", trace, "-", input=b"?", status=1).stderr
    assert "no time in it" in wakeline("diff", trace, trace, "--time-limit", "1:2", status=1).stderr


def test_recordings_of_one_workload_agree_across_formats(wakeline, recorded):
    traces = recorded / "perf/chain-full.data", recorded / "ftrace/chain-v6.dat"
    rows = changes(wakeline, *traces, "--thread", "chain-A")
    for measure in "path_running_ns", "path_timer_ns":
        assert rows["chain-C", measure]["verdict"] == "noise"


def test_ipc_and_frequency(wakeline, recorded):
    trace = recorded / "perf/arm64-chain-switch-counters.data"
    rows = changes(wakeline, trace, trace)
    assert rows["chain-C", "ipc"]["old"] == pytest.approx(0.25, abs=0.001)
    assert rows["chain-C", "freq_mhz"]["new"] == pytest.approx(1000, rel=0.01)
    assert {row["verdict"] for row in rows.values()} == {"same"}


def test_stat_files(wakeline, tmp_path, pair):
    def save(name, cycles, instructions, error=""):
        counts = [(1000, "msec", "task-clock"), (cycles, "", "cycles")]
        counts.append((instructions, "", "instructions"))
        lines = (f"{n},{unit},{event},{error}1000000000,100.00,,\n" for n, unit, event in counts)
        (tmp_path / name).write_text("".join(lines))
        return name

    old = save("old.csv", 2 * 10**9, 4 * 10**9, "2.00%,")
    rows = changes(wakeline, old, save("new.csv", 21 * 10**8, 21 * 10**8, "2.00%,"))
    ipc = rows["all", "insn per cycle"]
    assert (ipc["old"], ipc["new"], ipc["verdict"]) == (2, 1, "changed")
    assert rows["all", "cycles"]["verdict"] == "noise"
    assert rows["all", "cycles"]["noise"] == pytest.approx(3 * 0.02 * 29 * 10**8)
    once = save("once.csv", 3 * 10**9, 4 * 10**9)
    assert changes(wakeline, old, once)["all", "GHz"]["verdict"] == "untested"
    wakeline("diff", old, once, "--fail-if", "insn_per_cycle<-30%", status=3)
    wakeline("diff", old, once, "--fail-if", "instructions>+1%")
    assert "compare two of a kind" in wakeline("diff", old, pair[0], status=1).stderr


def test_it_needs_exactly_two_inputs(wakeline, pair):
    for inputs in [], pair[:1], [*pair, pair[0]]:
        assert "give two" in wakeline("diff", *inputs, status=2).stderr
    assert "would replace an input" in wakeline("diff", *pair, "-o", pair[1], status=2).stderr


def test_sleep_before_a_thread_is_first_seen_is_no_change(wakeline, tmp_path):
    def trace(name, first_seen):
        scene = Scene({A: "main", B: "daemon"})
        scene.run(0, A)
        for time in range(first_seen, 1000, 10):
            scene.wake_up(time, B, by=A)
            scene.sleep(time, B)
        scene.sleep(1000, A)
        return scene.write(tmp_path / name)

    row = changes(wakeline, trace("old", 0), trace("new", 900))["daemon", "sleeping_ns"]
    assert (round(row["change"] / US), row["verdict"]) == (-900, "noise")
