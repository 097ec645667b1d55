"""Who held the CPUs that a thread queued for, by `latency`, `why` and the viewer."""

import re
from collections import Counter

import pytest

from scene import MS, US, A, B, C, D, E, Scene, limit, path, segments, table
from simulator import START, simulate
from support import DATA, seconds
from view_support import serving

HELD = re.compile(r"CPU (\d+)(?:, where it likely queued,)? was held by (.*) \((\d+)(?:#\d+)?\)")
PLACEMENT = 100 * US


def true_queues(thread, wait, after_waking):
    """(start, end, cpu). A first move just after a waking is the choice of a CPU."""
    moves = [
        event for event in thread.mentions
        if event.name.endswith("migrate_task") and wait.start < event.time < wait.end
    ]
    if moves and after_waking and moves[0].time - wait.start <= PLACEMENT:
        del moves[0]
    times = [wait.start, *(move.time for move in moves), wait.end]
    last = next(run.cpu for run in thread.intervals if run.start == wait.end)
    return list(zip(times, times[1:], [*(move.fields["orig_cpu"] for move in moves), last]))


def true_holds(world, queues):
    """Time by (thread, name, cpu)."""
    holds = Counter()
    for thread in world.threads:
        untils = [time for time, _ in thread.former_names]
        names = [*(name for _, name in thread.former_names), thread.comm]
        for run in thread.intervals:
            for start, end, cpu in queues if run.state == "running" else ():
                if cpu != run.cpu or run.end <= start or end <= run.start:
                    continue
                for since, until, name in zip([0, *untils], [*untils, world.now], names):
                    time = min(end, run.end, until) - max(start, run.start, since)
                    holds[thread, name, cpu] += max(time, 0)
    return +holds


def true_delays(world, wakeups):
    """By (start, end): the thread and its queues."""
    delays = {}
    for thread in world.threads:
        states = thread.states(wakeups)
        for before, wait in zip(states, states[1:]):
            if wait.state == "runnable" and wait.start > START:
                woken = before.state != "running" or any(
                    sleep.start == sleep.end == wait.start for sleep in thread.intervals
                )
                queues = true_queues(thread, wait, woken and wakeups != "wakeup")
                delays[wait.start, wait.end] = thread, queues
    return delays


def longest(holds, waited):
    """(tid, name, cpu, time), or None if the CPUs were idle for longer."""
    totals = Counter()
    for (thread, _, _), time in holds.items():
        totals[thread] += time
    if max(totals.values(), default=0) <= waited - totals.total():
        return None
    ((holder, time),) = totals.most_common(1)
    _, name, cpu = max((key for key in holds if key[0] is holder), key=holds.get)
    return holder.tid, name, cpu, time


def busy_world(seed):
    return simulate(seed, cpus=3, threads=14, steps=1200, never=("fork", "exit"))


@pytest.mark.parametrize("seed, wakeups", [(1, "wakeup"), (2, "wakeup"), (3, "both")])
def test_each_delay_has_its_true_holder(wakeline, tmp_path, seed, wakeups):
    world = busy_world(seed)
    trace = world.write(tmp_path / "perf.data", wakeups)
    delays, moved, renamed = true_delays(world, wakeups), 0, 0
    rows = wakeline.csv("latency", trace, "--over", "0ns")
    for row in rows:
        if (wait := (row["ready_ns"], row["in_ns"])) not in delays:
            continue
        queues = delays[wait][1]
        expected = longest(true_holds(world, queues), row["delay_ns"])
        found = tuple(row[key] for key in ("held_by_tid", "held_by_comm", "held_cpu", "held_ns"))
        assert (found if row["held_by_tid"] else None) == expected, queues
        moved += len(queues) > 1
        renamed += bool(expected) and expected[1] not in {thread.comm for thread in world.threads}
    assert len(rows) > 100 and moved > 5 and renamed > 5


