"""stat: the metrics, the rules for pairing events, and the layouts."""

import csv
import io
import re

import pytest
from pytest import approx
from stat_support import csv_lines, metrics
from support import parse_json

COUNTS = {
    "task-clock": 2000,
    "cycles": 5_000_000_000,
    "instructions": 4_000_000_000,
    "stalled-cycles-frontend": 1_000_000_000,
    "stalled-cycles-backend": 3_000_000_000,
    "branches": 800,
    "branch-misses": 8,
    "L1-dcache-loads": 1000,
    "L1-dcache-load-misses": 60,
    "L1-icache-loads": 2000,
    "L1-icache-load-misses": 220,
    "LLC-loads": 400,
    "LLC-load-misses": 100,
    "dTLB-loads": 500,
    "dTLB-load-misses": 10,
    "iTLB-loads": 100,
    "iTLB-load-misses": 3,
    "cache-references": 50,
    "cache-misses": 2,
    "cpu/cycles-t/": 2_000_000_000,
    "cpu/cycles-ct/": 1_500_000_000,
    "cpu/tx-start/": 4_000_000,
    "cpu/el-start/": 8_000_000,
    "ref-cycles": 4_000_000_000,
    "msr/tsc/": 2_000_000_000,
    "msr/aperf/": 1_200_000_000,
    "msr/mperf/": 800_000_000,
    "duration_time": 4_000_000_000,
}
EXPECTED = {
    ("task-clock", "CPUs utilized"): 0.5,
    ("cycles", "GHz"): 2.5,
    ("instructions", "insn per cycle"): 0.8,
    ("instructions", "stalled cycles per insn"): 0.75,
    ("stalled-cycles-frontend", "frontend cycles idle"): 20,
    ("stalled-cycles-backend", "backend cycles idle"): 60,
    ("branches", "/sec"): 400,
    ("branch-misses", "of all branches"): 1,
    ("L1-dcache-load-misses", "of all L1-dcache accesses"): 6,
    ("L1-icache-load-misses", "of all L1-icache accesses"): 11,
    ("LLC-load-misses", "of all LL-cache accesses"): 25,
    ("dTLB-load-misses", "of all dTLB cache accesses"): 2,
    ("iTLB-load-misses", "of all iTLB cache accesses"): 3,
    ("cache-misses", "of all cache refs"): 4,
    ("cpu/cycles-t/", "transactional cycles"): 40,
    ("cpu/cycles-ct/", "aborted cycles"): 10,
    ("cpu/tx-start/", "cycles / transaction"): 500,
    ("cpu/el-start/", "cycles / elision"): 250,
    # The TSC has counted 2e9 in the one second that it ran.
    ("ref-cycles", "FREQ MHz"): 2500,
    ("msr/aperf/", "Avg_MHz"): 600,
    ("msr/aperf/", "Bzy_MHz"): 3000,
    ("msr/mperf/", "Busy%"): 40,
}
# The start of a line, and how many fields the output has before the count.
MODES = {
    "all": ("", 0),
    "interval": ("4.000000000,", 1),
    "cpu": ("CPU3,", 1),
    "thread": ("a b-7,", 1),
    "core": ("S0-D0-C1,2,", 2),
    "socket in intervals": ("4.000000000,S1,8,", 3),
}


@pytest.fixture
def stat(wakeline):
    def run(counts, *options, lead="", **more):
        text = counts if isinstance(counts, str) else csv_lines(counts, lead)
        return wakeline("stat", "-", *options, input=text.encode(), **more)

    return run


@pytest.fixture
def values(stat):
    return lambda *args, **more: metrics(parse_json(stat(*args, "--format=json", **more).stdout))


def fields(text, separator=","):
    rows = list(csv.reader(io.StringIO(text), delimiter=separator, strict=True))
    assert len({len(row) for row in rows}) == 1
    return rows


