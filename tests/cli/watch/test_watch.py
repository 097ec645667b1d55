"""wakeline watch on a stream: what meets a condition, what is saved, and what is shown."""

import json
import os
import pty
import re
import shlex
import shutil
import stat
import subprocess
import termios
from contextlib import suppress
from resource import RLIMIT_FSIZE, setrlimit

import pytest
from recording import INODE, PROGRAM_TEXT, RecordingWriter
from samples_support import mapped
from scene import US, ZERO, A, B, C, D, table
from tcp_scene import Connection
from watch_support import SPAN_RULE, M, S, Stream, brief, catches, extent, watch


def stalled(at=30 * S, length=50 * M, end=40 * S):
    stream = Stream()
    stream.stall(2 * S, 9 * M)
    stream.stall(at, length)
    return stream.until(end)


def test_a_stall_is_caught_saved_and_blamed(wakeline, tmp_path):
    data = stalled().bytes(tmp_path)
    text = wakeline("watch", "--until", "delay>10ms", "-o", "a.data", "-", input=data, status=3)
    assert "Caught delay>10ms: victim (11) waited for a CPU for 50.0 ms" in text.stdout
    assert "victim (11) waited 50.0 ms for a CPU, held by hog (12)" in text.stdout
    assert "More, with 'wakeline why': --segments" in text.stdout
    assert not text.stderr
    assert stat.S_IMODE((tmp_path / "a.data").stat().st_mode) == 0o600
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.data", "stream"]

    first, last = extent(wakeline, "a.data")
    assert 30_550 * M <= last <= 31_100 * M and 9_900 * M <= last - first <= 10 * S
    rows = wakeline.csv("latency", "a.data", "--worst", 1)
    assert table(rows, "tid", "delay_ns", "held_by_tid") == [(A, 50 * M, B)]

    (command,) = re.findall("Next: wakeline (view .*)", text.stdout)
    assert "--thread 11" in command and "130.000000000:130.050000000" in command
    wakeline(*shlex.split(command), "--html", "page.html")


@pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
def test_perf_reads_the_saved_file(wakeline, recorded, tmp_path):
    def events(name):
        script = ["perf", "script", "-F", "comm,tid,time,event,trace", "--ns", "-f", "-i", name]
        return subprocess.run(script, capture_output=True, check=True).stdout.splitlines()

    stream = recorded / "perf/chain-pipe.data"
    watch(wakeline, stream.read_bytes(), "-o", "a.data", status=0)
    assert len(events(stream)) > 100 and events(tmp_path / "a.data") == events(stream)


def test_a_catch_has_its_time_by_the_wall_clock(wakeline):
    writer = stalled().writer()
    clock = writer.words(29) + writer.pack("II", 1, 1) + writer.words(1_700_000_000 * 10**9, ZERO)
    data = writer.pipe(writer.record(80, clock) + writer.stream(writer.passes(), b""))
    wakeline.env["TZ"] = "UTC"
    (caught,) = catches(wakeline, data, "--until", "delay>10ms")
    assert caught["began"] == "2023-11-14T22:13:50Z"


@pytest.mark.parametrize(
    "options", [dict(big_endian=True), dict(rounds="lying"), dict(rounds="absent"), dict(cpus=4)]
)
def test_every_form_of_stream(wakeline, tmp_path, options):
    (caught,) = catches(wakeline, stalled().bytes(tmp_path, **options), "--until", "delay>10ms")
    assert brief(caught["stall"]) == (A, 30 * S, 50 * M)
    assert table(caught["why"], "state", "cause") == [("runnable", "cpu")]
    assert wakeline.csv("latency", caught["file"], "--worst", 1)[0]["held_by_tid"] == B


def test_a_condition_that_is_not_met_leaves_no_file(wakeline, tmp_path):
    conditions = "--until", "delay>50ms", "--until", "blocked>1ms"
    assert not catches(wakeline, stalled(), *conditions, "-o", "a.data", status=0)
    assert [path.name for path in tmp_path.iterdir()] == ["stream"]


@pytest.mark.parametrize("start", range(2 * S - 60 * M, 2 * S + 70 * M, 20 * M))
def test_a_delay_counts_whole_wherever_a_step_ends(wakeline, start):
    stream = Stream()
    stream.stall(start + 7, 50 * M)
    (caught,) = catches(wakeline, stream.until(4 * S), "--until", "delay>49ms")
    assert brief(caught["stall"]) == (A, start + 7, 50 * M)


