"""Inputs at and past the stated limits. Each run has a cap on memory and on CPU time."""

import struct
import subprocess
import tarfile

import pytest

from commands import is_sanitized, zstd
from ctf_writer import Lttng, ticks, write_bare
from perfwriter import Event
from samples_support import mapped, sample, write
from script import Script
from tracedat import Dat

DAY = 24 * 3600 * 10**9
CAPS = [] if is_sanitized() else ["prlimit", f"--as={512 << 20}", "--cpu=3"]
SWITCH = (
    " t-{1} [{0:03}] d..2. 1.{3:06}: sched_switch: prev_comm=t prev_pid={1} prev_prio=120"
    " prev_state=S ==> next_comm=t next_pid={2} next_prio=120\n"
)
TSDL = "/* CTF 1.8 */ typealias integer { size = 8; } := u8; trace { byte_order = le; };"


@pytest.fixture
def capped(wakeline):
    plain = wakeline.command
    wakeline.command = lambda name, *args: [*CAPS, *plain(name, "--jobs", 2, *args)]
    return wakeline


def text(lines):
    return ("# tracer: nop\n" + "".join(lines)).encode()


def zeros_in_zstd(mebibytes):
    """Each block of four bytes repeats one byte 128 Ki times."""
    block, final = (struct.pack("<I", 1 << 20 | 2 | flag) for flag in (0, 1))
    return b"\x28\xb5\x2f\xfd\x00\x58" + block * (8 * mebibytes - 1) + final


class Bomb(Dat):
    """Each chunk of zeros holds 64 MiB."""

    def piece(self, data):
        if data.strip(b"\0"):
            return super().piece(data)
        packed = zeros_in_zstd(64)
        return self.pack("II", len(packed), 64 << 20) + packed


def doubled(leaf, times):
    """TSDL for the structure s0 and for each further one, which holds two of the one before."""
    steps = (f"struct s{n + 1} {{ struct s{n} a, b; }};" for n in range(times))
    event = f"event {{ name = e; fields := struct {{ u8 n; struct s{times} s; }}; }};"
    return f"{TSDL} struct s0 {{ {leaf} }}; {''.join(steps)} {event}"


def write_perf_bomb(path):
    whole = two_switches(path, 5, form="pipe").read_bytes()
    packed = zeros_in_zstd(1000)
    packed += bytes(-len(packed) % 8)
    path.write_bytes(whole + struct.pack("<IHH", 81, 0, 8 + len(packed)) + packed)


