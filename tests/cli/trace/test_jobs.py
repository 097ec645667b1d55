"""Every command gives the same bytes with any number of threads."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from commands import COMMANDS, OUTPUT, arguments
from simulator import WAKEUPS, simulate
from view_support import serving

# Recordings with many blocks or streams, and with what the command shows.
CASES = [
    *((command, "busy") for command in COMMANDS if command not in ("counters", "report", "spans")),
    *(
        (command, trace)
        for command in ("dump", "why")
        for trace in ("lttng/chain-same-run", "ftrace/chain-same-run.dat", "stacks/chain.dat",
                      "ftrace/forktree-text-tgid.txt", "perf/chain-threads.data")
    ),
    ("counters", "perf/arm64-chain-switch-counters.data"),
    ("report", "perf/preempt-group-read.data"),
    ("spans", "rules/pool-markers.dat"),
    ("stat", "stat/record-per-cpu-interval.data"),
    ("sync lttng/two-hosts-server", "lttng/two-hosts-client"),
    ("why lttng/two-hosts-server", "lttng/two-hosts-client"),
]


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    world = simulate(seed=6, cpus=8, threads=30, steps=6000, losses=3)
    return world.write(tmp_path_factory.mktemp("busy") / "t", rounds="lying", round_size=500)


@pytest.mark.parametrize("command, trace", CASES)
def test_the_output_is_the_same(wakeline, recorded, busy, tmp_path, command, trace):
    (tmp_path / "lttng").symlink_to(recorded / "lttng")
    name, *rest = arguments(command, busy if trace == "busy" else recorded / trace, OUTPUT)

    def run(jobs):
        return wakeline(name, "--jobs", jobs, *rest), (tmp_path / OUTPUT).read_bytes()

    one = run(1)
    assert one[1] and one == run(2) == run(7) == run(64)


# The passes that several cores share. The graph's bytes hold every interval, link and name.
SHARED_PASSES = (
    "tasks --summary-extended --format csv",
    "latency --errors --format csv",
    "latency --by process --time-limit +0.002:+0.02 --format csv",
    f"graph --cache never --save {OUTPUT}",
)
HANDLERS = (
    "irq_handler_entry", "irq_handler_exit", "softirq_entry", "softirq_exit", "net_dev_queue",
    "hrtimer_expire_entry", "hrtimer_expire_exit", "block_rq_issue", "block_rq_complete",
    "netif_receive_skb",
)


def assert_same_for_any_jobs(wakeline, trace, jobs=(2, 7, 64)):
    saved = wakeline.folder / OUTPUT

    def run(command, count):
        saved.write_bytes(b"")
        return wakeline(*command.split(), "--jobs", count, trace, status=None), saved.read_bytes()

    results = {command: run(command, 1) for command in SHARED_PASSES}
    for command, one in results.items():
        assert [count for count in jobs if run(command, count) != one] == [], (command, trace)
    return results


def troubled_trace(seed, path):
    """Small blocks put a seam every 150 events or so, among reused TIDs, execs and losses."""
    chance = random.Random(seed)
    cpus = chance.choice((2, 4, 32))
    world = simulate(
        seed, cpus=cpus, threads=chance.choice((4, 40)), steps=9000,
        losses=chance.choice((0, 3, 25)), late_cpus=chance.choice(((), (), (1,))),
        never=chance.choice(((), ("fork", "exit", "exec", "rename"))),
        silent_idle_cpus=chance.choice(((), (), (), (0,))),
    )
    unmarked = chance.choice((0, 0, 0.001))
    world.drop(lambda event: chance.random() < unmarked)
    # A waker that never runs is something that skimming the switches cannot foresee.
    for number, event in enumerate(world.events):
        if event.name.endswith(("waking", "wakeup")) and chance.random() < 0.003:
            event.pid = event.tid = event.fields["common_pid"] = 50_000 + number
    absent = chance.choice(((), (), ("sched_migrate_task",), ("sched_process_fork", "FORK")))
    return world.write(
        path, wakeups=chance.choice(list(WAKEUPS)), without=HANDLERS + absent, round_size=40
    )


@pytest.mark.parametrize("seed", range(10))
def test_seams_change_nothing(wakeline, tmp_path, seed):
    results = assert_same_for_any_jobs(wakeline, troubled_trace(seed, tmp_path / "t"))
    for result, saved in results.values():
        assert result.status == 0 and (result.stdout or saved)


def test_every_recording_is_the_same_for_any_jobs(wakeline, recorded):
    traces = [*recorded.glob("*/*.data"), *recorded.glob("*/*.dat"), *recorded.glob("lttng/*/")]
    assert len(traces) > 50
    for trace in traces:
        assert_same_for_any_jobs(wakeline, trace, jobs=(7,))


@pytest.mark.parametrize("trace", ["stacks/chain.dat", "perf/arm64-chain-switch-counters.data"])
def test_the_viewer_answers_many_at_once_as_it_does_in_turn(wakeline, recorded, trace):
    def answers(jobs):
        with serving(wakeline, recorded / trace, "--jobs", jobs) as viewer:
            thread, view = viewer.row(name="chain-A"), viewer.whole | {"width": 300}
            moments = [viewer.trace["duration"] * n // 8 for n in range(3, 9)]
            queries = [
                *(("report", {"name": name}) for name in ("tasks", "latency")),
                ("arrows", dict(rows=list(viewer.rows), layers="switch", **view)),
                ("overview", {"width": 300}),
                ("tracks", {}),
                *(("stack", dict(row=thread, time=time)) for time in moments),
            ]
            if trace.endswith(".dat"):  # the other has no wakeups
                queries += [("path", dict(thread=thread, path_end=end, **view)) for end in moments]
                queries += [("report", {"name": name}) for name in ("why", "graph")]
            with ThreadPoolExecutor(jobs) as pool:
                return list(pool.map(lambda q: viewer.fetch(q[0], **q[1]), queries * 3))

    assert answers(16) == answers(1)
