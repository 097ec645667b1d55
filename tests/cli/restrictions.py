"""Cuts a simulated trace down as recorders do, and writes it in each format."""

import struct
from collections import defaultdict

import perfwriter
from ctf_writer import Lttng, Packet
from scene import FIELD_TEXTS
from support import seconds
from tracedat import SWITCH, WAKING, Dat

MIGRATION_TEXT = "comm={comm} pid={pid} prio={prio} orig_cpu={orig_cpu} dest_cpu={dest_cpu}"
TEXTS = FIELD_TEXTS | {"sched_migrate_task": MIGRATION_TEXT}
STATE_BITS = {"R": 0, "R+": 0x100, "S": 1, "D": 2, "K": 2, "T": 4, "I": 0x80}
LTTNG_STATES = STATE_BITS | {"R+": 0, "I": 0x402}
LTTNG_EVENTS = {
    "sched_switch": ("prev_pid", "prev_state", "next_pid"),
    "sched_waking": ("pid", "target_cpu"),
    "sched_migrate_task": ("pid", "orig_cpu", "dest_cpu"),
}


def name(event):
    return event.name.partition(":")[2]


def parties(event):
    """ftrace's filter on PIDs keeps an event if it follows one of these."""
    subject = event.fields.get("next_pid", event.fields.get("pid"))
    return {event.tid} if name(event) == "sched_migrate_task" else {event.tid, subject}


def fields_text(event):
    state = {"prev_state": "D"} if event.fields.get("prev_state") == "K" else {}
    return TEXTS[name(event)].format(**event.fields | state)


def write_perf_data(path, events, cpus):
    return perfwriter.write(path, events, cpus=cpus)


def write_perf_script(path, events, cpus):
    """It does not say how many CPUs there are."""
    path.write_text("".join(
        f"{'task':>16} {event.tid:7} [{event.cpu:03}] {seconds(event.time)}: "
        f"{event.name}: {fields_text(event)}\n"
        for event in events
    ))
    return path


def write_report(path, events, cpus):
    path.write_text(f"cpus={cpus}\n" + "".join(
        f"{'task':>16}-{event.tid:<5} [{event.cpu:03}] {seconds(event.time)}: "
        f"{name(event)}: {fields_text(event)}\n"
        for event in events
    ))
    return path


def write_trace_dat(path, events, cpus):
    """It has no migrations."""
    dat = Dat(page_size=4096, buffers={"": [[] for _ in range(cpus)]})

    def thread(fields, prefix=""):
        values = (fields[prefix + "comm"].encode(), fields[prefix + "pid"], fields[prefix + "prio"])
        return dat.pack("16sii", *values)

    for event in events:
        fields = event.fields
        if name(event) == "sched_switch":
            state = dat.pack("L", STATE_BITS[fields["prev_state"]])
            kind, body = SWITCH, thread(fields, "prev_") + state + thread(fields, "next_")
        elif name(event) == "sched_waking":
            kind, body = WAKING, thread(fields) + dat.pack("i", fields["target_cpu"])
        else:
            continue
        dat.buffers[""][event.cpu].append(dat.page(event.time, dat.event(0, kind, event.tid, body)))
    return dat.write(path)


class SchedulerLttng(Lttng):
    def event(self, time, value, previous):
        fields = dict(value.fields, prev_state=LTTNG_STATES.get(value.fields.get("prev_state")))
        numbers = [fields[field] for field in LTTNG_EVENTS[name(value)]]
        number = 41 + list(LTTNG_EVENTS).index(name(value))
        return struct.pack(f"<BIQ{len(numbers)}I", 31, number, time, *numbers)


def write_ctf(path, events, cpus):
    metadata = "".join(
        f'event {{ name = "{event}"; id = {number}; stream_id = 0; fields := struct {{'
        + "".join(f" uint32_t _{field.replace('pid', 'tid')};" for field in fields)
        + " }; };\n"
        for number, (event, fields) in enumerate(LTTNG_EVENTS.items(), 41)
    )
    by_cpu = defaultdict(list)
    for event in events:
        by_cpu[event.cpu].append((event.time, event))
    streams = {
        f"channel0_{cpu}": [Packet(own[0][0], own[-1][0], own, cpu=cpu)]
        for cpu, own in by_cpu.items()
    }
    return SchedulerLttng(offset=0, more_metadata=metadata).write(path, **streams)


WRITERS = {
    "perf.data": write_perf_data,
    "perf script": write_perf_script,
    "trace-cmd report": write_report,
    "trace.dat": write_trace_dat,
    "ctf": write_ctf,
}


def scheduler_events(world):
    """Those that all the writers take."""
    return [event for event in world.events if name(event) in LTTNG_EVENTS]
