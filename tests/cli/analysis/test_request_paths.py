"""Where a request's time goes, and the heavy tails among the findings."""

import pytest
from scene import US, A, B, C, D, E, table
from tcp_scene import CLIENT, SERVER, Connection, TcpScene
from view_support import serving


def slowest(wakeline, scene, span="tcp:80"):
    """The rows of the slowest request that have any time: (comm, state, cause, serving, time)."""
    rows = wakeline.csv("why", scene.save(wakeline.folder), "--span", span, "--slowest", "1")
    rows = table(rows, "comm", "state", "cause", "serving", "slow_ns")
    return {row for row in rows if row[-1]}


def test_an_event_loop_is_charged_only_for_the_requests_own_work(wakeline):
    scene = TcpScene().start([A, C], [B])
    own, other = Connection((40000, 80)), Connection((40001, 80))
    scene.ask(100, C, other, wakes=B)
    scene.ask(200, A, own)
    # The client's event loop ticks meanwhile.
    scene.ring(450, A)
    scene.sleep(451, A)
    scene.answer(700, B, other, wakes=C)
    scene.answer(900, B, own, wakes=A)
    assert slowest(wakeline, scene) == {
        ("B", "running", "queue", "C", 500),
        ("B", "running", "work", None, 200),
    }
    verdict = wakeline("why", "scene.data", "--span", "tcp:80", "--slowest", "1").stdout
    assert "queued while B (12) served C (13)" in verdict
    # The viewer, too, asks for a span's path by its thread and its times.
    alone = verdict.split("alone, put ")[1].split()[:4]
    rows = table(wakeline.csv("why", "scene.data", *alone), "comm", "cause", "time_ns")
    assert rows[:2] == [("B", "queue", 500), ("B", "work", 200)]
    (span,) = (row for row in wakeline.csv("spans", "scene.data") if row["tid"] == A)
    with serving(wakeline, "scene.data") as viewer:
        assert "spans" in viewer.trace["reports"]
        times = {f"path_{end}": span[f"{end}_ns"] - viewer.origin for end in ("start", "end")}
        path = viewer("path", thread=viewer.row(tid=A), width=100, **viewer.whole, **times)
        first = path["threads"][0]
        assert (first["id"], round(first["time"] / US)) == (viewer.row(tid=B), 700)


def test_a_client_ahead_that_is_not_traced_goes_by_its_address(wakeline):
    scene = TcpScene().start([], [B])
    own, other = (Connection((40000, 80), (f"10.0.0.{n}", "10.0.0.1")) for n in (2, 3))
    scene.arrive(100, other, SERVER, 30, wakes=B)
    scene.arrive(200, own, SERVER, 30)
    for time, connection in ((700, other), (900, own)):
        scene.emit(time, B, connection, SERVER, 7)
        scene.arrive(time + 50, connection, SERVER, 0)
    assert slowest(wakeline, scene) == {
        ("B", "running", "queue", "10.0.0.3:40000", 500),
        ("B", "running", "work", None, 200),
    }


def test_a_proxys_request_leads_to_its_own_backend(wakeline):
    scene = TcpScene().start([A, E], [B, C, D])
    own, other = Connection((40000, 80)), Connection((40001, 80))
    slow, quick = Connection((40002, 81)), Connection((40003, 82))
    scene.ask(100, A, own, wakes=B)
    scene.ask(110, B, slow, wakes=C)
    # Another request passes through the proxy meanwhile, and wakes it twice.
    scene.ask(300, E, other, wakes=B)
    scene.ask(310, B, quick, wakes=D)
    scene.answer(500, D, quick, wakes=B)
    scene.answer(510, B, other, wakes=E)
    scene.sleep(510, B)
    scene.answer(900, C, slow, wakes=B)
    scene.answer(920, B, own, wakes=A)
    assert slowest(wakeline, scene) == {
        ("C", "running", "work", None, 790),
        ("B", "running", "work", None, 30),
    }


@pytest.mark.parametrize("replier", [B, C])
def test_a_hand_off_to_a_worker(wakeline, replier):
    scene = TcpScene().start([A, E], [B, C])
    own, other = Connection((40000, 80)), Connection((40001, 80))
    scene.ask(100, A, own, wakes=B)
    scene.wake_up(110, C, by=B)
    scene.sleep(110, B)
    scene.ask(300, E, other, wakes=B)
    scene.answer(310, B, other, wakes=E)
    scene.sleep(310, B)
    if replier == B:
        scene.wake_up(900, B, by=C)
    scene.answer(900, replier, own, wakes=A)
    assert slowest(wakeline, scene) == {
        ("C", "running", "work", None, 790),
        ("B", "running", "work", None, 10),
    }


