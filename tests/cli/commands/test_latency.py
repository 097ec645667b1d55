"""`latency` on scripted traces, by arithmetic."""

import random

import pytest
from scene import US, ZERO, A, B, C, D, E, Scene, limit, table

STATES = "running_ns", "runnable_ns", "sleeping_ns", "uninterruptible_ns", "unknown_ns"
AT = ZERO // US


@pytest.fixture
def trace(tmp_path):
    """CPU 0  0-100 A, -400 B, -450 C, -600 A, idle, 720-1000 A
    CPU 1  0-50 B, -60 C, -300 D, idle, 800-1000 B
    """
    scene = Scene(
        {A: "main", B: "worker", C: "worker", D: "other"}, pids={B: A}, priorities={B: 49, C: 110}
    )
    scene.run(0, A)
    scene.run(0, B)
    scene.waking(40, 1, C)
    scene.switch(50, 1, C, "S")
    scene.waking(55, 1, D)
    scene.switch(60, 1, D, "D")
    scene.waking(90, 1, B, 0)
    scene.switch(100, 0, B, "R+")
    scene.waking(200, 1, C, 0)
    scene.switch(300, 1, 0, "S")
    scene.switch(400, 0, C, "S")
    scene.switch(450, 0, A, "S")
    scene.softirq_entry(500, 0, 1)
    scene.irq_entry(510, 0, 1, "i8042")
    scene.irq_exit(520, 0, 1)
    scene.softirq_exit(530, 0, 1)
    scene.switch(600, 0, 0, "S")
    with scene.irq(700, 0, "i8042"):
        scene.waking(700, 0, A)
    scene.switch(720, 0, A)
    scene.waking(770, 0, B, 1)
    scene.switch(800, 1, B)
    scene.switch(1000, 0, 0, "S")
    scene.switch(1000, 1, 0, "S")
    return scene.save(tmp_path)


@pytest.fixture
def latency(wakeline, trace):
    """latency("some columns", *options) -> rows, in microseconds."""
    return lambda columns, *options: table(
        wakeline.csv("latency", trace, *options), *columns.split()
    )


def test_states_with_the_worst_sufferer_first(latency):
    assert latency("tid " + " ".join(STATES)) == [
        (A, 530, 370, 100, 0, 0),
        (C, 60, 210, 550, 140, 40),
        (B, 550, 40, 410, 0, 0),
        (D, 240, 5, 700, 0, 55),
    ]


def test_switches_and_delays(latency):
    columns = "tid voluntary_switches forced_switches migrations delays mean_ns max_ns max_at_ns"
    assert latency(columns) == [
        (A, 2, 1, 0, 2, 185, 350, AT + 100),
        (C, 2, 0, 1, 2, 105, 200, AT + 200),
        (B, 3, 0, 2, 2, 20, 30, AT + 770),
        (D, 1, 0, 0, 1, 5, 5, AT + 55),
    ]


def test_time_runnable_while_a_cpu_idled(latency):
    assert latency("tid runnable_while_idle_ns") == [(A, 150 + 20), (C, 100), (B, 30), (D, 0)]


def test_worst(latency):
    columns = "tid ready_ns in_ns delay_ns cpu after priority"
    assert latency(columns, "--worst", 3) == [
        (A, AT + 100, AT + 450, 350, 0, "preemption", 120),
        (C, AT + 200, AT + 400, 200, 0, "wakeup", 110),
        (B, AT + 770, AT + 800, 30, 1, "wakeup", 49),
    ]
    columns = "delay_ns held_by_tid held_by_comm held_by_priority held_ns other_cpu_idle"
    assert latency(columns, "--over", "7us")[:4] == [
        (350, B, "worker", 49, 300, "true"),
        (200, B, "worker", 49, 200, "true"),
        (30, None, "", None, None, "false"),
        (20, None, "", None, None, "true"),
    ]
    assert sorted(latency(columns, "--over", "7us")[4:]) == [
        (10, A, "main", 120, 10, "false"),
        (10, B, "worker", 49, 10, "false"),
    ]


