"""stat on what perf saved, against the metrics that perf printed."""

import gzip
import random

import pytest
from pytest import approx
from stat_support import Recording, metrics, printed_metrics

RECORDS = [f"record-{x}" for x in "plain interval per-cpu per-core per-cpu-interval".split()]
RECORDS += [f"arm64-record-{x}" for x in ("plain", "interval", "multiplexed")]
MODES = ("plain", "interval", "per-cpu", "per-core", "repeat")
SAVED = [f"{kind}-{mode}.{kind}" for kind in ("csv", "json") for mode in MODES]
SAVED += ["arm64-csv-plain.csv", "arm64-json-plain.json"]
# With the number of counts in each.
# The counts in each, and the further rows of its top-down metrics.
PUBLIC = {
    "cache-refs.txt": 8,
    "csp-multiplexed.txt": 11,
    "hybrid-de-locale.txt": 23,
    "hybrid-repeat.txt": 21 + 12,
    "linuxtools-3.x-a.txt": 10,
    "lkml-hybrid.json": 12 + 4,
    "lkml-interval.json": 8 + 4,
    "lkml-spr.csv": 8 + 4,
    "lkp-1.csv": 29,
    "lkp-3.csv": 69,
    "lkp-5.csv": 57,
    "pi-task-clock-ns.txt": 9,
    "ref-cycles-energy.csv": 5,
    "two_sum-topdown.txt": 39 + 12,
}
CLOCK, CYCLES, INSTRUCTIONS = ("task-clock", 1, 1), ("cycles", 0, 0), ("instructions", 0, 1)


def assert_as_printed(rows, printed, is_wrong=lambda row: False, tolerance=2e-4):
    """A clock in text has steps of 10 microseconds, which the tolerance allows for."""
    rows = iter(rows)
    assert printed
    for perfs in printed:
        row = next(row for row in rows if row["event"] == perfs.event)
        if is_wrong(row):
            continue
        value = row["metric_value"]
        if perfs.label == "CPUs utilized" and row["time_ns"]:
            assert value == approx(row["value"] * 1e6 / row["elapsed_ns"])
            # perf divides by the interval that was asked for, however long it really was.
            value *= row["elapsed_ns"] / (1e9 if row["elapsed_ns"] > 5e8 else 1e8)
        assert row["metric"] == perfs.label
        assert abs(value - perfs.value) <= perfs.step * 0.501 + perfs.value * tolerance, row


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_file_gives_what_perf_printed(wakeline, recorded, name):
    text = recorded / f"stat/{name}.txt"
    rows = wakeline.csv("stat", text.with_suffix(".data"))
    assert_as_printed(rows, printed_metrics(text), tolerance=0)

    def counts(rows):
        same = ("time_ns", "scope", "event", "unit", "status")
        return [
            [round(row[key] or 0, 2) for key in ("value", "running_pct")] + [row[k] for k in same]
            for row in rows
        ]

    assert counts(wakeline.csv("stat", text)) == counts(rows)


def test_the_arm_guest_runs_at_its_set_speed(wakeline, recorded):
    found = metrics(wakeline.csv("stat", recorded / "stat/arm64-record-plain.data"))
    assert found["cycles", "GHz"] == approx(1, abs=5e-4)
    assert found["instructions", "insn per cycle"] == approx(0.25)


@pytest.mark.parametrize("name", SAVED)
def test_csv_and_json_give_what_perf_printed(wakeline, recorded, name):
    path = recorded / "stat" / name
    rows = wakeline.csv("stat", path)
    # With -r, perf's rates are not those of the means that it prints.
    assert_as_printed(rows, printed_metrics(path), tolerance=0.03 if "repeat" in name else 2e-4)
    assert len(rows) == len(path.read_text().splitlines()) - 2
    if name == "csv-repeat.csv":
        assert [row["variance_pct"] for row in rows[:4]] == [0.79, 1.96, 16.67, 1.93]
        assert rows[1]["metric_value"] == approx(45 / 0.41784)


@pytest.mark.parametrize("name", PUBLIC)
def test_public_files_give_what_perf_printed(wakeline, public, name):
    def is_wrong(row):
        return (
            # perf divides by the other kind of core.
            (name == "lkml-hybrid.json" and row["event"][9:] in ("instructions/", "branch-misses/"))
            # It shows rates where it should show ratios.
            or (name == "hybrid-repeat.txt" and row["metric"] not in ("/sec", "CPUs utilized"))
            # Its second interval ends before the clock, and has ratios that fit no counts.
            or (name == "lkp-1.csv" and row["time_ns"] > 2e9)
        )

    path = public / "stat" / name
    rows = wakeline.csv("stat", path)
    assert len([row for row in rows if row["metric"] != "stalled cycles per insn"]) == PUBLIC[name]
    tolerance = 0.01 if "repeat" in name else 2e-4
    assert_as_printed(rows, printed_metrics(path), is_wrong, tolerance)


