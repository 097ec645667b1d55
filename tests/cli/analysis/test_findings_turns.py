"""Plain `why` on threads that take turns, though no lock holds them up."""

import random

import pytest
from findings_support import causes, cells, findings, first, near, with_and_without_stacks
from programs import FUTEX, MS, POLL, READ, WAIT_BITSET, Channel, Lock, Program, Sleep, forever, nap

LOCKS = {
    "mutex": {},
    "semaphore": dict(futex=(WAIT_BITSET, 0), stack=f"{FUTEX} | sem_wait"),
    "flock": dict(stack="locks_lock_inode_wait __x64_sys_flock |"),
}
ACCEPT = "unix_accept __x64_sys_accept4 |"
each_lock = pytest.mark.parametrize("kind", LOCKS)


def start_pool(program, kind, pace, call=f"{READ} |", job=(2 * MS,), while_locked=lambda: ()):
    lock, jobs = Lock(program, "turn", **LOCKS[kind]), Channel(program, "next_job", call)

    def take():
        yield from jobs.get()
        yield from while_locked()

    def worker():
        while True:
            yield 100
            if lock.held:
                lock.waiters.append(program.current)
                yield Sleep(f"{lock.stack} take_turn main", lock.arguments)
            lock.held = True
            yield from take()
            lock.held = bool(lock.waiters)
            if lock.waiters:
                program.rouse(lock.waiters.popleft())
            yield from job

    def feeder():
        while True:
            yield pace
            jobs.put()

    for _ in range(4):
        program.start("worker", worker())
    program.start("feeder", feeder(), pid=None)


@each_lock
@pytest.mark.parametrize("call", [f"{READ} |", ACCEPT], ids=["read", "accept"])
@pytest.mark.parametrize("period", [30 * MS, 400 * MS])
def test_an_idle_pool_is_healthy(wakeline, tmp_path, kind, call, period):
    program = Program()
    start_pool(program, kind, nap(period), call)
    assert findings(wakeline, program.play(tmp_path)) == []


@each_lock
def test_a_starved_pool_waits_for_its_feeder(wakeline, tmp_path, kind):
    program = Program()
    start_pool(program, kind, 30 * MS)
    rows = findings(wakeline, program.play(tmp_path))
    assert [cells(row, "cause", "comm") for row in rows] == [("work", "feeder")]


@each_lock
def test_work_under_that_lock_is_contention(wakeline, tmp_path, kind):
    program = Program()
    start_pool(program, kind, nap(10 * MS), while_locked=lambda: [20 * MS])
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "waiters") == ("lock", "worker")
    assert row["blocking_ns"] == near(program.slept_in("take_turn"), 0.1)


@each_lock
def test_a_holder_that_reads_the_reply_to_its_own_request_is_no_idler(wakeline, tmp_path, kind):
    program = Program()
    requests, replies = (Channel(program, name, f"{READ} |") for name in ("request", "reply"))

    def ask():
        requests.put()
        yield from replies.get()

    def backend():
        while True:
            yield from requests.get()
            yield nap(20 * MS)
            replies.put()

    start_pool(program, kind, nap(5 * MS), while_locked=ask)
    program.start("backend", backend(), pid=None)
    assert cells(first(wakeline, program.play(tmp_path)), "cause", "waiters") == ("lock", "worker")


@pytest.mark.parametrize("kind", ["mutex", "flock"])
def test_a_worker_that_hangs_with_the_turn_is_found(wakeline, tmp_path, kind):
    program = Program()

    def hang():
        return [Sleep(f"{FUTEX} | stuck main")] if program.now > 300 * MS else []

    start_pool(program, kind, nap(20 * MS), while_locked=hang)
    assert cells(first(wakeline, program.play(tmp_path)), "cause", "open") == ("lock", "true")


def first_line(wakeline, program, folder):
    return wakeline("why", program.play(folder)).stdout.splitlines()[0]


