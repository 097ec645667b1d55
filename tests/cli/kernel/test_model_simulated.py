"""The kernel model against a simulated scheduler, whose every state is known."""

import bisect
from collections import Counter, defaultdict

import pytest

from script import Script
from simulator import ASLEEP, WAKEUPS, simulate
from support import seconds
from tracepoints import FULL_NAME, KERNELS

SEEDS = range(6)
STATES = ("running", "runnable", "sleeping", "uninterruptible")
OTHER_TRACEPOINTS = tuple(name for name in FULL_NAME if name != "sched_switch")


def tracepoints(world, wakeups):
    return [
        event for event in world.events
        if ":" in event.name and event.name.split(":")[1] not in WAKEUPS[wakeups]
    ]


def true_states(world, wakeups):
    """(start, end, state, thread) in so far as the trace lasts."""
    events = tracepoints(world, wakeups)
    first, last = events[0].time, events[-1].time
    return [
        (max(interval.start, first), min(interval.end, last), interval.state, thread)
        for thread in world.threads
        for interval in thread.states(wakeups)
        if interval.end > first and interval.start < last
    ]


def tids(thread):
    return {interval.tid for interval in thread.intervals}


def reported_states(wakeline, trace):
    """(start, end, state, tid), with the pieces of one state joined."""
    by_tid = defaultdict(list)
    for row in sorted(wakeline.csv("latency", "--intervals", trace), key=lambda r: r["start_ns"]):
        start, end, state, own = row["start_ns"], row["end_ns"], row["state"], by_tid[row["tid"]]
        assert start <= end
        if own and own[-1][1:3] == (start, state):
            start = own.pop()[0]
        if start < end:
            own.append((start, end, state, row["tid"]))
    return [interval for own in by_tid.values() for interval in own]


def false_states(reported, true):
    by_tid = defaultdict(list)
    for start, end, state, thread in true:
        for tid in tids(thread):
            by_tid[tid, state].append((start, end))
    for spans in by_tid.values():
        spans.sort()

    def holds(start, end, state, tid):
        spans = by_tid[tid, state]
        place = bisect.bisect(spans, (start, float("inf")))
        return place and spans[place - 1][1] >= end

    return [interval for interval in reported if interval[2] in STATES and not holds(*interval)]


def missing_states(reported, true):
    """Until a thread that was there before the trace first runs, its state may be unknown."""
    found = set(reported)
    return [
        (start, end, state, thread.tid)
        for start, end, state, thread in true
        if thread.parent or start >= first_run(thread)
        if not ends_in_doubt(thread, start)
        if not any((start, end, state, tid) in found for tid in tids(thread))
    ]


def ends_in_doubt(thread, start):
    """A waking, a switch-out and then nothing: the trace cannot tell whether the waking took."""
    last = [event for event in thread.mentions if not event.name.endswith("wakeup")][-2:]
    return len(last) == 2 and last[0].name.endswith("waking") and last[1].time == start


def first_run(thread):
    switches = [event.time for event in thread.mentions if event.name.endswith("switch")]
    return switches[0] if switches else float("inf")


def true_runs(world):
    return {
        (run.start, run.end, run.cpu, thread.pid, run.tid, run.comm)
        for thread in world.threads
        for run in thread.intervals
        if run.state == "running" and run.start  # and it is not cut by the end:
        if run is not thread.intervals[-1] or not thread.state
    }


def reported_runs(wakeline, trace):
    columns = ("in_ns", "out_ns", "cpu", "pid", "tid", "comm")
    return {tuple(row[column] for column in columns) for row in wakeline.csv("tasks", trace)}


def true_delays(world, wakeups):
    """A new thread's first delay counts from its sched_wakeup_new, as in perf sched."""
    delays = set()
    for thread in world.threads:
        first, *others = thread.states(wakeups)
        delays |= {(wait.start, wait.end) for wait in others if wait.state == "runnable"}
        if thread.parent and wakeups != "neither":
            delays.add((thread.mentions[1].time, first.end))
    return delays


