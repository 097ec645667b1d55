"""Runs the fuzz targets, seeded from our recordings and from the small files that the tests write.

The corpus and the findings stay in the build folder. Put a mended finding in
tests/fuzz/regressions/TARGET, compressed with zstd; the tests replay it.
"""

import argparse
import hashlib
import itertools
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parents[1]
SEPARATOR = b"\n--stream--\n"
LARGEST_SEED = 96 << 10
TEXT_SEED = 6 << 10
SEEDING_TESTS = (
    "perf_layouts eventheader tracedat_forms text_lines ctf_metadata ctf_streams why_causes spans"
    " addendum archives perfetto_packets watch"
).split()
GRAPH_SOURCES = [
    f"perf/{name}.data"
    for name in ("chain-callchains", "arm64-chain-switch-counters", "tcp-full", "disk-full")
]

Seed = tuple[str, bytes]


def head(path: Path, size: int = LARGEST_SEED + 1) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def ctf_seeds(metadata: Path) -> Iterator[Seed]:
    text = head(metadata)
    for stream in metadata.parent.iterdir():
        if stream.is_file() and stream != metadata:
            seed = text + SEPARATOR + head(stream, 16 << 10)
            yield "ctf-json" if b"\x1e" in text[:64] else "ctf-tsdl", seed
            yield "ctf-stream", seed
            return


def file_seeds(path: Path) -> Iterator[Seed]:
    if path.name == "metadata":
        yield from ctf_seeds(path)
        return
    content = head(path)
    if path.parent.name == "stat" and path.suffix != ".truth":
        yield "stat", content
    elif content.startswith((b"PERFILE2", b"2ELIFREP")):
        # The fuzzer's build takes every checksum to be 0.
        yield "perf", re.sub(rb"(wakeline-addendum\t\d+\t\d+\t)[0-9a-f]+", rb"\g<1>0", content)
        if content[8:16].strip(b"\0") == b"\x10":
            yield "stream", content[:LARGEST_SEED]
    elif content.startswith(b"\x17\x08Dtracing"):
        yield "trace-dat", content
    elif path.suffix == ".pftrace":
        yield "perfetto", content[:LARGEST_SEED]
    elif content.startswith(b"\x89WKLGR") and path.suffix == ".seed":
        yield "graph", content
    elif path.name == "packed":
        yield "archive", content
    elif path.suffix == ".rules":
        yield "rules", content
    elif path.suffix == ".txt":
        yield "text", content[:TEXT_SEED]


def typed_seeds() -> Iterator[Seed]:
    for line in (ROOT / "tests/fuzz/seeds.txt").read_bytes().splitlines():
        target, _, seed = line.partition(b" ")
        yield target.decode(), seed


def write_material(folder: Path, build: Path) -> None:
    for archive in (ROOT / "tests/data").glob("*.tar.zst"):
        subprocess.run(["tar", "--zstd", "-xf", archive, "-C", folder], check=True)
    for number, trace in enumerate(GRAPH_SOURCES):
        save = ["graph", "--save", f"{number}.seed", trace]
        subprocess.run([build / "tests/fuzz/unchecked-wakeline", *save], cwd=folder, check=True)
    tests = [next(ROOT.glob(f"tests/cli/*/test_{name}.py")) for name in SEEDING_TESTS]
    pytest = [sys.executable, "-m", "pytest", "-q", f"--basetemp={folder / 'tests'}"]
    subprocess.run([*pytest, *tests], cwd=ROOT, check=True)


def seed_corpus(corpus: Path, build: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_material(Path(folder), build)
        paths = filter(Path.is_file, [*Path(folder).rglob("*"), *(ROOT / "examples").rglob("*")])
        for target, seed in itertools.chain(typed_seeds(), *map(file_seeds, paths)):
            if len(seed) <= LARGEST_SEED:
                (corpus / target).mkdir(parents=True, exist_ok=True)
                (corpus / target / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def fuzz(build: Path, target: str, seconds: int) -> bool:
    corpus, log = build / "corpus" / target, build / f"{target}.log"
    corpus.mkdir(exist_ok=True)
    command = [
        str(build / "tests/fuzz/fuzz"),
        f"--target={target}",
        f"-max_total_time={seconds}",
        f"-artifact_prefix={build}/{target}-",
        "-timeout=20",
        "-print_final_stats=1",
        str(corpus),
    ]
    # GLib's own allocator would hide faults from the sanitizers.
    environment = os.environ | {"G_SLICE": "always-malloc"}
    with log.open("w") as output:
        clean = subprocess.run(command, cwd=ROOT, env=environment, stderr=output).returncode == 0
    print(f"{target}: {'no finding' if clean else f'a finding: see {log}'}", flush=True)
    return clean


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("targets", nargs="*", help="default: all")
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    arguments = parser.parse_intermixed_args()
    build = arguments.build.resolve()
    listing = subprocess.run(
        [build / "tests/fuzz/fuzz"], cwd=ROOT, capture_output=True, text=True
    )

    if not (build / "corpus").exists():
        seed_corpus(build / "corpus", build)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        targets = arguments.targets or listing.stdout.split()
        return not all([*pool.map(lambda name: fuzz(build, name, arguments.seconds), targets)])


if __name__ == "__main__":
    sys.exit(main())
