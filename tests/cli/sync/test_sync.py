"""wakeline sync: fitting clocks."""

from fractions import Fraction

import pytest
from hosts_support import MS, RULE, START, US, Host, converse, save, two_hosts


def assert_fits(row, host):
    """Against a first host whose clock is true."""
    time = row["first_match_ns"]
    assert abs(row["offset_ns"] - (host.clock(time) - time)) <= row["error_ns"]


def test_scp_has_trace_compass_matches_and_transform(wakeline, public):
    source, destination = public / "ctf/tc-scp_src", public / "ctf/tc-scp_dest"
    slope = Fraction("0.9999413783703139011056845831168394")
    offset = Fraction("79796507913179.33347660124688298171")
    _, row = wakeline.json("sync", destination, source)
    assert (row["matches"], row["quality"]) == (46, "accurate")
    time = row["first_match_ns"]
    assert abs(slope * (time + row["offset_ns"]) + offset - time) <= row["error_ns"]

    own = wakeline.csv("dump", "-e", "sched_switch", source)
    both = wakeline.csv("dump", "-e", "sched_switch", destination, source)
    moved = [event for event in both if event["host"] == row["host"]]
    for before, after in zip(own, moved, strict=True):
        assert abs(slope * before["time_ns"] + offset - after["time_ns"]) <= 2


def test_the_lab_client_is_ahead_of_its_server(wakeline, recorded):
    server, client = two_hosts(recorded)
    first, row = wakeline.json("sync", server, client)
    assert (first["host"], first["offset_ns"], first["quality"]) == ("lab-server", 0, "reference")
    assert (row["host"], row["quality"]) == ("lab-client", "accurate")
    assert 7_232_280_000 <= row["offset_ns"] <= 7_232_530_000
    assert -7_232_530_000 <= wakeline.json("sync", client, server)[1]["offset_ns"] <= -7_232_280_000


def test_no_packet_is_received_before_it_was_sent(wakeline, recorded):
    sent, received = {}, {}
    for event in wakeline.json("dump", "-e", "net_*", *two_hosts(recorded)):
        tcp = event["fields"]["network_header"].get("ipv4", {}).get("transport_header", {})
        if tcp := tcp.get("tcp"):
            ends = sent if event["event"] == "net_dev_queue" else received
            ends.setdefault((tcp["seq"], tcp["ack_seq"], tcp["flags"]), event["time_ns"])
    assert len(received) >= 40
    assert all(sent[key] <= time for key, time in received.items())


@pytest.mark.parametrize("offset, ppm", [(0, 0), (7 * 10**9, 80), (-50 * 10**9, -300), (2**60, 5)])
def test_finds_a_planted_offset_and_drift(wakeline, tmp_path, offset, ppm):
    a, b = Host("a"), Host("b", offset, ppm)
    converse(a, b, 20 * US)
    _, row = wakeline.json("sync", *save(tmp_path, a, b))
    assert (row["matches"], row["quality"], row["early"]) == (40, "accurate", 0)
    assert row["drift"] == pytest.approx(ppm / 1e6, abs=1e-6)
    assert 20 * US <= row["error_ns"] < 25 * US
    assert_fits(row, b)


def test_three_hosts_join_along_the_most_accurate_links(wakeline, tmp_path):
    a, b, c = Host("a"), Host("b", 3 * 10**9, 50), Host("c", -(10**9), -20)
    converse(a, c, 5 * MS)
    converse(a, b, 10 * US, START + 10 * MS)
    converse(b, c, 30 * US, START + 20 * MS)
    _, second, third = wakeline.json("sync", *save(tmp_path, a, c, b))
    assert [(row["host"], row["peer"]) for row in (second, third)] == [("c", "b"), ("b", "a")]
    assert 40 * US <= second["error_ns"] < 50 * US
    assert second["drift"] == pytest.approx(-20e-6, abs=2e-6)
    assert_fits(second, c)
    assert_fits(third, b)


