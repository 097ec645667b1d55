"""One plain `why` on default recordings of real programs; tools/lab/plants.tsv has the plants."""

import re

import pytest

PLANTS = {
    "mixer": ["mixer (", "the lock playlist_lock", "scanner (", "held up by a CPU"],
    "redis-c": ["redis-server (", "by a stop signal"],
    "ledger": ["python3 (", "probably between retries"],
    "resolver": ["python3 (", "probably for the network", "no reply"],
    "dump": ["dd (", "the disk vda"],
    "solver-b": ["part-* (5 threads)", "for a CPU", "affinity"],
}


@pytest.mark.parametrize("name", PLANTS)
def test_the_first_finding_is_the_plant(wakeline, recorded, name):
    finding = wakeline("why", recorded / f"plants/{name}.data").stdout.split("Next:")[0]
    assert finding.startswith(f"1. {PLANTS[name][0]}")
    assert [words for words in PLANTS[name] if words not in finding] == []


@pytest.mark.parametrize(
    "name, start, words",
    [
        ("frozen-cgroup", "1. gzip (", "the freezer, in the cgroup /batch"),
        ("frozen-disk", "1. cp (", "a frozen file system"),
        ("full-backlog", "1. bash (", "the network, in connect"),
        ("calm-pool", "The system looks healthy", ""),
    ],
)
def test_the_first_finding_of_an_errand(wakeline, recorded, name, start, words):
    """tools/lab/recipes/errands.sh says what was planted."""
    text = " ".join(wakeline("why", recorded / f"errands/{name}.data").stdout.split())
    assert text.startswith(start) and words in text.split("Next:")[0]


@pytest.mark.parametrize(
    "name, right, wrong",
    [
        ("omp-uneven", "spinning in OpenMP", "its own work|alone|half as long"),
        ("slow-cgi", "for a file lock", "its own work"),
        ("few-workers", "no time for more work", "alone"),
        ("slow-fuse", "1. bindfs (", "1. wc"),
        ("proxy-limit", "slept on a timer", "for a lock"),
    ],
)
def test_the_first_finding_of_a_service(wakeline, recorded, name, right, wrong):
    """tools/lab/recipes/services.sh says what was planted."""
    text = " ".join(wakeline("why", recorded / f"services/{name}.data").stdout.split())
    assert right in text.split("Next:")[0] and not re.search(wrong, text)


def test_retries_have_the_share_that_the_program_measured(wakeline, recorded):
    lines = (recorded / "plants/ledger.truth").read_text().replace(";", "").splitlines()
    logs = [line.split() for line in lines if line.startswith("wall_s")]
    share = sum(float(log[5]) for log in logs) / sum(float(log[1]) for log in logs)
    [facts] = wakeline.json("info", recorded / "plants/ledger.data")
    row = wakeline.csv("why", recorded / "plants/ledger.data")[0]
    assert row["blocking_ns"] / facts["duration_ns"] == pytest.approx(share, rel=0.15)


def test_threads_that_only_compute_are_held_up_by_nothing(wakeline, recorded):
    rows = wakeline.csv("why", recorded / "plants/solver-c.data")
    assert {(row["cause"], row["in"]) for row in rows} == {("work", "relax_cells")}
