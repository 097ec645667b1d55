"""Streams for the tests of `watch`. Times are a scene's microseconds, and M and S count those."""

import perfwriter
from scene import ZERO, A, B, C, D
from support import parse_json
from tcp_scene import TcpScene

M, S = 10**3, 10**6
NAMES = {A: "victim", B: "hog", C: "other", D: "fourth"}
ALWAYS = ("sched:sched_waking", "sched:sched_process_fork")
SPAN_RULE = "span job: post(id=(.*)).match(fetch(id=\\1))"


class Stream(TcpScene):
    """A timer ticks on each CPU, as under `wakeline record`. Script events in time order."""

    def __init__(self, comms=NAMES, cpus=3, tick=50 * M, ticks_from=0, **facts):
        super().__init__(comms, **facts)
        self.cpus, self.ticking = cpus, set(range(cpus))
        self.tick, self.ticked = tick, ticks_from

    def add(self, time, cpu, event, fields):
        while self.ticked + self.tick < time:
            self.ticked += self.tick
            for ticking in sorted(self.ticking):
                self.hrtimer_entry(self.ticked, ticking)
                self.hrtimer_exit(self.ticked, ticking)
        return super().add(time, cpu, event, fields)

    def tracepoint(self, time, cpu, event, flags=None, **fields):
        if flags is None:  # or a tick that comes first would change it
            flags = sum(set(self.contexts[cpu]))
        return super().tracepoint(time, cpu, event, flags, **fields)

    def stall(self, time, length, victim=A, hog=B, cpu=0):
        """The victim is woken while the hog has its CPU, and later goes back to sleep."""
        self.switch(time - 10, cpu, hog)
        self.waking(time, cpu, victim)
        self.switch(time + length, cpu, victim, "S")
        self.switch(time + length + 10, cpu, 0, "S")

    def hang(self, time, tid=A):
        """It asks the disk for something, and waits."""
        self.run(time - 20, tid)
        self.block_issue(time - 10, self.cpu_of(tid), sector=8)
        self.sleep(time, tid, "D")

    def until(self, time):
        self.add(time, 0, "COMM", dict(comm="swapper"))
        self.events.pop()
        return self

    def writer(self, **options):
        options = dict(form="pipe", cpus=self.cpus, also=ALWAYS, round_size=20) | options
        return perfwriter.Writer(self.events, self.existing, perfwriter.Options(**options))

    def bytes(self, folder, **options):
        self.writer(**options).write(folder / "stream")
        return (folder / "stream").read_bytes()


def watch(wakeline, stream, *options, status=3):
    """The lines of JSON, and the messages."""
    data = stream if isinstance(stream, bytes) else stream.bytes(wakeline.folder)
    result = wakeline("watch", "--format", "json", *options, "-", input=data, status=status)
    return parse_json(result.stdout), result.stderr


def catches(wakeline, stream, *options, status=3):
    lines, _ = watch(wakeline, stream, *options, status=status)
    return [line for line in lines if line["type"] == "caught"]


def brief(stall):
    """Its tid, start and length, in the scene's microseconds."""
    return stall["tid"], (stall["start_ns"] - ZERO) // 1000, round(stall["duration_ns"] / 1000)


def extent(wakeline, trace):
    """The times of its first and last event."""
    times = [row["time_ns"] for row in wakeline.json("dump", trace)]
    return (min(times) - ZERO) // 1000, (max(times) - ZERO) // 1000
