"""`tasks`, `latency` and `why` against what the workloads said that they did, under each tracer."""

import re
from collections import Counter, defaultdict

import pytest
from scene import MS, US, joined, limit, segments
from support import Truth, nanoseconds

TOLERANCE = 2 * MS
ON_CPU = ("running", "interrupted")
AWAKE = (*ON_CPU, "runnable")
STATES = ("running", "runnable", "sleeping", "uninterruptible", "unknown")
# Those with the truth's clock and with interrupt events.
CHAIN = """
    perf/chain-full.data perf/chain-syscalls.data perf/chain-same-run.data
    perf/arm64-chain-full.data lttng/chain lttng/chain-syscalls lttng/chain-same-run
    ftrace/chain-v6.dat ftrace/chain-v7-none.dat ftrace/chain-v7-zstd.dat ftrace/chain-same-run.dat
    ftrace/chain-text.txt ftrace/chain-text-tgid.txt ftrace/chain-v7-zstd.report-latency.txt
    ftrace/chain-v7-zstd.report-raw-ns.txt ftrace/chain-v7-zstd.report.txt ctf2/chain
    perfetto/chain-deflate.pftrace
""".split()
CHAIN_WITHOUT_INTERRUPTS = [
    f"perf/chain-{form}.data"
    for form in ("callchains", "many-fields", "compressed", "pipe", "threads")
]
LOCK = ["perf/lock-full.data", "lttng/lock", "ftrace/lock-text.txt"]
DISK = ["perf/disk-full.data", "lttng/disk", "ftrace/disk-v7-zstd.dat"]
TCP = "perf/tcp-full.data lttng/tcp ftrace/tcp-v7-zstd.dat ctf2/tcp perfetto/tcp.pftrace".split()
PREEMPT = ["perf/preempt-full.data", "lttng/preempt", "ftrace/preempt-text.txt"]
FORKTREE = """
    perf/forktree-full.data lttng/forktree ftrace/forktree-v7-zstd.dat ftrace/forktree-text-tgid.txt
""".split()
OTHERS = """
    perf/oddnames-full.data lttng/oddnames ftrace/oddnames-v7-zstd.dat ftrace/oddnames-text.txt
    perf/messages-uprobes.data lttng/messages ftrace/messages-v7-zstd.dat ftrace/messages-text.txt
    lttng/two-hosts-client lttng/two-hosts-server perf/throttled-cgroup.data
    perf/chain-switch-events-all.data perf/chain-switch-events-user.data
""".split()
ALL = CHAIN + CHAIN_WITHOUT_INTERRUPTS + LOCK + DISK + TCP + PREEMPT + FORKTREE + OTHERS


class Recording:
    """A trace, and its truth on the same clock."""

    def __init__(self, wakeline, folder, name):
        self.wakeline, self.name, self.trace = wakeline, name, folder / name
        self.truth = Truth.read(folder / f"{name.partition('.')[0]}.truth")
        self.offset = 0
        if name.startswith("lttng"):
            metadata = (self.trace / "kernel/metadata").read_bytes()
            self.offset = int(re.search(rb"\boffset = (\d+);", metadata)[1])
        elif name.startswith("ctf2"):
            metadata = (self.trace / "kernel/metadata").read_bytes()
            origin = re.search(rb'"seconds":(\d+),"cycles":(\d+)', metadata)
            self.offset = int(origin[1]) * 10**9 + int(origin[2])
        for entries in (self.truth.begins, self.truth.marks, self.truth.ends):
            entries[:] = [entry._replace(time=entry.time + self.offset) for entry in entries]

    def csv(self, command, *options):
        return self.wakeline.csv(command, self.trace, *options)

    def between(self, first, last, tid=None):
        """The (start, end) of each round, from one mark to another."""
        marks = zip(self.truth.marked(first, tid), self.truth.marked(last, tid), strict=True)
        spans = [(a.time, b.time) for a, b in marks]
        assert spans
        return spans

    def path(self, tid, span, *options):
        rows = segments(self.wakeline, self.trace, tid, *limit(*span, 0, 1), *options)
        assert (rows[0]["start_ns"], rows[-1]["end_ns"]) == span
        return rows


