"""why --what-if and --gains. Expected lengths are arithmetic on the programs below."""

import re

import pytest
from machine import FIRST_TID, MS, Compute, Fork, Machine, Pipe, Semaphore, Sleep
from programs import POLL, Program
from programs import Sleep as Pause
from recording import Recording
from scene import US, A, B, C, Scene
from simulator import simulate
from tcp_scene import CLIENT, Connection, TcpScene


def compute(milliseconds):
    yield Compute(milliseconds * MS)


def record(wakeline, program, cpus=4, **options):
    machine = Machine(cpus)
    machine.run("main", program(machine))
    return machine.script.write(wakeline.folder / "perf.data", **options)


def what_if(wakeline, trace, *changes, thread="main"):
    options = [f"--what-if={change}" for change in changes]
    (row,) = wakeline.csv("why", trace, "--thread", thread, *options)
    return row


def about(milliseconds):
    return pytest.approx(milliseconds * MS, abs=MS)


def build(machine):
    """10 ms, then 100 and 80 side by side, then 20."""
    yield Compute(10 * MS)
    yield Fork("long", compute(100))
    yield Fork("near", compute(80))
    yield from machine.reap()
    yield from machine.reap()
    yield Compute(20 * MS)


def test_gain_ends_where_the_next_path_takes_over(wakeline):
    row = what_if(wakeline, record(wakeline, build), "long=50%")
    assert (row["old_ns"], row["new_ns"], row["gain_ns"]) == (about(130), about(110), about(20))
    assert row["low_ns"] < row["new_ns"] < row["high_ns"] < 115 * MS
    assert (row["next_comm"], row["next_cause"], row["refusal"]) == ("near", "work", None)


@pytest.mark.parametrize(
    "changes, length",
    [
        (["near=50%"], 130),
        (["near=200%"], 190),
        (["long,near=0%"], 30),
        (["long=50%", "near=50%"], 80),
        (["long=50%", "lo*=400%"], 230),
        (["cause:work=50%"], 65),
        (["cause:disk=0%"], 130),
    ],
)
def test_changes(wakeline, changes, length):
    assert what_if(wakeline, record(wakeline, build), *changes)["new_ns"] == about(length)


def test_one_cpu_is_shared(wakeline):
    trace = record(wakeline, build, cpus=1)
    assert what_if(wakeline, trace, "near=50%")["new_ns"] == about(170)
    assert what_if(wakeline, trace, "cause:cpu=0%")["new_ns"] == about(130)


def test_child_that_was_never_waited_for_is_still_needed(wakeline):
    def main(machine):
        helper = yield Fork("helper", compute(60), True)
        yield Compute(100 * MS)
        yield from machine.join(helper)

    row = what_if(wakeline, record(wakeline, main), "main=10%")
    assert row["new_ns"] == about(60)
    assert row["low_ns"] < 11 * MS  # the trace does not show the join


def test_free_slot_takes_the_next_job(wakeline):
    def main(machine):
        yield Fork("long", compute(100))
        for _ in range(6):
            yield Fork("short", compute(20))
            yield from machine.reap()
        yield from machine.reap()

    # The six take turns in one slot until the other is free at 20 ms.
    assert what_if(wakeline, record(wakeline, main), "long=20%")["new_ns"] == about(80)


def test_idle_worker_takes_the_next_job(wakeline):
    def main(machine):
        queues = [Pipe(machine, 99), Pipe(machine, 99)]

        def worker(queue):
            while (yield from queue.get()):
                yield Compute(5 * MS)

        workers = []
        for i, queue in enumerate(queues):
            workers.append((yield Fork(f"worker-{i}", worker(queue), True)))
        for _ in range(20):  # as in a pool that wakes whichever worker went idle last
            yield Compute(10 * MS)
            yield from queues[0].put(True)
        yield Compute(10 * MS)
        for queue, thread in zip(queues, workers):
            yield from queue.put(False)
            yield from machine.join(thread)

    row = what_if(wakeline, record(wakeline, main), "main=0%")
    assert row["new_ns"] == about(50)
    assert row["high_ns"] >= 100 * MS