def test_worst_and_over_together(latency):
    assert latency("delay_ns", "--over", "0.1ms", "--worst", 5) == [(350,), (200,)]
    assert latency("delay_ns", "--over", "1us", "--worst", 1) == [(350,)]
    assert latency("delay_ns", "--over", "1s") == []


def test_an_idle_cpu_has_likely_causes_and_no_holder(wakeline, trace, latency):
    assert "wake-up from idle" in latency("note", "--worst", 3)[2][0]
    assert "swapper" not in wakeline("latency", trace, "--over", "0ns").stdout


def test_by_cpu(wakeline, trace, latency):
    columns = "cpu busy_ns idle_ns unknown_ns interrupt_ns switches run_queue_max delays max_ns"
    assert latency(columns, "--by", "cpu", *limit(1, 999)) == [
        (0, 878, 120, 0, 30, 5, 2, 4, 350),
        (1, 498, 500, 0, 0, 4, 1, 3, 30),
    ]
    means = [row["run_queue_mean"] for row in wakeline.csv("latency", trace, "--by", "cpu")]
    assert means == pytest.approx([0.580, 0.045], abs=0.006)


def test_by_process_and_name(latency):
    columns = "threads running_ns runnable_ns delays p50_ns max_ns max_at_ns"
    assert latency("pid tid comm " + columns, "--by", "process")[0] == (
        A, None, "main", 2, 1080, 410, 4, 20, 350, AT + 100,
    )
    assert latency("comm " + columns, "--by", "name")[1] == (
        "worker", 2, 610, 250, 4, 10, 200, AT + 200,
    )


def test_a_reused_pid_is_another_process_though_its_threads_were_named_early(wakeline, tmp_path):
    """Text with TGIDs lists every TID before its first event."""
    lines = ["# tracer: nop"]

    def add(tid, pid, event):
        lines.append(f"t-{tid} ({pid}) [000] d..2. 100.{len(lines):03}000: {event}")

    def switch(tid, pid, state, next_tid):
        add(tid, pid, f"sched_switch: prev_comm=t prev_pid={tid} prev_prio=120 prev_state={state}"
            f" ==> next_comm=t next_pid={next_tid} next_prio=120")

    switch(0, 0, "R", 5)
    for worker in (323, 324):
        add(5, 5, "sched_process_fork: comm=t pid=5 child_comm=t child_pid=322")
        switch(5, 5, "R", 322)
        add(322, 322, f"sched_process_fork: comm=t pid=322 child_comm=t child_pid={worker}")
        switch(322, 322, "R", worker)
        switch(worker, 322, "X", 322)
        switch(322, 322, "X", 5)
    (tmp_path / "t").write_text("\n".join(lines) + "\n")
    rows = wakeline.csv("latency", "--by", "process", "t")
    assert [row["threads"] for row in rows if row["pid"] == 322] == [2, 2]


@pytest.mark.parametrize(
    "options, tids",
    [
        (["--sort", "running"], [B, A, D, C]),
        (["--sort", "sleeping"], [D, C, B, A]),
        (["--sort", "tid"], [A, B, C, D]),
        (["--sort", "name"], [A, D, B, C]),
        (["--sort", "migrations", "--top", 2], [B, C]),
        (["--top", 1], [A]),
        (["--limit-to-tasks", "worker"], [C, B]),
        (["--limit-to-tasks", A], [A, B]),
        (["--limit-to-tasks", f"{C},oth*"], [C, D]),
        (["--filter-tasks", "worker"], [A, D]),
        (["--limit-to-tasks", "worker", "--worst", 2], [C, B]),
    ],
)
def test_order_and_selection(latency, options, tids):
    assert latency("tid", *options) == [(tid,) for tid in tids]


def test_a_holder_is_named_even_if_it_is_not_selected(latency):
    assert latency("tid held_by_tid", "--filter-tasks", "worker", "--worst", 1) == [(A, B)]


