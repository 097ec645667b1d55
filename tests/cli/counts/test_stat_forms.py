"""stat on text in the forms that versions, locales and spreadsheets give it."""

import re

import pytest
from pytest import approx
from stat_support import csv_lines, metrics

NUMBER = re.compile(r"\d+(\.\d+)?")


def cells(text, change=lambda cell: cell, separator=",", end="\n"):
    return "".join(separator.join(map(change, x.split(","))) + end for x in text.splitlines())


def numbers(change):
    return lambda cell: change(cell.strip()) if NUMBER.fullmatch(cell.strip()) else cell


def general(number):
    return number.rstrip("0").rstrip(".") if "." in number else number


def grouped(number, mark=",", point="."):
    whole, _, fraction = number.partition(".")
    return f"{int(whole):,}".replace(",", mark) + (point + fraction if fraction else "")


def perf_in_german(text, separator):
    """Times keep their point, and metrics lose their fraction."""
    text = re.sub(r"(\d+)\.\d+(,[^,]+)$", r"\1\2", text, flags=re.M)
    return cells(text, lambda cell: re.sub(r"\.(\d\d%?)$", r",\1", cell), separator)


RESAVED = {
    "semicolons": lambda text: cells(text, separator=";"),
    "tabs": lambda text: cells(text, separator="\t"),
    "spaces": lambda text: cells(text, separator=" "),
    "a long separator": lambda text: cells(text, separator="=|="),
    "apostrophes": lambda text: cells(text, separator="'"),
    "a log's times": lambda text: re.sub(r"(?m)^", "[2026-03-04 10:11:12] ", text),
    "colons": lambda text: cells(text, separator=":"),
    "quotes and CRLF": lambda text: cells(text, lambda cell: f'"{cell}"', end="\r\n"),
    "CR": lambda text: cells(text, end="\r"),
    "no last newline": lambda text: text.rstrip(",\n"),
    "byte order mark": lambda text: "\ufeff" + text.split("\n", 2)[2],
    "UTF-16": lambda text: cells(text, separator="\t", end="\r\n").encode("utf-16"),
    "UTF-16, big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "blank rows": lambda text: text.replace("\n", "\n,,,,,,\n\n"),
    "titles": lambda text: "sep=,\nCycles für 3 runs,2024\nvalue,unit,event\n".encode("cp1252")
    + text.encode(),
    "padded cells": lambda text: cells(text, lambda cell: f"  {cell} ", end=",,,\n"),
    "a blank first column": lambda text: "," + text.replace("\n", "\n,"),
    "one cell a line": lambda text: "".join(f'"{line}";;\n' for line in text.splitlines()),
    "zeros dropped": lambda text: cells(text, numbers(general)),
    "thousands": lambda text: cells(text, numbers(lambda n: f'"{grouped(n)}"')),
    "German": lambda text: cells(text, numbers(lambda n: grouped(general(n), ".", ",")), ";"),
    "French": lambda text: cells(text, numbers(lambda n: grouped(n, "\u202f", ",")), ";"),
    "quoted decimal commas": lambda text: cells(
        text, numbers(lambda n: '"' + general(n).replace(".", ",") + '"')
    ),
    "percentages as fractions": lambda text: re.sub(
        r"([\d.]+)%", lambda match: general(f"{float(match[1]) / 100:.4f}"), text
    ),
}
FILES = [f"csv-{mode}" for mode in ("interval", "per-cpu", "per-core", "repeat")]


@pytest.fixture
def read(wakeline):
    def run(text, *options):
        data = text if isinstance(text, bytes) else text.encode()
        return wakeline.json("stat", "-", *options, input=data)

    return run


