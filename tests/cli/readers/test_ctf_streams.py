"""Clocks, chunks, snapshots and losses, in traces that the tests write."""

import shutil
import uuid

import pytest

import babeltrace
from ctf_support import Loss, counts, dump, losses
from ctf_writer import OFFSET, Lttng, Packet, ticks


def read_ticks(wakeline, trace):
    return [(row["time_ns"] - OFFSET, row["fields"]["n"]) for row in dump(wakeline, trace)]


def written(*streams):
    return sorted(event for stream in streams for packet in stream for event in packet.events)


@pytest.mark.parametrize("order", ["le", "be"])
def test_short_timestamps_wrap(wakeline, tmp_path, order):
    # Steps just under the 27 bits that a short header has, then one that needs the long header.
    times = [2**27 - 16 + step * (2**27 - 1) for step in range(5)] + [2**40, 2**40, 2**40 + 1]
    events = list(zip(times, range(8)))
    trace = Lttng(order).write(tmp_path / "t", k_0=[Packet(2**27 - 20, 2**41, events)])
    assert read_ticks(wakeline, trace) == events
    assert [event.time - OFFSET for event in babeltrace.events(trace)] == times


@pytest.mark.parametrize("frequency, offset", [(32768, 98304), (3 * 10**9, -(3 * 10**9))])
def test_clock_frequency_and_offset(wakeline, tmp_path, frequency, offset):
    cycles = [7, 10**14 + 1]
    packet = Packet(0, cycles[-1], [(value, 0) for value in cycles])
    trace = Lttng(frequency=frequency, offset=offset).write(tmp_path / "t", k_0=[packet])
    assert [row["time_ns"] for row in dump(wakeline, trace)] == [
        (value + offset) * 10**9 // frequency for value in cycles
    ]


def test_packet_and_event_larger_than_a_block(wakeline, tmp_path):
    events = [(time, time) for time in range(1, 30000)]
    events[20000] = (20001, "x" * 300000)
    trace = Lttng().write(tmp_path / "t", k_0=[Packet(0, 30000, events)])
    rows = dump(wakeline, trace)
    assert [(row["time_ns"] - OFFSET, *row["fields"].values()) for row in rows] == events


def test_stream_split_over_files_whose_names_mislead(wakeline, tmp_path):
    packets = [ticks(number) for number in range(4)]
    trace = Lttng().write(tmp_path / "t", k_0_0=packets[2:], k_0_1=packets[:2])
    assert read_ticks(wakeline, trace) == written(packets)
    assert losses(wakeline, trace) == []


def test_rotated_chunks_are_one_trace(wakeline, tmp_path):
    streams = [[ticks(number, cpu) for number in range(6)] for cpu in range(2)]
    later = 'event { name = "enabled later"; id = 1; stream_id = 0; };\n'
    for chunk in range(3):
        Lttng(more_metadata=later if chunk else "").write(
            tmp_path / f"t/archives/{chunk}/kernel",
            **{f"k_{cpu}": streams[cpu][2 * chunk:2 * chunk + 2] for cpu in range(2)},
        )
    assert read_ticks(wakeline, tmp_path / "t") == written(*streams)
    assert counts(wakeline, tmp_path / "t")["tick"] == 120
    assert losses(wakeline, tmp_path / "t") == []

    shutil.rmtree(tmp_path / "t/archives/1")
    assert losses(wakeline, tmp_path / "t") == [
        Loss(OFFSET + 3000, OFFSET + 5000, cpu, "dropped") for cpu in range(2)
    ]


def test_many_chunks_need_few_open_files(wakeline, tmp_path):
    packets = [ticks(number) for number in range(1100)]
    for packet in packets:
        Lttng().write(tmp_path / f"t/{packet.number}", k_0=[packet])
    assert read_ticks(wakeline, tmp_path / "t") == written(packets)


def test_overlapping_snapshots_give_each_event_once(wakeline, tmp_path):
    packets = [ticks(number) for number in range(5)]
    unfinished = Packet(packets[2].begin, packets[2].begin + 250, packets[2].events[:3], 2)
    Lttng().write(tmp_path / "t/snapshot-0", k_0=packets[:2] + [unfinished])
    Lttng().write(tmp_path / "t/snapshot-1", k_0=packets[1:])
    assert read_ticks(wakeline, tmp_path / "t") == written(packets)
    assert losses(wakeline, tmp_path / "t") == []


