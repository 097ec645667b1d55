"""Scenes with what `wakeline record` adds: stacks, arguments, cgroups, samples and a snapshot.

    scene = Recording({A: "app"}, cgroups={A: "/web"})
    scene.run(0, A)
    scene.sleep(3, A, stack="futex_wait __x64_sys_futex | refresh main", arguments=(0x10, 128, 2))

A stack is the kernel's functions, a bar, and the program's; each innermost first.
"""

from addendum_support import addendum
from perfwriter import SWITCH, USUAL_FIELDS, Event, Options, Writer, padded
from samples_support import SampleWriter, mapped
from scene import US, ZERO, Scene

KERNEL_TEXT, PROGRAM_TEXT, DATA_OFFSET, SYMBOL_SIZE = 0xFFFFFFFF81000000, 0x550000000000, 2**16, 64
IN_KERNEL, IN_USER = 2**64 - 128, 2**64 - 512
DX_SI_DI, CGROUP_RECORD, INODE = 0b111000, 19, 42


class RecordingWriter(SampleWriter):
    attr = Writer.attr

    def layout(self, name):
        only_for = {"callchain": (SWITCH, "cpu-clock"), "regs_user": (SWITCH,)}
        return [part for part in super().layout(name) if name in only_for.get(part, [name])]

    def sample_field(self, part, event, name):
        if part == "regs_user":
            arguments = event.fields.get("arguments")
            return self.words(2, *reversed(arguments)) if arguments else self.words(0)
        if part == "callchain":
            event.fields.setdefault("callchain", ())
        return super().sample_field(part, event, name)

    def encode(self, event):
        if event.name != "CGROUP":
            return super().encode(event)
        body = self.words(event.fields["id"]) + padded(event.fields["path"].encode() + b"\0")
        return self.with_trailer(event, CGROUP_RECORD, body, 0)


class Recording(Scene):
    def __init__(self, comms=(), cgroups=(), stacks=True, snapshot=True, **facts):
        """Without `stacks` there are no arguments either, as from other tracers."""
        super().__init__(comms, **facts)
        self.cgroups, self.stacks, self.snapshot = dict(cgroups), stacks, snapshot
        self.paths = ["/", *sorted(set(self.cgroups.values()) - {"/"})]
        self.kernel_functions, self.functions, self.variables = {}, {}, {}
        self.snapshot_lines = []

    def add(self, time, cpu, event, fields):
        cgroup = self.cgroups.get(self.running[cpu], "/")
        return super().add(time, cpu, event, fields | {"cgroup": 1 + self.paths.index(cgroup)})

    @staticmethod
    def offset(symbols, name):
        return symbols.setdefault(name, SYMBOL_SIZE * (1 + len(symbols)))

    def variable(self, name):
        """The address of one of the program's variables."""
        return PROGRAM_TEXT + DATA_OFFSET + self.offset(self.variables, name)

    def callchain(self, stack):
        kernel, _, user = (part.split() for part in stack.partition("|"))
        chain = []
        for context, base, symbols, names in (
            (IN_KERNEL, KERNEL_TEXT, self.kernel_functions, kernel),
            (IN_USER, PROGRAM_TEXT, self.functions, user),
        ):
            chain += [context] if names else []
            chain += [base + self.offset(symbols, name) + 8 for name in names]
        return chain

    def sleep(self, time, tid, state="S", stack="", arguments=None):
        event = self.switch(time, self.cpu_of(tid), 0, state)
        if stack:
            chain = self.callchain(f"__schedule schedule {stack}")
            event.fields |= dict(callchain=chain, arguments=arguments)

    def cpu_sample(self, time, tid, stack):
        chain = self.callchain(stack)
        fields = dict(callchain=chain, ip=chain[1], mode=1 if chain[0] == IN_KERNEL else 2)
        self.sample(time, self.cpu_of(tid), "cpu-clock", period=10**7, **fields)

    def limit(self, path, quota=None, period=100_000, throttles=0, throttled=0):
        """A cgroup's cpu.max in the snapshot, and its counters. Times are microseconds."""
        self.snapshot_lines.append(
            f"cgroup {path} {quota * US} {period * US} -1 -1 1 {2 * ZERO} "
            f"0 {throttles} {throttles} {throttled * US} 0 0 0"
        )

    def stuck(self, tid, name, state, stack, call=202, arguments=(0, 0, 0), variable=""):
        """A thread that is in no event."""
        kernel, _, user = (part.split() for part in stack.partition("|"))
        words = " ".join(f"{argument:x}" for argument in arguments)
        frames = "\\040".join(kernel)
        self.existing.append((self.pid(tid), tid, name))
        self.snapshot_lines += [
            f"thread {tid} {self.pid(tid)} {name} 0 0 0 / /",
            f"stuck {tid} {self.pid(tid)} {name} {state} {call} {words} {variable} 0 1000 "
            f"{user[0]} app {frames}",
        ]

    def addendum(self):
        def symbols(word, table, base):
            return [
                f"{word} {base + at:x} {base + at + SYMBOL_SIZE:x} {name}"
                for name, at in table.items()
            ]

        return addendum(
            f"snapshot 1 {2 * ZERO} 950000000 1000000000",
            *self.snapshot_lines,
            "disk 8 0 sda",
            f"module /bin/app  {INODE:x}",
            *symbols("function", self.functions, 0),
            *symbols("variable", self.variables, DATA_OFFSET),
            "module [kernel.kallsyms]  0",
            *symbols("function", self.kernel_functions, KERNEL_TEXT),
        )

    def close(self, time, folder):
        """Ends the trace at `time`, and returns its path."""
        self.run(time, 999, cpu=max(self.running) + 1)
        records = [
            Event(0, 0, 0, 0, "CGROUP", dict(id=1 + place, path=path))
            for place, path in enumerate(self.paths)
        ] + [
            mapped(ZERO + US // 2, "/bin/app", PROGRAM_TEXT, DATA_OFFSET, pid=pid, inode=INODE)
            for pid in sorted(set(map(self.pid, self.comms)))
        ]
        fields = (*USUAL_FIELDS, "cgroup", *("callchain", "regs_user") * self.stacks)
        also = ("sched:sched_waking", "timer:hrtimer_expire_entry", "timer:hrtimer_expire_exit")
        options = Options(fields=fields, registers=DX_SI_DI, also=also)
        path = folder / "recording.data"
        RecordingWriter(records + self.events, self.existing, options).write(path)
        if self.snapshot:
            path.write_bytes(path.read_bytes() + self.addendum())
        return path
