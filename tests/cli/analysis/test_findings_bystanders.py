"""Plain `why` does not blame what is merely beside the work, such as a ticker or the tracer."""

import pytest
from programs import FUTEX, MS, SECOND, WAIT_BITSET, Program, Sleep, forever, fsync, nap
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