def write_options_bomb(path):
    dat = Dat(7, compression="zstd")
    out = bytearray(b"\x17\x08\x44tracing7\0\0\x08" + dat.pack("I", 4096) + b"zstd\0\0")
    size = 63 << 20
    out += dat.pack("Q", len(out) + 8)
    for _ in range(6):
        packed = zstd(dat.option(0, dat.pack("Q", len(out) + 200 + size // 2**15)))
        packed += zeros_in_zstd(63)
        piece = dat.pack("II", len(packed), size + 14) + packed
        out += (dat.pack("HHIQ", 0, 1, 0, len(piece)) + piece).ljust(200 + size // 2**15, b"\0")
    path.write_bytes(out)


def write_sparse(path, start, size):
    with open(path, "wb") as file:
        file.write(start)
        file.truncate(size)


PAST = {
    "zstd": (lambda p: p.write_bytes(zeros_in_zstd(100_000)), "more than 4096 times"),
    "perf -z": (write_perf_bomb, "more than 4096 times"),
    "trace.dat chunks": (
        lambda p: Bomb(7, compression="zstd", buffers={"": [[b"\0"] * 9000]})
        .write(p),
        "more than 4096 times",
    ),
    "trace.dat options": (write_options_bomb, "more than 256 MiB"),
    "page": (lambda p: Dat(7, page_size=17 << 20, buffers={"": []}).write(p), "page size"),
    "instances": (
        lambda p: Dat(7, buffers={"": []} | {f"i{n}": [] for n in range(256)}).write(p),
        "more than 256 instances",
    ),
    "CPU in text": (lambda p: p.write_bytes(text([SWITCH.format(16384, 0, 1, 0)])), "16384"),
    "types": (
        lambda p: p.write_bytes(text(f" t-1 [000] 1.000000: e{n}: a=1\n" for n in range(65536))),
        "more than 65535 event types",
    ),
    "UTF-16": (lambda p: write_sparse(p, b"\xff\xfe", 2**30 + 2), "more than 1024 MiB"),
    "one endless line": (lambda p: write_sparse(p, b"x" * 70_000, 2**36), "not a trace"),
    "CTF fields": (lambda p: write_bare(p, doubled("u8 a;", 29), b"\0"), "1000000 fields"),
    "CTF nesting": (lambda p: write_bare(p, TSDL + "struct {" * 10**6 + ";", b"\0"), "32 deep"),
    "device": (lambda p: p.symlink_to("/dev/zero"), "it is a device"),
}


@pytest.mark.parametrize("limit", PAST)
def test_past_a_limit_it_is_refused(capped, tmp_path, limit):
    make, cause = PAST[limit]
    make(tmp_path / "large")
    (line,) = capped("latency", "large", status=1).stderr.splitlines()
    assert line.startswith("wakeline: large: ") and cause in line


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer needs memory")
def test_an_archives_members_may_use_up_the_memory(wakeline, tmp_path):
    with tarfile.open(tmp_path / "many.tar", "w") as archive:
        for number in range(100_001):
            archive.addfile(tarfile.TarInfo(f"f{number}"))
    command, messages = wakeline.command("latency", tmp_path / "many.tar"), set()
    for megabytes in range(6, 40, 2):
        limit = f"--data={megabytes << 20}"
        run = subprocess.run(["prlimit", limit, *command], capture_output=True)
        assert run.returncode == 1, megabytes
        messages.add(b"out of memory" in run.stderr)
    assert messages == {True, False}


def test_empty_fields_cannot_multiply_the_work(capped, tmp_path):
    write_bare(tmp_path / "t", doubled("u8 a[n];", 14), bytes(10**6))
    assert "256 more fields than bits" in capped("dump", "t").stderr


def test_a_line_past_the_limit_costs_only_itself(capped):
    lines = [SWITCH.format(0, 0, 1, 0), "x" * 10**7 + "\n", SWITCH.format(0, 1, 0, 7)]
    result = capped("tasks", "--format", "csv", "-", input=text(lines))
    assert ",7000" in result.stdout and "1 line was not understood" in result.stderr


def test_too_many_traces_and_counters(capped, tmp_path):
    assert "limit is 255" in capped("latency", *map(str, range(256)), status=2).stderr
    counts = "".join(f"1,,e{n},1000,100.00,,\n" for n in range(8193)).encode()
    assert "8192" in capped("stat", "-i", "-", input=counts, status=1).stderr


@pytest.mark.parametrize("command", ["latency", "why", "tasks"])
def test_every_cpu_may_lose_events(capped, command):
    lines = (
        SWITCH.format(cpu, 0, cpu + 1, 3 * cpu) + SWITCH.format(cpu, cpu + 1, 0, 3 * cpu + 1)
        + f"CPU:{cpu} [LOST 2 EVENTS]\n"
        + f" t-0 [{cpu:03}] d..2. 1.{3 * cpu + 2:06}: sched_waking: comm=t pid={cpu + 1} prio=120"
        + " target_cpu=000\n"
        for cpu in range(16384)
    )
    assert "lost 32768 events in 16384 places" in capped(command, "-", input=text(lines)).stderr


def two_switches(path, apart, **options):
    script = Script({10: "sleeper"})
    script.switch(1000, 0, 10)
    script.switch(1000 + apart, 0, 0, "S")
    script.write(path, **options)
    return path


def test_a_trace_may_span_two_years(wakeline, tmp_path):
    trace = two_switches(tmp_path / "long.data", 730 * DAY)
    assert [row["runtime_ns"] for row in wakeline.csv("tasks", trace) if row["tid"] == 10] == [
        730 * DAY
    ]


def test_a_longer_one_is_refused_but_listed(wakeline, tmp_path):
    trace = two_switches(tmp_path / "long.data", 731 * DAY)
    assert "more than 2 years" in wakeline("latency", trace, status=1).stderr
    assert len(wakeline.csv("dump", "-e", "sched_switch", trace)) == 2


@pytest.mark.parametrize("command", [["why", "--thread", "10"], ["spans"], ["graph"]])
def test_a_rule_does_not_lift_the_limit_on_length(wakeline, tmp_path, command):
    trace = two_switches(tmp_path / "long.data", 6 * 365 * DAY)
    rule = "span run: sched_switch(next_pid=(.*)).match(sched_switch(prev_pid=\\1))"
    assert "more than 2 years" in wakeline(*command, "--rule", rule, trace, status=1).stderr


def test_forks_do_not_copy_their_parents_maps(capped, tmp_path):
    count, page = 4000, 4096
    events = [mapped(1, "/old", page * n, page) for n in range(1, count + 1)]
    for n in range(2, count + 2):
        time, first = 10 * n, page * (n - 1)
        events += [
            Event(time, 0, 1, 1, "FORK", dict(pid=n, ppid=1, tid=n, ptid=1)),
            mapped(time + 1, "/child", page * (count + 1), page, pid=n),
            mapped(time + 2, "/new", first, page),
        ]
    # Each child has its own map, the parent's last before the fork, and none from after it.
    for n in range(3, count + 2):
        events += [sample(10**6 + n, page * place, pid=n) for place in (n - 2, n - 1, count + 1)]
    write(tmp_path / "perf.data", events)
    rows = capped.csv("report", "--sort", "dso")
    assert {row["dso"]: row["samples"] for row in rows} == dict.fromkeys(
        ["old", "new", "child"], count - 1
    )


def test_many_traces_need_few_descriptors(wakeline, tmp_path):
    streams = {f"k_{cpu}": [ticks(0, cpu)] for cpu in range(20)}
    traces = [Lttng(host=f"h{n}").write(tmp_path / f"t{n}", **streams) for n in range(4)]
    command = ["prlimit", "--nofile=32", *wakeline.command("dump", "--jobs", 2, *traces)]
    done = subprocess.run(command, env=wakeline.env, capture_output=True, text=True)
    assert done.stdout.count(" tick ") == 4 * 20 * 10, done.stderr


def switches(count, threads):
    return text(SWITCH.format(0, 1 + n % threads, 1 + (n + 1) % threads, n) for n in range(count))


@pytest.mark.skipif(is_sanitized(), reason="the sanitizers need terabytes of address space")
def test_many_jobs_need_little_address_space(wakeline, tmp_path):
    trace = tmp_path / "trace.txt"
    trace.write_bytes(switches(100_000, 2))
    command = ["prlimit", f"--as={200 << 20}", *wakeline.command("tasks", "--jobs", 64, trace)]
    done = subprocess.run([*command, "--format", "csv"], env=wakeline.env, capture_output=True)
    assert (done.returncode, done.stdout.count(b"\n")) == (0, 100_000), done.stderr


def test_too_many_threads_to_serve(wakeline, tmp_path):
    trace = tmp_path / "trace.txt"
    trace.write_bytes(switches(300_001, 300_001))
    command = wakeline.command("view", "--no-open", trace)
    done = subprocess.run(command, env=wakeline.env, capture_output=True, text=True, timeout=200)
    assert done.returncode == 1 and "more than 300000 threads" in done.stderr