def test_each_cpu_has_its_true_queue(wakeline, tmp_path):
    world = busy_world(4)
    trace = world.write(tmp_path / "perf.data", "wakeup")
    # By then every thread has been seen.
    start = max(thread.intervals[1].end for thread in world.threads if thread.intervals[2:])
    queued = Counter()
    for _, queues in true_delays(world, "wakeup").values():
        for since, until, cpu in queues:
            queued[cpu] += max(until - max(since, start), 0)
    rows = wakeline.csv("latency", trace, "--by", "cpu", "--time-limit", f"{seconds(start)}:")
    assert {row["cpu"]: row["run_queue_mean"] for row in rows} == pytest.approx(
        {cpu: time / (world.now - start) for cpu, time in queued.items()}, abs=0.006
    )


def test_latency_why_and_the_viewer_agree(wakeline, tmp_path):
    world = busy_world(5)
    trace = world.write(tmp_path / "perf.data", "wakeup")
    delays = true_delays(world, "wakeup")
    rows = [
        row for row in wakeline.csv("latency", trace, "--over", "0ns")
        if row["held_by_tid"] and len(delays.get((row["ready_ns"], row["in_ns"]), "..")[1]) > 1
    ][:8]
    assert len(rows) == 8
    wakeline("graph", "--save", "saved", trace)
    with serving(wakeline, trace) as viewer:
        for row, source in zip(rows, [trace, "saved"] * 4):
            expected = str(row["held_cpu"]), row["held_by_comm"], str(row["held_by_tid"])
            window = limit(row["ready_ns"], row["in_ns"], zero=0, unit=1)
            (summary,) = wakeline.csv("why", source, "-t", row["tid"], *window)
            share = re.search(r"(\d+)% of this", summary["detail"])
            held = 100 * row["held_ns"] / row["delay_ns"]
            if summary["detail"].startswith("its CPU was held by"):
                # A pool had more than this one thread, which had under half.
                assert held < 50 and (not share or int(share[1]) >= round(held))
            else:
                assert HELD.match(summary["detail"]).groups() == expected
                assert int(share[1]) == round(held) if share else held >= 95
            parts = segments(wakeline, source, row["tid"], *window)
            queues = delays[row["ready_ns"], row["in_ns"]][1]
            assert [(part["start_ns"], part["end_ns"], part["cpu"]) for part in parts] == queues
            time = row["ready_ns"] - viewer.origin
            interval = viewer("interval", row=viewer.row(tid=row["tid"]), time=time)["interval"]
            assert interval["end"] - interval["start"] == row["delay_ns"]
            assert HELD.match(interval["cause"]).groups() == expected
            holder = interval["holder"]
            assert holder["thread"] == viewer.row(tid=row["held_by_tid"])
            assert holder["held"] == row["held_ns"]
            run = viewer("interval", row=holder["thread"], time=holder["time"])["interval"]
            assert run["state"] == "running" and time <= holder["time"] < interval["end"]
            assert viewer.rows[run["cpu"]]["cpu"] in {cpu for _, _, cpu in queues}


def write_turns(folder, count):
    """They take turns on one CPU, for 10 us each, but the first two for 30 and 20."""
    time, lines = 100 * 10**9, ["# tracer: nop\n"]
    for turn in range(3 * count):
        old, new = 1000 + (turn - 1) % count, 1000 + turn % count
        lines.append(
            f"w-{old} [000] d..2. {seconds(time)[:-3]}: sched_switch: prev_comm=w prev_pid={old} "
            f"prev_prio=120 prev_state=R ==> next_comm=w next_pid={new} next_prio=120\n"
        )
        time += {1000: 30, 1001: 20}.get(new, 10) * US
    (folder / "turns.txt").write_text("".join(lines))


def test_thousands_that_wait_at_once_are_not_each_read_through(wakeline, tmp_path):
    count = 20_000
    write_turns(tmp_path, count)
    rows = wakeline.csv("latency", "turns.txt", "--over", "0ns", cpu_seconds=20)
    assert len(rows) > 2 * count - 2
    assert {(row["tid"] == 1000, row["held_by_tid"], row["held_ns"]) for row in rows} == {
        (False, 1000, 30 * US), (True, 1001, 20 * US)
    }


