"""What every output owes: it spares recordings, is as private as its inputs, and fits its name."""

import gzip
import json
import lzma
import os
import shlex
import shutil
import sqlite3
import stat
import struct
import subprocess
import sys
import tarfile
from xml.etree import ElementTree

import pytest
from commands import COMMANDS, arguments, zstd
from scene import A, B, Scene
from support import parse_csv

WRITERS = [
    "tasks -o", "tasks --csv", "tasks --summary-only --csv-summary", "view --html", "graph --save",
    "export --to sqlite -o", "export --to perfetto -o",
]
CTF = "lttng/chain"


@pytest.fixture
def trace(tmp_path):
    """perf.data, which a command reads if it is given no trace."""
    scene = Scene()
    scene.run(0, A)
    scene.run(0, B)
    scene.sleep(3, A)
    scene.wake_up(6, A, by=B)
    scene.sleep(9, A)
    return scene.save(tmp_path).rename(tmp_path / "perf.data")


@pytest.fixture(autouse=True)
def usual_umask():
    former = os.umask(0o022)
    yield
    os.umask(former)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def assert_spared(wakeline, path, writer="tasks -o", name=None):
    before = path.read_bytes()
    assert "recording" in wakeline(*writer.split(), name or path, status=2).stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize("writer", [*WRITERS, "stat -o", "cache -o"])
def test_a_forgotten_name_does_not_cost_the_recording(wakeline, tmp_path, trace, writer):
    recording = shutil.copy(trace, tmp_path / "run.data")
    (tmp_path / "symbolic").symlink_to(recording)
    os.link(recording, tmp_path / "hard")
    for name in ("run.data", "symbolic", "hard"):
        assert_spared(wakeline, recording, writer, name)
    assert recording.stat().st_nlink == 2


@pytest.mark.parametrize(
    "name",
    [
        "perf/chain-pipe.data", "perf/chain-killed.data", "ftrace/chain-v6.dat",
        "ftrace/chain-text.txt", "ftrace/chain-v7-zstd.report.txt", "stacks/chain.script.txt",
        "timehist/chain-full.txt", "stat/record-plain.data",
        f"{CTF}/kernel/metadata", f"{CTF}/kernel/k_0",
    ],
)
def test_recordings_of_every_format_are_spared(wakeline, recorded, tmp_path, trace, name):
    assert_spared(wakeline, shutil.copy(recorded / name, tmp_path / "kept"))


@pytest.mark.parametrize("pack", [zstd, gzip.compress, lzma.compress])
def test_compressed_recordings_are_spared(wakeline, tmp_path, trace, pack):
    (tmp_path / "kept").write_bytes(pack(trace.read_bytes()))
    assert_spared(wakeline, tmp_path / "kept")


def test_a_trace_that_perfetto_recorded_is_spared(wakeline, tmp_path, trace):
    clocks, uid, sequence = "3206 0a0408061001", "188f4e", "5001"
    packet = bytes.fromhex(clocks + uid + sequence)
    (tmp_path / "kept").write_bytes((bytes([0x0A, len(packet)]) + packet) * 3)
    assert_spared(wakeline, tmp_path / "kept", "export --to perfetto -o")


def test_an_archive_and_the_counts_of_perf_stat_are_spared(wakeline, tmp_path, trace):
    with tarfile.open(tmp_path / "archive", "w") as archive:
        archive.add(trace, "perf.data")
    assert_spared(wakeline, tmp_path / "archive")
    (tmp_path / "counts").write_text("# started on Fri May  1 10:00:00 2026\n\n5,,cycles,9,100,,\n")
    assert_spared(wakeline, tmp_path / "counts")


@pytest.mark.parametrize(
    "folder, parts, new_part",
    [
        (f"{CTF}/kernel", ["metadata", "k_1", "index/k_0.idx"], "k_9"),
        ("perf/chain-threads.data", ["data", "data.1"], "data.9"),
    ],
)
def test_a_folder_keeps_its_parts(wakeline, recorded, tmp_path, trace, folder, parts, new_part):
    folder = shutil.copytree(recorded / folder, tmp_path / "folder")
    for _ in range(2):
        wakeline("tasks", folder, "-o", folder / "runs.csv")
    (folder / parts[1]).write_bytes(b"")
    for part in parts:
        assert_spared(wakeline, folder / part)
    wakeline("tasks", "-o", folder / new_part, status=2)
    assert not (folder / new_part).exists()


