"""Naming addresses. The expected names and places come from nm and objdump."""

import gzip
import lzma
import os
import re
import shutil
import subprocess
import time
from types import SimpleNamespace

import pytest
from perfwriter import Event
from samples_support import HERE, KERNEL, kernel_code, mapped, sample, write
from support import parse_csv

BASE = 0x7F0000000000
BUILD_ID = "0123456789abcdef0123456789abcdef01234567"
MANGLED = {
    "_ZNK5space5Thing3runEPKci": "space::Thing::run",
    "_ZN5space4pickIiEESt6vectorIT_SaIS2_EES2_": "space::pick<int>",
    "_ZN12_GLOBAL__N_14stepEv.isra.0": "(anonymous namespace)::step",
    "_ZZ4mainENKUliE_clEi": "main::{lambda(int)#1}::operator()",
    "_ZlsIcEbR1AT_": "operator<< <char>",
    "_ZN36_$LT$T$u20$as$u20$core..any..Any$GT$7type_id17h0123456789abcdefE": (
        "<T as core::any::Any>::type_id"
    ),
    "_Znot_mangled": "_Znot_mangled",
}
SOURCE = """
#include <stdlib.h>
static __attribute__((used)) int inner(int x) { return x * 3; }
int outer(char *text) { return atoi(text) + rand(); }
""" + "".join(
    f'int f{i}(void) __asm__("{name}"); int f{i}(void) {{ return {i}; }}\n'
    for i, name in enumerate(MANGLED)
)


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def compile_library(path, build_id=BUILD_ID, *options):
    """Its code lies at another address than its offset, as lld and prelinking leave it."""
    linking = f"-Wl,--build-id={'0x' + build_id if build_id else 'none'},-Ttext-segment=0x50000"
    run("gcc", "-shared", "-fPIC", linking, *options, "-xc", "-", "-o", path, input=SOURCE)
    code = run("objdump", "-dF", path)
    labels = re.findall(r"^\w+ <(.*)> \(File Offset: (\w+)\):", code, re.M)
    return SimpleNamespace(path=path, offsets={name: int(at, 16) for name, at in labels})


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compile_library(tmp_path_factory.mktemp("library") / "lib.so")


@pytest.fixture
def names(wakeline, tmp_path):
    """names(records, addresses, *options) -> the name of each, or None; .notes has the notes."""
    wakeline.env["HOME"] = str(tmp_path)

    def report(records, addresses, *options, mode=2, **facts):
        samples = [
            sample(10 + i, ip, mode=mode, period=1000 - i, cpu=i) for i, ip in enumerate(addresses)
        ]
        trace = write(tmp_path / "trace", [*records, *samples], **facts)
        result = wakeline("report", "--format=csv", "-s", "cpu,symbol", trace, *options)
        report.notes = result.stderr
        found = [row["symbol"] for row in parse_csv(result.stdout)]
        return [None if name.startswith("0x") else name for name in found]

    return report


def in_file(names, library, path, *options, wanted=("inner", "outer"), inode=0, **facts):
    facts.setdefault("build_ids", {path: BUILD_ID})
    addresses = [BASE + library.offsets[name] + 1 for name in wanted]
    return names([mapped(1, path, BASE, 1 << 20, inode=inode)], addresses, *options, **facts)