def test_children(wakeline, tmp_path):
    scene = Scene()
    scene.run(0, A)
    scene.run(0, D)
    scene.spawn(1, B, by=A)
    scene.spawn(2, C, by=B)
    options = "latency", scene.save(tmp_path), "--sort", "tid", "--limit-to-tasks", A
    assert table(wakeline.csv(*options), "tid") == [(A,)]
    assert table(wakeline.csv(*options, "--children"), "tid") == [(A,), (B,), (C,)]


def test_a_time_limit_clips_states_and_keeps_whole_delays(latency):
    columns = "tid running_ns runnable_ns sleeping_ns delays runnable_while_idle_ns"
    assert latency(columns, *limit(150, 500))[:2] == [
        (A, 50, 300, 0, 0, 150),
        (C, 50, 200, 50, 1, 100),
    ]
    assert latency("tid", "--worst", 9, "--time-limit", "+0.00065:") == [(B,), (A,)]


@pytest.mark.parametrize(
    "options",
    [["--sort", "colour"], ["--by", "colour"], ["--worst", 0], ["--over", "soon"],
     ["--histogram", "--worst", 1, "--format", "csv"], ["--intervals", "--top", 1]],
)
def test_wrong_usage(wakeline, trace, options):
    assert not wakeline("latency", trace, *options, status=2).stdout


def delayed(folder, delays, tids=(A,)):
    """On CPU 0, the threads take turns to wait for so many microseconds. Text keeps them exact."""
    scene, time = Scene({}), 0
    scene.run(0, 1, cpu=0)
    for index, delay in enumerate(delays):
        scene.waking(time + 1, 0, tids[index % len(tids)])
        scene.switch(time + 1 + delay, 0, tids[index % len(tids)])
        scene.switch(time := time + 2 + delay, 0, 1, "S")
    return scene.save(folder, "text")


