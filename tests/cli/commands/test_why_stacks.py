"""Where threads slept and where their wakers were: stacks, system calls and --folded."""

import re
from collections import Counter

import pytest

from perfwriter import Options
from samples_support import SampleWriter, mapped
from scene import A, B, C, US, Scene, limit, segments
from support import DATA, nanoseconds

KALLSYMS = "stacks/chain.kallsyms"
# The trace, and whether it needs the kernel's symbols from outside.
TRACES = {
    "stacks/chain.data": True,
    "stacks/chain.script.txt": False,
    "stacks/chain.dat": False,
    "stacks/chain.report.txt": False,
    "stacks/chain-ftrace.txt": False,
    "stacks/chain-lttng": True,
}
READ, WRITE, CLOCK_NANOSLEEP = 0, 1, 230


def named(recorded, trace="stacks/chain.data"):
    return (recorded / trace, *(("--kallsyms", recorded / KALLSYMS) if TRACES[trace] else ()))


def folded(wakeline, *arguments):
    lines = wakeline("why", "--folded", *arguments).stdout.splitlines()
    stacks = {tuple(line.rpartition(" ")[0].split(";")): int(line.split()[-1]) for line in lines}
    assert len(stacks) == len(lines)
    return stacks


def tree(wakeline, *arguments):
    """By thread: the sites of the longest wait for it."""
    rows = wakeline.csv("why", "--tree", *arguments)
    columns = ("waiter_syscall", "waiter_function", "waker_syscall", "waker_function")
    rows.sort(key=lambda row: row["total_ns"])
    return {row["comm"]: tuple(map(row.get, columns)) for row in rows if row["depth"]}


@pytest.mark.parametrize("trace", TRACES)
def test_the_chain_as_its_source_has_it(wakeline, recorded, trace):
    """A reads a pipe that B writes; B waits on a futex that C wakes; C sleeps."""
    arguments = ("-t", "chain-A", *named(recorded, trace))
    waits = tree(wakeline, *arguments)
    assert waits["chain-B"] == ("read", "pipe_read", "write", "pipe_write")
    assert waits["chain-C"] == ("futex", "futex_wait", "futex", "futex_wake")
    first = wakeline.csv("why", *arguments)[0]
    assert (first["comm"], first["syscall"], first["function"]) == (
        "chain-C",
        "clock_nanosleep",
        "do_nanosleep",
    )
    text = wakeline("why", *arguments).stdout
    assert "in clock_nanosleep (do_nanosleep)" in text.splitlines()[0]
    assert re.search(r"for chain-B \(\d+\) \(pipe_read\), .* chain-C \(\d+\) \(futex_wait\)", text)
    assert "slept in read (pipe_read), and was woken from write (pipe_write)" in text


def test_without_symbols_nothing_is_named(wakeline, recorded):
    arguments = ("-t", "chain-A", recorded / "perf/chain-callchains.data")
    assert set(tree(wakeline, *arguments).values()) == {(None,) * 4}
    assert "--kallsyms" in wakeline("why", *arguments).stderr
    assert any(frame.startswith("0xffff") for s in folded(wakeline, *arguments) for frame in s)


def test_off_cpu_stacks_agree_with_perf_script(wakeline, recorded, truth):
    tid = truth("stacks/chain.data").tid("chain-B")
    expected, asleep = Counter(), None
    for event in (recorded / "stacks/chain.script.txt").read_text().split("\n\n"):
        # Events with no stack have no blank line after them.
        for match in re.finditer(r"([\d.]+): +sched:sched_(switch|waking): (.*)((\n\t.*)*)", event):
            time, fields = nanoseconds(match[1]), match[3]
            if re.search(f"prev_pid={tid} .*prev_state=S", fields):
                frames = re.findall(r"\tffff\w+ ([^+]+)", match[4])
                asleep = time, tuple(reversed(frames[frames.index("schedule") + 1:]))
            elif asleep and f" pid={tid} " in fields:
                expected[asleep[1]] += time - asleep[0]
                asleep = None
    stacks = folded(wakeline, "--limit-to-tasks", tid, *named(recorded))
    ours = Counter()
    for stack, time in stacks.items():
        if stack[-1] == "[sleeping]":
            ours[stack[stack.index("entry_SYSCALL_64_after_hwframe"):-1]] += time
    assert expected and ours == Counter(
        {tuple(f for f in stack if f != "futex_wait_queue"): t for stack, t in expected.items()}
    )


@pytest.mark.parametrize("trace", ["stacks/chain.data", "perf/messaging-lost.data"])
@pytest.mark.parametrize("running", [[], ["running"]], ids=["off", "on and off"])
def test_own_weights_add_up_to_latency(wakeline, recorded, trace, running):
    window = "--time-limit", "+0.05:+0.3"
    ours = Counter()
    options = ["--all"] if running else []
    for stack, time in folded(wakeline, recorded / trace, *window, *options).items():
        ours[int(re.search(r"(\d+)\)?$", stack[0])[1]), stack[-1]] += time
    assert ours == Counter(
        {
            (row["tid"], f"[{state}]"): row[f"{state}_ns"]
            for row in wakeline.csv("latency", recorded / trace, *window)
            for state in ("runnable", "sleeping", "uninterruptible", *running)
        }
    )