def test_a_link_off_the_route_that_stays_out_of_order_is_told(wakeline, tmp_path):
    a, b, c = Host("a"), Host("b"), Host("c")
    converse(a, b, 10 * US)
    converse(a, c, 10 * US, START + 10 * MS)
    b.tell(START + 30 * MS, c, -MS)
    assert "c still receives 1 of its messages" in wakeline("sync", *save(tmp_path, a, b, c)).stderr


def test_one_round_trip_bounds_only_the_offset(wakeline, tmp_path):
    a, b = Host("a"), Host("b", 10**9)
    converse(a, b, 20 * US, rounds=1)
    _, row = wakeline.json("sync", *save(tmp_path, a, b))
    assert (row["quality"], row["drift"], row["offset_ns"]) == ("approximate", 0, 10**9)
    # The delay, and 200 ppm of the 50 ms between the two messages.
    assert row["error_ns"] == pytest.approx(30 * US, abs=20)
    assert row["trace_error_ns"] >= row["error_ns"]


@pytest.mark.parametrize("ppm", [-100, 100])
def test_an_approximate_error_holds_while_the_clock_drifts(wakeline, tmp_path, ppm):
    a, b = Host("a"), Host("b", 10**9, ppm)
    for time in range(START, START + 2 * MS, 500 * US):
        a.tell(time, b, 50 * US)
        b.tell(time + 70 * US, a, 50 * US)
    times = range(START + 1000 * MS, START + 61_000 * MS, 1000 * MS)
    for time in times:
        a.tell(time, b, 50 * US)
    traces = save(tmp_path, a, b)
    _, row = wakeline.json("sync", *traces)
    assert (row["quality"], row["early"]) == ("approximate", 0)
    wrong = row["offset_ns"] + row["drift"] * (times[-1] - START) - b.clock(times[-1]) + times[-1]
    assert abs(wrong) <= row["error_ns"] < 13 * MS
    assert "its times may be wrong by" in wakeline("dump", *traces).stderr


def test_a_short_burst_does_not_stretch_a_host(wakeline, tmp_path):
    a, b = Host("a"), Host("b", 10**9)
    for i, (out, back) in enumerate([(90, 10), (10, 90)]):
        a.tell(START + i * 400 * US, b, out * US)
        b.tell(START + (i * 400 + 200) * US, a, back * US)
    _, row = wakeline.json("sync", *save(tmp_path, a, b))
    assert (row["quality"], row["drift"], row["offset_ns"]) == ("approximate", 0, 10**9)


def no_messages(a, b):
    pass


def one_way(a, b):
    for i in range(5):
        a.tell(START + i * MS, b, 20 * US)


def clock_step(a, b):
    converse(a, b, 20 * US)
    b.offset += 30 * MS
    converse(a, b, 20 * US, START + 2000 * MS)


@pytest.mark.parametrize(
    "script, quality", [(no_messages, "absent"), (one_way, "incomplete"), (clock_step, "failed")]
)
def test_without_a_fit_times_stay_and_every_command_warns(wakeline, tmp_path, script, quality):
    a, b = Host("a"), Host("b", 10**9)
    for host in (a, b):
        host.switch(START - MS, 0, 10)
        host.waking(START - 1, 0, 11)
    script(a, b)
    traces = save(tmp_path, a, b)
    _, row = wakeline.json("sync", *traces)
    assert (row["quality"], row["offset_ns"], row["drift"]) == (quality, None, None)
    times = [row["time_ns"] for row in wakeline.csv("dump", "-e", "sched_switch", *traces)]
    assert times == [START - MS, START - MS + 10**9]
    for command in ("sync", "info", "dump", "tasks", "latency", "why", "why", "graph"):
        assert "the clock of b is not fitted" in wakeline(command, "--cache=always", *traces).stderr
    assert "\nnet," not in wakeline("graph", "--layer=net,switch", "--format=csv", *traces).stdout


