"""Running the program, and reading what it and the lab's workloads print."""

import csv
import ctypes
import io
import json
import os
import re
import subprocess
from collections import namedtuple
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
PROGRAM = Path(os.environ.get("WAKELINE", ROOT / "build" / "wakeline")).resolve()
SHARED = Path(os.environ.get("WAKELINE_SHARED", ROOT.parent / "shared")).resolve()

# A sanitizer's report must not pass for the program's own status 1.
SANITIZER_STATUS = 99
# In seconds. Only a hang takes so long, even with sanitizers and under `nice` on a loaded machine.
PATIENCE = 300
TEXT_COLUMN = re.compile(r"(.*_)?(comm|name|host|event|state|detail|label|cgroup)")


def unpack(archive, folder):
    subprocess.run(["tar", "--zstd", "-xf", archive, "-C", folder, "--no-same-owner"], check=True)


def xxh3(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.restype = ctypes.c_uint64
    return function(bytes(data), ctypes.c_size_t(len(data)))


def nanoseconds(seconds):
    """'3.000000250' -> 3000000250, with no rounding."""
    whole, _, fraction = seconds.partition(".")
    return int(whole + fraction.ljust(9, "0"))


def seconds(ns):
    """3000000250 -> '3.000000250', as --time-limit takes it."""
    return f"{ns // 10**9}.{ns % 10**9:09d}"


def typed_cell(column, cell):
    if TEXT_COLUMN.fullmatch(column):
        return cell
    if re.fullmatch(r"-?\d+", cell):
        return int(cell)
    if re.fullmatch(r"-?\d+\.\d+", cell):
        return float(cell)
    return cell or None


def parse_csv(text):
    """Rows as dicts. Names stay strings; elsewhere numbers are numbers and an empty cell None."""
    header, *rows = csv.reader(io.StringIO(text, newline=""), strict=True)
    return [
        {column: typed_cell(column, cell) for column, cell in zip(header, row, strict=True)}
        for row in rows
    ]


def parse_json(text):
    return [json.loads(line) for line in text.split("\n") if line]


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str


class Wakeline:
    """Runs the program in a folder of its own, with a cache of its own."""

    def __init__(self, folder, cache):
        self.folder = folder
        self.cache = cache
        self.env = {k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "COLUMNS")}
        self.env["XDG_CACHE_HOME"] = str(cache)
        for options in ("ASAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS"):
            self.env[options] = f"{self.env.get(options, '')}:exitcode={SANITIZER_STATUS}"

    def command(self, *args):
        return [str(PROGRAM), *map(str, args)]

    def __call__(self, *args, status=0, input=b"", env=None, cpu_seconds=None):
        """Checks the exit status; with status=None, only that the program did not crash.

        cpu_seconds ends work that grows too fast. Unlike a timeout, it ignores the machine's load.
        """
        limit = ["prlimit", f"--cpu={cpu_seconds}"] if cpu_seconds else []
        done = subprocess.run(
            [*limit, *self.command(*args)],
            input=input,
            capture_output=True,
            cwd=self.folder,
            env=self.env | (env or {}),
            timeout=PATIENCE,
        )
        errors = done.stderr.decode(errors="backslashreplace")
        assert done.returncode >= 0 and done.returncode != SANITIZER_STATUS, errors
        assert status is None or done.returncode == status, f"status {done.returncode}: {errors}"
        return Result(done.returncode, done.stdout.decode(), errors)

    def csv(self, command, *args, **options):
        return parse_csv(self(command, "--format", "csv", *args, **options).stdout)

    def json(self, command, *args, **options):
        return parse_json(self(command, "--format", "json", *args, **options).stdout)


Begin = namedtuple("Begin", "time tid pid comm")
Mark = namedtuple("Mark", "time tid label a b")
End = namedtuple("End", "time tid cpu_ns voluntary involuntary")


@dataclass
class Truth:
    """What a workload of tools/lab/workloads.c said that it did."""

    workload: str = ""
    params: dict = field(default_factory=dict)
    begins: list = field(default_factory=list)
    marks: list = field(default_factory=list)
    ends: list = field(default_factory=list)

    @classmethod
    def read(cls, path):
        truth = cls()
        for line in path.read_text().splitlines():
            match line.split("\t"):
                case ["workload", name]:
                    truth.workload = name
                case ["param", key, value]:
                    truth.params[key] = int(value)
                case ["begin", time, tid, pid, escaped]:
                    raw = escaped.encode().decode("unicode_escape").encode("latin-1")
                    comm = raw.decode(errors="replace")
                    truth.begins.append(Begin(int(time), int(tid), int(pid), comm))
                case ["mark", time, tid, label, a, b]:
                    truth.marks.append(Mark(int(time), int(tid), label, int(a), int(b)))
                case ["end", *numbers]:
                    truth.ends.append(End(*map(int, numbers)))
                case _:
                    raise ValueError(f"{path}: not a line of a truth file: {line!r}")
        return truth

    def tid(self, comm):
        """The one thread that took this name."""
        (tid,) = {begin.tid for begin in self.begins if begin.comm == comm}
        return tid

    def marked(self, label, tid=None):
        return [m for m in self.marks if m.label == label and tid in (None, m.tid)]
