"""Interrupts' threads, interrupts inside a run, suspend, and the guesses of heuristics.c."""

import pytest
from scene import MS, US, A, B, C, D, Scene, limit, path, table
from script import BLOCK_SOFTIRQ, HARDIRQ, NET_RX_SOFTIRQ, SOFTIRQ, TIMER_SOFTIRQ
from support import DATA
from tracedat import Dat, format_text
from view_support import serving

HRTIMER_SOFTIRQ, SUSPEND = 8, 420
DETAILED = dict(columns=("tid", "state", "detail"))
either_form = pytest.mark.parametrize("form", ["perf", "text"])


def waiting(helper="C", state="S", **facts):
    """A sleeps from 10 on, while B runs on CPU 1. C, the helper, is asleep there."""
    scene = Scene({A: "A", B: "B", C: helper, D: "D"}, **facts)
    scene.run(0, A)
    scene.run(0, C, cpu=1)
    scene.switch(1, 1, B, "S")
    scene.sleep(10, A, state)
    return scene


def ended(scene, time, folder, form="perf", **options):
    scene.run(time + 10, A)
    scene.sleep(time + 20, A)
    return scene.save(folder, form, **options)


def complete_request(scene, time):
    scene.block_complete(time, 1, sector=64)
    scene.waking(time, 1, A, 0)


def receive_packet(scene, time):
    with scene.softirq(time, 1, NET_RX_SOFTIRQ):
        scene.net_receive(time, 1, packet=7)
        scene.waking(time, 1, A, 0)


def expire_timer(scene, time):
    with scene.softirq(time, 1, HRTIMER_SOFTIRQ):
        scene.enter(SOFTIRQ, time, 1, "hrtimer_expire_entry", hrtimer=0xC000, now=time)
        scene.waking(time, 1, A, 0)
        scene.hrtimer_exit(time, 1)


def run_timers(scene, time):
    with scene.softirq(time, 1, TIMER_SOFTIRQ):
        scene.waking(time, 1, A, 0)


HANDLERS = [
    ("irq/35-nvme0q2", complete_request, "disk"),
    ("irq/30-eth0", receive_packet, "network"),
    ("ksoftirqd/1", receive_packet, "network"),
    ("napi/eth0-65", receive_packet, "network"),
    ("ktimers/1", expire_timer, "timer"),
    ("ktimersoftd/1", run_timers, "timer"),
]


@pytest.mark.parametrize("helper, handle, state", HANDLERS)
@pytest.mark.parametrize("delay, starved", [(30, False), (300, False), (50_000, True)])
def test_an_interrupts_thread_is_followed_only_if_starved(
    wakeline, tmp_path, helper, handle, state, delay, starved
):
    scene, end = waiting(helper, priorities={A: 19, B: 39, C: 49}), 5000 + delay + 5
    scene.waking(5000, 1, C, flags=HARDIRQ)
    scene.switch(5000 + delay, 1, C)
    handle(scene, end)
    trace = ended(scene, end, tmp_path)
    late = [(10, 5000, A, state), (5000, end - 5, C, "runnable"), (end - 5, end, C, "running")]
    assert path(wakeline, trace, A, 10, end) == (late if starved else [(10, end, A, state)])
    text = wakeline("why", trace, "--thread", A).stdout
    assert ("Priority inversion for 50.0 ms" in text) == ("late in all" in text) == starved


@pytest.mark.parametrize("flags", [True, False])
@pytest.mark.parametrize("walk", ["wait", "last"])
def test_a_short_starvation_counts_in_a_short_wait(wakeline, tmp_path, flags, walk):
    scene = waiting("ktimers/1")
    scene.waking(500, 1, C)
    scene.switch(800, 1, C)
    expire_timer(scene, 800)
    trace = ended(scene, 800, tmp_path, "text", flags=flags)
    wakeline("graph", trace, "--save", tmp_path / "saved", "--layer", "path")
    for source in (trace, tmp_path / "saved"):
        assert path(wakeline, source, A, 10, 800, "--walk", walk) == [
            (10, 500, A, "timer"), (500, 800, C, "runnable"),
        ]


