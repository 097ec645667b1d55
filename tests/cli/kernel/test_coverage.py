"""What was not recorded is unknown: some CPUs, some tasks, and losses that nothing marks."""

import random
import shutil
import subprocess
from functools import cache

import pytest

from restrictions import WRITERS, parties, scheduler_events, write_perf_script
from scene import MS, A, B, C
from script import Script
from simulator import START, simulate
from support import SHARED, seconds
from test_model_simulated import (
    false_states,
    missing_states,
    named_cpus,
    reported_delays,
    reported_states,
    true_delays,
)

CPUS = 4
SEEDS = range(4)
WHOLE = ("whole system", None)
each_format = pytest.mark.parametrize("form", WRITERS)
each_seed = pytest.mark.parametrize("seed", SEEDS)


@cache
def world_of(seed, steps=2500, never=()):
    return simulate(seed, cpus=CPUS, steps=steps, never=("fork", "exit", "exec", *never))


def truth_of(world):
    events = scheduler_events(world)
    first, last = events[0].time, events[-1].time
    return [
        (max(interval.start, first), min(interval.end, last), interval.state, thread)
        for thread in world.threads
        for interval in thread.states()
        if interval.end > first and interval.start < last
    ]


def facts(wakeline, trace):
    return wakeline.csv("info", trace)[0]


def runs_on(world, cpus):
    runs = [run for thread in world.threads for run in thread.intervals if run.state == "running"]
    return sum(run.cpu in cpus for run in runs)


def running_times(wakeline, *arguments):
    """By tid, as `tasks` and as `latency` have them."""
    summary = wakeline.csv("tasks", "--summary-only", *arguments)
    states = wakeline.csv("latency", *arguments)
    return (
        {row["tid"]: row["total_ns"] + row["partial_ns"] for row in summary},
        {row["tid"]: row["running_ns"] for row in states if row["running_ns"]},
    )


def is_short_wait(form, start, end, state, tid):
    """With no migrations, one of under a millisecond is believed, though it may hide a run."""
    return form == "trace.dat" and state == "runnable" and end - start < MS


def falsehoods(wakeline, world, trace):
    reported = reported_states(wakeline, trace)
    return false_states(reported, truth_of(world)), [r for r in reported if r[2] != "unknown"]


@each_format
@each_seed
def test_a_whole_trace_loses_nothing(wakeline, tmp_path, form, seed):
    world = world_of(seed)
    trace = WRITERS[form](tmp_path / "t", scheduler_events(world), CPUS)
    reported = reported_states(wakeline, trace)
    assert false_states(reported, truth_of(world)) == []
    assert missing_states(reported, truth_of(world)) == []
    assert (facts(wakeline, trace)["scope"], facts(wakeline, trace)["missing"]) == WHOLE
    assert "warning" not in wakeline("latency", trace).stderr


@each_format
@each_seed
def test_some_cpus_make_nothing_false(wakeline, tmp_path, form, seed):
    world = world_of(seed)
    cpus = random.Random(seed).sample(range(CPUS), 1 + seed % 3)
    events = [event for event in scheduler_events(world) if event.cpu in cpus]
    trace = WRITERS[form](tmp_path / "t", events, CPUS)
    false, known = falsehoods(wakeline, world, trace)
    assert [state for state in false if not is_short_wait(form, *state)] == []
    assert sum(state == "running" for _, _, state, _ in known) > 0.9 * runs_on(world, cpus)
    assert facts(wakeline, trace)["scope"] == "some CPUs"
    assert f"{CPUS - len(cpus)} of the CPUs" in wakeline("latency", trace).stderr


