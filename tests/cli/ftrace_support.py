"""What the tests of trace.dat and of text traces share."""

import csv
import random
import re
import subprocess

from support import SHARED

# Events and switches, as trace-cmd reports them or as the kernel's header counts them.
RECORDED_COUNTS = {
    "chain-v6.dat": (1426, 233),
    "chain-v7-none.dat": (1563, 239),
    "chain-v7-zstd.dat": (1589, 238),
    "disk-v7-zstd.dat": (1084, 165),
    "tcp-v7-zstd.dat": (1038, 108),
    "oddnames-v7-zstd.dat": (1415, 301),
    "forktree-v7-zstd.dat": (3036, 438),
    "messages-v7-zstd.dat": (1098, 163),
    "messaging-lost.dat": (3510, 2127),
    "preempt-instance.dat": (149, 107),
    "chain-same-run.dat": (17242, 3129),
    "chain-text.txt": (1337, 219),
    "lock-text.txt": (963, 134),
    "preempt-text.txt": (820, 88),
    "oddnames-text.txt": (1321, 230),
    "messages-text.txt": (1047, 151),
    "chain-text-tgid.txt": (1402, 230),
    "forktree-text-tgid.txt": (3832, 564),
    "chain-v7-zstd.report.txt": (1589, 238),
    "chain-v7-zstd.report-raw-ns.txt": (1589, 238),
    "chain-v7-zstd.report-latency.txt": (1589, 238),
    "messages-v7-zstd.report.txt": (1098, 163),
    "oddnames-v7-zstd.report.txt": (1415, 301),
}


def recorded_names(suffix):
    return [name for name in RECORDED_COUNTS if name.endswith(suffix)]


def public_counts(suffix):
    """The stated counts of the public ftrace and `perf script` files."""
    with open(SHARED / "traces/public/counts.tsv") as table:
        return {
            row["path"]: (int(row["total"]), int(row["sched_switch"]))
            for row in csv.DictReader(table, delimiter="\t")
            if row["path"].endswith(suffix) and row["path"].startswith(("ftrace/", "perf/"))
        }


def counts(wakeline, trace):
    rows = wakeline.csv("info", "--events", trace)
    switches = [row["count"] for row in rows if row["event"].endswith("sched_switch")]
    return sum(row["count"] for row in rows), sum(switches)


def losses(wakeline, trace):
    rows = wakeline.csv("info", "--losses", trace)
    return [(r["cpu"], r["start_ns"], r["end_ns"], r["events"], r["cause"]) for r in rows]


def report(trace, *options):
    command = ["trace-cmd", "report", *options, "-i", trace]
    # About once in 200 runs, trace-cmd 3.1.6 takes an old file's times for a bare counter.
    for _ in range(4):
        output = subprocess.run(command, capture_output=True, check=True).stdout
        if re.search(rb"\d\.\d{6,9}: ", output[:65536]):
            break
    return output


def mutations(data, seed, count, regions):
    """Damaged copies of `data`. Each change starts in one of the (start, end) regions."""
    rng = random.Random(seed)
    scraps = [b"\xff" * 8, bytes(8), b"\xff\xff\xff\x7f", b"\n", b": ", b"=", b"9" * 21, b" ["]
    for _ in range(count):
        copy = bytearray(data)
        for _ in range(rng.choice([1, 3, 20])):
            at = rng.randrange(*rng.choice(regions))
            scrap = rng.choice([rng.randbytes(1), rng.choice(scraps)])
            copy[at:at + len(scrap)] = scrap
        if rng.random() < 0.2:
            del copy[rng.randrange(*rng.choice(regions)):]
        yield bytes(copy)


def check_survives(wakeline, data):
    """The program gives a result, or one error that names the file."""
    (wakeline.folder / "damaged").write_bytes(data)
    for command in ("dump", "tasks"):
        result = wakeline(command, "damaged", status=None, cpu_seconds=30)
        assert result.status in (0, 1)
        if result.status:
            assert "damaged" in result.stderr.splitlines()[-1]