def test_a_repeated_header_is_no_match(wakeline, tmp_path):
    """Keep-alives, of which each trace has one that the other lacks."""
    a, b = Host("a"), Host("b", 10**9)
    converse(a, b, 20 * US)
    for i in range(3):
        a.packet(START + (i + 1) * 300 * MS + MS, "out", 0)
        b.packet(START + i * 300 * MS + MS + 20 * US, "in", 0)
    _, row = wakeline.json("sync", *save(tmp_path, a, b))
    assert (row["matches"], row["quality"]) == (40, "accurate")


@pytest.mark.parametrize("reply_has_own_id", [True, False])
def test_rules_fit_clocks(wakeline, tmp_path, reply_has_own_id):
    a, b = Host("a"), Host("b", -5 * 10**9, 100)
    for i in range(10):
        time, reply = START + i * 100 * MS, i + 100 * reply_has_own_id
        a.tracepoint(time, 0, "post", id=i)
        b.tracepoint(time + 30 * US, 0, "fetch", id=i)
        b.tracepoint(time + MS, 0, "post", id=reply)
        a.tracepoint(time + MS + 30 * US, 0, "fetch", id=reply)
    traces = save(tmp_path, a, b)
    assert wakeline.json("sync", *traces)[1]["quality"] == "absent"
    _, row = wakeline.json("sync", "--rule", RULE, *traces)
    assert (row["matches"], row["quality"]) == (20, "accurate")
    assert_fits(row, b)
    hosts = [row["host"] for row in wakeline.csv("dump", "--rule", RULE, *traces)]
    assert hosts == ["a", "b", "b", "a"] * 10


def test_perf_fits_from_connections_that_open_and_close(wakeline, tmp_path):
    established, syn_sent, syn_recv, fin_wait1, fin_wait2, close_wait = 1, 2, 3, 4, 5, 8
    a, b = Host("a"), Host("b", 9 * 10**9, 40)

    def change(host, time, port, old, new):
        ends = [(b"client", port), (b"server", 80)][:: 1 if host is a else -1]
        fields = dict(zip(("saddr_v6", "sport", "daddr_v6", "dport"), ends[0] + ends[1]))
        fields |= dict(oldstate=old, newstate=new, protocol=6)
        host.tracepoint(time, 0, "inet_sock_set_state", **fields)

    for port in range(40000, 40010):
        time = START + (port - 40000) * 100 * MS
        change(a, time, port, syn_sent, established)
        change(b, time + 25 * US, port, syn_recv, established)
        change(a, time + MS, port, established, fin_wait1)
        change(b, time + MS + 25 * US, port, established, close_wait)
        change(a, time + MS + 50 * US, port, fin_wait1, fin_wait2)
    _, row = wakeline.json("sync", *save(tmp_path, a, b))
    assert (row["matches"], row["quality"]) == (30, "accurate")
    assert row["error_ns"] < 30 * US
    assert_fits(row, b)


def test_input_options_add_up(wakeline, recorded):
    server, client = two_hosts(recorded)
    assert wakeline.csv("sync", "-i", server, "-i", client) == wakeline.csv("sync", server, client)


def test_wrong_usage(wakeline, recorded):
    server, _ = two_hosts(recorded)
    assert "two or more" in wakeline("sync", server, status=2).stderr
    assert "give it once" in wakeline("sync", server, f"{server}/.", status=2).stderr
    assert "several traces" in wakeline("tasks", "--rule", RULE, server, status=2).stderr


def test_sync_reports_mistakes_in_rules(wakeline, tmp_path):
    a, b = Host("a"), Host("b")
    a.tracepoint(START, 1, "post", id=1)
    b.tracepoint(START + MS, 1, "fetch", id=1)
    traces = save(tmp_path, a, b)
    slip = wakeline("sync", "--rule", RULE.replace("fetch", "fech"), *traces, status=1)
    assert "did you mean 'fetch'" in slip.stderr
    assert "has id=2" in wakeline("sync", "--rule", "post(id=2).match(fetch)", *traces).stderr
    assert "matches nothing" not in wakeline("sync", "--rule", RULE, *traces).stderr