@pytest.mark.parametrize("walk", ["wait", "last"])
def test_path_weights_add_up_to_the_table(wakeline, recorded, walk):
    arguments = ("-t", "chain-A", "--walk", walk, *named(recorded))
    stacks, ours = folded(wakeline, *arguments), Counter()
    for stack, time in stacks.items():
        ours[[frame for frame in stack if frame.endswith(")")][-1], stack[-1]] += time
    assert ours == {
        (f"{row['comm']} ({row['tid']})", f"[{row['state']}]"): row["time_ns"]
        for row in wakeline.csv("why", *arguments)
    }
    if walk == "wait":
        assert re.fullmatch(
            r"chain-A .*;pipe_read;chain-B .*;futex_wait;chain-C .*;do_nanosleep;\[timer\]",
            ";".join(max(stacks, key=stacks.get)),
        )


def test_names_cannot_break_the_folded_format(wakeline, tmp_path):
    scene = Scene({A: "#a;b\nc 5", B: "\x1b[2J"})
    scene.run(0, A)
    scene.run(0, B)
    scene.sleep(10, A)
    scene.wake_up(30, A, by=B)
    scene.sleep(40, A)
    stacks = folded(wakeline, "-t", A, *limit(11, 29), scene.save(tmp_path))
    assert stacks == {(f"_a:b_c 5 ({A})", f"_[2J ({B})", "[running]"): 18 * US}


def test_a_long_chain_is_cut_in_the_middle(wakeline, tmp_path):
    threads = range(A, A + 50)
    scene = Scene({tid: "t" for tid in threads})
    for tid in threads:
        scene.run(0, tid)
    for tid in threads[:-1]:
        scene.sleep(1, tid)
    for step, tid in enumerate(reversed(threads[:-1])):
        scene.wake_up(100 + step, tid, by=tid + 1)
    ((stack, time),) = folded(wakeline, "-t", A, *limit(2, 99), scene.save(tmp_path)).items()
    assert stack == (*(f"t ({tid})" for tid in threads[:32]), "...", "t (60)", "[running]")
    assert time == 97 * US


@pytest.mark.parametrize("trace", ["perf/chain-syscalls.data", "lttng/chain-syscalls"])
def test_recorded_system_calls(wakeline, recorded, trace):
    waits = tree(wakeline, "-t", "chain-A", recorded / trace)
    assert waits["chain-B"] == ("read", None, "write", None)
    assert waits["chain-C"] == ("futex", None, "futex", None)
    first = wakeline.csv("why", "-t", "chain-A", recorded / trace)[0]
    assert (first["state"], first["detail"], first["syscall"]) == (
        "timer",
        "hrtimer",
        "clock_nanosleep",
    )


def calling_scene(number=CLOCK_NANOSLEEP, lose=False, **arguments):
    """A sleeps in a call, and then, having left it, in a page fault."""
    scene = Scene()
    scene.run(0, A)
    scene.tracepoint(5, 0, "sys_enter", id=number, **arguments)
    if lose:
        scene.lost(7, 0, 2)
        scene.switch(8, 0, C)
        scene.switch(9, 0, A)
    scene.sleep(10, A)
    scene.ring(20, A)
    scene.tracepoint(25, 0, "sys_exit", id=number)
    scene.sleep(30, A, "D")
    scene.ring(40, A)
    scene.sleep(50, A)
    return scene


def calls_of_sleeps(wakeline, trace):
    return [row["syscall"] for row in segments(wakeline, trace, A) if row["state"] == "timer"]


@pytest.mark.parametrize(
    "machine, number, name",
    [
        (b"x86_64\0", 230, "clock_nanosleep"),
        (b"aarch64", 115, "clock_nanosleep"),
        (b"aarch64", 98, "futex"),
        (b"armv7l\0", 240, "futex"),
        (b"x86_64\0", 9999, "syscall 9999"),
        (b"vax\0\0\0\0", 3, "syscall 3"),
    ],
)
def test_numbers_go_by_the_architecture(wakeline, tmp_path, machine, number, name):
    trace = calling_scene(number, arg0=1 << (16 if b"armv" in machine else 40)).save(tmp_path)
    trace.write_bytes(trace.read_bytes().replace(b"x86_64\0", machine))
    assert calls_of_sleeps(wakeline, trace) == [name, None]


