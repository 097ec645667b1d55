"""Reads a Perfetto trace from its bytes, and applies the rules by which Perfetto imports one.

It shares nothing with the exporter. The field numbers are those of protos/perfetto/trace/ in
Perfetto's source; the rules are those of src/trace_processor/importers/.
"""

import itertools
import struct
from collections import defaultdict, namedtuple
from dataclasses import dataclass

# As in Linux 4.4, which Perfetto assumes of a trace that names no kernel.
PREEMPTED = 0x800
STATES = {
    0: "runnable", PREEMPTED: "runnable", 1: "sleeping", 2: "uninterruptible", 16: "dead",
    0x400: "unknown",
}
IN_INTERRUPT = 0x08 | 0x10
CLONE_THREAD = 0x10000
BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4

Run = namedtuple("Run", "machine cpu start end tid comm")
Waking = namedtuple("Waking", "machine cpu time tid waker target by_interrupt")
Slice = namedtuple("Slice", "track start end name")
Flow = namedtuple("Flow", "category name from_track from_ns to_track to_ns")


def varint(data, at):
    number = 0
    for shift in itertools.count(0, 7):
        number |= (data[at] & 0x7F) << shift
        at += 1
        if data[at - 1] < 0x80:
            return number - (number >> 63 << 64), at


class Message:
    def __init__(self, data, *known):
        self.fields = defaultdict(list)
        at = 0
        while at < len(data):
            tag, at = varint(data, at)
            value, at = (8, at) if tag & 7 == 1 else varint(data, at)
            if tag & 7:
                assert tag & 7 in (1, 2) and at + value <= len(data)
                value, at = data[at:at + value], at + value
            assert tag >> 3 in known, f"field {tag >> 3}"
            self.fields[tag >> 3].append(value)

    def __getitem__(self, number):
        (value,) = self.fields.get(number, [None])
        return value

    def text(self, number):
        return None if self[number] is None else self[number].decode()

    def packed(self, number):
        data, at, values = self[number] or b"", 0, []
        while at < len(data):
            value, at = varint(data, at)
            values.append(value)
        return values


@dataclass
class Thread:
    machine: int
    tid: int
    states: list  # of [start, end or None, state]
    pid: int = None
    name: str = None