@pytest.mark.parametrize("name", ["perf/chain-callchains.data", "ftrace/messages-text.txt"])
def test_any_result_may_be_written_over_any_other(wakeline, recorded, tmp_path, name):
    (tmp_path / "result").touch()
    for command in [*COMMANDS, "tasks --format csv", "dump --format json", "graph --format dot"]:
        assert wakeline(*arguments(command, recorded / name, "result"), status=None).status != 2
    wakeline("graph", "--save", "result", recorded / name)
    for layout in ([], ["-x,"], ["-j"], []):
        wakeline("stat", *layout, "-o", "result", recorded / "stat/record-plain.data")


@pytest.mark.parametrize("writer", WRITERS)
def test_an_output_is_as_private_as_its_trace(wakeline, tmp_path, trace, writer):
    for given, expected in ((0o600, 0o600), (0o640, 0o640), (0o400, 0o600), (0o666, 0o644)):
        trace.chmod(given)
        wakeline(*writer.split(), f"new-{given}")
        assert mode(tmp_path / f"new-{given}") == expected


@pytest.mark.parametrize(
    "old, given, expected", [(0o666, 0o600, 0o600), (0o600, 0o644, 0o600), (0o664, 0o664, 0o664)]
)
def test_an_earlier_result_is_narrowed_and_never_widened(
    wakeline, tmp_path, trace, old, given, expected
):
    (tmp_path / "result").touch()
    (tmp_path / "result").chmod(old)
    trace.chmod(given)
    wakeline("tasks", "-o", "result")
    assert mode(tmp_path / "result") == expected


@pytest.mark.parametrize(
    "command",
    ["diff perf.data other", "tasks --formats-from other", "tasks link", "graph --rules rules"],
)
def test_the_most_private_input_counts(wakeline, tmp_path, trace, command):
    shutil.copy(trace, tmp_path / "other").chmod(0o600)
    (tmp_path / "link").symlink_to("other")
    (tmp_path / "rules").write_text("sched_waking(pid=(.*)).match(sched_switch(next_pid=\\1))\n")
    (tmp_path / "rules").chmod(0o600)
    wakeline(*command.split(), "-o", "result")
    assert mode(tmp_path / "result") == 0o600


@pytest.mark.parametrize("named", ["", "kernel/metadata"])
@pytest.mark.parametrize(
    "part, given, expected",
    [("kernel", 0o755, 0o644), ("kernel", 0o750, 0o640), ("kernel/k_2", 0o600, 0o600)],
)
def test_all_of_a_folder_counts(wakeline, recorded, tmp_path, named, part, given, expected):
    folder = shutil.copytree(recorded / CTF, tmp_path / "folder")
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)
    (folder / part).chmod(given)
    wakeline("info", folder / named, "-o", "result")
    assert mode(tmp_path / "result") == expected


def test_what_comes_through_a_pipe_is_private(wakeline, tmp_path, trace):
    wakeline("tasks", "-", "-o", "piped", input=trace.read_bytes())
    with trace.open() as file:
        command = wakeline.command("tasks", "-", "-o", tmp_path / "redirected")
        subprocess.run(command, stdin=file, env=wakeline.env, check=True)
    assert (mode(tmp_path / "piped"), mode(tmp_path / "redirected")) == (0o600, 0o644)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to any group")
@pytest.mark.parametrize("given, expected", [(0o640, 0o600), (0o604, 0o600), (0o644, 0o644)])
def test_one_group_does_not_get_the_rights_of_another(wakeline, tmp_path, trace, given, expected):
    os.chown(trace, -1, os.getegid() + 1)
    trace.chmod(given)
    wakeline("tasks", "-o", "result")
    assert mode(tmp_path / "result") == expected


def test_an_access_control_list_lets_nobody_else_in(wakeline, tmp_path, trace):
    owner, user, group, mask, others, anyone = 1, 2, 4, 16, 32, 2**32 - 1
    entries = [(owner, 6, anyone), (user, 4, 1234), (group, 0, anyone), (mask, 4, anyone)]
    acl = struct.pack("<I", 2) + b"".join(
        struct.pack("<HHI", *entry) for entry in [*entries, (others, 0, anyone)]
    )
    (tmp_path / "shared").mkdir()
    try:
        os.setxattr(tmp_path / "shared", "system.posix_acl_default", acl)
    except OSError as error:
        pytest.skip(f"no access control lists here: {error}")
    trace.chmod(0o640)
    wakeline("tasks", "-o", "shared/result")
    os.setxattr(trace, "system.posix_acl_access", acl)
    wakeline("tasks", "-o", "result")
    assert mode(tmp_path / "result") == mode(tmp_path / "shared/result") == 0o600


