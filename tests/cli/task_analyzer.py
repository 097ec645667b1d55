"""A slow, plain account of task-analyzer's tables, from the samples that perf script decodes.

Uncorrected, it gives upstream's output, and a test holds it to that. Corrected, it differs only
where this file says `corrected`, which are the differences that wakeline makes on purpose.
"""

import argparse
import json
import lzma
import re
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from statistics import median

from support import DATA, nanoseconds

UPSTREAM = json.loads(lzma.decompress((DATA / "task-analyzer.json.xz").read_bytes()))

NO_PID = 2**32 - 1
DEAD_OR_ZOMBIE = 0x30
COLOURS = dict(grey=90, red=91, green=92, yellow=93, blue=94, violet=95)
GREY, RESET = "\033[90m", "\033[0m"
ROW_TITLES = "Switched-In;Switched-Out;CPU;PID;TID;Comm;Runtime;Time Out-In".split(";")
MORE_ROW_TITLES = "Time Out-Out;Time In-In;Time In-Out".split(";")
ROW_WIDTHS = [17, 17, 3, 8, 8, 16, 10, 15, 15, 15, 15]
SUMMARY_TITLES = "PID;TID;Comm;Runs;Accumulated;Mean;Median;Min;Max;Max At".split(";")
MORE_SUMMARY_TITLES = "Out-In;Max At;Out-Out;In-In;In-Out".split(";")


@dataclass
class Run:
    thread: tuple
    start: int
    end: int
    cpu: int
    pid: int
    tid: int
    comm: str
    gaps: tuple = (None,) * 4  # Out-In, Out-Out, In-In, In-Out

    @property
    def length(self):
        return self.end - self.start


def find_runs(events, corrected):
    on_cpu, pids, deaths = {}, {}, Counter()
    for event in events:
        if event["pid"] != NO_PID:
            pids[event["tid"]] = event["pid"]
        if "prev_pid" not in event:
            continue
        tid, cpu = event["prev_pid"], event["cpu"]
        came_in = on_cpu.get(cpu)
        on_cpu[cpu] = event
        # A thread that calls exec takes its leader's tid, so it can leave under another tid.
        if tid and came_in and (corrected or came_in["next_pid"] == tid):
            thread = came_in["next_pid"], deaths[came_in["next_pid"]]
            pid, comm = event["pid"], came_in["next_comm"]
            if corrected:
                pid = pids.get(tid, tid) if pid == NO_PID else pid
                comm = event["prev_comm"]
            yield Run(thread, came_in["time"], event["time"], cpu, pid, tid, comm)
        if corrected and event["prev_state"] & DEAD_OR_ZOMBIE:
            deaths[tid] += 1
            pids.pop(tid, None)


def parse_flags(flags):
    parser = argparse.ArgumentParser()
    for switch in "ns ms extended-times summary summary-only summary-extended".split():
        parser.add_argument(f"--{switch}", action="store_true")
    for option in (
        "time-limit filter-tasks limit-to-tasks highlight-tasks rename-comms-by-tids stdio-color"
        " csv csv-summary"
    ).split():
        parser.add_argument(f"--{option}", default="")
    return parser.parse_args(flags.split())


