"""wakeline graph --save, and the file format of docs/graph-format.md."""

import gzip
import random
import struct

import pytest

from graph_support import wakings
from support import DATA, xxh3
from task_analyzer import UPSTREAM

CHAIN = "perf/chain-full.data"
VERSION_1 = DATA / "chain-full-v1.graph"
COMMANDS = [
    "graph -l all --format csv",
    "graph -l wakeup,path -t chain-A --hops 2 --time-limit +0.2:+0.5",
    "graph --by thread --limit-to-tasks lab-main --children",
    "why -t chain-A --segments --format csv",
    "why --format csv",
]


class Numbers:
    def __init__(self, data, at):
        self.data, self.at = data, at

    def take(self):
        first = self.data[self.at]
        size = (first & -first).bit_length() or 9
        self.at += size
        return int.from_bytes(self.data[self.at - size:self.at], "little") >> min(size, 8)

    def several(self, count):
        return [self.take() for _ in range(count)]

    def string(self):
        size = max(self.take() - 1, 0)
        self.at += size
        return self.data[self.at - size:self.at].decode(errors="replace")


QUEUES, PAUSES = 2, 4


class GraphFile:
    """Reads the index as the documentation describes it."""

    def __init__(self, data):
        self.data, index = bytearray(data), Numbers(data, 32)
        self.origin, self.stamp, self.host = (index.string() for _ in range(3))
        start, _, cpus, *_ = index.several(6)
        self.diagnostics = [
            (*index.several(3), *(index.string() for _ in range(5))) for _ in range(index.take())
        ]
        self.texts = [index.string() for _ in range(index.take())]
        self.tids = []
        for _ in range(index.take()):
            flags, tid, *_ = index.several(10)
            index.several(2 * (flags & 1))
            self.tids.append(tid // 2)
        layers, self.chunks = index.take(), []
        index.several(2 * index.take() if layers >> 8 & 1 else 0)
        extras = index.take()
        assert extras & ~(QUEUES | PAUSES) == 0
        for _ in range(index.take() if extras & QUEUES else 0):
            index.several(2 * index.take())
        lines = len(self.tids) + cpus + (cpus + 1) * bool(extras & PAUSES)
        lines += len(self.tids) * bool(extras & QUEUES)
        self.index_end = offset = 32 + struct.unpack_from("<Q", data, 16)[0]
        for layer in (layer for layer in range(9) if layers >> layer & 1):
            for _ in range(lines if layer == 7 else 1):
                time = start // 2
                for _ in range(index.take()):
                    delay, size, count = index.several(3)
                    self.chunks.append((layer, time := time + delay, offset, size, count))
                    offset += size + 8
        assert index.at == self.index_end and offset == len(data)

    def switches(self):
        for layer, time, offset, _, count in self.chunks:
            records = Numbers(self.data, offset)
            for _ in range(count if layer == 0 else 0):
                delay, _, source, target, _, place = records.several(6)
                time += delay
                yield time, self.tids[source >> 4], self.tids[target >> 4], place // 2 - 1

    def sealed(self, data):
        """`data`, with the checksums that its bytes now call for."""
        data = bytearray(data)
        struct.pack_into("<Q", data, 24, seed := xxh3(data[32:self.index_end]))
        for _, _, offset, size, _ in self.chunks:
            checksum = xxh3(data[offset:offset + size]) ^ (seed + offset) % 2**64
            struct.pack_into("<Q", data, offset + size, checksum)
        return data


SWITCHES = [
    (event["time"], event["prev_pid"], event["next_pid"], event["cpu"])
    for event in UPSTREAM["chain-full"]["events"]
    if "next_pid" in event
]


@pytest.fixture
def saved(wakeline, recorded, tmp_path):
    wakeline("graph", "--save", "saved", recorded / CHAIN)
    return tmp_path / "saved"


@pytest.mark.parametrize("command", COMMANDS)
def test_a_saved_graph_stands_for_its_trace(wakeline, recorded, saved, command):
    expected = wakeline(*command.split(), recorded / CHAIN).stdout
    assert expected.count("\n") > 3 and wakeline(*command.split(), saved).stdout == expected


def test_the_file_is_as_documented(saved):
    file = GraphFile(saved.read_bytes())
    assert file.data[:16] == b"\x89WKLGR\r\n\3\0\0\0\0\0\0\0"
    assert (file.origin, file.stamp) == ("chain-full.data", "")
    assert list(file.switches()) == SWITCHES
    assert file.sealed(file.data) == file.data


def test_format_version_1_still_opens(wakeline, truth):
    rows = wakeline.csv("graph", "-l", "switch", VERSION_1)
    assert [(row["to_ns"], row["from"], row["to"], row["cpu"]) for row in rows] == [
        (time, f"task:{old}", f"task:{new}", cpu) for time, old, new, cpu in SWITCHES
    ]
    segments = wakeline.csv("why", "-t", "chain-A", "--segments", VERSION_1)
    sleeps = [
        segment["end_ns"] - segment["start_ns"]
        for segment in segments
        if (segment["tid"], segment["state"]) == (truth(CHAIN).tid("chain-C"), "timer")
    ]
    assert sleeps == pytest.approx([50e6] * len(truth(CHAIN).marked("request")), abs=2e6)


def test_the_warning_is_saved_too(wakeline, recorded):
    trace = recorded / "perf/messaging-lost.data"
    warning = wakeline("graph", "--save", "saved", trace).stderr
    assert "lost" in warning
    assert wakeline("graph", "saved").stderr == warning.replace(str(trace), "saved")


def test_some_layers_can_be_saved_from_a_saved_graph(wakeline, saved):
    wakeline("graph", "--save", "part", "--layer", "migration", saved)
    assert wakeline.csv("graph", "part") == wakeline.csv("graph", "-l", "migration", saved) != []
    for command in (["why"], ["graph", "-l", "migration,fork"]):
        assert "holds only migration" in wakeline(*command, "part", status=1).stderr


def test_a_compressed_graph_opens(wakeline, saved, tmp_path):
    (tmp_path / "packed").write_bytes(gzip.compress(saved.read_bytes()))
    assert wakeline.csv("graph", "packed") == wakeline.csv("graph", saved)


@pytest.mark.parametrize("command", ["info", "tasks", "dump"])
def test_other_commands_say_what_it_is(wakeline, saved, command):
    assert "it is a saved graph" in wakeline(command, saved, status=1).stderr


def test_a_failed_save_keeps_the_old_file(wakeline, saved, tmp_path):
    before = saved.read_bytes()
    (tmp_path / "notes").write_bytes(b"\0not a trace")
    wakeline("graph", "--save", saved, "notes", status=1)
    assert saved.read_bytes() == before


@pytest.mark.parametrize("version", [1, 2, 4])
def test_another_version_is_named(wakeline, saved, version):
    data = bytearray(saved.read_bytes())
    data[8] = version
    saved.write_bytes(data)
    assert f"format version {version}" in wakeline("graph", saved, status=1).stderr


def test_a_cut_file_is_refused(wakeline, saved):
    data = saved.read_bytes()
    for size in (8, 31, 32, 200, len(data) // 2, len(data) - 1):
        saved.write_bytes(data[:size])
        result = wakeline("graph", saved, status=1)
        assert "cut short" in result.stderr and not result.stdout


def test_damage_gives_an_error_and_no_rows(wakeline, tmp_path):
    trace = wakings(tmp_path / "perf.data", [(1, 2), (2, 1)] * 4000)
    wakeline("graph", "-l", "switch", "--save", "saved", trace)
    data = (tmp_path / "saved").read_bytes()
    for place in (24, 40, len(data) // 2, len(data) - 20, len(data) - 1):
        damaged = bytearray(data)
        damaged[place] ^= 4
        (tmp_path / "saved").write_bytes(damaged)
        result = wakeline("graph", "saved", status=1)
        assert result.stderr.count("\n") == 1 and "damaged" in result.stderr and not result.stdout


@pytest.mark.parametrize("seed", range(4))
def test_no_stored_number_is_trusted(wakeline, saved, seed):
    """The checksums fit, so only the checks of the numbers themselves stand in the way."""
    chance, file, statuses = random.Random(seed), GraphFile(saved.read_bytes()), set()
    for _ in range(15):
        data = bytearray(file.data)
        end = chance.choice((file.index_end, len(data), len(data)))
        for _ in range(chance.choice((1, 3, 10))):
            place = chance.randrange(32, end)
            data[place] = chance.choice((0, 255, data[place] ^ 1 << chance.randrange(8)))
        saved.write_bytes(file.sealed(data))
        for command in COMMANDS:
            statuses.add(wakeline(*command.split(), saved, status=None, cpu_seconds=20).status)
    assert statuses == {0, 1}