@pytest.mark.parametrize("name", FILES)
def test_a_file_saved_again_reads_the_same(read, recorded, name):
    text = (recorded / f"stat/{name}.csv").read_text()
    expected = [approx(row, rel=1e-5) for row in read(text)]
    for form, save in RESAVED.items():
        assert read(save(text)) == expected, form


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("name", [*FILES, "arm64-csv-plain"])
def test_perfs_own_decimal_commas(read, recorded, name, separator):
    text = (recorded / f"stat/{name}.csv").read_text()
    expected = read(text)
    for row in expected:
        if not row["time_ns"]:  # only perf's metric told how long the run took
            row["elapsed_ns"] = None
            row["metric_value"] = None if row["unit"] == "msec" else row["metric_value"]
    assert read(perf_in_german(text, separator)) == expected


def test_json_with_decimal_commas_or_written_again(read, recorded):
    text = (recorded / "stat/json-per-core.json").read_text()
    assert read(re.sub(r"(\d)\.(\d)", r"\1,\2", text)) == read(text)
    array = "[" + text.split("\n", 2)[2].replace("}", "\n},").replace(", ", ",\n  ") + "]"
    assert read(array.replace("/", "\\/").replace("aggregate-number", "counters")) == read(text)


@pytest.mark.parametrize("layout", [[], ["-x,"], ["-x", "\\t"], ["-j"]], ids=str)
@pytest.mark.parametrize("name", ["csv-interval.csv", "csv-per-core.csv", "csv-repeat.csv"])
def test_our_own_output_reads_back(wakeline, read, recorded, name, layout):
    def essence(rows):
        keys = ("time_ns", "scope", "event", "value", "status", "cpus")
        return [[row[key] for key in keys] + [row["variance_pct"] or 0] for row in rows]

    path = recorded / "stat" / name
    assert essence(read(wakeline("stat", path, *layout).stdout)) == essence(read(path.read_text()))


@pytest.mark.parametrize(
    "text",
    [
        "2.500000,task-clock\n5000000,cycles\n",
        "2.500000,,task-clock\n5000000,,cycles\n",
        "2.50,msec,task-clock,2500000,100.00\n5000000,,cycles,2500000,100.00\n",
        "2500000,,task-clock,2500000,100.00,0.5,CPUs  CPUs_utilized\n5000000,,cycles,9,100.00,,\n",
        "2.50,msec,task-clock,2500000,100.00,1.00%\n5000000,,cycles,2500000,100.00,2.00%\n",
        " 2.500000  task-clock (msec)  #  0.9 CPUs utilized\n 5,000,000  cycles  [50.00%]\n",
        " 2,500000 task-clock\n 5\u202f000\u202f000 cycles (scaled from 50,00%)\n",
        " 2.50 msec task-clock\n 50,00,000 cycles\n",
        " 2.50 msec task-clock\n 5'000'000 cycles\n",
    ],
)
def test_other_versions_and_locales(read, text):
    assert metrics(read(text))["cycles", "GHz"] == 2


@pytest.mark.parametrize(
    "lead", ["S0-C1,2", "S0-D0,2", "S1,2", "N0,2", "S0-D0-CLS1,2", "S0-D0-L3-ID0,2", "9,x #1-5"]
)
def test_scopes(read, lead):
    (row,) = read(csv_lines({"cycles": 7}, f"1.500000000,{lead},"))
    assert (row["scope"], row["value"]) == (lead.removesuffix(",2"), 7)


def test_appended_runs_stay_apart(read):
    first, second = {"cycles": 10, "instructions": 10}, {"cycles": 10, "instructions": 30}
    for lead, between in (("", ""), ("", "# started on Sat\n"), ("1.000000000,", "# started on\n")):
        rows = read(csv_lines(first, lead) + between + csv_lines(second, lead))
        assert [(row["run"], row["metric_value"]) for row in rows[1::2]] == [(1, 1), (2, 3)]


def test_a_commands_own_output_is_left_out(read, recorded):
    for name in ("record-plain.txt", "record-interval.txt"):
        text = (recorded / "stat" / name).read_text()
        assert read("3 files\n" * 500 + text + "1000 cycles\n") == read(text)