def put(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(source, target)


def test_build_id_in_the_map_record(names, library):
    address = BASE + library.offsets["inner"]
    for build_id, expected in ((BUILD_ID, "inner"), ("ff" * 20, None)):
        record = mapped(1, library.path, BASE, 1 << 20, build_id=build_id)
        assert names([record], [address]) == [expected]
    assert "not the recorded build" in names.notes


def test_short_build_id(names, tmp_path):
    short = compile_library(tmp_path / "short.so", BUILD_ID[:16])
    found = in_file(names, short, short.path, build_ids={short.path: BUILD_ID[:16]})
    assert found == ["inner", "outer"]


@pytest.mark.parametrize(
    "place, options",
    [
        ("root/gone/lib.so", ["--symfs", "root"]),
        ("root/any name", ["--symfs", "root"]),
        (f".debug/.build-id/01/{BUILD_ID[2:]}/elf", []),
        (f"kept/.build-id/01/{BUILD_ID[2:]}", ["--buildid-dir", "kept"]),
    ],
)
def test_places(names, library, tmp_path, place, options):
    assert in_file(names, library, "/gone/lib.so") == [None, None]
    assert "lib.so: not found" in names.notes
    put(library.path, tmp_path / place)
    assert in_file(names, library, "/gone/lib.so", *options) == ["inner", "outer"]


@pytest.mark.parametrize(
    "place",
    [f"usr/lib/debug/.build-id/01/{BUILD_ID[2:]}.debug", "lib/.debug/d", "usr/lib/debug/lib/d"],
)
def test_debug_files(names, library, tmp_path, place):
    (tmp_path / "root/lib").mkdir(parents=True)
    run("objcopy", "--only-keep-debug", library.path, "d", cwd=tmp_path)
    run("objcopy", "-S", "--add-gnu-debuglink=d", library.path, "root/lib/l.so", cwd=tmp_path)
    assert in_file(names, library, "/lib/l.so", "--symfs=root") == [None, "outer"]
    put(tmp_path / "d", tmp_path / "root" / place)
    assert in_file(names, library, "/lib/l.so", "--symfs=root") == ["inner", "outer"]


def test_debug_link_without_build_id(names, tmp_path):
    plain = compile_library(tmp_path / "plain.so", "")
    run("objcopy", "--only-keep-debug", "plain.so", "d", cwd=tmp_path)
    run("objcopy", "-S", "--add-gnu-debuglink=d", "plain.so", cwd=tmp_path)
    facts = dict(build_ids={}, hostname=HERE)
    assert in_file(names, plain, plain.path, **facts) == ["inner", "outer"]
    with (tmp_path / "d").open("ab") as debug:
        debug.write(b"changed")
    assert in_file(names, plain, plain.path, **facts) == [None, "outer"]


def test_compressed_symbols_inside(names, library, tmp_path):
    run("objcopy", "--only-keep-debug", library.path, "d", cwd=tmp_path)
    (tmp_path / "d.xz").write_bytes(lzma.compress((tmp_path / "d").read_bytes(), preset=0))
    run("objcopy", "-S", "--add-section=.gnu_debugdata=d.xz", library.path, "l.so", cwd=tmp_path)
    assert in_file(names, library, tmp_path / "l.so") == ["inner", "outer"]


def test_without_a_build_id(names, library, tmp_path):
    path = put(library.path, tmp_path / "lib.so")
    inode = path.stat().st_ino

    def is_named(*options, **facts):
        return in_file(names, library, path, *options, build_ids={}, **facts) != [None, None]

    assert is_named(hostname=HERE, inode=inode)
    assert not is_named(hostname=HERE, inode=inode + 1)
    assert not is_named(hostname="elsewhere", inode=inode) and "--symfs" in names.notes
    assert is_named("--symfs=/", hostname="elsewhere")
    os.utime(path, (0, path.stat().st_mtime + 1000))
    assert not is_named(hostname=HERE, inode=inode)


def test_two_files_at_one_path(names, library):
    """The trace's one build id for the path may be either's."""
    records = [mapped(n, library.path, n * BASE, 1 << 20, inode=n) for n in (1, 2)]
    addresses = [n * BASE + library.offsets["inner"] for n in (1, 2)]
    assert names(records, addresses, build_ids={library.path: BUILD_ID}) == [None, None]


@pytest.mark.parametrize("options", [[], ["-fno-builtin", "-Wl,-z,now"]])
def test_stubs(names, tmp_path, options):
    made = compile_library(tmp_path / "l.so", BUILD_ID, *options)
    stubs = [name for name in made.offsets if name.endswith("@plt")]
    assert "rand@plt" in stubs
    assert in_file(names, made, made.path, wanted=stubs) == stubs


def test_demangling(names, library):
    assert in_file(names, library, library.path, wanted=MANGLED) == list(MANGLED.values())
    assert in_file(names, library, library.path, "--no-demangle", wanted=MANGLED) == list(MANGLED)


def test_paths_that_are_no_elf_files(names, library, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "text").write_text("text")
    (tmp_path / "cut").write_bytes(library.path.read_bytes()[:2000])
    for path in ("fifo", "text", "cut", "."):
        for options in ([], ["--symfs=."]):
            assert in_file(names, library, tmp_path / path, *options) == [None, None]


def test_jit_map(names, tmp_path):
    (tmp_path / "root/tmp").mkdir(parents=True)
    (tmp_path / "root/tmp/perf-1.map").write_text(
        "\ufeff1000 10 JS:*run app.js:3\r\n0x1020 0x10 twice\n1020 10 twice\nnoise\n"
        "1040 20 old\n1050 20 new\n1080"
    )
    records, addresses = [mapped(1, "//anon", 0x1000, 0x1000)], [0x100F, 0x1010, 0x1020, 0x1055]
    assert names(records, addresses, "--symfs=root") == ["JS:*run app.js:3", None, "twice", None]
    assert names(records, addresses) == [None] * 4 and "/tmp/perf-1.map" in names.notes


@pytest.mark.parametrize(
    "written, exits, is_named",
    [(0, True, True), (-3600, False, False), (3600, False, True), (3600, True, False)],
)
def test_a_jit_map_of_another_process_with_the_pid(wakeline, tmp_path, written, exits, is_named):
    pid, now = os.getpid(), time.monotonic_ns()
    events = [
        Event(now, 0, pid, pid, "COMM", dict(comm="jit", by_exec=True)),
        mapped(now + 1, "//anon", 0x1000, 0x1000, pid=pid),
        sample(now + 2, 0x1008, pid=pid),
        Event(now + 3, 0, pid, pid, "EXIT", dict(pid=pid, ppid=1, tid=pid, ptid=1)),
    ]
    trace = write(tmp_path / "t", events[: 3 + exits], hostname=HERE)
    path = f"/tmp/perf-{pid}.map"
    with open(path, "w") as listing:
        listing.write("1000 10 hot\n")
    try:
        os.utime(path, (time.time() + written,) * 2)
        result = wakeline("report", trace)
        assert "hot" in wakeline("report", "--symfs=/", trace).stdout
    finally:
        os.remove(path)
    assert ("hot" in result.stdout) == is_named
    assert ("not written while" in result.stderr) != is_named


TEXT, MODULE = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000
KALLSYMS = f"""{TEXT:x} T _text
{TEXT + 0x100:x} T schedule
{TEXT + 0x200:x} t helper
{TEXT + 0x300:x} d table
{TEXT + 0x1000:x} T _etext
{TEXT + 0x9000:x} B _end
{MODULE:x} t probe\t[my_disk]
""".encode()


def in_kernel(names, *options, text=TEXT, size=0x1000, module=MODULE, **facts):
    records = [
        mapped(1, "[kernel.kallsyms]_text", text, size, text, -1, KERNEL),
        mapped(1, "/lib/modules/my-disk.ko.xz", module, 0x4000, 0, -1, KERNEL),
    ]
    addresses = [text + 0x1FF, text + 0x200, text + 0x300, MODULE + 8]
    return names(records, addresses, *options, mode=KERNEL, **facts)


@pytest.mark.parametrize(
    "content",
    [
        KALLSYMS,
        gzip.compress(KALLSYMS, mtime=0),
        b"\xef\xbb\xbf" + KALLSYMS.replace(b"\n", b"\r\n"),
    ],
    ids=["plain", "gzip", "windows"],
)
def test_kallsyms(names, tmp_path, content):
    (tmp_path / "k").write_bytes(content)
    assert in_kernel(names, "--kallsyms=k") == ["schedule", "helper", None, "probe"]


def test_kallsyms_of_another_boot_or_kernel(names, tmp_path):
    (tmp_path / "k").write_bytes(KALLSYMS)
    core_only = ["schedule", "helper", None, None]
    assert in_kernel(names, "--kallsyms=k", text=TEXT + 0x200000) == core_only
    assert in_kernel(names, "--kallsyms=k", module=MODULE - 0x2000) == core_only
    assert in_kernel(names, "--kallsyms=k", size=0x1040)[:2] == [None, None]
    assert "another kernel" in names.notes
    assert in_kernel(names, "--kallsyms=k", text=0xFFFF800008000000, size=1 << 40) == [None] * 4


def test_kallsyms_that_cannot_be_checked(names, tmp_path):
    (tmp_path / "k").write_bytes(KALLSYMS)
    assert in_kernel(names, "--kallsyms=k")[0] == "schedule" and not names.notes
    assert in_kernel(names, "--kallsyms=k", size=1 << 29)[0] == "schedule"
    assert "right only if" in names.notes
    assert in_kernel(names, "--kallsyms=k", size=1 << 29, text=TEXT + 0x200000) == [None] * 4
    assert "another boot" in names.notes


def test_kallsyms_in_the_cache(names, tmp_path):
    facts = dict(build_ids={"[kernel.kallsyms]": BUILD_ID}, hostname=HERE)
    assert in_kernel(names, **facts) == [None] * 4 and "--kallsyms" in names.notes
    folder = tmp_path / f".debug/.build-id/01/{BUILD_ID[2:]}"
    folder.mkdir(parents=True)
    (folder / "kallsyms").write_bytes(KALLSYMS)
    assert in_kernel(names, **facts) == ["schedule", "helper", None, "probe"]


def test_the_kernels_image(names, tmp_path):
    source = "_text: .org 0x100\nschedule: .org 0x200\nhelper: .org 0x300\n"
    linking = f"-Wl,--build-id=0x{BUILD_ID},-Ttext={TEXT:#x},-e0"
    command = ["gcc", "-nostdlib", "-static", linking, "-xassembler", "-", "-o", "vmlinux"]
    run(*command, input=source, cwd=tmp_path)
    facts = dict(text=TEXT + 0x200000, build_ids={"[kernel.kallsyms]": BUILD_ID})
    assert in_kernel(names, "--symfs=.", **facts) == ["schedule", "helper", None, None]


def test_code_that_the_kernel_made(names):
    records = [
        mapped(1, "[kernel.kallsyms]_text", TEXT, 0x1000, TEXT, -1, KERNEL),
        kernel_code(2, "bpf_prog_1_filter", MODULE, 0x40),
        kernel_code(11, "bpf_prog_1_filter", MODULE, 0x40, gone=True),
    ]
    assert names(records, [MODULE + 1, MODULE + 0x40, MODULE + 1], mode=KERNEL) == [
        "bpf_prog_1_filter", None, None,
    ]


@pytest.mark.parametrize(
    "content, advice",
    [
        (b"0000000000000000 T _text\n", "as root"),
        (b"hello\n", "/proc/kallsyms"),
        (b"", "/proc/kallsyms"),
        (gzip.compress(KALLSYMS, mtime=0)[:40], "copy it again"),
    ],
)
def test_useless_kallsyms(wakeline, recorded, tmp_path, content, advice):
    (tmp_path / "listing").write_bytes(content)
    trace = recorded / "perf/preempt-cpu-clock.data"
    message = wakeline("report", "--kallsyms=listing", trace, status=1).stderr
    assert "listing: " in message and advice in message


def test_missing_folder(wakeline):
    assert "nowhere: " in wakeline("report", "--symfs=nowhere", status=1).stderr