@pytest.mark.parametrize("count", [2, 4])
def test_namesakes_that_pass_work_round_are_not_said_to_be_at_a_lock(wakeline, tmp_path, count):
    program = Program(stacks=False, snapshot=False)
    inboxes = [Channel(program, f"inbox{number}") for number in range(count)]
    inboxes[0].put()

    def player(number):
        while True:
            yield from inboxes[number].get()
            yield 5 * MS
            inboxes[number - 1].put()

    for number in range(count):
        program.start("app", player(number))
    assert "at a lock, or at work that is passed on" in first_line(wakeline, program, tmp_path)


def test_namesakes_that_come_in_any_order_are(wakeline, tmp_path):
    program, chance = Program(stacks=False, snapshot=False), random.Random(1)
    lock = Lock(program, "table_lock")

    def worker():
        while True:
            yield chance.randint(100, 10 * MS)
            yield from lock.hold("update", 3 * MS)

    for _ in range(4):
        program.start("app", worker())
    assert "probably for a lock" in first_line(wakeline, program, tmp_path)


@pytest.mark.parametrize("count", [3, 4, 6])
def test_namesakes_in_a_pipeline_are_at_no_lock(wakeline, tmp_path, count):
    program, chance = Program(stacks=False, snapshot=False), random.Random(1)
    items = [Channel(program, f"item{number}") for number in range(count)]
    room = [Channel(program, f"room{number}") for number in range(count)]

    def stage(number):
        while True:
            if number:
                room[number].put()
                yield from items[number].get()
            yield chance.randint(100, 10 * MS)
            if number + 1 < count:
                yield from room[number + 1].get()
                items[number + 1].put()

    for number in range(count):
        program.start("app", stage(number))
    assert causes(wakeline, program.play(tmp_path)) == {"work"}


class Socket(Channel):
    def signal(self):
        program = self.program
        if self.waiters:
            tid = self.waiters.popleft()
            program.end_sleep(tid)
            program.send(program.now, program.current, packet=tid)
            program.deliver(program.now, tid, packet=tid)
            program.plan(1, tid)


@with_and_without_stacks
@pytest.mark.parametrize("wakes_all", [True, False], ids=["herd", "queue"])
def test_a_holder_that_idles_in_its_transaction_holds_the_others_up(
    wakeline, tmp_path, stacks, wakes_all
):
    program, waiters, holders = Program(stacks=stacks, snapshot=stacks), [], []

    def backend(requests, replies):
        while True:
            yield from requests.get()
            while holders and holders != [program.current]:
                waiters.append(program.current)
                yield Sleep(f"{POLL} | await_row main")
            holders[:] = [program.current]
            yield 100
            replies.put()
            yield from requests.get()
            holders[:] = [] if wakes_all else waiters[:1]
            for _ in range(len(waiters) if wakes_all else len(holders)):
                program.rouse(waiters.pop(0))
            yield 100
            replies.put()

    def client(requests, replies):
        for pause in forever(100, nap(25 * MS)):
            yield pause
            requests.put()
            yield from replies.get()

    for number in range(5):
        ends = [Socket(program, f"{end}{number}", f"{READ} |") for end in ("request", "reply")]
        program.start("backend", backend(*ends), pid=None)
        program.start("client", client(*ends), pid=None)
    row = first(wakeline, program.play(tmp_path, 4000 * MS))
    assert cells(row, "cause", "waiters") == ("lock", "backend")
    assert row["blocking_ns"] == near(program.slept_in("await_row"), 0.1)


def test_idle_processes_that_answer_after_their_turn_are_healthy(wakeline, tmp_path):
    program = Program(stacks=False, snapshot=False)
    lock, jobs, answers = Lock(program, "turn"), Channel(program, "job"), Channel(program, "answer")

    def worker():
        while True:
            if lock.held:
                lock.waiters.append(program.current)
                yield Sleep()
            lock.held = True
            yield from jobs.get()
            lock.held = bool(lock.waiters)
            if lock.waiters:
                program.rouse(lock.waiters.popleft())
            yield 200
            answers.put()

    def client():
        while True:
            yield nap(30 * MS)
            jobs.put()
            yield from answers.get()

    for _ in range(4):
        program.start("worker", worker(), pid=None)
    program.start("client", client(), pid=None)
    assert findings(wakeline, program.play(tmp_path)) == []
