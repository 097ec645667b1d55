"""Runs the commands of docs/tutorial-*.md, and checks their quotes and their conclusions."""

import re
import shlex
import statistics
from collections import Counter

import pytest
from scene import MS, segments
from support import ROOT

PAGES = sorted((ROOT / "docs").glob("tutorial-*.md"))
COMMAND = re.compile(r"^    \$ (.*)\n((?:    (?!\$).*\n|\n)*)", re.MULTILINE)
FDATASYNC = 75


@pytest.fixture
def wakeline(wakeline, recorded):
    for trace in (*(recorded / "tutorials").iterdir(), *recorded.glob("requests/chain-*")):
        (wakeline.folder / trace.name).symlink_to(trace)
    return wakeline


def pattern(quote):
    """A line of three dots stands for any text, and lines may be wrapped and padded anew."""
    return ".*".join(r"\s+".join(map(re.escape, part.split())) for part in quote.split("    ...\n"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_print_what_the_page_quotes(wakeline, page):
    commands = COMMAND.findall(page.read_text())
    assert len(commands) == page.read_text().count("$ ") > 1
    assert f"(docs/{page.name})" in (ROOT / "README.md").read_text()
    for command, quote in commands:
        words = shlex.split(command)
        if words[:4] == ["sudo", "wakeline", "record", "-o"]:
            (info,) = wakeline.json("info", words[4])
            assert info["command"].endswith(" ".join(words[words.index("--"):]))
            assert ("raw_syscalls" in info["command"]) == ("--syscalls" in words)
            continue
        assert words[0] == "wakeline"
        output = wakeline(*words[1:]).stdout
        if "--html" in words:
            assert "</html>" in (wakeline.folder / words[-1]).read_text()
        else:
            assert re.fullmatch(pattern(quote), output.strip(), re.DOTALL), f"{command}\n{output}"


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
