"""Small traces whose graphs are known by construction."""

from script import Script


def wakings(path, pairs, names=None):
    """A trace in which, for each pair in turn, one thread wakes another: at 1000, 2000, ..."""
    tids = sorted({tid for pair in pairs for tid in pair})
    script = Script({tid: f"t{tid}" for tid in tids} | (names or {}))
    for place, (waker, woken) in enumerate(pairs, 1):
        script.switch(1000 * place - 100, 0, waker)
        script.waking(1000 * place, 0, woken)
        script.switch(1000 * place + 100, 0, 0, "S")
    return script.write(path)


def tid_of(name):
    kind, _, tid = name.partition(":")
    return int(tid) if kind == "task" else None


def pairs_of(rows):
    return [(tid_of(row["from"]), tid_of(row["to"])) for row in rows]
