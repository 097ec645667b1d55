"""A script for `perf script -s`: prints each tracepoint sample as a line of JSON."""

import json
from typing import Any

FIELDS = ("prev_pid", "prev_comm", "prev_state", "next_pid", "next_comm")


def trace_unhandled(name: str, _: object, fields: dict[str, Any], perf: dict[str, Any]) -> None:
    event = {key: perf["sample"][key] for key in ("time", "cpu", "pid", "tid")}
    if name == "sched__sched_switch":
        event |= {key: fields[key] for key in FIELDS}
    print(json.dumps(event))
