"""Whatever befalls a run, it says so in one line and leaves no file half written."""

import os
import shutil
import signal
import subprocess

import pytest

from commands import COMMANDS, OUTPUT, TO_FILE, arguments, is_sanitized, zstd
from simulator import simulate
from tracedat import Dat

# With counters and switches, so that most commands have something to write.
TRACES = {"spans": "rules/pool-markers.dat", "counters": "perf/arm64-chain-switch-counters.data"}
unsanitized = pytest.mark.skipif(is_sanitized(), reason="a sanitizer needs memory and /proc")


def trace_for(recorded, command):
    return recorded / TRACES.get(command, "perf/chain-full.data")


def start(wakeline, *args, prefix=(), **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*prefix, *wakeline.command(*args)]
    return subprocess.Popen(command, cwd=wakeline.folder, env=wakeline.env, **pipes | options)


def finish(process, input=None):
    output, errors = process.communicate(input, timeout=60)
    lines = [line for line in errors.decode().splitlines() if ": note: " not in line]
    return process.returncode, output, lines


def mounted(options, folder, script='exec "$@"'):
    """A prefix that runs a command with a tmpfs that nobody else sees."""
    prefix = ["unshare", "-rm", "sh", "-c"]
    mount = f"mount -t tmpfs -o {options} none '{folder}'"
    if subprocess.run([*prefix, mount], capture_output=True).returncode:
        pytest.skip("this user cannot make a mount namespace")
    return [*prefix, f"{mount} && {script}", "sh"]


@pytest.fixture
def full(tmp_path):
    """A prefix under which the folder `full` is so. What it gains is added to the errors."""
    (tmp_path / "full").mkdir()
    script = 'echo old >full/old; "$@"; status=$?; find full -type f ! -name old >&2;'
    return mounted("size=4k", tmp_path / "full", script + "grep -q old full/old && exit $status")


@pytest.mark.parametrize("command", [*COMMANDS, "graph --save"])
def test_a_full_disk_keeps_the_old_output(wakeline, recorded, full, command):
    trace = trace_for(recorded, command)
    args = (*command.split(), "full/old", trace) if "save" in command else (
        arguments(command, trace, "full/old")
    )
    status, _, (line,) = finish(start(wakeline, *args, prefix=full))
    assert status == 1 and "full/old" in line and "No space left" in line


@pytest.mark.parametrize("command", ["why", "view --html"])
@pytest.mark.parametrize("state", ["full", "read-only", "out of reach"])
def test_a_cache_that_cannot_be_written(wakeline, recorded, tmp_path, full, command, state):
    args = *arguments(command, trace_for(recorded, command), "-"), "--cache"
    expected = wakeline(*args, "never").stdout.encode()
    wakeline.env["XDG_CACHE_HOME"] = "/dev/null/x" if "reach" in state else str(tmp_path / "full")
    prefix = mounted("ro", tmp_path / "full") if state == "read-only" else full
    status, output, lines = finish(start(wakeline, *args, "always", prefix=prefix))
    assert (status, lines, output) == (0, [], expected)


@pytest.mark.parametrize("source", ["pipe", "zstd", "perf -z", "database"])
def test_a_full_temporary_folder(wakeline, recorded, tmp_path, full, source):
    plain = recorded / "perf/chain-full.data"
    (tmp_path / "packed").write_bytes(zstd(plain.read_bytes()))
    args = {
        "pipe": ["why", "-"],
        "zstd": ["why", "packed"],
        "perf -z": ["why", recorded / "perf/chain-compressed.data"],
        "database": ["export", "--to", "sqlite", "-o", "-", plain],
    }[source]
    wakeline.env["TMPDIR"] = str(tmp_path / "full")
    status, output, (line,) = finish(start(wakeline, *args, prefix=full), plain.read_bytes())
    assert (status, output) == (1, b"") and "No space left" in line and "TMPDIR" in line


