"""Every command gives the same bytes with any number of threads."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from commands import COMMANDS, OUTPUT, arguments
from simulator import simulate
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
    assert one[1] and one == run(2) == run(16)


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
