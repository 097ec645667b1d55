"""Traces in zip and tar archives, and under xz, bzip2 and lz4."""

import bz2
import gzip
import io
import lzma
import os
import random
import struct
import subprocess
import tarfile
import zipfile
from functools import cache

import pytest

from commands import zstd
from restrictions import WRITERS, scheduler_events
from simulator import simulate
from support import parse_csv

COUNTS = b"76,,page-faults,817359,100.00,,\n"


@cache
def world(seed):
    return simulate(seed, cpus=2, steps=1500, never=("fork", "exit", "exec"))


def write(path, form="perf.data", seed=0):
    if form == "perf folder":
        return world(seed).write(path, form="folder")
    return WRITERS[form](path, scheduler_events(world(seed)), 2)


def members(path, name):
    """The file or folder at path, as members by name."""
    if path.is_file():
        return {name: path.read_bytes()}
    files = sorted(file for file in path.rglob("*") if file.is_file())
    return {f"{name}/{file.relative_to(path)}": file.read_bytes() for file in files}


def tar_of(files, form=tarfile.PAX_FORMAT):
    """A member is bytes, or a kind of link and its target."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=form) as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                member.type, member.linkname = content
                content = b""
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()


def zip_of(files, method=zipfile.ZIP_DEFLATED):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", method, compresslevel=1) as packed:
        for name, content in files.items():
            packed.writestr(name, content)
    return archive.getvalue()


def xz(content):
    return lzma.compress(content, preset=0)


def lz4(content):
    """A frame with one block, all literals."""
    more, rest = divmod(len(content) - 15, 255)
    block = b"\xf0" + b"\xff" * more + bytes([rest]) + content
    return b"\x04\x22\x4d\x18\x60\x70\x73" + struct.pack("<I", len(block)) + block + bytes(4)


PACKERS = {
    "zip": zip_of,
    "stored zip": lambda files: zip_of(files, zipfile.ZIP_STORED),
    "tar": tar_of,
    "GNU tar": lambda files: tar_of(files, tarfile.GNU_FORMAT),
    "tar.gz": lambda files: gzip.compress(tar_of(files), 1),
    "tar.xz": lambda files: xz(tar_of(files)),
    "tar.bz2": lambda files: bz2.compress(tar_of(files), 1),
    "tar.zst": lambda files: zstd(tar_of(files)),
    "tar.gz in zip": lambda files: zip_of({"inner.tgz": gzip.compress(tar_of(files), 1)}),
    "zip in tar": lambda files: tar_of({"inner.zip": zip_of(files)}),
}


@pytest.fixture
def put(tmp_path):
    def put(content, name="packed"):
        (tmp_path / name).write_bytes(content)
        return name

    return put


def refusal(wakeline, *arguments):
    (line,) = wakeline("dump", *arguments, status=1).stderr.splitlines()
    return line


@pytest.mark.parametrize("form", [*WRITERS, "perf folder"])
def test_one_trace_inside_just_opens(wakeline, tmp_path, put, form):
    trace = write(tmp_path / "t", form)
    expected = wakeline("dump", trace)
    files = {"run/README": b"It is slow.\n", "run/empty": b""} | members(trace, "run/trâce")
    litter = {"__MACOSX/run/._t": b"\0\5\26\7"} | members(trace, "__MACOSX/run/copy")
    litter["run/trâce/._channel0_0" if trace.is_dir() else "run/._trâce"] = b"\0\5\26\7" * 50
    for kind, pack in PACKERS.items():
        assert wakeline("dump", put(pack(files | litter))) == expected, kind
    assert wakeline("dump", "-", input=zip_of(files)) == expected
    assert wakeline("dump", put(zip_of(files)) + "/run/trâce") == expected


@pytest.mark.parametrize("compress", [xz, bz2.compress, lz4, gzip.compress, zstd])
def test_a_compressed_trace_alone_or_as_a_member(wakeline, tmp_path, put, compress):
    trace = write(tmp_path / "t", "perf script")
    text, expected = trace.read_bytes(), wakeline("dump", trace)
    packed = compress(text[:5000]) + compress(text[5000:])
    assert wakeline("dump", put(packed)) == expected
    assert wakeline("dump", put(tar_of({"t": packed, "notes": compress(b"words" * 9)}))) == expected


@pytest.mark.parametrize("pack", [zip_of, tar_of])
def test_several_traces_are_listed_and_each_name_opens(wakeline, tmp_path, put, pack):
    traces = {
        "/": write(tmp_path / "a", "ctf"),
        "/a/perf.data": write(tmp_path / "b", seed=1),
        "/trace.dat": write(tmp_path / "c", "trace.dat", seed=2),
    }
    files = members(traces["/"], "kernel") | {"notes": b"words"}
    for name in "a/perf.data", "trace.dat":
        files |= members(traces["/" + name], name)
    message = refusal(wakeline, put(pack(files)))
    assert "holds 3 traces" in message
    listed = message.split("name one: ")[1].split(", ")
    assert sorted(listed) == ["packed" + name for name in traces]
    others = {"/a": "/a/perf.data", "//./a/perf.data": "/a/perf.data", "/kernel/metadata": "/"}
    for name in [*traces, *others]:
        assert wakeline("dump", "packed" + name) == wakeline("dump", traces[others.get(name, name)])
    message = refusal(wakeline, "packed/b")
    assert "no such member" in message and "packed/trace.dat" in message
    assert "not a trace" in refusal(wakeline, "packed/notes")
    assert "Not a directory" in refusal(wakeline, "b/member")


def test_lttng_sessions_are_listed_whole(wakeline, tmp_path, put):
    trace = write(tmp_path / "t", "ctf")
    files = {}
    for folder in "one/kernel", "one/ust/uid/0", "two/archives/1/kernel", "two/archives/2/kernel":
        files |= members(trace, folder)
    assert refusal(wakeline, put(tar_of(files))).endswith("name one: packed/one/, packed/two/")


def test_a_named_folder_of_ctf_traces_is_one_recording(wakeline, tmp_path, put):
    trace = write(tmp_path / "t", "ctf")
    files = members(trace, "run/a") | members(trace, "run/b")
    del files["run/a/channel0_0"], files["run/b/channel0_1"]
    assert wakeline("dump", put(zip_of(files)) + "/run") == wakeline("dump", trace)


def test_two_members_can_be_compared(wakeline, tmp_path, put):
    old, new = write(tmp_path / "old"), write(tmp_path / "new", seed=1)
    put(zip_of(members(old, "old") | members(new, "new")))
    assert wakeline.csv("diff", "packed/old", "packed/new") == wakeline.csv("diff", old, new)


def test_an_archive_with_no_trace_says_what_it_holds(wakeline, put):
    assert refusal(wakeline, put(zip_of({}))).endswith("it holds no trace")
    assert "packed/a, packed/b" in refusal(wakeline, put(zip_of({"a": b"x", "b": b"y"})))
    many = {f"\x1b[2J{number}": b"" for number in range(25)}
    message = refusal(wakeline, put(tar_of(many)))
    assert message.endswith("and 5 more") and "\x1b" not in message
    assert "wakeline stat" in refusal(wakeline, put(zip_of({"counts": COUNTS})))


def test_counts_and_saved_graphs_open_too(wakeline, tmp_path, put):
    trace = write(tmp_path / "t")
    put(zip_of(members(trace, "t") | {"counts": COUNTS}))
    assert wakeline.csv("stat", "packed") == wakeline.csv("stat", "-", input=COUNTS)
    wakeline("graph", "--save", "saved", trace)
    put(tar_of(members(tmp_path / "saved", "saved")))
    for name in "packed", "packed/saved":
        assert wakeline.csv("graph", name) == wakeline.csv("graph", "saved")


def test_no_members_path_is_written(wakeline, tmp_path, put):
    trace = write(tmp_path / "t")
    (tmp_path / "spool").mkdir()
    for pack in zip_of, tar_of:
        for name in "../up", f"{tmp_path}/absolute", "plain":
            put(pack(members(trace, name)))
            done = wakeline("info", "packed", env={"TMPDIR": str(tmp_path / "spool")})
            assert "packed/" + name.strip("./") in done.stdout
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["packed", "spool", "t"]
    assert not (tmp_path.parent / "up").exists()


@pytest.mark.parametrize("kind, prefix", [(tarfile.SYMTYPE, "../"), (tarfile.LNKTYPE, "")])
def test_links_lead_to_members(wakeline, tmp_path, put, kind, prefix):
    trace = write(tmp_path / "t", "ctf")
    files = members(trace, "run")
    files = {"stream": files["run/channel0_1"]} | files
    files["run/channel0_1"] = kind, prefix + "stream"
    for name in put(tar_of(files)), "packed/run":
        assert wakeline("dump", name) == wakeline("dump", trace)
    trace = write(tmp_path / "u")
    put(tar_of(members(trace, "one") | {"x/latest": (kind, prefix + "one")}))
    for name in "packed", "packed/x/latest", "packed/x":
        assert wakeline("dump", name) == wakeline("dump", trace)


def test_links_never_leave_the_archive(wakeline, tmp_path, put):
    trace = write(tmp_path / "t")
    targets = {"absolute": str(trace), "up": "../t", "a": "b", "b": "a", "self": "."}
    files = {name: (tarfile.SYMTYPE, target) for name, target in targets.items()}
    put(tar_of(files | {"hard": (tarfile.LNKTYPE, str(trace)), "fifo": (tarfile.FIFOTYPE, "")}))
    for name in "", *targets, "hard":
        assert "it holds no trace" in refusal(wakeline, f"packed/{name}")


def test_a_sparse_member_gets_its_holes_back(wakeline, tmp_path):
    trace = write(tmp_path / "t")
    with open(trace, "ab") as file:
        file.truncate(file.tell() + (1 << 20))
    subprocess.run(["tar", "--sparse", "-cf", "packed", "t"], cwd=tmp_path, check=True)
    assert (tmp_path / "packed").stat().st_size < trace.stat().st_size
    assert wakeline("dump", "packed").stdout == wakeline("dump", trace).stdout


@pytest.mark.parametrize("form", ["perf script", "ctf"])
@pytest.mark.parametrize("kind", PACKERS)
def test_a_cut_archive_gives_true_events_and_says_so(wakeline, tmp_path, put, kind, form):
    trace = write(tmp_path / "t", form)
    files = dict(sorted(members(trace, "t").items(), reverse=True))
    packed = PACKERS[kind](files)
    true = {row["time_ns"] for row in wakeline.csv("dump", trace)}
    # The rest of a tar file is padding, and that of a zip file repeats the members' headers.
    end = len(packed.rstrip(b"\0")) - 150 * len(files)
    for size in random.Random(kind).sample(range(600, end), 4):
        done = wakeline("dump", "--format", "csv", put(packed[:size]), status=None)
        assert done.status in (0, 1) and "cut short" in done.stderr, size
        assert done.status or {row["time_ns"] for row in parse_csv(done.stdout)} <= true


@pytest.mark.parametrize("pack", [zip_of, tar_of, lambda files: xz(files["t"])])
def test_most_of_a_trace_outlives_a_late_cut(wakeline, tmp_path, put, pack):
    trace = write(tmp_path / "t", "perf script")
    packed = pack(members(trace, "t"))
    done = wakeline("dump", put(packed[:len(packed) * 9 // 10]))
    assert "cut short" in done.stderr
    assert len(done.stdout) > len(wakeline("dump", trace).stdout) / 2


def test_a_tar_file_that_is_cut_between_members(wakeline, tmp_path, put):
    packed = tar_of(members(write(tmp_path / "t", "ctf"), "t") | {"t/channel0_2": b"more"})
    assert "cut short" in wakeline("dump", put(packed[:packed.index(b"t/channel0_2")])).stderr


def test_a_damaged_header_loses_only_its_member(wakeline, tmp_path, put):
    trace = write(tmp_path / "t")
    packed = tar_of({"first": b"1", "second": b"2"} | members(trace, "t"))
    done = wakeline("dump", put(packed.replace(b"second", b"sec0nd", 1)))
    assert done.stdout == wakeline("dump", trace).stdout and "cannot be read whole" in done.stderr


@pytest.mark.parametrize("pack", [PACKERS["stored zip"], lambda f: gzip.compress(tar_of(f), 0)])
def test_a_wrong_checksum_is_told(wakeline, tmp_path, put, pack):
    packed = pack(members(write(tmp_path / "t", "perf script"), "t"))
    assert "cannot be read" in wakeline("dump", put(packed.replace(b"prio=1", b"prio=2", 1))).stderr


def test_the_archives_damage_is_told_before_the_traces(wakeline, tmp_path, put):
    content = write(tmp_path / "t").read_bytes()
    packed = zip_of({"t": content}, zipfile.ZIP_STORED)
    packed = packed.replace(b"tracing", b"racing!")
    warning = wakeline("dump", put(packed), status=None).stderr
    assert warning.index("CRC") < warning.index("format")


def test_a_zip_file_with_a_lost_directory_is_not_called_empty(wakeline, tmp_path, put):
    packed = zip_of(members(write(tmp_path / "t"), "t")).replace(b"PK\1\2", b"PK\5\6")
    assert "damaged" in refusal(wakeline, put(packed))


def test_damage_to_another_member_is_not_the_traces(wakeline, tmp_path, put):
    trace = write(tmp_path / "t")
    packed = zip_of({"notes": b"words"} | members(trace, "t"), zipfile.ZIP_STORED)
    assert wakeline("dump", put(packed.replace(b"words", b"wards", 1))) == wakeline("dump", trace)


def test_an_encrypted_member_is_named(wakeline, tmp_path, put):
    packed = bytearray(zip_of(members(write(tmp_path / "t"), "secret")))
    packed[6] |= 1
    packed[packed.rindex(b"PK\1\2") + 8] |= 1
    assert "secret is encrypted" in refusal(wakeline, put(packed))


def test_the_limit_on_expansion_holds_across_members_and_wrappers(wakeline, put):
    ten_megabytes = zstd(bytes(10 << 20))
    assert "the limit" not in refusal(wakeline, put(ten_megabytes))
    inner = tar_of({f"{number}": ten_megabytes for number in range(12)})
    for packed in zip_of({"inner": inner}), bz2.compress(bytes(1 << 20)) * 90:
        assert "4096 times its size, the limit" in refusal(wakeline, put(packed))


def test_the_limits_on_members_and_nesting(wakeline, tmp_path, put):
    member = tar_of({"a": b""})[:512]
    assert "100000 members, the limit" in refusal(wakeline, put(zstd(member * 100_001)))
    assert "bytes, the limit" in refusal(wakeline, put(tar_of({"a/" * 3000 + "a": b""})))
    packed = write(tmp_path / "t").read_bytes()
    for _ in range(4):
        packed = zip_of({"inner": packed})
    assert wakeline("dump", put(packed)) == wakeline("dump", "t")
    assert "4 deep, the limit" in refusal(wakeline, put(zip_of({"inner": packed})))


def test_the_cache_tells_members_apart_and_sees_a_new_archive(wakeline, tmp_path, put):
    traces = [write(tmp_path / f"{seed}", seed=seed) for seed in range(2)]
    for first, second in traces, traces[::-1]:
        put(tar_of(members(first, "a") | members(second, "b")))
        for name, trace in [("a", first), ("b", second)] * 2:
            cached = wakeline.csv("graph", "--cache", "always", f"packed/{name}")
            assert cached == wakeline.csv("graph", trace)
    listing = wakeline("cache").stdout
    assert "packed/a" in listing and "packed/b" in listing and "stale" not in listing


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.xz", "tar.bz2"])
def test_no_output_replaces_an_archive_or_is_wider_open(wakeline, tmp_path, put, kind):
    packed = PACKERS[kind](members(write(tmp_path / "t"), "t"))
    os.chmod(tmp_path / put(packed), 0o600)
    for trace in "t", "packed", "packed/t":
        assert "would replace" in wakeline("tasks", "-o", "packed", trace, status=2).stderr
    assert (tmp_path / "packed").read_bytes() == packed
    wakeline("tasks", "-o", "out", "packed/t")
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600
