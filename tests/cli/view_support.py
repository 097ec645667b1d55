"""Starts `wakeline view` and asks it what a page would."""

import contextlib
import functools
import http.client
import json
import re
import signal
import subprocess
from urllib.parse import urlencode, urlsplit

from support import PATIENCE

UNKNOWN, RUNNING, RUNNABLE, SLEEPING, UNINTERRUPTIBLE = range(5)
STATES = "unknown running runnable sleeping uninterruptible".split()
PATH_STATES = (
    "unknown running runnable timer disk network interrupt blocked queued interrupted suspended"
).split()
EXACT = -1


def groups(numbers, size):
    return [tuple(numbers[i:i + size]) for i in range(0, len(numbers), size)]


def embedded(page):
    (data,) = re.findall(r'id="wakeline-data">(.*?)</script>', page, re.S)
    return json.loads(data)


class Viewer:
    def __init__(self, process):
        self.process = process
        self.address = process.stdout.readline().decode().strip()
        assert self.address, process.stderr.read()
        self.url = urlsplit(self.address)

    def request(self, target, method="GET", **how):
        """A reply, with its `body` read."""
        link = http.client.HTTPConnection(self.url.netloc, timeout=PATIENCE)
        with contextlib.closing(link):
            link.request(method, target, **how)
            reply = link.getresponse()
            reply.body = reply.read()
            return reply

    def fetch(self, query, status=200, **parameters):
        """`start` and `end` stand for `from` and `to`, and `_` for `-`."""
        keys = {"start": "from", "end": "to", "path_start": "start", "path_end": "end"}
        text = urlencode({
            keys.get(key, key.replace("_", "-")):
                ",".join(map(str, value)) if isinstance(value, list) else value
            for key, value in parameters.items()
        })
        reply = self.request(f"{self.url.path}api/{query}?{text}")
        assert reply.status == status, reply.body
        return reply.body.decode()

    def __call__(self, query, **parameters):
        return json.loads(self.fetch(query, **parameters))

    @functools.cached_property
    def trace(self):
        return self("trace")

    @functools.cached_property
    def rows(self):
        return {row["id"]: row for row in self.trace["rows"]}

    @property
    def origin(self):
        return int(self.trace["origin"])

    @property
    def whole(self):
        return {"start": 0, "end": self.trace["duration"]}

    def row(self, **facts):
        (found,) = (row["id"] for row in self.rows.values() if facts.items() <= row.items())
        return found

    def bars(self, row, width, **view):
        """The bars and the marked delays."""
        (found,) = self("bars", rows=row, width=width, **(view or self.whole))["rows"]
        return groups(found["bars"], 4), groups(found["delays"], 2)


@contextlib.contextmanager
def serving(wakeline, *args, input=b"", env=None, opens=False):
    """It ends with Ctrl-C, and that must give status 0. `errors` is then set."""
    command = wakeline.command("view", *args, *([] if opens else ["--no-open"]))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        command, cwd=wakeline.folder, env=wakeline.env | (env or {}), **pipes
    ) as process:
        try:
            process.stdin.write(input)
            process.stdin.close()
            viewer = Viewer(process)
            yield viewer
            process.send_signal(signal.SIGINT)
            viewer.errors = process.stderr.read().decode()
            assert process.wait(PATIENCE) == 0, viewer.errors
        finally:
            process.kill()
