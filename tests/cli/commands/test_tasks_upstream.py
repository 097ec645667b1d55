"""wakeline tasks against perf's task-analyzer, whose outputs are in tests/data."""

import csv
import io
import os
import pty
import re
import subprocess
from collections import Counter

import pytest

from support import parse_json, seconds
from task_analyzer import GREY, NO_PID, UPSTREAM, Analysis, split_outputs, without_partial

CASES = [(trace, flags) for trace, kept in UPSTREAM.items() for flags in kept["outputs"]]
CHAIN = "chain-full"


@pytest.fixture
def trace(recorded):
    return lambda name: recorded / "perf" / f"{name}.data"


@pytest.fixture
def tasks(wakeline, trace):
    """Standard output and each CSV file, as the expected values hold them."""

    def run(name, flags):
        stdout = wakeline("tasks", trace(name), *flags.split()).stdout
        files = {path.name: path.read_bytes().decode() for path in wakeline.folder.glob("*.csv")}
        return {"stdout": stdout} | files

    return run


def comparable(outputs):
    parts = split_outputs(outputs)
    if "summary" in parts:
        parts["summary"] = without_partial(parts["summary"])
    return parts


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for name in expected:
        assert actual[name] == expected[name], name


@pytest.mark.parametrize("name, flags", CASES)
def test_the_plain_account_gives_upstreams_output(name, flags):
    upstream = split_outputs(UPSTREAM[name]["outputs"][flags])
    assert_same(Analysis(name, flags, corrected=False).outputs(), upstream)


@pytest.mark.parametrize("name, flags", CASES)
def test_output_is_upstreams_but_for_the_corrections(tasks, name, flags):
    assert_same(comparable(tasks(name, flags)), Analysis(name, flags).outputs())


def test_output_is_upstreams_where_nothing_needs_correcting(tasks):
    flags = "--time-limit 4.0:4.2"
    assert tasks(CHAIN, flags) == UPSTREAM[CHAIN]["outputs"][flags]


@pytest.mark.parametrize(
    "flags",
    [
        "--limit-to-tasks 1009",
        "--filter-tasks 1009",
        "--stdio-color always --highlight-tasks 1009:blue",
        "--stdio-color always --highlight-tasks 1009:blue,1011:green",
        "--summary --limit-to-tasks 1012,rcu_preempt",
        "--summary-extended --filter-tasks 1009,rcu_preempt",
        "--csv-summary summary.csv --filter-tasks 1011",
        "--summary --time-limit 4.0:4.2",
        "--summary-only --time-limit 4.1:",
        "--summary-extended --time-limit :4.1",
        "--csv-summary summary.csv --time-limit 4.0:4.2",
    ],
)
def test_selectors_match_pids_and_apply_to_the_summary(tasks, flags):
    assert_same(comparable(tasks(CHAIN, flags)), Analysis(CHAIN, flags).outputs())


@pytest.mark.parametrize(
    "flags, same_as",
    [
        ("--rename 1011:x", "--rename-comms-by-tids 1011:x"),
        ("--rename nonsense,1011:x", "--rename-comms-by-tids 1011:x"),
        ("--filter-task 1011", "--filter-tasks 1011"),
        ("--limit-to-tasks rcu_*", "--limit-to-tasks rcu_preempt"),
        ("--time-limit :", ""),
        (
            "--stdio-color always --highlight-tasks 15:GREEN",
            "--stdio-color always --highlight-tasks 15:green",
        ),
    ],
)
def test_other_spellings(tasks, flags, same_as):
    assert_same(comparable(tasks(CHAIN, flags)), Analysis(CHAIN, same_as).outputs())


def test_csv_files_are_announced(wakeline, trace):
    done = wakeline("tasks", trace(CHAIN), "--csv", "a.csv", "--csv-summary", "b.csv")
    assert "generating csv at a.csv\n" in done.stdout + done.stderr
    assert "generating csv summary at b.csv\n" in done.stdout + done.stderr


@pytest.mark.parametrize("flags", ["--summary", "--summary-only", "--summary-extended"])
def test_summary_banner(tasks, flags):
    banner = tasks(CHAIN, flags)["stdout"].partition("Summary\n")[2].partition("\n")[0]
    titles = ["Task Information", "Runtime Information"]
    titles += ["Max Inter Task Times"] * (flags == "--summary-extended")
    assert re.split(r"\s{2,}", banner.strip()) == titles