def test_the_viewer_names_a_starved_thread(wakeline, tmp_path):
    scene = waiting("irq/35-nvme0q2")
    scene.waking(500, 1, C, flags=HARDIRQ)
    scene.switch(8500, 1, C)
    complete_request(scene, 8500)
    with serving(wakeline, ended(scene, 8500, tmp_path)) as viewer:
        cause = viewer("interval", row=viewer.row(tid=A), time=100 * US)["interval"]["cause"]
    assert "disk" in cause and f"8.00 ms for irq/35-nvme0q2 ({C})" in cause


def test_a_softirq_waited_no_longer_than_since_its_last_pass(wakeline, tmp_path):
    scene = waiting("ksoftirqd/1")
    scene.waking(100, 1, C, flags=HARDIRQ)
    with scene.softirq(7000, 1, NET_RX_SOFTIRQ):
        pass
    scene.switch(9000, 1, C)
    receive_packet(scene, 9000)
    assert path(wakeline, ended(scene, 9000, tmp_path, "text"), A, 10, 9000) == [
        (10, 7000, A, "network"), (7000, 9000, C, "runnable"),
    ]


@pytest.mark.parametrize("flags", [True, False])
def test_a_hard_interrupt_owes_nothing_to_the_thread_that_it_lands_on(wakeline, tmp_path, flags):
    scene = waiting("ksoftirqd/1")
    scene.waking(100, 1, C, flags=HARDIRQ)
    scene.switch(9000, 1, C)
    with scene.softirq(9000, 1, NET_RX_SOFTIRQ):
        scene.hrtimer_entry(9000, 1)
        scene.waking(9000, 1, A, 0)
        scene.hrtimer_exit(9000, 1)
    trace = ended(scene, 9000, tmp_path, "text", flags=flags)
    assert path(wakeline, trace, A, 10, 9000) == [(10, 9000, A, "timer")]


def test_an_interrupts_thread_that_waits_for_a_lock_leads_to_its_holder(wakeline, tmp_path):
    scene = waiting("ktimers/1")
    scene.waking(100, 1, C)
    scene.switch(100, 1, C)
    scene.switch(100, 1, B, "D")
    scene.waking(5000, 1, C)
    scene.switch(5000, 1, C)
    run_timers(scene, 5000)
    assert path(wakeline, ended(scene, 5000, tmp_path, "text"), A, 10, 5000) == [
        (10, 100, A, "timer"), (100, 5000, B, "running"),
    ]


def preempt(scene, start, end):
    """D takes CPU 1 from a thread that is in a softirq."""
    thread = scene.running[1]
    scene.switch(start, 1, D, "R+")
    contexts, scene.contexts[1] = scene.contexts[1], []
    scene.switch(end, 1, thread, "S")
    scene.contexts[1] = contexts


@either_form
@pytest.mark.parametrize("helper", ["irq/30-eth0", "sender"])
@pytest.mark.parametrize("end", [140, 9000])
def test_a_preempted_softirq_goes_on(wakeline, tmp_path, form, helper, end):
    scene = waiting(helper)
    scene.waking(100, 1, C, flags=HARDIRQ)
    scene.switch(100, 1, C)
    scene.softirq_entry(100, 1, NET_RX_SOFTIRQ)
    scene.net_receive(100, 1, packet=7)
    preempt(scene, 100, end)
    scene.waking(end, 1, A, 0)
    scene.softirq_exit(end, 1, NET_RX_SOFTIRQ)
    held = f"CPU 1 was held by D ({D})"
    late = [(10, 100, A, "network", "eth0"), (100, end, C, "runnable", held)]
    found = path(wakeline, ended(scene, end, tmp_path, form), A, 10, end, **DETAILED)
    assert found == (late if end == 9000 else [(10, end, A, "network", "eth0")])


def test_a_softirq_whose_thread_sleeps_has_only_lost_its_exit(wakeline, tmp_path):
    scene = waiting()
    with scene.softirq(11, 1, NET_RX_SOFTIRQ):
        pass
    scene.softirq_entry(12, 1, NET_RX_SOFTIRQ)
    scene.switch(13, 1, 0, "S")
    scene.waking(14, 1, B)
    scene.switch(14, 1, B)
    scene.waking(20, 1, A, 0)
    trace = ended(scene, 20, tmp_path, "text", flags=False)
    assert path(wakeline, trace, A, 14, 20) == [(14, 20, B, "running")]


