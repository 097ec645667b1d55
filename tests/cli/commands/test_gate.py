"""diff --fail-if: it fails on what got slower, passes on chance, and asks when it cannot tell."""

import random

import pytest
from scene import A, B, C, MS, US, Scene
from test_diff import changes, periodic

SECOND = 1_000_000


def served(folder, name, stall=0, ends=True):
    """The server waits 10 us for the CPU, 50 times, and then once for `stall` more."""
    scene = Scene({A: "server", B: "hog"})
    scene.run(0, B, cpu=0)
    for begin in range(1000, 51_000, 1000):
        scene.waking(begin, 0, A)
        scene.switch(begin + 10, 0, A)
        scene.switch(begin + 100, 0, B, "S")
    scene.waking(51_000, 0, A)
    if ends:
        scene.switch(51_010 + stall, 0, A)
        scene.switch(51_100 + stall, 0, B, "S")
    scene.switch(3 * SECOND, 0, C)
    return scene.write(folder / name)


@pytest.mark.parametrize("condition", ["max>10ms", "max>+10ms", "p99>+50%", "runnable>+50%"])
def test_one_long_wait_fails_whether_or_not_it_ends(wakeline, tmp_path, condition):
    old = served(tmp_path, "old")
    gate = "--limit-to-tasks=server", "--fail-if", condition
    wakeline("diff", old, served(tmp_path, "ends", 2 * SECOND), *gate, status=3)
    wakeline("diff", old, served(tmp_path, "open", ends=False), *gate, status=3)
    wakeline("diff", old, served(tmp_path, "unlucky", 3000), *gate)


def test_a_wait_that_the_time_limit_cuts_counts_by_the_part_seen(wakeline, tmp_path):
    traces = served(tmp_path, "old"), served(tmp_path, "new", 2 * SECOND)
    row = changes(wakeline, *traces, "--time-limit=+0:+1")["server", "max_ns"]
    assert row["new"] == pytest.approx(949 * MS, abs=US)


FORMS = {
    "nested": ("B|10|call", "E|10", ()),
    "async": ("S|10|call|{}", "F|10|call|{}", ()),
    "rule": ("ask: id={}", "got: id={}", ("--rule", r"span call: ask(id=(.*)).match(got(id=\1))")),
}


def marked(folder, name, form, length=100, hangs=()):
    """Twenty spans of `length` us in a trace of 3 s, and endless ones that begin at `hangs`."""
    begin, end, _ = FORMS[form]
    marks = [(time, begin.format(time)) for time in (*range(1000, 21_000, 1000), *hangs)]
    marks += [(time + length, end.format(time)) for time in range(1000, 21_000, 1000)]
    switch = "sched_switch: prev_comm=app prev_pid=10 prev_prio=120 prev_state=S ==> "
    switch += "next_comm=swapper/0 next_pid=0 next_prio=120"
    events = [(time, f"tracing_mark_write: {text}") for time, text in sorted(marks)]
    lines = (
        f"app-10 [000] ..... {100 + time / SECOND:.6f}: {text}\n"
        for time, text in [*events, (3 * SECOND, switch)]
    )
    (folder / name).write_text("# tracer: nop\n" + "".join(lines))
    return folder / name


@pytest.mark.parametrize("form", FORMS)
def test_a_span_that_never_ends(wakeline, tmp_path, form):
    options = "--span=call", *FORMS[form][2]
    old, hung = marked(tmp_path, "old", form), marked(tmp_path, "hung", form, hangs=[SECOND])
    assert changes(wakeline, old, hung, *options)["call", "span_max_ns"]["new"] == 2000 * MS
    for condition in "span_max>10ms", "span_p99>+50%":
        wakeline("diff", old, hung, *options, "--fail-if", condition, status=3)
    wakeline("diff", hung, hung, *options, "--fail-if", "span_max>+50%")
    slower = marked(tmp_path, "slower", form, 900, hangs=[SECOND])
    wakeline("diff", hung, slower, *options, "--fail-if", "span_max>+50%", status=3)


def job(folder, name, work):
    scene = Scene()
    scene.run(0, A)
    scene.spawn(10, B, by=A, runs=20)
    scene.sleep(30, A)
    scene.finish(20 + work, B, A)
    return scene.write(folder / name)


def test_it_asks_if_the_verdict_depends_on_the_scaling(wakeline, tmp_path):
    traces = job(tmp_path, "old", SECOND), job(tmp_path, "new", 2 * SECOND)
    gate = "diff", *traces, "--fail-if", "running_ns>+20%"
    assert "Give --totals if" in wakeline(*gate, status=2).stderr
    wakeline(*gate, "--totals", status=3)
    wakeline(*gate, "--scaled")
    wakeline(*gate, "--fail-if", "running_ns>1.5s", status=3)
    wakeline("diff", *traces, "--fail-if", "running_ns>+150%")
    assert round(changes(wakeline, *traces)["B", "running_ns"]["change_pct"]) == 100


