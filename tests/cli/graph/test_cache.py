"""The cache of graphs, and wakeline cache."""

import os
import shutil
import stat
import subprocess

import pytest

from graph_support import pairs_of, wakings
from support import PROGRAM

ALWAYS = ("--cache", "always")
CHAIN = "perf/chain-full.data"


def files(wakeline):
    return sorted((wakeline.cache / "wakeline").glob("*"))


def versions(wakeline):
    """Changes when a file is written anew. A link to each keeps its inode from being reused."""
    for file in files(wakeline):
        if file.stat().st_nlink == 1:
            os.link(file, wakeline.cache / f"held-{file.stat().st_ino}")
    return [file.stat().st_ino for file in files(wakeline)]


def listed(wakeline, column):
    return [row[column] for row in wakeline.json("cache")]


@pytest.mark.parametrize(
    "trace",
    [
        CHAIN,
        "perf/messaging-lost.data",
        "perf/chain-threads.data",
        "perf/chain-per-task.data",
        "lttng/messaging-discarded",
        "ftrace/disk-v7-zstd.dat",
    ],
)
@pytest.mark.parametrize("command", ["why", "graph -l all --time-limit +0.01:"])
def test_results_and_remarks_are_the_same_from_the_cache(wakeline, recorded, trace, command):
    command = [*command.split(), recorded / trace]
    expected = wakeline(*command, "--cache", "never", status=None)
    assert not files(wakeline)
    assert wakeline(*command, *ALWAYS, status=None) == expected
    written = versions(wakeline)
    assert written and wakeline(*command, *ALWAYS, status=None) == expected
    assert versions(wakeline) == written


def test_layers_of_separate_builds_work_together(wakeline, recorded):
    common = ["-t", "tcp-client-0", "--hops", 3, recorded / "perf/tcp-full.data"]
    for layer in ("switch", "irq", "path", "net", "wakeup"):
        wakeline("graph", "-l", layer, *common, *ALWAYS)
    written, command = versions(wakeline), ["graph", "-l", "switch,irq,path,net,wakeup", *common]
    assert wakeline(*command, *ALWAYS) == wakeline(*command, "--cache", "never")
    assert len(written) == 5 and versions(wakeline) == written


def test_by_default_only_large_traces_are_cached(wakeline, recorded, tmp_path):
    wakeline("why", recorded / CHAIN)
    assert not files(wakeline)
    trace = wakings(tmp_path / "perf.data", [(1, 2), (2, 1)] * 14_000)
    assert trace.stat().st_size > 8 << 20
    wakeline("why", "-t", 1, trace)
    (file,) = files(wakeline)
    assert file.stat().st_size < 0.35 * trace.stat().st_size
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert stat.S_IMODE(file.parent.stat().st_mode) == 0o700


def test_standard_input_is_never_cached(wakeline, recorded):
    assert wakeline.csv("graph", "-", *ALWAYS, input=(recorded / CHAIN).read_bytes())
    assert not files(wakeline)


def test_a_trace_rewritten_with_the_same_size_and_time_is_read_again(wakeline, tmp_path):
    padding, trace = [(1, 2), (1, 3)] * 100, tmp_path / "perf.data"
    sizes = set()
    for woken in (2, 3, 2):
        wakings(trace, [*padding, (1, woken), *padding])
        os.utime(trace, (1, 1))
        sizes.add(trace.stat().st_size)
        assert listed(wakeline, "state") in ([], ["stale"])
        assert pairs_of(wakeline.csv("graph", "-l", "wakeup", *ALWAYS))[200] == (1, woken)
        assert listed(wakeline, "state") == ["current"]
    assert len(sizes) == 1


@pytest.mark.parametrize(
    "folder, named, stream",
    [
        ("lttng/chain", "", "kernel/k_1"),
        ("lttng/chain", "kernel/metadata", "kernel/k_1"),
        ("perf/chain-threads.data", "data", "data.1"),
    ],
)
def test_a_change_deep_in_a_folder_is_noticed(wakeline, recorded, tmp_path, folder, named, stream):
    copy = shutil.copytree(recorded / folder, tmp_path / "chain")
    trace = copy / named
    before = wakeline("graph", "-l", "switch", trace, *ALWAYS)
    (copy / stream).unlink()
    after = wakeline("graph", "-l", "switch", trace, *ALWAYS)
    assert before != after == wakeline("graph", "-l", "switch", trace, "--cache", "never")


def test_borrowed_formats_are_part_of_the_key(wakeline, recorded, tmp_path):
    shutil.copy(recorded / "perf/chain-killed.data", tmp_path / "killed")
    lender = shutil.copy(recorded / CHAIN, tmp_path / "lender")
    command = ["graph", "-l", "switch", "--formats-from", "lender"]
    wakeline(*command, "killed", *ALWAYS)
    written = versions(wakeline)
    by_another_name = wakeline(*command, "./killed", *ALWAYS)
    assert by_another_name == wakeline(*command, "./killed", "--cache", "never")
    assert "./killed has no tracepoint formats" in by_another_name.stderr
    assert versions(wakeline) == written
    wakeline("graph", "-l", "switch", "killed", *ALWAYS, status=1)
    lender.chmod(0o600)
    lender.write_bytes(b"\0gone")
    wakeline(*command, "killed", *ALWAYS, status=1)