@pytest.mark.parametrize("lead, skip", MODES.values(), ids=MODES)
def test_every_metric_is_in_every_layout(stat, values, lead, skip):
    table = values(COUNTS, lead=lead)
    assert {key: table[key] for key in EXPECTED} == approx(EXPECTED)
    assert values(COUNTS, "--metric-only", lead=lead) == table

    by_label = {label: value for (_, label), value in EXPECTED.items() if label != "/sec"}
    separated = fields(stat(COUNTS, "-x,", lead=lead).stdout)
    assert len(separated[0]) == skip + 7
    objects = parse_json(stat(COUNTS, "-j", lead=lead).stdout)
    lines = re.findall(r"# +([\d.]+)%? +(.*)", stat(COUNTS, lead=lead).stdout)
    headings, row = fields(stat(COUNTS, "-x;", "--metric-only", lead=lead).stdout, ";")
    (wide,) = parse_json(stat(COUNTS, "-j", "--metric-only", lead=lead).stdout)
    for shown in (
        {row[-1]: row[-2] for row in separated},
        {row["metric-unit"]: row["metric-value"] for row in objects},
        {label: value for value, label in lines},
        {re.sub(r".* of all", "of all", key): value for key, value in zip(headings, row)},
        {re.sub(r".* of all", "of all", key): value for key, value in wide.items()},
    ):
        assert {label: float(shown[label]) for label in by_label} == approx(by_label)

    text = stat(COUNTS, "--metric-only", lead=lead).stdout
    heading, numbers = re.search(r"(.*CPUs utilized.*)\n(.*)", text).groups()
    for label, value in by_label.items():
        assert float(numbers[: heading.index(label) + len(label)].split()[-1]) == value


def test_a_missing_metric_keeps_its_place_and_label(stat, wakeline):
    counts = {"task-clock": 1000, "cycles": 100, "instructions": 50, "stalled-cycles-backend": 5}
    text = csv_lines(counts, "1.000000000,")
    text += csv_lines(counts | {"cycles": "<not counted>", "instructions": 0}, "2.000000000,")
    rows = wakeline.csv("stat", "-", input=text.encode())
    assert [row["metric"] for row in rows[:5]] == [row["metric"] for row in rows[5:]]
    assert [row["metric_value"] for row in rows[5:]] == [1, None, None, None, None]
    assert (rows[6]["value"], rows[6]["status"], rows[7]["value"]) == (None, "not counted", 0)
    assert fields(stat(text, "-x,", "--metric-only").stdout)[2][:3] == ["2.000000000", "1.000", ""]
    assert fields(stat(text, "-x,").stdout)[6][1:4] == ["<not counted>", "", "cycles"]


@pytest.mark.parametrize(
    "instructions, cycles, paired",
    [
        ("instructions", "cpu-cycles", True),
        ("instructions:u", "cycles:uppH", True),
        ("cpu/instructions/u", "cycles:u", True),
        ("cpu_core/instructions:u/", "cpu_core/cpu-cycles/u", True),
        ("instructions [cpu_atom]", "cpu_atom/cycles/", True),
        ("instructions:ukh", "cycles/period=1000,inherit=1/", True),
        ("instructions:u", "cycles", False),
        ("instructions:u", "cycles:k", False),
        ("instructions:G", "cycles:H", False),
        ("instructions:I", "cycles", False),
        ("cpu_atom/instructions/", "cpu_core/cycles/", False),
        ("instructions", "arm_cmn/cycles/", False),
        ("instructions", "ref-cycles", False),
    ],
)
def test_events_pair_within_a_pmu_and_modifiers(values, instructions, cycles, paired):
    found = values({instructions: 30, cycles: 10})
    assert found[instructions, "insn per cycle"] == (3 if paired else None)


