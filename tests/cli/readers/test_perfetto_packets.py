"""Perfetto traces that are made packet by packet."""

import zlib

import pytest
from commands import zstd
from perfetto_writer import (
    CLONE_THREAD, SYNC_MARKER, bundle, compact, config, event, field, generic, message, packet,
)

A, B, C, D = 11, 12, 13, 14
RUNNABLE, SLEEPING, UNINTERRUPTIBLE = 0, 1, 2
HARDIRQ = 8
TIMER, NETWORK = 2, 4
PRINT, FREQUENCY, BLOCKED_REASON, SEND, RECEIVE = 3, 11, 18, 50, 51
NEW_TASK, RENAME, EXEC = 235, 236, 237
LOST = field(3, 1)
AFTER_DROP = field(42, 1)
FIRST = compact([(100, RUNNABLE, A), (200, RUNNABLE, B)])
SECOND = compact([(300, RUNNABLE, A), (400, RUNNABLE, B), (500, RUNNABLE, A)])
ALL_RUNS = [(A, 100, 200), (B, 200, 300), (A, 300, 400), (B, 400, 500)]
RUNS_AROUND_A_GAP = [run for run in ALL_RUNS if run != (B, 200, 300)]


@pytest.fixture
def trace(tmp_path):
    def write(*packets):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.pftrace"
        path.write_bytes(config() + b"".join(packets))
        return path

    return write


def runs(wakeline, path):
    return [(row["tid"], row["in_ns"], row["out_ns"]) for row in wakeline.csv("tasks", path)]


def losses(wakeline, path):
    rows = wakeline.csv("info", "--losses", path)
    return [(row["cpu"], row["start_ns"], row["end_ns"], row["cause"]) for row in rows]


def codes(wakeline, path):
    return {row["code"] for row in wakeline.csv("info", "--diagnostics", path)}


def fields_of(wakeline, path, name):
    return [row["fields"] for row in wakeline.json("dump", path) if row["event"] == name]


def test_the_thread_that_leaves_is_carried_from_bundle_to_bundle(wakeline, trace):
    path = trace(bundle(0, FIRST), bundle(1, compact([(250, RUNNABLE, C)])), bundle(0, SECOND))
    assert runs(wakeline, path) == ALL_RUNS
    leaving = [fields.get("prev_pid") for fields in fields_of(wakeline, path, "sched_switch")]
    assert leaving == [None, A, None, B, A, B]


def test_any_plain_event_shows_who_leaves_at_the_first_switch(wakeline, trace):
    path = trace(bundle(0, event(50, C, PRINT, None, "hello"), FIRST))
    assert fields_of(wakeline, path, "sched_switch")[0]["prev_pid"] == C


def test_a_waker_is_the_thread_on_the_cpu_or_an_interrupt(wakeline, trace):
    switches = [(100, RUNNABLE, B), (110, SLEEPING, C), (120, SLEEPING, A), (400, SLEEPING, B)]
    path = trace(bundle(0, compact(switches, [(200, B, 0, 0), (300, C, 0, HARDIRQ)])))
    edges = wakeline.csv("graph", "--layer", "wakeup", path)
    assert [(row["from"].partition(":")[0], row["to"]) for row in edges] == [
        ("task", f"task:{B}"), ("irq", f"task:{C}"),
    ]
    assert edges[0]["from"] == f"task:{A}"


@pytest.mark.parametrize("number, pack", [(50, zlib.compress), (133, zstd)])
def test_compressed_packets(wakeline, trace, number, pack):
    first = field(1, field(number, pack(bundle(0, FIRST))))
    assert runs(wakeline, trace(first, bundle(0, SECOND))) == ALL_RUNS
    damaged = field(1, field(number, pack(bundle(1, FIRST))[:-6]))
    path = trace(first, damaged, bundle(0, SECOND))
    assert runs(wakeline, path) == RUNS_AROUND_A_GAP and "damaged" in codes(wakeline, path)


