"""Times `spans` and `why --span` beside `latency`, and the viewer, on made-up requests."""

import json
import random
import sys
from pathlib import Path

import viewer
from commands import print_cells, print_head
from measure import CommandFailed, run

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests/cli"))

from tcp_scene import Connection, TcpScene  # type: ignore[import] # noqa: E402

CLIENTS, SERVER_TID = range(12, 28), 11
ROUNDS = 125
SEED_REQUESTS = ROUNDS * len(CLIENTS)
SIZES = (100_000, 1_000_000)
RUNS = 3
MOST_GROWTH = 12
# A command, and the most that it may take in times of `latency`.
COMMANDS = {"latency": 1, "spans": 2, "why --span tcp:6379": 4}


def write_seed(path: Path) -> None:
    """All clients ask at once, and one thread answers them in turn. A few jobs are long."""
    chance = random.Random(1)
    scene = TcpScene({tid: "client" for tid in CLIENTS} | {SERVER_TID: "server"})
    scene.start([], [SERVER_TID, *CLIENTS])
    connections = {tid: Connection((40000 + tid, 6379)) for tid in CLIENTS}
    time = 10
    for _ in range(ROUNDS):
        for tid, connection in connections.items():
            scene.ring(time, tid)
            time += 2
            scene.ask(time, tid, connection, wakes=SERVER_TID if tid == CLIENTS[0] else None)
        for tid, connection in connections.items():
            time += 5000 if chance.random() < 0.002 else chance.randrange(5, 20)
            scene.answer(time, SERVER_TID, connection, wakes=tid)
            scene.sleep(time + 1, tid)
        scene.sleep(time + 2, SERVER_TID)
        time += 10
    scene.write(path)


def time_viewer(program: Path, trace: Path) -> None:
    """The scatter and the port's row, whose first queries read every request."""
    with viewer.serving(program, trace) as served:
        views = list(viewer.random_views(0, viewer.first_picture(served)["duration"]))
        print(viewer.ROW.format(*viewer.HEADINGS))
        viewer.print_row("finding the queues", [served.cost("queues", {})], None)
        queues = json.loads(served.fetch("queues", {}))["queues"]
        port = next(queue["id"] for queue in queues if queue["on"] == "tcp:6379")
        dots = {"span": "tcp:6379", "columns": viewer.WIDTH // 8}
        viewer.print_row("reading the spans", [served.cost("scatter", dots)], None)
        for name, query in ("scatter", dots), ("queue", {"id": port, "width": viewer.WIDTH}):
            costs = [served.cost(name, query | {"from": start, "to": end}) for start, end in views]
            viewer.print_row(name, costs, viewer.QUERY_TARGET)


def report(program: Path, scratch: Path) -> None:
    tool, seed, trace = scratch / "stretch", scratch / "seed.data", scratch / "requests.data"
    run(["cc", "-O2", "-o", str(tool), str(ROOT / "tools/lab/stretch.c")])
    write_seed(seed)
    seconds: dict[str, list[float]] = {command: [] for command in COMMANDS}
    for size in SIZES:
        run([str(tool), str(seed), str(size // SEED_REQUESTS), str(trace)])
        with (scratch / "summary").open("w+b") as summary:
            run([str(program), "spans", "--summary", "--format", "csv", "--cache", "never",
                 str(trace)], summary)
            summary.seek(0)
            if f"tcp:6379,{size},".encode() not in summary.read():
                raise CommandFailed(f"spans does not find the {size} requests")
        for command, times in seconds.items():
            cache = [] if command == "latency" else ["--cache", "never"]
            words = [str(program), *command.split(), *cache, str(trace)]
            times.append(min(run(words).cpu for _ in range(RUNS)))
    time_viewer(program, trace)
    trace.unlink()
    sizes = (f"{size:,} requests, CPU s" for size in SIZES)
    print_head("Command", *sizes, "Times as long", "Times latency", "Target", "")
    for command, (small, large) in seconds.items():
        ratio = large / seconds["latency"][1]
        met = ratio <= COMMANDS[command] and large <= MOST_GROWTH * small
        print_cells([
            f"`{command}`", f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}", f"{ratio:.1f}",
            str(COMMANDS[command]), "met" if met else "TOO SLOW",
        ])