@each_format
@each_seed
def test_a_filter_on_tasks_leaves_them_exact_and_others_unknown(wakeline, tmp_path, form, seed):
    world = world_of(seed)
    tids = {thread.tid for thread in random.Random(seed).sample(world.threads, 1 + 2 * seed)}
    events = [event for event in scheduler_events(world) if parties(event) & tids]
    trace = WRITERS[form](tmp_path / "t", events, CPUS)
    false, known = falsehoods(wakeline, world, trace)
    assert false == []
    assert {tid for *_, tid in known} == tids
    inside = [s for s in truth_of(world) if s[3].tid in tids and s[1] < events[-1].time]
    assert missing_states(known, [s for s in inside if s[0] > events[0].time]) == []
    assert reported_delays(wakeline, trace) <= true_delays(world, "both")
    assert facts(wakeline, trace)["scope"] == "single tasks"
    assert f"filtered to {len(tids)} thread" in wakeline("latency", trace).stderr


@pytest.mark.parametrize("form", [form for form in WRITERS if form != "perf.data"])
@each_seed
def test_the_own_events_of_some_tasks_make_nothing_false(wakeline, tmp_path, form, seed):
    """As `perf record -p` keeps them. A perf.data file says so itself."""
    world = world_of(seed, never=("futile_waking", "early_waking"))
    tids = {thread.tid for thread in random.Random(seed).sample(world.threads, 1 + 2 * seed)}
    events = [e for e in scheduler_events(world) if tids & {e.tid, e.fields.get("pid")}]
    trace = WRITERS[form](tmp_path / "t", events, CPUS)
    false, known = falsehoods(wakeline, world, trace)
    assert false == []
    assert {tid for *_, tid in known} == tids
    assert facts(wakeline, trace)["scope"] == "single tasks"


def drop_stretches(events, seed, count, after=0):
    """Like a full buffer, each takes 30 events of one CPU. None reaches the trace's end."""
    chance = random.Random(seed)
    for _ in range(count):
        cpu = chance.randrange(CPUS)
        own = [event for event in events[after:] if event.cpu == cpu]
        first = chance.randrange(5, len(own) - 60)
        gone = set(map(id, own[first : first + 30]))
        events = [event for event in events if id(event) not in gone]
    return events


def stays_unseen(world, events, start, end, state, tid):
    """Whether the thread left for another CPU, and no event that is left shows it."""
    kept = set(map(id, events))
    thread = next(thread for thread in world.threads if thread.tid == tid)
    own = [event for event in thread.mentions if start <= event.time <= end]
    shown = set().union(*(named_cpus(event) for event in own if id(event) in kept))
    hidden = {event.cpu for event in own if id(event) not in kept and "switch" in event.name}
    return state != "running" and len(shown) == 1 and hidden and not hidden & shown


@each_format
@each_seed
def test_unmarked_losses_make_nothing_false(wakeline, tmp_path, form, seed):
    world = world_of(seed)
    events = drop_stretches(scheduler_events(world), seed, 5)
    trace = WRITERS[form](tmp_path / "t", events, CPUS)
    false, known = falsehoods(wakeline, world, trace)
    if form == "trace.dat":
        events = [event for event in events if "migrate" not in event.name]
    false = [state for state in false if not is_short_wait(form, *state)]
    assert [state for state in false if not stays_unseen(world, events, *state)] == []
    assert len(false) <= 2
    assert len(known) > 0.7 * len(truth_of(world))
    assert facts(wakeline, trace)["lost_events"] is None
    assert {row["cause"] for row in wakeline.csv("info", "--losses", trace)} == {"inferred"}
    assert "events seem to be lost" in wakeline("latency", trace).stderr
    # Without thread contexts, only `latency` sees a waking that puts a CPU's first run in doubt.
    limit = ("--time-limit", f"{seconds(START + 2 * MS)}:") if form == "ctf" else ()
    from_tasks, from_latency = running_times(wakeline, trace, *limit)
    assert from_tasks == from_latency


def taking_turns(rounds):
    """A and B share CPU 0, a millisecond each."""
    script = Script({A: "A", B: "B", C: "C"})
    for turn in range(rounds):
        script.switch(START + turn * MS, 0, (A, B)[turn % 2])
    return script