@pytest.fixture
def recording(request, wakeline, recorded):
    return Recording(wakeline, recorded, request.param)


def on(names):
    return pytest.mark.parametrize("recording", names, indirect=True)


def charged(rows, span, tid=None, states=None):
    return sum(
        max(0, min(row["end_ns"], span[1]) - max(row["start_ns"], span[0]))
        for row in rows
        if tid in (None, row["tid"]) and (not states or row["state"] in states)
    )


def about(span):
    return pytest.approx(span[1] - span[0], abs=TOLERANCE)


def switches_until(recording, end, time):
    """(voluntary, forced). forktree reuses tids, but only once lab-main has reaped a wave."""
    truth, start = recording.truth, 0
    main = truth.tid("lab-main")
    if truth.marked("wave") and end.tid != main:
        marks = truth.marked("wave") + truth.marked("reaped", main)[-2:-1]
        start = max(mark.time for mark in marks if mark.time < end.time)
    comm = [b.comm for b in truth.begins if b.tid == end.tid and b.time < end.time][-1]
    rows = [r for r in recording.csv("latency", *limit(start, time, 0, 1)) if r["tid"] == end.tid]
    (row,) = [row for row in rows if len(rows) == 1 or row["comm"] == comm]
    return row["voluntary_switches"], row["forced_switches"]


def switches_before_the_trace(name):
    """perf starts its command before it records. In forktree, that command starts lab-main."""
    if not name.startswith("perf/") or "forktree" in name:
        return 0
    return 2 if "arm64" in name else 1


@on(ALL)
def test_switch_counts(recording):
    assert recording.truth.ends
    unseen = switches_before_the_trace(recording.name)
    for end in recording.truth.ends:
        found = switches_until(recording, end, end.time)
        if unseen and end.tid == recording.truth.tid("lab-main"):
            assert sum(found) == end.voluntary + end.involuntary - unseen
        elif found != (end.voluntary, end.involuntary):
            # A thread reads its counts and then the time, and can be preempted in between.
            assert found == (end.voluntary, end.involuntary + 1)
            assert switches_until(recording, end, end.time - 200 * US)[1] == end.involuntary


@on([name for name in ALL if name not in FORKTREE])
def test_tasks_has_a_row_for_each_switch(recording):
    rows = recording.csv("tasks")
    for end in recording.truth.ends:
        if end.tid != recording.truth.tid("lab-main"):
            runs = [row for row in rows if row["tid"] == end.tid and row["out_ns"] <= end.time]
            assert len(runs) == end.voluntary + end.involuntary


def births_and_deaths(recording):
    """The length of each life from fork to last switch, by the events themselves."""
    born, lives = {}, []
    for event in recording.wakeline.json("dump", recording.trace):
        fields, name = event["fields"], event["event"].split(":")[-1]
        if name == "sched_process_fork":
            born[fields.get("child_tid", fields["child_pid"])] = event["time_ns"]
        elif name == "sched_switch" and fields["prev_state"] in (16, 32, "X", "Z"):
            tid = fields.get("prev_tid", fields.get("prev_pid"))
            if tid in born:
                lives.append((tid, event["time_ns"] - born.pop(tid)))
    return lives


@on(CHAIN[::3] + LOCK + DISK + TCP + PREEMPT + OTHERS[:4])
def test_states_add_up_to_the_life(recording):
    rows = {row["tid"]: row for row in recording.csv("latency")}
    for row in rows.values():
        assert sum(row[f"{state}_ns"] for state in STATES) == row["life_ns"]
    lives = dict(births_and_deaths(recording))
    for begin in recording.truth.begins[1:]:
        assert rows[begin.tid]["life_ns"] == lives[begin.tid]
        assert not rows[begin.tid]["unknown_ns"]


