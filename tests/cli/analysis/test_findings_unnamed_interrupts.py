"""Plain `why` with scheduler events alone, where only an event's flags show an interrupt."""

import pytest
from programs import MS, SECOND, Channel, Lock, Program, Sleep, forever, fsync, nap
from scene import US, A, Scene
from script import NET_RX_SOFTIRQ


def as_perf_sched_record(scene, folder):
    scene.headings, scene.events = zip(
        *(pair for pair in zip(scene.headings, scene.events) if pair[1].name.startswith("sched:"))
    )
    (folder / "sched.txt").write_text(scene.text())
    return folder / "sched.txt"


def first(wakeline, program, folder, *columns):
    program.play(folder)
    row = wakeline.csv("why", as_perf_sched_record(program, folder))[0]
    return tuple(row[column] for column in columns)


def test_a_pool_that_sleeps_on_the_job_has_a_queue(wakeline, tmp_path):
    program = Program(stacks=False, snapshot=False)
    jobs = Channel(program, "next_job")

    def worker():
        while True:
            answer = yield from jobs.get()
            yield nap(10 * MS)
            answer.put()

    def caller(answer):
        while True:
            yield 100
            jobs.put(answer)
            yield from answer.get()

    for number in range(2):
        program.start(f"worker-{number}", worker())
    for number in range(8):
        program.start(f"caller-{number}", caller(Channel(program, f"answer{number}")))
    assert first(wakeline, program, tmp_path, "cause", "on") == ("queue", "worker-*")


def test_uninterruptible_sleeps_are_each_pools_own(wakeline, tmp_path):
    program = Program(stacks=False, snapshot=False)
    program.start("writer", forever(MS, fsync(30 * MS)))
    program.start("logger", forever(20 * MS, fsync(10 * MS, "flush")))
    assert first(wakeline, program, tmp_path, "cause", "waiters", "blocking_ns") == (
        "unknown", "writer", pytest.approx(program.slept_in("commit"), rel=0.02)
    )


def test_they_are_the_cause_behind_a_lock(wakeline, tmp_path):
    program = Program(stacks=False, snapshot=False)
    lock = Lock(program, "log_lock")

    def worker():
        while True:
            yield 500
            yield from lock.hold("append", fsync(10 * MS))

    for number in range(4):
        program.start(f"worker-{number}", worker())
    assert first(wakeline, program, tmp_path, "cause", "state") == ("unknown", "interrupt")


@pytest.mark.parametrize(
    "context, cause, evidence", [("hard", "sleep", "inferred"), ("soft", "interrupt", "seen")]
)
def test_only_a_hard_interrupt_is_taken_for_a_timers(wakeline, tmp_path, context, cause, evidence):
    scene = Scene()
    scene.run(0, A)
    scene.sleep(10, A)
    with scene.irq(SECOND, 0, "any") if context == "hard" else scene.softirq(SECOND, 0, 3):
        scene.waking(SECOND, 0, A)
    scene.run(SECOND, A)
    [row] = wakeline.csv("why", as_perf_sched_record(scene, tmp_path), "--all", "--top", 1)
    assert (row["cause"], row["evidence"]) == (cause, evidence)
    assert row["blocking_ns"] == (SECOND - 10) * US


@pytest.mark.parametrize("work, cause", [(100, "interrupt"), (60 * MS, "sleep")])
def test_a_client_that_ticks_until_a_packet_comes_waits_for_that(wakeline, tmp_path, work, cause):
    """With much work between its sleeps, it is not just looking around."""
    scene = Scene()
    scene.run(0, A)
    for tick in range(1, 6):
        scene.sleep((tick - 1) * 200 * MS + work, A)
        time = tick * 200 * MS
        with scene.irq(time, 0, "any") if tick < 5 else scene.softirq(time, 0, 3):
            scene.waking(time, 0, A)
        scene.run(time, A)
    rows = wakeline.csv("why", as_perf_sched_record(scene, tmp_path), "--all")
    sleeps = 5 if cause == "interrupt" else 4
    times = {row["cause"]: row["blocking_ns"] for row in rows}
    assert times[cause] == sleeps * (200 * MS - work) * US


@pytest.mark.parametrize("waits, is_healthy", [(100 * MS, False), (MS, True)])
def test_long_waits_for_unknown_senders_are_not_called_healthy(
    wakeline, tmp_path, waits, is_healthy
):
    scene = Scene({A: "client"})
    scene.run(0, A)
    for start in range(0, SECOND, 101 * MS):
        scene.sleep(start + 10, A)
        with scene.softirq(start + waits, 0, NET_RX_SOFTIRQ):
            scene.waking(start + waits, 0, A)
        scene.run(start + waits, A)
    text = " ".join(wakeline("why", as_perf_sched_record(scene, tmp_path)).stdout.split())
    assert ("looks healthy" in text) == ("slow server" not in text) == is_healthy


@pytest.mark.parametrize("threads, in_doubt", [(1, False), (4, True)])
def test_threads_that_run_side_by_side_may_be_spinning(wakeline, tmp_path, threads, in_doubt):
    program = Program(stacks=False, snapshot=False)

    def main():
        for _ in range(threads - 1):
            program.start("solver", forever(SECOND))
        yield SECOND

    program.start("solver", main(), is_command=True)
    text = wakeline("why", program.play(tmp_path)).stdout
    assert ("either working or spinning" in text.splitlines()[0]) == in_doubt
    assert "shorten its own work" not in text


@pytest.mark.parametrize("job, cause", [(20 * MS, "work"), (nap(20 * MS), "sleep")])
def test_a_daemon_that_serves_uninterruptible_sleeps_holds_no_lock(wakeline, tmp_path, job, cause):
    program = Program(stacks=False, snapshot=False)
    requests = Channel(program, "next_request")

    def daemon():
        while True:
            reader = yield from requests.get()
            yield job
            program.rouse(reader)

    def reader():
        while True:
            yield 500
            requests.put(program.current)
            yield Sleep(state="D")

    program.start("daemon", daemon(), pid=None)
    program.start("reader", reader(), pid=None)
    assert first(wakeline, program, tmp_path, "cause", "comm") == (cause, "daemon")


def test_a_sleep_that_is_only_inferred_is_not_called_a_healthy_pace(wakeline, tmp_path):
    program = Program(stacks=False, snapshot=False)
    program.start("app", forever(MS, nap(20 * MS)), is_command=True)
    program.play(tmp_path)
    program.events = [event for event in program.events if not event.name.startswith("timer:")]
    text = wakeline("why", program.save(tmp_path)).stdout
    assert "probably on a timer" in text and "critical path" in text and "healthy" not in text
