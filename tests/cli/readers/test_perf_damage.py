"""Killed, cut and damaged recordings give what they hold, one warning, and nothing false."""

import random
import shutil
import struct

import pytest

from script import Script
from simulator import simulate
from tracepoints import KERNELS

STRETCH = 8 << 20  # the reader indexes a file in pieces of this size


def data_section(content):
    start, size = struct.unpack_from("<QQ", content, 40)
    return start, start + size


def records(content):
    """The (start, end, type) of each record of a little-endian file."""
    at, end = data_section(content)
    end = end if end > at else len(content)  # a killed recorder leaves the size at 0
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", content, at)
        yield at, at + size, kind
        at += size


def samples_before(content, offset):
    return sum(kind == 9 and end <= offset for _, end, kind in records(content))


def one_line(result, *words):
    (line,) = [line for line in result.stderr.splitlines() if "note:" not in line]
    assert all(str(word) in line for word in words), line
    return line


def runs(wakeline, *args):
    lines = wakeline("tasks", "--format", "csv", *args).stdout.splitlines()[1:]
    return {(*cells[:3], cells[4]) for cells in (line.split(",") for line in lines)}


def test_a_killed_recording_asks_for_formats(wakeline, recorded):
    trace = recorded / "perf/chain-killed.data"
    one_line(wakeline("tasks", trace, status=1), trace, "--formats-from")
    one_line(wakeline("info", trace), "warning", trace, "killed", "--formats-from")
    content = trace.read_bytes()
    assert len(wakeline.json("dump", trace)) == samples_before(content, len(content))


@pytest.mark.parametrize(
    "lender", ["perf/chain-full.data", "perf/chain-pipe.data", "ftrace/chain-v7-zstd.dat"]
)
def test_a_killed_recording_with_borrowed_formats(wakeline, recorded, truth, lender):
    args = (recorded / "perf/chain-killed.data", "--formats-from", recorded / lender)
    result = wakeline("tasks", *args)
    one_line(result, "warning", "killed")
    assert lender in result.stderr
    events = {row["event"] for row in wakeline.csv("info", "--events", *args)}
    assert events == {"sched:sched_switch", "sched:sched_waking"}
    known = truth("perf/chain-killed.data")
    tid, rows = known.tid("chain-C"), wakeline.csv("tasks", *args)
    own = [row for row in rows if row["tid"] == tid]
    marks = [mark for mark in known.marks if mark.tid == tid and mark.time < own[-1]["out_ns"]]
    seen = [any(row["in_ns"] <= mark.time <= row["out_ns"] for row in own) for mark in marks]
    assert len(seen) > 10 and all(seen)


@pytest.mark.parametrize("lender", ["perf/arm64-chain-full.data", "perf/preempt-cpu-clock.data"])
def test_formats_of_another_recording_that_do_not_serve(wakeline, recorded, lender):
    trace = recorded / "perf/chain-killed.data"
    result = wakeline("tasks", trace, "--formats-from", recorded / lender, status=1)
    one_line(result, trace, lender, "same kernel")
    assert result.stdout == ""


@pytest.fixture(scope="module")
def world():
    return simulate(seed=3, steps=800)


@pytest.mark.parametrize("kernel", [kernel for kernel in KERNELS if kernel != "6.1"])
def test_formats_of_another_kernel_are_refused(wakeline, tmp_path, world, kernel):
    killed, lender = world.write(tmp_path / "killed", form="killed"), tmp_path / "lender"
    world.write(lender, kernel=kernel)
    one_line(wakeline("tasks", killed, "--formats-from", lender, status=1), lender, "same kernel")


@pytest.mark.parametrize("compression", ["", "zstd"])
@pytest.mark.parametrize("kernel", ["3.4", "6.16"])
def test_borrowed_formats_give_the_same_events(wakeline, tmp_path, world, kernel, compression):
    whole = world.write(tmp_path / "whole", kernel=kernel)
    killed = world.write(tmp_path / "killed", kernel=kernel, form="killed", compression=compression)
    assert wakeline.json("dump", killed, "--formats-from", whole) == wakeline.json("dump", whole)


@pytest.mark.parametrize("share", [0.1, 0.37, 0.5, 0.83, 0.999])
def test_a_cut_file_gives_each_whole_record(wakeline, recorded, tmp_path, share):
    whole = recorded / "perf/make-full.data"
    content = whole.read_bytes()
    start, end = data_section(content)
    size = start + int((end - start) * share)
    (tmp_path / "cut").write_bytes(content[:size])
    result = wakeline("dump", "cut", "--formats-from", whole, "--format", "json")
    one_line(result, "warning", "cut short")
    assert result.stdout.count("\n") == samples_before(content, size)
    assert runs(wakeline, "cut", "--formats-from", whole) <= runs(wakeline, whole)