def test_the_paths_of_thousands_that_wait_at_once_share_one_sweep(wakeline, tmp_path):
    count = 20_000
    write_turns(tmp_path, count)
    rows = wakeline.csv("why", "turns.txt", "-t", "*", "--top", 3, cpu_seconds=20)
    assert table(rows, "state", "detail") == 3 * [
        ("runnable", f"its CPU was held by w ({count - 1} threads)")
    ]
    compared = wakeline("diff", "turns.txt", "turns.txt", "-t", "*", cpu_seconds=20)
    assert "no change" in compared.stdout


def three_queues():
    """A queues on CPU 0 for 5 ms, on CPU 1 for 3 and on CPU 2 for 1. D holds 0 and then 1."""
    scene = Scene()
    for cpu, tid in enumerate((A, C, E)):
        scene.switch(0, cpu, tid)
    scene.switch(1000, 0, B, "R+")
    scene.switch(4000, 0, D, "S")
    scene.migrate(6000, 0, A, 0, 1)
    scene.switch(6001, 0, 0, "S")
    scene.switch(7100, 1, D, "S")
    scene.migrate(9000, 1, A, 1, 2)
    scene.switch(10000, 2, A, "S")
    scene.switch(11000, 1, 0, "S")
    return scene


def test_a_holder_is_added_up_over_the_queues(wakeline, tmp_path):
    trace = three_queues().save(tmp_path)
    rows = wakeline.csv("latency", trace, "--worst", 5)
    assert table(rows, "delay_ns", "cpu", "held_by_tid", "held_ns") == [(9000, 2, D, 3900)]
    queues = "queued on CPU 0 for 5.00 ms, CPU 1 for 3.00 ms and CPU 2 for 1.00 ms"
    assert rows[0]["note"] == f"it {queues}"
    words = " ".join(wakeline("why", trace, "-t", A).stdout.split())
    assert f"{queues}; D ({D}) held them longest, for 3.90 ms (2.00 ms of it on CPU 0)" in words
    assert path(wakeline, trace, A, 5000, 10000, columns=("cpu", "detail")) == [
        (5000, 6000, 0, f"CPU 0 was held by D ({D})"),
        (6000, 9000, 1, f"CPU 1 was held by D ({D})"),
        (9000, 10000, 2, f"CPU 2 was held by E ({E})"),
    ]
    rows = wakeline.csv("latency", trace, "--by", "cpu")
    assert table(rows, "delays", "run_queue_max") == [(0, 1), (0, 1), (1, 1)]


def test_overlapping_spans_each_count_their_holder(wakeline, tmp_path):
    """A and B wait at once: 2 ms each behind C, and B 3 ms more behind A."""
    scene = Scene({A: "job", B: "job", C: "C", D: "D"})
    scene.switch(0, 0, C)
    scene.switch(0, 1, D)
    scene.waking(1000, 1, A, 0)
    scene.waking(1000, 1, B, 0)
    scene.switch(3000, 0, A, "S")
    scene.switch(6000, 0, B, "S")
    scene.switch(6001, 0, 0, "S")
    rule = "span wait: sched_waking(pid=(.*)).match(sched_switch(prev_pid=\\1))"
    options = "--rule", rule, "--span", "wait", "--slowest", 2, "--by", "comm"
    rows = wakeline.csv("why", scene.save(tmp_path), *options)
    assert rows[0]["detail"] == f"CPU 0 was held by C ({C}) (57% of this)"


def cut_wait(woken_on):
    """A last ran on CPU 0, which B now holds. C holds CPU 1."""
    scene = Scene()
    for cpu, tid in enumerate((A, C, D)):
        scene.switch(0, cpu, tid)
    scene.switch(100, 0, B, "S")
    scene.waking(200, 2, A, 0)
    if woken_on is not None:
        scene.wakeup(201, 2, A, woken_on)
    scene.switch(9000, 2, 0, "S")
    return scene


@pytest.mark.parametrize(
    "woken_on, detail",
    [
        (1, f"CPU 1 was held by C ({C})"),
        (0, f"CPU 0 was held by B ({B})"),
        (None, f"CPU 0, where it likely queued, was held by B ({B})"),
    ],
)
def test_a_cut_wait_is_where_sched_wakeup_put_it(wakeline, tmp_path, woken_on, detail):
    trace = cut_wait(woken_on).save(tmp_path, "text")
    assert path(wakeline, trace, A, 200, 9000, columns=("detail",)) == [(200, 9000, detail)]
    busiest = max(wakeline.csv("latency", trace, "--by", "cpu"), key=lambda r: r["run_queue_mean"])
    assert busiest["cpu"] == (woken_on or 0)