@on(FORKTREE)
def test_each_life_of_a_reused_tid_has_its_own_row(recording):
    rows = recording.csv("latency")
    found = Counter((row["tid"], sum(row[f"{state}_ns"] for state in STATES)) for row in rows)
    # The last process's leader hands its tid on, which the events alone do not follow.
    leader = recording.truth.tid("exec-leader")
    lives = Counter(life for life in births_and_deaths(recording) if life[0] != leader)
    assert lives.total() >= 40 and not lives - found


@on(ALL)
def test_no_thread_is_left_waiting_for_an_idle_cpu(recording):
    """Only two workloads fill a CPU or throttle one. A tenth of a second would be made up."""
    crowded = {begin.tid for begin in recording.truth.begins if "spinner" in begin.comm}
    for row in recording.csv("latency", "--intervals"):
        if row["state"] == "runnable" and row["tid"] not in crowded:
            assert row["duration_ns"] < 100 * MS, row


@on(PREEMPT + ["perf/preempt-switch.data", "ftrace/preempt-instance.dat"])
def test_spinners_worst_delays_blame_the_intruder(recording):
    truth = recording.truth
    for spinner in ("spinner-0", "spinner-1"):
        (row,) = recording.csv("latency", "--worst", 1, "--limit-to-tasks", spinner)
        assert (row["tid"], row["cpu"]) == (truth.tid(spinner), truth.params["cpu"])
        assert (row["held_by_tid"], row["held_by_comm"]) == (
            truth.tid("fifo-intruder"),
            "fifo-intruder",
        )
        assert (row["priority"], row["held_by_priority"]) == (120, 99 - truth.params["priority"])
        assert row["held_ns"] == pytest.approx(truth.params["burst_ms"] * MS, abs=TOLERANCE)
        assert row["other_cpu_idle"] == "true"
    assert {row["comm"] for row in recording.csv("latency", "--top", 2)} == {
        "spinner-0",
        "spinner-1",
    }


@on(PREEMPT)
def test_a_spinners_path_names_the_intruder(recording):
    for burst in recording.between("burst", "burst-end"):
        rows = recording.path(recording.truth.tid("spinner-0"), burst)
        assert [(row["comm"], row["state"]) for row in rows] == [("spinner-0", "runnable")]
        assert "fifo-intruder" in rows[0]["detail"]


@on(CHAIN + CHAIN_WITHOUT_INTERRUPTS)
def test_chain(recording):
    a, b, c = (recording.truth.tid(f"chain-{letter}") for letter in "ABC")
    asleep = "timer" if recording.name in CHAIN else "interrupt"
    for request, spin, sleep in zip(
        recording.between("request", "response"),
        recording.between("spin", "sleep"),
        recording.between("sleep", "awake"),
        strict=True,
    ):
        rows = recording.path(a, request)
        assert {row["tid"] for row in rows} == {a, b, c}
        # C can start before A and B have gone to sleep, and until then they do not wait for it.
        early = spin[0], max(spin[0], next(row["start_ns"] for row in rows if row["tid"] == c))
        assert charged(rows, early, states=AWAKE) == early[1] - early[0] < 8 * MS
        assert charged(rows, spin, c, ON_CPU) == about((early[1], spin[1]))
        last = recording.path(a, request, "--walk", "last")
        assert charged(last, spin, c, ON_CPU) == about(spin)
        assert charged(rows, request, c, [asleep]) == about(sleep)
        assert not charged(rows, request, states=["blocked", "unknown", "disk", "network"])


@on(CHAIN[::4])
def test_chain_verdict(recording):
    request = recording.between("request", "response")[1]
    options = "--thread", "chain-A", *limit(*request, 0, 1)
    lines = recording.wakeline("why", recording.trace, *options).stdout.splitlines()
    assert re.match(r"chain-A .* took 8\d\.\d ms.* waiting for chain-C .*timer", lines[0])
    assert any(re.match("chain-A .* waited for chain-B .* waited for chain-C", x) for x in lines)


