"""The parts of TSDL and CTF 2 that LTTng does not write, and the limits."""

import struct

import pytest

import babeltrace
from ctf_support import dump
from ctf_writer import json_sequence, structure, unsigned, variant, write_bare

PRELUDE = """/* CTF 1.8 */
typealias integer { size = 8; } := u8;
typealias integer { size = 32; signed = true; } := int;
trace { major = 1; minor = 8; byte_order = %s; };
"""


def tsdl(fields, declarations="", order="le"):
    return f'{PRELUDE % order}{declarations}event {{ name = "e"; fields := struct {{{fields}}}; }};'


def ctf2(members, **stream):
    return json_sequence(
        {"type": "preamble", "version": 2},
        {"type": "data-stream-class"} | stream,
        {"type": "event-record-class", "name": "e", "payload-field-class": structure(members)},
    )


@pytest.fixture
def fields(wakeline, tmp_path):
    def read(metadata, stream):
        trace = write_bare(tmp_path / "t", metadata, stream)
        assert wakeline("dump", trace).stderr == ""
        return [row["fields"] for row in dump(wakeline, trace)]

    return read


@pytest.mark.parametrize("order", ["le", "be"])
def test_bit_fields_that_straddle_words(fields, tmp_path, order):
    sizes, values = [3, 64, 1, 13, 63], [5, 0xFEDCBA9876543211, 1, -4000, -(2**61) - 3]
    members = "".join(
        f"integer {{ size = {size}; align = 1; signed = {int(value < 0)}; }} f{size};"
        for size, value in zip(sizes, values)
    )
    bits = [f"{value % 2**size:0{size}b}" for size, value in zip(sizes, values)]
    packed = int("".join(bits if order == "be" else bits[::-1]), 2)
    stream = packed.to_bytes(18, {"le": "little", "be": "big"}[order])
    (ours,) = fields(tsdl(members, order=order), stream)
    assert list(ours.values()) == values
    assert ours == babeltrace.fields(*babeltrace.events(tmp_path / "t"))


def test_tsdl_declarations(fields, tmp_path):
    declarations = """
        typedef u8 pair[2];  // a comment
        enum colour : u8 { red, green, "light blue" = 0x10 ... 020U, last, };
        variant shade { u8 red; string green; };
        struct point { u8 x, y; };
        callsite { name = "e"; func = "main"; file = "a.c"; line = 1; ip = 0x4005; };
    """
    members = """
        typealias floating_point { exp_dig = 8; mant_dig = 24; byte_order = be; } := float;
        pair grid[2];
        enum colour colour;
        variant shade <colour> shade;
        struct { u8 count; } head;
        struct { struct point points[head.count]; u8 more[event.fields.head.count]; } body;
        enum { minus = -2 ... -1, also = -1 } sign;
        float align;
    """
    stream = b"\1\2\3\4" + b"\1hi\0" + b"\2" + b"\5\6\7\x08\x09\x0a" + b"\xff" * 4
    (ours,) = fields(tsdl(members, declarations), stream + struct.pack(">f", 1.5))
    assert ours == {
        "grid": [[1, 2], [3, 4]],
        "colour": {"value": 1, "label": "green"},
        "shade": {"green": "hi"},
        "head": {"count": 2},
        "body": {"points": [{"x": 5, "y": 6}, {"x": 7, "y": 8}], "more": [9, 10]},
        "sign": {"value": -1, "label": "minus|also"},
        "align": 1.5,
    }


def test_lengths_from_earlier_scopes(fields):
    stream = """
        env { three = 3; };
        stream {
            packet.context := struct { u8 content_size; u8 width; };
            event.header := struct { u8 height; };
            event.context := struct { u8 depth; };
        };
    """
    members = """
        u8 a[stream.packet.context.width]; u8 b[stream.event.header.height]; u8 c[depth];
        u8 d[env.three];
    """
    packets = bytes([88, 1, 2, 1, 10, 20, 21, 30, 1, 2, 3, 72, 2, 0, 0, 11, 12, 4, 5, 6])
    assert fields(tsdl(members, stream), packets) == [
        {"context.depth": 1, "a": [10], "b": [20, 21], "c": [30], "d": [1, 2, 3]},
        {"context.depth": 0, "a": [11, 12], "b": [], "c": [], "d": [4, 5, 6]},
    ]


def test_ctf2_classes(fields):
    def fixed(kind, length, **properties):
        return unsigned(length, **properties) | {"type": f"fixed-length-{kind}"}

    def optional(selector, **properties):
        location = {"selector-field-location": {"path": [selector]}}
        return {"type": "optional", "field-class": unsigned(8)} | location | properties

    blob = {"type": "dynamic-length-blob", "length-field-location": {"path": [None, "size"]}}
    members = {
        "_yes": fixed("boolean", 8),
        "present": optional("_yes"),
        "flags": fixed("bit-map", 8, flags={"low": [[0, 1]], "mid": [[2, 5]], "top": [[7, 7]]}),
        "absent": optional("flags", **{"selector-field-ranges": [[0, 9]]}),
        "backwards": unsigned(8, **{"bit-order": "last-to-first"}),
        "real": fixed("floating-point-number", 64),
        "wide": unsigned(128),
        "utf16": {"type": "null-terminated-string", "encoding": "utf-16be"},
        "size": {"type": "variable-length-unsigned-integer"},
        "inner": structure({"blob": blob}),
    }
    stream = b"\2\7\x82\x03" + struct.pack("<d", -0.25) + bytes(range(16))
    stream += "aĀ\0".encode("utf-16be") + b"\2\xca\xfe"
    assert fields(ctf2(members), stream) == [{
        "_yes": True,
        "present": 7,
        "flags": {"value": 0x82, "label": "low|top"},
        "backwards": 0xC0,
        "real": -0.25,
        "wide": bytes(range(16)).hex(),
        "utf16": "aĀ",
        "size": 2,
        "inner": {"blob": "cafe"},
    }]


