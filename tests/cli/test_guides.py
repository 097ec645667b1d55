"""Runs the commands of the README and the guides, and checks their quotes and conclusions."""

import re
import shlex
import statistics
from collections import Counter

import pytest
from scene import MS, segments
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("guide-*.md"))]
QUOTED = re.compile(r"^    \$ (.*)\n((?:    (?!\$).*\n|\n)*)", re.MULTILINE)
# In a block or in a sentence, up to a comment or the command that is recorded.
SUGGESTED = re.compile(
    r"(?:^    (?:\$ )?|`)(?:sudo )?(?:build/)?wakeline (\w+)(.*?)(?: -- | #|`|$)", re.MULTILINE
)
WIDTH = "--width=100"
FDATASYNC = 75

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@pytest.fixture
def wakeline(wakeline, recorded):
    for path in (*recorded.glob("guides/*"), *recorded.glob("tutorials/*"), ROOT / "examples"):
        (wakeline.folder / path.name).symlink_to(path)
    return wakeline


def pattern(quote):
    """A line of three dots stands for any text, and lines may be wrapped and padded anew."""
    return ".*".join(r"\s+".join(map(re.escape, part.split())) for part in quote.split("    ...\n"))


@every_page
def test_commands_print_what_the_page_quotes(wakeline, page):
    commands = QUOTED.findall(page.read_text())
    assert len(commands) == page.read_text().count("$ ") > 0
    for command, quote in commands:
        words = shlex.split(command)[1:]
        if command.startswith("sudo wakeline watch"):
            # It explains its catch as why does, over the stretch that it gives to view.
            quote, view = quote.split("\n\n", 1)[1].split("    Next: wakeline view")
            words = ["why", *view.split()]
        output = wakeline(*words, WIDTH).stdout
        assert re.fullmatch(pattern(quote), output.strip(), re.DOTALL), f"{command}\n{output}"


@every_page
def test_suggested_commands_have_their_options(wakeline, page):
    commands = SUGGESTED.findall(page.read_text())
    assert commands
    for command, arguments in commands:
        known = wakeline(command, "--help").stdout.replace(",", " ").split()
        assert {word for word in arguments.split() if word.startswith("-")} <= set(known)


def test_the_demo_is_the_readmes_first_command():
    command, _ = QUOTED.search(PAGES[0].read_text()).groups()
    assert f"\tbuild/{command}\n" in (ROOT / "Makefile").read_text()


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", PAGES[0].read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(page.name for page in (ROOT / "docs").glob("*.md"))


def logged(wakeline, name, figure):
    """A figure from the recorded program's own output."""
    return float(re.search(figure, (wakeline.folder / f"{name}.truth").read_text())[1])


def test_the_lock_has_the_time_that_pgbench_gives_the_update(wakeline):
    lock = wakeline.csv("why", "examples/postgres.data")[0]
    count = logged(wakeline, "postgres", r"processed: (\d+)")
    shared, own = (
        logged(wakeline, name, r"([\d.]+) +0 +update") for name in ("postgres", "postgres-own-rows")
    )
    assert lock["cause"] == "lock"
    assert lock["blocking_ns"] == pytest.approx(count * (shared - own) * MS, rel=0.15)


@pytest.mark.parametrize(
    ("name", "figure"),
    [
        ("throttle-busy", r"throttled_usec (\d+)"),
        ("neighbour", r"some .*total=(\d+)"),
        ("memhigh", r"some .*total=(\d+)"),
    ],
)
def test_a_container_waited_as_long_as_its_cgroup_counted(wakeline, name, figure):
    first = wakeline.csv("why", f"{name}.data", "--cgroup=/web")[0]
    assert first["blocking_ns"] == pytest.approx(logged(wakeline, name, figure) * 1000, rel=0.1)


def test_the_p99_is_the_clients(wakeline):
    (port,) = wakeline.csv("spans", "redis-slow.data", "--summary")
    p99 = logged(wakeline, "redis-slow", r"p99_s ([\d.]+)")
    assert port["p99_ns"] == pytest.approx(p99 * 1e9, rel=0.01)


def test_the_worst_delay_is_cyclictests(wakeline):
    (worst,) = wakeline.csv("latency", "cyclic.data", "--limit-to-tasks=cyclictest", "--worst=1")
    longest = logged(wakeline, "cyclic", r"Max: +(\d+)")
    assert worst["delay_ns"] == pytest.approx(longest * 1000, rel=0.01)


def time_by(rows, *columns):
    times = Counter()
    for row in rows:
        times[tuple(map(row.get, columns))] += row["end_ns"] - row["start_ns"]
    return times


def test_gzip_is_the_slow_stage(wakeline):
    before, after = (
        time_by(segments(wakeline, f"pipeline-{when}.data", "sh"), "comm", "state")
        for when in ("before", "after")
    )
    # The one stage that hardly stops is the slow one, and its runs are counted without a path.
    runs = wakeline.csv("tasks", "pipeline-before.data", "--limit-to-tasks", "gzip")
    busy = sum(run["runtime_ns"] for run in runs)
    assert busy > 0.95 * (runs[-1]["out_ns"] - runs[0]["in_ns"])
    assert 0.95 * busy < before["gzip", "running"] <= busy
    assert round(before.total() / after.total()) == 3


def test_writers_sleep_in_the_busy_handler_and_fewer_commits_cure_it(wakeline):
    before, after = (
        segments(wakeline, f"sqlite-{when}.data", "python3") for when in ("before", "after")
    )
    sleeps = [row["end_ns"] - row["start_ns"] for row in before if row["state"] == "timer"]
    # SQLite's delays grow to 100 ms and stay there.
    assert 100 * MS <= statistics.median(sleeps) < 110 * MS
    assert sum(sleeps) > time_by(before).total() * 0.6
    assert time_by(after, "state")["timer",] < sum(sleeps) / 5

    def flushes(when):
        calls = wakeline("dump", f"sqlite-{when}.data", "--event", "raw_syscalls:sys_enter").stdout
        return calls.count(f" id={FDATASYNC} ")

    assert flushes("before") == 40 * flushes("after") > 0
