"""Written trace.dat files: every form of the container, the ring buffer's records, and damage."""

import re
import struct

import pytest
import tracedat
from ftrace_support import check_survives, losses, mutations, report
from support import nanoseconds
from tracedat import Dat

SECOND = 10**9
FORMS = [
    pytest.param(dict(version=v, compression=c, order=o, long=n), id=f"v{v}-{c}-{name}{8 * n}")
    for v, c in [(6, "none"), (7, "none"), (7, "zlib"), (7, "zstd")]
    for o, name in [("<", "le"), (">", "be")]
    for n in (4, 8)
]


def times(wakeline, trace):
    return [row["time_ns"] for row in wakeline.csv("dump", trace) if row["event"] != "lost"]


def reported_times(trace):
    return list(map(nanoseconds, re.findall(r" (\d+\.\d{9}): ", report(trace, "-t").decode())))


def ticking(dat, pages, start=SECOND):
    """Pages a millisecond apart, each with a stay of thread 7 for 10 ns."""
    return [
        dat.page(start + i * 10**6, dat.switch(0, 0, 7, 0), dat.switch(10, 7, 0))
        for i in range(pages)
    ]


@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_record(wakeline, tmp_path, form):
    dat = Dat(**form, names=b"7 t7\n9 two\nlines\n")
    long_text = b"x" * 200
    first = dat.page(
        SECOND,
        dat.switch(5, 0, 7, state=0),
        dat.record(tracedat.PADDING, 1, dat.pack("I", 12) + bytes(8)),
        dat.marker(4, 7, long_text),
        dat.time_record(tracedat.TIME_EXTEND, 3 * SECOND),
        dat.waking(0, 7, 8),
        dat.time_record(tracedat.TIME_STAMP, 5 * SECOND),
        dat.switch(2, 7, 0, state=0x102),
    )
    dat.buffers = {
        "": [[first], [], [dat.page(2 * SECOND, dat.marker(0, 9, b"short"))]],
        "second": [[], [dat.page(3 * SECOND, dat.marker(1, 7, b"other"))], []],
    }
    trace = dat.write(tmp_path / "trace.dat")
    rows = wakeline.json("dump", trace)

    assert [(r["time_ns"], r["cpu"], r["tid"], r["event"]) for r in rows] == [
        (SECOND + 5, 0, 0, "sched_switch"),
        (SECOND + 10, 0, 7, "print"),
        (2 * SECOND, 2, 9, "print"),
        (3 * SECOND + 1, 1, 7, "print"),
        (4 * SECOND + 10, 0, 7, "sched_waking"),
        (5 * SECOND + 2, 0, 7, "sched_switch"),
    ]
    assert rows[1]["fields"] == {"ip": 0x1234, "buf": long_text.decode()}
    assert rows[2]["comm"] == "two\nlines"
    assert list(rows[5]["fields"].values()) == ["t7", 7, 120, 0x102, "t0", 0, 120]
    assert wakeline("info", trace).stderr == ""
    # Debian's trace-cmd has no zlib.
    if form["compression"] != "zlib":
        assert reported_times(trace) == [row["time_ns"] for row in rows]


@pytest.mark.parametrize("compression", ["none", "zlib"])
@pytest.mark.parametrize("page_size", [4096, 65536])
def test_many_blocks_merge_in_order(wakeline, tmp_path, compression, page_size):
    dat = Dat(version=7, compression=compression, page_size=page_size)
    dat.buffers = {"": [ticking(dat, 100, SECOND + 3 * cpu) for cpu in range(3)]}
    trace = dat.write(tmp_path / "trace.dat")
    assert times(wakeline, trace) == sorted(
        SECOND + 3 * cpu + page * 10**6 + step
        for cpu in range(3)
        for page in range(100)
        for step in (0, 10)
    )
    assert wakeline("dump", "--jobs", 1, trace) == wakeline("dump", "--jobs", 4, trace)


def time_shift(interpolate, samples, fraction_bits=None):
    columns = [value for column in zip(*samples) for value in column]
    data = struct.pack(f"<QIII{len(columns)}q", 1, interpolate, 1, len(samples), *columns)
    if fraction_bits is not None:
        data += struct.pack("<Q", fraction_bits) * len(samples)
    return tracedat.TIME_SHIFT, data


SHIFTS = [(0, 100, 1), (2 * SECOND, 300, 1), (4 * SECOND, 700, 1)]


