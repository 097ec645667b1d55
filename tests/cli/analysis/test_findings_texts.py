"""Waits that are easy to drop or to invent, in the made-up traces of tests/data/waits.tar.zst."""

import pytest
from scene import MS, US


@pytest.fixture
def why(wakeline, recorded):
    return lambda name, *options: wakeline.csv("why", recorded / f"waits/{name}.txt", *options)


@pytest.mark.parametrize(
    "name, waiter, cause, time, is_open",
    [
        ("stall-open", "app", "disk", 5000 * MS, "true"),
        ("stall-ends", "app", "disk", 5000 * MS, "false"),
        ("d-stuck", "loader", "unknown", 3000 * MS, "true"),
        ("d-timer", "loader", "unknown", 40 * MS, "false"),
        ("d-blocked-reason", "loader", "disk", 40 * MS, "false"),
        ("busy-9-percent", "A", "work", 909 * US, "false"),
        ("busy-11-percent", "A", "work", 889 * US, "false"),
        ("idle-loops", "app", "lock", 300 * MS, "false"),
    ],
)
def test_the_one_finding(why, name, waiter, cause, time, is_open):
    [row] = why(name)
    assert (row["waiters"], row["cause"], row["open"]) == (waiter, cause, is_open)
    assert row["blocking_ns"] == pytest.approx(time, rel=0.002)


def test_androids_blocked_reason_gives_the_function(why):
    assert why("d-blocked-reason")[0]["in"] == "folio_wait_bit_common"


def test_two_that_wait_for_each_other_alike_share_the_blame(why):
    times = {row["comm"]: row["blocking_ns"] for row in why("symmetric-lock")}
    assert times == pytest.approx({"A": 5 * MS, "B": 5 * MS}, rel=0.01)


def test_two_tickers_share_no_lock(why):
    assert why("two-tickers") == []
    assert {row["cause"] for row in why("two-tickers", "--all")} <= {"sleep", "unknown"}