@on(CHAIN[::4])
def test_chain_c_holds_the_others_up(recording):
    rows = recording.csv("why", "--by", "thread")
    assert [row["comm"] for row in rows[:2]] == ["chain-C", "chain-C"]
    assert {row["state"] for row in rows[:2]} == {"timer", "running"}


def test_three_tracers_give_one_path(wakeline, recorded):
    names = "perf/chain-same-run.data", "lttng/chain-same-run", "ftrace/chain-same-run.dat"
    paths = []
    for recording in (Recording(wakeline, recorded, name) for name in names):
        requests = recording.between("request", "response")
        rows = recording.path(recording.truth.tid("chain-A"), (requests[0][0], requests[-1][1]))
        # A state of a few microseconds can fall between two tracers' timestamps.
        steps = joined((row["start_ns"], row["end_ns"], row["tid"], kind(row)) for row in rows)
        paths.append([(start - recording.offset, what) for start, _, *what in steps])
    for other in paths[1:]:
        assert [what for _, what in other] == [what for _, what in paths[0]]
        assert [time for time, _ in other] == pytest.approx([t for t, _ in paths[0]], abs=100 * US)


def kind(row):
    return "awake" if row["state"] in AWAKE else row["state"]


@on(LOCK)
def test_lock_charges_the_last_holder(recording):
    tids = {mark.tid for mark in recording.truth.marked("want")}
    holds = sorted(
        (span, tid) for tid in tids for span in recording.between("acquired", "releasing", tid)
    )
    contended = 0
    for tid in tids:
        for wait in recording.between("want", "acquired", tid):
            earlier = [hold for hold in holds if wait[0] + TOLERANCE < hold[0][1] < wait[1]]
            if earlier:
                (acquired, released), holder = earlier[-1]
                held = max(acquired, wait[0]), released
                rows = recording.path(tid, wait)
                assert [row["tid"] for row in rows if row["tid"] != tid][-1] == holder
                # A thread that was woken, but lost the race for the lock, is awake for a while.
                awake = charged(rows, held, tid, AWAKE)
                assert charged(rows, held, holder, ON_CPU) + awake == about(held)
                assert awake < 3 * MS
                contended += 1
    assert contended >= 15


def wakings_by_the_disk(recording):
    """(time, tid) of the wakings that follow a completion within its interrupt."""
    completing = defaultdict(bool)
    for event in recording.wakeline.json("dump", recording.trace):
        name, cpu = event["event"], event["cpu"]
        if name.endswith(("block_rq_complete", "irq_exit", "irq_handler_exit", "sched_switch")):
            completing[cpu] = name.endswith("block_rq_complete")
        elif name.endswith("sched_waking") and completing[cpu]:
            yield event["time_ns"], event["fields"].get("tid", event["fields"].get("pid"))


@on(DISK)
def test_disk_reaches_the_device_whenever_someone_slept_on_it(recording):
    waiter, writer = recording.truth.tid("disk-waiter-0"), recording.truth.tid("disk-writer-0")
    by_disk, reached = set(wakings_by_the_disk(recording)), Counter()
    sleeps = [r for r in recording.csv("latency", "--intervals") if r["state"] == "uninterruptible"]
    # The journal's thread also sleeps on the disk while the writer is still at work.
    slept_on_it = by_disk & {
        (row["end_ns"], row["tid"])
        for row in sleeps
        if charged(sleeps, (row["end_ns"] - 1, row["end_ns"]), writer)
    }
    for request in recording.between("request", "response"):
        rows = recording.path(waiter, request)
        on_disk = [row for row in rows if row["state"] == "disk"]
        ends = {(row["end_ns"], row["tid"]) for row in on_disk}
        slept = {(t, tid) for t, tid in slept_on_it if request[0] < t < request[1]}
        assert {end for end in slept if end[1] == writer} <= ends <= slept
        assert bool(ends) == bool(slept)
        assert {row["detail"] for row in on_disk} <= {"vda", "254:0"}
        assert not charged(rows, request, states=["blocked", "unknown", "interrupt", "timer"])
        reached.update(row["comm"] for row in on_disk)
    assert reached["disk-writer-0"]
    assert reached["jbd2/vda-8"] or recording.name == "lttng/disk"


