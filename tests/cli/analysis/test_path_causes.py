"""The causes on paths: `why --thread`, `why --span`, `latency --worst` and the viewer."""

import re
from collections import Counter

import pytest
from findings_support import (
    callers_and_workers,
    cells,
    hot_mutex,
    interpreter_lock,
    near,
    sampled,
    share_a_cpu,
)
from programs import MS, POLL, SECOND, Channel, Program, Sleep, nap
from recording import Recording
from scene import US, A, B, C, D, Scene, limit, segments
from view_support import serving


def path(wakeline, trace, thread=A, *options):
    return wakeline.csv("why", trace, "--thread", thread, *options)


def verdict(wakeline, trace, thread=A, *options):
    return wakeline("why", trace, "--thread", thread, *options).stdout.splitlines()[0]


def times(rows, *columns):
    sums = Counter()
    for row in rows:
        sums[cells(row, *columns)] += row.get("time_ns") or row["end_ns"] - row["start_ns"]
    return sums


def play(folder, scenario, **facts):
    program = Program(**facts)
    scenario(program)
    return program, program.play(folder)


def test_a_lock_is_named_with_its_holders_doing(wakeline, tmp_path):
    program, trace = play(tmp_path, hot_mutex)
    waited = program.slept_in("pthread_mutex_lock")
    by_cause = times(path(wakeline, trace), "cause", "on", "in", "evidence")
    assert by_cause["lock", "cache_lock", "refresh", "seen"] == near(waited / 4)
    first = verdict(wakeline, trace)
    assert first.startswith(f"worker-0 ({A}) waited ")
    assert "for the lock cache_lock, in refresh." in first and "sleeping on a timer" in first


@pytest.mark.parametrize("scenario", [hot_mutex, callers_and_workers, interpreter_lock])
def test_segments_tile_the_path_and_add_up_to_the_summary(wakeline, tmp_path, scenario):
    _, trace = play(tmp_path, scenario)
    listed = segments(wakeline, trace, A)
    columns = "tid", "state", "cause"
    assert times(listed, *columns) == times(path(wakeline, trace), *columns)


def test_a_path_follows_a_lock_through_its_timeouts(wakeline, tmp_path):
    """One of four threads always runs, and the others wait for it."""
    _, trace = play(tmp_path, interpreter_lock)
    by_cause = times(path(wakeline, trace), "state", "cause")
    assert by_cause["running", "lock"] == near(0.75 * SECOND * US, 0.08)
    assert sum(time for (state, _), time in by_cause.items() if state == "timer") < 50 * MS * US


def test_the_viewer_has_the_commands_path(wakeline, tmp_path):
    _, trace = play(tmp_path, interpreter_lock)
    expected = times(path(wakeline, trace), "tid")
    with serving(wakeline, trace) as viewer:
        shown = viewer("path", thread=viewer.row(tid=A), width=50, **viewer.whole)["threads"]
        assert {row["id"]: row["time"] for row in shown} == {
            viewer.row(tid=tid): time for (tid,), time in expected.items()
        }


@pytest.mark.parametrize(
    "scenario, cause", [(interpreter_lock, "lock"), (callers_and_workers, "queue")]
)
def test_a_large_trace_gives_the_same_causes(wakeline, tmp_path, scenario, cause):
    """Over 200,000 runs of strangers make `why` look only at the threads that matter."""
    program, _ = play(tmp_path, scenario, stacks=False)
    (tmp_path / "small.txt").write_text(program.text())
    turn = (
        "x-{0} [030] d..2. {2}: sched_switch: prev_comm=x prev_pid={0} prev_prio=120 "
        "prev_state=R ==> next_comm=x next_pid={1} next_prio=120\n"
    )
    end = re.findall(r" ([\d.]+): ", program.text())[-1]
    strangers = (turn.format(7001, 7002, end) + turn.format(7002, 7001, end)) * 101_000
    (tmp_path / "large.txt").write_text(program.text() + strangers)
    small, large = (
        times(path(wakeline, name, A, *limit(0, SECOND)), "tid", "state", "cause", "on")
        for name in ("small.txt", "large.txt")
    )
    assert small == large
    assert sum(time for key, time in large.items() if key[2] == cause) > large.total() / 2


def test_queueing_is_told_from_service(wakeline, tmp_path):
    """A caller's job takes 10 ms, and it is behind three others at its worker."""
    _, trace = play(tmp_path, callers_and_workers)
    by_cause = times(path(wakeline, trace), "cause", "on", "serving")
    assert by_cause["queue", "exec-*", "caller-*"] == near(0.75 * SECOND * US, 0.08)
    assert by_cause["work", "exec-*", None] == near(0.25 * SECOND * US, 0.08)
    assert f"caller-0 ({A}) queued for " in verdict(wakeline, trace)