@pytest.mark.parametrize(
    "machine, path, address, number, name",
    [
        ("x86_64", "[vdso]", 0x7FFF00000000, 162, "sync"),
        ("x86_64", "/bin/static", 0x400000, 162, "sync"),
        ("x86_64", "[vdso]", 0xF7F25000, 162, "nanosleep"),
        ("x86_64", "[vdso]", 0xF7F25000, 1 << 30 | 35, "nanosleep"),
        ("aarch64", "[sigpage]", 0xF7F25000, 240, "futex"),
        ("ppc64le", "[vdso]", 0xF7F25000, 162, "syscall 162"),
    ],
)
def test_a_32_bit_process_has_its_own_numbers(
    wakeline, tmp_path, machine, path, address, number, name
):
    scene = calling_scene(number)
    start = scene.events[0].time
    maps = [mapped(start, path, address, 4096, pid=A), mapped(start, "[vdso]", 4096, 4096, pid=B)]
    writer = SampleWriter([*maps, *scene.events], scene.existing, Options(architecture=machine))
    writer.write(tmp_path / "t")
    assert calls_of_sleeps(wakeline, tmp_path / "t") == [name, None]


def test_a_call_is_unknown_after_a_loss(wakeline, tmp_path):
    assert calls_of_sleeps(wakeline, calling_scene(lose=True).save(tmp_path)) == [None, None]


def test_entries_alone_name_only_plain_sleeps(wakeline, tmp_path):
    trace = calling_scene().save(tmp_path, without=("sys_exit",))
    assert calls_of_sleeps(wakeline, trace) == ["clock_nanosleep", None]


def test_an_interrupt_is_not_in_the_call_that_it_interrupts(wakeline, tmp_path):
    scene = Scene()
    scene.run(0, A)
    scene.run(0, B)
    scene.tracepoint(1, 0, "sys_enter", id=READ)
    scene.tracepoint(1, 1, "sys_enter", id=WRITE)
    scene.sleep(2, A)
    scene.send(5, B, 0xA0)
    with scene.softirq(6, 1, 3):
        scene.net_receive(6, 1, 0xA0, "lo")
        scene.waking(6, 1, A, 0)
    scene.run(7, A)
    scene.tracepoint(8, 0, "sys_exit", id=READ)
    assert tree(wakeline, "-t", A, scene.save(tmp_path)) == {"B": ("read", None, None, None)}


@pytest.mark.parametrize("table", [(), ("--tree",), ("--segments",), ("--folded",)])
def test_cached_and_saved_graphs_take_symbols_later(wakeline, recorded, table):
    trace, *symbols = named(recorded)
    arguments = ("why", "-t", "chain-A", *table, *symbols)
    expected = wakeline(*arguments, trace).stdout
    wakeline("graph", "--cache", "always", "-l", "path,wakeup", "-t", "chain-A", trace)
    wakeline("graph", "--save", "saved.graph", trace)
    for source in (trace, "saved.graph"):
        assert wakeline(*arguments, "--cache", "always", source).stdout == expected


def test_a_graph_of_version_2_has_its_stacks_and_counts_interrupts_as_running(wakeline, recorded):
    trace, *symbols = named(recorded)

    def folded(source):
        times = Counter()
        for row in wakeline.csv("why", "-t", "chain-A", "--folded", *symbols, source):
            times[row["stack"].replace("[interrupted]", "[running]")] += row["time_ns"]
        return times

    assert folded(DATA / "chain-stacks-v2.graph") == folded(trace)


def test_rules_leave_the_sites(wakeline, recorded):
    arguments = ("-t", "chain-A", *named(recorded))
    rule = "sched_waking(pid=(.*)).match(sched_switch(next_pid=\\1))"
    assert tree(wakeline, "--rule", rule, *arguments) == tree(wakeline, *arguments)


def test_folded_stands_alone(wakeline, recorded):
    result = wakeline("why", "--folded", "--tree", "-t", 1, *named(recorded), status=2)
    assert "--folded" in result.stderr


def test_each_host_has_its_own_calls(wakeline, tmp_path):
    traces = []
    for host, machine, number in (("one", b"x86_64\0", 202), ("two", b"aarch64", 202)):
        traces.append(calling_scene(number).write(tmp_path / f"{host}.data", hostname=host))
        traces[-1].write_bytes(traces[-1].read_bytes().replace(b"x86_64\0", machine))
    for host, name in (("one", "futex"), ("two", "accept")):
        rows = wakeline.csv("why", "-t", f"{host}/{A}", "--segments", *traces)
        assert [row["syscall"] for row in rows if row["state"] == "timer"] == [name, None]


def test_a_damaged_annotated_graph_is_refused(wakeline, tmp_path):
    whole = (DATA / "chain-stacks-v2.graph").read_bytes()
    for damaged in (whole[:8] + b"\1" + whole[9:], whole[:-1], whole[:8] + b"\3" + whole[9:]):
        (tmp_path / "saved.graph").write_bytes(damaged)
        assert "saved graph" in wakeline("why", "--folded", "saved.graph", status=1).stderr
