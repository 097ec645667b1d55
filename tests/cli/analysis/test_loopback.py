"""Local packets in a trace with scheduler events alone: their senders are inferred, or unknown."""

import random
from contextlib import nullcontext

import pytest
from findings_support import cells, first, near
from scene import US, A, B, C, D, Scene, segments
from script import HARDIRQ, NET_RX_SOFTIRQ, SOFTIRQ

NAMES = {A: "client", B: "server", C: "bystander", D: "batch"}
ROUNDS, THINKING, SERVICE = 40, 10_000, 30_000


def deliver(scene, time, tid, names_softirqs=False):
    """On CPU 0, on the time of whoever is there."""
    with scene.softirq(time, 0, NET_RX_SOFTIRQ) if names_softirqs else nullcontext():
        scene.waking(time, 0, tid, flags=SOFTIRQ)


def requests(
    tmp_path, rounds=ROUNDS, server_sleeps=False, begins_with_reply=False, names_softirqs=False,
    delay=0,
):
    """The client thinks on a timer, and then asks. Both share one CPU.

    On another, a bystander waits for `delay` in each round.
    """
    scene = Scene(NAMES, running={1: D} if delay else {})
    if begins_with_reply:
        scene.switch(0, 0, B)
        deliver(scene, 10, A)
        scene.switch(20, 0, A, "S")
        scene.switch(30, 0, 0, "S")
    for time in range(THINKING, rounds * (THINKING + SERVICE), THINKING + SERVICE):
        scene.waking(time, 0, A, flags=HARDIRQ)
        scene.switch(time, 0, A)
        deliver(scene, time + 50, B, names_softirqs)
        scene.switch(time + 60, 0, B, "S")
        if server_sleeps:
            scene.switch(time + 100, 0, 0, "S")
            scene.waking(time + SERVICE - 100, 0, B, flags=HARDIRQ)
            scene.switch(time + SERVICE - 100, 0, B)
        deliver(scene, time + SERVICE - 50, A, names_softirqs)
        scene.switch(time + SERVICE - 40, 0, A, "S")
        scene.switch(time + SERVICE, 0, 0, "S")
        if delay:
            scene.waking(time, 1, C, flags=HARDIRQ)
            scene.switch(time + delay, 1, C)
            scene.switch(time + delay + 100, 1, D, "S")
    return scene.write(tmp_path / "perf.data")


def time_of(wakeline, trace, tid, *options):
    """On the client's path."""
    rows = segments(wakeline, trace, A, *options)
    return sum(row["end_ns"] - row["start_ns"] for row in rows if row["tid"] == tid)


@pytest.mark.parametrize("names_softirqs", [False, True])
def test_a_path_goes_on_into_the_server(wakeline, tmp_path, names_softirqs):
    trace = requests(tmp_path, server_sleeps=True, names_softirqs=names_softirqs)
    assert time_of(wakeline, trace, B) == near(ROUNDS * SERVICE * US)
    assert "senders of local packets are inferred" in wakeline("why", trace).stdout


def test_a_busy_server_is_found_and_said_to_be_inferred(wakeline, tmp_path):
    trace = requests(tmp_path)
    assert cells(first(wakeline, trace), "cause", "comm", "waiters", "evidence", "blocking_ns") == (
        "work", "server", "client", "inferred", near(ROUNDS * SERVICE * US),
    )
    assert "while client probably waited" in wakeline("why", trace).stdout.split("\n")[0]


def test_the_inference_is_kept(wakeline, tmp_path):
    trace = requests(tmp_path)
    wakeline("graph", "--save", "saved.graph", trace)
    wakeline("export", "--to", "perfetto", "-o", "exported", trace)
    wakeline("graph", "--layer", "wakeup", "--cache", "always", trace)
    for source in ["saved.graph"], ["exported"], *[[trace, "--cache", "always"]] * 2:
        assert time_of(wakeline, source[0], B, *source[1:]) == near(ROUNDS * SERVICE * US)


def test_a_path_goes_through_the_ticks_of_a_broker(wakeline, tmp_path):
    """The client's request goes by way of the server to a worker, which sleeps on the job."""
    scene = Scene({**NAMES, C: "worker"})

    def ring(time, tid):
        scene.waking(time, 0, tid, flags=HARDIRQ)
        scene.switch(time, 0, tid)

    def pass_on(time, *tids):
        for step, tid in enumerate(tids, 1):
            deliver(scene, time + 20 * step, tid)
            scene.switch(time + 20 * step + 10, 0, tid, "S")
        scene.switch(time + 100, 0, 0, "S")

    for time in range(0, ROUNDS * (THINKING + SERVICE), THINKING + SERVICE):
        ring(time, A)
        pass_on(time, B, C)
        for tick in 9000, 18_000:
            ring(time + tick, B)
            scene.switch(time + tick + 10, 0, 0, "S")
        ring(time + SERVICE, C)
        pass_on(time + SERVICE, B, A)
    assert time_of(wakeline, scene.write(tmp_path / "perf.data"), C) == near(ROUNDS * SERVICE * US)


def test_a_few_requests_prove_nothing(wakeline, tmp_path):
    assert time_of(wakeline, requests(tmp_path, rounds=3), B) == 0


@pytest.mark.parametrize("begins_with_reply", [False, True])
def test_a_sleeping_server_is_neither_cleared_nor_blamed(wakeline, tmp_path, begins_with_reply):
    """It could as well be a client that paces itself."""
    trace = requests(tmp_path, server_sleeps=True, begins_with_reply=begins_with_reply)
    assert "a slow server's clients look like" in wakeline("why", trace).stdout.split("\n")[0]


@pytest.mark.parametrize("delay, opening", [(8000, "Little is seen"), (20_000, "1. bystander")])
def test_a_small_wait_for_a_cpu_does_not_lead_beside_such_waits(wakeline, tmp_path, delay, opening):
    trace = requests(tmp_path, server_sleeps=True, delay=delay)
    assert first(wakeline, trace)["cause"] == "cpu"
    assert wakeline("why", trace).stdout.startswith(opening)


@pytest.mark.parametrize("busy_share", [1, 0.8, 0.5, 0.1])
@pytest.mark.parametrize("seed", range(3))
def test_a_network_card_has_no_sender(wakeline, tmp_path, busy_share, seed):
    """Its packets come when they will, onto a CPU that a bystander has for part of the time."""
    scene, chance = Scene(NAMES), random.Random(seed)
    scene.switch(0, 1, A)
    scene.switch(1, 1, 0, "S")
    for time in range(1000, 2_000_000, 1000):
        tid = C if chance.random() < busy_share else 0
        if tid != scene.running[0]:
            if tid:
                scene.waking(time, 0, C, flags=HARDIRQ)
            scene.switch(time, 0, tid, "R" if tid else "S")
        if chance.random() < 0.1:
            scene.waking(time + 500, 0, A, 1, flags=SOFTIRQ)
            scene.switch(time + 510, 1, A)
            scene.switch(time + 600, 1, 0, "S")
    assert time_of(wakeline, scene.write(tmp_path / "perf.data"), C) == 0


def test_the_first_thread_that_a_burst_wakes_does_not_send_the_rest(wakeline, tmp_path):
    scene = Scene(NAMES)
    for time in range(0, ROUNDS * THINKING, THINKING):
        deliver(scene, time, C)
        scene.switch(time + 10, 0, C)
        deliver(scene, time + 50, A)
        scene.switch(time + 100, 0, A, "S")
        scene.switch(time + 200, 0, 0, "S")
    assert time_of(wakeline, scene.write(tmp_path / "perf.data"), C) == 0
