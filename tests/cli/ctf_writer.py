"""Writes CTF traces: small ones as LTTng lays them out, and CTF 2 metadata for real streams."""

import json
import re
import struct
import uuid
from dataclasses import dataclass, field

TRACE_UUID = uuid.UUID(int=0x1234)
BOOT_ID = uuid.UUID(int=0xB007)
OFFSET = 1_700_000_000 * 10**9
PAGE = 4096

TSDL = """/* CTF 1.8 */
typealias integer { size = 8; align = 8; signed = false; } := uint8_t;
typealias integer { size = 32; align = 8; signed = false; } := uint32_t;
typealias integer { size = 64; align = 8; signed = false; } := uint64_t;
typealias integer { size = 64; align = 8; signed = false; } := unsigned long;
typealias integer { size = 5; align = 1; signed = false; } := uint5_t;
trace {
    major = 1; minor = 8; uuid = "%(uuid)s"; byte_order = %(order)s;
    packet.header := struct {
        uint32_t magic; uint8_t uuid[16]; uint32_t stream_id; uint64_t stream_instance_id;
    };
};
env {
    hostname = "%(host)s"; domain = "%(domain)s"; tracer_name = "%(tracer)s";
    tracer_major = 2; tracer_minor = 13;
};
clock { name = "monotonic"; uuid = "%(boot)s"; freq = %(frequency)d; offset = %(offset)d; };
typealias integer { size = 27; align = 1; map = clock.monotonic.value; } := time27_t;
typealias integer { size = 64; align = 8; map = clock.monotonic.value; } := time64_t;
stream {
    id = 0;
    packet.context := struct {
        time64_t timestamp_begin; time64_t timestamp_end;
        uint64_t content_size; uint64_t packet_size; uint64_t packet_seq_num;
        unsigned long events_discarded; uint32_t cpu_id;
    };
    event.header := struct {
        enum : uint5_t { compact = 0 ... 30, extended = 31 } id;
        variant <id> {
            struct { time27_t timestamp; } compact;
            struct { uint32_t id; time64_t timestamp; } extended;
        } v;
    } align(8);
};
event { name = "tick"; id = 0; stream_id = 0; fields := struct { uint32_t _n; }; };
event { name = "say"; id = 40; stream_id = 0; fields := struct { string _text; }; };
"""


@dataclass
class Packet:
    """An event is (time, value): a number makes a `tick`, and a text a `say`."""

    begin: int
    end: int
    events: list = field(default_factory=list)
    number: int = 0
    discarded: int = 0
    cpu: int = 0


def ticks(number, cpu=0, **options):
    """Packet N of a stream that has an event every 100 ns, whose `n` is its time."""
    begin = 1000 * (number + 1)
    events = [(time, time) for time in range(begin + cpu + 1, begin + 1000, 100)]
    return Packet(begin, begin + 1000, events, number, cpu=cpu, **options)


@dataclass
class Lttng:
    order: str = "le"
    domain: str = "kernel"
    host: str = "test"
    uuid: object = TRACE_UUID
    boot: object = BOOT_ID
    frequency: int = 10**9
    offset: int = OFFSET
    more_metadata: str = ""

    def pack(self, layout, *values):
        return struct.pack({"le": "<", "be": ">"}[self.order] + layout, *values)

    def event(self, time, value, previous):
        little = self.order == "le"
        if isinstance(value, int) and 0 <= time - previous < 2**27:
            return self.pack("II", time % 2**27 << (5 if little else 0), value)
        escape = 31 if little else 31 << 3
        if isinstance(value, int):
            return self.pack("BIQI", escape, 0, time, value)
        return self.pack("BIQ", escape, 40, time) + value.encode() + b"\0"

    def packet(self, p):
        times = [p.begin] + [time for time, _ in p.events]
        body = b"".join(self.event(*event, before) for event, before in zip(p.events, times))
        layout = "I16sIQ6QI"
        content = struct.calcsize("<" + layout) + len(body)
        size = content + -content % PAGE
        header = (0xC1FC1FC1, self.uuid.bytes, 0, p.cpu)
        context = (p.begin, p.end, 8 * content, 8 * size, p.number, p.discarded, p.cpu)
        return (self.pack(layout, *header, *context) + body).ljust(size, b"\0")

    def write(self, folder, **streams):
        folder.mkdir(parents=True)
        tracer = "lttng-modules" if self.domain == "kernel" else "lttng-ust"
        text = TSDL % (vars(self) | {"tracer": tracer}) + self.more_metadata
        (folder / "metadata").write_text(text)
        for name, packets in streams.items():
            (folder / name).write_bytes(b"".join(map(self.packet, packets)))
        return folder