def waker_of(wakeline, trace, tid):
    rows = wakeline("graph", trace, "--layer", "wakeup", "--by", "thread").stdout.splitlines()
    (row,) = (row for row in rows if f"({tid})" in row)
    return row.split()[1]


@pytest.mark.parametrize(
    "helper, state, cpu, flags, waker",
    [
        ("ktimers/1", "S", 1, True, "[timer]"),
        ("ksoftirqd/1", "S", 1, True, "[other]"),
        ("irq/35-nvme0q2", "S", 1, False, "[disk]"),
        ("irq/24-gpio", "S", 2, False, "[other]"),
        ("irq/24-gpio", "S", 1, True, "B"),
        ("irq/24-gpio", "D", 1, False, "B"),
        ("ktimers/1", "D", 1, True, "B"),
        ("ksoftirqd/2", "S", 2, True, "B"),
        ("irqbalance", "S", 1, False, "B"),
        ("ktimers", "S", 1, False, "B"),
    ],
)
def test_who_wakes_an_interrupts_thread(wakeline, tmp_path, helper, state, cpu, flags, waker):
    scene = Scene({B: "B", C: helper})
    scene.run(0, C, cpu=cpu)
    scene.sleep(1, C, state)
    scene.run(2, B)
    scene.waking(5, 1, C, cpu)
    assert waker_of(wakeline, scene.save(tmp_path, "text", flags=flags), C) == waker


@pytest.mark.parametrize(
    "state, names",
    [
        ("disk", "nvme0q1 ahci[0000:00:1f.2] ata_piix sata_sil mmc0 virtio1-req.0 mpt3sas0-msix1"),
        ("timer", "arch_timer timer gptimer"),
        ("interrupt", "adc_data_ready nvmem dma-req gpio-request immcp usb-retimer virtio0-input"),
    ],
)
def test_what_a_handlers_name_tells(wakeline, tmp_path, state, names):
    for name in names.split():
        scene = waiting()
        with scene.irq(20, 1, name):
            scene.waking(20, 1, A, 0)
        found = path(wakeline, ended(scene, 20, tmp_path), A, 10, 20, **DETAILED)
        assert found == [(10, 20, A, state, name)]


@pytest.mark.parametrize(
    "sleep, issuer, gap, state",
    [
        ("S", "A", 300, "disk"),
        ("S", "A", 2000, "interrupt"),
        ("S", "writer", 300, "interrupt"),
        ("S", "writer", 5, "interrupt"),
        ("S", "kworker/1:1H", 5, "disk"),
        ("S", None, 5, "disk"),
        ("S", None, 300, "interrupt"),
        ("D", "writer", 5, "disk"),
        ("D", "writer", 300, "interrupt"),
        ("D", "jbd2/vda1-8", 300, "disk"),
        ("D", None, 300, "disk"),
    ],
)
def test_without_interrupt_events_a_completion_needs_a_tie_to_the_sleeper(
    wakeline, tmp_path, sleep, issuer, gap, state
):
    scene = Scene({A: "A", B: issuer or "B"})
    scene.run(0, A)
    scene.run(0, B)
    if issuer:
        scene.block_issue(5, 0 if issuer == "A" else 1, sector=64)
    scene.sleep(10, A, sleep)
    scene.contexts[0].append(HARDIRQ)
    scene.block_complete(100, 0, sector=64)
    scene.waking(100 + gap, 0, A)
    scene.contexts[0].pop()
    trace = ended(scene, 100 + gap, tmp_path)
    assert path(wakeline, trace, A, 10, 100 + gap) == [(10, 100 + gap, A, state)]


@pytest.mark.parametrize("sleep, state", [("S", "network"), ("D", "interrupt")])
def test_without_interrupt_events_a_packet_ends_no_uninterruptible_sleep(
    wakeline, tmp_path, sleep, state
):
    scene = waiting(state=sleep)
    scene.contexts[1].append(SOFTIRQ)
    scene.net_receive(15, 1, packet=7)
    scene.waking(20, 1, A, 0)
    assert path(wakeline, ended(scene, 20, tmp_path), A, 10, 20) == [(10, 20, A, state)]


