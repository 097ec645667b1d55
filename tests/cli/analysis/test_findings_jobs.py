"""`why` on a trace that is long enough to be cut among workers."""

import pytest
from findings_support import callers_and_workers, cells, contend, near
from programs import MS, POLL, SECOND, Channel, Lock, Program, Sleep, forever, fsync, nap
from scene import US, A, B

LENGTH = 2 * SECOND


@pytest.fixture(scope="module", name="recorded")
def record_many_bottlenecks(tmp_path_factory):
    """About 70,000 runs, where a stretch of the sweep has 33,000."""
    program = Program(seed=1)
    contend(program, Lock(program, "cache_lock"), nap(50, "fetch"), outside=20)
    callers_and_workers(program)
    program.start("writer", forever(100, fsync(5 * MS)), B)
    return program, program.play(tmp_path_factory.mktemp("long"), LENGTH)


@pytest.mark.parametrize(
    "options", [("--all",), ("--by", "thread"), ("--thread", A), ("--thread", A, "--segments")]
)
def test_any_number_of_jobs_gives_the_same_bytes(wakeline, recorded, options):
    _, trace = recorded
    results = [wakeline("why", trace, *options, "--top", 0, "--jobs", jobs) for jobs in (1, 2, 7)]
    assert results[0].stdout and len({(each.stdout, each.stderr) for each in results}) == 1


def test_the_cuts_lose_no_wait_and_count_none_twice(wakeline, recorded):
    program, trace = recorded
    rows = {row["cause"]: row for row in wakeline.csv("why", trace, "--top", 0)}
    assert rows["lock"]["blocking_ns"] == near(program.slept_in("pthread_mutex_lock"), 0.001)
    assert cells(rows["lock"], "on", "most_waiters") == ("cache_lock", 3)
    assert rows["lock"]["elapsed_ns"] == near(LENGTH * US, 0.001)
    # The fsync that the trace's end cuts off is not seen to be the disk's.
    assert rows["disk"]["blocking_ns"] == pytest.approx(program.slept_in("commit"), abs=6 * MS * US)


def test_the_pieces_of_a_long_path_add_up(wakeline, recorded):
    _, trace = recorded
    segments = wakeline.csv("why", trace, "--thread", A, "--segments", "--top", 0)
    rows = wakeline.csv("why", trace, "--thread", A, "--top", 0)
    assert len(segments) > 3 * 4096
    assert sum(row["time_ns"] for row in rows) == segments[-1]["end_ns"] - segments[0]["start_ns"]


@pytest.mark.parametrize("forks_after", [149 * MS, 150 * MS + 250])
def test_a_wait_from_before_its_wakers_fork_is_the_parents(wakeline, tmp_path, forks_after):
    """The client times out every 50 ms. At the later fork it is awake, and so waits for nobody."""
    program = Program()
    requests, answered = Channel(program, "next_request"), set()

    def client():
        yield MS
        requests.put(A)
        while not answered:
            yield Sleep(f"{POLL} | await_reply main", timeout=50 * MS)
            yield 100

    def handler():
        yield 120 * MS
        answered.add(A)
        program.rouse(A)
        yield 100

    def server():
        yield from requests.get()
        yield forks_after
        program.start("handler", handler())
        yield from requests.get()

    program.start("client", client(), pid=None)
    program.start("server", server(), pid=None)
    rows = wakeline.csv("why", "--all", "--by", "thread", program.play(tmp_path, 300 * MS))
    blocking = {row["comm"]: row["blocking_ns"] for row in rows if row["state"] == "running"}
    assert blocking["server"] == near(forks_after * US, 0.01)
    assert blocking["handler"] == near(120 * MS * US, 0.01)