def test_another_build_of_the_program_does_not_use_it(wakeline, recorded, tmp_path):
    program = bytearray(PROGRAM.read_bytes())
    program[program.index(b"\3\0\0\0GNU\0") + 8] ^= 1  # the note with the build ID
    (tmp_path / "other").write_bytes(program)
    (tmp_path / "other").chmod(0o700)
    other = [tmp_path / "other", "why", recorded / CHAIN, *ALWAYS]
    subprocess.run(other, env=wakeline.env, check=True, capture_output=True)
    assert set(listed(wakeline, "state")) == {"stale"}
    written = versions(wakeline)
    wakeline("why", recorded / CHAIN, *ALWAYS)
    assert versions(wakeline) != written


@pytest.mark.parametrize("command", ["why", "why -t 1 --segments", "graph -l switch -t 1"])
def test_a_damaged_file_is_rebuilt(wakeline, tmp_path, command):
    wakings(tmp_path / "perf.data", [(1, 2), (2, 1)] * 3000)
    command = [*command.split(), "--time-limit", "0:", *ALWAYS]
    expected = wakeline(*command)
    (file,) = files(wakeline)
    whole = file.read_bytes()
    size = len(whole)
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1:] for at in (0, 8, 50, size // 5)]
    for damaged in (b"", whole[: size // 2], whole + b"x", *flipped):
        file.write_bytes(damaged)
        assert wakeline(*command) == expected
        assert file.read_bytes() == whole


def test_an_unwritable_cache_is_no_failure(wakeline, recorded):
    (wakeline.cache / "wakeline").write_text("in the way")
    result = wakeline("why", recorded / CHAIN, *ALWAYS)
    assert result.stdout == wakeline("why", recorded / CHAIN).stdout
    assert "not cached" in result.stderr


def test_a_full_disk_leaves_nothing_behind(wakeline, recorded):
    command = wakeline.command("why", recorded / CHAIN, *ALWAYS)
    limited = ["sh", "-c", 'ulimit -f 1; exec "$@"', "sh", *command]
    done = subprocess.run(limited, env=wakeline.env, check=True, capture_output=True, text=True)
    assert done.stdout == wakeline("why", recorded / CHAIN).stdout
    assert "not cached" in done.stderr and not files(wakeline)


def test_commands_at_once(wakeline, recorded):
    graph = ["graph", "-l", "all", "--format", "csv", recorded / "perf/make-full.data"]
    expected = wakeline(*graph).stdout.encode()
    commands = [[*graph, *ALWAYS]] * 3 + [["cache", "--clear"]]
    running = [
        (command, subprocess.Popen(wakeline.command(*command), env=wakeline.env, stdout=-1))
        for command in commands * 4
    ]
    for command, process in running:
        output = process.communicate()[0]
        assert process.returncode == 0 and (command[0] == "cache" or output == expected)
    assert set(listed(wakeline, "state")) <= {"current"}


def test_the_least_recently_used_go_first(wakeline, recorded, tmp_path):
    def use(name, limit):
        wakeline("graph", "-l", "switch", name, *ALWAYS, env={"WAKELINE_CACHE_LIMIT": str(limit)})
        for file in files(wakeline):  # time passes
            os.utime(file, (0, file.stat().st_mtime - 10))
        return "".join(os.path.basename(trace) for trace in listed(wakeline, "trace"))

    for name in "abc":
        shutil.copy(recorded / CHAIN, tmp_path / name)
    assert use("a", "1K") == ""
    assert use("a", "1G") == "a"
    room_for_two = listed(wakeline, "bytes")[0] * 5 // 2
    assert [use(name, room_for_two) for name in "bac"] == ["ba", "ab", "ca"]


def test_a_bad_limit_is_named(wakeline):
    error = wakeline("cache", env={"WAKELINE_CACHE_LIMIT": "lots"}, status=1).stderr
    assert "WAKELINE_CACHE_LIMIT" in error


def test_clearing_spares_other_files(wakeline, recorded, tmp_path):
    assert "holds 0 files" in wakeline("cache").stdout
    wakeline("graph", recorded / CHAIN, *ALWAYS)
    assert sorted(listed(wakeline, "layer")) == ["fork", "wakeup"]
    assert listed(wakeline, "trace") == [str((recorded / CHAIN).resolve())] * 2
    assert sum(listed(wakeline, "bytes")) == sum(file.stat().st_size for file in files(wakeline))
    folder = wakeline.cache / "wakeline"
    shutil.copy(files(wakeline)[0], folder / "mine.graph")
    (folder / f"{0:016}-path.graph").symlink_to("mine.graph")
    (folder / f"{1:016}-path.graph").write_text("")
    assert sorted(listed(wakeline, "state")) == ["current", "current", "damaged"]
    assert "Removed 3 files" in wakeline("cache", "--clear").stdout
    assert [file.name for file in files(wakeline)] == [f"{0:016}-path.graph", "mine.graph"]
    wakeline("cache", "perf.data", status=2)