def test_a_batch_of_replies_is_charged_to_its_heavy_job(wakeline):
    scene = TcpScene().start([A, C], [B])
    light, heavy = Connection((40000, 80)), Connection((40001, 80))
    for time in range(100, 1100, 50):
        scene.ask(time, A, light, wakes=B)
        scene.answer(time + 10, B, light, wakes=A)
        scene.sleep(time + 10, B)
    scene.ask(2000, A, light, wakes=B)
    scene.ask(2001, C, heavy)
    scene.answer(9000, B, light, wakes=A)
    scene.answer(9000, B, heavy, wakes=C)
    assert slowest(wakeline, scene) == {("B", "running", "queue", "C", 7000)}


@pytest.mark.parametrize("job, is_heavy", [(30_000, True), (400, False)])
def test_a_heavy_tail_is_a_finding(wakeline, job, is_heavy):
    scene = TcpScene().start([A, C], [B])
    light, heavy = Connection((40000, 80)), Connection((40001, 81))
    for i in range(1, 121):
        time, delay = 100_000 * i, 0 if i % 40 else job
        if delay:
            scene.ask(time - 1, C, heavy, wakes=B)
        scene.transmit(time, A, light, CLIENT, 30, wakes=None if delay else B)
        scene.sleep(time, A)
        if delay:
            scene.answer(time + delay, B, heavy, wakes=C)
        scene.answer(time + delay + 100, B, light, wakes=A)
        scene.sleep(time + delay + 100, B)
    trace = scene.save(wakeline.folder)
    tails = [row for row in wakeline.csv("why", trace) if row["on"] == "tcp:80"]
    expected = [("B", "queue", "A", "C", 2 * job)] * is_heavy
    assert table(tails, "comm", "cause", "waiters", "serving", "blocking_ns") == expected
    assert ("tcp:80 has a heavy tail" in wakeline("why", trace).stdout) == is_heavy


def test_a_tail_within_one_process_names_no_waiters(wakeline):
    scene, connection = TcpScene(pids={B: A}).start([A], [B]), Connection((40000, 80))
    for i in range(1, 121):
        scene.ask(100_000 * i, A, connection, wakes=B)
        scene.answer(100_000 * i + (200 if i % 40 else 50_000), B, connection, wakes=A)
        scene.sleep(100_000 * i + (200 if i % 40 else 50_000), B)
    rows = wakeline.csv("why", scene.save(wakeline.folder))
    assert [row["waiters"] for row in rows if row["on"] == "tcp:80"] == [None]


@pytest.mark.parametrize("stall, is_heavy", [(50_000, True), (15_000, False)])
def test_a_tail_that_is_too_rare_for_p99(wakeline, stall, is_heavy):
    scene, connection = TcpScene().start([A], [B]), Connection((40000, 80))
    time = 10
    for i in range(1000):
        scene.ask(time, A, connection, wakes=B)
        time += 200 if i % 250 else stall
        scene.answer(time, B, connection, wakes=A)
        scene.sleep(time, B)
        time += 10
    verdict = wakeline("why", scene.save(wakeline.folder)).stdout
    assert ("heavy tail" in verdict) == ("p50 is 200.0 us and p99.9 is 50.0 ms" in verdict)
    assert ("heavy tail" in verdict) == is_heavy


def test_a_queues_server_that_waits_for_a_thread_is_said_to(wakeline):
    scene = TcpScene().start([A, C], [B, D])
    own, other = Connection((40000, 80)), Connection((40001, 81))
    scene.ask(100, C, other, wakes=B)
    scene.wake_up(110, D, by=B)
    scene.sleep(110, B)
    scene.ask(200, A, own)
    scene.wake_up(900, B, by=D)
    scene.answer(910, B, other, wakes=C)
    scene.answer(920, B, own, wakes=A)
    verdict = wakeline("why", scene.save(wakeline.folder), "--span", "tcp:80").stdout
    assert "served C (13). The server was waiting for D (14) for 99%" in verdict