@on(TCP)
def test_tcp_charges_the_servers_thinking(recording):
    client, server = recording.truth.tid("tcp-client-0"), recording.truth.tid("tcp-server-0")
    for request, thinking in zip(
        recording.between("request", "response"), recording.between("think", "reply"), strict=True
    ):
        rows = recording.path(client, request)
        # The server can start before the client has got out of write() and gone to sleep.
        waiting = next(row["start_ns"] for row in rows if row["tid"] == server)
        assert waiting - thinking[0] < 2 * TOLERANCE
        thinking = max(thinking[0], waiting), thinking[1]
        assert charged(rows, thinking, server, ON_CPU) == about(thinking)
        assert charged(rows, request, states=["network"]) < TOLERANCE
        peer = "?:7000" if recording.name.startswith("perfetto") else "127.0.0.1:7000"
        assert {row["detail"] for row in rows if row["state"] == "network"} == {peer}


@on(["lttng/two-hosts-client"])
def test_a_remote_server_is_named_by_address_and_port(recording):
    client = recording.truth.tid("tcp-client-0")
    for request in recording.between("request", "response"):
        longest = max(recording.path(client, request), key=lambda r: r["end_ns"] - r["start_ns"])
        assert (longest["state"], longest["detail"]) == ("network", "192.0.2.1:7000")


@on(FORKTREE)
def test_forktree_reaches_the_leaves(recording):
    truth = recording.truth
    main = truth.tid("lab-main")
    starts = [mark.time for mark in truth.marked("wave")]
    reaped = [mark.time for mark in truth.marked("reaped", main)]
    fanout = truth.params["fanout"]
    spins = [
        (begin.tid, (begin.time, min(e.time for e in truth.ends if is_end_of(begin, e))))
        for begin in truth.begins
        if begin.comm == "tree-leaf"
    ]
    for wave in [*zip(starts, reaped[fanout - 1::fanout]), tuple(reaped[-2:])]:
        rows = recording.path(main, wave)
        assert not charged(rows, wave, states=["blocked", "unknown"])
        assert any(
            charged(rows, spin, tid, AWAKE) == spin[1] - spin[0]
            for tid, spin in spins
        )
    whole = starts[0], reaped[-1]
    assert not charged(recording.path(main, whole), whole, states=["blocked", "unknown"])


def is_end_of(begin, end):
    return end.tid == begin.tid and end.time > begin.time


def test_makes_path(wakeline, recorded):
    rows = segments(wakeline, recorded / "perf/make-full.data", "make")
    tools = dict.fromkeys((r["comm"], r["tid"]) for r in rows if r["comm"] in ("cc1", "as", "ld"))
    assert list(tools)[-3:] == [("cc1", 5052), ("as", 5054), ("ld", 5057)]


TIMEHIST_ROW = re.compile(r" *([\d.]+) \[(\d+)\] .*?(?:\[(-?\d+)\S*\]|>) +(\S+) +(\S+) +(\S+) *")