def interrupted_run(name):
    scene = Scene({A: name})
    scene.run(0, A)
    scene.softirq_entry(10, 0, NET_RX_SOFTIRQ)
    scene.irq_entry(20, 0, 24, "eth0")
    scene.irq_exit(25, 0, 24)
    scene.softirq_exit(40, 0, NET_RX_SOFTIRQ)
    scene.irq_entry(60, 0, 24, "i8042")
    scene.irq_exit(65, 0, 24)
    scene.irq_entry(70, 1, 24, "elsewhere")
    scene.irq_exit(80, 1, 24)
    scene.sleep(100, A)
    return scene


@either_form
def test_interrupts_are_not_the_threads_own_work(wakeline, tmp_path, form):
    trace = interrupted_run("A").save(tmp_path, form)
    assert path(wakeline, trace, A, 0, 100, columns=("state", "detail")) == [
        (0, 10, "running", ""), (10, 40, "interrupted", "NET_RX softirq"),
        (40, 60, "running", ""), (60, 65, "interrupted", "i8042"), (65, 100, "running", ""),
    ]
    assert path(wakeline, trace, A, 30, 50) == [(30, 40, A, "interrupted"), (40, 50, A, "running")]
    verdict = wakeline("why", trace, "--thread", A).stdout.splitlines()[0]
    assert "ran for 65.0 us" in verdict and "35.0 us (35%) it was losing its CPU" in verdict


def test_a_softirq_is_the_own_work_of_its_thread(wakeline, tmp_path):
    trace = interrupted_run("ksoftirqd/0").save(tmp_path)
    assert [row[:2] for row in path(wakeline, trace, A, 0, 100) if row[3] != "running"] == [
        (20, 25), (60, 65),
    ]


def test_a_wakers_interrupts_are_on_the_path_and_in_a_saved_graph(wakeline, tmp_path):
    scene = waiting()
    scene.softirq_entry(12, 1, BLOCK_SOFTIRQ)
    scene.softirq_exit(16, 1, BLOCK_SOFTIRQ)
    scene.waking(20, 1, A, 0)
    wakeline("graph", ended(scene, 20, tmp_path), "--save", tmp_path / "saved", "--layer", "path")
    assert path(wakeline, tmp_path / "saved", A, 10, 20) == [
        (10, 12, B, "running"), (12, 16, B, "interrupted"), (16, 20, B, "running"),
    ]


def with_stages(scene, folder, *stages):
    """Adds (time, text) of suspend_resume events, in B on CPU 1, to a scene's text."""
    lines = scene.text().splitlines()[1:]
    lines += [
        f"B-{B} [001] d.... 100.{time:06}: suspend_resume: {text}" for time, text in stages
    ]
    lines.sort(key=lambda line: float(line.partition(":")[0].split()[-1]))
    (folder / "suspend.txt").write_text("\n".join(["# tracer: nop", *lines, ""]))
    return folder / "suspend.txt"


def times(wakeline, trace, tid):
    rows = [row for row in wakeline.csv("latency", trace, "--intervals") if row["tid"] == tid]
    return table(rows, "state", "duration_ns")


@pytest.mark.parametrize("action", ["machine_suspend[3]", "timekeeping_freeze[1]"])
def test_no_thread_works_or_waits_during_a_suspend(wakeline, tmp_path, action):
    scene = waiting(state="D")
    scene.waking(50, 1, C)
    scene.waking(9100, 1, A, 0)
    scene.switch(9200, 1, C, "S")
    scene.run(9200, A)
    trace = with_stages(
        scene, tmp_path, (100, f"{action} begin"), (110, "acpi_suspend[3] begin"),
        (8990, "acpi_suspend[3] end"), (9000, f"{action} end"),
    )
    assert path(wakeline, trace, B, 50, 9200) == [
        (50, 100, B, "running"), (100, 9000, B, "suspended"), (9000, 9200, B, "running"),
    ]
    assert path(wakeline, trace, A, 100, 9100) == [
        (100, 9000, A, "suspended"), (9000, 9100, B, "running"),
    ]
    assert times(wakeline, trace, B)[-3:] == [("running", 99), ("sleeping", 8900), ("running", 200)]
    assert times(wakeline, trace, C)[-3:] == [
        ("runnable", 50), ("sleeping", 8900), ("runnable", 200),
    ]
    assert ("sleeping", 8900) in times(wakeline, trace, A)
    assert "suspended for 8.90 ms" in wakeline("latency", trace).stderr
    rule = "--rule", r"sched_waking(pid=(.*)).match(sched_switch(next_pid=\1))"
    assert "suspended for 8.90 ms" in wakeline("why", trace, "--thread", B, *rule).stderr
    assert "machine was suspended" in wakeline("why", trace, "--thread", B).stdout.splitlines()[0]


