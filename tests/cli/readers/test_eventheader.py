"""user_events whose payloads describe themselves in the EventHeader convention."""

import calendar
import json
import math
import re
import struct
import time

import pytest

from script import Script

STRUCT, VALUE8, VALUE16, VALUE32, COUNTED16, BINARY = 1, 2, 3, 4, 11, 13
FIXED_ARRAY, COUNTED_ARRAY, HAS_FORMAT = 0x20, 0x40, 0x80
SIGNED, ADDRESS = 2, 17


def same(ours, theirs):
    """The origin spells some numbers as text, and puts spaces between bytes."""
    if isinstance(theirs, (list, tuple)):
        return len(ours) == len(theirs) and all(map(same, ours, theirs))
    if isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-7)
    if isinstance(theirs, str):
        if re.fullmatch(r"0x[0-9A-F]+", theirs) and isinstance(ours, int):
            return ours == int(theirs, 16)
        if match := re.fullmatch(r"(?:ERRNO|TIME)\((-?\d+)\)", theirs):
            return ours == int(match[1])
        if match := re.fullmatch(r"(E[A-Z]+)\(\d+\)", theirs):
            return ours == match[1]
        if re.fullmatch(r"[0-9a-f]{2}( [0-9a-f]{2})+", theirs):
            return ours == theirs.replace(" ", "")
        return ours == re.sub("\ufffd+", "\ufffd", theirs).replace("-nan", "nan")
    return ours == theirs and isinstance(ours, bool) == isinstance(theirs, bool)


def test_every_event_decodes_as_its_origin_says(wakeline, public):
    trace = public / "perf/tracepoints-sched.data"
    text = trace.with_suffix(".expected.json").read_text("utf-8-sig", errors="replace")
    # As lists of pairs, since an event may have two fields of one name.
    ((_, expected),) = json.loads("{" + text + "}", object_pairs_hook=list)
    expected.sort(key=lambda event: dict(event[-1][1])["time"])
    lines = wakeline("dump", "--format", "json", trace).stdout.split("\n")[:-1]
    (info,) = wakeline.json("info", trace)
    assert len(lines) == len(expected) == 539
    for line, ((_, name), *fields, (_, meta)) in zip(lines, expected):
        event, meta = dict(json.loads(line, object_pairs_hook=list)), dict(meta)
        date, fraction = meta.pop("time").rstrip("Z").split(".")
        wall = calendar.timegm(time.strptime(date, "%Y-%m-%dT%H:%M:%S")) * 10**9 + int(fraction)
        assert event["time_ns"] + info["clock_offset_ns"] == wall
        for key in ("cpu", "pid", "tid"):
            assert meta.pop(key) in (event[key], 2**32 - 1)  # the second: a thread that is reaped
        if name == "sched:sched_switch":
            assert event["event"] == name and same(event["fields"], fields), line
            continue
        ours = dict(event["fields"])
        assert f"{ours.pop('provider')}:{ours.pop('name')}" == name
        assert same(ours.pop("data"), fields), line
        meta = {key.replace("Activity", "_activity"): value for key, value in meta.items()}
        assert same(sorted(ours.items()), sorted(meta.items())), line


def field(name, encoding, format=0):
    return name.encode() + b"\0" + bytes([encoding | HAS_FORMAT, format])


@pytest.fixture
def decode(wakeline, tmp_path):
    def fields(definitions, data, order="<"):
        definitions = b"Sale;note=x\0" + definitions
        tail = struct.pack(order + "HH", len(definitions), 1) + definitions + data
        script = Script()
        flags = 7 if order == "<" else 5
        script.tracepoint(1000, 0, "Shop_L4K2a", eventheader_flags=flags, level=4, tail=tail)
        (event,) = wakeline.json("dump", script.write(tmp_path / "t", big_endian=order == ">"))
        return event["fields"]

    return fields


@pytest.mark.parametrize("order", "<>")
def test_both_byte_orders(decode, order):
    text = "a\0😀".encode("utf-16-le" if order == "<" else "utf-16-be")
    definitions = field("n;unit=kg", VALUE32, SIGNED) + field("list", VALUE16 | COUNTED_ARRAY)
    definitions += field("text", COUNTED16) + field("peer", BINARY, ADDRESS) + field("blob", BINARY)
    data = struct.pack(order + "i3HH8sH4BHB", -5, 2, 10, 20, 4, text, 4, 192, 0, 2, 1, 1, 255)
    expected = {"n": -5, "list": [10, 20], "text": "a\0😀", "peer": "192.0.2.1", "blob": "ff"}
    assert decode(definitions, data, order) == dict(
        name="Sale", provider="Shop", keyword=0x2A, level=4, data=expected
    )


MALFORMED = {
    "data too short": (field("n", VALUE32 | FIXED_ARRAY) + b"\x09\0", b"\1"),
    "unknown encoding": (field("n", 31), b"\1"),
    "definition cut": (b"n", b"\1"),
    "member missing": (field("s", STRUCT, 2), b"\1\2"),
    "empty struct": (field("s", STRUCT | FIXED_ARRAY) + b"\xff\xff", b""),
    "nested too deep": (field("s", STRUCT, 1) * 5000 + field("n", VALUE8), b"\1"),
    "a gigabyte of names": (
        field("s", STRUCT | COUNTED_ARRAY, 1) + field("n" * 32000, VALUE8),
        struct.pack("<H", 32000) + bytes(32000),
    ),
}


@pytest.mark.parametrize("case", MALFORMED)
def test_a_malformed_event_keeps_its_name_and_its_bytes(decode, case):
    definitions, data = MALFORMED[case]
    fields = decode(definitions, data)
    assert fields["name"] == "Sale" and "data" not in fields
    assert definitions + data in bytes.fromhex(fields["undecoded"])