@pytest.mark.parametrize(
    "second",
    [bundle(0, SECOND, LOST), bundle(0, SECOND, field(10, 250)),
     bundle(0, SECOND, beside=AFTER_DROP)],
    ids=["by the kernel", "a broken chain of times", "a dropped packet"],
)
def test_no_run_crosses_a_loss(wakeline, trace, second):
    path = trace(bundle(0, FIRST, beside=AFTER_DROP), second)
    assert runs(wakeline, path) == RUNS_AROUND_A_GAP
    assert losses(wakeline, path) == [(0, 200, 300, "dropped")]


def test_the_chain_of_times_shows_that_a_dropped_packet_was_another_cpus(wakeline, trace):
    second = bundle(0, SECOND, field(10, 200), beside=AFTER_DROP)
    path = trace(bundle(0, FIRST, field(10, 0)), second)
    assert runs(wakeline, path) == ALL_RUNS and not losses(wakeline, path)


@pytest.mark.parametrize(
    "statistic, loss", [(3, (1, 100, 300, "overwritten")), (18, (0, 200, 500, "dropped"))]
)
def test_a_buffer_that_wrapped_or_filled_up(wakeline, trace, statistic, loss):
    statistics = packet(field(35, field(1, field(statistic, 4))), sequence=1)
    assert loss in losses(wakeline, trace(bundle(0, FIRST), bundle(1, SECOND), statistics))


def test_reading_goes_on_at_the_marker_after_damage(wakeline, trace):
    marker = field(1, field(10, 1) + field(36, SYNC_MARKER))
    path = trace(config(), bundle(0, FIRST), b"\xff" * 40_000, marker, bundle(0, SECOND))
    assert runs(wakeline, path) == RUNS_AROUND_A_GAP
    assert losses(wakeline, path) == [(0, 200, 300, "damaged")]


def test_columns_of_different_lengths_are_damage(wakeline, trace):
    uneven = field(4, message(b"\x01\x01", b"\x00", b"\x0b", b"\x78", "t", b"\x00"))
    path = trace(bundle(0, FIRST), bundle(0, uneven), bundle(0, SECOND))
    assert runs(wakeline, path) == RUNS_AROUND_A_GAP and "damaged" in codes(wakeline, path)


@pytest.mark.parametrize("order", [1, -1])
def test_files_that_were_joined(wakeline, trace, order):
    one, other = [bundle(0, FIRST), bundle(0, SECOND)][::order]
    path = trace(one, config(), other)
    assert runs(wakeline, path) == RUNS_AROUND_A_GAP
    assert "recordings_joined" in codes(wakeline, path)
    assert "larger buffer" not in wakeline("info", path).stderr


def test_a_real_loss_in_joined_files_is_still_told(wakeline, trace):
    third = compact([(900, RUNNABLE, B), (950, RUNNABLE, A)])
    path = trace(bundle(0, FIRST), bundle(0, SECOND, LOST), config(), bundle(0, third))
    assert "lost events in 1 place (a larger buffer" in wakeline("info", path).stderr


@pytest.mark.parametrize("jobs", [1, 7])
@pytest.mark.parametrize("deflated", [False, True])
def test_large_bundles_are_indexed_in_order(wakeline, trace, jobs, deflated):
    switches = [(100 + 10 * i, RUNNABLE, 20 + i % 7) for i in range(60_000)]
    bundles = [bundle(0, compact(switches[at:at + 100])) for at in range(0, len(switches), 100)]
    if deflated:
        groups = [b"".join(bundles[at:at + 3]) for at in range(0, len(bundles), 3)]
        bundles = [packet(field(50, zlib.compress(group))) for group in groups]
    rows = wakeline.csv("tasks", "--jobs", jobs, trace(*bundles))
    expected = [(tid, time, time + 10) for time, _, tid in switches[:-1]]
    assert [(row["tid"], row["in_ns"], row["out_ns"]) for row in rows] == expected


def test_events_that_two_sessions_recorded_count_once(wakeline, trace):
    frequency = event(350, A, FREQUENCY, 1_200_000, 0)
    path = trace(
        bundle(0, FIRST), bundle(0, FIRST, sequence=3),
        bundle(0, SECOND), bundle(0, SECOND, frequency, sequence=3),
    )
    assert len(fields_of(wakeline, path, "sched_switch")) == 5 and runs(wakeline, path) == ALL_RUNS
    assert [row["value"] for row in wakeline.csv("counters", path)] == [1200]


