"""What babeltrace2 prints, as Python values, and wakeline's dump in the same shape."""

import re
import subprocess
from collections import namedtuple

from support import nanoseconds

Event = namedtuple("Event", "time cpu name text")
HEAD = re.compile(r"(?:timestamp = ([-\d.]+), )?(?:[\w:]+ = [^,]*, )*?name = ([^,]*),? ?")
CPU = re.compile(r"cpu_id = (\d+)|perf_cpu = (\d+)")
TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|\[\d+\] =|[\w.]+ =|[^\s,]+')
ESCAPE = re.compile(r"\\(x..|.)")
ESCAPES = dict(zip("abefnrtv", "\a\b\x1b\f\n\r\t\v"))


def events(trace):
    return run("--clock-seconds", "--no-delta", "--names=all", trace)


def run(*arguments):
    output = subprocess.run(["babeltrace2", *arguments], capture_output=True, check=True).stdout
    for line in output.decode(errors="replace").split("\n")[:-1]:
        head, cpu = HEAD.match(line), CPU.search(line)
        time = head[1] and nanoseconds(head[1])
        yield Event(time, cpu and int(cpu[1] or cpu[2]), head[2], line[head.end():])


def events_by_stream(trace, scratch):
    """For the traces whose streams babeltrace2 can read but refuses to merge."""
    for stream in trace.iterdir():
        if stream.is_file() and stream.name != "metadata":
            folder = scratch / stream.name
            folder.mkdir()
            for file in (stream, trace / "metadata"):
                (folder / file.name).symlink_to(file)
            yield from run(
                "run", "--component=in:src.ctf.fs", f'--params=inputs=["{folder}"]',
                "--component=out:sink.text.pretty",
                "--params=clock-seconds=yes,no-delta=yes,name-default=show", "--connect=in:out",
            )


def unquote(token):
    def character(match):
        code = match[1]
        return chr(int(code[1:], 16)) if len(code) == 3 else ESCAPES.get(code, code)

    return ESCAPE.sub(character, token[1:-1])


def parse_value(token, tokens):
    if token == "{":
        return parse_record(tokens)
    if token == "[":
        return [parse_value(next(tokens), tokens) for _ in iter(tokens.__next__, "]")]
    if token == "(":
        *labels, _ = iter(tokens.__next__, "container =")
        value, _ = next(tokens), next(tokens)
        label = "|".join(unquote(label) for label in labels if label != "<unknown>")
        return {"value": int(value, 0)} | ({"label": label} if label else {})
    if token.startswith('"'):
        return unquote(token)
    if token.startswith("0x"):
        return Hexadecimal(token, 16)
    if re.fullmatch(r"0\d+", token):
        return int(token, 8)
    return int(token) if re.fullmatch(r"-?\d+", token) else float(token)


class Hexadecimal(int):
    """babeltrace2 shows a negative one as the bits of its field."""


class Option(namedtuple("Option", "value")):
    """A variant's value; babeltrace2 does not name the option."""


def parse_record(tokens):
    record = {}
    for token in iter(tokens.__next__, "}"):
        if not token.endswith(" ="):
            record = Option(parse_value(token, tokens))
        elif (value := parse_value(next(tokens), tokens)) != {} or "_padding" not in token:
            record[token[:-2]] = value
    return record


def fields(event):
    """The contexts and the payload, under the names that wakeline gives them."""
    scopes = parse_record(iter(TOKEN.findall(event.text) + ["}"]))
    contexts = scopes.get("stream.event.context", {}) | scopes.get("event.context", {})
    return {f"context.{name}": v for name, v in contexts.items()} | scopes.get("event.fields", {})


def agrees(ours, theirs):
    if isinstance(theirs, Option):
        return len(ours) == 1 and agrees(*ours.values(), theirs.value)
    if isinstance(theirs, dict):
        return list(ours) == list(theirs) and agrees(list(ours.values()), list(theirs.values()))
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(agrees, ours, theirs))
    if isinstance(theirs, Hexadecimal) and ours < 0:
        return theirs - ours in (2**8, 2**16, 2**32, 2**64)
    if isinstance(ours, float):
        return f"{ours:g}" == f"{theirs:g}"
    return ours == theirs