def test_events_pair_within_a_scope_a_cgroup_and_a_group(wakeline):
    def ipcs(text):
        rows = wakeline.csv("stat", "-", input=text.encode())
        return [row["metric_value"] for row in rows if row["metric"] == "insn per cycle"]

    assert ipcs(csv_lines({"cycles": 5}, "CPU0,") + csv_lines({"instructions": 5}, "CPU1,")) == [
        None
    ]
    cgroups = {"cycles,a": 10, "cycles,b/c": 20, "instructions,b/c": 60, "instructions,d": 1}
    assert ipcs(csv_lines(cgroups)) == [3, None]
    twice = [("cs", 1), ("instructions", 10), ("cycles", 10), ("instructions", 8), ("cycles", 2)]
    assert ipcs(csv_lines(twice)) == [1, 4]


@pytest.mark.parametrize(
    "event, whole, limits",
    [
        ("branch-misses", "branches", (5, 10, 20)),
        ("LLC-load-misses", "LLC-loads", (5, 10, 20)),
        ("stalled-cycles-frontend", "cycles", (10, 30, 50)),
        ("stalled-cycles-backend", "cycles", (20, 50, 75)),
    ],
)
def test_colours_start_above_each_threshold(stat, event, whole, limits):
    shares = [10 * limit + extra for limit in limits for extra in (0, 1)]
    text = "".join(csv_lines({whole: 1000, event: n}, f"CPU{n},") for n in shares)
    for options in ([], ["--metric-only"]):
        shown = stat(text, "--stdio-color=always", *options).stdout
        colours = re.findall(r"(?:\x1b\[(\d+)m)? *[\d.]+%", shown)
        assert colours == ["", "33", "33", "35", "35", "31"]
    for options in (["-x,"], ["-j"], ["--format=csv"], ["--stdio-color=auto"]):
        assert "\x1b" not in stat(text, "--stdio-color=always", *options).stdout
    verdicts = [row.get("metric-threshold") for row in parse_json(stat(text, "-j").stdout)]
    assert verdicts[6::5] == ["good", "bad"]


def test_rates_take_a_prefix_only_for_people(stat, values):
    counts = {"task-clock": 1000, "cs": 1000, "faults": 1001, "r1": 2_500_000, "r2": 7 * 10**12}
    assert [row[-2:] for row in fields(stat(counts, "-x,").stdout)[1:]] == [
        ["1000.000", "/sec"],
        ["1.001", "K/sec"],
        ["2.500", "M/sec"],
        ["7000.000", "G/sec"],
    ]
    assert values(counts)["r2", "/sec"] == 7 * 10**12
    assert " 2,500,000 " in stat(counts, env={"LC_ALL": "en_US.UTF-8"}).stdout
    assert " 2500000 " in stat(counts, "--no-big-num", env={"LC_ALL": "en_US.UTF-8"}).stdout


def test_frequency_needs_a_reference_rate_and_names_it(stat, values):
    counts = {"cycles": 3000, "ref-cycles": 2000}
    assert ("ref-cycles", "FREQ MHz") not in values(counts)
    assert "--base-freq" in stat(counts).stderr
    assert values(counts, "--base-freq=2.4GHz")["ref-cycles", "FREQ MHz"] == 3600
    assert values(COUNTS, "--base-freq=1000")["msr/aperf/", "Bzy_MHz"] == 1500
    assert "2000 MHz, the rate of the TSC" in stat(COUNTS).stderr
    assert values({"msr/aperf/": 10**9})["msr/aperf/", "Avg_MHz"] == 1000


def test_summary_sums_counts_before_it_divides(wakeline):
    text = csv_lines({"task-clock": 100, "cycles": 10, "instructions": 40}, "1.000000000,")
    text += csv_lines({"task-clock": 200, "cycles": 90, "instructions": 10}, "1.500000000,")
    rows = wakeline.csv("stat", "-", "--summary", input=text.encode())
    assert [row["metric_value"] for row in rows if row["event"] == "task-clock"] == [0.1, 0.4, 0.2]
    assert (rows[-1]["time_ns"], rows[-1]["value"], rows[-1]["metric_value"]) == (None, 50, 0.5)
    again = wakeline("stat", "-", "--summary", "-x,", input=text.encode()).stdout
    assert fields(again)[-1][0] == "summary"
    assert wakeline.csv("stat", "-", "--summary", input=again.encode()) == rows


