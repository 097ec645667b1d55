"""--children on long lines of descent, and the units of --time-limit."""

import pytest
from script import Script

GENERATIONS = 6000
FIRST = 100


def line_of_descent(count):
    """Each thread forks the next and hands it CPU 0. The first is called `root`."""
    script = Script({FIRST: "root", 50: "other"})
    script.switch(1000, 1, 50)
    script.switch(1000, 0, FIRST)
    for i in range(1, count):
        script.fork(1000 + 10 * i, 0, FIRST + i, comm="heir")
        script.switch(1005 + 10 * i, 0, FIRST + i)
    script.switch(1000 + 10 * count, 0, 0)
    script.switch(1000 + 10 * count, 1, 0)
    return script


@pytest.mark.parametrize(
    "command, column",
    [("tasks", "tid"), ("latency", "tid"), ("graph --layer fork", "to")],
)
def test_children_reach_any_generation(wakeline, tmp_path, command, column):
    trace = line_of_descent(GENERATIONS).write(tmp_path / "t")

    def selected(*options):
        rows = wakeline.csv(*command.split(), trace, *options)
        return {int(str(row[column]).removeprefix("task:")) for row in rows} - {FIRST}

    heirs = set(range(FIRST + 1, FIRST + GENERATIONS))
    assert selected("--limit-to-tasks", "root", "--children") == heirs
    assert selected("--filter-tasks", FIRST, "--children") <= {50}


def test_children_follow_the_new_name_of_a_distant_ancestor(wakeline, tmp_path):
    script, last = line_of_descent(100), FIRST + 99
    for time, name in ((4000, "make"), (6000, "done")):
        script.switch(time, 0, FIRST)
        script.exec(time + 10, 0, name)
        script.switch(time + 100, 0, last)
        script.switch(time + 200, 0, 0)
    trace = script.write(tmp_path / "t")
    for name, start in (("root", 1995), ("make", 4100), ("done", 6100)):
        rows = wakeline.csv("tasks", trace, "--limit-to-tasks", name, "--children")
        assert [row["in_ns"] for row in rows if row["tid"] == last] == [start]


@pytest.mark.parametrize(
    "limit", ["+100ns:+200ns", "+0.1us:+0.0002ms", "1100ns:0.0000012", "1.1 µs:0.0000012s"]
)
def test_a_time_limit_takes_units(wakeline, tmp_path, limit):
    trace = line_of_descent(50).write(tmp_path / "t")
    rows = wakeline.csv("tasks", trace, "--time-limit", limit)
    assert [row["in_ns"] for row in rows] == list(range(1105, 1195, 10))


@pytest.mark.parametrize("limit", ["+1m:", "ms:", "+2ms:+1ms", "1s:999ms"])
def test_a_time_limit_with_bad_units_is_refused(wakeline, tmp_path, limit):
    trace = line_of_descent(2).write(tmp_path / "t")
    assert "--time-limit" in wakeline("tasks", trace, "--time-limit", limit, status=2).stderr