def test_one_machine_is_read(wakeline, trace):
    guest = bundle(0, SECOND, beside=field(98, 7))
    both = trace(guest, bundle(0, FIRST))
    assert runs(wakeline, both) == ALL_RUNS[:1] and "machines_skipped" in codes(wakeline, both)
    assert runs(wakeline, trace(guest)) == ALL_RUNS[2:]


def test_rules_can_name_any_tracepoint(wakeline, trace):
    def described(number, name, kind):
        return field(2, field(1, name) + field(3, number) + field(5, kind))

    fields = described(1, "job", 3) + described(2, "queue", 9)
    descriptor = field(11, message(65536, field(1, "job_taken") + fields))
    path = trace(
        bundle(0, FIRST, generic(150, A, "job_put", job=7, queue="io")),
        bundle(0, event(250, B, 65536, 7, "io"), event(260, B, 5000, 1, "two")),
        bundle(0, SECOND, descriptor),
    )
    rule = r"job_put(job=(.*), queue=io).match(job_taken(job=\1))"
    (edge,) = wakeline.csv("graph", "--rule", rule, path)
    assert (edge["from"], edge["to"], edge["label"]) == (f"task:{A}", f"task:{B}", "7")
    assert fields_of(wakeline, path, "event_5000") == [{"field_1": 1, "field_2": "two"}]


@pytest.mark.parametrize("count", [128, 129])
def test_fields_past_the_limit_get_a_note(wakeline, trace, count):
    values = {f"f{number}": number for number in range(count)}
    kept = dict(list(values.items())[:128])
    path = trace(
        bundle(0, FIRST, generic(150, A, "wide", **kept)),
        bundle(0, SECOND, generic(350, A, "wide", **values)),
    )
    assert fields_of(wakeline, path, "wide") == [kept, kept]
    assert ("fields_skipped" in codes(wakeline, path)) == (count > 128)
    shown = wakeline("info", path)
    words = " ".join((shown.stdout + shown.stderr).split())
    assert ("first 128 fields are read of 1 kind of event" in words) == (count > 128)


def test_kernel_symbols_last_until_their_table_is_cleared(wakeline, trace):
    def reason(time, caller, beside=b""):
        return bundle(0, event(time, A, BLOCKED_REASON, B, caller, 1), beside=beside)

    def symbol(name):
        return field(12, field(26, message(1, name)))

    cleared = field(13, 1)
    path = trace(
        reason(1, 1, cleared + symbol("io_schedule")), reason(2, 1), reason(3, 1, cleared),
        reason(4, 1, cleared + symbol("rwsem_down")), reason(5, 0xFFFFFFFF81000010),
    )
    assert [f.get("caller") for f in fields_of(wakeline, path, "sched_blocked_reason")] == [
        "io_schedule", "io_schedule", None, "rwsem_down", "0xffffffff81000010",
    ]


def test_a_blocked_reason_explains_a_sleep(wakeline, trace):
    switches = [(100, RUNNABLE, A), (200, UNINTERRUPTIBLE, 0), (9100, RUNNABLE, A), (9200, 1, 0)]
    path = trace(bundle(
        0, compact(switches, [(9000, A, 0, HARDIRQ)]), event(9001, 0, BLOCKED_REASON, A, 1, 1),
        beside=field(12, field(26, message(1, "folio_wait_bit_common"))),
    ))
    assert "folio_wait_bit_common" in wakeline("why", "--thread", A, path).stdout


def test_threads_get_their_processes_and_new_names(wakeline, trace):
    tree = field(1, message(A, 1, "/bin/app")) + field(2, message(B, None, A))
    switches = [(100, RUNNABLE, B), (200, RUNNABLE, C), (300, RUNNABLE, D), (400, RUNNABLE, 0)]
    path = trace(
        bundle(
            0, compact(switches), event(150, B, NEW_TASK, C, "t12", CLONE_THREAD),
            event(250, C, NEW_TASK, D, "t13", 0), event(350, D, RENAME, D, "t14", "renamed"),
        ),
        packet(field(8, 900), field(2, tree), sequence=3),
    )
    assert [(row["tid"], row["pid"], row["comm"]) for row in wakeline.csv("tasks", path)] == [
        (B, A, "t12"), (C, A, "t13"), (D, D, "renamed"),
    ]
    forks = wakeline.csv("graph", "--layer", "fork", path)
    assert [(row["from_ns"], row["label"]) for row in forks] == [
        (150, "new thread"), (250, "new process"),
    ]


