"""Writes perf.data in every form that perf does. script.py makes the events."""

import itertools
import struct
from dataclasses import dataclass, field, replace

from tracepoints import DECLARATIONS, KERNELS, Tracepoint, encoded, tracing_data

# Bits of sample_type, in the order in which their fields lie in a sample.
SAMPLE_BITS = dict(
    identifier=16, ip=0, tid=1, time=2, addr=3, id=6, stream_id=9, cpu=7, period=8, read=4,
    callchain=5, raw=10, branch_stack=11, regs_user=12, stack_user=13, weight=14, data_src=15,
    transaction=17, regs_intr=18, phys_addr=19, cgroup=21, data_page_size=22, code_page_size=23,
    aux=20,
)
USUAL_FIELDS = ("identifier", "ip", "tid", "time", "cpu", "period", "raw")
TRAILER_FIELDS = ("tid", "time", "id", "stream_id", "cpu", "identifier")
READ_BITS = dict(enabled=0, running=1, id=2, group=3, lost=4)
OFF_CPU = "offcpu-time"
COUNTERS = {
    "cycles": (0, 0), "instructions": (0, 1), "cpu-clock": (1, 0), "dummy": (1, 9), OFF_CPU: (1, 10)
}
RECORDS = dict(
    LOST=2, COMM=3, EXIT=4, FORK=7, SAMPLE=9, SWITCH=14, SWITCH_CPU_WIDE=15, CALLCHAIN_DEFERRED=22
)
HEADER_ATTR, TRACING_DATA, FINISHED_ROUND, HEADER_FEATURE = 64, 66, 68, 80
COMPRESSED, COMPRESSED2 = 81, 83
LARGEST_PAYLOAD = 65519
SWITCH = "sched:sched_switch"


@dataclass
class Event:
    time: int
    cpu: int
    pid: int
    tid: int
    name: str  # a tracepoint, a counter, or one of RECORDS
    fields: dict = field(default_factory=dict)
    next_pid: int = 0  # of a switch: the process that comes in, which its payload does not give


@dataclass
class Options:
    kernel: str = "6.1"  # a key of tracepoints.KERNELS
    hostname: str = "testhost"
    command: tuple = ("perf", "record", "-a")
    cpus: int = 0  # 0: as many as the events use
    form: str = "file"  # or "pipe", "folder", "killed"
    # Or "zstd", "zstd2", "wrapped" for sizes that overflow 16 bits, and "frames" for a whole zstd
    # frame in each record.
    compression: str = ""
    payload_size: int = 1001  # of a compressed record; records are cut wherever it ends
    big_endian: bool = False
    architecture: str = ""  # by default, one that has this byte order
    registers: int = 0b10101  # which three of the user's a sample has
    long_size: int = 8
    attr_size: int = 128
    fields: tuple = USUAL_FIELDS  # keys of SAMPLE_BITS
    group: tuple = ()  # counters that are read with each sample of the first event
    read_format: tuple = ("id", "group")
    rounds: str = "true"  # or "absent", or "lying": the last CPU's data comes 8 rounds late
    round_size: int = 200  # events in a pass over the buffers
    overwrite: bool = False
    inherit: bool = False
    switch_records: str = ""  # "cpu" or "task": these stand in for all tracepoints
    without: tuple = ()  # events that are not recorded, such as "sched_waking" or "FORK"
    also: tuple = ()  # events that are recorded although they never happen


def padded(data, size=8):
    return data + bytes(-len(data) % size)


def as_switch_records(events, scope):
    """The records that `perf record --switch-events` has in place of tracepoints."""
    for event in events:
        if event.name == SWITCH:
            name = "SWITCH_CPU_WIDE" if scope == "cpu" else "SWITCH"
            old, new = event.fields["prev_pid"], event.fields["next_pid"]
            out = 0x6000 if event.fields["prev_state"] in ("R", "R+") else 0x2000
            if old or scope == "cpu":
                yield replace(event, name=name, fields=dict(other=new, misc=out))
            if new or scope == "cpu":
                yield Event(event.time, event.cpu, event.next_pid, new, name, dict(other=old))
        elif event.name not in DECLARATIONS:
            yield event


