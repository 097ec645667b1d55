"""What `why` says ended a wait, above all where Trace Compass and Perfetto go wrong."""

import pytest
from scene import A, B, C, D, Scene, limit, path, table
from script import BLOCK_SOFTIRQ, HARDIRQ, NET_RX_SOFTIRQ, SOFTIRQ, TASKLET_SOFTIRQ, TIMER_SOFTIRQ

DETAILED = dict(columns=("tid", "state", "detail"))
INTERRUPT_EVENTS = [
    f"{name}_{edge}"
    for name in ("irq_handler", "softirq", "hrtimer_expire")
    for edge in ("entry", "exit")
]
either_form = pytest.mark.parametrize("form", ["perf", "text"])


def waiting(state="S", **facts):
    """A sleeps from 10 on, while B runs on CPU 1. C is asleep."""
    scene = Scene(**facts)
    for tid in (A, B, C):
        scene.run(0, tid)
    scene.sleep(1, C)
    scene.sleep(10, A, state)
    return scene


def resumed(scene, folder, form="perf", **options):
    """A runs again from 30 to 40."""
    scene.run(30, A)
    scene.sleep(40, A)
    scene.run(50, 99, cpu=0)
    return scene.save(folder, form, **options)


def ended_by(state, tid=A):
    """The path of A, if its sleep ends at 20."""
    return [(10, 20, tid, state), (20, 30, A, "runnable")]


def verdict(wakeline, trace, *options):
    return wakeline("why", trace, "--thread", A, *limit(10, 30), *options).stdout


@either_form
@pytest.mark.parametrize(
    "vector, state",
    [(TIMER_SOFTIRQ, "timer"), (8, "timer"), (BLOCK_SOFTIRQ, "disk"), (NET_RX_SOFTIRQ, "network"),
     (TASKLET_SOFTIRQ, "interrupt"), (9, "interrupt")],
)
def test_a_softirq_is_not_the_thread_that_it_interrupted(wakeline, tmp_path, form, vector, state):
    scene = waiting()
    with scene.softirq(20, 1, vector):
        scene.waking(20, 1, A, 0)
    assert path(wakeline, resumed(scene, tmp_path, form), A, 10, 30) == ended_by(state)


@either_form
def test_a_hard_interrupt_keeps_its_name_even_within_a_softirq(wakeline, tmp_path, form):
    scene = waiting()
    with scene.softirq(20, 1, NET_RX_SOFTIRQ), scene.irq(20, 1, "i8042"):
        scene.waking(20, 1, A, 0)
    found = path(wakeline, resumed(scene, tmp_path, form), A, 10, 20, **DETAILED)
    assert found == [(10, 20, A, "interrupt", "i8042")]


@either_form
def test_after_an_interrupt_the_thread_is_the_waker_again(wakeline, tmp_path, form):
    scene = waiting()
    with scene.softirq(20, 1, BLOCK_SOFTIRQ):
        pass
    scene.waking(20, 1, A, 0)
    assert path(wakeline, resumed(scene, tmp_path, form), A, 10, 30) == ended_by("running", B)


@either_form
@pytest.mark.parametrize("flags", [HARDIRQ, SOFTIRQ, HARDIRQ | SOFTIRQ])
@pytest.mark.parametrize("event", ["sched_waking", "sched_wakeup"])
def test_an_interrupt_that_only_the_flags_show(wakeline, tmp_path, form, flags, event):
    scene = waiting()
    scene.wake(event, 20, 1, A, 0, flags)
    trace = resumed(scene, tmp_path, form)
    assert path(wakeline, trace, A, 10, 30) == ended_by("interrupt")
    text = verdict(wakeline, trace)
    assert "hrtimer_expire" in text and "uncertain" not in text


@pytest.mark.parametrize("vector", ["reschedule", "call_function_single", "irq_work"])
def test_an_x86_vector_is_an_interrupt(wakeline, tmp_path, vector):
    scene = waiting()
    with scene.irq(20, 1, "any"):
        scene.waking(20, 1, A, 0)
    trace = resumed(scene, tmp_path, "text", flags=False)
    text = trace.read_text()
    text = text.replace("irq_handler_entry: irq=24 name=any", f"{vector}_entry: vector=253")
    text = text.replace("irq_handler_exit: irq=24 ret=handled", f"{vector}_exit: vector=253")
    trace.write_text(text)
    assert path(wakeline, trace, A, 10, 20, **DETAILED) == [(10, 20, A, "interrupt", vector)]