def test_a_file_cut_among_its_features_keeps_its_events(wakeline, recorded, tmp_path):
    whole = recorded / "perf/chain-full.data"
    (tmp_path / "cut").write_bytes(whole.read_bytes()[:-2000])
    result = wakeline("tasks", "cut")
    one_line(result, "warning", "cut short")
    assert result.stdout == wakeline("tasks", whole).stdout


@pytest.mark.parametrize("compression", ["", "zstd", "zstd2"])
def test_a_cut_pipe_needs_no_other_formats(wakeline, tmp_path, world, compression):
    whole = world.write(tmp_path / "whole", form="pipe", compression=compression)
    (tmp_path / "cut").write_bytes(whole.read_bytes()[:whole.stat().st_size * 3 // 4 | 1])
    one_line(wakeline("tasks", "cut"), "warning", "cut short")
    found, true = runs(wakeline, "cut"), runs(wakeline, whole)
    assert found < true and len(found) > len(true) / 2


@pytest.mark.parametrize("fault", ["missing", "last missing", "cut"])
def test_a_folder_with_a_faulty_file(wakeline, recorded, tmp_path, fault):
    whole = recorded / "perf/chain-threads.data"
    victim = shutil.copytree(whole, tmp_path / "t") / ("data.3" if "last" in fault else "data.1")
    content = victim.read_bytes()
    victim.unlink()
    if fault == "cut":
        victim.write_bytes(content[:len(content) // 2 | 1])
    one_line(wakeline("tasks", "t"), "warning", victim.name)
    assert set() < runs(wakeline, "t") < runs(wakeline, whole)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Three stretches, in which CPU c changes threads at each time that is c modulo 4."""
    script = Script()
    for step in range(16000):
        event = script.switch(10**9 + step, step % 4, 10 + step % 12)
        event.fields["callchain"] = range(1, 130)
    fields = ("identifier", "tid", "time", "cpu", "callchain", "raw")
    path = script.write(tmp_path_factory.mktemp("large") / "t", fields=fields, round_size=900)
    assert path.stat().st_size > 2 * STRETCH
    yield path
    path.unlink()


def test_a_file_of_several_stretches(wakeline, large):
    assert wakeline("info", large).stderr == ""
    assert runs(wakeline, large) == {
        tuple(map(str, (10**9 + step, 10**9 + step + 4, step % 4, 10 + step % 12)))
        for step in range(16000 - 4)
    }


@pytest.mark.parametrize("filler", ["zeros", "noise"])
@pytest.mark.parametrize(
    "offset, size",
    [(50_000, 4096), (STRETCH - 5000, 4096), (STRETCH - 2000, 4096), (STRETCH, 4096),
     (STRETCH + 70_000, 300_000), (2 * STRETCH - 100_000, 200_000), (STRETCH - 9, STRETCH + 99)],
)
def test_damage_costs_only_the_records_that_it_hits(
    wakeline, tmp_path, large, offset, size, filler
):
    content = bytearray(large.read_bytes())
    offset += data_section(content)[0]
    hit = sum(kind == 9 and a < offset + size and b > offset for a, b, kind in records(content))
    content[offset:offset + size] = (
        bytes(size) if filler == "zeros" else random.Random(offset).randbytes(size)
    )
    trace = tmp_path / "damaged"
    trace.write_bytes(content)
    result = wakeline("tasks", "--format", "csv", "--jobs", 1, trace)
    one_line(result, "warning", trace, "damaged at offset")
    assert wakeline("tasks", "--format", "csv", "--jobs", 16, trace) == result
    (info,) = wakeline.json("info", trace)
    assert 16000 - hit <= info["events"] <= 16000 - hit + 1
    found = runs(wakeline, trace)
    assert all(int(end) - int(start) == 4 for start, end, *_ in found)
    assert len(found) >= 16000 - hit - 20
    trace.unlink()


@pytest.mark.parametrize("place, value", [(8, 2**40), (24, 2**63), (32, 2**31)])
def test_a_sample_with_an_impossible_field_leaves_a_hole(wakeline, tmp_path, place, value):
    """Its id, time or CPU. The thread's other run would otherwise join this one."""
    script = Script()
    for step, tid in enumerate([11, 10, 0, 10, 0, 11, 0], 1):
        script.switch(1000 * step, 0, tid, "S" if script.running[0] else "R")
    script.waking(9000, 0, 10)
    trace = script.write(tmp_path / "t", fields=("identifier", "tid", "time", "cpu", "raw"))
    true, content = runs(wakeline, trace), bytearray(trace.read_bytes())
    for start, _, _ in [record for record in records(content) if record[2] == 9][2:4]:
        struct.pack_into("<Q", content, start + place, value)
    trace.write_bytes(content)
    one_line(wakeline("tasks", trace), "warning", trace, "offset")
    assert set() < runs(wakeline, trace) < true


def test_past_a_thousand_damaged_places_the_warning_says_that_reading_stopped(wakeline, tmp_path):
    script = Script()
    for step in range(1, 4000):
        script.switch(1000 * step if step % 3 else 2**63, 0, step)
    trace = script.write(tmp_path / "t")
    one_line(wakeline("tasks", trace), "warning", "1000 places", "left out")


@pytest.mark.parametrize("where", ["header", "payload"])
def test_damage_among_compressed_records(wakeline, recorded, tmp_path, where):
    whole = recorded / "perf/chain-compressed.data"
    content = bytearray(whole.read_bytes())
    start = [start for start, _, kind in records(content) if kind == 81][-2]
    start += 8 if where == "payload" else 0
    content[start:start + 16] = b"\xff" * 16
    (tmp_path / "t").write_bytes(content)
    one_line(wakeline("tasks", "t"), "warning", "damaged at offset")
    assert set() < runs(wakeline, "t") < runs(wakeline, whole)


def test_a_damaged_frame_costs_the_events_from_there_on(wakeline, tmp_path, world):
    whole = world.write(tmp_path / "whole", compression="frames")
    content = bytearray(whole.read_bytes())
    frames = [start for start, _, kind in records(content) if kind == 81]
    start = frames[len(frames) // 2]
    content[start + 17] |= 4  # its stored block now claims to be compressed
    (tmp_path / "t").write_bytes(content)
    one_line(wakeline("tasks", "t"), "warning", f"damaged at offset {start:#x} (zstd: ")
    assert set() < runs(wakeline, "t") < runs(wakeline, whole)


def test_zeros_after_a_killed_recording_cost_nothing(wakeline, tmp_path, world):
    """A file system can leave them after a power cut."""
    whole, killed = world.write(tmp_path / "whole"), world.write(tmp_path / "t", form="killed")
    killed.write_bytes(killed.read_bytes() + bytes(100_000))
    assert runs(wakeline, killed, "--formats-from", whole) == runs(wakeline, whole)


@pytest.mark.parametrize("size", [8, 15, 60, 103, 104, 200, 1000])
def test_a_file_cut_in_its_header(wakeline, recorded, tmp_path, size):
    (tmp_path / "t.data").write_bytes((recorded / "perf/chain-full.data").read_bytes()[:size])
    one_line(wakeline("info", "t.data", status=1), "t.data", "again")


MUTATED = {
    "file": dict(fields=("id", "tid", "time", "cpu", "callchain", "raw"), group=("cycles",)),
    "pipe": dict(form="pipe", kernel="6.16", big_endian=True),
    "compressed": dict(compression="zstd2"),
    "frames": dict(compression="frames"),
    "switch records": dict(switch_records="cpu"),
}


def mutate(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice((1, 3, 20))):
        # The ends describe the rest, so they get more than their share.
        at = chance.choice((chance.randrange(8, 1500), -chance.randrange(9, 6000), None))
        at = (at or chance.randrange(8, len(content))) % (len(content) - 8)
        extreme = chance.choice((0, 1, 2**15, 2**31 - 1, 2**31, 2**62, 2**63, 2**64 - 1))
        if chance.random() < 0.5:
            content[at] = chance.randrange(256)
        else:
            struct.pack_into("<Q", content, at & ~3, extreme)
    return content[:chance.randrange(len(content))] if chance.random() < 0.1 else content


@pytest.mark.parametrize("form", MUTATED)
def test_mutations_never_crash_or_hang(wakeline, tmp_path, form):
    world = simulate(seed=4, steps=120, losses=1)
    content = world.write(tmp_path / "whole", **MUTATED[form]).read_bytes()
    commands = wakeline.json("info", "whole")[0]["commands"].split()
    commands = [name for name in commands if name in ("info", "dump", "tasks", "latency", "why")]
    for seed in range(60):
        (tmp_path / f"{seed}.data").write_bytes(mutate(content, random.Random(seed)))
        command = commands[seed % len(commands)]
        result = wakeline(command, f"{seed}.data", status=None, cpu_seconds=20)
        assert result.status in (0, 1)
        if result.status:
            one_line(result, f"{seed}.data")