def test_a_sleep_keeps_its_waker_on_both_sides_of_a_suspend(wakeline, tmp_path):
    scene = waiting()
    scene.ring(9100, A)
    stages = (100, "machine_suspend[3] begin"), (9000, "machine_suspend[3] end")
    assert path(wakeline, with_stages(scene, tmp_path, *stages), A, 10, 9100) == [
        (10, 100, A, "timer"), (100, 9000, A, "suspended"), (9000, 9100, A, "timer"),
    ]


@pytest.mark.parametrize("action, switches", [("dpm_suspend[2]", 0), ("machine_suspend[1]", 1)])
def test_a_stage_in_which_threads_can_run_is_no_suspend(wakeline, tmp_path, action, switches):
    scene = waiting()
    if switches:
        scene.ring(5000, A)
    scene.sleep(9200, B)
    trace = with_stages(scene, tmp_path, (100, f"{action} begin"), (9000, f"{action} end"))
    assert path(wakeline, trace, B, 50, 9200) == [(50, 9200, B, "running")]


@pytest.mark.parametrize(
    "name, length, suspended",
    [("machine_suspend", 50, True), ("sync_filesystems", 2000, False), (None, 2000, True),
     (None, 50, False)],
)
def test_a_suspend_in_a_binary_trace(wakeline, tmp_path, name, length, suspended):
    fields = [("const char * action", 8), ("int val", 4), ("bool start", 1)]
    text = format_text("suspend_resume", SUSPEND, fields).replace(b'"suspend_resume"', b'"%s[%u]"')
    dat = Dat(printk=f'0x1234 : "{name}"\n'.encode() if name else b"", more_formats=[text])

    def stage(start):
        return dat.event(0, SUSPEND, A, dat.pack("LiB", 0x1234, 3, start))

    dat.buffers[""] = [[
        dat.page(1000 * MS, dat.switch(0, 0, A, state=0)),
        dat.page(1005 * MS, stage(True)),
        dat.page((1005 + length) * MS, stage(False), dat.switch(5 * MS, A, 0)),
    ]]
    rows = wakeline.csv("why", dat.write(tmp_path / "trace.dat"), "--thread", A)
    expected = {"running": 10, "suspended": length} if suspended else {"running": 10 + length}
    assert {row["state"]: row["time_ns"] / MS for row in rows} == expected


@pytest.mark.parametrize("flags", [True, False])
def test_the_first_sentence_says_that_a_waker_is_uncertain(wakeline, tmp_path, flags):
    scene = waiting()
    scene.waking(500, 1, A, 0)
    trace = ended(scene, 500, tmp_path, "text", flags=flags)
    first = wakeline("why", trace, "--thread", A, *limit(0, 520)).stdout.partition("It ran")[0]
    assert ("uncertain" in first) != flags


def test_a_recording_of_a_starved_disk_interrupt(wakeline):
    """The times are those of `perf script`: the reader sleeps, and irq/35 gets the CPU."""
    rows = wakeline.csv("why", DATA / "rt-starved.data.zst", "--thread", "reader")
    assert (rows[0]["comm"], rows[0]["state"]) == ("irq/35-nvme0q2", "runnable")
    assert rows[0]["time_ns"] == pytest.approx((35_519_205 - 35_250_949) * US, abs=US)
    assert "hog" in rows[0]["detail"]