def test_every_form_of_why_shares_one_cached_graph(wakeline):
    scene, connection = TcpScene().start([A], [B]), Connection((40000, 80))
    scene.ask(100, A, connection, wakes=B)
    scene.answer(900, B, connection, wakes=A)
    trace = scene.save(wakeline.folder)
    thread = "--thread", str(A)
    for form in ((), thread, ("--span", "tcp:80"), (*thread, "--gains"), ("--folded",)):
        fresh = wakeline("why", trace, *form, "--cache", "never").stdout
        cached = wakeline("why", trace, *form, "--cache", "always").stdout
        assert cached.replace("always", "never") == fresh
    assert [row["layer"] for row in wakeline.csv("cache")].count("path") == 1


def test_the_chains_tail_is_the_stores_reports(wakeline, recorded):
    traces = [recorded / f"requests/chain-{host}.data" for host in ("front", "back")]
    row = wakeline.csv("why", *traces, "--span", "tcp:8080")[0]
    assert (row["host"], row["comm"], row["serving"]) == ("back", "store", "reporter")
    assert row["cause"] == "queue" and row["share_pct"] > 60


def test_postgresqls_tail_is_the_sleep_of_the_rows_holder(wakeline, recorded):
    trace = recorded / "requests/postgres.data"
    options = "--span", "tcp:5432", "--limit-to-tasks", "pgbench", "--slowest", "4", "--by", "comm"
    (row,) = (row for row in wakeline.csv("why", trace, *options) if row["state"] == "timer")
    # By pgbench's log, the four slowest are each client's first update, and one held up in each.
    assert (row["comm"], row["slow_ns"]) == ("postgres", pytest.approx(2 * 200e6 / 4, rel=0.05))


def test_requests_that_all_overlap_keep_their_own_replies(wakeline):
    scene = TcpScene().start([A, B])
    connections = [Connection((40000 + i, 80)) for i in range(1500)]
    for i, connection in enumerate(connections):
        scene.transmit(10 + i, A, connection, CLIENT, 30)
    for i, connection in enumerate(reversed(connections)):
        scene.answer(2000 + i, B, connection, wakes=None)
    rows = wakeline.csv("spans", scene.save(wakeline.folder))
    assert table(rows, "key", "duration_ns") == [
        (f"127.0.0.1:{40000 + i}", 3489 - 2 * i) for i in range(1500)
    ]
    assert sum(row[-1] for row in slowest(wakeline, scene)) == 3489


def test_spans_that_overlap_much_are_sampled(wakeline):
    scene = TcpScene().start([A])
    for i in range(4000):
        scene.tracepoint(10 + 10 * i, 0, "post", id=i)
        scene.sleep(11 + 10 * i, A)
        scene.ring(15 + 10 * i, A)
    for i in range(4000):
        scene.tracepoint(40_020 + i, 0, "fetch", id=i)
    options = "--rule", r"span s: post(id=(.*)).match(fetch(id=\1))", "--span", "s"
    verdict = wakeline("why", scene.save(wakeline.folder), *options, "--slowest", "50%").stdout
    # Span i takes 40,010 - 9 i microseconds, so the first 2,000 take 31.0 ms on average.
    assert "The 2000 slowest of 4000 's' spans took 31.0 ms" in verdict
    assert "of them, which took 31.0 ms" in verdict


@pytest.mark.parametrize(
    "clients, service, is_queue",
    [(3, 9500, True), (1, 9500, False), (3, 6000, False)],
    ids=["one connection for three", "no backlog", "the connection has time to spare"],
)
def test_requests_that_queue_inside_a_proxy(wakeline, clients, service, is_queue):
    """Every 10 ms, B passes a request on to A, from one of the connections of C's event loop."""
    fronts = [Connection((40000 + number, 6432)) for number in range(clients)]
    scene, back = TcpScene().start([B, C], [A]), Connection((50000, 5432))
    for number, front in enumerate(fronts):
        scene.transmit(10 + number, C, front, CLIENT, 30)
    scene.sleep(20, C)
    for turn in range(90):
        time, front = 100 + 10_000 * turn, fronts[turn % clients]
        scene.ask(time, B, back, wakes=A)
        scene.answer(time + service, A, back, wakes=B)
        scene.sleep(time + service + 1, A)
        scene.answer(time + service + 50, B, front, wakes=C)
        scene.ask(time + service + 100, C, front)
    text = " ".join(wakeline("why", scene.save(wakeline.folder)).stdout.split())
    assert text.startswith("1. A (")
    assert (f"queued at B ({B}), which passes on only 1 at a time" in text) == is_queue
    assert not is_queue or "on tcp:6432, but 1.0 on tcp:5432" in text