def test_with_no_interrupt_context_the_wakers_are_uncertain(wakeline, tmp_path):
    scene = waiting()
    scene.waking(20, 1, A, 0)
    trace = resumed(scene, tmp_path, "text", flags=False)
    assert path(wakeline, trace, A, 10, 30) == ended_by("running", B)
    assert "uncertain" in verdict(wakeline, trace)
    assert "uncertain" in wakeline("why", trace, "--thread", A, "--format", "csv").stderr
    assert "uncertain" in wakeline("why", trace).stdout


@pytest.mark.parametrize("softirqs, timers", [(True, False), (False, True), (True, True)])
def test_without_flags_each_kind_of_interrupt_needs_its_events(
    wakeline, tmp_path, softirqs, timers
):
    scene = waiting()
    with scene.irq(12, 1, "eth0"):
        pass
    if softirqs:
        with scene.softirq(13, 1, NET_RX_SOFTIRQ):
            pass
    if timers:
        scene.ring(14, C)
    scene.waking(20, 1, A, 0)
    text = verdict(wakeline, resumed(scene, tmp_path, "text", flags=False))
    assert ("uncertain" in text) != (softirqs and timers)
    assert "uncertain" not in verdict(wakeline, scene.save(tmp_path, "text"))


def test_a_softirq_ends_a_timer_whose_exit_was_not_recorded(wakeline, tmp_path):
    scene = waiting()
    scene.hrtimer_entry(12, 1)
    with scene.softirq(13, 1, TASKLET_SOFTIRQ):
        pass
    scene.waking(20, 1, A, 0)
    trace = resumed(scene, tmp_path, "text", flags=False)
    assert path(wakeline, trace, A, 10, 30) == ended_by("running", B)


@pytest.mark.parametrize("timer_events", [True, False])
def test_the_dots_that_perfetto_exports_as_flags_are_not_believed(wakeline, tmp_path, timer_events):
    scene = waiting()
    if timer_events:
        scene.hrtimer_entry(20, 1)
    scene.waking(20, 1, A, 0)
    if timer_events:
        scene.hrtimer_exit(20, 1)
    trace = resumed(scene, tmp_path, "text", flags=False)
    trace.write_text(trace.read_text().replace("] 100.", "] .... 100."))
    if timer_events:
        assert path(wakeline, trace, A, 10, 30) == ended_by("timer")
    else:
        assert "uncertain" in verdict(wakeline, trace)


def test_entries_without_their_exits_leave_the_wakers_uncertain(wakeline, tmp_path):
    scene = waiting()
    scene.softirq_entry(12, 1, TIMER_SOFTIRQ)
    scene.hrtimer_entry(20, 1)
    scene.waking(20, 1, A, 0)
    assert "uncertain" in verdict(wakeline, resumed(scene, tmp_path, "text", flags=False))


def test_idle_is_never_a_waker(wakeline, tmp_path):
    scene = waiting()
    scene.waking(20, 0, A)
    trace = resumed(scene, tmp_path, "text", flags=False)
    assert path(wakeline, trace, A, 10, 30) == ended_by("interrupt")


@either_form
def test_sched_waking_names_the_waker_and_sched_wakeup_does_not(wakeline, tmp_path, form):
    scene = waiting()
    scene.waking(20, 1, A, 0)
    scene.wakeup(25, 0, A, flags=HARDIRQ)
    assert path(wakeline, resumed(scene, tmp_path, form), A, 10, 30) == ended_by("running", B)


def test_missing_events_are_named(wakeline, tmp_path):
    scene = waiting()
    scene.wakeup(20, 1, A, 0)
    trace = resumed(scene, tmp_path)
    assert path(wakeline, trace, A, 10, 30) == ended_by("running", B)
    assert "sched_waking" in verdict(wakeline, trace)
    trace = scene.save(tmp_path, without=["sched_wakeup"])
    assert path(wakeline, trace, A, 10, 30) == [(10, 30, A, "blocked")]
    assert "no wakeup events" in verdict(wakeline, trace)


