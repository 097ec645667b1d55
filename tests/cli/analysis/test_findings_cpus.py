"""Plain `why` on CPUs and quotas."""


import pytest
from findings_support import causes, cells, findings, first, near, share_a_cpu
from programs import (
    MS,
    SECOND,
)
from recording import Recording
from scene import US, A, B, C, Scene


@pytest.mark.parametrize("other", [None, 139, 120], ids=["idle", "nice", "busy"])
@pytest.mark.parametrize("period", [100 * MS, 30 * MS])
def test_a_quota_that_the_snapshot_shows(wakeline, tmp_path, other, period):
    row = first(wakeline, share_a_cpu(tmp_path, "/web/a", other, period=period, limit="/web"))
    assert cells(row, "cause", "on", "waiters", "evidence") == ("quota", "/web", "app", "seen")
    assert row["blocking_ns"] == near(8 * period * US)


@pytest.mark.parametrize("other", [None, 139], ids=["idle", "nice"])
def test_a_quota_is_inferred_without_a_snapshot(wakeline, tmp_path, other):
    row = first(wakeline, share_a_cpu(tmp_path, "/web", other, snapshot=False))
    assert cells(row, "cause", "on", "evidence") == ("quota", "/web", "inferred")
    assert row["blocking_ns"] == near(800 * MS * US)


@pytest.mark.parametrize(
    "cgroup, other, facts",
    [
        ("/web", 9, dict(snapshot=False)),
        ("/", 120, dict(snapshot=False)),
        ("/web", 120, dict()),
        ("/website", 120, dict(limit="/web")),
        ("/web", 120, dict(snapshot=False, period=37 * MS, periods=27)),
    ],
    ids=["real-time hog", "root cgroup", "no limit", "another's limit", "another period"],
)
def test_periodic_contention_is_no_quota(wakeline, tmp_path, cgroup, other, facts):
    rows = findings(wakeline, share_a_cpu(tmp_path, cgroup, other, **facts))
    assert ("quota", "app") not in {cells(row, "cause", "waiters") for row in rows}
    assert cells(rows[0], "cause", "comm", "on", "waiters") == ("cpu", "other", "/batch", "app")
    assert rows[0]["blocking_ns"] == near(800 * MS * US)


@pytest.mark.parametrize("timer, cause", [(89_990, "quota"), (30 * MS, "cpu")])
def test_a_periods_timer_shows_a_quota_if_the_wait_ends_with_it(wakeline, tmp_path, timer, cause):
    scene = Scene()
    scene.switch(0, 0, A)
    scene.switch(10 * MS, 0, B, "R")
    scene.hrtimer_entry(timer, 0)
    scene.hrtimer_exit(timer, 0)
    scene.switch(90 * MS, 0, A, "S")
    scene.waking(100 * MS, 0, B)
    trace = tmp_path / "scene.txt"
    trace.write_text(scene.text().replace("hrtimer_wakeup", "sched_cfs_period_timer"))
    assert cells(first(wakeline, trace), "cause", "blocking_ns") == (cause, near(80 * MS * US))


@pytest.mark.parametrize("priority, expected", [(19, {"cpu"}), (120, set())])
def test_a_brief_delay_matters_to_a_real_time_thread(wakeline, tmp_path, priority, expected):
    scene = Recording({A: "control", B: "hog"}, priorities={A: priority, B: 9})
    scene.switch(0, 0, A)
    scene.switch(MS, 0, B, "R")
    scene.switch(4 * MS, 0, A, "S")
    scene.waking(5 * MS, 0, B, target=1)
    scene.switch(5 * MS, 1, B)
    assert causes(wakeline, scene.close(SECOND, tmp_path)) == expected


def test_real_time_throttling(wakeline, tmp_path):
    scene = Recording({A: "spinner"}, priorities={A: 49})
    for start in range(0, 3 * SECOND, SECOND):
        scene.switch(start, 0, A)
        scene.switch(start + 950 * MS, 0, 0, "R")
    scene.switch(3 * SECOND, 0, A)
    row = first(wakeline, scene.close(3 * SECOND + 1, tmp_path))
    assert cells(row, "cause", "blocking_ns") == ("quota", near(150 * MS * US))


