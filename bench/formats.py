"""Makes the inputs of `matrix`: the start of the large traces, in every form that is read."""

import ctypes
import struct
from dataclasses import replace
from pathlib import Path

import long_counts
from commands import SPAN, Input, rows_of, survey
from measure import CommandFailed, run

EVENTS = 400_000
SAMPLE, HEADER_ATTR, TRACING_DATA, COMPRESSED = 9, 64, 66, 81
LARGEST_PAYLOAD, FLUSHED, FRAME_CONTENT = 65_000, 512 << 10, 128 << 10
ZSTD_LEVEL, ZSTD_FLUSH = 100, 1  # ZSTD_c_compressionLevel and ZSTD_e_flush
CTF_PACKET_SIZE = 56  # where LTTng puts it
SAMPLE_TIME = 32  # where `perf sched record` puts it


def write(path: Path, *command: str | Path) -> Path:
    with path.open("wb") as output:
        run([str(word) for word in command], output)
    return path


def perf_start(large: Path, path: Path) -> Path:
    whole = large.read_bytes()
    offset, size = struct.unpack_from("<QQ", whole, long_counts.DATA_SECTION)
    end, records = offset + size, []
    while offset < end:
        kind, _, length = struct.unpack_from("<IHH", whole, offset)
        time = struct.unpack_from("<Q", whole, offset + SAMPLE_TIME)[0] if kind == SAMPLE else 0
        records.append((time, offset, length))
        offset += length
    last = sorted(time for time, _, _ in records)[min(EVENTS, len(records) - 1)]
    data = b"".join(whole[at:at + length] for time, at, length in records if time <= last)
    path.write_bytes(long_counts.with_data(whole, data))
    return path


def record(kind: int, body: bytes) -> bytes:
    return struct.pack("<IHH", kind, 0, 8 + len(body)) + body


def perf_pipe(plain: Path, path: Path) -> Path:
    """As `perf record -o -` writes. `perf inject` would take this machine's tracepoint formats."""
    whole = plain.read_bytes()
    entry, attrs, attrs_size, start, size = struct.unpack_from("<5Q", whole, 16)

    def section(place: int) -> bytes:
        offset, length = struct.unpack_from("<QQ", whole, place)
        return whole[offset:offset + length]

    head = whole[:8] + struct.pack("<Q", 16)
    for at in range(attrs, attrs + attrs_size, entry):
        head += record(HEADER_ATTR, whole[at:at + entry - 16] + section(at + entry - 16))
    formats = section(start + size)  # the first feature
    formats += bytes(-len(formats) % 8)
    head += record(TRACING_DATA, struct.pack("<II", len(formats), 0)) + formats
    path.write_bytes(head + whole[start:start + size])
    return path


class ZstdBuffer(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_char_p), ("size", ctypes.c_size_t), ("used", ctypes.c_size_t)]


def perf_compressed(plain: Path, path: Path) -> Path:
    """As `perf record -z` writes: one zstd stream that is often flushed, and never ends."""
    whole = plain.read_bytes()
    offset, size = struct.unpack_from("<QQ", whole, long_counts.DATA_SECTION)
    zstd, room = ctypes.CDLL("libzstd.so.1"), ctypes.create_string_buffer(2 * FLUSHED)
    zstd.ZSTD_createCCtx.restype = ctypes.c_void_p
    stream, records = ctypes.c_void_p(zstd.ZSTD_createCCtx()), []
    zstd.ZSTD_CCtx_setParameter(stream, ZSTD_LEVEL, 1)
    for start in range(offset, offset + size, FLUSHED):
        chunk = whole[start:min(start + FLUSHED, offset + size)]
        given, made = ZstdBuffer(chunk, len(chunk)), ZstdBuffer(ctypes.addressof(room), len(room))
        if zstd.ZSTD_compressStream2(stream, ctypes.byref(made), ctypes.byref(given), ZSTD_FLUSH):
            raise CommandFailed(f"libzstd could not compress {plain}")
        packed = ctypes.string_at(room, made.used)
        for at in range(0, len(packed), LARGEST_PAYLOAD):
            records.append(record(COMPRESSED, packed[at:at + LARGEST_PAYLOAD]))
    zstd.ZSTD_freeCCtx(stream)
    path.write_bytes(long_counts.with_data(whole, b"".join(records)))
    return path