@pytest.mark.parametrize("without", [[], INTERRUPT_EVENTS])
def test_a_disk_that_completes_in_its_hard_interrupt(wakeline, tmp_path, without):
    scene = waiting("D")
    scene.block_issue(12, 1, sector=64)
    with scene.irq(20, 1, "virtio0"):
        scene.block_complete(20, 1, sector=64)
        scene.waking(20, 1, A, 0)
    trace = resumed(scene, tmp_path, without=without)
    assert path(wakeline, trace, A, 10, 20, **DETAILED) == [(10, 20, A, "disk", "8:0")]


def test_a_disk_known_only_by_its_interrupts_name(wakeline, tmp_path):
    scene = waiting("D")
    with scene.irq(20, 1, "nvme0q1"):
        scene.waking(20, 1, A, 0)
    trace = resumed(scene, tmp_path)
    assert path(wakeline, trace, A, 10, 20, **DETAILED) == [(10, 20, A, "disk", "nvme0q1")]


@pytest.mark.parametrize("helper", ["jbd2/sda1-8", "kworker/2:1"])
def test_a_disk_behind_a_kernel_thread(wakeline, tmp_path, helper):
    scene = waiting("D", comms={A: "A", B: "B", C: helper})
    scene.wake_up(10, C, by=B)
    scene.block_issue(11, 2, sector=64)
    scene.sleep(12, C, "D")
    with scene.softirq(18, 1, BLOCK_SOFTIRQ):
        scene.block_complete(18, 1, sector=64)
        scene.wake_up(18, C, by=B)
    scene.waking(20, 2, A, 0)
    assert path(wakeline, resumed(scene, tmp_path), A, 10, 20) == [
        (10, 12, C, "running"), (12, 18, C, "disk"), (18, 20, C, "running"),
    ]


@either_form
@pytest.mark.parametrize("helper, softirq", [("ksoftirqd/2", True), ("irq/30-lo", False)])
def test_a_loopback_packet_leads_past_the_thread_that_delivers_it(
    wakeline, tmp_path, form, helper, softirq
):
    scene = waiting(comms={A: "A", B: "B", C: helper})
    scene.send(15, B, packet=7)
    scene.wake_up(16, C, by=B)
    if softirq:
        scene.softirq_entry(17, 2, NET_RX_SOFTIRQ)
    scene.net_receive(18, 2, 7, "lo")
    scene.waking(20, 2, A, 0)
    if softirq:
        scene.softirq_exit(21, 2, NET_RX_SOFTIRQ)
    found = path(wakeline, resumed(scene, tmp_path, form), A, 10, 20)
    assert found == [(10, 15, B, "running"), (15, 20, A, "network")]


def test_a_packet_from_outside_is_not_the_one_that_left_in_the_same_memory(wakeline, tmp_path):
    scene = waiting()
    scene.net_send(15, 1, packet=7)
    with scene.softirq(20, 1, NET_RX_SOFTIRQ):
        scene.net_receive(20, 1, packet=7)
        scene.waking(20, 1, A, 0)
    trace = resumed(scene, tmp_path)
    assert path(wakeline, trace, A, 10, 20, **DETAILED) == [(10, 20, A, "network", "eth0")]


@pytest.mark.parametrize("state", ["I", "T", "t", "P"])
def test_idle_stopped_traced_and_parked_threads_are_asleep(wakeline, tmp_path, state):
    scene = waiting(state)
    scene.waking(20, 1, A, 0)
    assert path(wakeline, resumed(scene, tmp_path), A, 10, 30) == ended_by("running", B)


@either_form
def test_a_waking_before_the_switch_out_leaves_a_wait_for_a_cpu(wakeline, tmp_path, form):
    scene = Scene()
    scene.run(0, A)
    scene.run(0, B)
    scene.waking(9, 1, A, 0)
    scene.switch(10, 0, C, "S")
    trace = resumed(scene, tmp_path, form)
    expected = [(10, 30, A, "runnable", f"CPU 0 was held by C ({C})")]
    assert path(wakeline, trace, A, 10, 30, **DETAILED) == expected


def test_a_waking_that_stopped_a_sleep_does_not_end_the_next(wakeline, tmp_path):
    scene = Scene()
    for tid in (A, B, C):
        scene.run(0, tid)
    scene.waking(5, 2, A, 0)
    scene.sleep(10, A)
    scene.waking(20, 1, A, 0)
    assert path(wakeline, resumed(scene, tmp_path), A, 10, 30) == ended_by("running", B)


