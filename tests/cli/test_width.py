"""Text fits a terminal, and loses nothing but the columns that it says it leaves out."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
import unicodedata

import pytest

from commands import TO_TABLE
from support import DATA

WIDTHS = [80, 100]
POSTGRES = "requests/postgres.data"
HOSTS = "requests/chain-front.data requests/chain-back.data"
STACKS = "stacks/chain.data --kallsyms stacks/chain.kallsyms"
THROTTLED = "perf/throttled-cgroup.data"
# `tasks` keeps task-analyzer's layout.
CASES = [
    f"info {POSTGRES}",
    "info --diagnostics plants/dump.data",
    f"dump {THROTTLED}",
    *(f"latency {options} {POSTGRES}" for options in
      ["", "--errors", "--by process", "--by cpu", "--worst 5", "--histogram", "--intervals"]),
    f"latency --by cgroup {THROTTLED}",
    f"latency --worst 5 {THROTTLED}",
    f"latency {HOSTS}",
    *(f"why plants/{name}.data" for name in ["dump", "ledger", "mixer", "redis-c", "resolver"]),
    f"why --by thread {POSTGRES}",
    f"why --span tcp:5432 {POSTGRES}",
    *(f"why --thread chain-A {options} {STACKS}" for options in
      ["", "--tree", "--segments", "--serial"]),
    "why --what-if cause:work=50% tutorials/pipeline-before.data",
    f"graph {THROTTLED}",
    f"graph --by thread {POSTGRES}",
    f"spans {POSTGRES}",
    f"spans --list {HOSTS}",
    f"sync {HOSTS}",
    "counters hybrid/chain-hybrid.data",
    f"report {STACKS}",
    "diff tutorials/sqlite-before.data tutorials/sqlite-after.data",
    *(f"stat {options} stat/{name}" for options in ["", "--metric-only"] for name in
      ["csv-per-core.csv", "csv-repeat.csv", "json-interval.json", "arm64-record-multiplexed.txt"]),
    "cache",
    "latency --sort nothing-of-that-name",
    "--help",
    *(f"{command} --help" for command in sorted({words.split()[0] for words in TO_TABLE})),
    *(f"{command} --help" for command in ["stat", "record", "watch", "view", "export"]),
]


def on_terminal(wakeline, columns, *args, folder=None):
    """The lines of both outputs."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    with subprocess.Popen(wakeline.command(*args), cwd=folder or wakeline.folder,
                          env=wakeline.env | {"TERM": "xterm"}, stdout=theirs, stderr=theirs):
        os.close(theirs)
        output = b""
        with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
            while True:  # until the last writer has gone
                output += terminal.read(65536)
    without_bar = re.sub(r"\r\[[# ]*\] \d+%|\r\x1b\[K", "", output.decode())
    return re.sub(r"\x1b\[\d+m", "", without_bar).splitlines()


def width(line):
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line)


def is_command(line):
    return re.match(r" *wakeline \w", line) or ": wakeline " in line