def test_a_delay_that_began_before_the_last_stretch(wakeline):
    stream = stalled(at=5 * S, length=3200 * M, end=12 * S)
    (caught,) = catches(wakeline, stream, "--until", "delay>3s", "--last", "1s")
    assert brief(caught["stall"]) == (A, 5 * S, 3200 * M)
    assert "held by hog (12)" in caught["explanation"]
    assert extent(wakeline, caught["file"])[0] >= 4750 * M


def test_a_thread_that_never_gets_its_cpu(wakeline):
    stream = Stream()
    stream.run(S, B, cpu=0)
    stream.waking(2 * S, 0, A)
    (caught,) = catches(wakeline, stream.until(20 * S), "--until", "delay>2s")
    assert brief(caught["stall"])[:2] == (A, 2 * S) and caught["stall"]["open"]
    assert caught["stall"]["duration_ns"] < 4 * S * US
    assert "hog (12)" in caught["explanation"]


@pytest.mark.parametrize("last", ["10s", "500ms"])
def test_a_thread_that_hangs_for_good(wakeline, last):
    stream = Stream()
    stream.hang(3 * S)
    (caught,) = catches(wakeline, stream.until(60 * S), "--until", "blocked>4s", "--last", last)
    tid, start, length = brief(caught["stall"])
    assert (tid, start) == (A, 3 * S) and 4 * S < length < 6 * S and caught["stall"]["open"]
    for rows in caught["why"], wakeline.json("why", caught["file"]):
        assert table(rows, "cause", "on") == [("disk", "8:0")]


@pytest.mark.parametrize("kind", ["delay", "blocked"])
def test_a_waking_just_before_a_sleep(wakeline, kind):
    """It ends that sleep if the thread next gets a CPU. If its CPU idles, it was for another."""
    stream = Stream()
    stream.run(S, A)
    stream.waking(2 * S - 5, 1, A, target=0)
    stream.switch(2 * S, 0, B if kind == "delay" else 0, "D")
    if kind == "delay":
        stream.switch(5 * S, 0, A, "S")
    options = "--until", "delay>1s", "--until", "blocked>1s"
    (caught,) = catches(wakeline, stream.until(9 * S), *options)
    assert (caught["stall"]["kind"], *brief(caught["stall"])[:2]) == (kind, A, 2 * S)


def test_a_sleep_that_is_interruptible_is_not_blocked(wakeline):
    stream = Stream()
    stream.run(S, A)
    stream.sleep(2 * S, A)
    assert not catches(wakeline, stream.until(9 * S), "--until", "blocked>1s", status=0)