def test_a_loss_long_after_the_start_is_found_too(wakeline, tmp_path):
    script = taking_turns(20_000)
    del script.events[19_000:19_501]
    trace = write_perf_script(tmp_path / "t", script.events, 1)
    assert {end - start for start, end in reported_delays(wakeline, trace)} == {MS}
    assert "events contradict each other" in wakeline("latency", trace).stderr
    (loss,) = wakeline.csv("info", "--losses", trace)
    assert list(loss.values())[:3] == [START + 18_999 * MS, START + 19_501 * MS, 0]


def test_a_loss_that_ends_with_its_first_thread_is_found_by_a_second_waking(wakeline, tmp_path):
    script = Script({A: "A", B: "B"})
    script.switch(START, 0, A)
    script.waking(START + MS, 0, B)
    script.waking(START + 500 * MS, 0, B)
    script.switch(START + 501 * MS, 0, B, "S")
    trace = write_perf_script(tmp_path / "t", script.events, 1)
    (loss,) = wakeline.csv("info", "--losses", trace)
    assert list(loss.values())[:3] == [START + MS, START + 500 * MS, 0]
    assert reported_delays(wakeline, trace) == set()
    assert running_times(wakeline, trace)[0] == {A: MS}


@pytest.mark.parametrize("cpus, delays", [(1, {499 * MS}), (4, set())])
def test_a_wait_on_an_idle_cpu_counts_only_if_no_cpu_is_silent(wakeline, tmp_path, cpus, delays):
    """With switches alone, a quota looks the same as a stay on a CPU that was not recorded."""
    script = taking_turns(1)
    script.switch(START + MS, 0, 0)
    script.switch(START + 500 * MS, 0, A)
    trace = WRITERS["trace-cmd report"](tmp_path / "t", script.events, cpus)
    assert {end - start for start, end in reported_delays(wakeline, trace)} == delays


@each_format
def test_a_cpu_that_is_merely_idle_is_not_called_absent(wakeline, tmp_path, form):
    script = taking_turns(10)
    script.waking(START + 9 * MS + 10, 0, C, target=3)
    script.migrate(START + 9 * MS + 20, 0, C, 3, 0)
    script.switch(START + 10 * MS, 0, C)
    script.switch(START + 50 * MS, 0, A, "S")
    trace = WRITERS[form](tmp_path / "t", script.events, CPUS)
    assert (facts(wakeline, trace)["scope"], facts(wakeline, trace)["missing"]) == WHOLE


def shared(path):
    if not (SHARED / path).exists():
        pytest.skip(f"there is no {SHARED / path}")
    return SHARED / path


