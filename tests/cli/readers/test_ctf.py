"""Real CTF traces, against babeltrace2 and the figures that their origins state."""

import re
import shutil
import struct
import subprocess
from collections import Counter, defaultdict
from statistics import mean

import pytest

import babeltrace
from ctf_support import counts, dump, info, losses
from ctf_writer import kernel_ctf2, metadata_text
from support import SHARED

# As babeltrace2 counts them.
RECORDED = {
    "chain": 2602, "chain-same-run": 19042, "chain-syscalls": 2559, "disk": 2016,
    "forktree": 4400, "lock": 2053, "messages": 3568, "messaging-discarded": 6628,
    "oddnames": 2074, "preempt": 1542, "tcp": 1366, "two-hosts-client": 4320,
    "two-hosts-server": 4668,
}
MERGEABLE = [
    "bt-2-streams-lost-in-2", "bt-barectf-event-before-packet", "bt-crlf-metadata",
    "bt-lttng-event-after-packet", "bt-lttng-tracefile-rotation", "bt-multi-domains/kernel",
    "bt-multi-domains/ust", "lab-cat-kern-ust/cat-ust", "lab-simple-kernel", "lab-wget-1",
    "tc-bug446190", "tc-flipping-endianness", "tc-perf-taskset2",
]
UNMERGEABLE = ["lttng-modules-2.0-pre5", "tc-hello-lost", "tc-scp_dest", "tc-scp_src"]
# Parsing babeltrace2's text is slow; the times, CPUs and names of all events are still compared.
COMPARED_PER_TYPE = 400


def assert_same_events(rows, expected):
    ours, theirs = defaultdict(list), defaultdict(list)
    for row in rows:
        ours[row["event"]].append(row)
    for event in expected:
        theirs[event.name].append(event)
    assert ours.keys() == theirs.keys()
    for name, events in theirs.items():
        events.sort(key=lambda event: (event.time, event.cpu))
        ours[name].sort(key=lambda row: (row["time_ns"], row["cpu"]))
        assert [(r["time_ns"], r["cpu"]) for r in ours[name]] == [e[:2] for e in events]
        step = len(events) // COMPARED_PER_TYPE + 1
        for index in range(0, len(events), step):
            actual, wanted = ours[name][index]["fields"], babeltrace.fields(events[index])
            # For an empty text, babeltrace2 2.0.4 repeats that of an earlier event.
            wanted |= {field: "" for field, value in actual.items() if value == "" and index}
            assert babeltrace.agrees(actual, wanted), events[index]


@pytest.mark.parametrize("name", RECORDED)
def test_recorded_counts(wakeline, recorded, name):
    assert sum(counts(wakeline, recorded / "lttng" / name).values()) == RECORDED[name]


def test_public_counts(wakeline, public):
    table = (SHARED / "traces/public/counts.tsv").read_text()
    stated = {path: int(n) for path, n in re.findall(r"^(ctf/\S+)\t(\d+)", table, re.M)}
    assert len(stated) >= 22
    assert {path: sum(counts(wakeline, public / path).values()) for path in stated} == stated


@pytest.mark.parametrize(
    "name",
    [
        "chain-syscalls", "disk", "forktree", "messages/ust", "messaging-discarded",
        "two-hosts-client",
    ],
)
def test_recorded_dump_agrees_with_babeltrace(wakeline, recorded, name):
    trace = recorded / "lttng" / name
    assert_same_events(dump(wakeline, trace), babeltrace.events(trace))


def test_odd_names(wakeline, recorded, truth):
    rows = wakeline.json("dump", "--event", "sched_switch", recorded / "lttng/oddnames")
    seen = {(row["fields"]["prev_tid"], row["fields"]["prev_comm"]) for row in rows}
    named = {(begin.tid, begin.comm) for begin in truth("lttng/oddnames").begins}
    assert {"", "new\nline"} <= {comm for _, comm in named}
    assert named <= seen


@pytest.mark.parametrize("name", MERGEABLE + UNMERGEABLE)
def test_public_dump_agrees_with_babeltrace(wakeline, public, tmp_path, name):
    trace = public / "ctf" / name
    rows = dump(wakeline, trace)
    times = [row["time_ns"] for row in rows]
    assert times == sorted(times)
    if name in MERGEABLE:
        assert_same_events(rows, babeltrace.events(trace))
    else:
        assert_same_events(rows, babeltrace.events_by_stream(trace, tmp_path))


def test_user_events_are_on_the_kernel_clock(wakeline, recorded):
    # Each tracer measured the offset for itself: the metadata has ...548694 and ...548484.
    trace = recorded / "lttng/messages"
    user = [row for row in dump(wakeline, trace) if row["event"].startswith("lab:")]
    assert [row["time_ns"] for row in user] == [
        event.time + 210 for event in babeltrace.events(trace / "ust")
    ]
    for row in user:
        assert (row["pid"], row["tid"]) == (
            row["fields"]["context.vpid"], row["fields"]["context.vtid"]
        )


