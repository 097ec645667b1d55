"""Checks that includes point down the layers of src/, and never in a circle.

Of a command, only its options.h may be included from outside its folder.

usage: check_includes.py SRC
"""

import graphlib
import re
import sys
from pathlib import Path
from typing import Iterator

# A folder may also use whatever these may use.
MAY_USE: dict[str, list[str]] = {
    "base": [],
    "table": ["base"],
    "event": ["base"],
    "counts": ["event", "readers"],
    "readers": ["event"],
    "kernel": ["event"],
    "symbols": ["readers"],
    "rules": ["kernel"],
    "sync": ["rules"],
    "trace": ["counts", "sync"],
    "graph": ["trace", "symbols"],
    "analysis": ["graph"],
    "report": ["analysis", "table"],
    "commands": ["report"],
    "export": ["commands"],
    "api": ["export"],
    "server": ["export"],
    "record": ["kernel", "counts", "symbols"],
    "watch": ["commands", "record"],
    "cli": ["api", "server", "watch"],
}
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def reachable(layer: str) -> set[str]:
    return {layer}.union(*map(reachable, MAY_USE[layer]))


def includes(path: Path) -> Iterator[tuple[int, str]]:
    """The line and name of each include of one of our own headers."""
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            quote, name = match.groups()
            if quote == '"' or name.partition("/")[0] in MAY_USE:
                yield number, name


def is_another_commands(name: str, user: Path) -> bool:
    """Whether the header is the inside of a command that the user is no part of."""
    parts = Path(name).parts
    is_inside = parts[0] == "commands" and len(parts) > 2 and parts[2:] != ("options.h",)
    return is_inside and parts[:2] != user.parts[:2]


def faults(src: Path) -> Iterator[str]:
    graph: dict[str, list[str]] = {}
    for path in sorted(src.rglob("*.[ch]")):
        relative = path.relative_to(src)
        layer = relative.parts[0]
        if layer not in MAY_USE:
            yield f"{path}: {layer} is not a layer; add it to {Path(__file__).name}"
            continue
        for number, name in includes(path):
            graph.setdefault(str(relative), []).append(name)
            used = name.partition("/")[0]
            if ".." in Path(name).parts or (used not in MAY_USE and (path.parent / name).exists()):
                yield f"{path}:{number}: write the path of {name} from {src}/"
            elif used in MAY_USE and used not in reachable(layer):
                yield f"{path}:{number}: {layer} may not use {name}"
            elif is_another_commands(name, relative):
                yield f"{path}:{number}: {name} is private to its command"
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield "headers include each other: " + ", ".join(error.args[1])


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
