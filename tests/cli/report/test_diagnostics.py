"""`info --diagnostics`, and the same diagnostics in saved graphs and the cache."""

import re
from pathlib import Path

from hosts_support import MS, START, Host, save
from script import Script

ROOT = Path(__file__).parents[3]


def take_turns(script, start=START):
    for turn in range(10):
        script.switch(start + turn * MS, 0, 100 + turn % 2)
    return script


def lossy(path):
    script = take_turns(Script())
    script.lost(START + 20 * MS, 0, 7)
    take_turns(script, START + 21 * MS).lost(START + 40 * MS, 0, 5)
    return take_turns(script, START + 41 * MS).write(path)


def by_code(wakeline, *traces):
    return {row["code"]: row for row in wakeline.json("info", "--diagnostics", *traces)}


def test_a_whole_trace_has_none(wakeline, tmp_path):
    assert by_code(wakeline, take_turns(Script()).write(tmp_path / "whole.data")) == {}
    assert wakeline("info", "--diagnostics", "whole.data").stdout.startswith("Nothing seems")


def test_losses_are_counted_and_worded_as_in_the_warning(wakeline, tmp_path):
    trace = lossy(tmp_path / "lossy.data")
    lost = by_code(wakeline, trace)["lost"]
    assert (lost["trace"], lost["severity"], lost["count"]) == (str(trace), "warning", 7 + 5)
    assert "lost 12 events in 2 places" in lost["message"]
    assert lost["message"] in wakeline("latency", trace).stderr


def test_what_only_the_model_finds_is_listed(wakeline, tmp_path):
    trace = lossy(tmp_path / "lossy.data")
    messages = [row["message"] for row in by_code(wakeline, trace).values()]
    assert "runs_broken" in by_code(wakeline, trace)
    assert "; ".join(messages) in wakeline("tasks", trace).stderr


def test_damage_is_listed(wakeline, tmp_path):
    trace = take_turns(Script()).write(tmp_path / "cut.data")
    trace.write_bytes(trace.read_bytes()[:-20])
    assert "cut short" in by_code(wakeline, trace)["damaged"]["message"]


def test_each_of_several_traces_has_its_own(wakeline, tmp_path):
    first, second = take_turns(Host("one")), take_turns(Host("two"))
    second.lost(START + 20 * MS, 0, 3)
    traces = save(tmp_path, first, take_turns(second, START + 21 * MS))
    found = by_code(wakeline, *traces)
    assert (found["lost"]["trace"], found["lost"]["count"]) == (str(traces[1]), 3)
    assert found["host_unlinked"]["subject"] == "two"


def test_a_graph_keeps_them_without_their_words(wakeline, tmp_path):
    trace = lossy(tmp_path / "lossy.data")
    wakeline("graph", "--save", "saved", trace)
    assert b"lost" not in (tmp_path / "saved").read_bytes()
    assert "lost 12 events in 2 places" in wakeline("graph", "-lswitch", "saved").stderr
    command = "graph", "-lswitch", "--cache=always", trace
    fresh, cached = wakeline(*command).stderr, wakeline(*command).stderr
    assert "lost 12 events" in cached and cached == fresh


def test_it_excludes_the_other_tables(wakeline):
    assert "--diagnostics" in wakeline("info", "--diagnostics", "--losses", status=2).stderr


def test_the_manual_has_every_code_with_its_number():
    header = (ROOT / "src/event/diagnostic.h").read_text()
    codes = re.findall(r"^\tWKL_DIAGNOSTIC_(\w+),$", header, re.M)[:-1]
    manual = (ROOT / "docs/diagnostics.md").read_text()
    listed = re.findall(r"^\| (\d+) \| `(\w+)`", manual, re.M)
    assert listed == [(str(number), code.lower()) for number, code in enumerate(codes)]