def test_the_start_of_a_hang_outlasts_the_memory(wakeline):
    stream = Stream(tick=M // 2)
    stream.hang(S)
    options = "--until", "blocked>5s", "--last", "1s", "--memory", "4M"
    (caught,) = catches(wakeline, stream.until(7 * S), *options)
    assert brief(caught["stall"])[:2] == (A, S)
    assert (caught["file"], caught["start_file"]) == ("watch-1.data", "watch-1-start.data")
    assert table(caught["why"], "cause", "on") == [("disk", "8:0")]
    assert caught["start_ns"] > ZERO + S * US
    assert table(wakeline.json("why", caught["file"]), "waiters", "open") == [("victim", True)]


def test_a_hung_thread_stays_in_the_intervals_and_the_file(wakeline):
    stream = Stream()
    stream.hang(S)
    lines, _ = watch(wakeline, stream.until(9 * S), "--last", "2s", "-o", "a.data", status=0)
    *_, interval, saved = lines
    assert brief(interval["blocked"][0])[:2] == (A, S)
    assert interval["blocked"][0]["duration_ns"] > 7 * S * US
    for rows in interval["findings"], saved["why"]:
        assert table(rows, "waiters", "open") == [("victim", True)]


def requests(slow_for, **how):
    """A client asks a server ten times a second, and the request at 5 s is slow."""
    stream = Stream({A: "client", B: "server"}, cpus=2, **how)
    connection = Connection((40000, 6379))
    stream.start([A], asleep=[B])
    time = 100 * M
    while time < 9 * S:
        stream.ask(time, A, connection, wakes=B)
        if time == 5 * S:
            stream.sleep(time + 5, B)
            time += slow_for
            stream.ring(time, B)
        stream.answer(time + 100, B, connection, wakes=A)
        stream.sleep(time + 110, B)
        time += 100 * M
    return stream


@pytest.mark.parametrize(
    "slow_for, limit, last", [(300 * M, "200ms", "10s"), (3100 * M, "3s", "1s")]
)
def test_one_slow_request(wakeline, slow_for, limit, last):
    options = "--until", f"span:tcp:6379>{limit}", "--last", last
    (caught,) = catches(wakeline, requests(slow_for), *options)
    assert brief(caught["stall"]) == (A, 5 * S, slow_for + 100)
    assert table(caught["why"][:1], "tid", "state") == [(B, "timer")]
    assert not catches(wakeline, requests(100 * M), *options, status=0)


def test_the_start_of_a_request_outlasts_the_memory(wakeline):
    stream = requests(3100 * M, tick=M // 8, ticks_from=5 * S)
    options = "--until", "span:tcp:6379>3s", "--last", "1s", "--memory", "4M"
    (caught,) = catches(wakeline, stream, *options)
    assert brief(caught["stall"]) == (A, 5 * S, 3100 * M + 100) and caught["start_file"]


def test_a_port_that_has_no_requests_is_pointed_out(wakeline):
    _, messages = watch(wakeline, requests(M), "--until", "span:tcp:80>1s", status=0)
    assert "no span had a name that --until gives" in messages


@pytest.mark.parametrize("ends", [True, False])
def test_a_span_of_a_rule_that_began_before_the_last_stretch(wakeline, ends):
    stream = Stream()
    stream.run(M, A)
    for time, event, job in (S, "post", 1), (2 * S, "post", 2), (3 * S, "fetch", 1):
        stream.tracepoint(time, 0, event, id=job)
    if ends:
        stream.tracepoint(5100 * M, 0, "fetch", id=2)
    options = "--rule", SPAN_RULE, "--until", "span:job>3s", "--last", "1s"
    (caught,) = catches(wakeline, stream.until(9 * S), *options)
    assert brief(caught["stall"])[:2] == (A, 2 * S) and caught["stall"]["open"] != ends
    assert table(caught["why"], "tid", "state")[0] == (A, "running")
    assert "--rule" in caught["view"]


def test_the_start_of_a_span_outlasts_the_memory(wakeline):
    stream = Stream(tick=M // 4)
    stream.run(M, A)
    for time, event, job in (
        (90 * M, "post", 1), (100 * M, "post", 2), (2500 * M, "fetch", 1), (3200 * M, "fetch", 2)
    ):
        stream.tracepoint(time, 0, event, id=job)
    options = "--rule", SPAN_RULE, "--until", "span:job>3s", "--last", "1s", "--memory", "4M"
    (caught,) = catches(wakeline, stream.until(3500 * M), *options)
    assert brief(caught["stall"])[:2] == (A, 100 * M) and caught["start_file"]
    assert table(caught["why"], "tid", "state")[0] == (A, "running")


def three_stalls():
    stream = Stream()
    for second, victim in (3, A), (9, C), (15, D):
        stream.stall(second * S, 20 * M, victim)
    return stream.until(20 * S)


@pytest.mark.parametrize("times, victims", [(1, [A]), (2, [A, C]), (5, [A, C, D]), (0, [A, C, D])])
def test_repeating_numbers_the_files_and_overwrites_none(wakeline, tmp_path, times, victims):
    (tmp_path / "a-1.data").write_text("mine")
    options = "--until", "delay>10ms", "--repeat", times, "-o", "a.data"
    found = catches(wakeline, three_stalls(), *options)
    assert [(c["stall"]["tid"], c["file"]) for c in found] == [
        (victim, f"a-{number}.data") for number, victim in enumerate(victims, 2)
    ]
    assert (tmp_path / "a-1.data").read_text() == "mine"


def test_one_hang_meets_its_condition_once(wakeline):
    stream = Stream()
    stream.hang(S)
    stream.hang(20 * S, B)
    found = catches(wakeline, stream.until(40 * S), "--until", "blocked>1s", "--repeat", 0)
    assert [caught["stall"]["tid"] for caught in found] == [A, B]


def test_the_worst_of_several_at_once_is_explained(wakeline):
    stream = Stream()
    stream.stall(3 * S, 11 * M, C)
    stream.stall(3100 * M, 50 * M, A)
    stream.stall(3200 * M, 12 * M, D)
    (caught,) = catches(wakeline, stream.until(9 * S), "--until", "delay>10ms", "--repeat", 0)
    assert caught["stall"]["tid"] == A


@pytest.mark.parametrize(
    "options, victims",
    [
        (["--limit-to-tasks", "oth*"], [C]),
        (["--limit-to-tasks", f"{D}"], [D]),
        (["--filter-tasks", "victim,fourth"], [C]),
    ],
)
def test_selectors_narrow_a_condition(wakeline, options, victims):
    found = catches(wakeline, three_stalls(), "--until", "delay>10ms", "--repeat", 0, *options)
    assert [caught["stall"]["tid"] for caught in found] == victims


def test_a_selector_that_matches_nothing_is_pointed_out_once(wakeline):
    stream = Stream()
    stream.stall(100 * M, M)
    stream.until(9 * S)
    _, messages = watch(wakeline, stream, "--limit-to-tasks", "victim,vcitim", status=0)
    (line,) = messages.splitlines()
    assert "no task" in line and "'vcitim'" in line
    assert not watch(wakeline, stream, "--limit-to-tasks", "other", status=0)[1]  # it only sleeps


def test_children_are_known_however_long_ago_they_were_born(wakeline):
    stream = Stream()
    stream.run(M, C)
    stream.fork(2 * M, 2, 77, comm="child")
    stream.wakeup_new(3 * M, 2, 77)
    stream.switch(4 * M, 2, 77, "S")
    stream.sleep(5 * M, 77)
    stream.stall(10 * S, 30 * M)
    stream.stall(20 * S, 30 * M, victim=77, cpu=2)
    options = "--until", "delay>10ms", "--last", "1s", "--limit-to-tasks", "other", "--children"
    (caught,) = catches(wakeline, stream.until(22 * S), *options)
    assert caught["stall"]["tid"] == 77


@pytest.mark.parametrize("name", ["perf", "wakeline"])
def test_the_watchers_own_delays_meet_no_condition(wakeline, name):
    stream = Stream({A: name, B: "hog"})
    stream.stall(S, 50 * M)
    lines, _ = watch(wakeline, stream.until(3 * S), "--until", "delay>10ms", status=0)
    assert not any(line["delays"] or line["findings"] for line in lines)


@pytest.mark.parametrize("start", [S, 2030 * M])
@pytest.mark.parametrize("others, status", [(5 * M, 0), (15 * M, 3)])
def test_the_time_for_which_perf_holds_the_cpu_does_not_count(wakeline, start, others, status):
    stream = Stream({A: "victim", B: "hog", C: "perf"})
    stream.run(start - 10, C, cpu=0)
    stream.waking(start, 0, A)
    stream.switch(start + 50 * M, 0, B, "S")
    stream.switch(start + 50 * M + others, 0, A, "S")
    lines, _ = watch(wakeline, stream.until(3 * S), "--until", "delay>10ms", status=status)
    shown = [lines[-1]["stall"]] if status else [d for line in lines for d in line["delays"]]
    assert (A, start, 50 * M + others) in map(brief, shown)


def test_a_reused_tid_is_explained_as_the_thread_that_waited(wakeline):
    stream = Stream()
    stream.run(S, C)
    for time in 2 * S, 3 * S:
        stream.fork(time, 2, 77, comm=f"born-{time // S}")
        stream.wakeup_new(time + 1, 2, 77)
        stream.switch(time + (50 * M if time == 3 * S else 2), 2, 77)
        stream.exit(time + 60 * M, 2)
        stream.switch(time + 60 * M + 1, 2, C, "Z")
    options = "--until", "delay>10ms", "--filter-tasks", "other"
    (caught,) = catches(wakeline, stream.until(5 * S), *options)
    assert table(caught["why"], "comm", "state") == [("born-3", "runnable")]


def test_old_names_and_maps_are_kept_and_those_of_the_dead_are_not(wakeline, tmp_path):
    stream = Stream({A: "parent", B: "gone"})
    stream.run(M, A)
    stream.run(M, B)
    for pid in A, B:
        stream.events.append(mapped(ZERO + 2 * M * US, "/bin/app", PROGRAM_TEXT, 4096, pid=pid,
                                    inode=INODE))
    stream.fork(3 * M, 0, 77)
    stream.exit(4 * M, 1)
    stream.sleep(5 * M, B, "Z")
    stream.switch(6 * M, 0, 77, "S")
    stream.rename(7 * M, 0, "renamed")
    stream.sample(20 * S, 0, "cpu-clock", ip=PROGRAM_TEXT + 8, mode=2)
    plain = stream.until(21 * S).writer()
    RecordingWriter(stream.events, stream.existing, plain.options).write(tmp_path / "stream")

    watch(wakeline, (tmp_path / "stream").read_bytes(), "--last", "2s", "-o", "a.data", status=0)
    rows = wakeline.csv("report", "a.data", "-e", "cpu-clock", "--sort", "comm,dso")
    assert table(rows, "comm", "dso") == [("renamed", "app")]
    assert b"gone" not in (tmp_path / "a.data").read_bytes()


def test_intervals_tile_the_stream_and_name_the_worst(wakeline):
    stream = Stream()
    stalls = (500, 2, A), (600, 300, C), (1000, 5, A), (1100, 1, D), (2500, 7, D)
    for time, length, victim in stalls:
        stream.stall(time * M, length * M, victim)
    lines, _ = watch(wakeline, stream.until(7 * S), status=0)
    assert [line["end_ns"] - line["start_ns"] for line in lines[:3]] == [2 * S * US] * 3
    assert [line["start_ns"] for line in lines[1:]] == [line["end_ns"] for line in lines[:-1]]
    assert sum(line["events"] for line in lines) == len(stream.events)
    assert [[brief(delay)[::2] for delay in line["delays"]] for line in lines] == [
        [(C, 300 * M), (A, 5 * M), (D, M)], [(D, 7 * M)], [], []
    ]
    assert table(lines[0]["findings"], "cause", "comm", "waiters")[0] == ("cpu", "hog", "other")


@pytest.mark.parametrize("name", ["hog", "--thread NAME"])
def test_an_interval_has_its_findings_in_words_and_no_advice(wakeline, tmp_path, name):
    stream = Stream({A: "victim", B: name})
    stream.stall(500 * M, 300 * M)
    shown = wakeline("watch", "-", input=stream.until(1500 * M).bytes(tmp_path)).stdout
    assert f"1. victim ({A}) waited 300.0 ms for a CPU, held by {name} ({B})" in shown
    assert not re.search("--|wakeline|Left out", shown.replace(name, ""))


def test_a_silence_of_years_takes_no_time(wakeline):
    stream = Stream()
    stream.ticking = set()
    stream.tick = 10**8 * S
    for time in S, 10**7 * S:
        stream.stall(time, 5 * M if time == S else 50 * M)
    (caught,) = catches(wakeline, stream, "--until", "delay>10ms")
    assert brief(caught["stall"]) == (A, 10**7 * S, 50 * M)


def test_names_stay_text(wakeline, tmp_path):
    stream = Stream({A: 'a"\x1b[2J\nb', B: "hog"})
    stream.stall(S, 500 * M)
    data = stream.until(4 * S).bytes(tmp_path)
    assert "\x1b" not in wakeline("watch", "--until", "delay>1ms", "-", input=data, status=3).stdout
    assert catches(wakeline, data, "--until", "delay>1ms")[0]["stall"]["comm"] == stream.comms[A]


def test_saving_a_catch_keeps_to_the_jobs_given(wakeline, tmp_path):
    """In a namespace of its own, the next PID tells how many threads were started."""
    alone = ["unshare", "-rpf", "--mount-proc", "sh", "-c"]
    if subprocess.run([*alone, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make a PID namespace")
    # Only a stream from this machine has its addresses named.
    stalled().bytes(tmp_path, hostname=os.uname().nodename)
    watching = wakeline.command("watch", "--jobs", 1, "--until", "delay>10ms", "-")

    def next_pid(cpus):
        script = '"$@" <stream >/dev/null; [ $? = 3 ] && readlink /proc/self'
        return subprocess.check_output([*alone, script, "sh", *watching], cwd=tmp_path,
                                       env=wakeline.env,
                                       preexec_fn=lambda: os.sched_setaffinity(0, cpus))

    assert next_pid(os.sched_getaffinity(0)) == next_pid([min(os.sched_getaffinity(0))])


def test_a_terminal_is_redrawn_in_place(wakeline, tmp_path):
    stalled(end=31 * S).bytes(tmp_path)
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 30))
    with (tmp_path / "stream").open() as stream:
        child = subprocess.Popen(wakeline.command("watch", "-"), stdin=stream, stdout=theirs,
                                 env=wakeline.env | {"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while True:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert child.wait() == 0
    parts = re.split(r"\x1b\[(\d+)A\r\x1b\[J", shown.decode())
    assert len(parts[::2]) == 16
    for frame, rows in zip(parts[::2], parts[1::2]):
        assert int(rows) == sum(max(-(-len(line) // 30), 1) for line in frame.splitlines())
        assert all(len(line) <= 30 or "wakeline " in line for line in frame.splitlines())


def test_an_existing_file_is_refused_at_once_or_replaced_on_request(wakeline, tmp_path):
    (tmp_path / "a.data").write_text("mine")
    lines, messages = watch(wakeline, stalled(), "--until", "delay>10ms", "-o", "a.data", status=1)
    assert not lines and "a.data exists" in messages
    assert (tmp_path / "a.data").read_text() == "mine"
    assert catches(wakeline, stalled(), "--until", "delay>10ms", "-o", "a.data", "--force")


def test_a_catch_that_cannot_be_saved_is_still_told(wakeline, tmp_path):
    command = wakeline.command("watch", "--until", "delay>10ms", "-o", "a.data", "-")
    result = subprocess.run(
        command, input=stalled().bytes(tmp_path), capture_output=True, cwd=tmp_path,
        env=wakeline.env, preexec_fn=lambda: setrlimit(RLIMIT_FSIZE, (10**5, 10**5)),
    )
    assert result.returncode == 1
    assert b"victim (11) met delay>10ms with 50.0 ms from 130.000000000" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["stream"]


def test_a_catch_is_saved_although_the_output_fails_just_before(wakeline, tmp_path):
    """The first interval ends between the stall and its saving."""
    stream = Stream()
    stream.stall(1900 * M, 50 * M)
    command = wakeline.command("watch", "--until", "delay>10ms", "-o", "a.data", "-")
    with open("/dev/full", "w") as full:
        result = subprocess.run(command, input=stream.until(9 * S).bytes(tmp_path), stdout=full,
                                stderr=subprocess.PIPE, cwd=tmp_path, env=wakeline.env)
    assert result.returncode == 1 and b"cannot write standard output" in result.stderr
    assert wakeline.csv("latency", "a.data", "--worst", 1)[0]["tid"] == A


def test_options_may_follow_the_dash(wakeline, tmp_path):
    options = "--until", "delay>10ms", "--format", "json"
    result = wakeline("watch", "-", *options, input=stalled().bytes(tmp_path), status=3)
    assert json.loads(result.stdout.splitlines()[-1])["type"] == "caught"


@pytest.mark.parametrize(
    "options, status, words",
    [
        ("--until delay", 2, "with the quotes"),
        ("--until ''", 2, "has no limit"),
        ("--until delay>10", 2, "with its unit"),
        ("--until delay>0", 2, "above zero"),
        ("--until lag>1s", 2, "'lag' is not delay, blocked or span:NAME"),
        ("--until span:>1s", 2, "is not delay"),
        ("--repeat 2", 2, "--repeat needs a condition"),
        ("--last 0", 2, "--last takes a time"),
        ("--interval 1ms", 2, "--interval takes a time"),
        ("--memory 1M", 2, "--memory takes a size"),
        ("--syscalls", 2, "not for a pipe"),
        ("--time-limit 1:2", 2, "time-limit"),
        ("-o -", 2, "needs a file"),
        ("-o ./ --until delay>1s --repeat 2", 1, "is not a plain file"),
        ("-o /dev/null --until delay>1s --repeat 2", 1, "is not a plain file"),
        ("-o nowhere/a.data", 1, "cannot create nowhere/a.data"),
        ("--until span:job>1s", 1, "nothing gives a span named 'job'"),
        ("--until span:tcp:80>1s", 1, "needs tcp_probe"),
        ("--until delay>1s --cgroup /web", 1, "does not show cgroups"),
    ],
)
def test_mistakes(wakeline, options, status, words):
    _, messages = watch(wakeline, stalled(3 * S, M, 4 * S), *shlex.split(options), status=status)
    assert words in messages