def reported_delays(wakeline, trace):
    rows = wakeline.csv("latency", "--worst", 10**6, trace)
    assert all(row["delay_ns"] == row["in_ns"] - row["ready_ns"] for row in rows)
    return {(row["ready_ns"], row["in_ns"]) for row in rows}


def check_exact(wakeline, world, trace, wakeups):
    reported, true = reported_states(wakeline, trace), true_states(world, wakeups)
    assert len(true) > 300
    assert false_states(reported, true) == []
    assert missing_states(reported, true) == []
    assert reported_runs(wakeline, trace) == true_runs(world)
    assert reported_delays(wakeline, trace) == true_delays(world, wakeups)


def named_cpus(event):
    """Where an event says that its thread is."""
    places = [event.fields.get(key) for key in ("target_cpu", "orig_cpu", "dest_cpu")]
    return {cpu for cpu in places if cpu is not None} or {event.cpu}


def leaves_no_sign(world, wakeups, start, end, tid):
    """The one thing that no trace can show, short of calling every thread unknown at each loss.

    A thread that is off its CPU goes to another, whose events are missing, and is next seen where
    it was, or never again.
    """
    kept = set(map(id, tracepoints(world, wakeups)))
    for thread in world.threads:
        if tid in tids(thread) and thread.intervals[0].start <= start < thread.intervals[-1].end:
            seen = [event for event in thread.mentions if id(event) in kept]
            later = [event for event in seen if event.time >= end][:1]
            around = [event for event in seen if start <= event.time < end] + later
            shown = set().union(*(named_cpus(e) for e in around if "fork" not in e.name))
            hidden = {
                event.cpu for event in thread.mentions
                if id(event) not in kept and start < event.time < end and "switch" in event.name
            }
            return len(shown) <= 1 and hidden and not hidden & shown
    return False


def check_nothing_false(wakeline, world, trace, wakeups, excused=lambda *interval: False):
    reported, true = reported_states(wakeline, trace), true_states(world, wakeups)
    unseen = set()
    for start, end, state, tid in false_states(reported, true):
        assert state != "running"
        assert leaves_no_sign(world, wakeups, start, end, tid) or excused(start, end, state, tid)
        unseen.add((start, end))
    assert len(unseen) <= 3
    runs = {run[:3] for run in reported_runs(wakeline, trace)}
    assert runs - {run[:3] for run in true_runs(world)} == set()
    assert reported_delays(wakeline, trace) - true_delays(world, wakeups) <= unseen
    # Calling everything unknown would be no feat.
    assert sum(state != "unknown" for _, _, state, _ in reported) > len(true) / 3


@pytest.mark.parametrize("wakeups", WAKEUPS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_states_are_exact_on_each_kernel(wakeline, tmp_path, kernel, wakeups):
    world = simulate(seed=f"{kernel} {wakeups}")
    for event in world.events if KERNELS[kernel].shifted else ():
        # These kernels give a worker that is preempted in the kernel the state of an idle one.
        if event.fields.get("prev_state") == "R+" and "kworker" in event.fields["prev_comm"]:
            event.fields["prev_state"] = "R"
    check_exact(wakeline, world, world.write(tmp_path / "t", wakeups, kernel=kernel), wakeups)


@pytest.mark.parametrize("wakeups", WAKEUPS)
@pytest.mark.parametrize("cpus, threads", [(1, 6), (2, 30), (64, 100)])
def test_states_are_exact_on_any_number_of_cpus(wakeline, tmp_path, cpus, threads, wakeups):
    world = simulate(seed=cpus, cpus=cpus, threads=threads, steps=3000)
    check_exact(wakeline, world, world.write(tmp_path / "t", wakeups, rounds="lying"), wakeups)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "options",
    [dict(without=OTHER_TRACEPOINTS), dict(without=(*OTHER_TRACEPOINTS, "FORK", "EXIT", "COMM")),
     dict(switch_records="cpu")],
    ids=["switches and records", "switches alone", "records alone"],
)
def test_runs_are_exact_with_few_events(wakeline, tmp_path, options, seed):
    world = simulate(seed)
    reported = reported_runs(wakeline, world.write(tmp_path / "t", **options))
    true = true_runs(world)
    # With no FORK record, nothing gives the PID of a thread whose first run is its last.
    no_pid = {(*run[:3], None, *run[4:]) for run in true if "FORK" in options.get("without", ())}
    assert len(reported) == len(true) and reported <= true | no_pid