def test_a_real_time_thread_that_gives_way_to_an_ordinary_one_is_throttled(wakeline, tmp_path):
    scene = Recording({A: "spinner", B: "shell"}, priorities={A: 49})
    for start in range(0, 3 * SECOND, SECOND):
        scene.switch(start, 0, A, "R")
        scene.switch(start + 950 * MS, 0, B, "R")
    scene.switch(3 * SECOND, 0, A, "R")
    rows = findings(wakeline, scene.close(3 * SECOND + 1, tmp_path))
    assert [cells(row, "cause", "blocking_ns") for row in rows if row["waiters"] == "spinner"] == [
        ("quota", near(150 * MS * US))
    ]


def test_holders_of_a_cpu_add_up_by_name(wakeline, tmp_path):
    """Each cruncher takes less than the one rival does; together they take more."""
    crunchers = range(C, C + 20)
    scene = Recording(
        {A: "app", B: "rival"} | dict.fromkeys(crunchers, "cruncher"),
        cgroups={A: "/web"} | dict.fromkeys(crunchers, "/batch"),
    )
    for turn, tid in enumerate(crunchers):
        for time, holder, state in (0, A, "S"), (10, tid, "R"), (40, B, "S"):
            scene.switch((50 * turn + time) * MS, 0, holder, state)
    scene.switch(SECOND, 0, A, "S")
    row = first(wakeline, scene.close(SECOND + 1, tmp_path))
    assert cells(row, "cause", "comm", "on", "waiters") == ("cpu", "cruncher", "/batch", "app")


@pytest.mark.parametrize("other_is_idle", [True, False])
def test_an_idle_cpu_beside_a_crowded_one_is_pointed_out(wakeline, tmp_path, other_is_idle):
    scene = Scene({A: "left", B: "right", C: "other"})
    scene.run(0, C, cpu=1)
    if other_is_idle:
        scene.sleep(10, C)
    for turn in range(50):
        scene.switch(20 * turn * MS + 20, 0, (A, B)[turn % 2], "R")
    scene.switch(SECOND, 1, 999, "S")
    scene.waking(SECOND, 1, C)
    text = wakeline("why", scene.save(tmp_path)).stdout
    assert "for a CPU" in text and ("Another CPU was idle" in text) == other_is_idle


def test_a_nice_thread_is_meant_to_wait(wakeline, tmp_path):
    scene = Recording({A: "app", B: "indexer"}, priorities={B: 139})
    for start in range(0, SECOND, 70 * MS):
        scene.switch(start, 0, B)
        scene.switch(start + MS, 0, A)
    assert findings(wakeline, scene.close(SECOND, tmp_path)) == []


