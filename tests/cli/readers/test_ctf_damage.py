"""Cut and damaged CTF traces give what they hold and one warning, or one error."""

import random
import re
import shutil
import struct

import pytest

from ctf_support import Loss, dump, losses
from ctf_writer import OFFSET, PAGE, Lttng, kernel_ctf2, metadata_text, ticks

# Of the packets that Lttng writes.
HEADER, EVENT, PACKET_SIZE_AT = 84, 8, 56
LAST = 4902


@pytest.fixture
def trace(tmp_path):
    """Two CPUs, each with four packets of ten events, from time 1000 on."""
    streams = {f"k_{cpu}": [ticks(number, cpu) for number in range(4)] for cpu in range(2)}
    return Lttng().write(tmp_path / "t", **streams)


def patch(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


def assert_damaged(wakeline, trace, cause, events, start, end):
    """CPU 0 has only `events` left, and lacks those from `start` to `end`; CPU 1 is whole."""
    (warning,) = wakeline("dump", trace).stderr.splitlines()
    assert "k_0" in warning and cause in warning
    cpus = [row["cpu"] for row in dump(wakeline, trace)]
    assert (cpus.count(0), cpus.count(1)) == (events, 40)
    assert losses(wakeline, trace) == [Loss(OFFSET + start, OFFSET + end, 0, "damaged")]


@pytest.mark.parametrize(
    "size, events, start",
    [
        (PAGE + HEADER + 3 * EVENT + 5, 13, 2201),
        (PAGE + HEADER + 3 * EVENT, 13, 2201),
        (PAGE + 1000, 20, 3000),
        (PAGE + 30, 10, 2000),
        (2, 0, 1002),
    ],
    ids=["in an event", "between events", "in padding", "in a header", "in the first header"],
)
def test_cut_stream(wakeline, trace, size, events, start):
    cut(trace / "k_0", size)
    assert_damaged(wakeline, trace, f"cut short at {size} bytes", events, start, LAST)


@pytest.mark.parametrize("packets, start", [(2, 3000), (0, 1002)])
def test_index_shows_a_cut_between_packets(wakeline, trace, packets, start):
    entries = b"".join(struct.pack(">Q64x", number * PAGE) for number in range(4))
    (trace / "index").mkdir()
    (trace / "index/k_0.idx").write_bytes(struct.pack(">4I", 0xC1F1DCC1, 1, 1, 72) + entries)
    assert wakeline("dump", trace).stderr == ""
    cut(trace / "k_0", packets * PAGE)
    assert_damaged(wakeline, trace, "cut short", 10 * packets, start, LAST)


@pytest.mark.parametrize(
    "offset, data, cause",
    [
        (0, bytes(PAGE), "magic number"),
        (4, b"\xff", "UUID"),
        (20, b"\7", "stream is not in the metadata"),
        (39, b"\xff", "time is out of range"),
        (PACKET_SIZE_AT, bytes(8), "sizes contradict"),
        (83, b"\1", "CPU is out of range"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_packets_after_a_damaged_header_are_read(wakeline, trace, offset, data, cause):
    patch(trace / "k_0", PAGE + offset, data)
    assert_damaged(wakeline, trace, cause, 30, 2000, 3000)


def test_damaged_first_packet(wakeline, trace):
    patch(trace / "k_0", 0, b"oops")
    assert_damaged(wakeline, trace, "offset 0", 30, 1002, 2000)


def test_huge_packet_size_hides_nothing(wakeline, trace):
    patch(trace / "k_0", PAGE + PACKET_SIZE_AT + 6, b"\x7f")
    assert "size is too large" in wakeline("dump", trace).stderr
    assert len(dump(wakeline, trace)) == 80
    assert losses(wakeline, trace) == []


@pytest.mark.parametrize(
    "data, cause",
    [(b"\x1e", "id is not in the metadata"), (struct.pack("<BIQ", 31, 0, 2**50), "time is out")],
    ids=["id", "time"],
)
def test_damaged_event_loses_the_rest_of_its_packet(wakeline, trace, data, cause):
    patch(trace / "k_0", PAGE + HEADER + 4 * EVENT, data)
    assert_damaged(wakeline, trace, cause, 34, 2301, 3000)


@pytest.fixture(params=["packets", "plain", "ctf2"])
def real(request, recorded, tmp_path):
    """A copy of a real trace with variants and sequences, in each form of metadata."""
    copy = shutil.copytree(recorded / "lttng/two-hosts-client/kernel", tmp_path / "real")
    text = metadata_text(copy / "metadata")
    if request.param != "packets":
        (copy / "metadata").write_text(kernel_ctf2(text) if request.param == "ctf2" else text)
    return copy


def test_cut_metadata_gives_the_events_that_it_describes(wakeline, real):
    whole = dump(wakeline, real)
    data = (real / "metadata").read_bytes()
    cut(real / "metadata", data.rindex(b"sched_process_exec"))
    (warning,) = wakeline("dump", real).stderr.splitlines()
    assert "metadata is cut short" in warning
    kept = {(row["time_ns"], str(row["fields"])) for row in dump(wakeline, real)}
    assert kept and kept < {(row["time_ns"], str(row["fields"])) for row in whole}

    cut(real / "metadata", 700)
    assert "cut short before" in wakeline("dump", real, status=1).stderr


def test_unreadable_user_space_metadata_leaves_the_kernel_trace(wakeline, recorded, tmp_path):
    session = shutil.copytree(recorded / "lttng/messages", tmp_path / "session")
    cut(session / "ust/uid/0/64-bit/metadata", 0)
    result = wakeline("dump", session)
    assert "ust/uid/0/64-bit/metadata" in result.stderr
    assert result.stdout == wakeline("dump", session / "kernel").stdout


def mutate_bytes(data, rng):
    for _ in range(rng.choice([1, 3, 30])):
        # Half of the changes fall where a packet's header may be.
        at = rng.randrange(len(data))
        at = rng.choice([at, at - at % PAGE + rng.randrange(100)])
        size = rng.choice([1, 1, 8])
        data[at:at + size] = rng.choice([rng.randbytes(size), bytes(size), b"\xff" * size])
    return data[:rng.randrange(len(data))] if rng.random() < 0.2 else data


def mutate_text(data, rng):
    """Swaps numbers and names, so that the text often still parses."""
    numbers = [0, 1, 3, 7, 8, 16, 63, 64, 65, 4096, 2**31, 2**63, 2**64 - 1, -1]
    for _ in range(rng.choice([1, 2, 5])):
        pattern = rng.choice([rb"\b\d+\b", rb"\b\d+\b", rb"\b_?[a-z][\w-]+"])
        matches = list(re.finditer(pattern, data))
        found = rng.choice(matches)
        new = str(rng.choice(numbers)).encode() if found[0].isdigit() else rng.choice(matches)[0]
        data = data[:found.start()] + new + data[found.end():]
    return data


@pytest.mark.parametrize(
    "name, mutate", [("metadata", mutate_bytes), ("metadata", mutate_text), ("k_1", mutate_bytes)]
)
def test_mutations_never_crash(wakeline, real, name, mutate):
    original = (real / name).read_bytes()
    for seed in range(25):
        (real / name).write_bytes(mutate(bytearray(original), random.Random(seed)))
        result = wakeline(["dump", "tasks"][seed % 2], "-o", "/dev/null", real, status=None)
        assert result.status in (0, 1), seed
        assert result.status == 0 or len(result.stderr.splitlines()) == 1, seed
