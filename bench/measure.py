"""The time and memory of one command."""

import os
import shlex
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO


class CommandFailed(Exception):
    pass


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float
    errors: str


def run(
    command: list[str], output: IO[bytes] | int = subprocess.DEVNULL, expected: int = 0
) -> Timing:
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        try:
            child = subprocess.Popen(command, stdout=output, stderr=errors)
        except OSError as error:
            raise CommandFailed(f"{command[0]}: {error.strerror}") from error
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        message = errors.read(400).decode(errors="replace").strip()
        if child.returncode != expected:
            raise CommandFailed(f"{shlex.join(command)}: status {child.returncode}: {message}")
    return Timing(wall, usage.ru_utime + usage.ru_stime, message)


def peak_bytes(command: list[str], expected: int = 0) -> int:
    """A child's peak starts at its parent's size, so the small GNU time forks it and waits."""
    with tempfile.NamedTemporaryFile() as report:
        timed = ["time", "--quiet", "--format=%M", f"--output={report.name}", *command]
        run(timed, expected=expected)
        return int(Path(report.name).read_text()) * 1024
