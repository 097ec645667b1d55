"""A stream of any length in which threads are born, run ten times, and exit.

One life is written as any script is. The others are copies with another tid and later times.
"""

import array
import itertools
import re
import struct

import perfwriter
from script import Script

PARENT, CHILD, START = 11, 0x123456, 0x100_0000_0000
RUNS = 9
EVENTS_A_LIFE = 3 * RUNS + 5
LIVES_A_ROUND, FIRST_TID = 2000, 1000


def one_life(gap):
    script, times = Script({PARENT: "spawner"}, running={0: PARENT}), itertools.count(START, gap)
    script.fork(next(times), 0, CHILD, comm="job")
    script.wakeup_new(next(times), 0, CHILD, 1)
    for _ in range(RUNS):
        script.switch(next(times), 1, CHILD)
        script.switch(next(times), 1, 0, "S")
        script.waking(next(times), 0, CHILD, 1)
    script.switch(next(times), 1, CHILD)
    script.exit(next(times), 1)
    script.switch(next(times), 1, 0, "Z")
    return script, next(times) - START


def copies(life, length, first, count):
    """That many lives of one CPU, from life number `first` on."""
    data = bytearray(life * count)
    words, halves = memoryview(data).cast("Q"), memoryview(data).cast("I")
    tids = array.array("I", range(FIRST_TID + first, FIRST_TID + first + count))
    for match in re.finditer(re.escape(struct.pack("=I", CHILD)), life):
        halves[match.start() // 4::len(life) // 4] = tids
    for place, word in enumerate(memoryview(life).cast("Q")):
        if START <= word < START + length:
            times = range(word + first * length, word + (first + count) * length, length)
            words[place::len(life) // 8] = array.array("Q", times)
    return data


def stream(threads, events_a_second):
    """Yields the stream in pieces. Each thread makes EVENTS_A_LIFE events."""
    script, length = one_life(10**9 // events_a_second)
    writer = perfwriter.Writer(script.events, [], perfwriter.Options(form="pipe"))
    lives = [
        b"".join(writer.encode(event) for event in writer.events if event.cpu == cpu)
        for cpu in (0, 1)
    ]
    yield writer.pipe(b"")
    for first in range(0, threads, LIVES_A_ROUND):
        for life in lives:
            yield copies(life, length, first, min(LIVES_A_ROUND, threads - first))
        yield writer.record(perfwriter.FINISHED_ROUND)
