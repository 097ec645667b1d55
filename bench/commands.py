"""Every command that reads a trace, for the cases `scale` and `matrix`."""

import csv
import functools
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable

from measure import run

TABLES = ("text", "csv", "json")
MOMENT = "--time-limit :+0.02"  # a picture holds only so much
SPAN = r"span wait: sched_waking(pid=(.*)).match(sched_switch(next_pid=\1)) latest"


@dataclass(frozen=True)
class Input:
    name: str
    path: Path
    events: int
    thread: str = ""
    span: str | None = SPAN  # None for a saved graph, which has its spans
    sibling: str = ""  # the name of the nearest input
    piped: bool = False


@dataclass(frozen=True)
class Command:
    """THREAD stands for the thread that switches most, and FILE for a new file."""

    name: str
    formats: tuple[str, ...] = TABLES
    more: str = ""  # arguments that the name leaves out
    reads_graphs: bool = False
    served: bool = False  # by the viewer
    memory_share: float | None = None  # of the size of a large trace

    def reads(self, source: Input) -> bool:
        if source.span is None:
            return self.reads_graphs
        return self.name != "report" or source.path.match("*.data*")


COMMANDS = [
    Command("info"),
    Command("dump"),
    Command("tasks", served=True, memory_share=0.05),
    Command("tasks --summary-only", served=True, memory_share=0.10),
    Command("latency", served=True, memory_share=0.10),
    Command("latency --worst 10", served=True, memory_share=0.10),
    Command("latency --intervals", memory_share=0.10),
    Command("why", reads_graphs=True, served=True, memory_share=0.35),
    Command("why --thread THREAD", reads_graphs=True, served=True, memory_share=0.35),
    Command("why --thread THREAD --what-if cause:work=50%", reads_graphs=True, served=True),
    Command("why --thread THREAD --gains", reads_graphs=True, served=True),
    Command("why --folded", (), reads_graphs=True, memory_share=0.35),
    Command("why --span wait", more="--rule SPAN", reads_graphs=True, memory_share=0.35),
    Command("spans --list", more="--top 0 --rule SPAN", reads_graphs=True),
    Command("graph", more="--layer wakeup --top 0", reads_graphs=True, served=True),
    Command("graph --by thread", ("csv", "dot"), "--layer wakeup", reads_graphs=True),
    Command("graph --thread THREAD", ("csv", "dot", "mermaid", "svg"), MOMENT, reads_graphs=True),
    Command("graph --save FILE", (), reads_graphs=True),
    Command("report"),
    Command("diff", more="TRACE"),
    Command("export --to perfetto", (), "--output FILE"),
    Command("export --to sqlite", (), "--output FILE"),
    Command("view --html FILE", (), MOMENT, reads_graphs=True),
]


def rows_of(program: Path, *arguments: str | Path) -> list[dict[str, str]]:
    with tempfile.NamedTemporaryFile() as table:
        run([str(program), *map(str, arguments), "--format", "csv"], table)
        with open(table.name, newline="", encoding="utf-8") as rows:
            return list(csv.DictReader(rows))


@functools.cache
def busiest_thread(program: Path, trace: Path) -> str:
    rows = rows_of(program, "tasks", "--summary-only", trace)
    return max(rows, key=lambda row: int(row["runs"]))["tid"]


def survey(program: Path, name: str, trace: Path, sibling: str = "") -> Input:
    events = sum(int(row["count"]) for row in rows_of(program, "info", "--events", trace))
    span = SPAN.replace("pid", "tid") if trace.is_dir() else SPAN
    return Input(name, trace, events, busiest_thread(program, trace), span, sibling)


def arguments(command: Command, source: Input, scratch: Path) -> list[str]:
    """Without the input itself."""
    more = command.more if source.span else command.more.replace("--rule SPAN", "")
    values = {
        "THREAD": source.thread,
        "SPAN": source.span or "",
        "TRACE": str(source.path),
        "FILE": str(scratch / "output"),
    }
    return [values.get(word, word) for word in shlex.split(f"{command.name} {more}")]


def print_cells(cells: Iterable[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_head(*cells: str) -> None:
    print()
    print_cells(cells)
    print("|---" * len(cells) + "|")
