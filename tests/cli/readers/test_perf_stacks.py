"""Stacks that perf does not put in the sample's own call chain: off-CPU and deferred ones."""

import struct

import pytest
from perfwriter import OFF_CPU, USUAL_FIELDS, Event
from script import Script

KERNEL, USER, USER_DEFERRED = (2**64 - n for n in (128, 512, 640))
TOTALS_TIME = 2**64 - 2**32
IN_KERNEL = 0xFFFFFFFF81000010
WITH_CHAINS = (*USUAL_FIELDS, "callchain")
FORMS = [
    {}, dict(form="pipe"), dict(form="folder"), dict(compression="zstd2"), dict(big_endian=True)
]
MS = 10**6


def two_threads():
    script = Script(comms={10: "sleeper", 11: "waker"})
    script.switch(1 * MS, 0, 10)
    script.switch(2 * MS, 1, 11)
    script.switch(3 * MS, 0, 0, "S")
    script.waking(7 * MS, 1, 10, target=0)
    script.switch(8 * MS, 0, 10)
    script.switch(50 * MS, 0, 0, "S")
    script.switch(90 * MS, 1, 0, "S")
    return script


def stacks(rows):
    return [row["fields"].get("stack", []) for row in rows]


def off_cpu_fields(in_payload, big_endian, period, frames):
    if not in_payload:
        return dict(ip=frames[0], period=period, callchain=(USER, *frames))
    words = period, len(frames) + 1, USER, *frames, 0
    return dict(raw=struct.pack(f"{'<>'[big_endian]}ii{len(words)}Q", 10, 10, *words))


@pytest.mark.parametrize("form", FORMS, ids=str)
@pytest.mark.parametrize("in_payload", [False, True])
def test_off_cpu_totals(wakeline, tmp_path, form, in_payload):
    options = form | dict(fields=USUAL_FIELDS if in_payload else WITH_CHAINS)
    script = two_threads()
    plain = script.write(tmp_path / "plain", **options)
    totals = [(5 * MS, [0x401000, 0x402000]), (40 * MS, [0x403000])]
    for i, total in enumerate(totals):
        fields = off_cpu_fields(in_payload, "big_endian" in form, *total)
        script.events.append(Event(TOTALS_TIME + i, 0, 10, 10, OFF_CPU, fields))
    trace = script.write(tmp_path / "off-cpu", **options)

    assert wakeline("latency", trace) == wakeline("latency", plain)
    rows = [row for row in wakeline.json("dump", trace) if row["event"] == OFF_CPU]
    assert [(row["time_ns"], row["cpu"], row["tid"]) for row in rows] == [(90 * MS, None, 10)] * 2
    assert list(zip((row["fields"]["period"] for row in rows), stacks(rows))) == totals
    assert f"for a count of {45 * MS}" in wakeline("report", "-e", OFF_CPU, trace).stdout


def test_a_long_wait_is_the_sample_of_the_thread_that_waited(wakeline, tmp_path):
    script = two_threads()
    script.sample(8 * MS - 1, 1, OFF_CPU, **off_cpu_fields(True, False, 5 * MS, [0x401000]))
    rows = wakeline.json("dump", script.write(tmp_path / "trace"))
    (row,) = [row for row in rows if row["event"] == OFF_CPU]
    assert (row["time_ns"], row["tid"], row["fields"]["period"]) == (8 * MS - 1, 10, 5 * MS)


def test_another_event_with_such_a_time_is_damage(wakeline, tmp_path):
    script = two_threads()
    script.sample(TOTALS_TIME, 0)
    assert "damaged" in wakeline("latency", script.write(tmp_path / "trace")).stderr


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_deferred_frames_reach_their_samples(wakeline, tmp_path, form):
    script, expected = Script(comms={10: "app"}, running={0: 10, 1: 10}), []
    # Enough for many blocks. The frames come late, on another CPU, and for every tenth never.
    for i in range(1, 3000):
        cookie, frames = i << 32 | 1, [0x401000 + i % 7, 0x402000][: 1 + i % 2]
        for time in (10 * i, 10 * i + 1):
            script.sample(time, 0, callchain=(KERNEL, IN_KERNEL, USER_DEFERRED, cookie))
            expected.append([IN_KERNEL, *frames] if i % 10 else [IN_KERNEL])
        if i % 10:
            script.add(20 * i, 1, "CALLCHAIN_DEFERRED", dict(cookie=cookie, frames=frames))
    rows = wakeline.json("dump", script.write(tmp_path / "trace", fields=WITH_CHAINS, **form))
    assert stacks(row for row in rows if row["event"] == "cycles") == expected


def test_recorded_deferred_frames_are_addresses(wakeline, recorded):
    rows = wakeline.json("dump", recorded / "layouts/deferred-stacks.data")
    rows = [row for row in rows if row["event"].startswith("sched:")]
    first_in_user = [f for stack in stacks(rows) for f in [f for f in stack if f < 2**63][:1]]
    # Libraries and position-independent programs lie here; cookies are far below.
    assert first_in_user and all(0x5500 << 32 <= frame < 2**47 for frame in first_in_user)


def test_a_printed_cookie_is_no_frame(wakeline):
    text = (
        "app 10 [000] 5.000001: 1 cycles:\n"
        f"\t{IN_KERNEL:x} schedule+0x10 ([kernel.kallsyms])\n"
        "\t       b00000006 (cookie) ([unknown])\n"
    )
    assert stacks(wakeline.json("dump", "-", input=text.encode())) == [[IN_KERNEL]]
