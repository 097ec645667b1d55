"""Text traces made of trace_marker lines, for the tests of rules and spans."""

from support import ROOT, seconds

EXAMPLES = ROOT / "examples" / "rules"
US = 1000
ZERO = 100 * 10**9
NAMES = {11: "A", 12: "B", 13: "C"}
A, B, C = NAMES
PAIR = r"send(id=(.*)).match(recv(id=\1))"


def line(time, tid, event, text, flags="....."):
    """Each thread has a CPU of its own, and times are microseconds."""
    when = seconds(ZERO + time * US)[:-3]
    return f"{NAMES[tid]:>16}-{tid} [{tid - A:03}] {flags} {when}: {event}: {text}\n"


def marker(time, tid, text, **how):
    return line(time, tid, "tracing_mark_write", text, **how)


def switch_in(time, tid):
    fields = (
        f"prev_comm=swapper/{tid - A} prev_pid=0 prev_prio=120 prev_state=R ==> "
        f"next_comm={NAMES[tid]} next_pid={tid} next_prio=120"
    )
    return line(time, tid, "sched_switch", fields).replace(f"{NAMES[tid]}-{tid}", "<idle>-0")


def write_trace(folder, *events, switches=True):
    """An event is (time, tid, marker) or a whole line. All threads run from time 0 on."""
    lines = [switch_in(0, tid) for tid in NAMES if switches]
    lines += [event if isinstance(event, str) else marker(*event) for event in events]
    (folder / "trace.txt").write_text("# tracer: nop\n" + "".join(lines))
    return folder / "trace.txt"


def micro(ns):
    return (ns - ZERO) // US


def edges(wakeline, trace, rule, *columns):
    """Each edge as its two times, and then the columns."""
    return [
        (micro(row["from_ns"]), micro(row["to_ns"]), *map(row.get, columns))
        for row in wakeline.csv("graph", trace, "--rule", rule)
    ]