def test_overwritten_ring_is_a_loss_on_the_cpu_that_starts_later(wakeline, tmp_path):
    trace = Lttng().write(
        tmp_path / "t", k_0=[ticks(n) for n in range(2, 6)], k_1=[ticks(4, 1), ticks(5, 1)]
    )
    assert losses(wakeline, trace) == [Loss(OFFSET + 3001, OFFSET + 5000, 1, "overwritten")]


def test_quiet_cpu_is_no_loss(wakeline, tmp_path):
    quiet = Packet(1000, 3000, [(2900, 0)], cpu=1)
    trace = Lttng().write(tmp_path / "t", k_0=[ticks(0), ticks(1)], k_1=[quiet])
    assert losses(wakeline, trace) == []


def test_discards_while_no_packet_was_full_span_the_packet(wakeline, tmp_path):
    packets = [ticks(0), ticks(1, discarded=7), ticks(2, discarded=7), ticks(3, discarded=9)]
    trace = Lttng().write(tmp_path / "t", k_0=packets + [ticks(4, discarded=9)])
    assert losses(wakeline, trace) == [
        Loss(OFFSET + 2000, OFFSET + 3000, 0, "dropped", 7),
        Loss(OFFSET + 4000, OFFSET + 5000, 0, "dropped", 2),
    ]


def test_total_of_a_later_first_packet_is_no_count(wakeline, tmp_path):
    trace = Lttng().write(tmp_path / "t", k_0=[ticks(8, discarded=50), ticks(9, discarded=50)])
    assert losses(wakeline, trace) == [Loss(OFFSET + 9001, OFFSET + 10000, 0, "dropped")]


def test_user_space_loss_is_marked(wakeline, tmp_path):
    Lttng().write(tmp_path / "t/kernel", k_0=[ticks(n) for n in range(3)])
    Lttng(domain="ust", uuid=uuid.UUID(int=9), offset=OFFSET + 555).write(
        tmp_path / "t/ust/uid/0/64-bit", u_0=[ticks(0), ticks(1, discarded=3)]
    )
    assert losses(wakeline, tmp_path / "t") == [
        Loss(OFFSET + 2000, OFFSET + 3000, 0, "dropped", 3, user_space=True)
    ]


def test_packet_left_open_by_a_crash(wakeline, tmp_path):
    last = ticks(1)
    last.end = 0
    trace = Lttng().write(tmp_path / "t", k_0=[ticks(0), last])
    assert read_ticks(wakeline, trace) == written([ticks(0), last])
    assert wakeline("dump", trace).stderr == ""


@pytest.mark.parametrize(
    "other",
    [
        Lttng(uuid=uuid.UUID(int=9)),
        Lttng(uuid=uuid.UUID(int=9), domain="ust", host="other", boot=uuid.UUID(int=8)),
    ],
    ids=["another session", "another host"],
)
def test_several_recordings_are_not_mixed(wakeline, tmp_path, other):
    Lttng().write(tmp_path / "t/monday", k_0=[ticks(0)])
    other.write(tmp_path / "t/tuesday", k_0=[ticks(0)])
    error = wakeline("info", "t", status=1).stderr
    assert "several recordings" in error and "t/monday" in error and "t/tuesday" in error


def test_other_files_and_links_change_nothing(wakeline, tmp_path):
    trace = Lttng().write(tmp_path / "t/kernel", k_0=[ticks(0)], k_1=[])
    expected = wakeline("dump", "t").stdout
    (trace / "notes.txt").write_text("the slow run\n")
    (trace / ".DS_Store").write_bytes(b"\0" * 100)
    (trace / "up").symlink_to("..")
    (tmp_path / "t/latest").symlink_to("kernel")
    result = wakeline("dump", "t/")
    assert result.stdout == expected and "warning" not in result.stderr
    assert losses(wakeline, "t") == []


def test_part_of_a_trace_is_refused_with_advice(wakeline, tmp_path):
    trace = Lttng().write(tmp_path / "t", k_0=[ticks(0)])
    assert "name the folder" in wakeline("info", "t/k_0", status=1).stderr
    (trace / "k_0").unlink()
    assert "no stream files" in wakeline("info", "t", status=1).stderr
