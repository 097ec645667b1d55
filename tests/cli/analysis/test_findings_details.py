"""Plain `why` where work is not what it seems: spinning, and event loops that pass jobs on."""

import pytest
from findings_support import causes, contend
from programs import MS, POLL, Lock, Program, nap
from scene import A


@pytest.mark.parametrize(
    "stack, samples, percent",
    [
        ("| pthread_spin_lock update main", 6, 60),
        ("do_sched_yield __x64_sys_sched_yield | update main", 9, 90),
        ("| pthread_spin_lock update main", 1, None),
        ("_raw_spin_lock __x64_sys_write | update main", 9, None),
        ("| update with_spinlock main", 9, None),
    ],
)
def test_spinning_is_not_called_work(wakeline, tmp_path, stack, samples, percent):
    program = Program()

    def main():
        for number in range(90):
            program.cpu_sample(program.now, A, stack if number % 10 < samples else "| update main")
            yield 10 * MS

    program.start("app", main(), is_command=True)
    text = " ".join(wakeline("why", program.play(tmp_path)).stdout.split())
    assert ("its own work" in text) == ("probably spinning" not in text) == (percent is None)
    assert percent is None or f"{percent}% of that was probably spinning" in text


@pytest.mark.parametrize(
    "pid, function, is_lock", [(A, "run_loop", False), (A, "take_lock", True), (None, "rest", True)]
)
def test_threads_that_end_each_others_polls(wakeline, tmp_path, pid, function, is_lock):
    program = Program()
    contend(program, Lock(program, "turn", stack=f"{POLL} | {function}"), nap(3 * MS), pid=pid)
    assert ("lock" in causes(wakeline, program.play(tmp_path))) == is_lock