def event_loop_behind_a_batch(program):
    """A's requests take 1 ms. B's take 300 ms, through which A's poll times out every 50."""
    requests, answered = Channel(program, "next_request"), set()

    def client(think, work, tick):
        while True:
            yield think
            requests.put((me := program.current, work))
            while me not in answered:
                yield Sleep(f"{POLL} | await_reply main", timeout=tick)
            answered.remove(me)

    def server():
        while True:
            asker, work = yield from requests.get()
            yield work
            answered.add(asker)
            if asker in program.asleep:
                program.rouse(asker)
            yield 100

    program.start("client", client(500, MS, 50 * MS), pid=None)
    program.start("client-batch", client(nap(20 * MS), 300 * MS, None), pid=None)
    program.start("server", server(), pid=None)


def test_an_event_loops_tick_is_not_the_cause(wakeline, tmp_path):
    _, trace = play(tmp_path, event_loop_behind_a_batch)
    rows = path(wakeline, trace)
    assert times(rows, "comm", "state")["server", "running"] > 0.9 * SECOND * US
    assert ("client", "timer") not in times(rows, "comm", "state")


@pytest.mark.parametrize("other", [None, 139, 120], ids=["idle", "nice", "busy"])
def test_throttling_blames_no_bystander(wakeline, tmp_path, other):
    trace = share_a_cpu(tmp_path, "/web", other, limit="/web")
    row = path(wakeline, trace)[0]
    assert cells(row, "state", "cause", "on", "evidence", "detail") == (
        "runnable", "quota", "/web", "seen", ""
    )
    assert row["time_ns"] == near(800 * MS * US)
    text = wakeline("why", trace, "--thread", A).stdout
    assert text.startswith(f"app ({A}) was throttled for 800.0 ms by /web's cpu.max")
    assert "other (" not in text
    (worst,) = wakeline.csv("latency", trace, "--worst", 1, "--limit-to-tasks", A)
    assert cells(worst, "cause", "on", "evidence", "held_by_tid", "held_ns") == (
        "quota", "/web", "seen", None, None
    )
    with serving(wakeline, trace) as viewer:
        interval = viewer("interval", row=viewer.row(tid=A), time=50 * MS * US)["interval"]
        assert interval["holder"] is None and "throttled by /web's cpu.max" in interval["cause"]
        assert interval["priority"] == "nice 0"


def test_latency_says_that_a_quota_is_inferred(wakeline, tmp_path):
    trace = share_a_cpu(tmp_path, "/web", 139, snapshot=False)
    (worst,) = wakeline.csv("latency", trace, "--worst", 1, "--limit-to-tasks", A)
    assert cells(worst, "cause", "evidence", "held_by_tid") == ("quota", "inferred", None)
    assert worst["note"] == "probably throttled by /web's cpu.max"
    piped = wakeline.csv("latency", "-", "--worst", 1, input=trace.read_bytes())
    assert piped[0]["cause"] == "quota"


@pytest.mark.parametrize("cgroup, facts", [("/", dict(snapshot=False)), ("/web", {})])
def test_no_quota_is_guessed_where_there_can_be_none(wakeline, tmp_path, cgroup, facts):
    trace = share_a_cpu(tmp_path, cgroup, **facts)
    with serving(wakeline, trace) as viewer:
        shown = viewer("interval", row=viewer.row(tid=A), time=50 * MS * US)["interval"]["cause"]
    for text in (
        wakeline("why", trace, "--thread", A).stdout,
        wakeline("latency", trace, "--worst", 3).stdout,
        shown,
    ):
        assert "was idle" in text and "cpu.max" not in text and "quota" not in text


def test_priorities_are_words_for_people_and_numbers_for_programs(wakeline, tmp_path):
    scene = Recording({A: "batch", B: "control"}, priorities={A: 139, B: 19})
    scene.snapshot_lines.append(f"thread {B} {B} control 1 80 0 / /")
    scene.switch(0, 0, A)
    scene.switch(MS, 0, B, "R")
    scene.switch(9 * MS, 0, A, "S")
    trace = scene.close(10 * MS, tmp_path)
    line = wakeline("latency", trace, "--worst", 1).stdout.splitlines()[2]
    assert "nice 19" in line and "control  FIFO 80" in line
    (row,) = wakeline.csv("latency", trace, "--worst", 1)
    assert cells(row, "priority", "held_by_priority", "cause") == (139, 19, "cpu")
    assert verdict(wakeline, trace).endswith(f"held by control ({B}) at FIFO 80.")


def test_holders_of_a_cpu_add_up_by_name_and_cgroup(wakeline, tmp_path):
    """Ten short jobs take 7 ms each, and one other thread 20."""
    jobs = range(100, 110)
    scene = Recording(
        {A: "app", B: "other"} | dict.fromkeys(jobs, "job"),
        cgroups={A: "/web"} | dict.fromkeys(jobs, "/batch"),
    )
    scene.switch(0, 0, A)
    for turn, job in enumerate(jobs):
        scene.switch(MS + 7 * MS * turn, 0, job, "S" if turn else "R")
    scene.switch(71 * MS, 0, B)
    scene.switch(91 * MS, 0, A)
    trace = scene.close(92 * MS, tmp_path)
    row = path(wakeline, trace)[0]
    assert cells(row, "cause", "on", "time_ns") == ("cpu", "/batch", 90 * MS * US)
    assert row["detail"] == "its CPU was held by job (10 processes) (78% of this)"
    assert "held by job (10 processes) in the cgroup /batch" in verdict(wakeline, trace)


