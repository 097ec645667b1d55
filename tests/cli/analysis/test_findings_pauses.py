"""Plain `why` on threads that are stopped, or that pause between retries."""

import pytest
from programs import MS, READ, SECOND, Channel, Program, Sleep, forever, nap
from scene import A, B


def findings(wakeline, program, folder, length=SECOND):
    return wakeline.csv("why", program.play(folder, length))


@pytest.mark.parametrize(
    "function, words", [("do_signal_stop", "a stop signal"), ("ptrace_stop.part.0", "a debugger")]
)
def test_a_stopped_server_is_the_cause_and_not_who_lets_it_go_on(
    wakeline, tmp_path, function, words
):
    program = Program()
    requests, replies = Channel(program, "request", READ), Channel(program, "reply", READ)

    def server():
        while True:
            yield from requests.get()
            yield Sleep(f"{function} get_signal | serve main")
            replies.put()

    def client():
        while True:
            requests.put()
            yield from replies.get()
            yield 100

    def limiter():
        while True:
            yield nap(200 * MS)
            program.rouse(A)

    program.start("server", server(), pid=None)
    program.start("client", client(), pid=None)
    program.start("limiter", limiter(), pid=None)
    trace = program.play(tmp_path)
    row = wakeline.csv("why", trace)[0]
    assert (row["cause"], row["comm"], row["evidence"]) == ("stopped", "server", "seen")
    assert row["blocking_ns"] == pytest.approx(program.slept_in("serve"), rel=0.02)
    verdict = wakeline("why", trace, "--thread", B).stdout.splitlines()[0]
    assert "was stopped for" in verdict and words in verdict


@pytest.mark.parametrize(
    "stack, state, evidence",
    [
        ("get_signal", "S", "inferred"),
        ("do_freezer_trap get_signal", "S", "seen"),
        ("__refrigerator get_signal", "D", "seen"),
    ],
)
def test_a_frozen_cgroup_is_the_cause_and_not_who_thaws_it(
    wakeline, tmp_path, stack, state, evidence
):
    program = Program(cgroups={A: "/web", B: "/web"})

    def thaw():
        while True:
            yield nap(200 * MS)
            program.rouse(A)
            program.rouse(B)

    for name in "server", "idler":
        program.start(name, forever(MS, Sleep(f"{stack} | in_{name} main", state=state)))
    program.start("runc", thaw(), pid=None)
    [row] = findings(wakeline, program, tmp_path)
    assert [row[key] for key in ("cause", "on_kind", "on", "comm", "evidence")] == [
        "stopped", "freezer", "/web", "server", evidence,
    ]
    assert row["blocking_ns"] == pytest.approx(program.slept_in("in_server"), rel=0.02)


def test_two_stopped_processes_are_two_findings(wakeline, tmp_path):
    program = Program()
    stop = Sleep("do_signal_stop get_signal | serve main")

    def limiter():
        while True:
            yield nap(200 * MS)
            program.rouse(A)
            program.rouse(B)

    program.start("first", forever(100, stop), pid=None)
    program.start("second", forever(100, stop), pid=None)
    program.start("limiter", limiter(), pid=None)
    rows = findings(wakeline, program, tmp_path)
    assert sorted(row["comm"] for row in rows if row["cause"] == "stopped") == ["first", "second"]


def pausing(lengths):
    for length in lengths:
        yield nap(length * MS, "try_again")
        yield 50


BACK_OFF = [1, 2, 5, 10, 20, 50, 100, 100, 100]


@pytest.mark.parametrize("before", [[], [100] * 5], ids=["whole", "begun before the trace"])
def test_pauses_that_grow_are_retries(wakeline, tmp_path, before):
    program = Program()
    program.start("writer", pausing(before + BACK_OFF))
    [row] = findings(wakeline, program, tmp_path)
    assert (row["cause"], row["in"], row["evidence"]) == ("retry", "try_again", "inferred")
    assert row["blocking_ns"] == pytest.approx(program.slept_in("try_again"), rel=0.02)


@pytest.mark.parametrize(
    "lengths",
    [[100] * 9, [1, 2, 3, 5, 7, 10] + [10] * 80, [50, 3, 80, 10, 200, 5, 120, 30, 300]],
    ids=["a pace", "an idle monitor", "a timetable"],
)
def test_other_pauses_are_not(wakeline, tmp_path, lengths):
    program = Program()
    program.start("writer", pausing(lengths))
    program.start("other", forever(100, nap(100 * MS)))
    assert not findings(wakeline, program, tmp_path)


@pytest.mark.parametrize(
    "descriptors, sends, is_asked, expected",
    [
        (1, 80, False, ["network"]),
        (3, 80, False, []),
        (1, 0, False, []),
        (1, 66, False, []),
        (1, 80, True, []),
    ],
    ids=["a request", "an event loop", "a pace", "a reader's ACK", "a server's reply"],
)
def test_a_request_that_times_out(wakeline, tmp_path, descriptors, sends, is_asked, expected):
    program = Program()
    poll = "do_sys_poll __x64_sys_poll | look_up main"

    def thread():
        for packet in range(4):
            yield Sleep(poll, (0x7000, 1, 0)) if is_asked else nap(MS)
            if sends:
                fields = dict(skbaddr=packet, len=sends, name="lo")
                program.tracepoint(program.now, 0, "net_dev_queue", **fields)
            yield Sleep(poll, (0x7000, descriptors, 700), timeout=700 * MS)

    def client():
        for _ in range(4):
            yield nap(740 * MS)
            program.rouse(A)

    program.start("app", thread())
    if is_asked:
        program.start("client", client())
    rows = findings(wakeline, program, tmp_path, 4 * SECOND)
    assert [row["cause"] for row in rows] == expected
    assert all(row["blocking_ns"] == pytest.approx(2.8e9, rel=0.01) for row in rows)
