"""Plain `why` on memory, disks and the network."""

import re

import pytest
from findings_support import causes, cells, findings, first, near, sampled
from programs import (
    MS,
    SECOND,
    Program,
    Sleep,
    forever,
    fsync,
)
from recording import Recording
from scene import US, ZERO, A, B, Scene
from script import BLOCK_SOFTIRQ


@pytest.mark.parametrize(
    "kernel, on_disk",
    [
        ("schedule_timeout mem_cgroup_handle_over_high exit_to_user_mode_prepare", False),
        ("reclaim_throttle shrink_node try_to_free_pages handle_mm_fault", False),
        ("io_schedule folio_wait_bit_common filemap_fault handle_mm_fault", True),
        ("io_schedule folio_wait_bit_common do_swap_page handle_mm_fault", True),
    ],
)
def test_sleeps_for_memory(wakeline, tmp_path, kernel, on_disk):
    program = Program(cgroups={A: "/mem"})
    sleep = Sleep(f"{kernel} | fill main", timeout=20 * MS, state="D", on_disk=on_disk)
    program.start("app", forever(MS, sleep))
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "on", "in", "evidence") == ("memory", "/mem", "fill", "seen")
    assert row["blocking_ns"] == near(program.slept_in("fill"))


def test_reclaim_on_the_cpu_shows_in_samples(wakeline, tmp_path):
    program = Program()
    reclaim = "shrink_node try_to_free_pages handle_mm_fault | fill main"
    program.start("app", sampled(program, reclaim, reclaim, reclaim, "| fill main"))
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "blocking_ns") == ("memory", near(750 * MS * US, 0.03))


@pytest.mark.parametrize(
    "cgroup, length, cause",
    [("/mem", 400 * MS, "memory"), ("/", 400 * MS, "unknown"), ("/mem", 200 * MS, "unknown")],
)
def test_without_stacks_only_long_penalties_in_a_cgroup_are_memory_high(
    wakeline, tmp_path, cgroup, length, cause
):
    program = Program(cgroups={A: cgroup}, stacks=False, snapshot=False)
    program.start("app", forever(MS, Sleep(timeout=length, state="D")))
    row = first(wakeline, program.play(tmp_path))
    assert row["cause"] == cause and (cause == "unknown" or row["evidence"] == "inferred")


def test_a_read_from_the_disk_is_no_fault(wakeline, tmp_path):
    program = Program()
    stack = "io_schedule folio_wait_bit_common filemap_read __x64_sys_read | load main"
    program.start("app", forever(MS, Sleep(stack, timeout=20 * MS, state="D", on_disk=True)))
    [row] = findings(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "on", "in") == ("disk", "sda", "load")
    assert row["blocking_ns"] == near(program.slept_in("load"))


@pytest.mark.parametrize("busy, cause", [(1, "disk"), (700, "work")])
def test_a_journal_passes_the_disks_wait_on_unless_it_is_slow_itself(
    wakeline, tmp_path, busy, cause
):
    scene = Recording({A: "app", B: "jbd2/sda1-8"}, stacks=False)
    scene.run(0, A)
    scene.run(0, B)
    scene.block_issue(1, 1, sector=8)
    scene.sleep(1, B, "D")
    scene.sleep(1, A, "D")
    with scene.softirq((900 - busy) * MS, 1, BLOCK_SOFTIRQ):
        scene.block_complete((900 - busy) * MS, 1, sector=8)
        scene.waking((900 - busy) * MS, 1, B)
    scene.run((900 - busy) * MS, B)
    scene.wake_up(900 * MS, A, by=B)
    row = first(wakeline, scene.close(SECOND, tmp_path))
    assert cells(row, "cause", "blocking_ns") == (cause, near(max(busy, 900 - busy) * MS * US))


@pytest.mark.parametrize("delay, cause", [(MS, "disk"), (200 * MS, "unknown")])
def test_an_endless_sleep_is_the_disks_if_it_follows_a_request(wakeline, tmp_path, delay, cause):
    scene = Recording({A: "app"}, stacks=False)
    scene.run(0, A)
    scene.block_issue(1, 0, sector=8)
    scene.sleep(delay, A, "D")
    row = first(wakeline, scene.close(SECOND, tmp_path))
    assert cells(row, "cause", "open") == (cause, "true")
    assert row["blocking_ns"] == near((SECOND - delay) * US)


@pytest.mark.parametrize("name, counts", [("perf", False), ("trace-cmd", False), ("perform", True)])
def test_the_tracers_own_waits_do_not_count(wakeline, tmp_path, name, counts):
    program = Program()
    program.start(name, forever(MS, fsync(30 * MS)))
    assert causes(wakeline, program.play(tmp_path)) == ({"disk"} if counts else set())


@pytest.mark.parametrize("call, expected", [("sendto", {"network"}), ("accept4", set())])
def test_the_network_holds_up_a_sender_but_no_listener(wakeline, tmp_path, call, expected):
    scene = Recording({A: "app"})
    scene.run(0, A)
    for start in range(1, SECOND - 50 * MS, 50 * MS):
        scene.sleep(start, A, stack=f"wait_woken __x64_sys_{call} | talk main")
        scene.deliver(start + 49 * MS, A, packet=start, device="eth0")
    assert causes(wakeline, scene.close(SECOND, tmp_path)) == expected