def write_bare(folder, metadata, stream):
    folder.mkdir()
    (folder / "metadata").write_text(metadata)
    (folder / "stream").write_bytes(stream)
    return folder


def metadata_text(path):
    """The text of little-endian metadata packets."""
    data, text = path.read_bytes(), b""
    while data:
        content, size = struct.unpack_from("<II", data, 24)
        text, data = text + data[37:content // 8], data[size // 8:]
    return text.decode()


def json_sequence(*fragments):
    return "".join(f"\x1e{json.dumps(fragment)}\n" for fragment in fragments)


def structure(members, **properties):
    listed = [{"name": name, "field-class": member} for name, member in members.items()]
    return {"type": "structure", "member-classes": listed} | properties


def unsigned(length, role=None, **properties):
    shape = {"length": length, "byte-order": "little-endian"} | properties
    aligned = {"alignment": 8} if length % 8 == 0 else {}
    roles = {"roles": [role]} if role else {}
    return {"type": "fixed-length-unsigned-integer"} | aligned | shape | roles


def variant(selector, options):
    """`options` maps each name to its ranges and its class."""
    listed = [
        {"name": name, "selector-field-ranges": ranges, "field-class": option}
        for name, (ranges, option) in options.items()
    ]
    return {"type": "variant", "selector-field-location": {"path": [selector]}, "options": listed}


def event_header(id_bits, time_bits):
    escape = 2**id_bits - 1
    ranges = {"compact": [[0, escape - 1]], "extended": [[escape, escape]]}
    compact = structure({"timestamp": unsigned(time_bits, "default-clock-timestamp")})
    extended = structure({"id": "u32-erc-id", "timestamp": "u64-ts"})
    options = {"compact": (ranges["compact"], compact), "extended": (ranges["extended"], extended)}
    members = {
        "id": unsigned(id_bits, "event-record-class-id", mappings=ranges),
        "v": variant("id", options),
    }
    return structure(members, **{"minimum-alignment": 8})


KERNEL_ALIASES = {
    "u32-erc-id": unsigned(32, "event-record-class-id"),
    "u64-ts": unsigned(64, "default-clock-timestamp"),
    "er-header-compact": event_header(5, 27),
    "er-header-large": event_header(16, 32),
    "pkt-ctx": structure({
        "timestamp_begin": "u64-ts",
        "timestamp_end": unsigned(64, "packet-end-default-clock-timestamp"),
        "content_size": unsigned(64, "packet-content-length"),
        "packet_size": unsigned(64, "packet-total-length"),
        "packet_seq_num": unsigned(64, "packet-sequence-number"),
        "events_discarded": unsigned(64, "discarded-event-record-counter-snapshot"),
        "cpu_id": unsigned(32),
    }),
    "pkt-header": structure({
        "magic": unsigned(32, "packet-magic-number"),
        "uuid": {"type": "static-length-blob", "length": 16, "roles": ["metadata-stream-uuid"]},
        "stream_id": unsigned(32, "data-stream-class-id"),
        "stream_instance_id": unsigned(64, "data-stream-id"),
    }),
}


class Converter:
    """Turns the fields of lttng-modules' TSDL into the classes that it writes for CTF 2."""

    def __init__(self, text):
        self.tokens = re.findall(r'"[^"]*"|-?\w+|\.\.\.|\S', text)[::-1]

    def take(self, expected=None):
        if expected in (None, self.tokens[-1]):
            return self.tokens.pop()

    def until(self, closing):
        return list(iter(self.tokens.pop, closing))

    def integer(self):
        given = dict(re.findall(r"(\w+)=(\w+);", "".join(self.until("}"))))
        result = {
            "type": f"fixed-length-{'' if given['signed'] == '1' else 'un'}signed-integer",
            "length": int(given["size"]),
            "byte-order": "big-endian" if given.get("byte_order") == "be" else "little-endian",
            "alignment": int(given["align"]),
            "preferred-display-base": int(given["base"]),
        }
        return result | ({"text": True} if given["encoding"] != "none" else {})

    def enum(self):
        result, mappings, low = self.integer(), {}, 0
        entries = re.findall(r'"(.*?)"(?:=(-?\d+))?(?:\.\.\.(-?\d+))?,', "".join(self.until("}")))
        for label, first, last in entries:
            low = int(first or low)
            mappings.setdefault(label, []).append([low, int(last or low)])
            low = int(last or low) + 1
        return result | {"mappings": mappings}

    def field_class(self, earlier):
        match self.take():
            case "integer":
                return self.integer()
            case "enum":
                return self.enum()
            case "string":
                if self.take("{"):
                    self.until("}")
                return {"type": "null-terminated-string"}
            case "struct":
                result = structure(self.members())
                if self.take("align"):
                    result["minimum-alignment"] = int(self.until(")")[1])
                return result
            case "variant":
                selector = self.until(">")[1][1:]
                ranges = earlier[selector]["mappings"]
                members = self.members().items()
                return variant(selector, {name: (ranges[f"_{name}"], m) for name, m in members})

    def array(self, element, length):
        kind = "string" if element.get("text") else "array"
        result = {} if element.get("text") else {"element-field-class": element}
        if length.isdigit():
            return result | {"type": f"static-length-{kind}", "length": int(length)}
        location = {"path": [length[1:]]}
        return result | {"type": f"dynamic-length-{kind}", "length-field-location": location}

    def members(self):
        members = {}
        self.take("{")
        while not self.take("}"):
            member = self.field_class(members)
            name, *length = self.until(";")
            if not name.endswith("_padding"):
                members[name[1:]] = self.array(member, length[1]) if length else member
        return members


def kernel_ctf2(tsdl):
    """The metadata that lttng-modules 2.15 would write for the streams of a 2.13 x86-64 trace."""

    def block(keyword):
        return re.findall(rf"^{keyword} {{(.*?)^}};", tsdl, re.M | re.S)

    def values(text):
        pairs = re.findall(r'^\t(\w+) = (".*"|\d+);', text, re.M)
        return {name: json.loads(value) for name, value in pairs}

    def scope(text, key, name):
        _, found, fields = text.partition(f"{key} := struct")
        return {name: structure(Converter(fields).members())} if found else {}

    trace, environment, clock = (values(*block(name)) for name in ("trace", "env", "clock"))
    seconds, cycles = divmod(clock["offset"], clock["freq"])
    return json_sequence(
        {"type": "preamble", "version": 2, "uuid": list(uuid.UUID(trace["uuid"]).bytes)},
        *(
            {"type": "field-class-alias", "name": name, "field-class": alias}
            for name, alias in KERNEL_ALIASES.items()
        ),
        {
            "type": "trace-class", "namespace": "lttng.org,2009", "name": "", "uid": trace["uuid"],
            "environment": environment | {"tracer_minor": 15, "tracer_patchlevel": 0},
            "packet-header-field-class": "pkt-header",
        },
        {
            "type": "clock-class", "id": clock["name"], "name": clock["name"], "uid": clock["uuid"],
            "frequency": clock["freq"], "origin": "unix-epoch",
            "offset-from-origin": {"seconds": seconds, "cycles": cycles},
        },
        *(
            {
                "type": "data-stream-class", "id": values(text)["id"],
                "default-clock-class-id": clock["name"], "packet-context-field-class": "pkt-ctx",
                "event-record-header-field-class":
                    "er-header-" + re.search(r"struct event_header_(\w+)", text)[1],
            } | scope(text, "event.context", "event-record-common-context-field-class")
            for text in block("stream")
        ),
        *(
            {
                "type": "event-record-class", "data-stream-class-id": values(text)["stream_id"],
                "id": values(text)["id"], "name": values(text)["name"],
            } | scope(text, "fields", "payload-field-class")
            for text in block("event")
        ),
    )
