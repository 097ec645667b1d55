"""Plain `why` blames no bystander, such as a ticker or the tracer, and calls no stall healthy."""

import itertools

import pytest
from programs import (
    FUTEX,
    MS,
    POLL,
    READ,
    SECOND,
    WAIT_BITSET,
    Channel,
    Program,
    Sleep,
    forever,
    fsync,
    nap,
)
from scene import US, A, B, C, Scene, segments


def findings(wakeline, trace, *columns):
    return [tuple(row[column] for column in columns) for row in wakeline.csv("why", trace)]


def build_beside_a_monitor(program, busy, lingers=0):
    stopped = False

    def monitor():
        while not stopped:
            yield busy
            yield nap(10 * MS - busy)
        yield lingers + 1

    def main():
        nonlocal stopped
        ticker = program.start("monitor", monitor())
        yield from program.join(program.start("packer", iter([503 * MS])))
        stopped = True
        yield from program.join(ticker)

    program.start("app", main(), is_command=True)


@pytest.mark.parametrize("busy", [MS, 4 * MS, 8 * MS])
def test_a_monitor_that_is_stopped_last_is_not_the_cause(wakeline, tmp_path, busy):
    program = Program()
    build_beside_a_monitor(program, busy)
    trace = program.play(tmp_path)
    assert findings(wakeline, trace, "cause", "comm")[0] == ("work", "packer")
    rows = segments(wakeline, trace, A)
    packing = sum(row["end_ns"] - row["start_ns"] for row in rows if row["comm"] == "packer")
    assert packing == pytest.approx(503 * MS * US, rel=0.01)


def test_a_child_that_works_on_after_its_ticks_is_the_one_that_ends_last(wakeline, tmp_path):
    program = Program()
    build_beside_a_monitor(program, 8 * MS, lingers=200 * MS)
    assert findings(wakeline, program.play(tmp_path), "comm")[0] == ("monitor",)


@pytest.mark.parametrize("name, expected", [("perf", []), ("perform", [("work",), ("disk",)])])
def test_waiting_for_the_tracer_is_no_finding(wakeline, tmp_path, name, expected):
    program = Program()

    def shell():
        yield from program.join(B)

    program.start("shell", shell())
    program.start(name, iter([800 * MS, fsync(100 * MS), MS]), pid=None)
    assert sorted(findings(wakeline, program.play(tmp_path), "cause")) == sorted(expected)


def test_nor_does_a_thread_of_the_tracers_process_count(wakeline, tmp_path):
    program = Program()
    program.start("lttng-sessiond", iter([MS, Sleep()]))
    program.start("Rotation", forever(MS, fsync(30 * MS)))
    assert findings(wakeline, program.play(tmp_path), "cause") == []


def test_a_daemon_does_not_wait_for_a_client_that_has_yet_to_start(wakeline, tmp_path):
    """The first client is woken first, as a server would be."""
    scene = Scene({A: "daemon", B: "control", C: "control", 14: "shell"})
    for tid in (A, B, 14):
        scene.run(0, tid)
    scene.sleep(10, B)
    scene.wake_up(100, B, by=A)
    scene.sleep(110, A)
    scene.sleep(200, B, "Z")
    scene.spawn(900 * MS, C, by=14)
    scene.rename(900 * MS + 1, C - A, "control")
    scene.wake_up(901 * MS, A, by=C)
    scene.sleep(902 * MS, A)
    assert findings(wakeline, scene.save(tmp_path), "waiters") == []


def test_clients_on_one_condition_variable_with_their_server_are_at_no_lock(wakeline, tmp_path):
    program = Program()
    monitor = (program.variable("operation"), WAIT_BITSET, 0)
    wait = Sleep(f"{FUTEX} | pthread_cond_wait await main", monitor)
    asked = []

    def server():
        while True:
            while not asked:
                yield wait
            yield 20 * MS
            program.rouse(asked.pop(0))

    def client(pause):
        while True:
            yield nap(pause)
            asked.append(program.current)
            if A in program.asleep:
                program.rouse(A)
            yield wait

    program.start("collector", server())
    for number in range(3):
        program.start(f"client-{number}", client((50 + 17 * number) * MS))
    rows = findings(wakeline, program.play(tmp_path), "cause", "comm")
    assert rows[0][1] == "collector" and "lock" not in dict(rows)


