"""Plain `why` on a recorded command."""


import pytest
from findings_support import (
    cells,
    contend,
    disk_beside_a_strangers_lock,
    findings,
    first,
    near,
    timed_benchmark,
)
from programs import (
    MS,
    Channel,
    Lock,
    Program,
    forever,
    fsync,
    nap,
)
from scene import US, A


def test_what_holds_the_command_up_comes_before_greater_waits(wakeline, tmp_path):
    program = Program()
    disk_beside_a_strangers_lock(program)
    rows = findings(wakeline, program.play(tmp_path))
    assert cells(rows[0], "cause", "waiters") == ("disk", "app")
    [lock] = [row for row in rows if row["cause"] == "lock"]
    assert lock["blocking_ns"] > 5 * rows[0]["blocking_ns"] and lock["on_path_ns"] == 0


def test_a_lock_among_the_commands_threads_that_is_off_its_path(wakeline, tmp_path):
    program = Program()

    def main():
        contend(program, Lock(program, "stats_lock"), 3 * MS)
        yield from program.join(program.start("packer", iter([900 * MS])))

    program.start("app", main(), is_command=True)
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "comm", "on_path_ns") == ("work", "packer", near(900 * MS * US))


@pytest.mark.parametrize("tick", [950 * MS, 95 * MS])
def test_a_main_thread_that_only_times_the_run_is_not_the_cause(wakeline, tmp_path, tick):
    program = Program()
    timed_benchmark(program, tick)
    assert cells(first(wakeline, program.play(tmp_path)), "cause", "on") == ("lock", "cache_lock")


def test_a_command_that_sleeps_between_its_steps_is_held_up_by_that(wakeline, tmp_path):
    program = Program()
    program.start("app", forever(MS, nap(20 * MS, "back_off")), is_command=True)
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "in") == ("sleep", "back_off")
    assert row["blocking_ns"] == near(program.slept_in("back_off"), 0.03)


def test_a_main_thread_that_paces_its_workers_is_the_cause(wakeline, tmp_path):
    program = Program()
    jobs = Channel(program, "next_job")

    def worker():
        while True:
            yield from jobs.get()
            yield 3 * MS

    def main():
        program.start("worker", worker())
        for _ in range(45):
            yield nap(20 * MS, "pace")
            jobs.put()

    program.start("app", main(), is_command=True)
    assert cells(first(wakeline, program.play(tmp_path)), "cause", "in") == ("sleep", "pace")


@pytest.mark.parametrize("second, named", [(900 * MS, True), (100 * MS, False)])
def test_a_straggler_among_namesakes_is_named(wakeline, tmp_path, second, named):
    program = Program()

    def main():
        for length in 100 * MS, second:
            yield from program.join(program.start("packer", iter([length])))

    program.start("jobs", main(), is_command=True)
    text = wakeline("why", program.play(tmp_path, 1100 * MS)).stdout
    assert text.startswith("1. packer (2 threads) ran")
    assert (f"packer ({A + 2}) alone accounts for 90%" in text) == ("alone" in text) == named


@pytest.mark.parametrize("step, is_healthy", [(MS, True), (fsync(8 * MS), False)])
def test_a_command_that_only_sleeps_may_be_keeping_a_pace(wakeline, tmp_path, step, is_healthy):
    program = Program()
    program.start("app", forever(100, step, 100, nap(20 * MS)), is_command=True)
    assert ("it looks healthy" in wakeline("why", program.play(tmp_path)).stdout) == is_healthy


@pytest.mark.parametrize("other, is_serial", [(nap(100 * MS), True), (100 * MS, False)])
def test_a_step_that_runs_alone_is_pointed_out(wakeline, tmp_path, other, is_serial):
    program = Program()
    program.start("app", forever(10 * MS), is_command=True)
    program.start("other", forever(10, other), pid=None)
    text = wakeline("why", program.play(tmp_path)).stdout
    assert text.startswith("1. app") and ("It ran alone" in text) == is_serial


def test_a_namesake_that_does_nearly_all_is_the_subject(wakeline, tmp_path):
    program = Program()

    def main():
        for length in 20 * MS, 980 * MS:
            yield from program.join(program.start("packer", iter([length])))

    program.start("jobs", main(), is_command=True)
    text = wakeline("why", program.play(tmp_path, 1100 * MS)).stdout
    assert text.startswith(f"1. packer ({A + 2}) ran for 980.")


@pytest.mark.parametrize("sleeper, leading", [("sleep", "disk"), ("installer", "sleep")])
def test_a_script_that_only_runs_sleep_times_the_recording(wakeline, tmp_path, sleeper, leading):
    program = Program()

    def main():
        yield from program.join(program.start(sleeper, iter([nap(990 * MS), 10])))

    program.start("sh", main(), is_command=True)
    program.start("logger", forever(MS, fsync(30 * MS)), pid=None)
    trace = program.play(tmp_path)
    assert first(wakeline, trace)["cause"] == leading
    assert "healthy" not in wakeline("why", trace).stdout
