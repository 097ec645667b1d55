"""wakeline graph --format dot, mermaid and svg."""

import re
import shutil
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest

from graph_support import pairs_of, wakings

ODD = "perf/oddnames-full.data"
SVG = "{http://www.w3.org/2000/svg}"
CONTROLS = {"\n": "\\n", "\t": "\\t", "\x1b": "\\x1b", "\uffff": "\ufffd"}
HOSTILE = ['"]; x [a="', "\\N\\", "&amp;&#60;", "%%{init:1}%%", "<br/>#59;", "end", "\uffff`*_$$"]


def shown(name, tid):
    return f"{name.translate(str.maketrans(CONTROLS))} ({tid})"


def graphviz(source):
    if not shutil.which("dot"):
        pytest.skip("Graphviz is not installed")
    done = subprocess.run(["dot", "-Tsvg"], input=source.encode(), capture_output=True, timeout=60)
    assert done.returncode == 0 and not re.search(b"Error|Warning", done.stderr), done.stderr
    return done.stdout


def texts(svg):
    found = ElementTree.fromstring(svg).iter(f"{SVG}text")
    return {text.text.replace("\xa0", " ") for text in found}


def participants(mermaid):
    """Checks that each line is one statement with nothing special in its text."""
    first, *lines = mermaid.splitlines()
    assert first == "sequenceDiagram"
    start = r"title|participant r\d+ as|r\d+--?>>r\d+:|Note over r\d+:"
    for line in lines:
        assert re.fullmatch(rf"  ({start}) (#\d+;|[A-Za-z0-9 (),./+-]|[^\x00-\x9f])+", line), line
    names = re.findall(r"participant r\d+ as (.*)", mermaid)
    return [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), name) for name in names]


READERS = {
    "--format svg": texts,
    "--format mermaid": participants,
    "--format dot": lambda source: texts(graphviz(source)),
    "--format dot --by thread": lambda source: texts(graphviz(source)),
}


@pytest.mark.parametrize("options", READERS)
def test_odd_names_are_drawn_as_they_are(wakeline, recorded, truth, options):
    names = {begin.tid: begin.comm for begin in truth(ODD).begins}
    expected = {shown(name, tid) for tid, name in names.items() if name and "rename" not in name}
    drawn = READERS[options](wakeline("graph", *options.split(), recorded / ODD).stdout)
    assert len(expected) > 15 and expected <= set(drawn)


@pytest.mark.parametrize("options", READERS)
def test_names_cannot_break_out(wakeline, tmp_path, options):
    names = dict(enumerate(HOSTILE, 2))
    trace = wakings(tmp_path / '<"a#;>.data', [(1, tid) for tid in names], names)
    drawn = READERS[options](wakeline("graph", *options.split(), trace).stdout)
    assert {shown(name, tid) for tid, name in names.items()} <= set(drawn)


@pytest.mark.parametrize("options", READERS)
def test_every_layer_and_an_empty_picture_can_be_drawn(wakeline, recorded, truth, options):
    trace = "perf/tcp-full.data"
    command = ["graph", *options.split(), "-l", "all,path", "-t", "tcp-client-0", recorded / trace]
    server = shown("tcp-server-0", truth(trace).tid("tcp-server-0"))
    assert server in READERS[options](wakeline(*command).stdout)
    empty = wakeline(*command, "--time-limit", "1:2")
    assert server not in READERS[options](empty.stdout) and "no edges" in empty.stderr


def test_a_picture_has_the_edges_of_the_table(wakeline, recorded):
    command = ["graph", "-l", "wakeup", "--limit-to-tasks", "chain-*"]
    command.append(recorded / "perf/chain-full.data")
    expected = [pair for pair in pairs_of(wakeline.csv(*command)) if pair[0]]
    assert expected

    def tids(source, pattern):
        return {row: int(tid) for row, tid in re.findall(pattern, source)}

    mermaid = wakeline(*command, "--format", "mermaid").stdout
    rows = tids(mermaid, r"participant (r\d+) as .*\((\d+)\)")
    assert [(rows[a], rows[b]) for a, b in re.findall(r"(r\d+)->>(r\d+)", mermaid)] == expected

    svg = ElementTree.fromstring(wakeline(*command, "--format", "svg").stdout)
    tips = "\n".join(title.text for title in svg.iter(f"{SVG}title"))
    assert [(int(a), int(b)) for a, b in re.findall(r"\((\d+)\) to .*\((\d+)\)", tips)] == expected

    dot = wakeline(*command, "--format", "dot").stdout
    rows = tids(dot, r'(r\d+) \[.*"task:(\d+)"')
    edges = re.findall(r"(r\d+)_\d+ -> (r\d+)_\d+ \[label", dot)
    assert [(rows[a], rows[b]) for a, b in edges if a in rows] == expected

    dot = wakeline(*command, "--format", "dot", "--by", "thread").stdout
    rows = tids(dot, r'(r\d+) \[.*"task:(\d+)"')
    edges = re.findall(r"(r\d+) -> (r\d+) .*weight=(\d+)", dot)
    assert {(rows[a], rows[b]): int(n) for a, b, n in edges if a in rows} == Counter(expected)


def test_a_hub_goes_in_the_middle(wakeline, tmp_path):
    """Taking pairs by falling count gives 1, 2, 3, 4, 5, whose arrows span 20 rows."""
    pairs = [(1, 2)] * 4 + [(1, 3)] * 3 + [(1, 4)] * 2 + [(1, 5)]
    diagram = wakeline("graph", "--format", "mermaid", wakings(tmp_path / "perf.data", pairs))
    place = participants(diagram.stdout).index
    assert sum(abs(place(f"t{a} ({a})") - place(f"t{b} ({b})")) for a, b in pairs) == 13


@pytest.mark.parametrize("language", ["dot", "mermaid", "svg"])
def test_a_large_picture_is_refused_with_a_way_out(wakeline, tmp_path, language):
    trace = wakings(tmp_path / "perf.data", [(1, 2), (2, 1)] * 2500)
    command = ["graph", "-l", "wakeup", "--format", language, "-o", "picture", trace]
    error = wakeline(*command, status=1).stderr
    assert "5000 edges" in error and "--hops" in error and not (tmp_path / "picture").exists()
    wakeline(*command, "--time-limit", re.search(r"--time-limit ([\d.:]+)", error)[1])
    assert (tmp_path / "picture").read_text().count("wakeup, CPU 0") == 400


def test_too_many_rows_are_refused(wakeline, tmp_path):
    trace = wakings(tmp_path / "perf.data", [(1, tid) for tid in range(2, 502)])
    error = wakeline("graph", "--format", "dot", "--by", "thread", trace, status=1).stderr
    assert "501 threads" in error


def test_graphviz_copes_with_a_dense_graph(wakeline, recorded):
    options = ["-l", "switch", "--format", "dot", "--by", "thread"]
    source = wakeline("graph", *options, recorded / "perf/messaging-lost.data").stdout
    assert "idle" in texts(graphviz(source))


def test_only_graph_draws(wakeline):
    assert "choose one of text, csv, json" in wakeline("tasks", "--format", "dot", status=2).stderr