def test_summary_greys_what_upstream_greys(tasks):
    def grey_words(outputs):
        summary = outputs["stdout"].partition("\nSummary\n")[2]
        lines = [line for line in summary.splitlines() if re.search("rcu_preempt|kcompactd", line)]
        return [" ".join(re.findall(r"\033\[90m([^\033]*)", line)).split() for line in lines]

    flags = "--stdio-color always --summary-extended --extended-times"
    upstream = grey_words(UPSTREAM[CHAIN]["outputs"][flags])
    assert [len(words) for words in upstream] == [2, 6]
    assert grey_words(tasks(CHAIN, flags)) == upstream


@pytest.mark.parametrize(
    "flags, env, coloured",
    [([], {}, True), (["--stdio-color", "never"], {}, False), ([], {"NO_COLOR": "1"}, False)],
)
def test_colour_on_a_terminal(wakeline, trace, flags, env, coloured):
    reader, terminal = pty.openpty()
    command = wakeline.command("tasks", trace(CHAIN), "--limit-to-tasks", "16", *flags)
    env = wakeline.env | {"TERM": "xterm"} | env
    subprocess.run(command, stdout=terminal, env=env, check=True)
    text = ""
    while "migration/0" not in text:
        text += os.read(reader, 4096).decode()
    os.close(terminal)
    os.close(reader)
    assert (GREY in text) == coloured


def test_time_limit_includes_both_ends(wakeline, trace):
    run = Analysis(CHAIN).runs[40]

    def found(first, last):
        limit = f"{seconds(first)}:{seconds(last)}"
        rows = wakeline.csv("tasks", trace(CHAIN), "--time-limit", limit)
        return (run.start, run.end) in [(row["in_ns"], row["out_ns"]) for row in rows]

    assert found(run.start, run.end)
    assert not found(run.start + 1, run.end)
    assert not found(run.start, run.end - 1)


@pytest.mark.parametrize(
    "flags, named",
    [
        ("--filter-tasks 1 --limit-to-tasks 2", "--filter-tasks"),
        ("--extended-times --summary-only", "--extended-times"),
        ("--time-limit 4.1", "--time-limit"),
        ("--time-limit soon:", "--time-limit"),
        ("--csv a.csv --csv-summary a.csv", "--csv-summary"),
        ("--csv a.csv --summary", "--csv-summary"),
        ("--csv a.csv --summary-extended", "--csv-summary"),
        ("--csv a.csv --summary-only", "--summary-only"),
        ("--csv a.csv --csv-summary b.csv --summary-only", "--summary-only"),
        ("--rename-comms-by-tids name:x", "TID:NAME"),
        ("--highlight-tasks 1:pink", "pink"),
        ("--stdio-color sometimes", "sometimes"),
    ],
)
def test_refusals(wakeline, trace, flags, named):
    done = wakeline("tasks", trace(CHAIN), *flags.split(), status=2)
    assert named in done.stderr
    assert done.stdout == ""
    assert not list(wakeline.folder.iterdir())


# Upstream's defects. The comparisons above cover PIDs in selectors, filtered summaries, colour in a
# pipe, `--time-limit :` and upper-case colours.


def test_a_lost_switch_makes_no_false_run(wakeline, trace):
    """A LOST record covers the time since its CPU's previous event."""
    lossy = UPSTREAM["messaging-lost"]
    holes = []
    for loss in lossy["losses"]:
        times = [event["time"] for event in lossy["events"] if event["cpu"] == loss["cpu"]]
        holes.append((loss["cpu"], max(t for t in times if t < loss["time"]), loss["time"]))
    assert len(holes) == 24

    def spoilt(run):
        return any(run.cpu == cpu and run.start <= a and b <= run.end for cpu, a, b in holes)

    upstream = Analysis("messaging-lost", corrected=False).runs
    assert any(map(spoilt, upstream))
    rows = wakeline.csv("tasks", trace("messaging-lost"))
    assert [(row["tid"], row["in_ns"], row["out_ns"]) for row in rows] == [
        (run.tid, run.start, run.end) for run in upstream if not spoilt(run)
    ]
    assert re.search("los[ts]", wakeline("tasks", trace("messaging-lost")).stderr)


@pytest.mark.parametrize("name", ["forktree-full", "forktree-switch"])
def test_threads_are_those_of_the_truth_file(wakeline, trace, truth, name):
    """Tids are reused, threads exit, and one execs from a thread that is not its leader."""
    begins = truth(f"perf/{name}.data").begins
    leaves = Counter((begin.pid, begin.tid) for begin in begins if begin.comm == "tree-leaf")
    assert max(leaves.values()) > 1
    summary = wakeline.csv("tasks", "--summary-only", trace(name))
    assert Counter((r["pid"], r["tid"]) for r in summary if r["comm"] == "tree-leaf") == leaves


