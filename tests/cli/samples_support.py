"""Writes sampled perf.data files, with maps, build ids and any counters; and asks perf report."""

import os
import socket
import subprocess
from collections import Counter

from perfwriter import COUNTERS, Event, Options, Writer, padded

KERNEL, USER, GUEST = 1, 2, 4
MSR = 11
MORE_COUNTERS = {
    "cycles:u": (0, 0),
    "ref-cycles": (0, 9),
    "branches": (0, 4),
    "branch-misses": (0, 5),
    "ticks": (MSR, 0),  # msr/tsc/, under a name that does not give it away
    "msr/aperf/": (MSR, 1),
    "msr/mperf/": (MSR, 2),
}
RAW_EVENT = (4, 0x20D1)
FIELDS = ("identifier", "ip", "tid", "time", "cpu", "period")
HERE = socket.gethostname()


def sample(time, ip, pid=1, mode=USER, cpu=0, name="cycles", **fields):
    return Event(time, cpu, pid, pid, name, dict(ip=ip, mode=mode, **fields))


def mapped(time, path, start, size, offset=0, pid=1, mode=USER, build_id="", inode=0):
    fields = dict(
        path=str(path), place=(start, size, offset), mode=mode, build_id=build_id, inode=inode
    )
    return Event(time, 0, pid, pid, "MMAP2", fields)


def kernel_code(time, name, start, size, gone=False):
    return Event(time, 0, 0, 0, "KSYMBOL", dict(name=name, start=start, size=size, gone=gone))


class SampleWriter(Writer):
    build_ids = {}
    tsc_hz = 0

    def attr(self, name):
        if name in self.tracepoints:
            return super().attr(name)
        data = bytearray(super().attr("cycles"))
        kind, config = (COUNTERS | MORE_COUNTERS).get(name, RAW_EVENT)
        data[:16] = self.pack("IIQ", kind, self.options.attr_size, config)
        data[40] |= (name == "cycles:u") << 5
        return bytes(data)

    def encode(self, event):
        fields = event.fields
        if event.name == "MMAP2":
            build_id = bytes.fromhex(fields["build_id"])
            identity = self.words(0, fields["inode"], 0)
            if build_id:
                identity = bytes([len(build_id), 0, 0, 0]) + build_id.ljust(20, b"\0")
            body = self.pack("ii", event.pid, event.tid) + self.words(*fields["place"]) + identity
            body += self.pack("II", 5, 2) + padded(fields["path"].encode() + b"\0")
            return self.with_trailer(event, 10, body, fields["mode"] | bool(build_id) << 14)
        if event.name == "KSYMBOL":
            body = self.pack("QIHH", fields["start"], fields["size"], 1, fields["gone"])
            return self.with_trailer(event, 17, body + padded(fields["name"].encode() + b"\0"), 0)
        data = super().encode(event)
        return data[:4] + self.pack("H", fields["mode"]) + data[6:] if "mode" in fields else data

    def with_trailer(self, event, kind, body, misc):
        for part in ("tid", "time", "cpu", "identifier"):
            if part in self.options.fields:
                body += self.sample_field(part, event, self.names[0])
        return self.record(kind, body, misc)

    def stream(self, passes, marker):
        shift = 31
        ratio = self.words(shift, round(1e9 * 2**shift / self.tsc_hz), 0) if self.tsc_hz else b""
        return (ratio and self.record(79, ratio)) + super().stream(passes, marker)

    def features(self):
        features = super().features()
        features[16] = self.pack("II", 1, MSR) + self.string("msr")
        features[2] = b"".join(
            self.record(
                0,
                self.pack("i", -1) + bytes.fromhex(hex_id).ljust(24, b"\0")
                + padded(str(path).encode() + b"\0"),
                KERNEL if str(path).startswith("[kernel") else USER,
            )
            for path, hex_id in self.build_ids.items()
        )
        return dict(sorted(features.items()))


def write(path, events, build_ids=None, tsc_hz=0, **options):
    writer = SampleWriter(events, [(1, 1, "one")], Options(**dict(fields=FIELDS) | options))
    writer.build_ids, writer.tsc_hz = build_ids or {}, tsc_hz
    writer.layouts.setdefault("cycles", writer.layouts[writer.names[0]])
    writer.write(path)
    return path


def perf_report(trace, keys, home, *options):
    """From the keys' values to the period that perf gives them, summed over the events."""
    command = ["perf", "report", "-f", "--stdio", "--no-children", "--no-group", "-g", "none"]
    command += ["--no-branch-stack", "-s", keys, "-F", f"period,{keys}", "-w", "20,99,99,99"]
    text = subprocess.run(
        [*command, "-t", "\t", "-i", trace, *options],
        capture_output=True,
        text=True,
        check=True,
        env=os.environ | {"HOME": str(home), "DEBUGINFOD_URLS": ""},
    ).stdout
    periods = Counter()
    for line in text.splitlines():
        if line.strip() and not line.startswith("#"):
            period, *cells = (cell.strip() for cell in line.split("\t"))
            cells = [c[4:] if c[:4] in ("[k] ", "[.] ") else c for c in cells]
            periods[tuple(cells[:keys.count(",") + 1])] += int(period)
    return periods


def our_report(wakeline, trace, keys, *options):
    """The same from wakeline."""
    periods = Counter()
    for row in wakeline.json("report", "--sort", keys, trace, *options):
        members = sum(count or 0 for name, count in row.items() if name.endswith("_count"))
        periods[tuple(str(row[key]) for key in keys.split(","))] += row["period"] + members
    return periods
