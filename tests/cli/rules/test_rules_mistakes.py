"""Rule files as people save them, and what they are told of their mistakes."""

import random

import pytest

from rules_support import A, B, EXAMPLES, PAIR, write_trace

UPROBES = "perf/messages-uprobes.data"
SEND, RECEIVE = "my_send_event(to=(.*))", r"my_receive_event(to=\1)"
GOOD = f"{SEND}.match({RECEIVE})"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("# Grüße\n" + text).encode("latin-1"),
        lambda text: text.replace("    ", "\t").replace("\n", "  \n\n").rstrip().encode(),
    ],
)
def test_saved_forms(wakeline, recorded, tmp_path, save):
    clean = EXAMPLES / "messages.rules"
    (tmp_path / "a, b.rules").write_bytes(save(clean.read_text()))
    expected = wakeline("graph", recorded / UPROBES, "--rules", clean)
    assert wakeline("graph", recorded / UPROBES, "--rules", "a, b.rules") == expected


# The mistake starts at the @.
@pytest.mark.parametrize(
    "rule, words",
    [
        (f"@my_sned_event(to=(.*)).match({RECEIVE})", "did you mean 'my_send_event'?"),
        (f"@other:{GOOD}", "has no event 'other:my_send_event'"),
        (f"my_send_event(@packet=(.*)).match({RECEIVE})", "did you mean 'packet_no'?"),
        (f"{SEND}.@macth({RECEIVE})", "did you mean 'match'?"),
        (rf"{SEND}.match(my_receive_event(to=@\2))", r"\2 refers to nothing"),
        (rf"{SEND}.match(my_receive_event(to!=@\1))", "only be compared with ="),
        (f"{SEND}.match({RECEIVE}@", "expected ')'"),
        (f"{SEND}@", "expected '.match('"),
        (f"{GOOD} @witin 1s", "did you mean 'within'?"),
        (f"{GOOD} within @5", "a duration with its unit"),
        (rf'{GOOD} label "é @\3"', r"\3 refers to nothing"),
        (f'{GOOD} label @"open', "never closed"),
        (f"@casue x: {GOOD}", "did you mean 'cause'?"),
        (f"layer @wakeup: {GOOD}", "built-in layer"),
        (f"layer x: {GOOD}; layer @x: {GOOD}", "named 'x' too"),
        (f"cause @x: {GOOD} to cpu", "must lead to a task"),
        (f"my_send_event(to=1|@*).match({RECEIVE})", "not a regular expression"),
        (f"my_send_event(to>@few).match({RECEIVE})", "whole number"),
        (f"my_send_event(to=@{'(.)' * 10}).match({RECEIVE})", "can capture 9"),
        ("event: sched_switch:@dependncy from task to cpu", "did you mean 'dependency'?"),
        ("event: sched_switch:dependency from task(@prev_tid) to cpu", "event.FIELD"),
        ("event: sched_switch:dependency from cpu to task(event.@nxt_pid)", "mean 'next_pid'?"),
    ],
)
def test_a_mistake_is_pointed_at(wakeline, recorded, tmp_path, rule, words):
    column, rule = rule.index("@"), rule.replace("@", "")
    (tmp_path / "my.rules").write_text(f"# first\r\n\r\n{rule}\r\n", encoding="utf-8-sig")
    result = wakeline("graph", recorded / UPROBES, "--rules", "my.rules", status=1)
    message, shown, caret = result.stderr.splitlines()
    assert message.startswith(f"wakeline: my.rules:3:{column + 1}: ") and words in message
    assert (shown, caret, result.stdout) == (f"    {rule}", " " * (4 + column) + "^", "")


@pytest.mark.parametrize(
    "rule, words",
    [
        (PAIR.replace("recv", "rcv"), "did you mean 'recv'?"),
        (PAIR.replace("send(id", "send(di"), "did you mean 'id'?"),
        ("event: send:dependency from task to lock(event.ids)", "did you mean 'id'?"),
    ],
)
def test_mistakes_about_markers(wakeline, tmp_path, rule, words):
    trace = write_trace(tmp_path, (1, A, "send: id=1"), (2, B, "recv: id=1"))
    assert words in wakeline("graph", trace, "--rule", rule, status=1).stderr


@pytest.mark.parametrize(
    "rule, words",
    [
        ("my_send_event(to=7).match(my_receive_event)", "(of 20) has to=7; one has to=1"),
        (f"{GOOD} within 1us", "follows a my_send_event event (of 20) within 1.00 us"),
        (
            rf"{SEND}.match(my_receive_event(__probe_ip=\1))",
            r"with the same captures; the first my_send_event has \1=1",
        ),
        (f"{GOOD}\nabsent.match(absent)", "the trace has no absent event"),
    ],
)
def test_a_rule_says_why_it_matches_nothing(wakeline, recorded, rule, words):
    notes = wakeline("graph", recorded / UPROBES, "--rule", rule).stderr
    assert "matches nothing" in notes and words in notes


def test_files_that_hold_no_rules(wakeline, recorded, tmp_path):
    trace = recorded / UPROBES
    (tmp_path / "empty").write_text("# nothing\n")
    for path, words in {
        "empty": "holds no rule",
        "absent": "No such file",
        ".": "Is a directory",
        trace: "not a file of rules",
    }.items():
        result = wakeline("graph", trace, "--rules", path, status=1)
        assert result.stderr.startswith(f"wakeline: {path}: ") and words in result.stderr


def test_output_never_replaces_the_rules(wakeline, recorded, tmp_path):
    (tmp_path / "my.rules").write_text(GOOD)
    for option in ("-o", "--save"):
        wakeline("graph", recorded / UPROBES, "--rules", "my.rules", option, "my.rules", status=2)
    assert (tmp_path / "my.rules").read_text() == GOOD


def test_the_shown_line_stays_text(wakeline, recorded):
    errors = wakeline("graph", recorded / UPROBES, "--rule", "a(b=\x1b[2J]) ?", status=1).stderr
    _, shown, caret = errors.splitlines()
    assert "\x1b" not in errors and shown[caret.index("^")] == "?"


def test_mangled_rules_end_cleanly(wakeline, tmp_path):
    chance = random.Random(6)
    trace = write_trace(tmp_path, (1, A, "send: id=1"), (2, B, "recv: id=1"))
    whole = rf'cause c: {PAIR} many from cpu label "\1"; event: send(id=[[:digit:]]):dependency '
    whole += "from task to x(event.id)"
    for _ in range(300):
        at = chance.randrange(len(whole))
        rest = whole[at + chance.choice([0, 1, 3, 999]):]
        rule = whole[:at] + chance.choice(["", *'\\"()[]{}:,.#=\n9é']) + rest
        result = wakeline("graph", trace, "--rule", rule, status=None)
        assert result.status == 0 or (result.status == 1 and "--rule" in result.stderr)