@pytest.mark.parametrize("columns", WIDTHS)
@pytest.mark.parametrize("case", CASES)
def test_text_fits_and_no_word_is_cut(wakeline, recorded, case, columns):
    lines = on_terminal(wakeline, columns, *case.split(), folder=recorded)
    whole = subprocess.run(wakeline.command(*case.split()), cwd=recorded, env=wakeline.env,
                           text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert whole.returncode == (2 if "nothing-of" in case else 0), whole.stdout
    assert [line for line in lines if width(line) > columns and not is_command(line)] == []

    shown = [line for line in lines if not re.fullmatch(r"\(\d+ more columns? with .*\)", line)]
    words, all_words = set(" ".join(shown).split()), set(whole.stdout.split())
    assert words <= all_words if len(shown) < len(lines) else words == all_words
    for line, following in zip(lines, lines[1:]):
        assert not (line[-1:].isdigit() and re.match(r" *[num]?s\b", following))


def test_a_pipe_gets_every_column_unless_a_width_is_given(wakeline, recorded):
    trace = recorded / POSTGRES
    whole = wakeline("latency", trace).stdout.splitlines()
    assert "Migr." in whole[1]
    unfitted = on_terminal(wakeline, 80, "latency", trace, "--width", 0)
    assert set(whole) <= set(unfitted)
    narrow = wakeline("latency", trace, "--width", 80).stdout.splitlines()
    assert max(map(width, narrow)) <= 80 and "Migr." not in narrow[1]
    left_out = len(re.split("  +", whole[1].strip())) - len(re.split("  +", narrow[1].strip()))
    assert f"({left_out} more columns with --width 0)" in narrow


@pytest.mark.parametrize(
    "args", ["latency --format csv", "why --format json", "why --folded", "tasks --summary"]
)
def test_layouts_for_programs_ignore_the_width(wakeline, recorded, args):
    args = [*args.split(), recorded / THROTTLED]
    assert wakeline(*args, "--width", 40).stdout == wakeline(*args).stdout


@pytest.mark.parametrize(
    "options, title",
    [("--sort migrations", "Migr."), ("--by cgroup", "Cgroup"), ("--by process", "PID"),
     ("--by thread", "TID")],
)
def test_what_orders_or_names_the_rows_stays(wakeline, recorded, options, title):
    text = wakeline("latency", recorded / THROTTLED, *options.split(), "--width", 40).stdout
    assert title in text.split()


@pytest.mark.parametrize("args", ["latency --over 100s", "info --losses"])
def test_a_table_with_no_rows_is_a_sentence(wakeline, recorded, args):
    args = [*args.split(), recorded / POSTGRES]
    assert wakeline(*args, "--width", 80).stdout == "There is nothing to list.\n"
    assert "CPU" in wakeline(*args).stdout


def test_further_lines_start_under_the_text(wakeline, recorded):
    trace = recorded / "tutorials/pipeline-before.data"
    findings = wakeline("why", trace, "--width", 50).stdout.split("\n\n")[0]
    assert all(re.match(r"\d\. \S|   \S| *wakeline ", line) for line in findings.splitlines())
    text = wakeline("why", trace, "--what-if", "gzip=50%", "--width", 50).stdout
    points = text.split("This assumes that:\n")[1].splitlines()
    assert {line[:2] for line in points} == {"- ", "  "}


def test_a_command_to_paste_stays_on_one_line(wakeline, recorded):
    trace = recorded / "plants/ledger.data"
    commands = re.findall("wakeline why .*", wakeline("why", trace).stdout)
    assert commands == re.findall("wakeline why .*", wakeline("why", trace, "--width", 40).stdout)
    assert commands


@pytest.mark.parametrize("columns", [1, 7, 23, 41])
def test_any_width_keeps_every_word_of_a_table_with_no_column_to_spare(wakeline, recorded, columns):
    args = ["why", "--thread", "chain-A", recorded / "stacks/chain.data"]
    assert wakeline(*args, "--width", columns).stdout.split() == wakeline(*args).stdout.split()


def test_rows_that_would_read_as_nothing_are_left_out_unless_asked_for(wakeline, recorded):
    args = ["why", "--thread", "chain-A", recorded / "stacks/chain.data"]
    for form in [], ["--tree"]:
        assert " 0.0%" not in wakeline(*args, *form).stdout
    assert " 0.0%" in wakeline(*args, "--top", 0).stdout

    args = ["why", "--by", "thread", recorded / "plants/ledger.data"]
    assert " 0.0%" not in wakeline(*args).stdout
    assert " 0.0%" in wakeline(*args, "--top", 15).stdout


def test_priorities_that_differ_outlast_a_column_of_nothing(wakeline):
    text = wakeline("latency", "--worst", 1, DATA / "rt-starved.data.zst", "--width", 90).stdout
    assert text.split().count("Priority") == 2 and "Note" not in text.split()