@pytest.mark.parametrize("gap, expected", [(MS, [("disk",)]), (300 * MS, [])])
def test_a_spell_of_short_waits_is_not_lost_in_a_long_trace(wakeline, tmp_path, gap, expected):
    program = Program()
    program.start("app", iter([gap, fsync(10 * MS)] * 30 + [nap(60 * SECOND)]))
    assert findings(wakeline, program.play(tmp_path, 20 * SECOND), "cause") == expected


def client_and_server(program, slow_request, length):
    requests = Channel(program, "next_request", stack=f"{POLL} |")
    replies = Channel(program, "next_reply", stack=f"{READ} |")

    def server():
        for number in itertools.count():
            yield from requests.get()
            yield length if number == slow_request else 200
            replies.put()

    def client():
        while True:
            yield nap(50 * MS)
            requests.put()
            yield from replies.get()

    program.start("server", server(), pid=None)
    program.start("client", client(), pid=None)


@pytest.mark.parametrize("length, expected", [(800 * MS, [("work", "server")]), (80 * MS, [])])
def test_nor_is_one_long_wait_for_a_server(wakeline, tmp_path, length, expected):
    program = Program()
    client_and_server(program, 100, length)
    assert findings(wakeline, program.play(tmp_path, 20 * SECOND), "cause", "comm") == expected


@pytest.mark.parametrize("stacks", [True, False])
def test_a_server_that_never_replies(wakeline, tmp_path, stacks):
    program = Program(stacks=stacks)
    client_and_server(program, 19, 60 * SECOND)
    columns = "cause", "comm", "waiters", "evidence", "open", "blocking_ns"
    assert findings(wakeline, program.play(tmp_path, 5 * SECOND), *columns) == [
        ("work", "server", "client", "inferred", "true", pytest.approx(4 * SECOND * US, rel=0.01))
    ]


@pytest.mark.parametrize("stacks, helpers", [(True, 1), (True, 4), (False, 4)])
def test_namesakes_that_give_and_take_jobs_are_at_no_lock(wakeline, tmp_path, stacks, helpers):
    program = Program(stacks=stacks, snapshot=stacks)
    jobs, results = Channel(program, "next_job"), Channel(program, "next_result")

    def helper():
        while True:
            yield (yield from jobs.get())
            results.put()

    def main():
        for _ in range(helpers):
            program.start("app", helper())
        while True:
            yield 2 * MS
            for number in range(helpers):
                jobs.put((3 + 2 * number) * MS)
                yield 20
            for _ in range(helpers):
                yield from results.get()
                yield 10

    program.start("app", main(), is_command=True)
    assert set(findings(wakeline, program.play(tmp_path), "cause")) == {("work",)}


def test_a_command_that_serves_is_not_held_up_by_its_clients_absence(wakeline, tmp_path):
    program = Program()
    program.comms[A], program.pids[A] = "perf-exec", A
    program.existing.append((A, A, "perf-exec"))
    program.run(0, A)
    program.exec(0, 0, "server")
    for start in range(MS, SECOND - 50 * MS, 50 * MS):
        program.sleep(start, A, stack="inet_csk_accept __x64_sys_accept4 | listen main")
        program.deliver(start + 49 * MS, A, packet=start, device="eth0")
    assert ("network",) not in findings(wakeline, program.close(SECOND, tmp_path), "cause")


def test_idle_workers_that_pass_a_job_on_after_a_brief_wait_are_at_no_lock(wakeline, tmp_path):
    """As on a queue that is built of a semaphore, under an interpreter's lock."""
    program = Program()
    jobs = Channel(program, "next_job", futex=(WAIT_BITSET, 0))

    def worker():
        while True:
            yield from jobs.get()
            yield 100
            yield Sleep(f"{FUTEX} | pause main", timeout=300)
            jobs.signal()
            yield 5 * MS
            yield nap(10 * MS)

    def feeder():
        while True:
            yield nap(40 * MS)
            jobs.put()
            jobs.items.append(None)

    for number in range(4):
        program.start(f"worker-{number}", worker())
    program.start("feeder", feeder())
    assert ("lock",) not in findings(wakeline, program.play(tmp_path), "cause")