def test_a_thread_that_takes_its_leaders_tid_leaves_under_that(wakeline, trace):
    path = trace(bundle(0, FIRST, event(250, A, EXEC, "/bin/next", A, B)), bundle(0, SECOND))
    assert fields_of(wakeline, path, "sched_switch")[2]["prev_pid"] == A


def test_markers_are_spans(wakeline, trace):
    marks = event(110, A, PRINT, None, "B|11|inflate\n"), event(180, A, PRINT, None, "E|11\n")
    (span,) = wakeline.csv("spans", trace(bundle(0, FIRST, *marks)))
    assert (span["span"], span["tid"], span["duration_ns"]) == ("inflate", A, 70)


@pytest.mark.parametrize(
    "clock, name, offset",
    [(b"", "boot", "1000.0"), (field(5, 4), "mono_raw", "1003.0"),
     (field(5, 3) + field(6, 10**9) + field(7, 6 * 10**9), "local", "1005.0")],
)
def test_clocks(wakeline, trace, clock, name, offset):
    times = {1: 1010 * 10**9, 5: 7 * 10**9, 6: 10 * 10**9}
    snapshot = packet(field(6, b"".join(field(1, message(*pair)) for pair in times.items())))
    text = " ".join(wakeline("info", trace(snapshot, bundle(0, FIRST, clock))).stdout.split())
    assert f"Clock {name} Wall clock at 0 {offset}" in text


def test_a_trace_without_switches_says_what_it_holds(wakeline, trace):
    logs = packet(field(39, b"\x08\x01")) * 2
    path = trace(logs, packet(field(777, b"")), bundle(0, event(1, A, FREQUENCY, 1, 0)))
    errors = wakeline("latency", path, status=1).stderr
    for part in "cpu_frequency", "2 android_log, 1 of kind 777", "sched/sched_switch":
        assert part in errors
    assert "2 android_log" in wakeline("tasks", trace(logs, bundle(0, FIRST))).stderr


@pytest.fixture
def busy_service(trace):
    """C serves B's call, for which it is woken, and then A's, which came meanwhile."""

    def send(time, tid, number, reply=0):
        return event(time, tid, SEND, number, 0, C, 0, reply, 1, 0)

    return trace(
        bundle(
            0, compact([(100, RUNNABLE, A), (310, SLEEPING, 0), (910, RUNNABLE, A), (990, 1, 0)]),
            send(300, A, 2), event(920, A, RECEIVE, 4),
        ),
        bundle(
            1,
            compact([(100, RUNNABLE, B), (210, SLEEPING, 0), (610, RUNNABLE, B), (990, 1, 0)],
                    [(205, C, 2, 0)]),
            send(200, B, 1), event(620, B, RECEIVE, 3),
        ),
        bundle(
            2,
            compact([(100, RUNNABLE, C), (110, SLEEPING, 0), (220, RUNNABLE, C), (990, 1, 0)],
                    [(605, B, 1, 0), (905, A, 0, 0)]),
            event(230, C, RECEIVE, 1), send(600, C, 3, reply=1),
            event(700, C, RECEIVE, 2), send(900, C, 4, reply=1),
        ),
    )


def test_binder_transactions_are_a_layer(wakeline, trace, busy_service):
    rows = wakeline.csv("graph", "--layer", "binder", busy_service)
    assert [(row["from"], row["to"], row["to_ns"], row["label"]) for row in rows] == [
        (f"task:{B}", f"task:{C}", 230, "call"), (f"task:{A}", f"task:{C}", 700, "call"),
        (f"task:{C}", f"task:{B}", 620, "reply"), (f"task:{C}", f"task:{A}", 920, "reply"),
    ]
    lacking = wakeline("graph", "--layer", "binder", trace(bundle(0, FIRST)), status=1)
    assert "binder_transaction_received" in lacking.stderr