def test_public_files_where_perf_is_wrong_or_silent(wakeline, public):
    def found(name, *options):
        return metrics(wakeline.csv("stat", public / "stat" / name, *options))

    atom = found("lkml-hybrid.json")["cpu_atom/instructions/", "insn per cycle"]
    assert atom == approx(38790161 / 255620352)
    core = found("hybrid-repeat.txt")["cpu_core/instructions/", "insn per cycle"]
    assert core == approx(4004113022 / 2046457396)
    speed = found("ref-cycles-energy.csv", "--base-freq=2400")["ref-cycles", "FREQ MHz"]
    assert speed == approx(2400 * 1871190381613 / 1733197380888)
    runs = wakeline.csv("stat", public / "stat/two_sum-topdown.txt")
    assert [row["run"] for row in runs] == [1] * 17 + [2] * 17 + [3] * 17


def test_a_pipe_and_a_compressed_file(wakeline, recorded):
    stream = (recorded / "stat/record-pipe.data").read_bytes()
    rows = wakeline.csv("stat", "-", input=stream)
    # As `perf stat report` shows them.
    assert [row["value"] for row in rows[1:5]] == [42, 5, 135, None]
    assert (rows[4]["event"], rows[4]["status"]) == ("cycles", "not supported")
    assert wakeline.csv("stat", "-", input=gzip.compress(stream)) == rows


def test_a_record_file_can_be_summed_anew(wakeline, recorded):
    def switches(name, option):
        rows = wakeline.csv("stat", option, recorded / f"stat/{name}.data")
        return {row["scope"]: row["value"] for row in rows if row["event"] == "context-switches"}

    # perf printed 3, 55, 11 and 22; and 69 and 40.
    assert switches("record-per-cpu", "--per-core") == {"S0-D0-C0": 58, "S0-D0-C1": 33}
    for option, scope in {"socket": "S0", "die": "S0-D0", "node": "N0"}.items():
        assert switches("record-per-core", f"--per-{option}") == {scope: 109}
    assert switches("record-per-core", "--per-cache") == {"S0-D0-L3-ID0": 109}
    assert sum(switches("record-per-core", "-A").values()) == 109


@pytest.mark.parametrize(
    "name, option, message",
    [
        ("stat/record-plain.data", "-A", "count with -a"),
        ("stat/record-per-cpu.data", "--per-thread", "not of threads"),
        ("stat/csv-per-cpu.csv", "--per-core", "not by core"),
        ("stat/csv-plain.csv", "--no-scale", "scaled its counts already"),
        ("perf/chain-full.data", "-j", "not counts"),
        ("ftrace/chain-same-run.dat", "-j", "it is a trace.dat"),
        ("perfetto/chain-deflate.pftrace", "-j", "it is a Perfetto trace"),
        ("lttng/chain", "-j", "it is a CTF trace"),
        ("stat", "-j", "a folder"),
    ],
)
def test_what_a_file_cannot_give(wakeline, recorded, name, option, message):
    errors = wakeline("stat", option, recorded / name, status=1).stderr
    assert message in errors and name in errors


@pytest.mark.parametrize(
    "name", ["record-pipe.data", "record-plain.txt", "csv-interval.csv", "json-plain.json"]
)
def test_other_commands_point_to_stat(wakeline, recorded, name):
    assert "'wakeline stat'" in wakeline("why", recorded / "stat" / name, status=1).stderr


@pytest.mark.parametrize("order", "<>")
def test_each_cpu_and_interval_is_scaled_on_its_own(wakeline, order):
    recording = Recording([CYCLES], [0, 1], order, interval_ms=1)
    recording.read(0, 100, 1000, 300, cpu=0)
    recording.read(0, 50, 1000, 1000, cpu=1)
    recording.round(1000, final=False)
    recording.read(0, 110, 2000, 800, cpu=0)
    recording.read(0, 50, 2000, 1000, cpu=1)
    stream = recording.round(2000, final=False)

    def found(*options):
        rows = wakeline.csv("stat", "-", *options, input=stream)
        return [(row["value"], row["running_pct"]) for row in rows]

    assert found() == [(333 + 50, 65), (20, 25)]
    assert found("-A") == [(333, 30), (50, 100), (20, 50), (None, 0)]
    assert found("--no-scale") == [(150, 65), (10, 25)]
    assert found("--summary")[2] == (403, 45)


def test_runs_give_their_mean_and_its_standard_error(wakeline):
    recording = Recording([CYCLES], [-1])
    for value in (90, 100, 110):
        recording.read(0, value)
        recording.round(1000 * value)
    (row,) = wakeline.csv("stat", "-", input=recording.bytes)
    assert (row["value"], row["elapsed_ns"]) == (100, 100_000)
    assert row["variance_pct"] == approx(10 / 3**0.5)
    text = wakeline("stat", "-", input=recording.bytes).stdout
    assert "(3 runs)" in text and text.count("( +-  5.77% )") == 2


