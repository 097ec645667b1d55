"""Reading what wakeline record adds to a perf.data file. test_record.py has the writing."""

import random
import re
import shutil
import subprocess

import pytest
from addendum_support import MAGIC, addendum, split_addendum
from samples_support import KERNEL, mapped, sample, write
from scene import A, B, Scene, path
from support import DATA, parse_csv

BASE, TEXT = 0x7F0000000000, 0xFFFFFFFF81000000
BUILD_ID = "ab" * 20
LINES = (
    "snapshot 1 99 950000000 1000000000",
    "cgroup /web 20000000 100000000 -1 -1 1 99 500 10 9 800 0 0 0",
    f"thread {A} {A} first 1 80 0 /web /web",
    "stuck 7 7 hung D 74 3 0 0  0 7f00 fsync libc.so.6 io_schedule",
    "disk 8 0 sda",
    f"module /gone/lib.so {BUILD_ID} 0",
    "function 100 200 _ZN5space3runEv",
    "function 140 150 inner\\011most",
    "variable 4000 4028 cache_lock",
    "module /gone/lib.so  2a",
    "function 100 200 namesake",
    "module [kernel.kallsyms]  0",
    f"function {TEXT:x} {TEXT + 64:x} in_kernel",
)


@pytest.fixture
def bare(tmp_path):
    """Samples that each fall in another function, and one that falls in none."""
    records = [
        mapped(1, "/gone/lib.so", BASE, 0x1000, build_id=BUILD_ID),
        mapped(1, "/gone/lib.so", BASE, 0x1000, pid=2, inode=42),
        sample(2, BASE + 0x1FF, period=5),
        sample(3, BASE + 0x140, period=4),
        sample(4, BASE + 0x100, period=3, pid=2),
        sample(5, TEXT + 8, period=2, mode=KERNEL),
        sample(6, BASE + 0x200, period=1),
    ]
    return write(tmp_path / "bare.data", records).read_bytes()


def symbols(wakeline, content, *options, name="trace.data"):
    (wakeline.folder / name).write_bytes(content)
    done = wakeline("report", "--format=csv", name, *options)
    names = [row["symbol"] for row in parse_csv(done.stdout)]
    assert len(names) == 5
    return [name for name in names if not name.startswith("0x")], done.stderr


def test_addresses_are_named_without_their_files(wakeline, bare):
    names, notes = symbols(wakeline, bare + addendum(*LINES), name="whole.data")
    assert names == ["space::run", "inner\tmost", "namesake", "in_kernel"]
    assert "no symbols" not in notes
    assert symbols(wakeline, bare + addendum(*LINES), "--no-demangle")[0][0] == "_ZN5space3runEv"
    [facts] = wakeline.json("info", "whole.data")
    assert facts["names"] == "functions: 4, variables: 1, files: 3"
    assert re.findall(r"\d+", facts["snapshot"]) == ["1"] * 4


def test_further_fields_and_kinds_of_line_are_passed_over(wakeline, bare):
    lines = [line + " more" for line in LINES] + ["weather fine"]
    names, notes = symbols(wakeline, bare + addendum(*lines))
    assert len(names) == 4 and "addendum" not in notes


def test_a_later_version_is_left_out_and_says_so(wakeline, bare):
    names, notes = symbols(wakeline, bare + addendum(*LINES, version=2))
    assert not names and "version 2, which needs a newer wakeline" in notes


def test_other_bytes_after_perfs_are_no_addendum(wakeline, bare):
    assert "its addendum" not in symbols(wakeline, bare + bytes(100))[1]


def test_a_cut_costs_only_the_addendum(wakeline, bare):
    whole = addendum(*LINES)
    for size in [1, len(MAGIC), *range(len(MAGIC) + 1, 50, 4), *range(50, len(whole), 61), -1]:
        names, notes = symbols(wakeline, bare + whole[:size])
        assert not names and "its addendum is cut short" in notes, size


def test_a_changed_byte_gives_no_wrong_name(wakeline, bare):
    whole, chance = addendum(*LINES), random.Random(1)
    for place in chance.sample(range(len(MAGIC), len(whole)), 30):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << chance.randrange(5)
        names, notes = symbols(wakeline, bare + damaged)
        assert not names and "its addendum is" in notes, place


