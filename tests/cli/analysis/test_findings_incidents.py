"""Plain `why` on the recordings of real programs in shared/incidents, against their own figures."""

import re
import subprocess
from collections import Counter

import pytest
from support import SHARED

INCIDENTS = SHARED / "incidents"
SECOND = 10**9
BOOTS = {
    "memhigh-stacks": "programs", "majfault-stacks": "programs", "pool-hot-stacks": "programs",
    "pg-fsync-stacks-slow": "fsync", "redis-samples": "extra",
}

pytestmark = pytest.mark.skipif(
    not INCIDENTS.exists(), reason=f"the incidents are absent: no {INCIDENTS}"
)


@pytest.fixture
def findings(wakeline, tmp_path):
    def unpacked(archive):
        subprocess.run(["zstd", "-qdf", archive, "-o", tmp_path / archive.stem], check=True)
        return tmp_path / archive.stem

    def run(name, *more):
        options = list(more)
        if name in BOOTS:
            kallsyms = unpacked(INCIDENTS / f"symbols/kallsyms-{BOOTS[name]}-boot.zst")
            options += ["--kallsyms", kallsyms, "--symfs", INCIDENTS / "symbols"]
        return wakeline.csv("why", unpacked(INCIDENTS / f"{name}.data.zst"), *options)

    yield run
    for file in tmp_path.iterdir():
        file.unlink()


def figure(name, pattern):
    """The last such number that the program printed."""
    return float(re.findall(pattern, (INCIDENTS / f"truth/{name}.txt").read_text())[-1])


def near(seconds):
    return pytest.approx(seconds * SECOND, rel=0.15)


POSTGRES_LOCK = dict(cause="lock", waiters="postgres")
PYTHON_LOCK = dict(cause="lock", waiters="python3", evidence="inferred")
POOL_LOCK = dict(cause="lock", waiters="worker-*", state="timer")
VERDICTS = {
    "pg-hotrow": POSTGRES_LOCK,
    "pg-hotrow-stacks": POSTGRES_LOCK,
    "pg-coldrow": dict(cause="cpu"),
    "pg-fsync-slow": dict(cause="disk", waiters="postgres"),
    "pg-fsync-stacks-slow": dict(cause="disk", waiters="postgres"),
    "nginx": dict(cause="work", comm="python3"),
    "nginx-sys": dict(cause="work", comm="python3"),
    "redis-slow": dict(cause="queue", comm="redis-server", state="running", serving="batch-job"),
    "redis-samples": dict(cause="work", comm="redis-server"),
    "gil-plain": PYTHON_LOCK,
    "gil-quiet": PYTHON_LOCK,
    "gil-quiet-stacks": PYTHON_LOCK,
    "java-gc": dict(cause="work", on="GC Thread#*"),
    "java-smallpool": dict(cause="queue", on="pool-1-thread-*", waiters="caller-*"),
    "pool-hot": POOL_LOCK,
    "pool-hot-stacks": POOL_LOCK | {"in": "refresh_cache", "on": "0x558215cc1160"},
    "pool-rt": POOL_LOCK,
    "build": dict(cause="work", waiters="make"),
    "build-big-halved": dict(cause="work", waiters="make"),
    "throttle": dict(cause="quota", on="/web", waiters="burn"),
    "throttle-busy": dict(cause="quota", on="/web", waiters="burn"),
    "neighbour": dict(cause="cpu", comm="cruncher", on="/batch", waiters="burn"),
    "memhigh": dict(cause="memory", on="/mem", waiters="touch"),
    "memhigh-stacks": dict(cause="memory", on="/mem", waiters="touch", evidence="seen"),
    # Without stacks or calls, a fault's read looks like any other.
    "majfault": dict(cause="disk", waiters="touch"),
    "majfault-stacks": dict(cause="memory", on="/mem2", waiters="touch", evidence="seen"),
    "cyclic-rt": dict(cause="cpu", comm="fifo-hog", waiters="cyclictest"),
    "dsync-rt": dict(cause="disk", waiters="dd"),
}
# The column, and how to get its seconds from the truth file or, where that lacks them, the README.
CACHE_LOCK = "blocking_ns", lambda name: figure(name, r"cache_lock (\d+)") / 1e3
TIMES = {
    "pg-hotrow-stacks": ("blocking_ns", lambda name: 8.80),
    "pg-fsync-slow": ("blocking_ns", lambda name: figure(name, r"76 \| +([\d.]+)") / 1e3),
    "redis-samples": ("blocking_ns", lambda name: 15 * figure(name, r'"9.85","([\d.]+)') / 1e3),
    "java-gc": ("elapsed_ns", lambda name: 3.41),
    # Eight callers, for three seconds.
    "java-smallpool": (
        "blocking_ns",
        lambda name: 8 * 3 * figure(name, r"queued us (\d+)") / figure(name, r"mean us (\d+)"),
    ),
    "pool-hot": CACHE_LOCK,
    "pool-hot-stacks": CACHE_LOCK,
    "pool-rt": CACHE_LOCK,
    "throttle": ("blocking_ns", lambda name: figure(name, r"throttled_usec (\d+)") / 1e6),
    "throttle-busy": ("blocking_ns", lambda name: 1.395),
    "neighbour": ("blocking_ns", lambda name: figure(name, r"some .*total=(\d+)") / 1e6),
    "memhigh": ("blocking_ns", lambda name: figure(name, r"full .*total=(\d+)") / 1e6),
    "cyclic-rt": ("longest_ns", lambda name: figure(name, r"Max: +(\d+)") / 1e6),
    "dsync-rt": ("blocking_ns", lambda name: figure(name, r"copied, ([\d.]+) s")),
}
# What was taken out of each, or never put in.
CONTROLS = {
    "pg-coldrow": {"lock", "disk"},
    "pg-nosync-slow": {"lock", "disk"},
    "pool-fixed": {"lock", "disk", "queue"},
    "redis-fast": {"lock", "disk", "queue"},
}