class Writer:
    def __init__(self, events, existing, options):
        self.options = options
        self.order = ">" if options.big_endian else "<"
        self.kernel = KERNELS[options.kernel]
        self.existing = existing
        self.cpus = options.cpus or max((event.cpu for event in events), default=0) + 1
        if options.switch_records:
            events = as_switch_records(events, options.switch_records)
        events = [event for event in events if event.name.split(":")[-1] not in options.without]
        self.events = sorted(events, key=lambda event: event.time)
        used = {event.name for event in events} | set(options.also)
        self.names = [name for name in (*DECLARATIONS, *COUNTERS) if name in used] or ["dummy"]
        self.names[1:1] = options.group
        self.tracepoints = {
            name: Tracepoint(self.kernel, name, self.order, options.long_size)
            for name in self.names
            if name in DECLARATIONS
        }
        self.layouts = {name: self.layout(name) for name in self.names}

    def pack(self, codes, *values):
        return struct.pack(self.order + codes, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def string(self, text):
        data = padded(encoded(text) + b"\0", 64)
        return self.pack("I", len(data)) + data

    def record(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def id(self, name, cpu):
        return 1000 + self.names.index(name) * self.cpus + cpu

    def ids(self, name):
        return self.words(*(self.id(name, cpu) for cpu in range(self.cpus)))

    def layout(self, name):
        fields = set(self.options.fields)
        if self.options.group and name in (self.names[0], *self.options.group):
            fields.add("read")
        # Newer versions of perf give off-CPU samples a payload in place of a call chain.
        if name not in self.tracepoints and (name != OFF_CPU or "callchain" in fields):
            fields.discard("raw")
        return [part for part in SAMPLE_BITS if part in fields]

    def attr(self, name):
        options = self.options
        kind, config = COUNTERS.get(name) or (2, self.tracepoints[name].id)
        sample_type = sum(1 << SAMPLE_BITS[part] for part in self.layouts[name])
        read_format = sum(1 << READ_BITS[part] for part in options.read_format)
        period = int(name not in options.group)
        flags = bytearray(8)
        inherit, sample_id_all, context_switch, write_backward = 1, 18, 26, 27
        for bit, wanted in (
            (inherit, options.inherit),
            (sample_id_all, True),
            (context_switch, options.switch_records and name == self.names[0]),
            (write_backward, options.overwrite),
        ):
            if wanted:
                flags[bit // 8] |= 0x80 >> bit % 8 if options.big_endian else 1 << bit % 8
        data = self.pack("II4Q", kind, options.attr_size, config, period, sample_type, read_format)
        hardware_index, user_registers, interrupt_registers = 1 << 17, options.registers, 0b11
        data += flags + bytes(24) + self.words(hardware_index, user_registers)
        data += self.pack("IiQ", 16, 0, interrupt_registers)
        return data.ljust(options.attr_size, b"\0")[:options.attr_size]

    def read_block(self, event):
        """Unless the event gives `counters`, the n-th member counts n each nanosecond."""
        parts = self.options.read_format
        members = [event.name, *self.options.group] if event.name == self.names[0] else [event.name]
        values = event.fields.get("counters", itertools.count(event.time, event.time))
        times = [event.time for part in ("enabled", "running") if part in parts]
        entries = [
            [value] + [self.id(name, event.cpu)] * ("id" in parts) + [0] * ("lost" in parts)
            for name, value in zip(members, values)
        ]
        if "group" in parts:
            return self.words(len(entries), *times, *itertools.chain(*entries))
        return self.words(entries[0][0], *times, *entries[0][1:])

    def sample_field(self, part, event, name):
        match part:
            case "identifier" | "id" | "stream_id":
                return self.words(self.id(name, event.cpu) if event.time else 0)
            case "tid":
                return self.pack("ii", event.pid, event.tid)
            case "time":
                return self.words(event.time)
            case "cpu":
                return self.pack("II", event.cpu, 0)
            case "period":
                return self.words(event.fields.get("period", 1))
            case "raw":
                data = event.fields.get("raw") or self.tracepoints[name].payload(event.fields)
                data += bytes(-(len(data) + 4) % 8)
                return self.pack("I", len(data)) + data
            case "read":
                return self.read_block(event)
            case "callchain":
                frames = event.fields.get("callchain", (0x1000, 0x2000))
                return self.words(len(frames), *frames)
            case "branch_stack":
                return self.words(2, 7, 0x10, 0x20, 0, 0x30, 0x40, 0)
            case "regs_user":
                return self.words(2, 1, 2, 3) if event.tid else self.words(0)
            case "regs_intr":
                return self.words(2, 4, 5)
            case "stack_user":
                return self.words(16, 0xAA, 0xBB, 8) if event.tid else self.words(0)
            case "aux":
                return self.words(8, 0xCC)
        return self.words(event.fields.get(part, 0x100 + SAMPLE_BITS[part]))

    def encode(self, event):
        fields = event.fields
        if event.name not in RECORDS:
            parts = self.layouts[event.name]
            body = b"".join(self.sample_field(part, event, event.name) for part in parts)
            return self.record(RECORDS["SAMPLE"], body, misc=1)
        first, misc, body = self.names[0], fields.get("misc", 0), b""
        match event.name:
            case "LOST":
                body = self.words(self.id(first, event.cpu), fields["count"])
            case "COMM":
                misc = 0x2000 if fields.get("by_exec") else 0
                body = self.pack("ii", event.pid, event.tid)
                body += padded(encoded(fields["comm"])[:15] + b"\0")
            case "FORK" | "EXIT":
                family = (fields[key] for key in ("pid", "ppid", "tid", "ptid"))
                body = self.pack("4iQ", *family, event.time)
            case "CALLCHAIN_DEFERRED":
                body = self.words(fields["cookie"], len(fields["frames"]), *fields["frames"])
            case "SWITCH_CPU_WIDE":
                body = self.pack("ii", fields["other"], fields["other"])
        for part in TRAILER_FIELDS:
            if part in self.layouts[first]:
                body += self.sample_field(part, event, first)
        return self.record(RECORDS[event.name], body, misc)

    def passes(self):
        """For each pass over the buffers, the bytes that each CPU gave."""
        size = len(self.events) + 1 if self.options.overwrite else self.options.round_size
        lag = 8 if self.options.rounds == "lying" else 0
        passes = [[[] for _ in range(self.cpus)] for _ in range(len(self.events) // size + 1 + lag)]
        for index, event in enumerate(self.events):
            late = lag if event.cpu == self.cpus - 1 else 0
            passes[index // size + late][event.cpu].append(self.encode(event))
        step = -1 if self.options.overwrite else 1
        return [[b"".join(records[::step]) for records in buffers] for buffers in passes]

    def compressed_records(self, data):
        if self.options.compression == "wrapped":
            # One header speaks for a whole flush, although later pieces have headers too.
            body = data[:LARGEST_PAYLOAD]
            for at in range(LARGEST_PAYLOAD, len(data), LARGEST_PAYLOAD):
                piece = data[at:at + LARGEST_PAYLOAD]
                body += self.record(COMPRESSED2, bytes(8) + piece)
            size = len(padded(body)) + 16
            header = self.pack("IHHQ", COMPRESSED2, 0, size & 0xFFFF, len(body))
            return header + (body if size > 0xFFFF else padded(body))
        size = self.options.payload_size
        pieces = [data[at:at + size] for at in range(0, len(data), size)]
        if self.options.compression == "zstd":
            return b"".join(self.record(COMPRESSED, piece) for piece in pieces)
        return b"".join(self.record(COMPRESSED2, self.words(len(p)) + padded(p)) for p in pieces)

    def frames(self, data):
        """Each states the size of its content, which is one stored block."""
        size = self.options.payload_size
        pieces = [data[at:at + size] for at in range(0, len(data), size)]
        return b"".join(
            self.record(COMPRESSED, b"\x28\xb5\x2f\xfd\xa0" + len(piece).to_bytes(4, "little")
                        + (len(piece) << 3 | 1).to_bytes(3, "little") + piece)
            for piece in pieces
        )

    def stream(self, passes, marker):
        """As perf compresses: one zstd frame, here of stored blocks, that is never ended."""
        output, frame_header = [], b"\x28\xb5\x2f\xfd\x00\x58"
        for buffers in passes:
            for data in filter(None, buffers):
                if self.options.compression == "frames":
                    data = self.frames(data)
                elif self.options.compression:
                    blocks = [data[at:at + 700] for at in range(0, len(data), 700)]
                    data = b"".join((len(b) << 3).to_bytes(3, "little") + b for b in blocks)
                    data, frame_header = self.compressed_records(frame_header + data), b""
                output.append(data)
            output.append(marker)
        return b"".join(output)

    def features(self):
        options = self.options
        descriptions = [
            self.attr(name) + self.pack("I", self.cpus) + self.string(name) + self.ids(name)
            for name in self.names
        ]
        features = {
            3: self.string(options.hostname),
            4: self.string(self.kernel.release),
            6: self.string(options.architecture or ("s390x" if options.big_endian else "x86_64")),
            7: self.pack("II", self.cpus, self.cpus),
            11: self.pack("I", len(options.command)) + b"".join(map(self.string, options.command)),
            12: self.pack("II", len(self.names), options.attr_size) + b"".join(descriptions),
        }
        if options.switch_records == "task":
            features[11] = self.pack("I", 2) + self.string("perf") + self.string("record")
        if self.tracepoints:
            features[1] = tracing_data(self.tracepoints.values(), self.order, options.long_size)
        if options.group:
            group = self.string("{anon_group}") + self.pack("II", 0, len(options.group) + 1)
            features[17] = self.pack("I", 1) + group
        if options.form == "folder":
            features[24] = self.words(1)
        if options.compression:
            features[27] = self.pack("5I", 0, 1, 1, 1, 1 << 20)
        return dict(sorted(features.items()))

    def magic(self):
        return self.words(int.from_bytes(b"PERFILE2", "little"))

    def pipe(self, data):
        head = self.magic() + self.words(16)
        for name in self.names:
            head += self.record(HEADER_ATTR, self.attr(name) + self.ids(name))
        features = self.features()
        formats = padded(features.pop(1, b""))
        for number, body in (features | {32: b""}).items():
            head += self.record(HEADER_FEATURE, self.words(number) + body)
        if formats:
            head += self.record(TRACING_DATA, self.pack("II", len(formats), 0)) + formats
        return head + data

    def file(self, data):
        ids = b"".join(map(self.ids, self.names))
        attrs = b"".join(
            self.attr(name) + self.words(104 + 8 * self.cpus * index, 8 * self.cpus)
            for index, name in enumerate(self.names)
        )
        features = self.features()
        data_offset = 104 + len(ids) + len(attrs)
        table, offset = b"", data_offset + len(data) + 16 * len(features)
        for body in features.values():
            table += self.words(offset, len(body))
            offset += len(body)
        killed = self.options.form == "killed"
        head = self.magic() + self.words(104, self.options.attr_size + 16, 104 + len(ids))
        head += self.words(len(attrs), data_offset, 0 if killed else len(data), 0, 0)
        bitmap = sum(1 << number for number in features)
        head += self.pack("Q" if self.options.long_size == 8 else "I", bitmap).ljust(32, b"\0")
        return head + ids + attrs + data + (b"" if killed else table + b"".join(features.values()))

    def write(self, path):
        start = b"".join(
            self.encode(Event(0, 0, pid, tid, "COMM", dict(comm=comm)))
            for pid, tid, comm in self.existing
            if "COMM" not in self.options.without
        )
        passes = self.passes()
        if self.options.form == "folder":
            path.mkdir()
            (path / "data").write_bytes(self.file(start))
            for cpu, chunks in enumerate(zip(*passes)):
                (path / f"data.{cpu}").write_bytes(self.stream([chunks], b""))
            return
        marker = b"" if self.options.rounds == "absent" else self.record(FINISHED_ROUND)
        container = self.pipe if self.options.form == "pipe" else self.file
        path.write_bytes(container(start + self.stream(passes, marker)))


def write(path, events, existing=(), **options):
    """`existing` lists the (pid, tid, comm) of threads that were there before the recording."""
    Writer(events, existing, Options(**options)).write(path)
    return path
