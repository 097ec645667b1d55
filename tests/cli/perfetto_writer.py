"""Writes Perfetto traces, by the field numbers of protos/perfetto/trace/ in Perfetto's source."""

import itertools

SYNC_MARKER = bytes.fromhex("82477a76b28d42ba81dc33326d57a079")
CLONE_THREAD = 0x10000


def varint(number):
    number %= 1 << 64
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values):
    """Its fields are numbered from 1; None leaves one out."""
    return b"".join(field(n, value) for n, value in enumerate(values, 1) if value is not None)


def packet(*fields, sequence=2):
    return field(1, b"".join(fields) + field(3, 9999) + field(10, sequence))


def event(time, tid, number, *values):
    return field(2, message(time, tid) + field(number, message(*values)))


def generic(time, tid, name, **values):
    fields = (
        field(2, field(1, key) + field(3 if isinstance(value, str) else 4, value))
        for key, value in values.items()
    )
    return field(2, message(time, tid) + field(327, field(1, name) + b"".join(fields)))


def name_of(tid):
    return f"t{tid}" if tid else "swapper"


def compact(switches=(), wakings=()):
    """A switch is (time, the leaver's state, tid), and a waking (time, tid, CPU, flags)."""
    tids = sorted({row[2] for row in switches} | {row[1] for row in wakings})

    def deltas(rows):
        return [b - a for a, b in itertools.pairwise([0, *(row[0] for row in rows)])]

    columns = {
        1: deltas(switches),
        2: [row[1] for row in switches],
        3: [row[2] for row in switches],
        4: [120] * len(switches),
        6: [tids.index(row[2]) for row in switches],
        7: deltas(wakings),
        8: [row[1] for row in wakings],
        9: [row[2] for row in wakings],
        10: [120] * len(wakings),
        11: [tids.index(row[1]) for row in wakings],
        12: [row[3] for row in wakings],
    }
    packed = (field(n, b"".join(map(varint, values))) for n, values in columns.items() if values)
    return field(4, b"".join(packed) + b"".join(field(5, name_of(tid)) for tid in tids))


def bundle(cpu, *parts, beside=b"", sequence=2):
    """`beside` are other fields of its packet."""
    return packet(field(1, field(1, cpu) + b"".join(parts)), beside, sequence=sequence)


def config():
    return packet(field(33, b""), sequence=1)