def test_every_recording_has_a_test():
    recordings = {path.name.removesuffix(".data.zst") for path in INCIDENTS.glob("*.data.zst")}
    assert recordings == {*VERDICTS, *CONTROLS}


@pytest.mark.parametrize("name", VERDICTS)
def test_the_first_finding_is_what_was_planted(findings, name):
    rows = findings(name)
    assert {column: rows[0][column] for column in VERDICTS[name]} == VERDICTS[name]
    for cause in "quota", "memory":
        assert (cause in {row["cause"] for row in rows}) == (VERDICTS[name]["cause"] == cause)
    if name in TIMES:
        column, seconds = TIMES[name]
        assert rows[0][column] == near(seconds(name))


@pytest.mark.parametrize("name", CONTROLS)
def test_a_control_has_no_false_finding(findings, name):
    assert not {row["cause"] for row in findings(name)} & {"quota", "memory", *CONTROLS[name]}


def test_a_job_off_the_path_is_no_finding(findings):
    assert "burn-big" not in {row["comm"] for row in findings("build") if row["cause"] == "work"}


def test_a_servers_sleeps_with_a_lock_held_are_no_ticks(wakeline):
    """Each transaction sleeps for 10 ms with the row locked, and the client waits for them all."""
    name = "pg-hotrow-stacks"
    (row,) = wakeline.csv(
        "why", INCIDENTS / f"{name}.data.zst", "--thread", 211, "--what-if", "cause:sleep=50%"
    )
    saved = figure(name, r"actually processed: (\d+)") * SECOND * 0.005
    assert row["old_ns"] - row["new_ns"] == pytest.approx(saved, rel=0.35)


def test_windows_add_up_where_inferred_waits_form_circles(findings):
    """Waiters at the global lock seem to wait for each other, while a third thread has it."""

    def blocking(*window):
        rows = findings("gil-quiet", "--by", "thread", *window)
        return Counter({r["tid"]: r["blocking_ns"] for r in rows if r["state"] == "running"})

    windows = (f"+{start}ms:+{start + 100}ms" for start in range(0, 3800, 100))
    parts = sum((blocking("--time-limit", window) for window in windows), Counter())
    for tid, whole in blocking().most_common(4):
        assert parts[tid] == pytest.approx(whole, rel=0.001)
