"""How evenly 16 jobs share a command's work, and how much memory each job adds.

No machine can speed a command up by more than the inverse of its busiest thread's share, and that
share can be measured on two cores as well as on many.
"""

import re
import shlex
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median

from commands import busiest_thread, print_cells, print_head
from measure import CommandFailed, peak_bytes, run

FEW_JOBS, MANY_JOBS = 2, 16
SAMPLE_RATE = 5000
MOST_BYTES_A_JOB = 4e6
# A command, and the most that its busiest thread may do.
COMMANDS = {
    "tasks --summary-only": 0.15,
    "latency": 0.15,
    "why --thread THREAD --cache never": 0.25,
    "why --cache never": 0.25,
}
# Idle workers poll, which would flatter the share: a stack with one of these does not count.
WAITING = re.compile(r"sched_yield|sys_futex|pthread_(cond|mutex)|lll_lock|poll_briefly|__schedule")


def busiest_share(command: list[str], recording: Path) -> float:
    perf = ["perf", "record", "-e", "cpu-clock", "-F", str(SAMPLE_RATE), "-g", "--no-buildid"]
    run([*perf, "-o", str(recording), "--", *command])
    with tempfile.TemporaryFile() as text:
        run(["perf", "script", "-F", "tid,ip,sym", "--no-inline", "-i", str(recording)], text)
        text.seek(0)
        samples = text.read().decode(errors="replace").strip().split("\n\n")
    recording.unlink()
    threads = Counter(s.split()[0] for s in samples if s and not WAITING.search(s))
    if not threads:
        raise CommandFailed(f"{shlex.join(command)}: perf took no samples")
    return max(threads.values()) / threads.total()


def report(program: Path, traces: list[Path], runs: int, scratch: Path) -> None:
    print_head(
        "Command", "Trace", f"Busiest of {MANY_JOBS} threads", "Target", f"MB, {FEW_JOBS} jobs",
        "MB a further job", "Target", "",
    )
    for trace in traces:
        for name, most in COMMANDS.items():
            words = name.replace("THREAD", busiest_thread(program, trace)).split()
            few, many = (
                [str(program), *words, "--jobs", str(jobs), str(trace)]
                for jobs in (FEW_JOBS, MANY_JOBS)
            )
            base = peak_bytes(few)
            further = (peak_bytes(many) - base) / (MANY_JOBS - FEW_JOBS)
            share = median(busiest_share(many, scratch / "cores.data") for _ in range(runs))
            faults = ["TOO SERIAL"] * (share > most) + ["TOO LARGE"] * (further > MOST_BYTES_A_JOB)
            print_cells([
                f"`{name.removesuffix(' --cache never')}`", trace.name, f"{share:.0%}",
                f"{most:.0%}", f"{base / 1e6:.0f}", f"{further / 1e6:.1f}",
                f"{MOST_BYTES_A_JOB / 1e6:g}", ", ".join(faults) or "met",
            ])
