"""Plain `why` on every program: what holds whatever its bottleneck."""


import pytest
from findings_support import (
    HEALTHY,
    callers_and_workers,
    cells,
    disk_beside_a_strangers_lock,
    findings,
    hot_mutex,
    interpreter_lock,
    share_a_cpu,
    slow_disk,
    slow_server,
    timed_benchmark,
    with_and_without_stacks,
)
from programs import (
    FUTEX,
    MS,
    WAIT,
    Program,
)
from scene import US

BOTTLENECKS = {
    hot_mutex: "lock", interpreter_lock: "lock", callers_and_workers: "queue", slow_server: "work",
    slow_disk: "disk", disk_beside_a_strangers_lock: "disk", timed_benchmark: "lock",
}


@pytest.mark.parametrize("build", BOTTLENECKS)
def test_the_cache_and_a_saved_graph_give_the_same_findings(wakeline, tmp_path, build):
    program = Program()
    build(program)
    program.stuck(500, "hung", "S", f"{FUTEX} | pthread_mutex_lock", arguments=(64, WAIT, 2))
    assert_alike_from_every_source(wakeline, program.play(tmp_path))


def test_the_cache_and_a_saved_graph_keep_a_quota(wakeline, tmp_path):
    assert_alike_from_every_source(wakeline, share_a_cpu(tmp_path, "/web/a", 120, limit="/web"))


def assert_alike_from_every_source(wakeline, trace):
    wakeline("graph", "--save", "saved", trace, "--cache", "never")
    expected = findings(wakeline, trace, "--cache", "never")
    assert expected and findings(wakeline, "saved") == expected
    assert findings(wakeline, trace, "--cache", "always") == expected
    assert any(path.is_file() for path in wakeline.cache.rglob("*"))
    assert findings(wakeline, trace, "--cache", "always") == expected


@with_and_without_stacks
@pytest.mark.parametrize("build", [*BOTTLENECKS, *HEALTHY])
def test_small_changes_flip_nothing_and_time_is_conserved(wakeline, tmp_path, build, stacks):
    answers = set()
    for seed in range(4):
        program = Program(seed, stacks=stacks)
        build(program)
        trace = program.play(tmp_path)
        rows = findings(wakeline, trace)
        answers.add(cells(rows[0], "cause", "on", "waiters") if rows else (None,))
        # The command's own work is a finding, but no wait.
        waits = [
            row for row in findings(wakeline, trace, "--all", "--top", 0)
            if not (row["cause"] == "work" and row["on_path_ns"])
        ]
        assert sum(row["blocking_ns"] for row in waits) <= (sum(program.slept.values()) + MS) * US
        assert all(row["elapsed_ns"] <= min(row["blocking_ns"], 10**9 + US) for row in waits)
    assert [answer[0] for answer in answers] == [BOTTLENECKS.get(build)]