def test_ctf2_length_in_whichever_option_was_chosen(fields):
    options = {
        "short": ([[0, 0]], structure({"n": unsigned(8)})),
        "long": ([[1, 2**64 - 1]], structure({"n": unsigned(16)})),
    }
    location = {"origin": "event-record-payload", "path": ["size", "n"]}
    members = {
        "tag": unsigned(8),
        "size": variant("tag", options),
        "text": {"type": "dynamic-length-string", "length-field-location": location},
    }
    rows = fields(ctf2(members), b"\0\2ab" + b"\x09\3\0cde")
    assert [(row["size"], row["text"]) for row in rows] == [
        ({"short": {"n": 2}}, "ab"), ({"long": {"n": 3}}, "cde")
    ]


def test_ctf2_metadata_in_packets(wakeline, tmp_path):
    text = ctf2({"n": unsigned(8)}).encode()
    trace = write_bare(tmp_path / "t", "", b"\x2a")
    packets = b""
    for part in (text[:50], text[50:]):
        bits = 8 * (44 + len(part))
        header = struct.pack(">I20xII3xBB3xI", 0x75D11D57, bits, bits + 80, 2, 0, 8 * 44)
        packets += header + part + bytes(10)
    (trace / "metadata").write_bytes(packets)
    assert [row["fields"] for row in dump(wakeline, trace)] == [{"n": 42}]


def test_array_of_nothing_ends_however_long(fields):
    members = "integer { size = 64; } n; struct { } nothing[n][n][n];"
    assert [row["n"] for row in fields(tsdl(members), b"\xff" * 8)] == [2**64 - 1]


def doubling(levels):
    aliases = [f"typealias struct {{ t{n} a; t{n} b; }} := t{n + 1};" for n in range(levels)]
    return "typealias u8 := t0;" + "".join(aliases)


def nested_json(levels):
    return structure({"a": nested_json(levels - 1)}) if levels else unsigned(8)


@pytest.mark.parametrize(
    "metadata, cause",
    [
        ("", "holds no text"),
        ("Dear diary, today...", "line 1"),
        (tsdl("u9 a;"), "line 5: the type 'u9' is not declared"),
        (tsdl("u8 a[b]; u8 b;"), "event 'e': a length or selector, 'b', is not an earlier integer"),
        (tsdl("integer { size = 8; align = 3; } a;"), "not a power of two"),
        (tsdl("integer { size = 0; } a;"), "0 bits"),
        (tsdl("u8 a;", "clock { name = c; freq = 0; };"), "no frequency"),
        (tsdl("u8 a;", 'event { name = "twin"; };'), "another event has its id"),
        (tsdl("struct {" * 100000 + "} a;" * 100000), "nested more than 32 deep"),
        (tsdl("u8 a" + "[1]" * 100000 + ";"), "nested more than 32 deep"),
        (tsdl("t40 a;", doubling(40)), "nested more than 32 deep"),
        (tsdl("t30 a;", doubling(30)), "more than 1000000 fields"),
        (ctf2({"a": nested_json(60)}), "too deep"),
        (ctf2({"a": "u8"}), "fragment 3: the alias 'u8' is not declared"),
        (ctf2({"a": {"type": "quaternion"}}), "'quaternion' is not known"),
        (json_sequence({"type": "preamble", "version": 3}), "version is not 2"),
        (json_sequence({"type": "preamble", "version": 2, "extensions": {"x": {}}}), "extensions"),
    ],
    ids=lambda value: value[-30:],
)
def test_bad_metadata_gets_one_clear_error(wakeline, tmp_path, metadata, cause):
    write_bare(tmp_path / "t", metadata, b"\0")
    (line,) = wakeline("info", "t", status=1).stderr.splitlines()
    assert "t: metadata: " in line and cause in line and "copy the trace again" in line


def test_huge_metadata_is_refused_unread(wakeline, tmp_path):
    trace = write_bare(tmp_path / "t", tsdl("u8 a;"), b"\0")
    with open(trace / "metadata", "r+") as file:
        file.truncate(2**36)
    assert "larger than 64 MiB" in wakeline("info", "t", status=1).stderr


@pytest.mark.parametrize(
    "members, stream, cause",
    [
        ("", b"\0", "takes up no room"),
        ("string s;", b"x" * (17 << 20), "larger than 16 MiB"),
        ("integer { size = 64; } n; int a[n];", b"\xff" * 99, "runs past the end"),
        ("enum : u8 { a } tag; variant <tag> { u8 a; } v;", b"\1\1", "no option"),
    ],
    ids=["empty", "huge", "long array", "no option"],
)
def test_impossible_event_is_damage(wakeline, tmp_path, members, stream, cause):
    write_bare(tmp_path / "t", tsdl(members), stream)
    assert cause in wakeline("dump", "t").stderr
