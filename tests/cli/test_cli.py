"""What all commands share: input, output, escaping, messages and exit statuses."""

import gzip
import os
import pty
import re
import resource
import shutil
import signal
import subprocess
import unicodedata

import pytest

from commands import zstd
from script import Script
from simulator import simulate
from support import parse_csv

COMMANDS = ["dump", "tasks", "latency"]
FORMATS = ["text", "csv", "json"]


@pytest.fixture
def trace(recorded, tmp_path):
    return shutil.copyfile(recorded / "perf/chain-full.data", tmp_path / "perf.data")


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """Enough for many blocks and batches, and for more output than a pipe holds."""
    world = simulate(seed=5, cpus=8, threads=30, steps=20000, never=("fork", "exit"), losses=3)
    return world.write(tmp_path_factory.mktemp("busy") / "t", rounds="lying", round_size=1500)


def refusal(wakeline, *args, status=1, **options):
    result = wakeline(*args, status=status, **options)
    (line,) = result.stderr.splitlines()
    assert result.stdout == "" and line.startswith("wakeline: ")
    return line


def start(wakeline, *args, **options):
    options = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=wakeline.env) | options
    return subprocess.Popen(wakeline.command(*args), cwd=wakeline.folder, **options)


@pytest.mark.parametrize("command", COMMANDS)
def test_ways_to_name_the_trace(wakeline, trace, command):
    expected = wakeline(command, "--format", "csv")
    trace.rename(trace.with_name("-odd name.txt"))
    for args in (
        ["--format", "csv", "./-odd name.txt"],
        ["./-odd name.txt", "--format=csv"],
        ["--format", "csv", "-i", "-odd name.txt"],
        ["--format", "csv", "--", "-odd name.txt"],
    ):
        assert wakeline(command, *args) == expected


def test_report_with_capital_d_is_dump(wakeline, trace):
    assert wakeline("report", "-D") == wakeline("dump")


@pytest.mark.parametrize("name", ["chain-full", "chain-pipe", "chain-compressed"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress, zstd])
def test_standard_input_and_compressed_files(wakeline, recorded, tmp_path, name, compress):
    plain = recorded / f"perf/{name}.data"
    content, expected = plain.read_bytes(), wakeline("dump", plain)
    # In two members, as pigz, pzstd and cat make them.
    packed = compress(content[:5000]) + compress(content[5000:])
    (tmp_path / "packed").write_bytes(packed)
    assert wakeline("dump", "packed") == expected
    assert wakeline("dump", "-", input=packed) == expected
    assert wakeline("dump", "/dev/stdin", input=packed) == expected


