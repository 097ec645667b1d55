"""System calls of 32-bit and 64-bit programs, in traces that do not say which is which."""

import itertools

import pytest
from perfwriter import Options
from samples_support import SampleWriter, mapped
from scene import A, Scene, segments
from tracedat import Dat, format_text

ENTER, EXIT, EXEC, UNAME = 310, 311, 312, 5
FORMATS = (
    format_text("sys_enter", ENTER, [("long id", 8), ("unsigned long args[6]", 48)]),
    format_text("sys_exit", EXIT, [("long id", 8), ("long ret", 8)]),
)
EXEC_FORMAT = format_text("sched_process_exec", EXEC, [("pid_t pid", 4), ("pid_t old_pid", 4)])
WIDE, NARROW, MINUS_ONE = 0x7FFC00001000, 0xFFD01000, 2**64 - 1
# Number 3 is close on x86-64, and read on i386.
CLOSE, EXECVE, EXECVE_32 = 3, 59, 11


def sleeping_call(argument):
    return [("enter", CLOSE, argument), ("sleep",), ("exit", CLOSE)]


def as_dat(steps, path):
    formats = FORMATS + (EXEC_FORMAT,) * (("exec",) in steps)
    dat = Dat(more_formats=formats, options=[(UNAME, b"Linux host 6.1.0 x86_64\0")])
    records = [dat.switch(0, 0, 10, 0)]
    for what, *values in steps:
        if what == "enter":
            body = dat.pack("q6Q", values[0], 0, 0, 0, 0, 0, values[1])
            records.append(dat.event(1000, ENTER, 10, body))
        elif what == "exit":
            records.append(dat.event(1000, EXIT, 10, dat.pack("qq", values[0], 0)))
        elif what == "exec":
            records.append(dat.event(1000, EXEC, 10, dat.pack("ii", 10, 10)))
        else:
            records += dat.switch(1000, 10, 0), dat.waking(1000, 0, 10), dat.switch(1000, 0, 10, 0)
    dat.buffers = {"": [[dat.page(10**9, *records, dat.switch(1000, 10, 0))]]}
    return dat.write(path)


def as_perf_script(steps, path):
    def switch(prev, following):
        state = "S" if prev else "R"
        fields = f"prev_comm=t{prev} prev_pid={prev} prev_prio=120 prev_state={state} ==> "
        fields += f"next_comm=t{following} next_pid={following} next_prio=120"
        return prev, f"sched:sched_switch: {fields}"

    events = [switch(0, 10)]
    for what, *values in steps:
        if what == "enter":
            arguments = f"(0, 0, 0, 0, 0, {values[1]:x})"
            events.append((10, f"raw_syscalls:sys_enter: NR {values[0]} {arguments}"))
        elif what == "exit":
            events.append((10, f"raw_syscalls:sys_exit: NR {values[0]} = 0"))
        elif what == "exec":
            events.append((10, "sched:sched_process_exec: filename=/bin/x pid=10 old_pid=10"))
        else:
            waking = "sched:sched_waking: comm=t10 pid=10 prio=120 target_cpu=000"
            events += switch(10, 0), (0, waking), switch(0, 10)
    lines = [
        f"{f't{tid}':>16} {tid:5} [000] 1.{time:06}: {text}\n"
        for time, (tid, text) in zip(itertools.count(), [*events, switch(10, 0)])
    ]
    path.write_text("# ========\n# arch : x86_64\n# ========\n#\n" + "".join(lines))
    return path


@pytest.mark.parametrize("write", [as_dat, as_perf_script])
@pytest.mark.parametrize(
    "between, names",
    [
        ([], ["close", "close"]),
        ([("enter", EXECVE, WIDE), ("exec",), ("exit", EXECVE_32)], ["close", "syscall 3"]),
        ([("enter", EXECVE, WIDE), ("exit", EXECVE)], ["close", "syscall 3"]),
        # Another thread of the process calls exec, and takes this one's id.
        ([("exec",)], ["close", "syscall 3"]),
        ([("enter", 202, WIDE), ("exit", EXECVE_32)], ["close", "syscall 3"]),
    ],
)
def test_a_wide_argument_names_calls_until_an_exec(wakeline, tmp_path, write, between, names):
    unknown = sleeping_call(NARROW) + sleeping_call(MINUS_ONE)
    trace = write(unknown + sleeping_call(WIDE) + between + sleeping_call(NARROW), tmp_path / "t")
    calls = [row["syscall"] for row in segments(wakeline, trace, 10) if row["syscall"]]
    assert calls == ["syscall 3", "syscall 3", *names]


@pytest.mark.parametrize("address, name", [(WIDE, "close"), (0x400000, "syscall 3")])
def test_a_high_mapping_shows_a_64_bit_process(wakeline, tmp_path, address, name):
    scene = Scene()
    scene.run(0, A)
    scene.tracepoint(5, 0, "sys_enter", id=CLOSE, arg0=0)
    scene.sleep(10, A)
    scene.ring(20, A)
    scene.sleep(30, A)
    maps = [mapped(scene.events[0].time, "/bin/x", address, 4096, pid=A)]
    SampleWriter([*maps, *scene.events], scene.existing, Options()).write(tmp_path / "t")
    rows = segments(wakeline, tmp_path / "t", A)
    assert [row["syscall"] for row in rows if row["state"] == "timer"] == [name]