@pytest.mark.parametrize(
    "line",
    [
        "function 1 2 of_no_module",
        "disk 8",
        "disk 8 4294967296 sda",
        "disk 8 0 sda\\",
        "disk 8 0 sd\0a",
        "snapshot 1 2 -2 4",
        f"snapshot 1 {2**63 - 1} 3 4",
        "stuck 7 7 hung ; 74 3 0 0  0 7f00 fsync libc.so.6 io_schedule",
        f"module /lib.so  {2**64:x}",
    ],
)
def test_a_bad_line_with_a_right_checksum(wakeline, bare, line):
    names, notes = symbols(wakeline, bare + addendum(line, *LINES))
    assert not names and "its addendum is damaged" in notes


def test_disks_and_cgroups_get_their_names(wakeline, tmp_path):
    scene = Scene()
    scene.run(0, A)
    scene.run(0, B)
    scene.sleep(10, A, "D")
    scene.block_issue(12, 1, sector=64)
    with scene.irq(20, 1, "virtio0"):
        scene.block_complete(20, 1, sector=64)
        scene.waking(20, 1, A, 0)
    scene.run(20, A)
    scene.sleep(30, A)
    scene.sleep(30, B)
    trace = scene.save(tmp_path)
    trace.write_bytes(trace.read_bytes() + addendum(*LINES))
    assert path(wakeline, trace, A, 10, 20, columns=("detail",)) == [(10, 20, "sda")]
    assert {row["tid"] for row in wakeline.json("latency", "--cgroup", "/web", trace)} == {A}


@pytest.mark.parametrize(
    "architecture, registers, arguments",
    [("x86_64", 0b111000, [3, 2, 1]), ("aarch64", 0b111, [1, 2, 3]), ("x86_64", 0b10101, None)],
)
def test_arguments_come_in_the_order_of_the_call(
    wakeline, tmp_path, architecture, registers, arguments
):
    scene = Scene()
    scene.run(0, A)
    scene.sleep(10, A)
    fields = ("identifier", "tid", "time", "cpu", "raw", "regs_user")
    trace = scene.save(tmp_path, fields=fields, architecture=architecture, registers=registers)
    idle, asleep = re.findall(".*sched_switch.*", wakeline("dump", trace).stdout)
    found = re.search(r"arguments=\[(.*?)\]", asleep)
    assert (found and [int(word, 16) for word in found[1].split(",")]) == arguments
    assert "arguments" not in idle


@pytest.fixture
def version_1(tmp_path):
    """Made by tools/lab/recipes/addendum.sh: the names are those in programs/blocked.c."""
    return shutil.copy(DATA / "addendum-v1.data", tmp_path)


def test_a_recording_of_version_1_opens(wakeline, version_1):
    done = wakeline("report", "--format=csv", version_1)
    rows = parse_csv(done.stdout)
    assert {row["event"] for row in rows} == {"cpu-clock"} and not done.stderr
    assert [row["symbol"] for row in rows if row["comm"] == "boxed"][0] == "copied_code"
    assert wakeline.json("report", "-e", "sched_switch", version_1)


def test_a_graph_keeps_the_names(wakeline, version_1):
    wakeline("graph", "--save", "saved.graph", version_1)
    for trace in (version_1, version_1, "saved.graph"):
        done = wakeline("why", "--folded", "--limit-to-tasks", "boxed,waiter", trace)
        assert re.search("^waiter.*;futex_wait", done.stdout, re.M)
        assert re.search("^boxed.*;main;", done.stdout, re.M)
        assert "no symbols" not in done.stderr


@pytest.mark.skipif(not shutil.which("perf"), reason="needs perf")
def test_perf_reads_the_file_as_without_the_addendum(version_1, tmp_path):
    def script():
        command = ["perf", "script", "-f", "-G", "-F", "comm,tid,time,event", "-i", version_1]
        done = subprocess.run(command, capture_output=True, check=True)
        return done.stdout, done.stderr

    whole = script()
    own, _ = split_addendum((DATA / "addendum-v1.data").read_bytes())
    (tmp_path / "addendum-v1.data").write_bytes(own)
    assert script() == whole and b"sched:sched_switch" in whole[0]