def test_lock_is_as_fast_as_its_holders(wakeline):
    def main(machine):
        lock = Semaphore(machine, 1)

        def worker():
            for i in range(20):
                yield Compute(MS)
                yield from lock.take()
                yield Sleep((3 + i % 3) * MS + i // 19 * MS)
                yield from lock.give()

        threads = []
        for i in range(3):
            threads.append((yield Fork(f"worker-{i}", worker(), True)))
        for thread in threads:
            yield from machine.join(thread)

    trace = record(wakeline, main)
    assert what_if(wakeline, trace, "worker-*=0%")["new_ns"] == about(240)
    assert what_if(wakeline, trace, "cause:sleep=50%")["new_ns"] == about(121)


@pytest.mark.parametrize("periodic, length", [(True, 200), (False, 160)])
def test_periodic_timer_does_not_get_shorter(wakeline, periodic, length):
    def main(machine):
        start = machine.now
        for i in range(20):
            yield Compute((3 + i % 2 * 2) * MS + i * 9000 - 85500)
            yield Sleep(until=start + (i + 1) * 10 * MS) if periodic else Sleep(6 * MS)

    row = what_if(wakeline, record(wakeline, main), "main=50%")
    assert row["old_ns"] == about(200)
    assert row["new_ns"] == pytest.approx(length * MS, abs=2 * MS)


def test_range_allows_for_an_outsider_being_ready_sooner(wakeline):
    def main(machine):
        requests, replies = Pipe(machine, 1), Pipe(machine, 1)

        def helper():
            yield Sleep(90 * MS)
            yield from requests.get()
            yield from replies.put(None)

        def client():
            yield Compute(100 * MS)
            yield from requests.put(None)
            yield from replies.get()

        yield Fork("daemon", helper())
        yield Fork("client", client())
        yield Sleep(200 * MS)

    row = what_if(wakeline, record(wakeline, main), "client=50%", thread="client")
    assert row["low_ns"] < 50 * MS < 90 * MS < row["high_ns"]


def test_daemon_that_is_only_nudged_holds_nobody_back(wakeline):
    def main(machine):
        nudges = Semaphore(machine)

        def daemon():
            for _ in range(9):
                yield Sleep(19 * MS)
            while True:
                yield from nudges.take()

        def job():
            yield Compute(180 * MS)
            for _ in range(10):
                yield Compute(2 * MS)
                yield from nudges.give()

        yield Fork("daemon", daemon())
        yield Fork("job", job())
        yield Sleep(300 * MS)

    row = what_if(wakeline, record(wakeline, main), "job=50%", thread="job")
    assert (row["new_ns"], row["next_comm"]) == (about(100), "job")


def test_gains_and_slack(wakeline):
    rows = wakeline.csv("why", record(wakeline, build), "--thread", "main", "--gains")
    assert list(rows[0]) == ["comm", "cause", "time_ns", "gain_ns", "slack_ns"]
    assert [tuple(row.values()) for row in rows] == [
        ("long", "work", about(100), about(20), 0),
        ("main", "work", about(30), about(15), 0),
        ("near", "work", about(80), 0, about(20)),
    ]


def test_words(wakeline):
    trace = record(wakeline, build)
    text = wakeline("why", trace, "--thread", "main", "--what-if", "long=50%").stdout
    assert "would take 110.0 ms instead of 130.0 ms, a gain of 20.0 ms (15%)" in text
    assert "The bottleneck would then be running near, with 73% of the path." in text
    # near's 80 ms replace long's 100, beside main's 30.
    assert [line.split() for line in text.splitlines() if line.endswith("%")] == [
        ["near", "work", "0.0%", "72.7%"],
        ["main", "work", "23.1%", "27.3%"],
        ["long", "work", "76.9%", "0.0%"],
    ]
    assert "share 4 CPUs" in text
    assert "running long" in wakeline("why", trace, "--thread", "main", "--gains").stdout


def test_saved_graph_gives_the_same(wakeline):
    trace = record(wakeline, build)
    wakeline("graph", trace, "--save", "saved.graph")
    assert what_if(wakeline, "saved.graph", "long=50%") == what_if(wakeline, trace, "long=50%")


def timed_run(machine):
    def worker(end):
        while machine.now < end:
            yield Compute(MS)

    thread = yield Fork("worker", worker(machine.now + 100 * MS), True)
    yield Sleep(100 * MS)
    yield from machine.join(thread)


def polling(machine):
    thread = yield Fork("worker", compute(100), True)
    while not thread.ended:
        yield Sleep(3 * MS)


def spinning(machine):
    thread = yield Fork("worker", compute(100), True)
    while not thread.ended:
        yield Compute(MS // 50)


@pytest.mark.parametrize(
    "program, refusal",
    [(timed_run, "fixed-length"), (polling, "unexplained"), (spinning, "spinning")],
)
def test_refusals(wakeline, program, refusal):
    trace = record(wakeline, program)
    row = what_if(wakeline, trace, "worker=50%")
    assert (row["refusal"], row["new_ns"], row["low_ns"]) == (refusal, None, None)
    text = wakeline("why", trace, "--thread", "main", "--what-if", "worker=50%").stdout
    assert text.startswith("There is no estimate: ")
    rows = wakeline.csv("why", trace, "--thread", "main", "--gains")
    assert [row["gain_ns"] for row in rows if row["comm"] == "worker"] == [None]


def record_command(wakeline, arguments, program):
    machine = Machine(4, time_slice=100 * MS)

    def command():
        machine.script.exec(machine.stamp(), machine.cpu, "main")
        yield from program(machine)

    machine.script.existing.append((FIRST_TID + 1, FIRST_TID + 1, "perf-exec"))
    machine.run("perf-exec", command())
    words = ("perf", "record", "-D", "10", "--", "main", *arguments.split())
    return machine.script.write(wakeline.folder / "perf.data", command=words)


def ten_seconds(machine):
    yield Fork("worker", compute(10_200))
    yield from machine.reap()


@pytest.mark.parametrize(
    "arguments",
    ["-c 6 -T 10", "-t4 -d10s -c9", "--runtime=10 -t 60", "-duration 0.17m", "for 10s", "-t10S"],
)
def test_command_that_takes_what_its_arguments_state_is_refused(wakeline, arguments):
    trace = record_command(wakeline, arguments, ten_seconds)
    wakeline("graph", trace, "--save", "saved.graph")
    for source in (trace, "saved.graph"):
        assert what_if(wakeline, source, "worker=50%")["refusal"] == "fixed-length"
    assert "half as long" not in wakeline("why", trace).stdout
    assert "--what-if" not in wakeline("why", trace, "--gains").stdout


@pytest.mark.parametrize("arguments", ["-j10", "-c 10 10", "-T 5", "--timeout 60", "-d 10m -t10k"])
def test_other_arguments_leave_an_estimate_for_the_same_work(wakeline, arguments):
    trace = record_command(wakeline, arguments, ten_seconds)
    assert what_if(wakeline, trace, "worker=50%")["new_ns"] == about(5100)
    for options in ([], ["--what-if", "worker=50%"], ["--gains"]):
        text = " ".join(wakeline("why", trace, *options).stdout.split())
        assert "would take 5.10 s" in text
        assert ("A run of fixed length would not" if options else "the same work would") in text


def test_the_best_gain_is_not_called_the_most_of_all_if_others_are_refused(wakeline, recorded):
    options = "why", recorded / "plants/redis-c.data", "--gains"
    assert {row["gain_ns"] is None for row in wakeline.csv(*options)} == {True, False}
    assert wakeline(*options).stdout.startswith("Some parts have no estimate. Of the others,")


def test_first_finding_has_no_gain_from_a_shorter_deadline(wakeline):
    def main(machine):
        def worker():
            for i in range(100):
                yield Compute((1 + i % 3) * MS)
                yield Sleep(8 * MS)

        thread = yield Fork("worker", worker(), True)
        yield Sleep(990 * MS)
        yield from machine.join(thread)

    text = wakeline("why", record_command(wakeline, "", main)).stdout
    assert text.startswith("1. ")
    assert "half as long" not in text


@pytest.mark.parametrize(
    "stack, refusal",
    [
        ("| pthread_spin_lock main", "spinning"),
        ("do_sched_yield __x64_sys_sched_yield | wait main", "spinning"),
        ("_raw_spin_lock vfs_read | read main", None),
        ("| compute with_spin_lock_held main", None),
    ],
)
def test_samples_show_spinning(wakeline, stack, refusal):
    scene = Recording({A: "main"})
    scene.run(0, A)
    for time in range(5000, 200_000, 10_000):
        scene.cpu_sample(time, A, stack if time > 100_000 else "| compute main")
    scene.sleep(200_000, A)
    row = what_if(wakeline, scene.close(200_001, wakeline.folder), "main=50%")
    assert row["refusal"] == refusal


def test_losses_on_the_path_are_refused(wakeline):
    machine = Machine(4)
    machine.run("main", build(machine))
    events = machine.script.events
    exit = next(e for e in events if e.name == "EXIT" and machine.script.comm(e.tid) == "long")
    gone = [e for e in events if e.cpu == exit.cpu and abs(e.time - exit.time) < MS]
    events[:] = [e for e in events if e not in gone]
    machine.script.lost(exit.time + 2 * MS, exit.cpu, len(gone))
    events.sort(key=lambda event: event.time)
    trace = machine.script.write(wakeline.folder / "perf.data")
    assert what_if(wakeline, trace, "long=50%")["refusal"] == "losses"


def test_spans(wakeline):
    def main(machine):
        requests, replies = Pipe(machine, 1), Pipe(machine, 1)

        def server():
            while time := (yield from requests.get()):
                yield Compute(time * MS)
                yield from replies.put(None)

        yield Fork("server", server())
        for i in range(50):
            yield Sleep(MS)
            machine.script.tracepoint(machine.stamp(), machine.cpu, "sys_enter", id=0)
            yield Compute(2 * MS)
            yield from requests.put(40 if i == 7 else 10)
            yield from replies.get()
            machine.script.tracepoint(machine.stamp(), machine.cpu, "sys_exit", id=0, ret=0)
        yield from requests.put(0)

    trace = record(wakeline, main)
    span = ["--rule", "span call: sys_enter(common_pid=(.*)).match(sys_exit(common_pid=\\1))"]
    span += ["--span", "call"]
    rows = wakeline.csv("why", trace, *span, "--what-if", "server=50%")
    assert [(row["percentile"], row["old_ns"], row["new_ns"]) for row in rows] == [
        (50, about(12), about(7)),
        (99, about(42), about(22)),
    ]
    best = wakeline.csv("why", trace, *span, "--gains")[0]
    assert (best["comm"], best["gain_ns"], best["p99_gain_ns"]) == ("server", about(5), about(20))


def test_tcp_requests(wakeline):
    scene = TcpScene().start([A], [B])
    connection = Connection((40000, 80))
    for i in range(20):
        start = 1000 + i * 10_000
        scene.ask(start, A, connection, wakes=B)
        end = start + (8000 if i == 7 else 2000)
        scene.answer(end, B, connection, wakes=A)
        scene.sleep(end, B)
    rows = wakeline.csv("why", scene.save(wakeline.folder), "--span=tcp:80", "--what-if=B=25%")
    assert [(round(row["old_ns"] / US), round(row["new_ns"] / US)) for row in rows] == [
        (2000, 500),
        (8000, 2000),
    ]


@pytest.mark.parametrize("percent, length", [(0, 200), (200, 10_200)])
def test_requests_queueing_is_scaled(wakeline, percent, length):
    scene = TcpScene().start([A, C], [B])
    own, other = Connection((40000, 80)), Connection((40001, 81))
    scene.ask(100, C, other, wakes=B)
    scene.ask(200, A, own)
    scene.answer(5200, B, other, wakes=C)
    scene.answer(5400, B, own, wakes=A)
    scene.sleep(5400, B)
    # This one met no queue, and must not be made to.
    scene.ask(5500, A, own, wakes=B)
    scene.answer(5600, B, own, wakes=A)
    change = f"--what-if=cause:queue={percent}%"
    row = wakeline.csv("why", scene.save(wakeline.folder), "--span=tcp:80", change)[1]
    assert (round(row["old_ns"] / US), round(row["new_ns"] / US)) == (5200, length)


@pytest.mark.parametrize("end", [150, 250, 350])
def test_a_wait_with_timeouts_that_the_window_cuts_is_no_sleep(wakeline, end):
    """Every 100 ms, a client wakes from its wait for a reply that takes 400."""
    program = Program()
    await_reply = f"{POLL} | await_reply main"

    def client():
        while True:
            yield 10
            program.rouse(B)
            for _ in range(3):
                yield Pause(await_reply, timeout=100_000)
                yield 10
            yield Pause(await_reply)

    def server():
        while True:
            yield Pause(f"{POLL} | await_request main")
            yield 400_000
            program.rouse(A)

    program.start("client", client(), None)
    program.start("server", server(), None)
    trace, window = program.play(wakeline.folder), f"--time-limit=+410ms:+{410 + end}ms"
    rows = [
        wakeline.csv("why", trace, "-t", A, window, "--what-if", change)[0]
        for change in ("cause:sleep=50%", "server=50%")
    ]
    assert [row["new_ns"] for row in rows] == [about(end), about(end / 2)]


def test_event_loops_queueing_is_refused(wakeline):
    scene = TcpScene().start([A], [B])
    first, second = Connection((40000, 80)), Connection((40001, 80))
    scene.transmit(100, A, first, CLIENT, 30, wakes=B)
    scene.ask(200, A, second)
    scene.answer(5200, B, first, wakes=A)
    scene.answer(5400, B, second, wakes=None)
    trace = scene.save(wakeline.folder)
    rows = wakeline.csv("why", trace, "--span=tcp:80", "--what-if=cause:queue=0%")
    assert [row["refusal"] for row in rows] == ["unexplained"] * 2


@pytest.mark.parametrize("change", ["cause:cpu=0%", "B=0%"])
def test_thread_that_is_pinned_after_its_start_has_one_cpu(wakeline, change):
    """It runs for 20 ms alone, and then for 100 ms in turns with B."""
    scene = Scene()
    scene.waking(0, 0, A, 0)
    scene.run(0, A, cpu=0)
    scene.switch(20_000, 0, 0, "R")
    for turn in range(200):
        scene.switch(20_000 + turn * 1000, 1, A if turn % 2 else B, "R")
    scene.switch(220_000, 1, 0, "S")
    row = what_if(wakeline, scene.save(wakeline.folder), change, thread="A")
    assert (row["old_ns"], row["new_ns"]) == (about(220), pytest.approx(120 * MS, rel=0.02))


@pytest.mark.parametrize(
    "options, status, message",
    [
        (["--what-if", "long"], 2, "as in cc1=50%"),
        (["--what-if", ""], 2, "as in cc1=50%"),
        (["--what-if", ",=5%"], 2, "as in cc1=50%"),
        (["--what-if", "long=-5%"], 2, "from 0% to 10000%"),
        (["--what-if", "long=0.5"], 2, "from 0% to 10000%"),
        (["--what-if", "cause:dusk=5%"], 2, "'dusk' is no cause"),
        (["--what-if", "long,nobody=5%"], 1, "no task matches 'nobody'"),
        (["--what-if", "disk=0%"], 1, "write cause:disk"),
        (["--what-if", "long=5%,main=5%"], 2, "once for each change"),
        (["--what-if", "long=5%", "--gains"], 2, "leave out --gains"),
        (["--gains", "--tree"], 2, "show no path"),
    ],
)
def test_mistakes(wakeline, options, status, message):
    trace = record(wakeline, build)
    assert message in wakeline("why", trace, "--thread", "main", *options, status=status).stderr


@pytest.mark.parametrize(
    "typed, plain", [(" long = 50 % ", "long=50%"), ("cause: Work=50%\r", "cause:work=50%")]
)
def test_a_change_as_people_type_it(wakeline, typed, plain):
    trace = record(wakeline, build)
    first, second = (what_if(wakeline, trace, change, thread="main") for change in (typed, plain))
    assert first["new_ns"] == second["new_ns"] < first["old_ns"]


def assert_replays_exactly(wakeline, trace, thread):
    """The range includes the strict reading, which nothing adjusts to the recording."""
    row = what_if(wakeline, trace, "cause:work=100%", thread=thread)
    assert row["low_ns"] == row["new_ns"] == row["high_ns"] == row["old_ns"] > 0, (trace, thread)


@pytest.mark.parametrize("seed", range(4))
def test_no_change_gives_the_simulated_length(wakeline, seed):
    world = simulate(seed, cpus=1 + seed, never=("exit", "exec"), losses=seed)
    trace = world.write(wakeline.folder / "perf.data")
    for thread in world.threads[:8]:
        assert_replays_exactly(wakeline, trace, thread.tid)


def test_no_change_gives_the_recorded_length(wakeline, recorded):
    traces = [p for p in recorded.rglob("*") if p.suffix in (".data", ".dat", ".txt", ".pftrace")]
    traces += [p.parent for p in recorded.rglob("kernel") if p.is_dir()]
    replayed = 0
    for trace in traces:
        found = wakeline("why", trace, "--by=thread", "--all", "--top=1", status=None)
        if suggested := re.search(r"--thread '?([^\s']+)", found.stdout):
            assert_replays_exactly(wakeline, trace, suggested[1])
            replayed += 1
    assert replayed > 80


def test_first_finding_has_its_gain(wakeline, recorded):
    trace = recorded / "tutorials/pipeline-before.data"
    text = wakeline("why", trace).stdout
    (name, outcome), = re.findall(r"If running (\S+) took half .* would take (.*\));", text)
    assert text.startswith(f"1. {name} ")
    assert outcome in wakeline("why", trace, "--what-if", f"{name}=50%").stdout