@pytest.mark.parametrize("first_cpu_idles, holder, cpu", [(False, B, 0), (True, C, 1)])
def test_an_unrecorded_move_is_an_inference(wakeline, tmp_path, first_cpu_idles, holder, cpu):
    scene = Scene()
    scene.switch(0, 0, A)
    scene.switch(0, 1, C)
    scene.switch(1000, 0, B, "R+")
    scene.switch(1010 if first_cpu_idles else 9500, 0, 0, "S")
    scene.switch(9000, 1, A, "S")
    trace = scene.save(tmp_path, "text")
    (row,) = wakeline.csv("latency", trace, "--worst", 1)
    assert (row["held_by_tid"], row["held_ns"]) == (holder, 8 * MS)
    assert row["note"] == f"it likely queued on CPU {cpu}"
    ((_, _, detail),) = path(wakeline, trace, A, 1000, 9000, columns=("detail",))
    assert detail.startswith(f"CPU {cpu}, where it likely queued, was held by")


@pytest.mark.parametrize("form", ["text", "perf"])
def test_a_holder_has_the_name_that_it_had_then(wakeline, tmp_path, form):
    scene = Scene({A: "victim", B: "backup"})
    scene.switch(0, 0, A)
    scene.switch(10, 0, B, "R+")
    scene.switch(5000, 0, A, "S")
    scene.waking(5010, 0, B)
    scene.switch(5020, 0, B, "S")
    scene.rename(5030, 0, "sleep")
    scene.switch(5100, 0, 0, "S")
    trace = scene.save(tmp_path, form)
    assert wakeline.csv("latency", trace, "--worst", 1)[0]["held_by_comm"] == "backup"
    assert path(wakeline, trace, A, 11, 5000, columns=("detail",)) == [
        (11, 5000, f"CPU 0 was held by backup ({B})")
    ]


@pytest.mark.parametrize("without", [(), ("COMM",)])
@pytest.mark.parametrize("exec_at, name", [(100, "new"), (4900, "old")])
def test_an_exec_divides_a_run_between_two_names(wakeline, tmp_path, without, exec_at, name):
    scene = Scene({A: "victim", B: "old"})
    scene.switch(0, 0, A)
    scene.switch(10, 0, B, "R+")
    scene.exec(exec_at, 0, "new")
    scene.switch(5000, 0, A, "S")
    scene.events[:] = [event for event in scene.events if event.name not in without]
    rows = wakeline.csv("latency", scene.save(tmp_path), "--worst", 1)
    assert table(rows, "held_by_comm", "held_ns") == [(name, 4990)]


@pytest.mark.parametrize("name", ["chain-full-v1.graph", "chain-stacks-v2.graph"])
def test_an_old_graph_keeps_its_holders_when_it_is_saved_again(wakeline, name):
    wakeline("graph", "--save", "again", DATA / name)
    rows = segments(wakeline, DATA / name, "chain-A")
    assert any(HELD.match(row["detail"] or "") for row in rows)
    assert segments(wakeline, "again", "chain-A") == rows


@pytest.mark.parametrize("command", [["latency"], ["why"], ["why", "-t", A]])
def test_grouping_by_process_needs_pids(wakeline, tmp_path, command):
    trace = cut_wait(1).save(tmp_path, "text")
    result = wakeline(*command, trace, "--by", "process", status=1)
    assert "does not show which process" in result.stderr and not result.stdout


def test_threads_of_unknown_processes_are_told_from_processes(wakeline, tmp_path):
    trace = cut_wait(1).save(tmp_path, "text")
    with trace.open("a") as file:
        file.write(
            f"C-{C} [001] d..1. 100.009001: sched_process_exec: filename=/c pid={C} old_pid={C}\n"
        )
    result = wakeline("latency", trace, "--by", "process")
    assert "the process of 3 of 4 threads is unknown" in result.stderr
    assert re.search(r"PID +TID", result.stdout)