def test_an_exiting_thread_keeps_its_pid(wakeline, trace):
    names = {n for n, flags in CASES if str(NO_PID) in UPSTREAM[n]["outputs"][flags]["stdout"]}
    assert names
    for name in names:
        assert all(0 < row["pid"] < 32768 for row in wakeline.csv("tasks", trace(name)))


def test_a_run_has_its_name_at_switch_out(wakeline, trace, truth):
    rows = wakeline.csv("tasks", trace(CHAIN))
    for begin in truth(f"perf/{CHAIN}.data").begins:
        own = [row for row in rows if row["tid"] == begin.tid]
        assert next(row for row in own if row["out_ns"] > begin.time)["comm"] == begin.comm


@pytest.mark.parametrize("flag, comm_column", [("--csv", 5), ("--csv-summary", 2)])
def test_odd_names_survive_the_csv_files(tasks, truth, flag, comm_column):
    text = tasks("oddnames-full", f"{flag} out.csv")["out.csv"]
    titles, *rows = csv.reader(io.StringIO(text, newline=""), delimiter=";", strict=True)
    assert {len(row) for row in rows} == {len(titles)}
    last_names = {int(row[comm_column - 1]): row[comm_column] for row in rows}
    expected = {begin.tid: begin.comm for begin in truth("perf/oddnames-full.data").begins}
    for tid, comm in expected.items():
        assert last_names[tid] == ("'" + comm if comm.startswith("=") else comm)


def test_unknown_gaps_are_empty_in_csv_and_null_in_json(wakeline, trace):
    expected = [run.gaps[0] for run in Analysis(CHAIN).runs]
    assert None in expected
    for rows in wakeline.csv("tasks", trace(CHAIN)), wakeline.json("tasks", trace(CHAIN)):
        assert [row["out_in_ns"] for row in rows] == expected


@pytest.mark.parametrize(
    "flags",
    [
        "--summary --limit-to-tasks nobody",
        "--summary-extended --limit-to-tasks 16",
        "--summary --ms --limit-to-tasks 16",
    ],
)
def test_summaries_that_abort_upstream(tasks, flags):
    assert_same(comparable(tasks(CHAIN, flags)), Analysis(CHAIN, flags).outputs())


@pytest.mark.parametrize("name", [CHAIN, "chain-switch", "make-full"])
def test_runs_cut_by_the_ends_of_the_trace_are_partial(wakeline, trace, name):
    """A CPU was watched at least between its own events, and at most for the whole trace."""
    events = UPSTREAM[name]["events"]
    least, most = Counter(), Counter()
    for cpu in {event["cpu"] for event in events}:
        own = [event for event in events if event["cpu"] == cpu]
        first, *_, last = [event for event in own if "prev_pid" in event]
        least[first["prev_pid"]] += first["time"] - own[0]["time"]
        most[first["prev_pid"]] += first["time"] - events[0]["time"]
        least[last["next_pid"]] += own[-1]["time"] - last["time"]
        most[last["next_pid"]] += events[-1]["time"] - last["time"]
    del most[0]
    summary = wakeline.csv("tasks", "--summary-only", trace(name))
    assert most and set(most) <= {row["tid"] for row in summary}
    for row in summary:
        assert least[row["tid"]] <= (row["partial_ns"] or 0) <= most[row["tid"]], row


def test_a_per_task_recording_makes_no_false_run(wakeline, trace, truth):
    """It has switches out only, so two in a row on a CPU are no run."""
    done = wakeline("tasks", "--summary-only", "--format", "json", trace("chain-per-task"),
                    status=None)
    assert re.search(r"-a\b|system-wide|--switch-events|wakeline record", done.stderr)
    cpu_time = {end.tid: end.cpu_ns for end in truth("perf/chain-per-task.data").ends}
    for row in parse_json(done.stdout):
        assert (row["total_ns"] or 0) < cpu_time[row["tid"]] + 5_000_000


def test_a_recording_in_a_pid_namespace_uses_one_numbering(wakeline, trace):
    rows = wakeline.csv("tasks", "--summary-only", trace("chain-in-namespace"))
    by_name = {row["comm"]: row for row in rows}
    leader = by_name["lab-main"]["tid"]
    assert leader > 1000  # the namespace's own numbers start at 1
    for comm in "lab-main", "chain-A", "chain-B", "chain-C":
        assert by_name[comm]["pid"] == leader
    assert by_name["rcu_preempt"]["pid"] in (None, by_name["rcu_preempt"]["tid"])