@pytest.mark.parametrize("count", ["", "n/a", "<not\xa0supported>"])
@pytest.mark.parametrize("line", ["0.100460796,{},,{},60107670,100.00,,\n", "0.100460796 {} {}\n"])
def test_an_intervals_time_is_not_taken_for_a_damaged_count(wakeline, line, count):
    text = line.format(12, "page-faults") + line.format(count, "cpu-clock")
    assert "line 2 has a number" in wakeline("stat", "-", input=text.encode(), status=1).stderr


def test_a_log_that_starts_late(read):
    rows = read("57.000000000,500.00,msec,task-clock,500000000,100.00,0.500,CPUs utilized\n")
    assert rows[0]["metric_value"] == 0.5


@pytest.mark.parametrize("name", ["csv-interval.csv", "json-interval.json", "record-interval.txt"])
def test_a_cut_line_is_left_out_with_a_warning(wakeline, read, recorded, name):
    text = (recorded / "stat" / name).read_text()
    cut = text[: text.rindex("page-faults") + 6]
    assert read(cut) == read(text)[:-5]
    assert "cut short" in wakeline("stat", "-", input=cut.encode()).stderr
    whole_lines = cut[: cut.rindex("\n") + 1].encode()
    assert "last interval lacks" in wakeline("stat", "-", input=whole_lines).stderr


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("2474507783", "2.47451E+09", "line 7 has a count in scientific notation"),
        ("2474507783", "########", "line 7 has a number or name that is missing, damaged"),
        ("953.18,", ",", "line 9 has a number or name that is missing, damaged"),
        (",", "\0", "not text"),
    ],
)
def test_lost_digits_are_refused(wakeline, recorded, old, new, message):
    text = (recorded / "stat/csv-per-core.csv").read_text().replace(old, new)
    result = wakeline("stat", "-", input=text.encode(), status=1)
    assert message in result.stderr and not result.stdout


def test_files_without_usable_counts(wakeline, recorded):
    lines = (recorded / "stat/csv-interval.csv").read_text().splitlines(True)[2:]
    for text, message in {
        "GHz,insn per cycle,\n3.1,0.5,\n": "--metric-only",
        "1,apples\n2,pears\n": "no line has a count",
        "".join(sorted(lines, key=lambda line: line.split(",")[3])): "sorted by event",
        csv_lines({f"e{number}": 1 for number in range(8193)}): "more than 8192 events",
    }.items():
        assert message in wakeline("stat", "-", input=text.encode(), status=1).stderr


LONG_LOG_LINES = {
    "csv": "{}.000000000,{},,cycles,1000,100.00,,\r\n",
    "text": "{}.000000000 {} cycles\n",
    "json": '{{\n "interval": {}.0,\n "counter-value": "{}",\n "event": "cycles"\n}},\n',
}


