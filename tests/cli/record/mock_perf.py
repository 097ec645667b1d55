"""Stands in for perf under `record` and `watch`, as perf.json in the current folder says."""

import json
import os
import re
import shutil
import signal
import struct
import subprocess
import sys
from pathlib import Path

ATTR_RECORD, EVENT_UPDATE_RECORD, NAME_UPDATE, RAW_TYPE = 64, 78, 2, 4


def describing(events):
    """A perf.data in the form of a pipe, which names these events and has no samples."""

    def record(kind, body):
        return struct.pack("=IHH", kind, 0, 8 + len(body)) + body

    data = b"PERFILE2" + struct.pack("=Q", 16)
    for number, event in enumerate(events, 1):
        identifier_only = 1 << 16
        attr = struct.pack("=II3Q", RAW_TYPE, 64, number, 1, identifier_only).ljust(64, b"\0")
        name = event.encode() + bytes(8 - len(event) % 8)
        data += record(ATTR_RECORD, attr + struct.pack("=Q", number))
        data += record(EVENT_UPDATE_RECORD, struct.pack("=QQ", NAME_UPDATE, number) + name)
    return data


machine = json.loads(Path("perf.json").read_text())
args = sys.argv[1:]
Path("perf.calls").touch()
if args[0] == "list":
    print(*machine["tracepoints"])
    sys.exit()

options = args[: args.index("--")] if "--" in args else args
groups = [value for option, value in zip(options, options[1:]) if option == "-e"]
# A comma between slashes parts terms, and not events.
events = re.findall("[^,/]+(?:/[^/]*/[^,]*)?", ",".join(re.sub("^{|}:S$", "", g) for g in groups))
for refused in machine["refuses"]:
    if refused in options + events:
        sys.exit(f"Error:\nNo permission for {refused}.\nMore advice.")
output = options[options.index("-o") + 1]
if output == "-":
    # It writes the stream up to `pause`, the rest when it is told to flush, and then waits.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    Path("perf.args").write_text(json.dumps([os.getpid(), *args]))
    stream = Path(machine["writes"]).read_bytes()
    sys.stdout.buffer.write(stream[: machine["pause"]])
    sys.stdout.flush()
    (control,) = [int(o.removeprefix("--control=fd:")) for o in options if "--control" in o]
    assert os.read(control, 5) == b"ping\n"
    sys.stdout.buffer.write(stream[machine["pause"]:])
    sys.stdout.flush()
    if not machine["status"]:
        signal.sigwait([signal.SIGINT])
    sys.exit(machine["status"])
if ".part-" not in output:
    opened = [machine["opens_as"].get(event, event) for event in events]
    Path(output).write_bytes(describing(filter(None, opened)))
    sys.exit()

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
Path("perf.args").write_text(json.dumps(args))
if machine["writes"]:
    shutil.copyfile(machine["writes"], output)
if machine["also_creates"]:
    Path(machine["also_creates"]).write_text("someone else's")
if machine["runs_command"]:
    subprocess.run(args[args.index("--") + 1:], check=True)
if "--" not in args:
    print("recording", flush=True)
    signal.sigwait([signal.SIGINT])
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    signal.raise_signal(signal.SIGINT)  # as perf ends
sys.exit(machine["status"])
