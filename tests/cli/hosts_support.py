"""Scripted hosts, each with a clock of its own, that exchange messages."""

import itertools
from fractions import Fraction

from script import Script

START = 100 * 10**9
MS = 10**6
US = 10**3
RULE = "post(id=(.*)).match(fetch(id=\\1))"


class Host(Script):
    """Events are scripted in true time, and recorded on the host's clock."""

    numbers = itertools.count(1)

    def __init__(self, name, offset=0, ppm=0, comms=(), **options):
        super().__init__(comms, **options)
        self.name, self.offset, self.ppm = name, offset, ppm

    def clock(self, time):
        return time + self.offset + round(Fraction((time - START) * self.ppm, 10**6))

    def add(self, time, cpu, event, fields):
        return super().add(self.clock(time), cpu, event, fields)

    def packet(self, time, way, number, cpu=0):
        self.tracepoint(time, cpu, f"inet_sock_local_{way}", seq=number, ack_seq=1)

    def tell(self, time, other, delay):
        number = next(self.numbers)
        self.packet(time, "out", number)
        other.packet(time + delay, "in", number)

    def save(self, folder, file=None):
        self.events.sort(key=lambda event: event.time)
        return self.write(folder / f"{file or self.name}.data", hostname=self.name)


def converse(a, b, delay, start=START, rounds=20):
    """A packet each way, every 100 ms."""
    for time in range(start, start + rounds * 100 * MS, 100 * MS):
        a.tell(time, b, delay)
        b.tell(time + 50 * MS, a, delay)


def save(folder, *hosts):
    return [host.save(folder) for host in hosts]


def two_hosts(recorded):
    return recorded / "lttng/two-hosts-server", recorded / "lttng/two-hosts-client"
