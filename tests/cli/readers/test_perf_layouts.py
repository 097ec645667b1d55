"""The same events must come out of every form that a perf.data file can take."""

import pytest

from perfwriter import RECORDS, SAMPLE_BITS
from script import Script
from simulator import simulate
from tracepoints import KERNELS

EVERY_FIELD = tuple(SAMPLE_BITS)
BASIC = ("tid", "time", "cpu", "raw")
ONE_ROUND = dict(round_size=10**6)
LAYOUTS = [
    {},
    dict(form="pipe"),
    dict(form="folder"),
    dict(form="folder", compression="zstd"),
    dict(form="pipe", compression="zstd2"),
    dict(compression="zstd"),
    dict(compression="zstd", payload_size=7),
    dict(compression="zstd2", payload_size=13),
    dict(compression="zstd2", payload_size=65512, **ONE_ROUND),
    dict(compression="wrapped"),
    dict(compression="wrapped", fields=EVERY_FIELD, **ONE_ROUND),
    dict(compression="frames"),
    dict(compression="frames", payload_size=7, form="pipe", big_endian=True),
    dict(compression="frames", payload_size=60_000, fields=EVERY_FIELD, **ONE_ROUND),
    dict(compression="frames", form="folder"),
    dict(compression="frames", overwrite=True),
    dict(long_size=4),
    dict(big_endian=True),
    dict(big_endian=True, long_size=4),
    dict(big_endian=True, form="pipe", compression="zstd2"),
    dict(big_endian=True, form="folder", long_size=4),
    dict(big_endian=True, fields=EVERY_FIELD, overwrite=True),
    *(dict(attr_size=size) for size in (64, 72, 80, 96, 104, 112, 120, 136, 144, 256)),
    *(dict(attr_size=size, form="pipe") for size in (64, 144)),
    dict(fields=EVERY_FIELD),
    *(dict(fields=("id", *BASIC, name)) for name in SAMPLE_BITS if name not in BASIC),
    dict(fields=("ip", "addr", "id", "stream_id", *BASIC)),
    dict(group=("cycles", "instructions")),
    dict(group=("cycles",), read_format=("enabled", "running", "id", "group", "lost")),
    dict(fields=EVERY_FIELD, read_format=("enabled", "running", "id", "lost")),
    dict(rounds="absent"),
    dict(rounds="lying", round_size=50),
    dict(rounds="lying", round_size=50, form="pipe", compression="zstd"),
    dict(round_size=1),
    ONE_ROUND,
    dict(overwrite=True),
    *(dict(kernel=kernel) for kernel in KERNELS),
    *(dict(kernel=kernel, long_size=4, big_endian=True) for kernel in ("3.4", "rt", "6.16")),
]


def label(options):
    short = {k: "all" if v == EVERY_FIELD else v for k, v in options.items()}
    return ",".join(f"{key}={value}" for key, value in short.items()).replace(" ", "") or "plain"


@pytest.fixture(scope="module")
def world():
    return simulate(seed=1, steps=900)


@pytest.mark.parametrize("options", LAYOUTS, ids=label)
def test_dump_gives_what_was_written(wakeline, tmp_path, world, options):
    kernel = KERNELS[options.get("kernel", "6.1")]
    events = wakeline.json("dump", world.write(tmp_path / "t", **options))
    written = [event for event in world.events if event.name not in RECORDS]
    assert len(events) == len(written)
    for ours, event in zip(events, written):
        place = [ours["time_ns"], ours["cpu"], ours["event"]]
        assert place == [event.time, event.cpu, event.name]
        assert ours["tid"] == event.fields["common_pid"]
        assert event.pid in (ours["pid"], -1)
        fields = {key: value for key, value in event.fields.items() if "common_" not in key}
        if "prev_state" in fields:
            fields["prev_state"] = kernel.state(fields["prev_state"])
        if kernel.version >= (6, 1):
            fields.pop("success", None)
        assert {key: ours["fields"][key] for key in fields} == fields


@pytest.mark.parametrize("big_endian", [False, True])
def test_every_sample_field_is_shown(wakeline, tmp_path, big_endian):
    script = Script({7: "busy"}, running={0: 7})
    names = "addr weight data_src transaction phys_addr cgroup data_page_size code_page_size"
    words = {name: 1000 + place for place, name in enumerate(names.split())}
    kernel_frames = 2**64 - 128
    script.sample(5000, 0, ip=0xABC, period=99, callchain=(kernel_frames, 0xABC, 0xDEF), **words)
    trace = script.write(tmp_path / "t", fields=EVERY_FIELD, big_endian=big_endian)
    (event,) = wakeline.json("dump", trace)
    assert (event["comm"], event["event"]) == ("busy", "cycles")
    branches = [{"from": 0x10, "to": 0x20}, {"from": 0x30, "to": 0x40}]
    others = dict(branches=branches, user_regs=[1, 2, 3], intr_regs=[4, 5])
    others |= dict(user_stack_bytes=8, aux_bytes=8)
    assert event["fields"] == dict(
        ip=0xABC, period=99, counters={"cycles": 5000}, stack=[0xABC, 0xDEF], sample=words | others
    )