@pytest.mark.parametrize("form", ["trace", "saved", "cached"])
def test_a_path_follows_a_transaction_that_queued(wakeline, busy_service, form):
    source = {"trace": [busy_service], "saved": ["saved.graph"]}.get(form)
    if form == "saved":
        wakeline("graph", "--save", "saved.graph", busy_service)
    elif form == "cached":
        source = ["--cache", "always", busy_service]
        wakeline("why", "--thread", A, *source)

    def queued(tid):
        rows = wakeline.csv("why", "--segments", "--thread", tid, *source)
        return [
            (row["tid"], row["start_ns"], row["end_ns"], row["detail"])
            for row in rows if row["state"] == "queued"
        ]

    assert queued(A) == [(C, 310, 700, "binder")]
    assert queued(B) == queued(C) == []


def test_only_an_export_may_be_replaced(wakeline, trace):
    recording, other = trace(bundle(0, FIRST)), trace(bundle(0, SECOND))
    other.write_bytes(bundle(0, SECOND))
    for _ in range(2):
        wakeline("export", "--to", "perfetto", "-o", "out", recording)
    for kept, source in (recording, other), (other, recording):
        refused = wakeline("export", "--to", "perfetto", "-o", kept, source, status=2)
        assert "would replace a recording" in refused.stderr


@pytest.mark.parametrize(
    "first",
    [field(10, 1) + field(60, message(1, "track")), field(10, 77) + field(1, field(1, 0) + FIRST)],
    ids=["track", "bundle"],
)
def test_a_trace_that_no_service_stamped_is_no_export(wakeline, trace, tmp_path, first):
    (tmp_path / "theirs").write_bytes(field(1, first))
    source = trace(bundle(0, FIRST))
    refused = wakeline("export", "--to", "perfetto", "-o", "theirs", source, status=2)
    assert "would replace a recording" in refused.stderr


@pytest.mark.parametrize(
    "content",
    [
        field(1, message("input", "Placeholder")) * 5,
        field(1, message(1, 2)) * 4,
        "\n\n\nwords".encode("utf-16-le"),
        b"\n\xf0\xf0\x7f" + bytes(range(256)) * 400,
    ],
    ids=["graphdef", "pprof", "utf-16", "binary"],
)
def test_other_files_that_begin_with_a_packets_tag_are_no_trace(wakeline, tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    assert "not a trace" in wakeline("info", "other", status=1).stderr


def test_text_that_begins_like_a_long_packet_stays_text(wakeline, tmp_path):
    line = "  a-5 [000] d..2 1.000001: sched_waking: comm=b pid=6 prio=120 target_cpu=000\n"
    (tmp_path / "text").write_text("\n\u2192\u2192 bell\a\n" + line * 1000, encoding="utf-8")
    assert "ftrace text" in wakeline("info", "text").stdout


@pytest.mark.parametrize(
    "cause, waker",
    [
        ((TIMER, "hrtimer"), "irq:timer"),
        ((NETWORK, "x" * 500, B, 1 << 62), "irq:network"),
        ((NETWORK, "lo", A, 0, 1, A, -1), "irq:network"),
        ((NETWORK, "lo", -5, 150, 1, 99, 0), "irq:network"),
        ((77,), f"task:{B}"),
    ],
    ids=["sound", "sent-before-the-trace", "own-sender-and-relay", "strangers", "no-such-kind"],
)
def test_only_an_export_states_the_cause_of_a_waking(wakeline, trace, tmp_path, cause, waker):
    switches = [(100, RUNNABLE, A), (200, SLEEPING, B), (400, RUNNABLE, A), (500, SLEEPING, B)]
    events = bundle(0, compact(switches, [(300, A, 0, 0)]), field(901, message(300, A, *cause)))
    (tmp_path / "export").write_bytes(packet(field(45, field(4, "wakeline 1"))) + events)
    for path, expected in ("export", waker), (trace(events), f"task:{B}"):
        (edge,) = wakeline.csv("graph", "--layer", "wakeup", path)
        assert edge["from"] == expected
        assert sum(row["time_ns"] for row in wakeline.csv("why", "--thread", A, path)) == 400