@pytest.mark.parametrize(
    "port, size, expected",
    [(5432, 200, {"network"}), (40000, 200, set()), (5432, 66, set())],
    ids=["client", "server", "subscriber"],
)
def test_the_network_holds_up_one_that_asked_a_servers_port(
    wakeline, tmp_path, port, size, expected
):
    """Before each sleep it sends a packet. One of 66 bytes only acknowledges."""
    scene = Scene()
    scene.run(0, A)
    for start in range(1, SECOND, 50 * MS):
        scene.net_send(start, 0, packet=start).fields["len"] = size
        scene.sleep(start, A)
        scene.deliver(start + 49 * MS, A, packet=start + 1, device="eth0")
    probe = f"tcp_probe: src=10.0.0.1:50000 dest=10.0.0.2:{port} mark=0x0 data_len=100"
    trace = tmp_path / "scene.txt"
    trace.write_text(re.sub("(.*)netif_receive_skb.*", rf"\g<0>\n\1{probe}", scene.text()))
    assert causes(wakeline, trace) == expected


@pytest.mark.parametrize(
    "cgroup, reached, on",
    [("/batch/job", 900 * MS, "/batch"), ("/batch", 100 * MS, "sda"), ("/web", 900 * MS, "sda")],
)
def test_an_io_max_is_blamed_if_it_was_reached_for_long_enough(
    wakeline, tmp_path, cgroup, reached, on
):
    program = Program(cgroups={A: cgroup})
    program.snapshot_lines.append(f"io-limit /batch wiops 20 {reached * US}")
    program.start("logger", forever(MS, fsync(49 * MS)))
    trace = program.play(tmp_path)
    row = first(wakeline, trace)
    assert cells(row, "cause", "on") == ("disk", on)
    assert row["blocking_ns"] == near(program.slept_in("commit"))
    words = "probably by /batch's io.max (wiops=20)"
    assert (words in wakeline("why", trace).stdout) == (on == "/batch")


@pytest.mark.parametrize(
    "limits, on",
    [({"rbps": 900}, "the disk sda"), ({"rbps": 900, "wiops": 800}, "io.max (wiops=20)")],
)
def test_a_limit_on_reading_holds_no_writer_back(wakeline, tmp_path, limits, on):
    program = Program(cgroups={A: "/batch"})
    for key, reached in limits.items():
        program.snapshot_lines.append(f"io-limit /batch {key} 20 {reached * MS * US}")
    program.start("logger", forever(MS, fsync(49 * MS)))
    assert on in wakeline("why", program.play(tmp_path)).stdout.splitlines()[0]


def memory_limits(high_events, max_events):
    """/app has a memory.high of 16 MiB and a memory.max of 32."""
    limits = f"-1 -1 {16 << 20} {32 << 20}"
    return f"cgroup /app {limits} 1 {2 * ZERO} 0 0 0 0 {high_events} {max_events} 0"


@pytest.mark.parametrize(
    "events, limit",
    [
        ((900, 0), " at /app's memory.high (16 MiB)"),
        ((900, 40), " at /app's memory.max (32 MiB)"),
        ((0, 0), ""),
    ],
)
def test_major_faults_name_the_limit_that_was_reached(wakeline, tmp_path, events, limit):
    program = Program(cgroups={A: "/app/cache"})
    program.snapshot_lines.append(memory_limits(*events))
    stack = "io_schedule filemap_fault handle_mm_fault | fill main"
    program.start("app", forever(MS, Sleep(stack, timeout=20 * MS, state="D", on_disk=True)))
    assert f"major page faults{limit}, in fill" in wakeline("why", program.play(tmp_path)).stdout


@pytest.mark.parametrize(
    "holder, function, cause",
    [
        ("kworker/0:2", "reclaim_high mem_cgroup_handle_over_high", "memory"),
        ("kworker/0:2", "exit_to_user_mode_prepare", "cpu"),
        ("hog", "reclaim_high mem_cgroup_handle_over_high", "cpu"),
    ],
)
def test_giving_way_to_the_kernel_in_reclaim_is_part_of_it(
    wakeline, tmp_path, holder, function, cause
):
    scene = Recording({A: "app", B: holder}, cgroups={A: "/app"})
    scene.snapshot_lines.append(memory_limits(900, 0))
    scene.run(0, A)
    for start in range(100, 100 * MS, 100):
        scene.waking(start, 0, B)
        scene.switch(start, 0, B).fields["callchain"] = scene.callchain(
            f"__schedule {function} | fill main"
        )
        scene.switch(start + 40, 0, A, "S")
    row = first(wakeline, scene.close(100 * MS, tmp_path))
    assert cells(row, "cause", "blocking_ns") == (cause, near(999 * 40 * US))
    assert cause == "cpu" or cells(row, "on_kind", "in") == ("memory.high", "fill")
