"""wakeline watch on streams that are late, lossy, damaged or endless."""

import subprocess
from dataclasses import replace
from pathlib import Path

import churn
import perfwriter
import pytest
from commands import is_sanitized
from recording import Recording, RecordingWriter
from scene import US, ZERO, A, B, C
from simulator import START, simulate
from support import parse_json
from watch_support import SPAN_RULE, M, S, Stream, brief, catches, watch

ANY_STALL = "--until", "delay>10ms", "--until", "blocked>1s"


def lose(stream, cpu, start, end):
    """The CPU's buffer is full in that time. The LOST record comes with its next event."""
    start, end = ZERO + start * US, ZERO + end * US
    kept = [e for e in stream.events if e.cpu != cpu or not start <= e.time < end]
    after = next(e for e in kept if e.cpu == cpu and e.time >= end)
    lost = replace(after, name="LOST", fields=dict(count=len(stream.events) - len(kept)))
    kept.insert(kept.index(after), lost)
    stream.events = kept
    return lost.fields["count"]


def runs_elsewhere(start):
    """Without CPU 1's events, A seems to wait from its waking until it next runs on CPU 0."""
    stream = Stream()
    stream.run(M, B, cpu=0)
    stream.waking(start, 0, A, target=1)
    stream.run(start + 10, A, cpu=1)
    stream.switch(start + 20, 1, 0, "S")
    stream.waking(start + 2900 * M, 1, A, target=1)
    stream.switch(start + 2900 * M + 10, 0, A, "S")
    return stream.until(20 * S)


def is_woken_elsewhere(start):
    """Without CPU 1's events, A seems to be blocked for good."""
    stream = Stream()
    stream.hang(start - 200 * M)
    stream.waking(start, 1, A)
    stream.run(start + 10, A, cpu=1)
    stream.switch(start + 20, 1, 0, "S")
    return stream.until(20 * S)


@pytest.mark.parametrize("scene", [runs_elsewhere, is_woken_elsewhere])
@pytest.mark.parametrize("start", [3 * S, 3040 * M, 3500 * M])
def test_lost_events_make_up_no_stall(wakeline, scene, start):
    stream = scene(start)
    count = lose(stream, 1, start - 100 * M, start + 3 * S)
    lines, messages = watch(wakeline, stream, *ANY_STALL, status=0)
    assert sum(line["lost"] for line in lines) == count
    assert f"falling behind: perf lost {count} events" in messages


def started_late(stream, cpu, time):
    stream.events = [e for e in stream.events if e.cpu != cpu or e.time >= ZERO + time * US]
    return stream


def test_a_cpu_that_starts_late_makes_up_no_hang(wakeline):
    stream = started_late(is_woken_elsewhere(300 * M), 1, 400 * M)
    assert not catches(wakeline, stream, *ANY_STALL, status=0)


def test_a_cpu_that_starts_late_makes_up_no_span(wakeline):
    stream = Stream()
    stream.run(M, A)
    stream.run(M, B)
    stream.tracepoint(100 * M, 0, "post", id=1)
    stream.tracepoint(200 * M, 1, "fetch", id=1)
    stream.tracepoint(3 * S, 1, "fetch", id=2)
    options = "--rule", SPAN_RULE, "--until", "span:job>1s"
    assert not catches(wakeline, started_late(stream.until(9 * S), 1, 400 * M), *options, status=0)


def test_a_cpu_that_is_long_quiet_at_first_hides_no_hang(wakeline):
    stream = Stream()
    stream.hang(3 * S)
    (caught,) = catches(wakeline, started_late(stream.until(9 * S), 1, 6 * S), *ANY_STALL)
    assert brief(caught["stall"])[:2] == (A, 3 * S)


def test_a_thread_that_may_have_been_woken_onto_a_busy_cpu_is_not_blocked(wakeline):
    """The stream has no migrations, so that its old CPU idles proves nothing."""
    stream = Stream()
    stream.run(S, A)
    stream.run(S, B)
    stream.waking(2 * S - 5, 1, A, target=0)
    stream.sleep(2 * S, A, "D")
    stream.run(7 * S, A, cpu=1)
    assert not catches(wakeline, stream.until(9 * S), "--until", "blocked>1s", status=0)


