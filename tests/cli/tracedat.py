"""Writes small trace.dat files, in the forms that no recording here has."""

import struct
import subprocess
import zlib
from dataclasses import dataclass, field

SWITCH, PRINT, BPRINT, STACK, WAKING = 300, 5, 6, 4, 301
DATE, STATS, BUFFER, CLOCK, OFFSET, CPU_COUNT, TIME_SHIFT, TICKS = 1, 2, 3, 4, 7, 8, 12, 14
PADDING, TIME_EXTEND, TIME_STAMP = 29, 30, 31
STEP_BITS = 27


def format_text(name, number, fields):
    lines, offset = [], 0
    common = [
        ("unsigned short common_type", 2),
        ("unsigned char common_flags", 1),
        ("unsigned char common_preempt_count", 1),
        ("int common_pid", 4),
    ]
    for declaration, size in common + fields:
        signed = int(declaration.split()[0] in ("int", "pid_t", "long"))
        lines.append(f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};\n")
        offset += size
    lines.insert(len(common), "\n")
    return f'name: {name}\nID: {number}\nformat:\n{"".join(lines)}\nprint fmt: "{name}"\n'.encode()


@dataclass
class Dat:
    """`buffers` maps an instance's name to a list, by CPU, of lists of pages."""

    version: int = 6
    order: str = "<"
    long: int = 8
    compression: str = "none"
    page_size: int = 4096
    clock: str = "mono"
    options: list = field(default_factory=list)
    names: bytes = b""
    printk: bytes = b""
    more_formats: tuple = ()
    buffers: dict = field(default_factory=dict)

    def pack(self, layout, *values):
        """As struct.pack, where L is the kernel's long."""
        return struct.pack(self.order + layout.replace("L", "IQ"[self.long == 8]), *values)

    def record(self, kind, step, body=b""):
        header = kind | step << 5 if self.order == "<" else kind << STEP_BITS | step
        return self.pack("I", header) + body

    def event(self, step, number, tid, body, flags=0):
        payload = self.pack("HBBi", number, flags, 0, tid) + body
        payload += bytes(-len(payload) % 4)
        if len(payload) > 112:
            return self.record(0, step, self.pack("I", len(payload) + 4) + payload)
        return self.record(len(payload) // 4, step, payload)

    def time_record(self, kind, time):
        return self.record(kind, time % 2**STEP_BITS, self.pack("I", time >> STEP_BITS & 2**32 - 1))

    def switch(self, step, prev, following, state=1):
        values = (b"t%d" % prev, prev, 120, state, b"t%d" % following, following, 120)
        return self.event(step, SWITCH, prev, self.pack("16siiL16sii", *values))

    def waking(self, step, tid, woken, flags=0):
        body = self.pack("16siii", b"t%d" % woken, woken, 120, 0)
        return self.event(step, WAKING, tid, body, flags)

    def marker(self, step, tid, text):
        return self.event(step, PRINT, tid, self.pack("L", 0x1234) + text + b"\0")

    def page(self, time, *records, missed=None):
        """`missed` is a count of lost events, or True if the page does not say how many."""
        data = b"".join(records)
        commit = len(data) | bool(missed) << 31
        if missed and missed is not True:
            commit |= 1 << 30
            data += self.pack("L", missed)
        return (self.pack("QL", time, commit) + data).ljust(self.page_size, b"\0")

    def sized(self, layout, data):
        return self.pack(layout, len(data)) + data

    def formats(self, *texts):
        return self.pack("I", len(texts)) + b"".join(self.sized("Q", text) for text in texts)

    def metadata(self):
        """The parts that version 6 has in a row and version 7 in sections 16 to 21."""
        long, ip = self.long, ("unsigned long ip", self.long)
        header_page = (
            "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
            f"\tfield: local_t commit;\toffset:8;\tsize:{long};\tsigned:1;\n"
            "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
            f"\tfield: char data;\toffset:{8 + long};\tsize:{self.page_size - 8 - long};"
            "\tsigned:1;\n"
        ).encode()

        def thread(prefix):
            return [
                (f"char {prefix}comm[16]", 16),
                (f"pid_t {prefix}pid", 4),
                (f"int {prefix}prio", 4),
            ]

        switch = thread("prev_") + [("long prev_state", long)] + thread("next_")
        stack = [("int size", 4), ("int pad", 4), ("unsigned long caller[8]", 8 * long)]
        return [
            b"header_page\0%sheader_event\0%s" % (self.sized("Q", header_page), self.pack("Q", 0)),
            self.formats(
                format_text("print", PRINT, [ip, ("char buf[]", 0)]),
                format_text("bprint", BPRINT, [ip, ("const char * fmt", long), ("u32 buf[]", 0)]),
                format_text("kernel_stack", STACK, stack),
            ),
            self.pack("I", 1)
            + b"sched\0"
            + self.formats(
                format_text("sched_switch", SWITCH, switch),
                format_text("sched_waking", WAKING, thread("") + [("int target_cpu", 4)]),
                *self.more_formats,
            ),
            self.sized("I", b""),
            self.sized("I", self.printk),
            self.sized("Q", self.names),
        ]

    def option(self, number, data):
        return self.pack("H", number) + self.sized("I", data)

    def piece(self, data):
        if self.compression == "zlib":
            packed = zlib.compress(data)
        else:
            packed = subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout
        return self.pack("II", len(packed), len(data)) + packed

    def align(self, out):
        out += bytes(-len(out) % self.page_size)

    def write_v6(self, out):
        cpus = len(self.buffers[""])
        out += b"".join(self.metadata()) + self.pack("I", cpus) + b"options  \0"
        out += b"".join(self.option(*option) for option in [*self.options, (CLOCK, b"")])
        pointers = {}
        for name in list(self.buffers)[1:]:
            pointers[name] = len(out) + 6
            out += self.option(BUFFER, bytes(8) + name.encode() + b"\0")
        out += bytes(2)
        for name, streams in self.buffers.items():
            if name:
                out[pointers[name]:pointers[name] + 8] = self.pack("Q", len(out))
            out += b"flyrecord\0"
            table = len(out)
            out += bytes(16 * cpus) + self.sized("Q", f"local [{self.clock}]".encode())
            self.align(out)
            for cpu, pages in enumerate(streams):
                entry = self.pack("QQ", len(out), len(pages) * self.page_size)
                out[table + 16 * cpu:table + 16 * cpu + 16] = entry
                out += b"".join(pages)

    def section(self, number, data, compress=False):
        return self.pack("HHI", number, compress, 0) + self.sized(
            "Q", self.piece(data) if compress else data
        )

    def write_v7_buffer(self, out, name, streams):
        """Returns the option that describes it."""
        start, table = len(out), []
        out += self.pack("HHIQ", BUFFER, self.compression != "none", 0, 0)
        for cpu, pages in enumerate(streams):
            if not pages:
                continue
            data = b"".join(pages)
            if self.compression != "none":
                chunks = [b"".join(pages[i:i + 10]) for i in range(0, len(pages), 10)]
                data = self.pack("I", len(chunks)) + b"".join(map(self.piece, chunks))
            self.align(out)
            table.append(self.pack("IQQ", cpu, len(out), len(data)))
            out += data
        out[start + 8:start + 16] = self.pack("Q", len(out) - start - 16)
        names = f"{name}\0{self.clock}\0".encode()
        sizes = self.pack("II", self.page_size, len(table))
        return self.option(BUFFER, self.pack("Q", start) + names + sizes + b"".join(table))

    def write_v7(self, out):
        def add_options(options):
            nonlocal pointer
            out[pointer:pointer + 8] = self.pack("Q", len(out))
            out.extend(self.section(0, options + self.option(0, bytes(8))))
            pointer = len(out) - 8

        out += self.compression.encode() + b"\0" + b"1\0"
        pointer = len(out)
        out += bytes(8)
        options = [*self.options, (CPU_COUNT, self.pack("I", len(self.buffers[""])))]
        for number, data in enumerate(self.metadata(), 16):
            options.append((number, self.pack("Q", len(out))))
            out += self.section(number, data, self.compression != "none")
        add_options(b"".join(self.option(*option) for option in options))
        for name, streams in self.buffers.items():
            add_options(self.write_v7_buffer(out, name, streams))

    def write(self, path):
        out = bytearray(b"\x17\x08\x44tracing%d\0" % self.version)
        out += bytes([self.order == ">", self.long]) + self.pack("I", self.page_size)
        (self.write_v6 if self.version == 6 else self.write_v7)(out)
        path.write_bytes(out)
        return path