@pytest.mark.parametrize("compress", [gzip.compress, zstd])
def test_a_cut_compressed_file_gives_what_it_holds(wakeline, tmp_path, compress):
    whole = simulate(seed=6, steps=6000).write(tmp_path / "whole", form="pipe")
    packed = compress(whole.read_bytes())
    (tmp_path / "cut").write_bytes(packed[:len(packed) * 3 // 4])
    result = wakeline("dump", "--format", "csv", "cut")
    (warning,) = result.stderr.splitlines()
    assert "warning" in warning and "cut short" in warning
    found = {row["time_ns"] for row in parse_csv(result.stdout)}
    true = {row["time_ns"] for row in wakeline.csv("dump", whole)}
    assert found < true and len(found) > len(true) / 2


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("format", FORMATS)
def test_any_number_of_jobs_gives_the_same_bytes(wakeline, busy, command, format):
    one, two, many = (wakeline(command, busy, "--format", format, "--jobs", n) for n in (1, 2, 16))
    assert one == two == many


@pytest.mark.parametrize("args", [["tasks"], ["tasks", "--summary-only"], ["info", "--events"]])
def test_csv_and_json_hold_the_same_table(wakeline, trace, args):
    rows = wakeline.json(*args)
    assert len(rows) > 10 and wakeline.csv(*args) == rows
    for name in rows[0]:
        assert re.fullmatch(r"[a-z][a-z0-9_]*", name)
        assert not name.endswith("_ns") or {type(row[name]) for row in rows} <= {int, type(None)}


NAMES = [
    b"=1+1", b"+x", b"-x", b"@x", b"\tx", b"\rx", b"a,b", b'a"b', b"a\nb", b"a\\b", b"a;b", b" a ",
    b"\x1b[2Jx", b"\x07\x08\x7f", "\x9b2J".encode(), "wörk 名".encode(), b"cut\xc3", b"\xff",
]


@pytest.fixture
def odd(tmp_path):
    """Thread 100 + n has the n-th of NAMES."""
    script = Script(enumerate(NAMES, 100))
    for time, tid in enumerate([*script.comms, 0], 1):
        script.switch(1000 * time, 0, tid)
    return script.write(tmp_path / "odd", hostname="\x1b]0;host\x07")


def controls(text):
    return {character for character in text if unicodedata.category(character) == "Cc"}


@pytest.mark.parametrize("command", COMMANDS)
def test_names_in_json_and_csv(wakeline, odd, command):
    names = {tid: name.decode(errors="replace") for tid, name in enumerate(NAMES, 100)}
    assert {row["tid"]: row["comm"] for row in wakeline.json(command, odd) if row["tid"]} == names
    guarded = {tid: "'" * (name[0] in "=+-@\t\r") + name for tid, name in names.items()}
    assert {row["tid"]: row["comm"] for row in wakeline.csv(command, odd) if row["tid"]} == guarded


@pytest.mark.parametrize("args", [["dump"], ["tasks", "--summary"], ["info"]])
def test_text_has_no_control_characters(wakeline, odd, args):
    text = wakeline(*args, odd).stdout
    assert controls(text) == {"\n"}
    if args != ["info"]:
        assert "wörk 名" in text and "cut\ufffd" in text and "a\nb" not in text


def on_terminal(wakeline, *args, **env):
    ours, theirs = pty.openpty()
    with start(wakeline, *args, stdout=theirs, env=wakeline.env | {"TERM": "xterm"} | env):
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
            output = b""
            while True:  # until the last writer has gone
                output += terminal.read(65536)
    return output.decode()


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("command", [*COMMANDS, "info"])
def test_no_format_sends_control_characters_to_a_terminal(wakeline, odd, command, format):
    text = on_terminal(wakeline, command, odd, "--format", format, NO_COLOR="1")
    assert controls(text) == {"\r", "\n"}


def test_a_file_name_is_escaped_in_a_message(wakeline):
    assert not controls(refusal(wakeline, "info", "no\x1b[2J\nfile"))


def test_colour(wakeline, odd):
    args = ("tasks", odd, "--highlight-tasks", "100")
    assert "\x1b[" in on_terminal(wakeline, *args)
    assert "\x1b[" not in on_terminal(wakeline, *args, "--stdio-color", "never")
    assert "\x1b[" not in wakeline(*args).stdout
    assert "\x1b[" in wakeline(*args, "--stdio-color", "always", env={"NO_COLOR": "1"}).stdout


@pytest.mark.parametrize(
    "limit, seen",
    [(":", "1234"), ("5.000000002:", "234"), (":5.000000002", "12"), ("+0.000000002:", "34"),
     ("5.000000002:5.000000003", "23"), ("+0:+0.000000001", "12"), ("6:7", ""),
     ("5.0000000020000001:5.0000000029999999", "23"), ("0.08333333337min:1h", "234")],
)
def test_time_limits_are_exact(wakeline, tmp_path, limit, seen):
    script = Script()
    for step in range(1, 5):
        script.switch(5 * 10**9 + step, 0, step)
    rows = wakeline.csv("dump", script.write(tmp_path / "t"), "--time-limit", limit)
    assert "".join(str(row["time_ns"] % 10) for row in rows) == seen


@pytest.mark.parametrize(
    "args, tids",
    [(["--limit-to-tasks", "11"], {11}), (["--limit-to-tasks", "10"], {10, 11}),
     (["--limit-to-tasks", "web-*,20"], {10, 11, 20}), (["--filter-tasks", "db,cgi"], {10, 11}),
     (["--limit-to-tasks", "web-io", "--children"], {11, 30})],
)
@pytest.mark.parametrize("command", COMMANDS)
def test_task_selectors(wakeline, tmp_path, command, args, tids):
    script = Script({10: "web-main", 11: "web-io", 20: "db"}, pids={11: 10})
    for time, tid in enumerate([10, 20, 11, 30, 0], 1):
        script.switch(1000 * time, 0, tid)
        if tid == 11:
            script.fork(1000 * time + 1, 0, 30, comm="cgi")
    rows = wakeline.csv(command, script.write(tmp_path / "t"), *args)
    assert {row["tid"] for row in rows} - {0} == tids


@pytest.mark.parametrize("format", FORMATS)
def test_output_to_a_file(wakeline, trace, tmp_path, format):
    (tmp_path / "out").write_text("old " * 10**5)
    assert wakeline("tasks", "--format", format, "-o", "out").stdout == ""
    assert (tmp_path / "out").read_bytes().decode() == wakeline("tasks", "--format", format).stdout
    assert sorted(os.listdir(tmp_path)) == ["out", "perf.data"]


def test_a_failure_leaves_the_old_output(wakeline, recorded, tmp_path):
    (tmp_path / "out").write_text("old")
    refusal(wakeline, "tasks", recorded / "perf/preempt-cpu-clock.data", "-o", "out")
    assert os.listdir(tmp_path) == ["out"] and (tmp_path / "out").read_text() == "old"


@pytest.mark.parametrize("handling", [signal.SIG_IGN, signal.SIG_DFL], ids=["error", "killed"])
def test_a_write_that_fails_half_way_leaves_the_old_output(wakeline, busy, tmp_path, handling):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, handling)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    (tmp_path / "out").write_text("old")
    process = start(wakeline, "dump", busy, "-o", "out", preexec_fn=limit_file_size)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == -signal.SIGXFSZ or process.returncode == 1 and b"out" in errors
    assert os.listdir(tmp_path) == ["out"] and (tmp_path / "out").read_text() == "old"


@pytest.mark.parametrize("flag", ["-o", "--csv", "--csv-summary"])
@pytest.mark.parametrize("name", ["perf.data", "./perf.data", "symbolic", "hard", "lender"])
def test_output_never_replaces_an_input(wakeline, trace, tmp_path, flag, name):
    content = trace.read_bytes()
    (tmp_path / "symbolic").symlink_to(trace)
    os.link(trace, tmp_path / "hard")
    shutil.copy(trace, tmp_path / "lender")
    result = wakeline("tasks", "--formats-from", "lender", flag, name, status=None)
    assert result.status in (1, 2) and name in result.stderr
    assert trace.read_bytes() == (tmp_path / name).read_bytes() == content


@pytest.mark.parametrize("name", ["t", "t/data"])
def test_output_never_replaces_a_file_of_a_folder(wakeline, tmp_path, name):
    part = simulate(seed=1, steps=100).write(tmp_path / "t", form="folder") / "data.1"
    content = part.read_bytes()
    assert wakeline("tasks", name, "-o", part, status=None).status in (1, 2)
    assert part.read_bytes() == content


def test_output_never_replaces_standard_input(wakeline, trace):
    content = trace.read_bytes()
    with trace.open("rb") as stream:
        process = start(wakeline, "tasks", "-", "-o", trace, stdin=stream)
        process.communicate(timeout=60)
    assert process.returncode in (1, 2) and trace.read_bytes() == content


@pytest.mark.parametrize("flags", [("-o", "--csv"), ("-o", "--csv-summary")])
def test_one_output_never_replaces_another(wakeline, trace, flags):
    assert "same file" in refusal(wakeline, "tasks", flags[0], "out", flags[1], "./out", status=2)


def test_a_task_analyzer_csv_on_standard_output_is_that_alone(wakeline, trace, tmp_path):
    wakeline("tasks", "--csv", "out")
    assert wakeline("tasks", "--csv", "-").stdout == (tmp_path / "out").read_text()


def test_notes_stay_out_of_the_result_if_standard_error_is_closed(wakeline, recorded):
    args = "latency", recorded / "perf/preempt-switch.data", "--format", "csv"
    usual = wakeline(*args)
    output, _ = start(wakeline, *args, preexec_fn=lambda: os.close(2)).communicate(timeout=60)
    assert usual.stderr and output.decode() == usual.stdout


def test_output_that_cannot_be_written(wakeline, trace):
    assert "nowhere/out" in refusal(wakeline, "tasks", "-o", "nowhere/out")
    with open("/dev/full", "wb") as full:
        process = start(wakeline, "tasks", stdout=full)
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 1 and b"No space left" in errors


@pytest.mark.parametrize("command", ["dump", "tasks"])
@pytest.mark.parametrize("inherited", [signal.SIG_DFL, signal.SIG_IGN], ids=["default", "ignored"])
def test_a_closed_pipe_ends_it_quietly(wakeline, busy, command, inherited):
    def prepare():
        signal.signal(signal.SIGPIPE, inherited)

    with start(wakeline, command, busy, preexec_fn=prepare) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode in (0, -signal.SIGPIPE)


@pytest.mark.parametrize("command", [*COMMANDS, "info"])
@pytest.mark.parametrize(
    "content, cause",
    [(None, "No such file"), (b"", "empty"), (b"Dear diary\n" * 50, "not a trace"),
     (bytes(range(256)) * 9, "not a trace"), (gzip.compress(b"words", mtime=0), "not a trace")],
    ids=["absent", "empty", "text", "binary", "gzip"],
)
def test_input_that_is_no_trace(wakeline, tmp_path, command, content, cause):
    if content is not None:
        (tmp_path / "mine.data").write_bytes(content)
    line = refusal(wakeline, command, "mine.data")
    assert "mine.data" in line and cause.lower() in line.lower()


def test_no_input_at_all(wakeline, tmp_path):
    line = refusal(wakeline, "tasks")
    assert "perf.data" in line and "wakeline record" in line
    assert "empty" in refusal(wakeline, "tasks", "-")
    (tmp_path / "folder").mkdir()
    assert "folder" in refusal(wakeline, "tasks", "folder")


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read any file")
def test_an_unreadable_file(wakeline, trace):
    trace.chmod(0)
    assert re.search(r"perf\.data.*permission.*(sudo|chown)", refusal(wakeline, "tasks"), re.I)


@pytest.mark.parametrize("command", ["tasks", "latency"])
def test_switch_records_without_times_get_a_recording_command(wakeline, tmp_path, command):
    script = Script()
    script.switch(1000, 0, 10)
    script.switch(2000, 0, 0, "S")
    script.write(tmp_path / "perf.data", switch_records="task", fields=("ip", "tid"))
    assert "--switch-events -T" in refusal(wakeline, command)


def test_a_trace_without_switches_gets_a_recording_command(wakeline, recorded):
    trace = recorded / "perf/preempt-cpu-clock.data"
    line = refusal(wakeline, "tasks", trace)
    assert str(trace) in line and "sched_switch" in line and "wakeline record" in line
    assert "tasks" not in wakeline.json("info", trace)[0]["commands"].split()


@pytest.mark.parametrize(
    "args",
    ["frobnicate", "tasks --frobnicate", "tasks --format xml", "tasks --format", "tasks --jobs x",
     "tasks --jobs -1", "tasks --stdio-color pink", "dump --time-limit 5", "dump --time-limit a:b",
     "dump --time-limit 2:1", "dump --time-limit 1m:", "info --cache sometimes",
     "dump --time-limit 99999999999999999999:"],
)
def test_wrong_usage(wakeline, trace, args):
    line = refusal(wakeline, *args.split(), status=2)
    assert any(word in line for word in args.split()[-2:])


def test_help(wakeline):
    overview = wakeline("--help").stdout
    assert wakeline(status=2).stderr
    for command in (*COMMANDS, "info"):
        assert f"\n  {command} " in overview
        assert "--format" in wakeline(command, "--help").stdout
    assert re.fullmatch(r"wakeline \d+\.\d+\.\d+\n", wakeline("--version").stdout)


def test_children_go_by_the_name_that_the_parent_has_during_each_run(wakeline, tmp_path):
    script = Script({10: "sh"})
    script.switch(1000, 0, 10)
    script.fork(1500, 0, 30, comm="job")
    for time, name in ((2000, "sh"), (4000, "make"), (6000, "done")):
        script.exec(time, 0, name)
        script.switch(time + 100, 1, 30)
        script.switch(time + 200, 1, 0)
    trace = script.write(tmp_path / "t")
    for name, start in (("sh", 2100), ("make", 4100), ("done", 6100)):
        rows = wakeline.csv("tasks", trace, "--limit-to-tasks", name, "--children")
        assert [row["in_ns"] for row in rows if row["tid"] == 30] == [start]