def test_a_loss_on_another_cpu_hides_no_delay(wakeline):
    stream = Stream()
    stream.stall(3500 * M, 50 * M)
    lose(stream.until(9 * S), 2, 3 * S, 8 * S)
    (caught,) = catches(wakeline, stream, *ANY_STALL)
    assert brief(caught["stall"]) == (A, 3500 * M, 50 * M)
    (loss,) = wakeline.csv("info", "--losses", caught["file"])
    assert loss["cpu"] == 2 and loss["end_ns"] >= ZERO + 4 * S * US


def with_late_cpu(stream, cpu, start, end):
    """Its events of that time come at the end of it, although rounds are marked meanwhile."""
    writer = stream.writer()
    parts, held = [], []
    for number, event in enumerate(writer.events):
        is_held = event.cpu == cpu and ZERO + start * US <= event.time < ZERO + end * US
        if event.time >= ZERO + end * US:
            parts += held
            held = []
        (held if is_held else parts).append(writer.encode(event))
        if number % 20 == 0:
            parts.append(writer.record(perfwriter.FINISHED_ROUND))
    return writer.pipe(b"".join(parts))


@pytest.mark.parametrize("scene", [runs_elsewhere, is_woken_elsewhere])
def test_events_that_have_yet_to_come_make_up_no_stall(wakeline, scene):
    data = with_late_cpu(scene(3 * S), 1, 2 * S, 11 * S)
    assert not watch(wakeline, data, *ANY_STALL, status=0)[1]