@pytest.mark.parametrize(
    "name",
    "arm64-chain-full chain-full chain-sched-record disk-full lock-full make-full preempt-full "
    "tcp-full".split(),
)
def test_times_equal_perf_sched_timehists(wakeline, recorded, name):
    """It cuts times to microseconds, and has no delay after a preemption or an early waking."""
    trace, seen_cpus, compared = recorded / f"perf/{name}.data", set(), Counter()
    runs = {(row["out_ns"] // US, row["cpu"]): row for row in wakeline.csv("tasks", trace)}
    first_runs = {run["tid"]: run for run in reversed(runs.values())}
    delays = {(r["in_ns"], r["cpu"]): r for r in wakeline.csv("latency", trace, "--over", "0ns")}
    for line in (recorded / f"timehist/{name}.txt").read_text().splitlines()[3:]:
        time, cpu, tid, *times = TIMEHIST_ROW.fullmatch(line).groups()
        wait, delay, runtime = (int(text.replace(".", "")) for text in times)
        if tid and cpu in seen_cpus:
            run = runs[nanoseconds(time) // US, int(cpu)]
            assert run["runtime_ns"] // US == runtime
            # It loses track of a thread at its last switch, and writes -1.
            if tid != "-1":
                assert run["tid"] == int(tid)
                # A run that the trace's start cuts has no row for the next to count from.
                if wait and first_runs[run["tid"]] is not run:
                    assert run["out_in_ns"] // US == wait
                ours = delays.get((run["in_ns"], run["cpu"]), {})
                if delay and ours.get("after") != "preemption":
                    assert ours["delay_ns"] // US == delay
                compared.update(waits=bool(wait), delays=bool(delay))
        seen_cpus.add(cpu)
    assert min(compared["waits"], compared["delays"]) >= 20


@on(["perf/throttled-cgroup.data"])
def test_throttling_equals_cpu_stat_and_is_not_blamed_on_swapper(recording):
    lines = recording.trace.with_suffix(".cpu.stat").read_text().splitlines()
    stat = {key: int(value) for key, value in map(str.split, lines)}
    spinner = recording.truth.tid("limited-spinner")
    rows = recording.csv("latency", "--over", "5ms", "--cgroup", "/limited")
    assert [row["tid"] for row in rows] == [spinner] * stat["nr_throttled"]
    throttled = pytest.approx(stat["throttled_usec"] * US, abs=TOLERANCE)
    assert sum(row["delay_ns"] for row in rows) == throttled
    for row in rows:
        assert (row["held_by_tid"], row["held_by_comm"]) == (None, "")
        assert "cpu.max" in row["note"]

    # Its first run ends before it joins the cgroup: the switches' own samples show that.
    runs = recording.csv("tasks", "--limit-to-tasks", spinner)
    assert recording.csv("tasks", "--cgroup", "/limited") == runs[1:]

    (span,) = recording.between("spin", "done")
    groups = recording.csv("latency", "--by", "cgroup", *limit(*span, 0, 1))
    assert [(row["cgroup"], row["runnable_while_idle_ns"]) for row in groups[:1]] == [
        ("/limited", throttled)
    ]
    # It joins the cgroup some time between its birth and its first mark.
    (whole,) = recording.csv("latency", "--cgroup", "/limited")
    assert groups[0]["running_ns"] < stat["usage_usec"] * US < whole["running_ns"]

    verdict = recording.wakeline("why", recording.trace, "--thread", spinner).stdout
    assert "cpu.max" in verdict.splitlines()[0] and "swapper" not in verdict
    assert "swapper" not in recording.wakeline("latency", recording.trace, "--over", "0ns").stdout


@on(["perf/chain-in-namespace.data"])
def test_container_pids(recording):
    """perf ran inside the namespace, so the truth has the container's numbers."""
    begins = recording.truth.begins
    rows = recording.csv("latency", "--container-pid", begins[0].pid)
    assert {(r["comm"], r["container_pid"]) for r in rows} == {(b.comm, b.pid) for b in begins}
    (main,) = [row for row in rows if row["comm"] == "lab-main"]
    assert {row["pid"] for row in rows} == {main["tid"]} != {begins[0].pid}
    spin = recording.between("spin", "sleep")[0]
    (c,) = [row["tid"] for row in rows if row["comm"] == "chain-C"]
    assert charged(recording.path("chain-A", spin), spin, c, ON_CPU) == about(spin)
