"""Each format, cut at many offsets, gives what survived and one warning, or one error.

WAKELINE_CUTS sets the number of cuts of each format.
"""

import gzip
import os
import random
import shutil
from collections import Counter

import pytest

from commands import COMMANDS, OUTPUT, arguments, zstd
from ctf_writer import kernel_ctf2, metadata_text
from support import DATA

CUTS = int(os.environ.get("WAKELINE_CUTS", 7))
# The recording, the file in it to cut, and a wrapper.
TRACES = {
    "perf": ("perf/chain-switch.data", "", None),
    "perf pipe": ("perf/chain-pipe.data", "", None),
    "perf folder": ("perf/chain-threads.data", "data.1", None),
    "perf folder's header": ("perf/chain-threads.data", "data", None),
    "perf compressed": ("perf/chain-compressed.data", "", None),
    "perf in zstd": ("perf/chain-full.data", "", zstd),
    "CTF stream": ("lttng/tcp", "*_1", None),
    "CTF 1.8 metadata": ("lttng/tcp", "metadata", None),
    "CTF 2 metadata": ("lttng/tcp", "metadata", None),
    "trace.dat 6": ("ftrace/chain-v6.dat", "", None),
    "trace.dat 7": ("ftrace/chain-v7-none.dat", "", None),
    "trace.dat 7 zstd": ("ftrace/chain-v7-zstd.dat", "", None),
    "text": ("ftrace/preempt-text.txt", "", None),
    "text in gzip": ("ftrace/preempt-text.txt", "", gzip.compress),
    "Perfetto": ("perfetto/tcp.pftrace", "", None),
    "Perfetto deflate": ("perfetto/chain-deflate.pftrace", "", None),
    "perf script": ("stacks/chain.script.txt", "", None),
}


def cuts(path):
    """Shortens the file step by step. A trace.dat has its events at the very end."""
    size, chance = path.stat().st_size, random.Random(CUTS)
    starts = [0, max(size - 80_000, 0)] * CUTS
    path.chmod(0o600)
    for length in sorted({chance.randrange(start, size) for start in starts[:CUTS]}, reverse=True):
        os.truncate(path, length)
        yield length


def check_messages(result, folder, name="cut"):
    lines = [line for line in result.stderr.splitlines() if ": note: " not in line]
    warnings = [line for line in lines if line.startswith("wakeline: warning: ")]
    errors = [line for line in lines if line not in warnings]
    assert len(errors) == result.status <= 1 and len(set(warnings)) <= 1, result.stderr
    assert all(name in line for line in lines), result.stderr
    assert not (errors and (folder / OUTPUT).exists())
    (folder / OUTPUT).unlink(missing_ok=True)
    return warnings


def events(result):
    """By time and CPU, since a cut may take the names of types and threads."""
    return Counter(tuple(line.split()[:2]) for line in result.stdout.splitlines())


def may_pass_for_whole(form, content):
    """These state no length, and a text need not end with a newline."""
    if form in ("text", "perf script"):
        before, _, line = content.rpartition(b"\n")
        switch = b"sched_switch: prev"
        return switch not in line or switch not in before or b"next_prio=" in line
    return form in ("perf pipe", "perf folder") and len(content) % 8 == 0


@pytest.mark.parametrize("form", TRACES)
def test_a_cut_trace(wakeline, recorded, tmp_path, form):
    name, part, wrap = TRACES[form]
    trace = tmp_path / "cut"
    if part:
        shutil.copytree(recorded / name, trace)
        path = min(path for path in trace.rglob(part) if path.is_file())
    else:
        path = trace
        path.write_bytes((wrap or bytes)((recorded / name).read_bytes()))
    if "CTF 2" in form:
        path.chmod(0o600)
        path.write_text(kernel_ctf2(metadata_text(path)))
    content, whole = path.read_bytes(), events(wakeline("dump", "cut"))
    assert whole.total() > 100
    for number, length in enumerate(cuts(path), list(TRACES).index(form) * CUTS):
        result = wakeline("dump", "cut", status=None)
        warned, found = check_messages(result, tmp_path), events(result)
        assert found <= whole, length
        unseen = may_pass_for_whole(form, content[:length])
        assert found == whole or warned or result.status or unseen, length
        if not result.status:
            other = wakeline(*arguments(COMMANDS[number % len(COMMANDS)], "cut"), status=None)
            assert check_messages(other, tmp_path) or other.status or not warned, length


@pytest.mark.parametrize(
    "name",
    ["csv-interval.csv", "json-interval.json", "record-interval.txt", "record-interval.data",
     "record-pipe.data"],
)
def test_cut_counts(wakeline, recorded, tmp_path, name):
    def counts(result):
        rows = result.stdout.splitlines()
        return {tuple(row.split(",")[:4]) for row in rows if ",counted," in row}

    path = shutil.copyfile(recorded / "stat" / name, tmp_path / "cut")
    whole = counts(wakeline("stat", "--format", "csv", "-i", "cut"))
    assert whole
    for length in cuts(path):
        result = wakeline("stat", "--format", "csv", "-i", "cut", status=None)
        check_messages(result, tmp_path)
        assert counts(result) <= whole, length


@pytest.mark.parametrize("name", ["chain-full-v1.graph", "chain-stacks-v2.graph"])
@pytest.mark.parametrize("wrap", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_a_cut_graph_is_refused(wakeline, tmp_path, name, wrap):
    (tmp_path / "cut").write_bytes(wrap((DATA / name).read_bytes()))
    whole = wakeline("why", "cut").stdout
    for length in cuts(tmp_path / "cut"):
        result = wakeline("why", "cut", status=None)
        check_messages(result, tmp_path)
        assert result.stdout == ("" if result.status else whole), length