@pytest.mark.parametrize(
    "old, new, status",
    [("-T 2", "-T 6", 2), ("-d2s", "-d6s", 2), ("--for=2000ms", "--for=0.1m", 2),
     ("-n 20", "-n 60", 3), ("-j 2", "-j 2", 3)],
)  # fmt: skip
def test_it_asks_if_arguments_may_have_set_the_lengths(wakeline, tmp_path, old, new, status):
    def recording(name, arguments, seconds):
        scene = Scene({A: "perf-exec"})
        scene.run(0, A)
        scene.exec(10, 0, "bench")
        scene.exit(seconds * SECOND + 1000, 0)
        scene.switch(seconds * SECOND + 1010, 0, 0, "X")
        command = "perf", "record", "-a", "--", "bench", *arguments.split()
        return scene.write(tmp_path / name, command=command)

    traces = recording("old", old, 2), recording("new", new, 6)
    wakeline("diff", *traces, "--fail-if", "running_ns>+20%", status=status)


def test_a_small_sure_change_meets_a_small_bound(wakeline, tmp_path):
    traces = periodic(tmp_path, "old", 500), periodic(tmp_path, "new", 500, work=206)
    wakeline("diff", *traces, "--fail-if", "running>+2%", status=3)
    wakeline("diff", *traces, "--fail-if", "running>+2%", "--ignore-noise")


def test_a_few_scattered_delays_seldom_fail(wakeline, tmp_path):
    chance = random.Random(3)

    def trace(name):
        def delay():
            return 1 + min(int(chance.lognormvariate(3.5, 1)), 600)

        return periodic(tmp_path, name, 7, 50, delay, {A + i: f"t{i}" for i in range(40)})

    gate = trace("old"), trace("new"), "--fail-if", "p99>+50%"

    def failures(*options):
        rows = changes(wakeline, *gate, *options, status=None).values()
        return sum(row["fails"] == "true" for row in rows)

    assert failures() <= 1 and failures("--count-noise") >= 8


def test_a_name_that_matches_nothing_stops_a_gate(wakeline, tmp_path):
    old = periodic(tmp_path, "old", threads={A: "worker", B: "server"})
    new = periodic(tmp_path, "new", threads={C: "worker"})

    def gate(names, status):
        options = "--limit-to-tasks", names, "--fail-if", "p99>+50%"
        return wakeline("diff", old, new, *options, status=status).stderr

    assert "'sevrer': it matches no task in either" in gate("worker,sevrer", 1)
    assert f"'server': it matches no task in {new}" in gate("worker,server", 1)
    gate(f"{A},{C}", 0)
    assert "'sevrer'" in wakeline("diff", old, new, "--limit-to-tasks=worker,sevrer").stderr


@pytest.mark.parametrize(
    "command",
    [
        "dump",
        "tasks",
        "latency",
        "why",
        "graph",
        "view --html page.html",
        "export --to sqlite -o out.db",
        "export --to perfetto -o out.pftrace",
    ],
)
@pytest.mark.parametrize("option", ["--limit-to-tasks", "--filter-tasks"])
def test_every_command_notes_a_name_that_matches_nothing(wakeline, recorded, command, option):
    names = f"{option}=chain-*,chain-C,chian-B"
    notes = wakeline(*command.split(), names, recorded / "perf/chain-full.data").stderr
    assert notes.count("matches the selection") == 1 and "'chian-B'" in notes


def test_a_task_with_no_such_events_is_not_said_to_be_absent(wakeline, tmp_path):
    options = "--limit-to-tasks=server", "-e", "sched_waking"
    notes = wakeline("dump", served(tmp_path, "t"), *options).stderr
    assert "no task with such events matches the selection 'server'" in notes


def test_the_commands_loss_leads(wakeline, recorded):
    fast, slow = (recorded / f"tutorials/pipeline-{when}.data" for when in ("after", "before"))
    text = wakeline("diff", fast, slow).stdout
    assert "Worse in the recorded command: gzip, running" in text
    sleepers = {line.split()[0] for line in text.split("\n") if " sleeping " in line}
    assert not sleepers & {"perf", "rcu_preempt"}


def test_runs_that_a_trace_does_not_show_are_no_gain(wakeline, recorded):
    traces = recorded / "perf/chain-full.data", recorded / "perf/chain-per-task.data"
    gate = "--limit-to-tasks=noise-0", "--fail-if", "running>+20%"
    assert "nothing to test" in wakeline("diff", *traces, *gate, status=1).stderr
