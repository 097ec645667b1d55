"""Finding the requests on TCP connections: in scripted scenes, and beside programs' own logs."""

import random

import pytest
from scene import US, ZERO, A, B, C
from tcp_scene import (
    CLIENT,
    CLOSE_WAIT,
    ESTABLISHED,
    FIN_WAIT1,
    SERVER,
    SYN_RECV,
    SYN_SENT,
    Connection,
    TcpScene,
)

ADDRESSES = {"ipv4": ("10.0.0.2", "10.0.0.1"), "ipv6": ("fd00::2", "fd00::1")}
UNPAIRED = "requests cannot be paired with replies"


def spans(wakeline, scene, *options):
    rows = wakeline.csv("spans", scene.save(wakeline.folder), *options)
    return [
        (row["span"], row["tid"], (row["start_ns"] - ZERO) // US, (row["end_ns"] - ZERO) // US)
        for row in rows
    ]


def exchange(scene, time, connection, took, asks=(30,), answers=(7,)):
    """A asks B, in writes that are a microsecond apart."""
    for i, size in enumerate(asks):
        scene.transmit(time + i, A, connection, CLIENT, size, wakes=None if i else B)
    scene.sleep(time + len(asks), A)
    for i, size in enumerate(answers, 1 - len(answers)):
        scene.answer(time + took + i, B, connection, wakes=None if i else A, size=size)
    scene.sleep(time + took, B)


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
@pytest.mark.parametrize(
    "asks, answers",
    [((30,), (7,)), ((200, 40), (110, 2)), ((65000, 65000, 9), (32768,) * 5), ((100,) * 3, (7,))],
)
def test_a_local_request_runs_from_its_first_byte_to_its_replys_last(
    wakeline, address, asks, answers
):
    scene, connection = TcpScene().start([A], [B]), Connection((40000, 80), (address, address))
    chance = random.Random(1)
    times = [(1000 * i, chance.randrange(20, 900)) for i in range(1, 21)]
    for time, took in times:
        exchange(scene, time, connection, took, asks, answers)
    assert spans(wakeline, scene) == [("tcp:80", A, time, time + took) for time, took in times]
    key = "127.0.0.1:40000" if "." in address else "[::1]:40000"
    assert {row["key"] for row in wakeline.csv("spans", "scene.data")} == {key}


def test_a_span_ends_when_the_client_runs_or_is_seen_to_read(wakeline):
    scene, connection = TcpScene().start([A], [B]), Connection((40000, 80))
    for time, with_calls in ((100, False), (200, True)):
        if with_calls:
            scene.tracepoint(time, 0, "sys_enter", id=1, arg0=5)
        scene.transmit(time, A, connection, CLIENT, 30, wakes=B)
        scene.tracepoint(time, 0, "sys_exit", id=1, ret=30)
        scene.sleep(time, A)
        scene.answer(time + 10, B, connection, wakes=A)
        scene.sleep(time + 10, B)
        for delay, descriptor in ((20, 6), (30, 5)):
            scene.tracepoint(time + delay, 0, "sys_enter", id=0, arg0=descriptor)
            scene.tracepoint(time + delay, 0, "sys_exit", id=0, ret=7)
    assert spans(wakeline, scene) == [("tcp:80", A, 100, 110), ("tcp:80", A, 200, 230)]


@pytest.mark.parametrize("family", ADDRESSES)
def test_a_client_that_is_not_traced(wakeline, family):
    scene = TcpScene().start([], [B, C])
    slow, quick = (Connection((port, 80), ADDRESSES[family]) for port in (40000, 40001))
    scene.arrive(100, slow, SERVER, 30, wakes=B)
    scene.arrive(110, quick, SERVER, 30, wakes=C)
    scene.emit(120, C, quick, SERVER, 7)
    scene.emit(500, B, slow, SERVER, 3)
    scene.emit(510, B, slow, SERVER, 4)
    # The quick one's acknowledgement is delayed until after the slow one's.
    scene.arrive(600, slow, SERVER, 0)
    scene.arrive(40_120, quick, SERVER, 0)
    assert spans(wakeline, scene) == [("tcp:80", B, 100, 510), ("tcp:80", C, 110, 120)]


@pytest.mark.parametrize("family", ADDRESSES)
def test_a_server_that_is_not_traced(wakeline, family):
    scene, connection = TcpScene().start([A]), Connection((40000, 80), ADDRESSES[family])
    for time in (100, 1000):
        scene.emit(time, A, connection, CLIENT, 30)
        scene.sleep(time, A)
        scene.arrive(time + 300, connection, CLIENT, 7, wakes=A)
    assert spans(wakeline, scene) == [("tcp:80", A, 100, 400), ("tcp:80", A, 1000, 1300)]
    row = wakeline.csv("why", "scene.data", "--span", "tcp:80", "--slowest", "2")[0]
    assert (row["state"], row["cause"], round(row["share_pct"])) == ("network", "network", 100)


def test_a_new_connection_includes_its_wait_to_be_accepted(wakeline):
    scene = TcpScene().start([B])
    # Only the handshake shows that the higher port is the server's.
    first, second = (Connection((port, 50000), ADDRESSES["ipv4"]) for port in (1000, 1001))
    for time, connection in ((100, first), (110, second)):
        scene.change(time, 7, connection, SERVER, SYN_RECV, ESTABLISHED)
        scene.arrive(time + 1, connection, SERVER, 30)
    for time, connection in ((400, first), (700, second)):
        scene.emit(time, B, connection, SERVER, 7)
        scene.change(time + 1, 1, connection, SERVER, ESTABLISHED, FIN_WAIT1)
    assert spans(wakeline, scene) == [("tcp:50000", B, 101, 400), ("tcp:50000", B, 111, 700)]


def test_a_port_that_is_used_again_starts_afresh(wakeline):
    scene = TcpScene().start([A], [B])
    for time in (100, 1000):
        connection = Connection((40000, 80), sent=[time, time], acknowledged=[time, time])
        scene.change(time, 7, connection, CLIENT, SYN_SENT, ESTABLISHED)
        scene.change(time, 7, connection, SERVER, SYN_RECV, ESTABLISHED)
        exchange(scene, time + 10, connection, 50)
        # The client gives up on a second request.
        scene.transmit(time + 100, A, connection, CLIENT, 30)
        scene.change(time + 200, 7, connection, CLIENT, ESTABLISHED, FIN_WAIT1)
    assert spans(wakeline, scene) == [("tcp:80", A, 110, 160), ("tcp:80", A, 1010, 1060)]


def test_a_greeting_is_no_reply(wakeline):
    scene, connection = TcpScene().start([B], [A]), Connection((40000, 3306))
    scene.change(10, 7, connection, CLIENT, SYN_SENT, ESTABLISHED)
    scene.change(10, 7, connection, SERVER, SYN_RECV, ESTABLISHED)
    scene.answer(20, B, connection, wakes=A, size=90)
    scene.sleep(20, B)
    exchange(scene, 100, connection, 50)
    assert spans(wakeline, scene) == [("tcp:3306", A, 100, 150)]


def test_a_request_during_a_loss_is_left_out(wakeline):
    scene, connection = TcpScene().start([A], [B]), Connection((40000, 80))
    exchange(scene, 100, connection, 50)
    scene.ask(200, A, connection, wakes=B)
    scene.lost(900, 1, 40)
    scene.answer(950, B, connection, wakes=A)
    scene.sleep(950, B)
    for time in (1000, 1100):
        exchange(scene, time, connection, 50)
    found = spans(wakeline, scene)
    assert found[-1] == ("tcp:80", A, 1100, 1150)
    assert all(end - start == 50 for _, _, start, end in found)
    assert "lacks some packets" in wakeline("spans", "scene.data").stderr


def test_a_reply_is_left_out_if_its_clients_next_run_may_be_lost(wakeline):
    scene, connection = TcpScene().start([A], [B]), Connection((40000, 80))
    exchange(scene, 100, connection, 50)
    scene.ask(200, A, connection, wakes=B)
    scene.waking(249, 1, A, 0)
    scene.answer(250, B, connection, wakes=None)
    scene.waking(300, 0, C, 2)
    scene.lost(900, 0, 40)
    scene.run(5000, A)
    assert spans(wakeline, scene) == [("tcp:80", A, 100, 150)]


def test_a_message_that_needs_no_reply_does_not_start_the_next_request(wakeline):
    scene, connection = TcpScene().start([A], [B]), Connection((40000, 3306))
    times = range(100, 8_000_000, 2_000_000)
    for time in times:
        exchange(scene, time, connection, 50)
        scene.transmit(time + 60, A, connection, CLIENT, 9)
    assert spans(wakeline, scene) == [("tcp:3306", A, time, time + 50) for time in times]


def test_a_write_that_awaits_a_delayed_acknowledgement_is_part_of_its_request(wakeline):
    scene, connection = TcpScene().start([A], [B]), Connection((40000, 80))
    scene.transmit(100, A, connection, CLIENT, 90)
    exchange(scene, 200_100, connection, 50)
    assert spans(wakeline, scene) == [("tcp:80", A, 100, 200_150)]


@pytest.mark.parametrize(
    "earlier, size, closer, is_farewell",
    [
        (1, 24, SERVER, True),
        (0, 24, SERVER, False),
        (1, 900, SERVER, False),
        (1, 24, CLIENT, False),
    ],
)
def test_a_servers_farewell_is_no_part_of_its_last_reply(
    wakeline, earlier, size, closer, is_farewell
):
    scene, connection = TcpScene().start([A], [B]), Connection((40000, 443))
    scene.change(10, 7, connection, CLIENT, SYN_SENT, ESTABLISHED)
    scene.change(10, 7, connection, SERVER, SYN_RECV, ESTABLISHED)
    for time in (100,) * earlier + (200,):
        exchange(scene, time, connection, 50)
    scene.run(5_000_000, B)
    scene.answer(5_000_000, B, connection, wakes=None, size=size)
    scene.change(5_000_001, closer, connection, closer, ESTABLISHED, FIN_WAIT1)
    assert spans(wakeline, scene)[earlier:] == [
        ("tcp:443", A, 200, 250 if is_farewell else 5_000_000)
    ]


def test_the_farewell_of_a_server_that_is_not_traced(wakeline):
    scene, connection = TcpScene().start([A]), Connection((40000, 443), ADDRESSES["ipv4"])
    scene.emit(100, A, connection, CLIENT, 30)
    scene.arrive(400, connection, CLIENT, 700)
    scene.arrive(5_000_000, connection, CLIENT, 24)
    scene.change(5_000_001, 7, connection, CLIENT, ESTABLISHED, CLOSE_WAIT)
    assert spans(wakeline, scene) == [("tcp:443", A, 100, 400)]


@pytest.mark.parametrize("edge", ["fills", "drains", None])
def test_a_full_window_on_a_busy_server_shows_at_its_ends(wakeline, edge):
    scene = TcpScene().start([A, B, C])
    own, other = Connection((40000, 6379)), Connection((40001, 6379))
    for i in range(30):
        time = 100 * (i + 1)
        scene.transmit(time, A, own, CLIENT, 4 * 30 if (edge, i) == ("fills", 0) else 30)
        scene.transmit(time + 10, C, other, CLIENT, 30)
        scene.answer(time + 40, B, own, None, 4 * 7 if (edge, i) == ("drains", 29) else 7)
        scene.answer(time + 80, B, other, None)
    assert {tid for _, tid, *_ in spans(wakeline, scene)} == ({C} if edge else {A, C})


def window_of_four(scene, connection):
    for i in range(4):
        scene.transmit(10 + i, A, connection, CLIENT, 30, wakes=None if i else B)
    for time in range(100, 3000, 100):
        scene.answer(time, B, connection, wakes=None)
        scene.transmit(time + 5, A, connection, CLIENT, 30)


def window_from_before_the_trace(scene, connection):
    scene.run(5, B)
    for time in range(100, 3000, 100):
        scene.answer(time, B, connection, wakes=None)
        scene.transmit(time + 5, A, connection, CLIENT, 30)


def batches(scene, connection):
    for i in range(30):
        count = 1 + i % 3
        exchange(scene, 100 * (i + 1), connection, 50, (30 * count,), (7 * count,))


def multiplexed(scene, connection):
    chance = random.Random(2)
    for i in range(30):
        sizes = [[chance.randrange(20, 900) for _ in range(chance.randrange(1, 4))] for _ in "ab"]
        exchange(scene, 100 * (i + 1), connection, 50, *sizes)


def streamed(scene, connection):
    scene.ask(10, A, connection, wakes=B)
    for i in range(30):
        scene.answer(20_000 * (i + 1), B, connection, wakes=None, size=40 + i)


def pushed(scene, connection):
    scene.ask(10, A, connection, wakes=B)
    for time in (50, 600_000, 1_300_000):
        scene.answer(time, B, connection, wakes=None)


@pytest.mark.parametrize(
    "protocol",
    [window_of_four, window_from_before_the_trace, batches, multiplexed, streamed, pushed],
)
def test_what_cannot_be_paired_has_no_figure(wakeline, protocol):
    scene = TcpScene().start([A], [B])
    protocol(scene, Connection((40000, 6379)))
    scene.run(1_700_000, A)
    scene.sleep(1_700_000, B)
    exchange(scene, 1_800_000, Connection((40001, 80)), 50)
    assert {name for name, *_ in spans(wakeline, scene)} == {"tcp:80"}
    notes = wakeline("spans", "scene.data").stderr
    assert f"tcp:6379: on 1 of its 1 connection, {UNPAIRED}" in notes
    assert ("stream" in notes) == (protocol in (streamed, pushed))
    assert UNPAIRED not in wakeline("why", "scene.data").stderr


def test_text_gives_the_same_spans(wakeline):
    def line(time, tid, event, fields, context="."):
        return f"t{tid}-{tid} [00{tid - A}] ..{context}1. 100.{time:06}: {event}: {fields}\n"

    def segment(time, tid, ports, size):
        packet = f"dev=lo skbaddr=00000000{time:08x} len="
        return (
            line(time, tid, "net_dev_queue", f"{packet}{size + 66}")
            + line(time, tid, "netif_receive_skb", f"{packet}{size + 52}", "s")
            + line(
                time, tid, "tcp_probe",
                f"family=AF_INET src=127.0.0.1:{ports[0]} dest=127.0.0.1:{ports[1]} mark=0x0 "
                f"data_len={size} snd_nxt=0x10 snd_una=0x10 snd_cwnd=10", "s",
            )
        )

    text = segment(100, A, (80, 40000), 30) + segment(350, B, (40000, 80), 7)
    (wakeline.folder / "trace.txt").write_text("# tracer: nop\n" + text)
    (row,) = wakeline.csv("spans", "trace.txt")
    assert (row["span"], row["tid"], row["duration_ns"]) == ("tcp:80", A, 250 * US)


def test_a_saved_graph_has_the_requests_and_their_messages(wakeline):
    scene, connection = TcpScene().start([A], [B]), Connection((40000, 80))
    exchange(scene, 100, connection, 50)
    trace = scene.save(wakeline.folder)
    wakeline("graph", trace, "--layer", "all,tcp:requests", "--save", "saved.graph")
    assert wakeline.csv("spans", "saved.graph") == wakeline.csv("spans", trace) != []
    assert len(wakeline.csv("graph", trace, "--layer", "tcp:messages")) == 2
    wakeline("graph", trace, "--save", "whole.graph")
    assert wakeline.csv("spans", "whole.graph") == wakeline.csv("spans", trace)


def test_diff_fails_on_a_worse_p99_and_on_a_request_that_hangs(wakeline):
    for name, slowest in (("old", 60), ("new", 900), ("hung", None)):
        scene, connection = TcpScene().start([A], [B]), Connection((40000, 80))
        for i in range(1, 51):
            exchange(scene, 1000 * i, connection, slowest if slowest and i % 5 == 0 else 50)
        if not slowest:
            scene.ask(51_000, A, connection, wakes=B)
        scene.run(90_000, C)
        scene.write(wakeline.folder / f"{name}.data")
    condition = "--span", "tcp:80", "--fail-if", "span_p99_ns>+50%"
    for name, status in (("old", 0), ("new", 3), ("hung", 3)):
        wakeline("diff", "old.data", f"{name}.data", *condition, status=status)
    assert "--span" in wakeline("diff", "old.data", "new.data", *condition[2:], status=2).stderr


def assert_like_log(rows, logged):
    """A client also times its own work around each request, which emulation makes slow."""
    found, logged = sorted(row["duration_ns"] for row in rows), sorted(logged)
    assert len(found) == len(logged)
    for percent, tolerance in ((50, 0.1), (99, 0.05)):
        place = len(found) * percent // 100
        assert found[place] == pytest.approx(logged[place], rel=tolerance)


def log_of(recorded, name):
    lines = (recorded / f"requests/{name}.truth").read_text().splitlines()
    return [line.split() for line in lines if not line.startswith("#")]


def test_postgresql_agrees_with_pgbenchs_log(wakeline, recorded):
    rows = wakeline.csv("spans", recorded / "requests/postgres.data", "--span", "tcp:5432")
    log = log_of(recorded, "postgres")
    by_client = {}
    for row in rows:
        by_client.setdefault(row["key"], []).append(row)
    # pgbench does not time the start of a connection, and its first one only reads settings.
    updates = [row for own in by_client.values() if len(own) > 400 for row in own[-400:]]
    assert {row["comm"] for row in updates} == {"pgbench"}
    assert_like_log(updates, [int(line[2]) * US for line in log])


@pytest.mark.parametrize("hosts", [["front"], ["front", "back"], ["back", "front"]])
def test_the_chain_agrees_with_its_clients_log(wakeline, recorded, hosts):
    rows = wakeline.csv("spans", *(recorded / f"requests/chain-{host}.data" for host in hosts))
    log = [(float(end) - float(start)) * 1e9 for _, start, end in log_of(recorded, "chain-front")]
    assert_like_log([row for row in rows if row["span"] == "tcp:8080"], log)
    # Both hosts see these, and each counts once.
    assert [row["comm"] for row in rows if row["span"] == "tcp:8000"] == ["nginx"] * len(log)


def test_a_real_pipelined_client_has_no_spans(wakeline, recorded):
    assert len(log_of(recorded, "pipelined")) == 300
    assert UNPAIRED in wakeline("spans", recorded / "requests/pipelined.data", status=1).stderr


def test_a_unix_socket_agrees_with_redis_benchmark(wakeline, recorded):
    names, figures = (line[0].replace('"', "").split(",") for line in log_of(recorded, "unix"))
    own = dict(zip(names, figures))
    (row,) = wakeline.csv("spans", recorded / "requests/unix.data", "--summary")
    # It first asks for the server's settings.
    assert (row["span"], row["count"]) == ("unix:redis-server", 600 + 1)
    for percent in ("p50", "p99"):
        logged = float(own[f"{percent}_latency_ms"]) * 1e6
        assert row[f"{percent}_ns"] == pytest.approx(logged, rel=0.05)