def test_a_pass_that_outgrows_the_memory_makes_up_no_stall(wakeline, tmp_path):
    stream = Stream(tick=M // 5)
    stream.ticking = {0}
    stream.hang(100 * M)
    stream.waking(200 * M, 1, A)
    stream.run(201 * M, A, cpu=1)
    writer = stream.until(6 * S).writer()
    first, *rest = sorted(writer.events, key=lambda event: event.cpu)
    data = writer.encode(first) + writer.record(perfwriter.FINISHED_ROUND)
    data = writer.pipe(data + b"".join(map(writer.encode, rest)))
    _, messages = watch(wakeline, data, "--until", "blocked>200ms", "--memory", "4M", status=0)
    assert "falling behind" in messages


def test_a_stream_that_is_cut_short_makes_up_no_stall(wakeline, tmp_path):
    data = is_woken_elsewhere(3 * S).bytes(tmp_path, round_size=10**6)
    _, messages = watch(wakeline, data[: len(data) // 3 + 3], *ANY_STALL, status=1)
    assert "standard input: the stream is cut short" in messages


def test_a_cpu_without_events_only_delays_a_catch(wakeline, tmp_path):
    stream = Stream()
    stream.ticking = {0, 1}
    stream.hang(S)
    data = stream.until(14 * S).bytes(tmp_path)
    command = wakeline.command("watch", *ANY_STALL, "-")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, cwd=tmp_path,
                          env=wakeline.env, bufsize=0) as child:
        child.stdin.write(data)
        assert child.wait(timeout=60) == 3  # although the pipe is still open


def test_a_delay_on_a_cpu_whose_hog_makes_no_events(wakeline):
    stream = Stream()
    stream.ticking = {1, 2}
    stream.run(M, B, cpu=0)
    stream.waking(2500 * M, 1, A, target=0)
    stream.run(6500 * M, A, cpu=0)
    (caught,) = catches(wakeline, stream.until(8 * S), *ANY_STALL)
    assert brief(caught["stall"])[:2] == (A, 2500 * M)
    assert "held by hog (12)" in caught["explanation"]


def test_a_waking_of_a_thread_that_runs_is_no_delay(wakeline):
    stream = Stream()
    stream.ticking = {1, 2}
    stream.run(M, A)
    stream.waking(2500 * M, 1, A, target=0)
    stream.sleep(6500 * M, A)
    assert not catches(wakeline, stream.until(8 * S), *ANY_STALL, status=0)


def test_a_switch_out_of_idle_that_the_kernel_hides_makes_up_no_delay(wakeline):
    stream = Stream()
    stream.ticking = {1, 2}
    stream.run(M, A)
    stream.sleep(2400 * M, A)
    stream.waking(2500 * M, 1, A, target=0)
    stream.running[0] = A
    stream.sleep(6500 * M, A)
    assert not catches(wakeline, stream.until(8 * S), *ANY_STALL, status=0)


def test_a_switch_out_of_idle_that_the_kernel_hides_makes_up_no_sleep(wakeline):
    """The early waking ends it, and the next comes as the thread is about to sleep again."""
    stream = Stream()
    stream.ticking = {1, 2}
    stream.running |= {0: A, 1: B}
    stream.waking(2200 * M - 5, 1, A, target=0)
    stream.sleep(2200 * M, A, "D")
    stream.running[0] = A
    stream.waking(2800 * M - 5, 1, A, target=0)
    stream.sleep(2800 * M, A)
    assert not catches(wakeline, stream.until(5 * S), "--until", "blocked>100ms", status=0)


def test_a_thread_that_starves_until_the_stream_ends(wakeline):
    stream = Stream()
    stream.ticking = {1, 2}
    stream.run(M, B, cpu=0)
    stream.waking(2500 * M, 1, A, target=0)
    (caught,) = catches(wakeline, stream.until(8 * S), *ANY_STALL)
    assert brief(caught["stall"])[:2] == (A, 2500 * M) and caught["stall"]["open"]


@pytest.mark.parametrize("misc, status", [(0, 0), (0x8000, 3)], ids=["lost", "filtered"])
def test_only_samples_that_were_lost_put_the_end_in_doubt(wakeline, misc, status):
    """perf's closing counts are LOST_SAMPLES records, also for what its --filter refused."""
    stream = Stream()
    stream.ticking = {1, 2}
    stream.run(M, B, cpu=0)
    stream.waking(2500 * M, 1, A, target=0)
    writer = stream.until(8 * S).writer()
    trailer = bytes(len(writer.encode(replace(stream.events[0], name="SWITCH"))) - 8)
    count = writer.record(13, writer.words(7) + trailer, misc)
    data = writer.pipe(writer.stream(writer.passes(), b"") + count)
    assert len(catches(wakeline, data, *ANY_STALL, status=status)) == (status == 3)


def test_a_cgroup_is_remembered_from_an_earlier_step(wakeline, tmp_path):
    scene = Recording({A: "web", B: "hog", C: "batch"}, cgroups={A: "/web", C: "/batch"})
    for tid in A, C:
        scene.run(M, tid)
        scene.sleep(2 * M, tid)
    for time, tid in (3 * S, C), (6 * S, A):
        scene.run(time - M, B, cpu=tid - A)
        scene.waking(time, tid - A, tid)
        scene.switch(time + 50 * M, tid - A, tid, "S")
    scene.run(9 * S, B, cpu=1)
    cgroups = [
        perfwriter.Event(0, 0, 0, 0, "CGROUP", dict(id=1 + place, path=path))
        for place, path in enumerate(scene.paths)
    ]
    options = perfwriter.Options(form="pipe", fields=(*perfwriter.USUAL_FIELDS, "cgroup"))
    RecordingWriter(cgroups + scene.events, scene.existing, options).write(tmp_path / "stream")
    data = (tmp_path / "stream").read_bytes()
    found = catches(wakeline, data, *ANY_STALL, "--cgroup", "/web", "--repeat", 0)
    assert [caught["stall"]["tid"] for caught in found] == [A]


FLAWS = {
    "none": {},
    "losses": dict(losses=6),
    "late": dict(late_cpus=(1, 3)),
    "hidden": dict(silent_idle_cpus=(1, 2)),
    "all": dict(losses=3, late_cpus=(2,), silent_idle_cpus=(1,)),
}


@pytest.mark.parametrize("flaws", FLAWS)
@pytest.mark.parametrize("seed", range(6))
def test_every_wait_shown_is_true_and_the_longest_is_shown(wakeline, tmp_path, seed, flaws):
    """The simulator's time is stretched, so that most long waits cross several steps."""
    world, scale = simulate(seed, **FLAWS[flaws]), 50

    def stretched(time):
        return START + (time - START) * scale

    world.events = [replace(event, time=stretched(event.time)) for event in world.events]
    without = ["sched_migrate_task"] * (seed % 2)
    path = world.write(tmp_path / "stream", "waking", without, form="pipe", rounds="lying")
    lines, _ = watch(wakeline, path.read_bytes(), "--interval", "20ms", status=0)
    for key, state in ("delays", "runnable"), ("blocked", "uninterruptible"):
        truths = [
            (stretched(wait.start), stretched(wait.end))
            for thread in world.threads
            for wait in thread.states("waking")
            if wait.state == state
        ]
        shown = {
            (wait["start_ns"], wait["start_ns"] + wait["duration_ns"])
            for line in lines
            for wait in line[key]
        }
        assert len(shown) > 5
        for start, end in shown:
            assert any(a <= start and end <= b for a, b in truths), (key, start, end)
        whole = [(a, b) for a, b in truths if START < a and b < stretched(world.now)]
        _, last_end = max(whole, key=lambda wait: wait[1] - wait[0])
        # By its end, since a new thread's delay begins only with its waking.
        assert FLAWS[flaws] or last_end in {end for _, end in shown}


@pytest.mark.skipif(is_sanitized(), reason="sanitizers hold freed memory back")
def test_memory_is_flat_as_threads_come_and_go(wakeline, tmp_path):
    def peak():
        status = Path(f"/proc/{child.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0])

    command = wakeline.command("watch", "--format", "json", "--last", "100ms", "--interval",
                               "100ms", *ANY_STALL, "-")
    with (tmp_path / "out").open("w") as out:
        child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out, cwd=tmp_path)
        peaks = []
        for piece in churn.stream(60_000, events_a_second=200_000):
            child.stdin.write(piece)
            peaks.append(peak())
        child.stdin.close()
        assert child.wait() == 0
    lines = parse_json((tmp_path / "out").read_text())
    assert sum(line["events"] for line in lines) == 60_000 * churn.EVENTS_A_LIFE
    assert peaks[-1] < 1.1 * peaks[len(peaks) // 4]


def test_too_little_memory_shortens_the_stretch_and_says_so(wakeline):
    data = b"".join(churn.stream(6000, events_a_second=100_000))
    _, messages = watch(wakeline, data, "--memory", "12M", "-o", "a.data", status=0)
    assert messages.count("--memory holds only the last") == 1
    assert 6e6 < (wakeline.folder / "a.data").stat().st_size < 12 * 2**20


def test_what_precedes_damage_is_checked_and_saved(wakeline, tmp_path):
    stream = Stream()
    stream.stall(S, 50 * M)
    data = stream.until(1200 * M).bytes(tmp_path) + bytes(64)
    lines, messages = watch(wakeline, data, *ANY_STALL)
    assert lines[-1]["type"] == "caught"
    assert f"the stream is damaged at offset {len(data) - 64:#x}" in messages


@pytest.mark.parametrize(
    "options, words",
    [
        (dict(form="file"), "it is a perf.data file"),
        (dict(compression="zstd"), "leave out perf's -z"),
        (dict(overwrite=True), "leave out its --overwrite"),
        (dict(without=("sched_switch",)), "no sched_switch events"),
        (dict(fields=("identifier", "tid", "cpu", "raw")), "its events have no times"),
    ],
)
def test_streams_that_cannot_be_watched(wakeline, tmp_path, options, words):
    stream = Stream()
    stream.stall(S, M)
    assert words in watch(wakeline, stream.bytes(tmp_path, **options), status=1)[1]


def test_streams_that_hide_stalls_get_a_warning(wakeline):
    stream = Stream()
    stream.stall(S, M)
    writer = stream.until(4 * S).writer(without=("sched_waking",), also=())
    thread_map = writer.record(73, writer.words(1, A) + bytes(16))
    data = writer.pipe(thread_map + writer.stream(writer.passes(), b""))
    first, second = watch(wakeline, data, *ANY_STALL, status=0)[1].splitlines()
    assert "of some tasks or CPUs only" in first and "has no wakings" in second


@pytest.mark.parametrize(
    "data, words",
    [
        (b"", "it is empty"),
        (b"# tracer: nop\n" * 9, "not in perf's pipe format"),
        (b"PERFILE2\x10" + bytes(7), "it ends before its first event"),
        (b"PERFILE2\x10" + bytes(7) + b"\x09\0\0\0\0\0\x08\0", "before any description"),
    ],
)
def test_what_is_no_stream(wakeline, data, words):
    assert words in watch(wakeline, data, status=1)[1]