@pytest.mark.parametrize(
    "options, expected",
    [
        ([(tracedat.DATE, b"0x10\0")], [SECOND + 16000, 3 * SECOND + 16000]),
        ([(tracedat.OFFSET, b"-250\0")], [SECOND - 250, 3 * SECOND - 250]),
        ([(tracedat.TICKS, struct.pack("<IIQ", 3, 1, 0))], [1500 * 10**6, 4500 * 10**6]),
        (
            [(tracedat.OFFSET, b"7\0"), (tracedat.TICKS, struct.pack("<IIQ", 2**31, 30, 0))],
            [2 * SECOND + 7, 6 * SECOND + 7],
        ),
        ([time_shift(0, SHIFTS[:1])], [SECOND + 100, 3 * SECOND + 100]),
        ([time_shift(0, SHIFTS)], [SECOND + 100, 3 * SECOND + 300]),
        ([time_shift(1, SHIFTS)], [SECOND + 200, 3 * SECOND + 500]),
        ([time_shift(0, [(0, 5, 6), (9 * SECOND, 5, 6)], 2)], [1500 * 10**6 + 5, 4500 * 10**6 + 5]),
    ],
    ids=["date", "offset", "ticks", "ticks-offset", "one-shift", "steps", "interpolated", "scaled"],
)
def test_time_options(wakeline, tmp_path, options, expected):
    dat = Dat(options=options)
    dat.buffers = {"": [[dat.page(n * SECOND, dat.waking(0, 1, 2)) for n in (1, 3)]]}
    assert times(wakeline, dat.write(tmp_path / "trace.dat")) == expected


@pytest.mark.parametrize("version", [6, 7])
def test_a_clock_of_ticks_is_noted(wakeline, tmp_path, version):
    dat = Dat(version=version, clock="x86-tsc")
    dat.buffers = {"": [ticking(dat, 1)]}
    assert "x86-tsc, counts ticks" in wakeline("tasks", dat.write(tmp_path / "trace.dat")).stderr


def stats(cpu, events, overrun=0, dropped=0):
    text = f"CPU: {cpu}\nentries: {events}\noverrun: {overrun}\ndropped events: {dropped}\n"
    return tracedat.STATS, text.encode()


@pytest.mark.parametrize("form", FORMS[:4])
def test_losses(wakeline, tmp_path, form):
    dat = Dat(**form, options=[stats(1, 1, overrun=77), stats(2, 1, dropped=9)])

    def page(second, missed=None):
        return dat.page(second * SECOND, dat.waking(0, 1, 2), missed=missed)

    dat.buffers = {"": [[page(1), page(3, 40), page(4), page(9, True)], [page(5, True)], [page(6)]]}
    assert losses(wakeline, dat.write(tmp_path / "trace.dat")) == [
        (0, SECOND, 3 * SECOND, 40, "dropped"),
        (1, SECOND, 5 * SECOND, 77, "overwritten"),
        (0, 4 * SECOND, 9 * SECOND, None, "dropped"),
        (2, 6 * SECOND, 9 * SECOND, 9, "dropped"),
    ]
    assert wakeline.json("info", tmp_path / "trace.dat")[0]["lost_events"] == 40 + 77 + 9


def test_an_event_in_two_instances_counts_once(wakeline, tmp_path):
    dat = Dat()
    dat.buffers = {"": [ticking(dat, 2)], "fuller": [ticking(dat, 3)]}
    trace = dat.write(tmp_path / "trace.dat")
    assert [row["runtime_ns"] for row in wakeline.csv("tasks", trace)] == [10, 10, 10]
    assert "sched_switch@top" in wakeline("tasks", trace).stderr

    dat.buffers = {"": [ticking(dat, 2), []], "other": [[], ticking(dat, 3, 2 * SECOND)]}
    assert len(wakeline.csv("tasks", dat.write(trace))) == 5


@pytest.mark.parametrize("form", FORMS[:4])
def test_stacks_and_messages(wakeline, tmp_path, form):
    dat = Dat(**form, printk=b'0x40 : "%s: %-3d|%04x %c %lld %lu%%\\n"\n')
    arguments = b"ab\0\0" + dat.pack("iIcxxxqL", -5, 0xAB, b"z", -(2**40), 6)
    stack = dat.event(0, tracedat.STACK, 1, dat.pack("iiLL", 2, 0, 0x10, 0x20))
    message = dat.event(0, tracedat.BPRINT, 1, dat.pack("LL", 0x30, 0x40) + arguments)
    dat.buffers = {"": [[dat.page(SECOND, stack, message)]]}
    rows = wakeline.json("dump", dat.write(tmp_path / "trace.dat"))
    assert rows[0]["fields"]["caller"] == [0x10, 0x20]
    assert rows[1]["fields"]["message"] == f"ab: -5 |00ab z {-(2**40)} 6%\n"