def test_user_events_of_a_container_get_their_kernel_threads(wakeline, recorded, tmp_path):
    def user_events(trace):
        return wakeline.json("dump", "--event", "lab:*", trace)

    session = shutil.copytree(recorded / "lttng/messages", tmp_path / "session")
    threads = [(row["fields"]["context.vtid"], row["pid"]) for row in user_events(session)]
    for stream in session.glob("ust/uid/0/64-bit/channel*"):
        data = stream.read_bytes()
        for tid, pid in set(threads):
            data = data.replace(struct.pack("<II", tid, pid), struct.pack("<II", tid - pid + 1, 1))
        stream.write_bytes(data)
    rows = user_events(session)
    assert {row["fields"]["context.vpid"] for row in rows} == {1}
    assert [(row["tid"], row["pid"]) for row in rows] == threads


def test_thread_comes_from_the_context_and_not_the_payload(wakeline, recorded):
    rows = dump(wakeline, recorded / "lttng/chain-syscalls")
    wakings = [row for row in rows if row["event"] == "sched_waking"]
    assert any(row["tid"] != row["fields"]["tid"] for row in wakings)
    for row in rows:
        assert row["tid"] == row["fields"]["context.tid"]


def test_trace_converted_by_perf_names_its_threads(wakeline, public):
    for row in dump(wakeline, public / "ctf/tc-perf-taskset2"):
        if row["fields"]["perf_tid"] >= 0:
            assert row["tid"] == row["fields"]["perf_tid"]


@pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
def test_converted_perf_data_gives_the_same_results(wakeline, recorded, tmp_path):
    original, converted = recorded / "perf/chain-full.data", tmp_path / "ctf"
    convert = ["perf", "data", "convert", "-f", "--all", "--to-ctf", converted, "-i", original]
    subprocess.run(convert, check=True, capture_output=True)
    assert wakeline.csv("tasks", converted) == wakeline.csv("tasks", original)
    assert "0.000000000" not in info(wakeline, converted)


def test_info_gives_the_facts_of_the_metadata(wakeline, recorded):
    text = info(wakeline, recorded / "lttng/messages")
    for fact in ("CTF 1.8", "lttng-modules 2.13.9", "6.1.0-60-amd64", "1798874873.511548694"):
        assert fact in text


def test_discarded_events_lie_within_their_losses(wakeline, recorded):
    trace = recorded / "lttng/messaging-discarded"
    lost = losses(wakeline, trace)
    assert sum(loss.count for loss in lost) == 9336
    previous, breaks = {}, 0
    for row in dump(wakeline, trace):
        if row["event"] != "sched_switch":
            continue
        before, previous[row["cpu"]] = previous.get(row["cpu"]), row
        if before and before["fields"]["next_tid"] != row["fields"]["prev_tid"]:
            breaks += 1
            assert any(
                loss.cpu == row["cpu"] and loss.start <= row["time_ns"]
                and loss.end >= before["time_ns"]
                for loss in lost
            )
    assert breaks >= 5


def test_losses_of_hello_lost(wakeline, public):
    trace = public / "ctf/tc-hello-lost"
    lost = losses(wakeline, trace)
    assert (len(lost), sum(loss.count for loss in lost)) == (562, 967700)
    assert [(loss.count, loss.start, loss.end - loss.start) for loss in lost[:2]] == [
        (859, 1376592664828900165, 502911),
        (488, 1376592664829477058, 347456),
    ]
    assert all(loss.user_space for loss in lost)
    window = range(1376592664900000000, 1376592665000000000)
    assert sum(row["time_ns"] in window for row in dump(wakeline, trace)) == 11209
    assert sum(loss.count for loss in lost if loss.start in window) == 365752


def test_missing_packets_are_losses(wakeline, public):
    # babeltrace2 warns of these three gaps.
    lost = losses(wakeline, public / "ctf/bt-2-streams-lost-in-2")
    offset = 13515309 * 10**9
    assert [(loss.start - offset, loss.end - offset) for loss in lost] == [
        (80, 81), (90, 91), (110, 111)
    ]


@pytest.mark.parametrize("name", ["bt-lttng-tracefile-rotation", "tc-bug446190", "lab-wget-1"])
def test_whole_traces_have_no_loss(wakeline, public, name):
    assert losses(wakeline, public / "ctf" / name) == []


def test_funky_trace(wakeline, public):
    trace = public / "ctf/tc-funky_trace"
    first, second, *_, last_spam, last = dump(wakeline, trace)
    assert (first["event"], first["time_ns"]) == ("Simple Event", 1234567)
    assert first["fields"] == {"integer_field": 42, "float_field": 3.1415}
    assert (second["time_ns"], second["fields"]["field_1"]) == (1234568, 0)
    assert (last_spam["time_ns"], last_spam["fields"]["field_1"]) == (1334567, 99999)
    assert (last["event"], last["time_ns"]) == ("Complex Test Event", 1334568)
    assert (last["fields"]["uint_35"], last["fields"]["int_16"]) == (0xDDF00D, -12345)
    nested = last["fields"]["complex_structure"]
    assert nested["variant_value"] == {"INT16_TYPE": -200}
    assert len(nested["inner_structure"]["a_sequence"]) == 10
    result = wakeline("info", trace)
    assert "offset is too large" in result.stdout + result.stderr