@pytest.mark.parametrize("parts", [("id",), ("enabled", "running", "id"), ("id", "lost"), ()])
def test_group_reads_are_differences_on_each_cpu(wakeline, tmp_path, parts):
    script = Script()
    totals = [(0, (10, 100)), (1, (7, 70)), (0, (15, 400)), (1, (9, 71))]
    for time, (cpu, counters) in enumerate(totals, 1000):
        script.sample(time, cpu, counters=counters)
    trace = script.write(tmp_path / "t", group=("instructions",), read_format=("group", *parts))
    counted = [tuple(e["fields"]["counters"].values()) for e in wakeline.json("dump", trace)]
    assert counted == [(10, 100), (7, 70), (5, 300), (2, 1)]
    assert wakeline.csv("info", "--events", trace) == [{"event": "cycles", "count": 4}]


def test_inherited_counters_have_a_total_for_each_thread(wakeline, tmp_path):
    script = Script()
    for time, (tid, total) in enumerate([(10, 500), (11, 20), (10, 600), (11, 25)], 1000):
        script.running[0] = tid
        script.sample(time, 0, counters=(total, total))
    events = wakeline.json("dump", script.write(tmp_path / "t", group=("cpu-clock",), inherit=True))
    assert [event["fields"]["counters"]["cycles"] for event in events] == [500, 20, 100, 5]


def test_equal_times_keep_the_order_of_the_file(wakeline, tmp_path):
    script = Script()
    for cpu in (1, 0):
        for tid in range(1, 400):
            script.switch(1000, cpu, tid)
    events = wakeline.json("dump", script.write(tmp_path / "t", **ONE_ROUND))
    assert [(event["cpu"], event["fields"]["next_pid"]) for event in events] == [
        (cpu, tid) for cpu in (0, 1) for tid in range(1, 400)
    ]


def test_frames_of_their_own_need_no_temporary_file(wakeline, tmp_path, world):
    nowhere = {"TMPDIR": str(tmp_path / "absent")}
    framed = world.write(tmp_path / "framed", compression="frames")
    expected = wakeline("dump", world.write(tmp_path / "plain")).stdout
    assert wakeline("dump", framed, env=nowhere).stdout == expected != ""
    streamed = world.write(tmp_path / "streamed", compression="zstd")
    assert "TMPDIR" in wakeline("dump", streamed, env=nowhere, status=1).stderr


def test_equal_times_in_an_overwritten_ring_keep_the_order_of_writing(wakeline, tmp_path):
    script = Script()
    for tid in range(1, 3000):
        script.switch(1000 + tid // 5, 0, tid)
    events = wakeline.json("dump", script.write(tmp_path / "t", overwrite=True))
    assert [event["fields"]["next_pid"] for event in events] == list(range(1, 3000))


@pytest.mark.parametrize("options", [{}, dict(form="pipe"), dict(compression="zstd")], ids=label)
def test_a_loss_covers_the_time_since_its_cpus_last_event(wakeline, tmp_path, options):
    world = simulate(seed=2, losses=6)
    trace = world.write(tmp_path / "t", **options)
    losses = wakeline.json("info", "--losses", trace)
    found = [(loss["cpu"], loss["start_ns"], loss["end_ns"]) for loss in losses]
    assert sorted(found) == sorted(world.holes)
    (info,) = wakeline.json("info", trace)
    assert info["lost_events"] == len(world.dropped)


@pytest.mark.parametrize("scope", ["cpu", "task"])
@pytest.mark.parametrize("big_endian", [False, True])
def test_switch_records_give_the_runs(wakeline, tmp_path, scope, big_endian):
    script = Script({10: "one", 11: "two"})
    for time, tid, state in [(1000, 10, "R"), (3000, 11, "R"), (7000, 10, "S"), (8000, 0, "S")]:
        script.switch(time, 1, tid, state)
    fields = ("tid", "time", "cpu") if scope == "cpu" else ("tid", "time")
    trace = script.write(tmp_path / "t", switch_records=scope, fields=fields, big_endian=big_endian)
    cpu = 1 if scope == "cpu" else None
    rows = wakeline.csv("tasks", trace)
    assert [(row["comm"], row["cpu"], row["in_ns"], row["out_ns"]) for row in rows] == [
        ("one", cpu, 1000, 3000), ("two", cpu, 3000, 7000), ("one", cpu, 7000, 8000),
    ]


def test_perfs_closing_words_after_a_pipe_are_no_damage(wakeline, tmp_path, world):
    trace = world.write(tmp_path / "t", form="pipe")
    words = b"[ perf record: Woken up 1 times to write data ]\n[ perf record: Captured - ]\n"
    assert wakeline("dump", "-", input=trace.read_bytes() + words) == wakeline("dump", trace)


def test_many_cpus(wakeline, tmp_path):
    script = Script()
    for step in range(3):
        for cpu in range(1024):
            script.switch(10**6 * (step + 1) - cpu, cpu, 0 if step == 2 else 2 * cpu + step + 1)
    rows = wakeline.csv("tasks", script.write(tmp_path / "t", **ONE_ROUND))
    assert sorted((row["tid"], row["cpu"], row["runtime_ns"]) for row in rows) == [
        (tid, (tid - 1) // 2, 10**6) for tid in range(1, 2049)
    ]
