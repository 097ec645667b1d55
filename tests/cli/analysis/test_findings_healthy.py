"""Plain `why` on healthy programs that resemble those with a bottleneck."""


import pytest
from findings_support import (
    HEALTHY,
    call_and_reply,
    causes,
    cells,
    findings,
    heartbeat,
    near,
    with_and_without_stacks,
)
from programs import (
    FUTEX,
    MS,
    READ,
    WAIT,
    WAIT_BITSET,
    Channel,
    Program,
    Sleep,
    forever,
    nap,
)
from scene import US


@with_and_without_stacks
@pytest.mark.parametrize("build", HEALTHY)
def test_a_healthy_program_has_no_finding(wakeline, tmp_path, build, stacks):
    program = Program(stacks=stacks)
    build(program)
    assert findings(wakeline, program.play(tmp_path)) == []


def test_all_shows_the_waiting_for_work(wakeline, tmp_path):
    program = Program()
    heartbeat(program)
    rows = findings(wakeline, program.play(tmp_path), "--all")
    assert sum(row["blocking_ns"] for row in rows) == near(sum(program.slept.values()) * US)


def test_an_idle_thread_whose_counter_stands_at_a_mutexs_value(wakeline, tmp_path):
    """Some condition variables are a counter, which timeouts do not change."""
    program = Program()
    arguments = (program.variable("work_ready"), WAIT_BITSET, 2)
    sleep = Sleep(f"{FUTEX} | condvar_wait_timeout next_job main", arguments, 100 * MS)
    program.start("flusher", forever(20, sleep))
    assert findings(wakeline, program.play(tmp_path)) == []


@with_and_without_stacks
@pytest.mark.parametrize("parties", [2, 4])
def test_a_barrier_is_no_lock(wakeline, tmp_path, stacks, parties):
    program, arrived = Program(stacks=stacks), []

    def worker(number):
        for turn in range(1000):
            yield 9 * MS if turn % parties == number else 3 * MS
            if len(arrived) < parties - 1:
                arrived.append(program.current)
                arguments = (program.variable("barrier"), WAIT, parties * turn)
                yield Sleep(f"{FUTEX} | pthread_barrier_wait solve main", arguments)
            else:
                while arrived:
                    program.rouse(arrived.pop())

    for number in range(parties):
        program.start(f"solver-{number}", worker(number))
    rows = findings(wakeline, program.play(tmp_path))
    if parties == 2 and not stacks:  # Two at a barrier and two at a lock wake each other alike.
        assert rows[0]["cause"] == "work" or rows[0]["evidence"] == "inferred"
    else:
        assert [cells(row, "cause", "comm") for row in rows] == [("work", "solver-*")]


@with_and_without_stacks
@pytest.mark.parametrize("couples", [1, 3])
def test_namesakes_at_the_ends_of_pipes_share_no_lock(wakeline, tmp_path, stacks, couples):
    program = Program(stacks=stacks)
    for _ in range(couples):
        call_and_reply(program, ("piper", "piper"), READ, 2 * MS, 2 * MS)
    assert causes(wakeline, program.play(tmp_path)) == {"work"}


@pytest.mark.parametrize(
    "pause, service, is_healthy",
    [(90 * MS, 10 * MS, True), (20 * MS, 10 * MS, False), (1400 * MS, 150 * MS, False)],
    ids=["easy", "hurried", "slow"],
)
def test_paced_clients_of_a_quick_server_are_not_held_up(
    wakeline, tmp_path, pause, service, is_healthy
):
    program = Program()
    requests = Channel(program, "next_request", f"{READ} |")

    def client(number):
        replies = Channel(program, "await_reply", f"{READ} |")
        yield nap(1 + number * (pause + service) // 3)
        while True:
            requests.put(replies)
            yield from replies.get()
            yield nap(pause)

    def server():
        while True:
            replies = yield from requests.get()
            yield service
            replies.put()

    program.start("server", server(), pid=None)
    for number in range(3):
        program.start("client", client(number), pid=None)
    rows = findings(wakeline, program.play(tmp_path, 6000 * MS))
    assert [row["comm"] for row in rows[:1]] == ([] if is_healthy else ["server"])