@pytest.mark.parametrize(
    "expression, event, value",
    [
        ("cycles/instructions", "cycles", 1.25),
        ("cpu-cycles-instructions", "cycles", 1e9),
        ("1e3 * branch-misses/branches", "branch-misses", 10),
        ("msr/aperf//msr/mperf/", "msr/aperf/", 1.5),
        ("'cpu/cycles-t/' / cycles-ct", "cpu/cycles-t/", 4 / 3),
        ("2 + 3*4 - 10/5/2 - -1", "task-clock", 14),
        ("(branches-100) * min(2, max(0.5,-3))", "branches", 350),
        ("task-clock / elapsed", "task-clock", 500),
        ("branches / (cycles - cycles)", "branches", None),
        ("max(1, 1/0)", "task-clock", None),
        ("1+2*(" * 32 + "1" + ")" * 32, "task-clock", 2**33 - 1),
    ],
)
def test_a_users_metric(values, expression, event, value):
    assert values(COUNTS, "--metric", f"mine={expression}")[event, "mine"] == approx(value)


def test_a_users_metric_pairs_as_the_others_do(stat, values):
    counts = {"cpu_core/cycles/": 10, "cpu_atom/cycles/": 9, "cpu_core/instructions/": 5}
    both = ["--metric=cpi=cycles/instructions", "--metric=big=cpu_core/cycles/-cpu_atom/cycles/"]
    found = values(counts, *both)
    assert [found[f"cpu_{kind}/cycles/", "cpi"] for kind in ("core", "atom")] == [2, None]
    assert found["cpu_core/cycles/", "big"] == 1
    assert fields(stat(counts, "-x,", *both).stdout)[1][-2:] == ["2.000", "cpi"]
    headings = fields(stat(counts, "-x,", "--metric-only", *both).stdout)[0]
    assert len(set(headings)) == len(headings) and "cpu_atom/cycles/ cpi" in headings


@pytest.mark.parametrize(
    "options, message",
    [
        (["--metric=cycles"], "NAME=EXPRESSION"),
        (["--metric=a=cyclez/2"], "no event is called 'cyclez'; there are task-clock, cycles"),
        (["--metric=a=(cycles"], "')' is missing"),
        (["--metric=a=cycles 2"], "one of + - * /"),
        (["--metric=a=cycles*"], "must come here"),
        (["--metric=a=1", "--metric=a=2"], "twice"),
        (["--metric=a=" + "(" * 400], "deeper than 32"),
        (["--metric=a=" + "-" * 400 + "1"], "deeper than 32"),
        (["--metric=a=" + "1+" * 600], "longer than 1000"),
        (["-x,", "-j"], "only one of"),
        (["-j", "--format=csv"], "only one of"),
        (["-A", "--per-core"], "only one of"),
        (["--base-freq=fast"], "--base-freq"),
    ],
)
def test_mistakes_in_options(stat, options, message):
    result = stat(COUNTS, *options, status=2)
    assert message in result.stderr and not result.stdout


def test_names_stay_text(stat):
    counts, lead = {"cpu/event=1,umask=2/": 5}, '=a"\x1b[2J,b-7,'
    assert "\x1b" not in stat(counts, lead=lead).stdout
    (row,) = fields(stat(counts, "-x,", lead=lead).stdout)
    assert (row[0], row[3]) == ("'" + lead[:-1], "cpu/event=1,umask=2/")
    assert parse_json(stat(counts, "-j", lead=lead).stdout)[0]["thread"] == lead[:-1]
