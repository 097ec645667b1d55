"""Writes each large trace that a folder lacks, from the model in workload.py.

usage: make_traces.py FOLDER

The tests' writers make the headers and the rare records. They are too slow for millions of events,
which are packed here.
"""

import functools
import itertools
import struct
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, Callable, Iterator

import formats
from cases import Trace
from workload import CPUS, MS, PRIORITY, Event, Machine, Sleep

sys.path.append(str(Path(__file__).parents[1] / "tests/cli"))

import ctf_writer  # type: ignore[import] # noqa: E402
import perfetto_writer  # type: ignore[import] # noqa: E402
import perfwriter  # type: ignore[import] # noqa: E402
import recording  # type: ignore[import] # noqa: E402
import tracedat  # type: ignore[import] # noqa: E402
import tracepoints  # type: ignore[import] # noqa: E402

SEED, SWITCHES, SWITCHES_WITH_STACKS = 1, 2_100_000, 600_000
SCHEDULER = [
    f"sched_{name}"
    for name in ("switch", "waking", "wakeup_new", "migrate_task", "process_fork", "process_exec",
                 "process_exit")
]
INTERRUPTS = ["softirq_entry", "softirq_exit", "hrtimer_expire_entry", "hrtimer_expire_exit"]
# A recorder empties all buffers whenever one has filled. This is about as in a recording of 32
# CPUs; far longer rounds would slow perf's sorting down.
EVENTS_A_ROUND = 10_000
CTF_PACKET, CTF_EXTENDED = 1 << 20, 31
# A record of either format holds so many bits of time. A longer step needs a longer record.
STEP_BITS = 27


class Tracepoint(tracepoints.Tracepoint):  # type: ignore[misc]
    """With a print format that shows every field, so that the peers have their usual work."""

    def __init__(self, name: str):
        super().__init__(tracepoints.KERNELS["6.1"], tracepoints.FULL_NAME[name], "<", 8)
        self.own = [field for field in self.fields if not field[1].startswith("common_")]
        codes, end = "<HBxi", 8
        for _, _, offset, size, code in self.own:
            codes, end = f"{codes}{offset - end}x{code}", offset + size
        self.layout = struct.Struct(codes)

    def format_text(self) -> bytes:
        text: bytes = super().format_text()
        words, values = [], []
        for declaration, name, *_ in self.own:
            form = "%s" if "char" in declaration else "%p" if "*" in declaration else "%d"
            words.append(f"{name.removeprefix('parent_')}={form}")
            values.append(f"__get_str({name})" if "__data_loc" in declaration else f"REC->{name}")
        shown = f'"{" ".join(words)}", {", ".join(values)}'
        return text.replace(f'"{self.name}"'.encode(), shown.encode())

    def pack(self, event: Event) -> bytes:
        values, text = event.values, b""
        if event.name == "sched_process_exec":
            text = b"%s\0" % values[:1]
            values = (len(text) << 16 | self.layout.size, *values[1:])
        return self.layout.pack(self.id, event.flags, event.thread.tid, *values) + text


TRACEPOINTS = {name: Tracepoint(name) for name in SCHEDULER + INTERRUPTS}


def scheduler_events(machine: Machine) -> Iterator[Event]:
    wanted = set(SCHEDULER)
    return (event for event in machine.events(SWITCHES) if event.name in wanted)