def test_the_cache_is_private(wakeline, trace):
    wakeline("view", "--html", "page", "--cache", "always")
    assert {mode(path) for path in (wakeline.cache / "wakeline").iterdir()} == {0o600}


KILLED_WRITER = """
import os, sqlite3, sys
database = sqlite3.connect("old.db", isolation_level=None)
database.executescript(f'''PRAGMA journal_mode = {sys.argv[1]}; PRAGMA cache_size = 1;
    CREATE TABLE stale (x); INSERT INTO stale VALUES (zeroblob(99999));
    BEGIN; UPDATE stale SET x = randomblob(999999)''')
os._exit(0)
"""


@pytest.mark.parametrize("name", ["old.db", "link.db"])
@pytest.mark.parametrize("journal, left", [("wal", ["-shm", "-wal"]), ("delete", ["-journal"])])
def test_a_database_takes_nothing_from_an_earlier_one(
    wakeline, tmp_path, trace, name, journal, left
):
    def leftovers():
        return sorted(path.name.removeprefix("old.db") for path in tmp_path.glob("old.db-*"))

    subprocess.run([sys.executable, "-c", KILLED_WRITER, journal], cwd=tmp_path, check=True)
    (tmp_path / "link.db").symlink_to("old.db")
    wakeline("export", "--to", "sqlite", "-o", name, "--thread", "nobody", status=1)
    assert leftovers() == left
    wakeline("export", "--to", "sqlite", "-o", name)
    assert leftovers() == []
    database = sqlite3.connect(tmp_path / name)
    assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert database.execute("SELECT tid FROM threads ORDER BY tid").fetchall() == [(A,), (B,)]


def test_a_file_that_is_only_named_like_a_journal_stays(wakeline, tmp_path, trace):
    (tmp_path / "lab-journal").write_text("Monday: recorded the build.\n")
    wakeline("export", "--to", "sqlite", "-o", "lab")
    assert (tmp_path / "lab-journal").read_text() == "Monday: recorded the build.\n"


@pytest.mark.parametrize("limit", ["1:2", "200:", "+1:+2"])
@pytest.mark.parametrize("source", ["perf.data", "saved"])
def test_no_page_is_written_for_a_time_outside_the_trace(wakeline, tmp_path, trace, source, limit):
    wakeline("graph", "--save", "saved")
    result = wakeline("view", source, "--html", "page", "--time-limit", limit, status=1)
    assert "no page is written" in result.stderr and not (tmp_path / "page").exists()


def test_the_extension_chooses_the_format(wakeline, tmp_path, trace):
    def written(command, name, *options):
        wakeline(command, "-o", name, *options)
        return (tmp_path / name).read_text()

    assert parse_csv(written("tasks", "a.CSV")) == wakeline.csv("tasks")
    assert json.loads(written("tasks", "a.json").splitlines()[0]) == wakeline.json("tasks")[0]
    assert ElementTree.fromstring(written("graph", "a.svg")).tag.endswith("svg")
    assert written("graph", "a.dot") == wakeline("graph", "--format", "dot").stdout
    assert written("graph", "a.mmd") == wakeline("graph", "--format", "mermaid").stdout
    plain = wakeline("tasks").stdout
    assert written("tasks", "a.txt") == written("tasks", "a.csv", "--format", "text") == plain


def test_a_layout_of_stat_goes_before_the_extension(wakeline, recorded, tmp_path):
    counts = recorded / "stat/record-plain.data"
    for layout, name in (("-x,", "a.csv"), ("-j", "a.json")):
        wakeline("stat", layout, "-o", name, counts)
        assert (tmp_path / name).read_text() == wakeline("stat", layout, counts).stdout


@pytest.mark.parametrize("command, name", [("why", "a.svg"), ("graph", "a.png"), ("tasks", "a.db")])
def test_an_extension_that_would_mislead_is_refused(wakeline, tmp_path, trace, command, name):
    assert "--format" in wakeline(command, "-o", name, status=2).stderr
    assert not (tmp_path / name).exists()


def test_a_suggested_command_works(wakeline, recorded, tmp_path):
    shutil.copy(recorded / "perf/chain-killed.data", tmp_path / "-it's cut")
    shutil.copy(recorded / "perf/chain-full.data", tmp_path / "a whole")
    options = ["--formats-from", "a whole", "--symfs", ".", "--time-limit", "+0 s:"]
    lines = wakeline("why", *options, "--", "-it's cut").stdout.splitlines()
    commands = [shlex.split(line.partition(": wakeline ")[2]) for line in lines]
    assert any(commands)
    for command in filter(None, commands):
        assert command[:8] == ["why", "./-it's cut", *options]
        wakeline(*command)