@pytest.mark.parametrize("count", [1, 2, 100, 101, 3001])
def test_percentiles_are_exact(wakeline, tmp_path, count):
    rng = random.Random(count)
    delays = [int(10 ** rng.uniform(0, 7)) for _ in range(count)]
    (row,) = wakeline.csv("latency", delayed(tmp_path, delays), "--limit-to-tasks", A)
    ranked = [None, *sorted(delay * US for delay in delays)]
    assert (row["delays"], row["max_ns"]) == (count, ranked[-1])
    assert (row["p50_ns"], row["p99_ns"]) == (ranked[-(-count // 2)], ranked[-(-count * 99 // 100)])
    assert row["mean_ns"] == pytest.approx(sum(delays) * US / count, abs=1)


def test_histogram(wakeline, tmp_path):
    delays = [1, 2, 4, 5, 5, 9, 10, 999, 1000, *[30] * 20, 5_000_000]
    options = "latency", delayed(tmp_path, delays), "--histogram", "--limit-to-tasks", A
    rows = wakeline.csv(*options)
    assert [row["to_ns"] for row in rows[:-1]] == [row["from_ns"] for row in rows[1:]]
    assert sum(row["count"] for row in rows) == len(delays)
    for row in rows:
        assert row["count"] == sum(row["from_ns"] <= d * US < row["to_ns"] for d in delays)
    bars = [line.count("#") for line in wakeline(*options).stdout.splitlines()[1:]]
    by_count = [bar for _, bar in sorted(zip((row["count"] for row in rows), bars, strict=True))]
    assert by_count == sorted(by_count)
    assert [bool(bar) for bar in bars] == [bool(row["count"]) for row in rows]


def test_worst_of_many(wakeline, tmp_path):
    delays = random.Random(1).sample(range(2, 9000), 8000)
    rows = wakeline.csv("latency", delayed(tmp_path, delays, (A, B, C)), "--worst", 25)
    assert table(rows, "delay_ns", "held_by_tid") == [(d, 1) for d in sorted(delays)[:-26:-1]]


def test_the_first_screen_is_short_and_says_how_to_see_the_rest(wakeline, tmp_path):
    trace = delayed(tmp_path, range(1000, 1500), range(1000, 1500))
    lines = wakeline("latency", trace).stdout.splitlines()
    assert len(lines) < 30 and lines[2].split()[0] == "1499"
    assert any("501" in line and "--top 0" in line for line in lines)
    assert len(wakeline("latency", trace, "--top", 0).stdout.splitlines()) > 501
    assert len(wakeline.csv("latency", trace)) == 501


def test_without_wakeups_only_delays_after_preemption_are_measured(wakeline, recorded):
    trace = recorded / "perf/preempt-switch.data"
    assert "only delays after preemption" in wakeline("latency", trace).stderr
    rows = wakeline.csv("latency", trace, "--over", "0ns", "--limit-to-tasks", "spinner-*")
    assert {row["after"] for row in rows} == {"preemption"}


@pytest.mark.parametrize("command", ["latency", "why"])
def test_a_trace_without_switches_gets_the_command_to_record_them(wakeline, recorded, command):
    result = wakeline(command, recorded / "perf/preempt-cpu-clock.data", status=1)
    assert "record" in result.stderr and not result.stdout


@pytest.mark.parametrize("woken_again", [False, True])
def test_a_wait_for_a_cpu_with_no_events_is_unknown(wakeline, tmp_path, woken_again):
    scene = Scene()
    scene.run(0, A)
    scene.run(0, C)
    scene.waking(10, 0, B, 1)
    if woken_again:
        scene.waking(500, 0, B, 1)
        scene.switch(520, 0, B, "S")
    scene.sleep(1000, C)
    rows = wakeline.csv("latency", scene.save(tmp_path, "text"), "--limit-to-tasks", B)
    assert table(rows, "runnable_ns", "unknown_ns") == [(20, 500) if woken_again else (0, 1000)]


@pytest.fixture
def starved(tmp_path):
    """On CPU 0, A and C wait behind B until the trace ends at 5000. D waits 10 for CPU 1."""
    scene = Scene()
    scene.run(0, A)
    scene.run(0, E, cpu=1)
    scene.switch(100, 0, B, "R+")
    scene.waking(200, 1, C, 0)
    scene.waking(4990, 1, D)
    scene.switch(5000, 1, D, "S")
    return scene.save(tmp_path, "text")


def test_waits_that_outlast_the_trace_are_in_the_queue(wakeline, starved):
    assert table(wakeline.csv("latency", starved, "--by", "cpu"), "run_queue_max") == [(2,), (1,)]


def test_a_cut_wait_that_beats_every_delay_is_noted(wakeline, starved):
    def note(*options):
        return wakeline("latency", starved, *options).stderr

    assert f"A ({A}) waited at least 4.90 ms" in note("--worst", 3)
    assert "at least 2.00 ms" in note("--over", "1ms", *limit(1000, 3000))
    assert note("--over", "5ms") == note("--worst", 3, "--limit-to-tasks", D) == ""


def test_sleeps_that_lack_their_wakeups_are_told_of(wakeline, tmp_path):
    scene = Scene({A: "A"})
    scene.switch(0, 0, A)
    scene.switch(10, 0, 0, "S")
    scene.waking(20, 0, A)
    scene.switch(30, 0, A)
    scene.switch(40, 0, 0, "S")
    assert "lacks" not in wakeline("latency", scene.save(tmp_path)).stderr
    scene.switch(50, 0, A)
    assert "has no wakeup for 1 sleep," in wakeline("latency", scene.save(tmp_path)).stderr


@pytest.mark.parametrize("loses, expected", [(False, False), (True, None)])
def test_no_other_cpu_was_idle_only_if_all_were_seen(wakeline, tmp_path, loses, expected):
    scene = Scene()
    scene.run(0, A, cpu=0)
    scene.run(0, C, cpu=1)
    scene.switch(100, 0, B)
    scene.switch(200, 0, A, "S")
    if loses:
        scene.lost(300, 1, 5)
    scene.switch(400, 1, D, "S")
    (row,) = wakeline.json("latency", "--worst=1", scene.write(tmp_path / "t"))
    assert (row["delay_ns"], row["other_cpu_idle"]) == (100 * US, expected)
