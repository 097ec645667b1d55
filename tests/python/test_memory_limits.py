"""Near a limit on memory, a report gives its whole table or raises MemoryError."""

import subprocess
import sys

import pytest

import wakeline

# One interpreter lives through all the limits, from the tightest up.
SWEEP = """
import resource, sys, wakeline

trace = wakeline.open(sys.argv[1], jobs=8, cache="never")
unlimited = resource.getrlimit(resource.RLIMIT_AS)
for spare in (0, 1, 2, *range(3, 40, 3), 70, 140, 1000):
    with open("/proc/self/statm") as sizes:
        used = int(sizes.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (spare << 20), unlimited[1]))
    try:
        outcome = len(trace.run(sys.argv[2]))
    except MemoryError:
        outcome = "no-memory"
    resource.setrlimit(resource.RLIMIT_AS, unlimited)
    print(outcome)
"""


@pytest.mark.parametrize("report, name", [("why", "lttng/tcp"), ("tasks", "perf/chain-full.data")])
def test_no_limit_ends_the_interpreter(recorded, report, name):
    command = [sys.executable, "-c", SWEEP, recorded / name, report]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    rows = len(wakeline.open(recorded / name).run(report))
    assert set(done.stdout.split()) == {"no-memory", str(rows)}
