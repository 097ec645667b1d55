"""Near a limit on memory, the library gives its host the whole result or an error."""

import subprocess
from pathlib import Path

import pytest
from commands import is_sanitized
from support import PROGRAM, ROOT

pytestmark = pytest.mark.skipif(is_sanitized(), reason="a sanitizer needs the address space")

KIB_TO_SPARE = [*range(0, 400, 100), *range(2_000, 30_000, 1_700), 66_000, 140_000, 1_000_000]


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    program, folder = tmp_path_factory.mktemp("host") / "host", PROGRAM.parent.resolve() / "src/api"
    source = Path(__file__).with_name("limited_host.c")
    flags = f"-I{ROOT}/include", f"-L{folder}", "-lwakeline", f"-Wl,-rpath,{folder}"
    subprocess.run(["cc", "-pthread", source, "-o", program, *flags], check=True)
    return program


def sweep(wakeline, host, caller, spares, report, trace, jobs):
    outcomes = set()
    for spare in spares:
        command = host, caller, spare, report, trace, "jobs", jobs, "cache", "never"
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), spare
        outcomes.add(done.stdout)
    assert outcomes == {"no memory\n", f"{len(wakeline.json(report, trace))}\n"}


@pytest.mark.parametrize(
    "report, name, jobs",
    [
        ("tasks", "ftrace/chain-text.txt", 1),
        ("why", "ftrace/preempt-text.txt", 8),
        ("latency", "lttng/chain", 8),
        ("why", "perf/chain-compressed.data", 2),
        ("graph", "ftrace/chain-v7-zstd.dat", 2),
    ],
)
def test_no_limit_ends_the_host(wakeline, host, recorded, report, name, jobs):
    sweep(wakeline, host, "main", KIB_TO_SPARE, report, recorded / name, jobs)


def test_a_thread_without_an_arena_lives_through_many_formats(wakeline, host, public):
    spares = [*range(6_000, 48_000, 1_500), 100_000]
    sweep(wakeline, host, "thread", spares, "tasks", public / "ftrace/all-events.dat", 1)