def test_memory(wakeline, tmp_path):
    def touch():
        while True:
            yield MS
            yield Sleep("mem_cgroup_handle_over_high | fill main", timeout=9 * MS, state="D")

    program = Program(cgroups={A: "/mem"})
    program.start("app", touch())
    trace = program.play(tmp_path)
    assert cells(path(wakeline, trace)[0], "state", "cause", "on", "in", "time_ns") == (
        "timer", "memory", "/mem", "fill", near(900 * MS * US)
    )
    assert "by /mem's memory.high, in fill" in verdict(wakeline, trace)


def test_a_run_has_the_frames_of_its_samples(wakeline, tmp_path):
    def work():
        for _ in range(10):
            stints = sampled(program, *["| compress main"] * 3, "| parse main")
            yield from (next(stints) for _ in range(5))
            yield nap(50 * MS, "rest")

    program = Program()
    program.start("app", work())
    trace = program.play(tmp_path)
    rows = path(wakeline, trace)
    folded = {row["stack"]: row["time_ns"] for row in path(wakeline, trace, A, "--folded")}
    assert sum(folded.values()) == sum(row["time_ns"] for row in rows)
    # The first sample of a run also stands for the time before it.
    assert folded[f"app ({A});main;compress;[running]"] == near(400 * MS * US)
    assert folded[f"app ({A});main;parse;[running]"] == near(100 * MS * US)
    assert sum(time for stack, time in folded.items() if ";rest;" in stack) == near(500 * MS * US)
    own = {row["stack"]: row["time_ns"] for row in wakeline.csv("why", trace, "--folded", "--all")}
    assert own[f"app ({A});main;parse;[running]"] == near(100 * MS * US)
    (running,) = (row for row in rows if row["state"] == "running")
    assert cells(running, "in", "function") == ("compress", "compress")
    assert "in compress for 80% of this" in wakeline("why", trace, "--thread", A).stdout


def test_namesakes_are_taken_together(wakeline, tmp_path):
    _, trace = play(tmp_path, hot_mutex)
    columns = "tid", "state", "cause"
    alone = sum((times(path(wakeline, trace, tid), *columns) for tid in (A, B, C, D)), Counter())
    assert times(path(wakeline, trace, "worker-*"), *columns) == alone
    assert verdict(wakeline, trace, "worker-*").startswith("worker-* (4 threads) waited ")
    listed = path(wakeline, trace, "worker-*", "--segments")
    assert times(listed, *columns) == alone
    assert set(times(listed, "path_tid")) == {(A,), (B,), (C,), (D,)}
    folded = path(wakeline, trace, "worker-*", "--folded")
    assert sum(row["time_ns"] for row in folded) == alone.total()
    assert "matches 4 threads" in wakeline("why", trace, "--thread", "worker-*", "--tree").stderr


def test_a_namesake_counts_only_while_it_lives(wakeline, tmp_path):
    scene = Scene({A: "job"})
    scene.run(0, A)
    scene.spawn(100, B, by=A)
    scene.spawn(600, C, by=A)
    for time, tid in (601, B), (602, C):
        scene.rename(time, scene.cpu_of(tid), "job")
    scene.run(1001, 99, cpu=9)
    rows = path(wakeline, scene.save(tmp_path), "job", *limit(0, 1000))
    assert sum(row["time_ns"] for row in rows) == near((1000 + 900 + 400) * US, 0.001)


OFF_CPU = (
    "--rule",
    f"span off: sched_switch(prev_pid={A}).match(sched_switch(next_pid={A}))"
    " to task(event.next_pid)",
    "--span",
    "off",
)


def test_the_slowest_spans_have_causes(wakeline, tmp_path):
    command = "why", share_a_cpu(tmp_path, "/web", 139, limit="/web"), *OFF_CPU, "--slowest", "100%"
    (row,) = wakeline.csv(*command)
    assert cells(row, "state", "cause", "on", "evidence", "slow_ns") == (
        "runnable", "quota", "/web", "seen", 80 * MS * US
    )
    assert "throttled for 800.0 ms by /web's cpu.max" in wakeline(*command).stdout.splitlines()[0]


def test_diff_adds_up_the_causes_of_a_spans_state(wakeline, tmp_path):
    """A typical call waits for three others and then for its own 10 ms."""
    _, trace = play(tmp_path, callers_and_workers)
    rows = wakeline.csv("diff", trace, trace, *OFF_CPU)
    running = sum(row["old"] for row in rows if row["measure"] == "path_running_ns")
    assert running == near(40 * MS * US, 0.05)
