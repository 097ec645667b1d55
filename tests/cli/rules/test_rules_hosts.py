"""Rules over the traces of two hosts."""

import pytest

from rules_support import A, B, PAIR, write_trace
from scene import segments

AHEAD = 7 * 10**6
ROUNDS = range(1000, 21000, 1000)


@pytest.fixture
def traces(tmp_path):
    """Each way takes 100 us. Both hosts have a tid 11, and their calls overlap."""
    client, server = [], []
    for time in ROUNDS:
        client += [(time - 10, A, "enter"), (time, A, f"send: id=q{time}")]
        client += [(time + 500, A, f"recv: id=r{time}"), (time + 510, A, "leave")]
        there = time + AHEAD
        server += [(there + 100, B, f"recv: id=q{time}"), (there + 110, A, "enter")]
        server += [(there + 390, A, "leave"), (there + 400, B, f"send: id=r{time}")]
    for name, events in (("client", client), ("server", server)):
        write_trace(tmp_path, *events).rename(tmp_path / name)
    return "client", "server", "--rule", f"cause wire: {PAIR}"


def test_pairs_and_paths_cross_hosts(wakeline, traces):
    rows = wakeline.csv("graph", *traces)
    ends = [("task:host1/11", "task:host2/12"), ("task:host2/12", "task:host1/11")]
    assert [(row["from"], row["to"]) for row in rows] == ends * len(ROUNDS)
    window = ("--time-limit", "100.010:100.0105")
    path = segments(wakeline, traces[0], "host1/11", *traces[1:], *window)
    assert [(row["host"], row["tid"], row["state"]) for row in path] == [
        ("host2", B, "queued"),
        ("host2", B, "running"),
        ("host1", A, "queued"),
    ]


@pytest.mark.parametrize(
    "rule", [r"enter($tid=(.*)).match(leave($tid=\1))", "enter.match(leave) local"]
)
def test_some_pairs_stay_on_their_host(wakeline, traces, rule):
    rows = wakeline.csv("spans", *traces, "--rule", f"span call: {rule}")
    found = [(row["host"], round(row["duration_ns"], -4)) for row in rows]
    assert found == [("host1", 520000), ("host2", 280000)] * len(ROUNDS)