def test_bug446190_runs_from_its_first_event_to_its_last(wakeline, public):
    text = info(wakeline, public / "ctf/tc-bug446190")
    assert "1412670961.211260539" in text and "1412670967.217750839" in text


def test_system_calls_of_bug446190(wakeline, public):
    entered, calls = {}, defaultdict(list)
    for row in wakeline.json("dump", "-e", "sys_*,exit_syscall", public / "ctf/tc-bug446190"):
        if row["event"] != "exit_syscall":
            entered[row["tid"]] = row
        elif row["tid"] is not None and (entry := entered.pop(row["tid"], None)):
            calls[entry["event"]].append(row["time_ns"] - entry["time_ns"])
    every, select = sum(calls.values(), []), calls["sys_select"]
    assert (len(every), round(mean(every) / 1e3), round(max(every) / 1e6)) == (1801, 15628, 5904)
    assert (len(select), min(select), round(mean(select) / 1e3)) == (58, 13600, 192251)
    assert sorted(calls["sys_poll"]) == [6300, 6800]


def test_variable_length_integers(wakeline, public):
    trace = public / "ctf/tc-CTF2-vl-ints"
    (row,) = dump(wakeline, trace)
    data, expected = iter((trace / "stream").read_bytes()), []
    for name in row["fields"]:
        digits = [next(data)]
        while digits[-1] & 0x80:
            digits.append(next(data))
        value = sum((digit & 0x7F) << 7 * place for place, digit in enumerate(digits))
        negative = name.startswith("vi") and digits[-1] & 0x40
        expected.append(value - (2 ** (7 * len(digits)) if negative else 0))
    assert next(data, None) is None
    assert list(row["fields"].values()) == expected


def without_tag_underscores(value):
    """In TSDL alone, lttng-modules puts an underscore before the labels of a variant's tag."""
    if not isinstance(value, dict):
        return value
    return {
        name: inner.removeprefix("_") if name == "label" else without_tag_underscores(inner)
        for name, inner in value.items()
    }


@pytest.mark.parametrize("name", ["two-hosts-client", "chain-syscalls", "messaging-discarded"])
def test_ctf2_kernel_trace_reads_as_its_tsdl_twin(wakeline, recorded, tmp_path, name):
    original = recorded / "lttng" / name / "kernel"
    twin = shutil.copytree(original, tmp_path / "kernel")
    (twin / "metadata").write_text(kernel_ctf2(metadata_text(original / "metadata")))
    assert "CTF 2" in info(wakeline, twin)
    assert list(map(without_tag_underscores, dump(wakeline, twin))) == list(
        map(without_tag_underscores, dump(wakeline, original))
    )
    assert losses(wakeline, twin) == losses(wakeline, original)
    assert wakeline.csv("tasks", twin) == wakeline.csv("tasks", original)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: "/* CTF 1.8 */\n" + text,
        lambda text: "\ufeff" + text.replace("\n", " \r\n").rstrip(),
        lambda text: text + "\0" * 100,
    ],
    ids=["no signature", "signature", "edited on Windows", "padded"],
)
def test_plain_metadata(wakeline, recorded, tmp_path, save):
    original = recorded / "lttng/chain/kernel"
    copy = shutil.copytree(original, tmp_path / "kernel")
    text = metadata_text(original / "metadata")
    assert text.startswith("typealias")
    (copy / "metadata").write_bytes(save(text).encode())
    expected = wakeline("dump", original)
    assert wakeline("dump", copy) == wakeline("dump", copy / "metadata") == expected


def test_stays_are_those_of_babeltrace_switches(wakeline, recorded):
    trace = recorded / "lttng/chain-syscalls"
    entered, expected = {}, Counter()
    for event in babeltrace.events(trace):
        if event.name == "sched_switch":
            tid = babeltrace.fields(event)["prev_tid"]
            if tid and event.cpu in entered:
                expected[entered[event.cpu], event.time, event.cpu, tid] += 1
            entered[event.cpu] = event.time
    stays = Counter(
        (row["in_ns"], row["out_ns"], row["cpu"], row["tid"])
        for row in wakeline.csv("tasks", trace)
    )
    assert len(expected) > 100 and expected <= stays


def test_any_number_of_jobs_gives_the_same_output(wakeline, recorded):
    trace = recorded / "lttng/chain-same-run"
    assert wakeline("dump", "--jobs", 1, trace) == wakeline("dump", "--jobs", 5, trace)