@pytest.mark.parametrize("name, length, found", [("eth0", 5 * MS, True), ("arch_timer", 50, False)])
def test_interrupts_on_the_commands_cpu(wakeline, tmp_path, name, length, found):
    scene = Recording({A: "perf-exec"})
    scene.run(0, A)
    scene.exec(0, 0, "app")
    for start in range(10, 100 * length * 11 // 10, length * 11 // 10):
        scene.irq_entry(start, 0, 24, name)
        scene.irq_exit(start + length, 0, 24)
    scene.sleep(start + length + 1, A)
    row = first(wakeline, scene.close(start + length + 2, tmp_path))
    assert cells(row, "cause", "on") == (("interrupt", name) if found else ("work", "app"))


def test_a_thread_that_moves_away_and_is_pulled_back_is_not_throttled(wakeline, tmp_path):
    """Its first CPU idles while it queues behind C on the other."""
    scene = Scene()
    scene.switch(0, 0, A)
    scene.switch(0, 1, C)
    scene.switch(1000, 0, B, "R+")
    scene.migrate(1100, 1, A, 0, 1)
    scene.switch(2000, 0, 0, "S")
    scene.migrate(500_000, 0, A, 1, 0)
    scene.switch(500_010, 0, A)
    scene.switch(501_000, 1, 0, "S")
    scene.waking(501_100, 0, B)
    assert causes(wakeline, scene.save(tmp_path)) == {"cpu"}


@pytest.mark.parametrize("turns, waiters", [(20, "service"), (1, "batch")])
def test_a_pool_that_crowds_itself_gives_way_to_one_that_it_starves(
    wakeline, tmp_path, turns, waiters
):
    """Twelve threads share a CPU, and in each of `turns` the service waits 40 ms behind them."""
    batch = range(C, C + 12)
    scene = Recording({A: "service"} | dict.fromkeys(batch, "batch"))
    for turn in range(200):
        time = turn * 5 * MS
        scene.switch(time, 0, batch[turn % 12], "R")
        if turn < 10 * turns and turn % 10 == 1:
            scene.waking(time + 10, 0, A)
        if turn < 10 * turns and turn % 10 == 9:
            scene.switch(time + 10, 0, A, "R")
            scene.switch(time + 100, 0, batch[turn % 12], "S")
    row = first(wakeline, scene.close(SECOND, tmp_path))
    assert cells(row, "cause", "waiters", "comm") == ("cpu", waiters, "batch")


def wait_behind_one_run(folder, holder, ticks):
    """A waits from 100 ms to 900 ms. `ticks` are their times in milliseconds."""
    scene = Scene({A: "app", B: holder})
    scene.switch(0, 0, A)
    for time in range(1, 1000):
        if time in (100, 900):
            scene.switch(time * MS, 0, *((B, "R") if time == 100 else (A, "S")))
        if time in ticks:
            scene.hrtimer_entry(time * MS + 5, 0)
            scene.hrtimer_exit(time * MS + 10, 0)
    scene.waking(SECOND, 0, B)
    return scene.save(folder)


@pytest.mark.parametrize(
    "holder, ticks, verdict",
    [
        ("other", [*range(4, 110, 4), *range(896, 1000, 4)], "probably"),
        ("other", range(4, 1000, 4), None),
        ("rcu_preempt", range(4, 1000, 4), None),
        ("rcu_preempt", (), "probably"),
        ("other", (), "may have"),
    ],
    ids=["ticks missing", "ticking", "kernel job ticking", "kernel job", "nothing to go by"],
)
def test_a_cpu_that_stands_still_has_no_holder(wakeline, tmp_path, holder, ticks, verdict):
    trace = wait_behind_one_run(tmp_path, holder, ticks)
    text = " ".join(wakeline("why", trace).stdout.split())
    assert text.startswith(f"1. app ({A}) waited 800.0 ms for a CPU")
    assert f"{verdict} stood still" in text if verdict else "stood still" not in text
    assert (f"held by {holder}" in text) == (first(wakeline, trace)["comm"] == holder)
    assert (f"held by {holder}" in text) == (verdict != "probably")


@pytest.mark.parametrize("holder", ["other", "ksoftirqd/0"])
def test_a_long_run_that_nobody_waits_through_is_no_stall(wakeline, tmp_path, holder):
    """A waits 15 ms at the end of each run of 120 ms, and once for 60 ms behind C."""
    scene = Scene({A: "app", B: holder, C: "control"}, priorities={C: 9})
    scene.switch(0, 0, B)
    for time in range(120 * MS, 6 * SECOND, 120 * MS):
        scene.waking(time - 15 * MS, 0, A)
        scene.switch(time, 0, A, "R")
        scene.switch(time + 100, 0, B, "S")
    scene.switch(time + MS, 0, C, "R")
    scene.waking(time + MS, 0, A)
    scene.switch(time + 61 * MS, 0, A, "S")
    text = wakeline("why", scene.save(tmp_path)).stdout
    assert f"held by {holder}" in text and "stood still" not in text