def perf_script(trace, folder, *options):
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    command = ["perf", "script", "--force", "--ns", "-i", trace, *options]
    (folder / "script.txt").write_bytes(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return folder / "script.txt"


@pytest.mark.parametrize("cpus", ["0", "1,2", "3"])
def test_real_text_of_some_cpus_has_only_the_whole_traces_delays(wakeline, tmp_path, cpus):
    whole = shared("traces/recorded/perf/make-full.data")
    delays = reported_delays(wakeline, perf_script(whole, tmp_path, "-C", cpus))
    assert delays and delays <= reported_delays(wakeline, whole)


def test_real_text_of_a_lossy_trace_shows_where_it_lost_events(wakeline, tmp_path):
    binary = shared("traces/recorded/perf/messaging-lost.data")

    def losses(trace):
        return [tuple(row.values())[:3] for row in wakeline.csv("info", "--losses", trace)]

    marked, inferred = losses(binary), losses(perf_script(binary, tmp_path))
    found = [
        any(cpu == other and start < b and a < end for a, b, other in inferred)
        for start, end, cpu in marked
    ]
    assert sum(found) >= 0.75 * len(marked)


def test_a_real_filter_on_pids_leaves_other_threads_unknown(wakeline):
    trace = shared("faults/pid-filter.dat")
    rows = wakeline.csv("latency", trace)
    assert {row["tid"] for row in rows if row["running_ns"] or row["runnable_ns"]} == set(
        range(141, 146))
    # By trace-cmd report, noise-0 is woken at 22.155389 and runs at 22.168476.
    (worst,) = wakeline.csv("latency", "--worst", 1, trace)
    assert (worst["comm"], worst["delay_ns"] // 1000) == ("noise-0", pytest.approx(13_087, abs=1))
    assert not worst["note"]


def test_tasks_and_latency_agree_on_a_trace_with_marked_losses(wakeline, tmp_path):
    trace = simulate(1, losses=5, never=("fork", "exit", "exec")).write(tmp_path / "t")
    from_tasks, from_latency = running_times(wakeline, trace)
    assert from_tasks == from_latency


def test_hidden_switches_out_of_idle_are_no_filter(wakeline, tmp_path):
    """A always follows idle and hands over to B, so only A's events are contradicted."""
    script = Script({A: "A", B: "B"})
    for turn in range(START, START + 30 * MS, 3 * MS):
        script.running[0] = A
        script.switch(turn + MS, 0, B, "S")
        script.switch(turn + 2 * MS, 0, 0, "S")
    assert facts(wakeline, script.write(tmp_path / "t"))["scope"] == "whole system"


@each_format
def test_a_thread_that_left_at_the_very_start_gives_its_cpu_away(wakeline, tmp_path, form):
    script = Script({A: "A", B: "B"}, running={0: B})
    script.waking(START, 0, A, target=2)
    script.switch(START + 10, 0, 0, "S")
    script.switch(START + 200 * MS, 0, A)
    script.switch(START + 201 * MS, 0, 0, "S")
    trace = WRITERS[form](tmp_path / "t", script.events, CPUS)
    assert reported_delays(wakeline, trace) == set()
    assert facts(wakeline, trace)["scope"] == "some CPUs"


@each_format
def test_an_outsider_that_is_woken_once_does_not_wait_to_the_end(wakeline, tmp_path, form):
    script = Script({A: "A", B: "B"})
    for turn in range(START, START + 200 * MS, 10 * MS):
        script.waking(turn, 0, A)
        script.switch(turn + 10, 0, A)
        if turn == START:
            script.waking(turn + 20, 0, B)
        script.switch(turn + MS, 0, 0, "S")
    trace = WRITERS[form](tmp_path / "t", script.events, 1)
    assert {row["tid"]: row["runnable_ns"] for row in wakeline.csv("latency", trace)} == {
        A: 20 * 10, B: 0}
    assert (facts(wakeline, trace)["scope"] == "single tasks") == (form != "perf.data")


@pytest.mark.parametrize("form", ["trace-cmd report", "trace.dat"])
def test_a_filter_on_one_thread_leaves_its_wakers_unknown(wakeline, tmp_path, form):
    """B and C take turns on CPU 1, unseen, and each wakes A."""
    script = Script({A: "A", B: "B", C: "C"})
    for turn in range(6):
        time = START + turn * 50 * MS
        script.running[1] = (B, C)[turn % 2]
        script.waking(time, 1, A, 0)
        script.switch(time + MS, 0, A)
        script.switch(time + 3 * MS, 0, 0, "S")
    trace = WRITERS[form](tmp_path / "t", script.events, 2)
    assert facts(wakeline, trace)["scope"] == "single tasks"
    assert running_times(wakeline, trace)[1] == {A: 12 * MS}


@pytest.mark.parametrize("taker, delays", [("migration/0", set()), ("kworker/0:1", {499 * MS})])
def test_a_migration_thread_shows_that_there_are_more_cpus(wakeline, tmp_path, taker, delays):
    script = Script({A: "A", B: taker})
    script.switch(START, 0, A)
    script.switch(START + MS, 0, B, "R+")
    script.switch(START + 2 * MS, 0, 0, "S")
    script.switch(START + 500 * MS, 0, A)
    trace = write_perf_script(tmp_path / "t", script.events, 1)
    assert {end - start for start, end in reported_delays(wakeline, trace)} == delays
    assert facts(wakeline, trace)["scope"] == ("whole system" if delays else "some CPUs")


def test_switches_that_two_buffers_recorded_are_no_losses(wakeline, tmp_path):
    events = taking_turns(11).events
    trace = WRITERS["trace-cmd report"](tmp_path / "t", [e for e in events for _ in "ab"], 1)
    assert running_times(wakeline, trace)[1] == {A: 5 * MS, B: 5 * MS}
    assert "warning" not in wakeline("latency", trace).stderr


def woken_from_another_cpu(rounds):
    script = Script({A: "A", B: "B", C: "C"}, running={1: B})
    for time in range(START, START + rounds * 50 * MS, 50 * MS):
        script.waking(time, 1, A, 0)
        script.switch(time + MS, 0, A)
        script.switch(time + 3 * MS, 0, 0, "S")
    return script


@pytest.mark.parametrize("form", ["trace-cmd report", "trace.dat"])
@pytest.mark.parametrize("rounds", [1, 2, 20])
def test_the_only_waker_of_a_filtered_thread_does_not_run_throughout(
    wakeline, tmp_path, form, rounds
):
    trace = WRITERS[form](tmp_path / "t", woken_from_another_cpu(rounds).events, 2)
    assert running_times(wakeline, trace)[1] == {A: rounds * 2 * MS}


@pytest.mark.parametrize("rounds", [2, 2500])
def test_a_busy_waker_in_a_whole_trace_runs_throughout(wakeline, tmp_path, rounds):
    """One switch without A, however late, shows that there was no filter on it."""
    script = woken_from_another_cpu(rounds)
    end = START + rounds * 50 * MS
    script.switch(end, 0, C)
    trace = WRITERS["trace.dat"](tmp_path / "t", script.events, 2)
    assert running_times(wakeline, trace)[1] == {A: rounds * 2 * MS, B: end - START}


@pytest.mark.parametrize("form", ["trace-cmd report", "trace.dat"])
def test_a_filtered_thread_that_never_follows_idle_is_still_found(wakeline, tmp_path, form):
    """Between A's runs, B and idle come and go unseen."""
    script = Script({A: "A", B: "B"})
    for turn in range(8):
        time = START + turn * 50 * MS
        script.running[0] = B
        script.waking(time, 0, A)
        script.switch(time + MS, 0, A)
        script.switch(time + 3 * MS, 0, (0, B)[turn % 2], "S")
    trace = WRITERS[form](tmp_path / "t", script.events, 1)
    assert running_times(wakeline, trace)[1] == {A: 16 * MS}


@pytest.mark.parametrize("cpus, delays", [(1, {90 * MS}), (2, set())])
def test_a_displaced_thread_may_have_run_on_an_absent_cpu(wakeline, tmp_path, cpus, delays):
    mover = 30
    script = Script({A: "A", B: "B", C: "C", mover: "migration/0"}, running={0: C})
    # C gives CPU 1 away, if there is one: it is moved, and never comes back.
    script.switch(START, 0, mover, "R" if cpus > 1 else "S")
    script.switch(START + 10, 0, 0, "S")
    script.switch(START + 200 * MS, 0, A)
    script.switch(START + 210 * MS, 0, mover)
    script.switch(START + 210 * MS + 10, 0, B, "S")
    script.switch(START + 300 * MS, 0, A, "S")
    trace = WRITERS["trace-cmd report"](tmp_path / "t", script.events, cpus)
    assert {end - start for start, end in reported_delays(wakeline, trace)} == delays


def test_a_filter_goes_on_with_a_reused_tid(wakeline, tmp_path):
    script = woken_from_another_cpu(2)
    for time in START + 100 * MS, START + 150 * MS:
        script.wakeup_new(time, 1, A, 0)
        script.switch(time + MS, 0, A)
        script.switch(time + 3 * MS, 0, 0, "X")
    trace = WRITERS["trace-cmd report"](tmp_path / "t", script.events, 2)
    assert {row["tid"] for row in wakeline.csv("latency", trace) if row["running_ns"]} == {A}