class PerfWriter:
    """With `scene`, it has what `wakeline record` adds to `perf sched record`."""

    HEAD = struct.Struct("<IHHQQiiQQQ")

    def __init__(self, names: list[str], scene: Any = None):
        more = ("callchain", "regs_user", "cgroup") if scene else ()
        options = perfwriter.Options(
            cpus=CPUS, fields=perfwriter.USUAL_FIELDS + more, registers=recording.DX_SI_DI,
            also=[tracepoints.FULL_NAME.get(name, name) for name in names],
            compression="zstd" if scene else "",
        )
        self.scene, self.writer = scene, recording.RecordingWriter([], [], options)
        for name in self.writer.tracepoints:
            self.writer.tracepoints[name] = TRACEPOINTS[name.partition(":")[2]]
        for layout in self.writer.layouts.values():
            layout += ["regs_user"] if scene and "regs_user" not in layout else []
        self.ids = {name: self.writer.id(full, 0) for name, full in zip(names, options.also)}
        self.chain = functools.cache(self.pack_chain)

    def record(self, time: int, cpu: int, pid: int, tid: int, name: str, **fields: Any) -> bytes:
        data: bytes = self.writer.encode(perfwriter.Event(time, cpu, pid, tid, name, fields))
        return data

    def program(self, time: int, cpu: int, pid: int, tid: int, comm: bytes) -> bytes:
        data = self.record(time, cpu, pid, tid, "COMM", comm=comm, by_exec=bool(time))
        if self.scene and pid == tid:
            place = (recording.PROGRAM_TEXT, recording.DATA_OFFSET, 0)
            data += self.record(time, cpu, pid, tid, "MMAP2", path="/bin/app", place=place, mode=2,
                                build_id="", inode=recording.INODE)
        return data

    def side_records(self, event: Event) -> bytes:
        place, tid = (event.time, event.cpu), event.thread.tid
        if event.name == "sched_process_exec":
            return self.program(*place, tid, tid, event.thread.comm)
        if event.name == "sched_process_fork":
            child = event.values[-1]
            family = dict(pid=child, ppid=tid, tid=child, ptid=tid)
        else:
            family = dict(pid=tid, ppid=1, tid=tid, ptid=1)
        kind = event.name.rpartition("_")[2].upper()
        return self.writer.encode(perfwriter.Event(*place, tid, tid, kind, family)) or b""

    def pack_chain(self, stack: str) -> bytes:
        frames = self.scene.callchain(stack)
        return struct.pack(f"<{len(frames) + 1}Q", len(frames), *frames)

    def stack(self, event: Event) -> bytes:
        if event.sleep:
            return self.chain(f"__schedule schedule {event.sleep.stack}")
        if event.name == "cpu-clock":
            return self.chain(f"| compute_{event.time % 50} work main")
        return b""

    def sample(self, event: Event) -> bytes:
        thread, body, period = event.thread, b"", 12 * MS
        if tracepoint := TRACEPOINTS.get(event.name):
            payload, period = tracepoint.pack(event), 1
            payload += bytes(-(len(payload) + 4) % 8)
            body = len(payload).to_bytes(4, "little") + payload
        if self.scene:
            argument = (event.sleep or Sleep(0, "")).argument
            registers = struct.pack("<4Q", 2, 2, 128, argument) if thread.tid else bytes(8)
            body = self.stack(event) + body + registers + struct.pack("<Q", 1)
        return self.HEAD.pack(
            formats.SAMPLE, 1, self.HEAD.size + len(body), self.ids[event.name] + event.cpu,
            recording.KERNEL_TEXT, thread.pid, thread.tid, event.time, event.cpu, period,
        ) + body

    def write(self, machine: Machine, events: Iterator[Event], path: Path) -> None:
        data = [self.program(0, 0, *thread) for thread in machine.existing]
        if self.scene:
            data.append(self.record(0, 0, 0, 0, "CGROUP", id=1, path="/"))
        while True:
            buffers = [bytearray() for _ in range(CPUS)]
            for event in itertools.islice(events, EVENTS_A_ROUND):
                if event.name.startswith("sched_process"):
                    buffers[event.cpu] += self.side_records(event)
                buffers[event.cpu] += self.sample(event)
            if not any(buffers):
                break
            data += [*buffers, self.writer.record(perfwriter.FINISHED_ROUND)]
        path.write_bytes(self.writer.file(b"".join(data)))


def write_perf(machine: Machine, path: Path) -> None:
    PerfWriter(SCHEDULER).write(machine, scheduler_events(machine), path)


def write_default(machine: Machine, path: Path) -> None:
    scene = recording.Recording()
    writer = PerfWriter([*TRACEPOINTS, "cpu-clock"], scene)
    writer.write(machine, machine.events(SWITCHES_WITH_STACKS), path)
    with path.open("ab") as output:
        output.write(scene.addendum())
    formats.perf_framed(path, path)


def cut(records: list[tuple[int, bytes]], room: int) -> Iterator[list[tuple[int, bytes]]]:
    """Into parts of at most `room` bytes."""
    first = size = 0
    for place, (_, record) in enumerate(records):
        if size + len(record) > room:
            yield records[first:place]
            first, size = place, 0
        size += len(record)
    yield records[first:]