@pytest.mark.parametrize("command", COMMANDS)
def test_a_closed_pipe_is_no_failure(wakeline, recorded, command):
    reader, writer = os.pipe()
    os.close(reader)
    args = arguments(command, trace_for(recorded, command), "-")
    status, _, lines = finish(start(wakeline, *args, stdout=writer))
    os.close(writer)
    assert (status, lines) == (0, [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("command", ["why", *TO_FILE])
@pytest.mark.parametrize("draft", ["unnamed", pytest.param("named", marks=unsanitized)])
def test_a_signal_leaves_nothing_behind(wakeline, tmp_path, command, number, draft):
    # Without /proc, as on a network file system, the draft needs a name.
    prefix = ["env", "--default-signal", *(mounted("ro", "/proc") if draft == "named" else [])]
    wakeline.env["TMPDIR"] = str(tmp_path)
    (tmp_path / OUTPUT).write_text("old")
    with start(wakeline, *arguments(command, "-", OUTPUT), prefix=prefix) as process:
        process.stdin.write(bytes(200_000))  # more than a pipe holds, so it is being read
        assert len(os.listdir(tmp_path)) == 1 + (draft == "named")
        process.send_signal(number)
        assert process.wait(60) == -number
    assert os.listdir(tmp_path) == [OUTPUT] and (tmp_path / OUTPUT).read_text() == "old"


@pytest.fixture(scope="module")
def long_traces(recorded, tmp_path_factory):
    """Each has more blocks than are read ahead, and dumps to more than a pipe holds."""
    world = simulate(seed=7, cpus=2, threads=10, steps=8000)
    dat = Dat()
    stays = [dat.switch(10, 0, 7, 0), dat.switch(10, 7, 0)] * 25
    dat.buffers[""] = [[dat.page(10**9 + i * 10**6, *stays) for i in range(1000)]]
    return {
        "perf": world.write(tmp_path_factory.mktemp("long") / "t"),
        "CTF": recorded / "lttng/chain-same-run",
        "trace.dat": dat.write(tmp_path_factory.mktemp("long") / "t"),
        "text": recorded / "ftrace/forktree-text-tgid.txt",
    }


@pytest.mark.parametrize("form", ["perf", "CTF", "trace.dat", "text"])
@pytest.mark.parametrize("change", ["shrinks", "grows", "is overwritten"])
def test_a_trace_that_changes_while_it_is_read(wakeline, long_traces, tmp_path, form, change):
    trace = tmp_path / "trace"
    (shutil.copytree if form == "CTF" else shutil.copyfile)(long_traces[form], trace)
    whole = wakeline("dump", "trace").stdout.encode()
    with start(wakeline, "dump", "--jobs", 1, "trace", bufsize=0) as process:
        first = process.stdout.read(1)
        for path in trace.rglob("*_[0-9]") if form == "CTF" else [trace]:
            content = path.read_bytes()
            path.chmod(0o600)
            later = {"shrinks": b"", "grows": content}.get(change, content[4096:] + content[:4096])
            with path.open("ab" if change == "grows" else "wb") as file:
                file.write(later)
        status, rest, lines = finish(process)
    if change == "grows":
        assert (status, first + rest, lines) == (0, whole, [])
    else:
        (line,) = lines
        assert status == 1 and "trace" in line and "while it was read" in line


@unsanitized
@pytest.mark.parametrize(
    "command, trace",
    [("tasks", "perf/chain-compressed.data"), ("why", "ftrace/chain-v7-zstd.dat"),
     ("dump", "lttng/chain"), ("export --to sqlite -o", "ftrace/preempt-text.txt")],
)
def test_memory_that_runs_out(wakeline, recorded, tmp_path, command, trace):
    args = *arguments(command, recorded / trace, OUTPUT), "--jobs", 1
    wakeline(*args)
    expected, failures = (tmp_path / OUTPUT).read_bytes(), 0
    (tmp_path / OUTPUT).unlink()
    for step in range(60):
        limit = ["prlimit", f"--data={int(800_000 * 1.15**step)}"]
        status, _, lines = finish(start(wakeline, *args, prefix=limit))
        if not status:
            break
        # 127 is from the loader, before the program starts.
        assert status == 127 or (status, lines) == (1, ["wakeline: out of memory"]), limit
        assert not os.listdir(tmp_path)
        failures += status == 1
    assert failures and not lines and (tmp_path / OUTPUT).read_bytes() == expected