def test_a_core_with_a_cpu_that_was_not_counted(wakeline):
    recording = Recording([CYCLES], [0, 1, 2], mode=4)
    recording.topology([(0, 0), (0, 0), (0, 1)])
    for cpu, running in enumerate((1000, 0, 1000)):
        recording.read(0, running, 1000, running, cpu=cpu)
    rows = wakeline.csv("stat", "-", input=recording.round(1000))
    assert [(row["scope"], row["cpus"], row["status"]) for row in rows] == [
        ("S0-D0-C0", 2, "not counted"),
        ("S1-D0-C0", 1, "counted"),
    ]


# From enum aggr_mode in each version's tools/perf/util/stat.h.
@pytest.mark.parametrize(
    "version, core, thread", [("4.19", 3, 4), ("5.15", 4, 5), ("6.6.8", 5, 6), ("6.12", 6, 7)]
)
def test_each_versions_numbers_for_its_modes(wakeline, version, core, thread):
    for mode, scope in ((core, "S0-D0-C0"), (thread, "one-10")):
        recording = Recording([CYCLES], [0], mode=mode, cache_level=version > "6")
        recording.feature(5, recording.pack("I8s", 8, version.encode()))
        recording.topology([(0, 0)])
        recording.read(0, 7, cpu=0)
        assert wakeline.csv("stat", "-", input=recording.round(1000))[0]["scope"] == scope


@pytest.mark.parametrize("written", [(0, 1), (1, 5)], ids=["places in the map", "numbers"])
def test_cpus_of_old_and_new_versions(wakeline, written):
    recording = Recording([CYCLES], [1, 5], mode=0)
    for cpu in written:
        recording.read(0, 7, cpu=cpu)
    rows = wakeline.csv("stat", "-", input=recording.round(1000))
    assert [row["scope"] for row in rows] == ["CPU1", "CPU5"]


def test_identity_comes_from_the_configuration(wakeline):
    core, atom, msr = 4 << 32, 8 << 32, 11
    events = [("a", 0, core), ("b", 0, atom), ("c", 0, atom | 1), ("d", msr, 0), ("e", msr, 2)]
    recording = Recording(events, [-1], mode=5)
    recording.feature(16, recording.pack("III4s", 1, msr, 4, b"msr"))
    for event, value in enumerate((10, 20, 60, 400, 100)):
        recording.read(event, value, thread=1)
    rows = wakeline.json("stat", "-", input=recording.round(1000))
    assert (metrics(rows)["c", "insn per cycle"], metrics(rows)["e", "Busy%"]) == (3, 25)
    assert rows[0]["scope"] == "=t,wo\x1b-11"


def test_a_cut_record_file_gives_its_whole_intervals(wakeline, recorded):
    whole = (recorded / "stat/record-interval.data").read_bytes()
    rows = wakeline.csv("stat", "-", input=whole)
    cut = whole[: whole.index((0x129D5913).to_bytes(8, "little")) + 60]  # the third round
    assert wakeline.csv("stat", "-", input=cut) == rows[:24]
    assert wakeline("stat", "-", input=cut).stderr.count("warning") == 1

    recording = Recording([CLOCK, CYCLES, INSTRUCTIONS], [-1])
    recording.read(0, 1000)
    result = wakeline("stat", "-", input=recording.bytes)
    assert "warning" in result.stderr and "elapsed" not in result.stdout


@pytest.mark.parametrize(
    "name", ["record-per-core.data", "record-per-core.txt", "csv-repeat.csv", "json-per-cpu.json"]
)
def test_damage_never_crashes(wakeline, recorded, name):
    whole = (recorded / "stat" / name).read_bytes()
    chance = random.Random(name)
    for _ in range(20):
        damaged = bytearray(whole[: chance.choice([len(whole), chance.randrange(1, len(whole))])])
        for _ in range(8):
            damaged[chance.randrange(len(damaged))] = chance.choice(b'\xff\x01,."9 \n{')
        assert wakeline("stat", "-", input=bytes(damaged), status=None).status in (0, 1)


def test_stat_report_as_in_perf(wakeline, recorded):
    text = wakeline("stat", "report", "-i", recorded / "stat/arm64-record-plain.data").stdout
    assert "0.25  insn per cycle" in text and "1.000  GHz" in text


def test_the_defaults_of_current_perf(wakeline):
    """It describes events that it never opened, and writes its own readings under no id."""
    recording = Recording([CLOCK], [-1])
    for kind, config in [(0xFFFFFFFE, 1)] * 2 + [(0, 5), (0, 0), (0, 1), (0, 0)]:
        recording.add(64, recording.pack("IIQ112x", kind, 128, config))
    recording.read(0, 1000)
    recording.read(-1, 0)
    result = wakeline("stat", "-x,", "-", input=recording.round(2000))
    assert not result.stderr
    assert [line.split(",")[:3:2] for line in result.stdout.splitlines()] == [
        ["0.00", "task-clock"],
        ["<not supported>", "cycles"],
    ]