def test_unknown_and_short_events_are_counted(wakeline, tmp_path):
    dat = Dat()
    odd = [dat.event(1, 999, 1, b""), dat.event(1, tracedat.SWITCH, 1, b"abcd")]
    dat.buffers = {"": [[dat.page(SECOND, *odd, dat.waking(1, 1, 2))]]}
    trace = dat.write(tmp_path / "trace.dat")
    assert times(wakeline, trace) == [SECOND + 3]
    assert re.search(r"2 records.*id 999", wakeline("dump", trace).stderr)


def test_a_damaged_page_is_a_loss(wakeline, tmp_path):
    dat = Dat()
    pages = ticking(dat, 3)
    pages[1] = dat.pack("QL", SECOND, 5000).ljust(4096, b"\0")
    dat.buffers = {"": [pages]}
    trace = dat.write(tmp_path / "trace.dat")
    assert losses(wakeline, trace) == [(0, SECOND + 10, SECOND + 2 * 10**6, None, "damaged")]
    assert "a page of CPU 0 is damaged" in wakeline("tasks", trace).stderr


@pytest.mark.parametrize("name", ["chain-v6.dat", "chain-v7-none.dat", "chain-same-run.dat"])
def test_a_cut_file_gives_what_it_holds(wakeline, recorded, tmp_path, name):
    whole, cut = recorded / "ftrace" / name, tmp_path / "cut.dat"
    cut.write_bytes(whole.read_bytes()[:-6000])

    def by_cpu(trace):
        rows = [row for row in wakeline.json("dump", trace) if row["event"] != "lost"]
        return [[(r["time_ns"], r["fields"]) for r in rows if r["cpu"] == cpu] for cpu in range(4)]

    before, after = by_cpu(whole), by_cpu(cut)
    assert after[:3] == before[:3]
    assert 0 < len(after[3]) < len(before[3]) and after[3] == before[3][: len(after[3])]
    end = max(events[-1][0] for events in after)
    assert losses(wakeline, cut) == [(3, after[3][-1][0], end, None, "damaged")]
    (warning,) = wakeline("tasks", cut).stderr.splitlines()
    assert "cut short" in warning


def test_a_file_that_lacks_only_its_table_is_whole(wakeline, recorded, tmp_path):
    whole, cut = recorded / "ftrace/chain-v7-zstd.dat", tmp_path / "cut.dat"
    cut.write_bytes(whole.read_bytes()[:-200])
    assert wakeline.json("dump", cut) == wakeline.json("dump", whole)
    assert "table of CPUs" in wakeline("dump", cut).stderr


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda data: data[:12], "cut short"),
        (lambda data: data[:500], "formats are cut short"),
        (lambda data: data.replace(b"tracing6", b"tracing9"), "version '9'"),
        (lambda data: data.replace(b"flyrecord", b"latency  "), "trace-cmd report"),
        (lambda data: data[:14] + b"\xff\xff\xff\x7f" + data[18:], "page size"),
    ],
)
def test_refusals(wakeline, tmp_path, change, message):
    dat = Dat()
    dat.buffers = {"": [ticking(dat, 1)]}
    trace = dat.write(tmp_path / "bad.dat")
    trace.write_bytes(change(trace.read_bytes()))
    (error,) = wakeline("info", trace, status=1).stderr.splitlines()
    assert "bad.dat" in error and message in error


def test_a_damaged_format_costs_only_its_own_events(wakeline, tmp_path):
    dat = Dat()
    dat.buffers = {"": [[dat.page(SECOND, dat.switch(1, 0, 7), dat.waking(1, 7, 8))]]}
    trace = dat.write(tmp_path / "trace.dat")
    trace.write_bytes(trace.read_bytes().replace(b"prev_comm[16];", b"prev_comm[\x80\x80\n;"))
    assert times(wakeline, trace) == [SECOND + 2]
    assert "no usable format" in wakeline("dump", trace).stderr


@pytest.mark.parametrize("form", [FORMS[1], FORMS[2], FORMS[5], FORMS[9], FORMS[13]])
def test_seeded_damage(wakeline, tmp_path, form):
    options = [stats(0, 40), stats(1, 40), time_shift(1, SHIFTS)][: 2 + (form["order"] == "<")]
    dat = Dat(**form, page_size=256, options=options, names=b"7 a\n", printk=b'0x40 : "%*s %d"\n')
    message = dat.event(0, tracedat.BPRINT, 1, dat.pack("LLi", 0x30, 0x40, 3) + b"a\0\0\0abcd")
    other = dat.page(SECOND, dat.marker(1, 7, b"hello"), message, missed=3)
    dat.buffers = {"": [ticking(dat, 20), ticking(dat, 20)], "second": [[other], []]}
    data = dat.write(tmp_path / "trace.dat").read_bytes()
    for damaged in mutations(data, 1, 40, [(10, 64), (10, len(data))]):
        check_survives(wakeline, damaged)
