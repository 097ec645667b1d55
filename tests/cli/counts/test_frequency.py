"""Frequency in dump and report, on generated files with known rates."""

import itertools

import pytest
from samples_support import sample, write

MS = 10**6
BASE_MHZ = 2000
ALL = ("ref-cycles", "ticks", "msr/aperf/", "msr/mperf/")
VALUES = ("freq_mhz", "cpu_pct", "core_busy_pct")


def stream(stretches, group=ALL, cpu=0, leader="cycles", asleep=0):
    """A sample after each (milliseconds, MHz, busy share), at an address that is its MHz."""
    totals, time = [0] * (1 + len(group)), 0
    for length, mhz, busy in stretches:
        ticks = length * BASE_MHZ * 1000
        actual, reference = int(length * mhz * 1000 * busy), int(ticks * busy)
        counted = {"ticks": ticks, "ref-cycles": reference, "msr/mperf/": reference}
        counted["cpu-clock"] = length * MS
        totals = [t + counted.get(name, actual) for t, name in zip(totals, (leader, *group))]
        time += length * MS + asleep
        yield sample(time + cpu, mhz, cpu=cpu, name=leader, counters=totals)


def values(row):
    return tuple(row.get(name) for name in VALUES)


@pytest.mark.parametrize("big_endian", [False, True])
def test_each_sample_and_each_cpu(wakeline, tmp_path, big_endian):
    events = [*stream([(2, 3000, 1), (2, 1000, 0.5)]), *stream([(2, 2400, 0.25)] * 2, cpu=1)]
    trace = write(tmp_path / "t", events, group=ALL, big_endian=big_endian)
    assert [values(row["fields"]) for row in wakeline.json("dump", trace)] == [
        (3000, 100, 150), (2400, 25, 120), (1000, 50, 50), (2400, 25, 120),
    ]
    result = wakeline("report", "-D", trace)
    assert "freq_mhz=3000 cpu_pct=100 core_busy_pct=150" in result.stdout
    assert "2000 MHz, the TSC rate, measured" in result.stderr


@pytest.mark.parametrize("flag", ["--perf-freq", "--show-freq-perf"])
def test_deltas_are_summed_before_dividing(wakeline, tmp_path, flag):
    trace = write(tmp_path / "t", list(stream([(9, 1000, 1), (1, 3000, 1)])), group=ALL)
    (row,) = wakeline.csv("report", flag, "-s", "comm", trace)
    assert values(row) == (1200, 100, 60)
    titles, cells = wakeline("report", flag, "-s", "comm", trace).stdout.splitlines()[2:]
    assert titles.split()[:5] == ["Overhead", "FREQ", "MHz", "CPU%", "CORE_BUSY%"]
    assert cells.split()[:4] == ["100.00%", "1200", "100", "60"]


def test_sums_beyond_64_bits(wakeline, tmp_path):
    counters = [3 * 2**61, 2**62, 2**63, 3 * 2**61, 2**62]
    events = [sample(1, 1, cpu=n, counters=counters) for n in range(8)]
    trace = write(tmp_path / "t", events, group=ALL)
    (row,) = wakeline.json("report", "--perf-freq", "--base-freq", "2GHz", trace)
    assert values(row) == (3000, 50, 150)
    assert row["period"] == pytest.approx(8 * counters[0])


@pytest.mark.parametrize(
    "leader, group, expected",
    [
        ("cycles", ALL[1:], (3000, 50, 150)),
        ("cycles", ALL[:2], (3000, 50, None)),
        ("cycles", ALL[:1], (None, None, None)),
        ("cycles", ALL[2:], (None, None, 150)),
        ("cycles", ("ticks",), (None, None, None)),
        ("cpu-clock", ("cycles:u", *ALL[:2]), (None, 50, None)),
    ],
)
def test_missing_counters(wakeline, tmp_path, leader, group, expected):
    trace = write(tmp_path / "t", list(stream([(2, 3000, 0.5)] * 3, group, 0, leader)), group=group)
    assert values(wakeline.csv("report", "--perf-freq", trace)[0]) == expected
    assert values(wakeline.json("dump", trace)[-1]["fields"]) == expected


def test_an_idle_cpu_has_no_frequency(wakeline, tmp_path):
    trace = write(tmp_path / "t", list(stream([(2, 3000, 1), (2, 3000, 0)])), group=ALL)
    assert values(wakeline.json("dump", trace)[1]["fields"]) == (None, None, None)


@pytest.mark.parametrize("given", ["1000", "1000MHz", "1GHz", "1.0 ghz"])
def test_a_given_rate_wins(wakeline, tmp_path, given):
    trace = write(tmp_path / "t", list(stream([(2, 3000, 1)] * 3)), group=ALL)
    result = wakeline("dump", "--base-freq", given, trace)
    assert "freq_mhz=1500" in result.stdout and "from --base-freq" in result.stderr


@pytest.mark.parametrize("given", ["2.6", "0", "-2600", "nan", "fast", "2600000000"])
def test_a_rate_that_no_cpu_has(wakeline, given):
    assert "2.6GHz" in wakeline("report", f"--base-freq={given}", status=2).stderr


def test_a_tasks_counter_is_not_timed_by_the_trace(wakeline, tmp_path):
    """It stops while the task sleeps, and so does a clock in its group."""
    per_task = dict(fields=("identifier", "ip", "tid", "time", "period"))
    for group, expected in ((ALL, None), ((*ALL, "cpu-clock"), 3000)):
        events = list(stream([(2, 3000, 1)] * 5, group, asleep=8 * MS))
        trace = write(tmp_path / "t", events, group=group, **per_task)
        assert wakeline.csv("report", "--perf-freq", trace)[0]["freq_mhz"] == expected


def test_a_counter_that_stops_now_and_then_gives_no_rate(wakeline, tmp_path):
    events = list(stream([(2, 3000, 1)] * 9))
    for event, delay in zip(events, itertools.accumulate(range(9))):
        event.time += delay * MS
    result = wakeline("dump", write(tmp_path / "t", events, group=ALL))
    assert "freq_mhz" not in result.stdout and "--base-freq" in result.stderr


@pytest.mark.parametrize("architecture, expected", [("x86_64", 3000), ("aarch64", None)])
def test_the_recorders_own_tsc_rate(wakeline, tmp_path, architecture, expected):
    events = list(stream([(2, 3000, 1)], ALL[:1]))
    trace = write(tmp_path / "t", events, group=ALL[:1], tsc_hz=2e9, architecture=architecture)
    assert wakeline.csv("report", "--perf-freq", trace)[0]["freq_mhz"] == expected


def test_a_recording_without_the_counters(wakeline, recorded):
    trace = recorded / "perf/preempt-group-read.data"
    assert {values(row) for row in wakeline.csv("report", "--perf-freq", trace)} == {(None,) * 3}
    assert "record --perf-freq" in wakeline("report", "--perf-freq", trace).stderr