@pytest.mark.parametrize("seed", SEEDS)
def test_a_time_limit_clips_each_state(wakeline, tmp_path, seed):
    world = simulate(seed, never=("fork", "exit"))
    first, last = (world.events[len(world.events) * third // 3].time + 1 for third in (1, 2))
    true = Counter()
    for start, end, state, thread in true_states(world, "both"):
        true[thread.tid, state] += max(0, min(end, last) - max(start, first))
    limit = f"{seconds(first)}:{seconds(last)}"
    rows = wakeline.csv("latency", world.write(tmp_path / "t"), "--time-limit", limit)
    assert Counter({(row["tid"], s): row[f"{s}_ns"] for row in rows for s in STATES}) == true


@pytest.mark.parametrize("seed", SEEDS)
def test_totals_are_the_sums_of_the_true_states(wakeline, tmp_path, seed):
    world = simulate(seed)
    rows = wakeline.csv("latency", world.write(tmp_path / "t"))
    assert len(rows) == sum(bool(thread.mentions) for thread in world.threads)
    times = defaultdict(Counter)
    for start, end, state, thread in true_states(world, "both"):
        times[thread][state] += end - start
    found = {(row["tid"], row["comm"], *(row[f"{s}_ns"] for s in (*STATES, "unknown")))
             for row in rows}
    for thread in world.threads:
        if thread.parent and not ends_in_doubt(thread, thread.intervals[-1].start):
            assert (thread.tid, thread.comm, *(times[thread][s] for s in STATES), 0) in found


@pytest.mark.parametrize("wakeups", WAKEUPS)
@pytest.mark.parametrize("seed", SEEDS)
def test_losses_make_nothing_false(wakeline, tmp_path, seed, wakeups):
    world = simulate(seed, losses=5)
    check_nothing_false(wakeline, world, world.write(tmp_path / "t", wakeups), wakeups)


@pytest.mark.parametrize("wakeups", WAKEUPS)
@pytest.mark.parametrize("seed", SEEDS)
def test_rings_that_were_overwritten_make_nothing_false(wakeline, tmp_path, seed, wakeups):
    world = simulate(seed, late_cpus=(1, 3))
    trace = world.write(tmp_path / "t", wakeups, overwrite=True)
    check_nothing_false(wakeline, world, trace, wakeups)


@pytest.mark.parametrize("wakeups", WAKEUPS)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_cpu_that_starts_late_harms_only_what_began_before_it(wakeline, tmp_path, seed, wakeups):
    """With no mark in the file, it looks the same as a CPU that was idle."""
    world = simulate(seed, late_cpus=(1, 3))
    trace, true = world.write(tmp_path / "t", wakeups), true_states(world, wakeups)
    complete = max(event.time for event in world.dropped)
    reported = reported_states(wakeline, trace)
    assert [state for state in false_states(reported, true) if state[0] > complete] == []
    runs = {run[:3] for run in true_runs(world)}
    found = {run[:3] for run in reported_runs(wakeline, trace)}
    assert {run for run in runs if run[0] > complete} <= found <= runs


@pytest.mark.parametrize("wakeups", WAKEUPS)
@pytest.mark.parametrize("seed", [*SEEDS, 9, 26])
def test_missing_switches_out_of_idle_make_nothing_false(wakeline, tmp_path, seed, wakeups):
    world = simulate(seed, silent_idle_cpus=(1, 2))
    last = tracepoints(world, wakeups)[-1].time

    def excused(start, end, state, tid):
        """With no wakeup event, nothing shows that such a switch ended a thread's last sleep."""
        return wakeups == "neither" and end == last and state in ASLEEP

    check_nothing_false(wakeline, world, world.write(tmp_path / "t", wakeups), wakeups, excused)


def test_a_short_run_after_a_hidden_switch_out_of_idle_is_no_repetition(wakeline, tmp_path):
    script = Script({1: "waker", 2: "woken"}, running={0: 1, 1: 2})
    script.waking(1000, 1, 1, target=0)
    script.waking(1500, 0, 1, target=0)
    script.switch(2000, 1, 0, "S")
    script.waking(10_000, 0, 2, target=1)
    script.running[1] = 2
    script.switch(30_000, 1, 0, "S")
    script.waking(5_000_000, 0, 2, target=1)
    script.running[1] = 2
    script.switch(6_000_000, 1, 0, "S")
    assert (30_000, 5_000_000, "sleeping", 2) in reported_states(
        wakeline, script.write(tmp_path / "t")
    )


def test_a_waking_between_two_records_of_one_switch_shows_no_run(wakeline, tmp_path):
    script = Script({1: "waker", 2: "woken", 3: "other"}, running={0: 1, 1: 3})
    script.waking(500, 0, 1, target=0)
    for time in 1000, 1200:
        script.running[1] = 3
        script.switch(time, 1, 2, "S")
    script.switch(2000, 1, 0, "S")
    script.waking(2100, 0, 2, target=1)
    script.running[1] = 2
    script.switch(2200, 1, 0, "S")
    script.switch(9000, 1, 2)
    assert (2100, 9000, "runnable", 2) in reported_states(wakeline, script.write(tmp_path / "t"))


def test_an_early_waking_may_have_put_a_thread_on_a_cpu_that_starts_late(wakeline, tmp_path):
    script = Script({1: "waker", 2: "woken"}, running={0: 1, 1: 2, 2: 2})
    script.waking(1000, 1, 1, target=0)
    script.waking(2000, 0, 2, target=1)
    script.switch(3000, 1, 0, "D")
    script.migrate(3100, 0, 2, 1, 2)
    script.waking(9000, 0, 2, target=2)
    script.switch(9100, 2, 0, "S")
    states = reported_states(wakeline, script.write(tmp_path / "t"))
    assert [state for start, _, state, tid in states if (start, tid) == (3000, 2)] == ["unknown"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_loss_leaves_other_cpus_exact(wakeline, tmp_path, seed):
    world = simulate(seed, pinned=True, losses=5, lossy_cpus=(2,), never=("fork",))
    trace = world.write(tmp_path / "t")
    check_nothing_false(wakeline, world, trace, "both")
    untouched = [state for state in true_states(world, "both") if state[3].cpu != 2]
    assert missing_states(reported_states(wakeline, trace), untouched) == []
    assert {run for run in true_runs(world) if run[2] != 2} <= reported_runs(wakeline, trace)


def test_the_tid_that_an_exec_frees_can_go_to_a_new_thread(wakeline, tmp_path):
    """The leader left before the trace began."""
    script = Script({10: "leader", 11: "helper", 20: "shell"}, {11: 10}, running={0: 11, 1: 20})
    script.exec(100, 0, "program")
    script.fork(200, 1, 11)
    script.switch(300, 1, 11)
    script.switch(400, 1, 20, "S")
    assert reported_runs(wakeline, script.write(tmp_path / "t")) == {(300, 400, 1, 11, 11, "shell")}


def test_a_thread_first_seen_after_a_loss_may_have_been_waiting_already(wakeline, tmp_path):
    script = Script()
    script.switch(100, 0, 10)
    script.lost(500, 0, 4)
    script.waking(500, 0, 11)
    script.switch(600, 0, 11)
    script.switch(900, 0, 10, "S")
    assert reported_delays(wakeline, script.write(tmp_path / "t")) == {(600, 900)}
