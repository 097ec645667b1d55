"""wakeline watch with a mock perf. tools/lab/recipes/watch.sh runs it with the real one."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from scene import A
from support import PATIENCE, ROOT, parse_json
from watch_support import NAMES, M, S, Stream, extent

TRACEPOINTS = ["sched:sched_switch", "sched:sched_waking"]
PIDS_ARE_GLOBAL = os.readlink("/proc/self/ns/pid") == "pid:[4026531836]"


@pytest.fixture(autouse=True)
def perf(wakeline, tmp_path_factory):
    """Puts the mock first on PATH. Its stream has a stall at 5 s, which it holds back at first."""
    folder = tmp_path_factory.mktemp("bin")
    mock = shlex.join([sys.executable, "-S", str(ROOT / "tests/cli/record/mock_perf.py")])
    (folder / "perf").write_text(f'#!/bin/sh\nexec {mock} "$@"\n')
    (folder / "perf").chmod(0o755)
    wakeline.env["PATH"] = f"{folder}:{wakeline.env['PATH']}"

    def describe(tracepoints=TRACEPOINTS, status=0, names=NAMES):
        stream = Stream(names)
        stream.stall(5 * S, 50 * M)
        size = len(stream.until(8 * S).bytes(folder))
        machine = dict(tracepoints=tracepoints, refuses=[], opens_as={}, status=status)
        machine |= dict(writes=str(folder / "stream"), pause=size // 2)
        (wakeline.folder / "perf.json").write_text(json.dumps(machine))

    describe()
    return describe


def perf_call(wakeline):
    pid, *args = json.loads((wakeline.folder / "perf.args").read_text())
    return pid, args


def is_gone(pid):
    for _ in range(100 * PATIENCE):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z"):
                return True
        except OSError:
            return True
        time.sleep(0.01)
    return False


def start(wakeline, *args, **how):
    """Returns once it has shown the intervals that its stream completes."""
    child = subprocess.Popen(
        wakeline.command("watch", "--format", "json", *args), stdout=subprocess.PIPE,
        cwd=wakeline.folder, env=wakeline.env, text=True, **how,
    )
    for _ in range(3):
        assert json.loads(child.stdout.readline())["type"] == "interval"
    return child


def test_it_records_as_record_does_and_ends_perf_after_a_catch(wakeline):
    *_, caught = wakeline.json("watch", "--until", "delay>10ms", "-e", "probe:a", status=3)
    assert caught["stall"]["tid"] == A
    assert "Snapshot" in wakeline("info", caught["file"]).stdout
    pid, args = perf_call(wakeline)
    assert is_gone(pid)
    assert {"-a", "sched:sched_switch/call-graph=fp/", "--event=probe:a"} <= set(args)
    assert "-z" not in args and args[-2:] == ["-o", "-"]


@pytest.mark.skipif(not PIDS_ARE_GLOBAL, reason="in a PID namespace, watch goes by names")
@pytest.mark.parametrize("name", ["perf", "wakeline"])
def test_a_namesake_of_the_watchers_is_watched_like_any_thread(wakeline, perf, name):
    perf(names=NAMES | {A: name})
    options = "--until", "delay>10ms", "--", "sleep", "600"
    assert wakeline.json("watch", *options, status=3)[-1]["stall"]["tid"] == A


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_the_last_stretch_and_explains_it(wakeline, number):
    with start(wakeline, "--last", "4s", "-o", "a.data",
               preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as child:
        child.send_signal(number)
        *_, saved = parse_json(child.stdout.read())
    assert child.returncode == 0 and is_gone(perf_call(wakeline)[0])
    assert saved["type"] == "saved" and "victim" in saved["explanation"]
    assert extent(wakeline, "a.data") == (3950 * M, 7950 * M)


def test_perf_does_not_outlive_a_kill(wakeline):
    with start(wakeline) as child:
        child.kill()
    assert is_gone(perf_call(wakeline)[0])
    assert not list(wakeline.folder.glob("*.data*"))


def test_perf_does_not_outlive_the_reader_of_the_output(wakeline):
    with subprocess.Popen(wakeline.command("watch"), stdout=subprocess.PIPE, cwd=wakeline.folder,
                          env=wakeline.env) as child:
        child.stdout.close()
    assert child.returncode == 0 and is_gone(perf_call(wakeline)[0])


def test_a_ctrl_c_that_also_ends_the_reader_of_the_output_still_saves(wakeline):
    with start(wakeline, "-o", "a.data",
               preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as child:
        child.stdout.close()
        child.send_signal(signal.SIGINT)
    assert child.returncode == 0 and extent(wakeline, "a.data")[1] == 7950 * M


def test_a_signal_ends_a_pipe_that_stays_open(wakeline, tmp_path):
    stream = json.loads((tmp_path / "perf.json").read_text())["writes"]
    feeder = subprocess.Popen(["cat", stream, "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with feeder, start(wakeline, "-", stdin=feeder.stdout) as child:
        child.terminate()
        assert parse_json(child.stdout.read())[-1]["file"] == "watch-1.data"
    assert child.returncode == 0


def test_it_ends_with_its_command(wakeline):
    result = wakeline("watch", "--until", "delay>1s", "--", "sh", "-c", "echo hello; exit 7")
    assert "hello\n" in result.stdout and "sh ended with status 7" in result.stderr
    assert is_gone(perf_call(wakeline)[0]) and not list(wakeline.folder.glob("*.data*"))


def test_a_catch_ends_the_command(wakeline):
    """A command that lived on would hold the output open."""
    wakeline("watch", "--until", "delay>10ms", "--", "sleep", "600", status=3)


def test_a_perf_that_fails_is_an_error(wakeline, perf):
    perf(status=9)
    assert "perf: it ended with status 9" in wakeline("watch", status=1).stderr


@pytest.mark.parametrize("command", [[], ["--", "true"]])
def test_without_privilege(wakeline, perf, command):
    perf(tracepoints=[])
    (line,) = wakeline("watch", *command, status=1).stderr.splitlines()
    assert "cannot watch the system" in line and "run wakeline watch with sudo" in line


def test_a_command_that_does_not_exist(wakeline):
    assert "a.data: no such program" in wakeline("watch", "a.data", status=1).stderr
