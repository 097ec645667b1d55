"""Plain `why` on queues, work and sleep."""


import pytest
from findings_support import (
    callers_and_workers,
    causes,
    cells,
    findings,
    first,
    near,
    sampled,
    slow_server,
    with_and_without_stacks,
)
from programs import (
    MS,
    SECOND,
    Channel,
    Program,
    Sleep,
    forever,
    nap,
)
from recording import Recording
from scene import US, A, B, C
from tcp_scene import CLIENT, SERVER, Connection, TcpScene


@with_and_without_stacks
def test_queueing_is_told_from_service(wakeline, tmp_path, stacks):
    """Of eight callers, two are being served at any moment."""
    program = Program(stacks=stacks)
    callers_and_workers(program)
    rows = findings(wakeline, program.play(tmp_path))
    assert [cells(row, "cause", "on", "waiters", "blocking_ns") for row in rows] == [
        ("queue", "exec-*", "caller-*", near(6 * SECOND * US, 0.06)),
        ("work", "exec-*", "caller-*", near(2 * SECOND * US, 0.06)),
    ]


@with_and_without_stacks
def test_a_pool_with_a_worker_for_each_caller_has_no_queue(wakeline, tmp_path, stacks):
    program = Program(stacks=stacks)
    callers_and_workers(program, callers=3, workers=3, think=nap(30 * MS))
    assert causes(wakeline, program.play(tmp_path)) <= {"work"}


@with_and_without_stacks
def test_a_client_waits_for_its_servers_work(wakeline, tmp_path, stacks):
    program = Program(stacks=stacks)
    slow_server(program)
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "comm", "waiters") == ("work", "server", "client")
    assert row["blocking_ns"] == near(program.slept_in("await_reply"), 0.03)


def bounded_queue(program, producers=1):
    room, items = Channel(program, "await_room"), Channel(program, "next_item")
    room.items.extend([None] * 4)

    def producer():
        while True:
            yield from room.get()
            yield MS
            items.put()

    def consumer():
        while True:
            yield from items.get()
            yield 10 * MS
            room.put()

    for number in range(producers):
        program.start(f"producer-{number}", producer())
    program.start("consumer", consumer())


@with_and_without_stacks
@pytest.mark.parametrize("producers", [1, 4])
def test_producers_at_a_full_queue_wait_for_the_consumer(wakeline, tmp_path, stacks, producers):
    program = Program(stacks=stacks)
    bounded_queue(program, producers)
    row = first(wakeline, program.play(tmp_path))
    assert row["cause"] in ("work", "queue") and row["comm"] == "consumer"


@with_and_without_stacks
def test_a_busy_dispatcher_holds_its_idle_workers_at_no_lock_or_queue(wakeline, tmp_path, stacks):
    program = Program(stacks=stacks)
    jobs = Channel(program, "next_job")

    def dispatcher():
        while True:
            yield 10 * MS
            jobs.put()

    def worker():
        while True:
            yield from jobs.get()
            yield MS

    program.start("dispatcher", dispatcher())
    for number in range(4):
        program.start(f"worker-{number}", worker())
    rows = findings(wakeline, program.play(tmp_path))
    assert {cells(row, "cause", "comm") for row in rows} <= {("work", "dispatcher")}


def test_a_full_pipe_waits_for_its_readers_sleep(wakeline, tmp_path):
    program = Program()

    def reader():
        while True:
            yield nap(20 * MS, "throttle")
            program.rouse(A)

    program.start("writer", forever(100, Sleep("pipe_write __x64_sys_write | emit main")), None)
    program.start("reader", reader(), None)
    trace = program.play(tmp_path)
    row = first(wakeline, trace)
    assert cells(row, "cause", "comm", "in", "waiters") == ("sleep", "reader", "throttle", "writer")
    assert f"a full pipe, which reader ({B}) reads" in wakeline("why", trace).stdout
    assert row["blocking_ns"] == near(program.slept_in("emit"), 0.03)


def test_work_is_placed_by_its_samples(wakeline, tmp_path):
    program = Program()
    stacks = ["| compress main"] * 3 + ["| parse main"]
    program.start("app", sampled(program, *stacks), is_command=True)
    assert cells(first(wakeline, program.play(tmp_path)), "cause", "in") == ("work", "compress")


def test_a_server_that_waits_to_write_is_not_waiting_for_a_request(wakeline, tmp_path):
    class TcpRecording(TcpScene, Recording):
        pass

    scene, connection = TcpRecording({A: "server"}), Connection((40000, 80))
    scene.run(0, A)
    for start in range(100, 1000 * MS, 200 * MS):
        scene.emit(start, A, connection, SERVER, 1000)
        scene.sleep(start + 10, A, "S", "sk_stream_wait_memory __x64_sys_write | reply main")
        scene.arrive(start + 199 * MS, connection, SERVER, 0, wakes=A)
    text = " ".join(wakeline("why", scene.close(1000 * MS, tmp_path)).stdout.split())
    assert "for the network (127.0.0.1:40000)" in text and "slow to take the reply" in text


def broker_scene():
    """B is the server of A and C."""
    scene = TcpScene().start([A, C], [B])
    links = {A: Connection((40001, 6379)), C: Connection((40002, 6379))}

    def ask(time, client, *answered):
        scene.ask(time, client, links[client], wakes=B)
        for delay, other in enumerate(answered):
            scene.answer(time + 10 + delay, B, links[other], wakes=other)
        scene.sleep(time + 20, B)

    return scene, ask