class Analysis:
    def __init__(self, trace, flags="", corrected=True):
        self.flags = flags = parse_flags(flags)
        self.corrected = corrected
        self.colour = flags.stdio_color == "always" and not (flags.csv or flags.csv_summary)
        first, _, last = flags.time_limit.partition(":")
        first, last = nanoseconds(first or "0"), nanoseconds(last or "99999")
        pairs = [item.split(":") for item in flags.rename_comms_by_tids.split(",")]
        renames = dict(pair for pair in pairs if len(pair) == 2)

        self.runs, latest = [], {}
        for run in find_runs(UPSTREAM[trace]["events"], corrected):
            if run.start < first or run.end > last:
                continue
            run.comm = renames.get(str(run.tid), run.comm)
            if before := latest.get(run.thread):
                run.gaps = (
                    run.start - before.end,
                    run.end - before.end,
                    run.start - before.start,
                    run.end - before.start,
                )
            latest[run.thread] = run
            self.runs.append(run)

    def keys(self, run):
        """What selects a run, the strongest first."""
        return [run.comm, str(run.tid)] + ([str(run.pid)] if self.corrected else [])

    def shown(self, run):
        keys = set(self.keys(run))
        if self.flags.limit_to_tasks:
            return bool(keys & set(self.flags.limit_to_tasks.split(",")))
        return not keys & set(self.flags.filter_tasks.split(","))

    def highlight(self, run):
        items = (item.partition(":") for item in self.flags.highlight_tasks.split(","))
        colours = {key: COLOURS[colour or "red"] for key, _, colour in items}
        return next((f"\033[{colours[key]}m" for key in self.keys(run) if key in colours), "")

    def time(self, ns):
        return format(-1 if ns is None else Decimal(ns) / 10**9, ".9f" if self.flags.ns else ".6f")

    def duration(self, ns):
        unit = 1 if self.flags.ns else 10**6 if self.flags.ms else 10**3
        value = -1 if ns is None else round(Decimal(ns) / unit, 3)
        return format(value, ".0f" if self.flags.ns else ".3f")

    def row_titles(self):
        return ROW_TITLES + MORE_ROW_TITLES * self.flags.extended_times

    def row_cells(self, run):
        cells = [self.time(run.start), self.time(run.end), *map(str, (run.cpu, run.pid, run.tid))]
        cells += [run.comm, *map(self.duration, (run.length, *run.gaps))]
        return cells[: len(self.row_titles())]

    def rows(self):
        return [self.row_titles(), *map(self.row_cells, filter(self.shown, self.runs))]

    def text_rows(self):
        lines = [" ".join(map(str.rjust, self.row_titles(), ROW_WIDTHS))]
        for run in filter(self.shown, self.runs):
            cells = list(map(str.rjust, self.row_cells(run), ROW_WIDTHS))
            colour = self.highlight(run) if self.colour else ""
            if self.colour and run.pid == run.tid:
                cells[4] = GREY + cells[4] + RESET
            if colour:
                cells[0], cells[5] = colour + cells[0], colour + cells[5]
                cells[-1] += RESET
            lines.append(" ".join(cells))
        return lines

    def summary_cells(self, runs):
        lengths = [Decimal(run.length) for run in runs]
        total = sum(lengths)
        figures = total, total / len(runs), median(lengths), min(lengths), max(lengths)
        cells = [str(runs[-1].pid), str(runs[-1].tid), runs[-1].comm, str(len(runs))]
        cells += map(self.duration, figures)
        cells.append(self.time(max(runs, key=lambda run: run.length).start))
        if self.flags.summary_extended:
            widest = [max((run.gaps[i] for run in runs[1:]), default=None) for i in range(4)]
            at = next((run.start for run in runs[1:] if run.gaps[0] == widest[0]), None)
            cells += [self.duration(widest[0]), self.time(at), *map(self.duration, widest[1:])]
        return cells

    def summary(self):
        threads = {}
        for run in filter(self.shown, self.runs) if self.corrected else self.runs:
            threads.setdefault(run.thread, []).append(run)
        titles = SUMMARY_TITLES + MORE_SUMMARY_TITLES * self.flags.summary_extended
        by_tid = sorted(threads.values(), key=lambda runs: runs[-1].tid)
        return [titles, *map(self.summary_cells, by_tid)]

    def outputs(self):
        """In the form that split_outputs gives."""
        flags, outputs = self.flags, {}
        if flags.csv:
            outputs[flags.csv] = [";".join(row) for row in self.rows()]
        elif not flags.summary_only and not flags.csv_summary:
            outputs["rows"] = self.text_rows()
        if flags.csv_summary:
            outputs[flags.csv_summary] = [";".join(row) for row in self.summary()]
        elif flags.summary or flags.summary_only or flags.summary_extended:
            outputs["summary"] = [" ".join(row).split() for row in self.summary()]
        return outputs


def split_outputs(outputs):
    """Rows and files as exact lines, and the summary as words, since its widths are free."""
    parts = {name: text.split("\n")[:-1] for name, text in outputs.items() if name != "stdout"}
    rows, _, summary = outputs["stdout"].partition("\nSummary\n")
    if lines := [line for line in rows.split("\n")[:-1] if not line.startswith("generating csv")]:
        parts["rows"] = lines
    if summary:
        _banner, *lines = re.sub(r"\033\[\d+m", "", summary).splitlines()
        parts["summary"] = [line.split() for line in lines]
    return parts


def without_partial(summary):
    """Our text summary, less its last column and the threads that have no complete run."""
    titles, *rows = summary
    if titles[-1] != "Partial":
        return summary
    after_runs = len(titles) - titles.count("At") - titles.index("Runs")
    return [titles[:-1]] + [row[:-1] for row in rows if row[-after_runs] != "0"]