def test_a_second_wakeup_leaves_runnable_time_alone(wakeline, tmp_path):
    scene = waiting()
    scene.wakeup(20, 1, A, 0)
    scene.wakeup(25, 1, A, 0)
    assert path(wakeline, resumed(scene, tmp_path), A, 10, 30) == ended_by("running", B)


def test_a_waker_that_ran_for_less_than_the_wait(wakeline, tmp_path):
    scene = waiting()
    scene.ring(17, C)
    scene.waking(20, 2, A, 0)
    found = path(wakeline, resumed(scene, tmp_path), A, 10, 20)
    assert found == [(10, 17, C, "timer"), (17, 20, C, "running")]


@either_form
def test_a_waker_that_was_asleep_since_before_the_trace(wakeline, tmp_path, form):
    scene = waiting()
    scene.waking(15, 1, D, 2)
    scene.run(15, D, cpu=2)
    scene.waking(20, 2, A, 0)
    found = path(wakeline, resumed(scene, tmp_path, form), A, 10, 20)
    assert found == [(10, 15, B, "running"), (15, 20, D, "running")]


def test_lost_events_make_a_wait_unknown(wakeline, tmp_path):
    scene = waiting()
    scene.lost(15, 0, 100)
    scene.waking(20, 1, A, 0)
    trace = resumed(scene, tmp_path)
    assert path(wakeline, trace, A, 10, 20) == [(10, 20, A, "unknown")]
    assert "lost 100 events" in wakeline("why", trace, "--thread", A).stderr


def test_a_reused_tid_is_another_thread(wakeline, tmp_path):
    scene = waiting()
    scene.spawn(11, D, by=B)
    scene.exit(13, 3)
    scene.sleep(13, D, "X")
    scene.spawn(16, D, by=B)
    scene.waking(20, 3, A, 0)
    trace = resumed(scene, tmp_path)
    assert path(wakeline, trace, A, 10, 20) == [(10, 16, B, "running"), (16, 20, D, "running")]
    first = wakeline.csv("why", trace, "--thread", f"{D}#1")
    assert [row for row in table(first, "tid", "state", "time_ns") if row[2]] == [(D, "running", 2)]


@pytest.mark.parametrize(
    "priorities, inverted",
    [({A: 10, B: 120, C: 50}, True), ({A: 60, B: 120, C: 50}, False), ({}, False)],
)
def test_priority_inversion(wakeline, tmp_path, priorities, inverted):
    """A waits for B, which C keeps from its CPU."""
    scene = waiting(priorities=priorities)
    scene.waking(12, 1, C)
    scene.switch(12, 1, C, "R+")
    scene.switch(18, 1, B, "S")
    scene.waking(20, 1, A, 0)
    trace = resumed(scene, tmp_path)
    found = path(wakeline, trace, A, 12, 18, **DETAILED)
    assert found == [(12, 18, B, "runnable", f"CPU 1 was held by C ({C})")]
    lines = [line for line in verdict(wakeline, trace).splitlines() if "inversion" in line]
    assert len(lines) == inverted
    for line in lines:
        assert "6.00 us" in line and line.index("A (") < line.index("B (") < line.index("C (")


@pytest.mark.parametrize("name, first_sleep", [("kworker/u8:1", "disk"), ("helper", "timer")])
def test_a_kworkers_other_jobs_do_not_explain_a_disk_wait(wakeline, tmp_path, name, first_sleep):
    scene = Scene({A: "A", B: name})
    scene.switch(0, 0, A)
    scene.switch(0, 1, B)
    scene.switch(5, 1, 0, "S")
    scene.switch(10, 0, 0, "D")
    with scene.softirq(50, 1, 1):
        scene.waking(50, 1, B)
    scene.switch(50, 1, B)
    scene.switch(52, 1, 0, "S")
    with scene.irq(60, 1, "nvme0q1"):
        scene.waking(60, 1, B)
    scene.switch(60, 1, B)
    scene.waking(62, 1, A, 0)
    scene.switch(62, 0, A)
    assert path(wakeline, scene.save(tmp_path), A, 10, 62) == [
        (10, 50, B, first_sleep),
        (50, 52, B, "running"),
        (52, 60, B, "disk"),
        (60, 62, B, "running"),
    ]


def test_the_ranking_needs_wakeups(wakeline, recorded):
    done = wakeline("why", recorded / "perf/chain-switch.data", status=1)
    assert "sched:sched_waking" in done.stderr and not done.stdout