def test_a_worker_that_awaits_jobs_at_a_broker_is_not_held_up(wakeline, tmp_path):
    scene, ask = broker_scene()
    for start in range(10, 3 * SECOND, 300 * MS):
        scene.sleep(start, C)
        ask(start + 100, A)
        scene.ring(start + 299 * MS, C)
        ask(start + 299 * MS + 100, C, C, A)
    assert findings(wakeline, scene.save(tmp_path)) == []


def test_a_client_that_awaits_its_jobs_result_at_a_broker_is(wakeline, tmp_path):
    scene, ask = broker_scene()
    for start in range(10, 3 * SECOND, 300 * MS):
        ask(start, C)
        ask(start + 100, A, A, C)
        scene.sleep(start + 200, C)
        ask(start + 300, A)
        scene.ring(start + 299 * MS, C)
        ask(start + 299 * MS + 100, C, C, A)
    row = first(wakeline, scene.save(tmp_path))
    assert cells(row, "cause", "comm", "waiters") == ("sleep", "C", "A")


def test_a_slow_reply_is_no_long_poll_though_another_client_asks_meanwhile(wakeline, tmp_path):
    scene = TcpScene().start([A, C], [B])
    link, other = Connection((40001, 80)), Connection((40002, 80))
    for start in range(10, 3 * SECOND, 300 * MS):
        scene.sleep(start, C)
        scene.ask(start, A, link, wakes=B)
        packet = scene.emit(start + 10, B, link, SERVER, 7, "lo")
        scene.sleep(start + 20, B)
        scene.ring(start + 298 * MS, C)
        scene.transmit(start + 298 * MS + 10, C, other, CLIENT, 30, wakes=B)
        scene.arrive(start + 299 * MS, link, CLIENT, 7, wakes=A, packet=packet, device="lo")
        scene.sleep(start + 299 * MS + 10, B)
    assert cells(first(wakeline, scene.save(tmp_path)), "cause", "waiters") == ("network", "A")


@pytest.mark.parametrize("has_backlog", [True, False])
def test_workers_that_never_lack_a_request_are_too_few(wakeline, tmp_path, has_backlog):
    """A is an event loop, so its requests queue in no wait of its own."""
    scene = TcpScene({A: "client", B: "worker", C: "worker"}).start([A, B, C])
    link = Connection((40001, 80))
    scene.ask(10, A, link)
    scene.sleep(20, B)
    scene.sleep(20, C)
    for turn in range(1, 41):
        time, worker = turn * 50 * MS, (B, C)[turn % 2]
        scene.ring(time, worker)
        scene.answer(time + 10, worker, link, wakes=A)
        if not has_backlog:
            scene.sleep(time + 20, worker)
        scene.ask(time + 30, A, link, wakes=None if has_backlog else worker)
        scene.sleep(time + 40, worker)
    line = wakeline("why", scene.save(tmp_path)).stdout.splitlines()[0]
    assert line.startswith("1. worker (2 ")
    assert ("for want of more than 2 workers" in line) == has_backlog


@pytest.mark.parametrize("has_backlog", [True, False])
def test_workers_behind_a_proxy_are_too_few(wakeline, tmp_path, has_backlog):
    """They answer through a Unix socket, and never have to wait at accept()."""
    proxy = C + 1
    scene = TcpScene({A: "client", B: "worker", C: "worker", proxy: "proxy"})
    scene.start([A, B, C], [proxy])
    link = Connection((40001, 80))
    scene.ask(10, A, link, wakes=proxy)
    for tid in B, C, proxy:
        scene.sleep(20, tid)
    for turn in range(1, 41):
        time, worker = turn * 50 * MS, (B, C)[turn % 2]
        scene.ring(time, worker)
        scene.wake_up(time + 10, proxy, by=worker)
        scene.answer(time + 20, proxy, link, wakes=A)
        scene.ask(time + 30, A, link)
        scene.sleep(time + 40, proxy)
        if not has_backlog:
            scene.sleep(time + 50, worker)
            scene.arrive(time + 60, Connection((40002, 81)), SERVER, 30, wakes=worker)
        scene.sleep(time + 70, worker)
    line = wakeline("why", scene.save(tmp_path)).stdout.splitlines()[0]
    assert line.startswith("1. worker (2 ")
    assert ("for want of more than 2 workers" in line) == has_backlog


@pytest.mark.parametrize(
    "cpus, is_spare_seen, too_few",
    [((1, 2), True, True), ((1, 2), False, False), ((1, 1), True, False)],
    ids=["a CPU idles", "a CPU is not recorded", "they share a CPU"],
)
def test_more_workers_need_a_cpu_to_run_on(wakeline, tmp_path, cpus, is_spare_seen, too_few):
    """Both compute all the time. So does another program, on the client's CPU."""
    scene = TcpScene({A: "client", B: "worker", C: "worker"})
    link, other = Connection((40001, 80)), 999
    if is_spare_seen:
        scene.switch(0, 3, other)
        scene.switch(1, 3, 0, "S")
    scene.switch(2, 0, A)
    scene.switch(2, cpus[0], B)
    scene.switch(3, cpus[1], C, "R")
    for turn in range(40):
        time, worker = 10 + turn * 50 * MS, (B, C)[turn % 2]
        scene.ask(time, A, link)
        scene.switch(time + 20, 0, other)
        if cpus[0] == cpus[1]:
            scene.switch(time + 30, 1, worker, "R")
        scene.answer(time + 49 * MS, worker, link, wakes=A)
    text = wakeline("why", scene.save(tmp_path, cpus=4)).stdout
    assert "worker (2 processes) ran for" in text and ("for want of" in text) == too_few