def write_dat(machine: Machine, path: Path) -> None:
    dat = tracedat.Dat()
    cpus: dict[int, list[tuple[int, bytes]]] = defaultdict(list)
    names = {}
    for event in scheduler_events(machine):
        payload = TRACEPOINTS[event.name].pack(event)
        records, words = cpus[event.cpu], (len(payload) + 3) // 4
        step = event.time - (records[-1][0] if records else event.time)
        extension = dat.time_record(tracedat.TIME_EXTEND, step) if step >> STEP_BITS else b""
        record = dat.record(words, 0 if extension else step, payload.ljust(4 * words, b"\0"))
        records.append((event.time, extension + record))
        names[event.thread.tid] = event.thread.comm

    def pages(records: list[tuple[int, bytes]]) -> Iterator[bytes]:
        time = records[0][0]
        for part in cut(records, dat.page_size - 16):
            yield dat.page(time, *(record for _, record in part))
            time = part[-1][0]

    dat.buffers[""] = [list(pages(cpus[cpu])) for cpu in range(CPUS)]
    described = tracepoints.tracing_data([TRACEPOINTS[name] for name in SCHEDULER], "<", 8)
    parts = described[described.index(b"header_page"):-8]
    saved_names = dat.sized("Q", b"".join(b"%d %s\n" % pair for pair in names.items() if pair[0]))
    dat.metadata = lambda: [parts, saved_names]
    dat.write(path)


def ctf_metadata(number: int, tracepoint: Tracepoint) -> str:
    members = []
    for declaration, name, _, size, code in tracepoint.own:
        name = name.replace("pid", "tid")
        if "__data_loc" in declaration:
            members.append(f"string _{name};")
        elif code.endswith("s"):
            members.append(f"integer {{ size = 8; align = 8; encoding = UTF8; }} _{name}[{size}];")
        else:
            members.append(f"integer {{ size = {8 * size}; align = 8; signed = 1; }} _{name};")
    fields = f"fields := struct {{ {' '.join(members)} }};"
    return f'event {{ name = "{tracepoint.name}"; id = {number}; stream_id = 0; {fields} }};\n'


def write_ctf(machine: Machine, path: Path) -> None:
    numbers = {name: number for number, name in enumerate(SCHEDULER, 1)}
    layouts = {name: "<" + "".join(f[-1] for f in TRACEPOINTS[name].own) for name in SCHEDULER}
    cpus: dict[int, list[tuple[int, bytes]]] = defaultdict(list)
    for event in scheduler_events(machine):
        layout = layouts[event.name]
        if event.name == "sched_process_exec":
            layout = f"<{len(event.thread.comm) + len('/bin/') + 1}sii"
        # LTTng counts priorities from 100, and no other field has this value.
        values = (PRIORITY - 100 if value == PRIORITY else value for value in event.values)
        records, number = cpus[event.cpu], numbers[event.name]
        if records and (event.time - records[-1][0]) >> STEP_BITS:
            head = struct.pack("<BIQ", CTF_EXTENDED, number, event.time)
        else:
            head = struct.pack("<I", event.time % 2**STEP_BITS << 5 | number)
        records.append((event.time, head + struct.pack(layout, *values)))
    metadata = "".join(ctf_metadata(numbers[name], TRACEPOINTS[name]) for name in SCHEDULER)
    lttng = ctf_writer.Lttng(more_metadata=metadata)
    lttng.event = lambda time, record, previous: record
    lttng.write(path / "kernel", **{
        f"k_{cpu}": [
            ctf_writer.Packet(part[0][0], part[-1][0], part, number, cpu=cpu)
            for number, part in enumerate(cut(records, CTF_PACKET - ctf_writer.PAGE))
        ]
        for cpu, records in cpus.items()
    })


def write_perfetto(machine: Machine, path: Path) -> None:
    events = scheduler_events(machine)
    with path.open("wb") as output:
        output.write(perfetto_writer.config())
        while batch := list(itertools.islice(events, EVENTS_A_ROUND)):
            rows: list[tuple[list[Any], list[Any]]] = [([], []) for _ in range(CPUS)]
            for time, cpu, name, _, values, flags, _ in batch:
                if name == "sched_switch":
                    rows[cpu][0].append((time, values[3], values[5]))
                elif name in ("sched_waking", "sched_wakeup_new"):
                    rows[cpu][1].append((time, values[1], values[3], flags))
            for cpu, both in enumerate(rows):
                output.write(perfetto_writer.bundle(cpu, perfetto_writer.compact(*both)))


WRITERS: dict[Trace, Callable[[Machine, Path], None]] = {
    Trace.PERF: write_perf,
    Trace.DEFAULT: write_default,
    Trace.DAT: write_dat,
    Trace.CTF: write_ctf,
    Trace.PERFETTO: write_perfetto,
}


def make(folder: Path, trace: Trace) -> None:
    print(f"Making {folder / trace.value} from a model of {CPUS} busy CPUs", flush=True)
    with tempfile.TemporaryDirectory(dir=folder) as drafts:
        draft = Path(drafts) / trace.value
        WRITERS[trace](Machine(SEED), draft)
        draft.rename(folder / trace.value)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    missing = [trace for trace in WRITERS if not (folder / trace.value).exists()]
    # Each takes up to 1.5 GB.
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(functools.partial(make, folder), missing))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