def perf_framed(plain: Path, path: Path) -> Path:
    """As `wakeline record` writes: the kernel's records in zstd frames, and perf's own plain."""
    whole = plain.read_bytes()
    start, size = struct.unpack_from("<QQ", whole, long_counts.DATA_SECTION)
    compress = ctypes.CDLL("libzstd.so.1").ZSTD_compress
    compress.argtypes = [*2 * [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_int]
    room, records, at, end = ctypes.create_string_buffer(LARGEST_PAYLOAD), [], start, start + size

    def frame(content: bytes) -> bytes:
        if (made := compress(room, len(room), content, len(content), 1)) < 0:
            raise CommandFailed(f"libzstd could not compress {plain}")
        return record(COMPRESSED, room.raw[:made]) if content else b""

    while at < end:
        kind, _, length = struct.unpack_from("<IHH", whole, at)
        if kind >= HEADER_ATTR:
            records += [frame(whole[start:at]), whole[at:at + length]]
            start = at + length
        elif at + length - start > FRAME_CONTENT:
            records.append(frame(whole[start:at]))
            start = at
        at += length
    path.write_bytes(long_counts.with_data(whole, b"".join([*records, frame(whole[start:end])])))
    return path


def ctf_start(large: Path, folder: Path) -> Path:
    """The first packet of each stream."""
    folder.mkdir()
    (folder / "metadata").write_bytes((large / "kernel/metadata").read_bytes())
    for stream in (large / "kernel").glob("*_*"):
        whole = stream.read_bytes()
        (bits,) = struct.unpack_from("<Q", whole, CTF_PACKET_SIZE)
        (folder / stream.name).write_bytes(whole[:bits // 8])
    return folder


def archive(member: Path, path: Path) -> Path:
    run(["tar", "--zstd", "-cf", str(path), "-C", str(member.parent), member.name])
    return path


def perfetto_start(large: Path, folder: Path) -> Path:
    """The packets in the first seventh."""
    whole, end = large.read_bytes(), 0
    while end < len(whole) // 7:
        last = next(at for at in range(end + 1, len(whole)) if whole[at] < 0x80)
        size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(whole[end + 1:last + 1]))
        end = last + 1 + size
    (folder / large.name).write_bytes(whole[:end])
    return folder / large.name


def dat_start(large: Path, path: Path) -> Path:
    run(["trace-cmd", "split", "-i", str(large), "-o", str(path), "-e", str(EVENTS)])
    return path.with_name(path.name + ".1")


def traces(program: Path, large: Path, folder: Path) -> list[Input]:
    """Each comes after its sibling."""
    data = perf_start(large / "perf.data", folder / "perf.data")
    dat = dat_start(large / "trace.dat", folder / "trace.dat")
    perf, saved = survey(program, "perf", data), folder / "saved.graph"
    run([str(program), "graph", "--rule", SPAN, "--save", str(saved), str(data)])

    def form(name: str, path: Path, sibling: str = "perf") -> Input:
        return replace(perf, name=name, path=path, sibling=sibling)

    script = write(folder / "script.txt", "perf", "script", "--ns", "-f", "-i", data)
    text = write(folder / "trace.txt", "trace-cmd", "report", "-t", "-i", dat)
    return [
        perf,
        replace(form("pipe", perf_pipe(data, folder / "pipe.data")), piped=True),
        form("perf -z", perf_compressed(data, folder / "compressed.data")),
        form(".zst", write(folder / "perf.data.zst", "zstd", "-c", data), "perf -z"),
        form(".gz", write(folder / "perf.data.gz", "gzip", "-c", data), ".zst"),
        form(".tar.zst", archive(data, folder / "perf.tar.zst"), ".zst"),
        survey(program, "Perfetto", perfetto_start(large / "perfetto.pftrace", folder), "perf"),
        survey(program, "CTF", ctf_start(large / "lttng-large", folder / "ctf"), "perf"),
        survey(program, "trace.dat", dat, "perf"),
        survey(program, "its text", text, "trace.dat"),
        survey(program, "perf script", script, "its text"),
        replace(form("graph", saved), span=None),
    ]


def counts(program: Path, folder: Path) -> list[Input]:
    """An event is one count."""
    record = folder / "stat.data"
    long_counts.write(record)
    rows = rows_of(program, "stat", record)
    events = len({(row["time_ns"], row["scope"], row["event"]) for row in rows})
    layouts = [("-x", "-x,", "record"), ("text", "--format=text", "-x"), ("-j", "-j", "text")]
    return [Input("record", record, events)] + [
        Input(name, write(folder / f"stat{name}", program, "stat", flag, record), events,
              sibling=sibling)
        for name, flag, sibling in layouts
    ]