class Trace:
    def __init__(self, path):
        self.machines, self.tracks, self.processes = {}, {}, {}
        self.runs, self.wakings, self.threads = [], [], []
        self.slices, self.flows, self.counters = [], [], defaultdict(list)
        self.alive, self.on_cpu, self.open, self.flowing = {}, {}, defaultdict(list), {}
        self.queue, self.end_states = [], []
        for data in Message(path.read_bytes(), 1).fields[1]:
            self.tokenize(Message(data, 1, 2, 8, 10, 11, 13, 45, 60, 98))
        # Equal times keep their order only within a CPU.
        for time, _, handle, *arguments in sorted(self.queue, key=lambda item: item[:2]):
            handle(time, *arguments)
        assert not self.flowing and not any(self.open.values())

    def tokenize(self, packet):
        machine = packet[98] or 0
        assert packet[10]
        if packet[1] is not None:
            self.tokenize_bundle(machine, Message(packet[1], 1, 2, 4, 900, 901))
        elif packet[2] is not None:
            self.queue.append((packet[8], -1, self.identify, machine, Message(packet[2], 1, 2)))
        elif packet[45] is not None:
            self.machines[machine] = Message(packet[45], 4, 17).text(17)
        elif packet[60] is not None:
            track = Message(packet[60], 1, 2, 3, 4, 5, 8)
            self.describe(track)
            self.queue.append((packet[8] or 0, -1, self.resolve, self.tracks[track[1]]))
        else:
            event = Message(packet[11], 9, 11, 22, 23, 44, 47, 48)
            self.queue.append((packet[8], -1, self.track_event, self.tracks[event[11]], event))

    def tokenize_bundle(self, machine, bundle):
        place = machine, bundle[1]
        compact = Message(bundle[4] or b"", *range(1, 13))
        names = [name.decode() for name in compact.fields[5]]
        times, *columns = (compact.packed(number) for number in (1, 2, 3, 4, 6))
        for time, state, tid, _, name in zip(itertools.accumulate(times), *columns, strict=True):
            self.queue.append((time, place[1], self.switch, place, None, state, tid, names[name]))
        times, *columns = (compact.packed(number) for number in range(7, 13))
        for time, tid, target, _, name, flags in zip(
            itertools.accumulate(times), *columns, strict=True
        ):
            assert name < len(names)
            self.queue.append((time, place[1], self.wake, place, None, tid, target, flags))
        for data in bundle.fields[2]:
            event = Message(data, 1, 2, 4, 20, 235, 237, 240)
            self.queue.append((event[1], place[1], self.kernel_event, place, event))

    def kernel_event(self, time, place, event):
        if event[4] is not None:
            switch = Message(event[4], *range(1, 8))
            self.switch(time, place, switch[2], switch[4], switch[6], switch.text(5))
        elif event[20] is not None:
            waking = Message(event[20], 1, 2, 3, 5)
            self.wake(time, place, event[2], waking[2], waking[5], 0)
        elif event[235] is not None:
            task = Message(event[235], 1, 2, 3)
            self.alive.pop((place[0], task[1]), None)
            child = self.thread(place[0], task[1])
            child.pid = None if task[3] & CLONE_THREAD else task[1]
            self.enter(child, time, "runnable")
        elif event[237] is None:
            self.alive.pop((place[0], Message(event[240], 2)[2]), None)

    def thread(self, machine, tid):
        if (machine, tid) not in self.alive:
            self.threads.append(Thread(machine, tid, []))
            self.alive[machine, tid] = self.threads[-1]
        return self.alive[machine, tid]

    def enter(self, thread, time, state):
        if thread.states:
            thread.states[-1][1] = time
        thread.states.append([time, None, state])

    def switch(self, time, place, previous, state, tid, comm):
        if previous is None:
            assert place in self.on_cpu, "Perfetto drops a first switch that is compact"
            start, previous, name = self.on_cpu[place]
            if previous:
                self.runs.append(Run(*place, start, time, previous, name))
        if previous:
            self.enter(self.thread(place[0], previous), time, STATES[state])
            self.end_states.append((time, previous, state))
        if tid:
            self.enter(self.thread(place[0], tid), time, "running")
        self.on_cpu[place] = time, tid, comm

    def wake(self, time, place, waker, tid, target, flags):
        waker = self.on_cpu[place][1] if waker is None else waker
        thread = self.thread(place[0], tid)
        if not thread.states or thread.states[-1][2] not in ("running", "runnable"):
            self.enter(thread, time, "runnable")
            self.wakings.append(Waking(*place, time, tid, waker, target, flags & IN_INTERRUPT > 0))

    def identify(self, time, machine, tree):
        told = Message(tree[2], 1, 2, 3)
        thread = self.thread(machine, told[1])
        assert thread.pid in (None, told[3])
        thread.pid, thread.name = told[3], told.text(2)
        if tree[1] is not None:
            process = Message(tree[1], 1, 2, 3)
            self.processes[machine, process[1]] = process.text(3)

    def describe(self, track):
        """A track goes by its path from the root, in which a thread is its tid."""
        name = track.text(2)
        if track[4] is not None:
            name = Message(track[4], 1, 2)[2]
        elif track[3] is not None:
            name = f"pid {Message(track[3], 1)[1]}"
        assert track[1] and track[1] not in self.tracks
        self.tracks[track[1]] = (*(self.tracks[track[5]] if track[5] else ()), name)
        if track[8] is not None:
            self.counters[self.tracks[track[1]]] = []

    def resolve(self, time, track):
        """A track's thread is looked up, and made if need be, when the track is first met."""
        if isinstance(track[0], int):
            self.thread(0, track[0])

    def track_event(self, time, track, event):
        self.resolve(time, track)
        assert (event[9] == COUNTER) == (track in self.counters)
        if event[9] == BEGIN:
            self.open[track].append((time, event.text(23)))
        elif event[9] == END:
            start, name = self.open[track].pop()
            self.slices.append(Slice(track, start, time, name))
        elif event[9] == COUNTER:
            self.counters[track].append((time, *struct.unpack("<d", event[44])))
        elif event[47]:
            assert event[9] == INSTANT and len(event[47]) == 8
            self.flowing[event[47]] = event.text(22), event.text(23), track, time
        else:
            self.flows.append(Flow(*self.flowing.pop(event[48]), track, time))
