"""Times the queries of `wakeline view` as a page would make them, and then the page itself.

usage: viewer.py PROGRAM TRACE

The screen holds the CPUs and the live threads that switch most, with every layer on.
Views lie anywhere, at any zoom from the whole trace down to 10 us.
"""

import contextlib
import copy
import functools
import http.client
import json
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator
from urllib.parse import urlencode, urlsplit

from measure import CommandFailed, run

COPIES = 10  # of the large perf.data, which makes 31 million events
WIDTH, ROWS, VIEWS, SHORTEST_VIEW = 1600, 50, 300, 10_000
FIRST_PICTURE_TARGET, CACHED_TARGET, QUERY_TARGET = 3.0, 1.0, 0.030
ROW = "{:<22} {:>9} {:>9} {:>9} {:>9} {:>9}  {}"
HEADINGS = ("wakeline view", "Median ms", "95% ms", "Worst ms", "CPU 95%", "Most kB", "")


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    size: int


class Viewer:
    def __init__(self, server: subprocess.Popen[str]):
        assert server.stdout
        self.pid = server.pid
        self.url = urlsplit(server.stdout.readline().strip())
        if not self.url.netloc:
            raise CommandFailed(f"wakeline view: status {server.wait()}")
        self.connection = http.client.HTTPConnection(self.url.netloc)

    def twin(self) -> "Viewer":
        """With a connection of its own."""
        other = copy.copy(self)
        other.connection = http.client.HTTPConnection(self.url.netloc)
        return other

    def cpu_time(self) -> float:
        """The clock's number is what clock_getcpuclockid() gives."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def fetch(self, name: str, query: dict[str, Any]) -> bytes:
        self.connection.request("GET", f"{self.url.path}api/{name}?{urlencode(query)}")
        reply = self.connection.getresponse()
        body = reply.read()
        if reply.status != 200:
            raise CommandFailed(f"api/{name}: {body.decode()}")
        return body

    def cost(self, name: str, query: dict[str, Any]) -> Cost:
        cpu, start = self.cpu_time(), time.perf_counter()
        size = len(self.fetch(name, query))
        return Cost(time.perf_counter() - start, self.cpu_time() - cpu, size)


@contextlib.contextmanager
def serving(program: Path, trace: Path) -> Iterator[Viewer]:
    command = [str(program), "view", "--no-open", "--cache", "always", str(trace)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            yield Viewer(server)
        finally:
            server.terminate()


@functools.cache
def stretch(source: Path, folder: Path) -> Path:
    tool, result = folder / "stretch", folder / "stretched.data"
    run(["cc", "-O2", "-o", str(tool), str(Path(__file__).parents[1] / "tools/lab/stretch.c")])
    run([str(tool), str(source), str(COPIES), str(result)])
    run(["sync", str(result)])  # or the write-back would compete with the timed runs
    return result


def busiest(facts: dict[str, Any], start: int, end: int) -> list[dict[str, Any]]:
    alive = (row for row in facts["rows"] if row.get("born", end) < end and row["died"] > start)
    return sorted(alive, key=lambda row: -int(row["runs"]))


def screen_queries(facts: dict[str, Any], start: int, end: int) -> dict[str, dict[str, Any]]:
    cpus = [row for row in facts["rows"] if row["kind"] == "cpu"]
    threads = busiest(facts, start, end)
    rows = ",".join(str(row["id"]) for row in (cpus + threads)[:ROWS])
    layers = ",".join(layer["name"] for layer in facts["layers"])
    view = {"from": start, "to": end, "width": WIDTH, "rows": rows}
    return {
        "bars": view,
        "groups": view | {"rows": ",".join(str(row["id"]) for row in cpus[:1] + threads[:4])},
        "arrows": view | {"layers": layers},
        "linked": {"from": start, "to": end, "layers": layers},
    }


def first_picture(viewer: Viewer) -> dict[str, Any]:
    facts: dict[str, Any] = json.loads(viewer.fetch("trace", {}))
    queries = screen_queries(facts, 0, facts["duration"])
    viewer.fetch("overview", {"width": WIDTH})
    for name in ("bars", "arrows"):
        viewer.fetch(name, queries[name])
    return facts


def random_views(first: int, last: int) -> Iterator[tuple[int, int]]:
    chance, duration = random.Random(1), last - first
    for _ in range(VIEWS):
        span = max(int(duration * (SHORTEST_VIEW / duration) ** chance.random()), 1)
        start = first + chance.randrange(max(duration - span, 1))
        yield start, start + span


def print_row(name: str, costs: list[Cost], target: float | None) -> None:
    def rank(values: Iterator[float], share: float) -> float:
        return sorted(values)[min(int(len(costs) * share), len(costs) - 1)]

    median, slow, worst = (rank((c.wall for c in costs), share) for share in (0.5, 0.95, 1))
    cpu = rank((cost.cpu for cost in costs), 0.95)
    times = (f"{seconds * 1000:.1f}" for seconds in (median, slow, worst, cpu))
    verdict = "" if target is None else ("met" if slow < target else "TOO SLOW")
    wanted = "" if target is None else f": under {target * 1000:g} ms"
    size = max(cost.size for cost in costs) // 1000 or "-"
    print(ROW.format(name, *times, size, verdict + wanted), flush=True)


def time_in_browser(program: Path, script: str, *arguments: str) -> None:
    print(flush=True)
    command = ["node", str(Path(__file__).parents[1] / "web/tests" / script), *arguments]
    if status := subprocess.call(command, env=os.environ | {"WAKELINE": str(program.resolve())}):
        raise CommandFailed(f"{script}: status {status}")


def report(program: Path, trace: Path) -> None:
    """The cache must be empty."""
    print(ROW.format(*HEADINGS))
    for name, runs, target in (
        ("first picture", 1, FIRST_PICTURE_TARGET), ("... cached", 3, CACHED_TARGET)
    ):
        starts = []
        for _ in range(runs):
            start = time.perf_counter()
            with serving(program, trace) as viewer:
                first_picture(viewer)
                starts.append(Cost(time.perf_counter() - start, viewer.cpu_time(), 0))
        print_row(name, starts, target)

    with serving(program, trace) as viewer:
        facts = first_picture(viewer)
        screens = [screen_queries(facts, *view) for view in random_views(0, facts["duration"])]
        for name in screens[0]:
            print_row(name, [viewer.cost(name, screen[name]) for screen in screens], QUERY_TARGET)

        thread = busiest(facts, 0, facts["duration"])[0]
        walk, *pans = (
            viewer.cost("path", {"thread": thread["id"], "from": start, "to": end, "width": WIDTH})
            for start, end in random_views(thread["born"], thread["died"])
        )
        print_row("walking a path", [walk], None)
        print_row("path", pans, QUERY_TARGET)

        for name in ("why", "latency"):
            with ThreadPoolExecutor() as pool:
                slow = pool.submit(viewer.twin().fetch, "report", {"name": name})
                costs = [viewer.cost("interval", {"row": thread["id"], "time": thread["born"]})]
                while not slow.done() and len(costs) < VIEWS:
                    costs.append(viewer.cost("bars", screens[len(costs)]["bars"]))
                slow.result()
            print_row(f"during {name}", costs, QUERY_TARGET)

    time_in_browser(program, "first-picture.js", str(trace))
    time_in_browser(program, "scrolling.js")


if __name__ == "__main__":
    report(Path(sys.argv[1]), Path(sys.argv[2]))