@pytest.mark.parametrize(
    "form, encoding", [*((f, "utf-8") for f in LONG_LOG_LINES), ("csv", "utf-16")]
)
def test_a_log_of_many_pieces(wakeline, tmp_path, form, encoding):
    counts = [7 * n for n in range(1, 25_000)]
    text = "".join(LONG_LOG_LINES[form].format(count // 7, count) for count in counts)
    (tmp_path / "log").write_bytes(text.encode(encoding))
    lines = wakeline("stat", "--format=csv", "log").stdout.splitlines()[1:]
    assert [float(line.split(",")[3]) for line in lines] == counts


def test_counts_amid_much_other_output(wakeline):
    noise = "compiling a file\n" * 50_000
    report = " Performance counter stats for 'make':\n 12 cycles\n 1.0 seconds time elapsed\n"
    (row,) = wakeline.csv("stat", "-", input=(noise + report + noise).encode())
    assert (row["event"], row["value"], row["elapsed_ns"]) == ("cycles", 12, 10**9)


@pytest.mark.parametrize("quote, separator", [("", ";"), ('"', ","), ("'", "\t")])
def test_terms_that_a_spreadsheet_split(wakeline, quote, separator):
    counts = {"cycles": 10, "cpu/event=0x3c,umask=1/": 20}
    text = cells(csv_lines(counts), lambda cell: quote + cell + quote, separator)
    rows = wakeline.csv("stat", "-", input=text.encode())
    assert {row["event"]: row["value"] for row in rows} == counts


def test_row_numbers_are_not_times(wakeline):
    text = csv_lines({"cycles": 10}, "1,") + csv_lines({"instructions": 20}, "2,")
    assert "numbers the rows" in wakeline("stat", "-", input=text.encode(), status=1).stderr


def report(lines, end="0.600000000 seconds time elapsed"):
    return f" Performance counter stats for './job':\n\n{lines}\n {end}\n"


TOP_DOWN = report("""
    1,000      cpu_core/cycles/   #      4.0 GHz  cycles_frequency       (99.81%)
    9,000      TOPDOWN.SLOTS      #     30.5 %  tma_backend_bound
                                  #     -1.5 %  tma_retiring             (75.00%)
      TopdownL1 (cpu_atom)        #      4.8 %  tma_bad_speculation
                                  #     20.0 %  tma_frontend_bound       (50.00%)
""")


@pytest.mark.parametrize("layout", [None, [], ["-x,"], ["-j"]], ids=str)
def test_metrics_that_only_perf_can_work_out_are_kept(wakeline, read, layout):
    text = TOP_DOWN
    if layout is not None:
        text = wakeline("stat", "-", *layout, input=text.encode()).stdout
    keys = ("event", "value", "running_pct", "metric", "metric_value")
    assert [tuple(row[key] for key in keys) for row in read(text)] == [
        ("cpu_core/cycles/", 1000, 99.81, "GHz", None),
        ("TOPDOWN.SLOTS", 9000, 75, "/sec", None),
        ("TOPDOWN.SLOTS", 9000, 75, "tma_backend_bound", 30.5),
        ("TOPDOWN.SLOTS", 9000, 75, "tma_retiring", -1.5),
        ("TopdownL1 (cpu_atom)", None, 50, "tma_bad_speculation", 4.8),
        ("TopdownL1 (cpu_atom)", None, 50, "tma_frontend_bound", 20),
    ]


@pytest.mark.parametrize("scope", ["", "CPU1,", "S0-D0-C1,2,", "job-12,"])
@pytest.mark.parametrize("layout", [[], ["-x,"], ["-j"]], ids=str)
def test_top_down_intervals_are_kept_and_not_summed(wakeline, read, scope, layout):
    text = ""
    for second in 1, 2:
        lead = f"{second}.000000000,{scope}"
        text += csv_lines({"cycles": 10}, lead)
        text += f"{lead},1000,100.00,,,,TopdownL1\n{lead},,,,,{second}0.5,%  tma_retiring\n"
    again = wakeline("stat", "-", *layout, input=text.encode()).stdout
    for rows in read(text, "--summary"), read(again, "--summary"):
        assert [(row["value"], row["metric_value"]) for row in rows] == [
            *[(10, None), (None, 10.5), (10, None), (None, 20.5)],
            (20, None),
        ]
        assert len({row["scope"] for row in rows}) == 1


@pytest.mark.parametrize(
    "prefix",
    ["2026-03-04T10:11:{}.1234567Z ", "job\tstep\t10:11:{} ", "web_1  | ", "> ", "\033[32;1m"],
)
def test_a_logs_prefixes_are_taken_off(read, prefix):
    lines = TOP_DOWN.splitlines(True)
    assert read("".join(prefix.format(n + 10) + x for n, x in enumerate(lines))) == read(TOP_DOWN)


def test_an_event_pairs_with_the_twin_that_was_counted_with_it(read):
    text = report("""
        60 cycles (98.32%)
        24 cycles (95.12%)
        18 instructions (95.12%)
        80 branches (35.49%)
        10 branch-misses (5.15%)
        50 branches (5.15%)
    """)
    found = metrics(read(text, "--metric", "mine=instructions/cycles"))
    assert found["instructions", "insn per cycle"] == found["instructions", "mine"] == 0.75
    assert found["branch-misses", "of all branches"] == 20


@pytest.mark.parametrize("lead", ["", "CPU0"])
def test_share_and_variance_on_a_second_line(read, lead):
    text = report(f"""
        {lead} 20 instructions  # 2.00 insn per cycle
        {lead}                  # 0.59 stalled cycles per insn ( +- 1.25% ) (83.33%)
        {lead} 10 cycles
    """)
    assert [(row["running_pct"], row["variance_pct"]) for row in read(text)] == [
        (83.33, 1.25),
        (100, None),
    ]


def test_the_error_of_the_elapsed_time_keeps_its_digits(wakeline):
    text = report("5 cycles", "2.020000000 +- 0.005773503 seconds time elapsed  ( +-  0.29% )")
    assert "+- 0.005773503 seconds" in wakeline("stat", "-", input=text.encode()).stdout
    text = report("5 cycles", "0.00232 +- 0.00115 seconds time elapsed  ( +- 49.45% )")
    assert "49.45%" in wakeline("stat", "-", input=text.encode()).stdout


@pytest.mark.parametrize(
    "cpus, label, elapsed",
    [
        (0.1, "CPUs  CPUs_utilized", None),
        (0.002, "CPUs utilized", None),
        (0.1, "CPUs utilized", 1_490_000_000),
        (14.9, "CPUs  CPUs_utilized", 10_000_000),
    ],
)
def test_elapsed_time_needs_enough_digits(read, cpus, label, elapsed):
    (row,) = read(f"149.00,msec,task-clock,149000000,100.00,{cpus},{label}\n")
    assert (row["elapsed_ns"], row["metric_value"]) == (elapsed, approx(cpus))


@pytest.mark.parametrize("running, percent", [(4000, None), (None, 50.5)])
def test_an_empty_cell_is_unknown(read, running, percent):
    line = f"400.00,msec,task-clock,{running or ''},{percent or ''},0.800,CPUs utilized\n"
    row = read(line + csv_lines({"cycles": 1}))[0]
    assert (row["running_ns"], row["running_pct"]) == (running, percent)
    assert row["elapsed_ns"] == 500_000_000


def test_a_count_without_its_event_is_refused(wakeline):
    text = csv_lines({"cycles": 1, "": 2})
    assert "line 2" in wakeline("stat", "-", input=text.encode(), status=1).stderr


def test_a_long_line_is_read_or_remarked_on(wakeline, read):
    name = "cpu/event=1,name=" + "x" * 5000 + "/"
    assert read(csv_lines({"cycles": 1, name: 2}))[1]["event"] == name
    text = csv_lines({"cycles": 1, "cpu/" + "umask=1," * 600 + "/": 2})
    assert "line 2" in wakeline("stat", "-", input=text.encode()).stderr
    table = report("5 cycles\n 0.000003 (-0.001000) " + "#" * 5000)
    assert not wakeline("stat", "-", input=table.encode()).stderr


def test_simpleperf_is_refused_by_name(wakeline):
    text = b"Performance counter statistics:\n 9 cpu-cycles # 1 GHz\nTotal test time: 1 seconds.\n"
    assert "simpleperf stat" in wakeline("stat", "-", input=text, status=1).stderr


@pytest.mark.parametrize("order", [("bad", "good"), ("good", "bad"), ("bad", "bad")])
def test_diff_names_what_is_wrong_with_a_file_of_counts(wakeline, tmp_path, order):
    (tmp_path / "good").write_text(csv_lines({"cycles": 1, "instructions": 2}))
    (tmp_path / "bad").write_text(csv_lines({"cycles": 1, "instructions": "1.87E+12"}))
    message = wakeline("diff", *order, status=1).stderr
    assert "bad: line 2 has a count in scientific notation" in message


def test_any_word_before_a_known_event_is_its_unit(read):
    (row,) = read("2.50,msec.,task-clock,2500000,100.00,,\n")
    assert (row["event"], row["value"], row["cgroup"]) == ("task-clock", 2.5, None)
