"""The tracepoints of several kernels: their format texts, state bits and payloads."""

import re
import struct
from dataclasses import dataclass

SCALARS = {
    "unsigned char": "B",
    "bool": "B",
    "u8": "B",
    "u16": "H",
    "unsigned short": "H",
    "int": "i",
    "pid_t": "i",
    "unsigned int": "I",
    "dev_t": "I",
    "s64": "q",
    "sector_t": "Q",
    "__data_loc char[]": "I",
}
COMMON = (
    "unsigned short common_type; unsigned char common_flags; "
    "unsigned char common_preempt_count; int common_pid"
)
WAKE = "char comm[16]; pid_t pid; int prio; int success; int target_cpu"
REQUEST = "dev_t dev; sector_t sector; unsigned int nr_sector; {}; char rwbs[8]"
PACKET = "void * skbaddr; unsigned int len; __data_loc char[] name"
TCP_HEADER = "unsigned int seq; unsigned int ack_seq; u16 flags"
DECLARATIONS = {
    "sched:sched_switch": "char prev_comm[16]; pid_t prev_pid; int prev_prio; long prev_state; "
    "char next_comm[16]; pid_t next_pid; int next_prio",
    "sched:sched_waking": WAKE,
    "sched:sched_wakeup": WAKE,
    "sched:sched_wakeup_new": WAKE,
    "sched:sched_migrate_task": "char comm[16]; pid_t pid; int prio; int orig_cpu; int dest_cpu",
    "sched:sched_process_fork": "char parent_comm[16]; pid_t parent_pid; char child_comm[16]; "
    "pid_t child_pid",
    "sched:sched_process_exec": "__data_loc char[] filename; pid_t pid; pid_t old_pid",
    "sched:sched_process_exit": "char comm[16]; pid_t pid; int prio",
    "irq:irq_handler_entry": "int irq; __data_loc char[] name",
    "irq:irq_handler_exit": "int irq; int ret",
    "irq:softirq_entry": "unsigned int vec",
    "irq:softirq_exit": "unsigned int vec",
    "timer:hrtimer_expire_entry": "void * hrtimer; s64 now; void * function",
    "timer:hrtimer_expire_exit": "void * hrtimer",
    "block:block_rq_issue": REQUEST.format("unsigned int bytes") + "; char comm[16]",
    "block:block_rq_complete": REQUEST.format("int error"),
    "net:net_dev_queue": PACKET,
    "net:netif_receive_skb": PACKET,
    "user_events:Shop_L4K2a": "u8 eventheader_flags; u8 version; u16 id; u16 tag; u8 opcode; "
    "u8 level",
    "net:inet_sock_local_out": TCP_HEADER,
    "net:inet_sock_local_in": TCP_HEADER,
    "sock:inet_sock_set_state": "int oldstate; int newstate; u16 sport; u16 dport; u16 protocol; "
    "__u8 saddr_v6[16]; __u8 daddr_v6[16]",
    "app:post": "int id",
    "app:fetch": "int id",
    "raw_syscalls:sys_enter": "long id; void * arg0",
    "raw_syscalls:sys_exit": "long id; long ret",
    "power:cpu_frequency": "unsigned int state; unsigned int cpu_id",
    "tcp:tcp_probe": "__u8 saddr[28]; __u8 daddr[28]; u16 sport; u16 dport; u16 data_len; "
    "unsigned int snd_nxt; unsigned int snd_una",
}
FULL_NAME = {name.partition(":")[2]: name for name in DECLARATIONS}


@dataclass(frozen=True)
class Kernel:
    release: str
    letters: str  # of prev_state's bits, lowest first
    preempted: int
    common: str = COMMON
    shifted: bool = False

    @property
    def version(self):
        return tuple(map(int, self.release.split(".")[:2]))

    def state(self, name):
        """prev_state for R, R+, S, D, T, K (killable), I (idle kernel thread), X or Z."""
        if self.version >= (4, 14):
            if name == "R+":
                return self.preempted
            place = ("R" + self.letters).index("D" if name == "K" else name)
            return 1 << place if self.shifted else 1 << place >> 1
        idle = 2 | 1024 if "N" in self.letters else 1
        common = {"R": 0, "S": 1, "D": 2, "T": 4, "K": 2 | 128, "X": 64, "Z": 64}
        return (common | {"R+": self.preempted, "I": idle})[name]

    def switch_print_format(self):
        number = hex if self.version >= (4, 14) else str
        pairs = ", ".join(f'{{ {number(1 << i)}, "{c}" }}' for i, c in enumerate(self.letters))
        limit = str(self.preempted)
        if self.version >= (4, 14):
            limit = "(((0x0000 | 0x0001 | 0x0002 | 0x0004 | 0x0008 | 0x0010 | 0x0020 | 0x0040)"
            limit += " + 1) << 1)"
        state = f"REC->prev_state & ({limit} - 1)" if self.preempted else "REC->prev_state"
        plus = f'REC->prev_state & {limit} ? "+" : "", ' if self.preempted else ""
        return (
            f'"prev_comm=%s prev_pid=%d prev_prio=%d prev_state=%s{"%s" if plus else ""} ==> '
            'next_comm=%s next_pid=%d next_prio=%d", REC->prev_comm, REC->prev_pid, '
            f'REC->prev_prio, {state} ? __print_flags({state}, "|", {pairs}) : "R", {plus}'
            "REC->next_comm, REC->next_pid, REC->next_prio"
        )

    def declarations(self, event):
        text = DECLARATIONS[event]
        if self.version >= (6, 1):
            text = text.replace("int success; ", "")
        if self.version >= (6, 16) and event.endswith(("migrate_task", "fork")):
            text = re.sub(r"char (\w+)\[16\]", r"__data_loc char[] \1", text)
        if self.version >= (6, 16) and event.endswith("process_exit"):
            text += "; bool group_dead"
        return text.split("; ")


KERNELS = {
    "2.6": Kernel("2.6.38", "SDTtZXxW", 0, COMMON + "; int common_lock_depth"),
    "3.4": Kernel("3.4.0", "SDTtZXxW", 0x200, COMMON + "; int common_padding"),
    "3.10": Kernel("3.10.0", "SDTtZXxKWP", 0x400),
    "4.4": Kernel("4.4.0", "SDTtZXxKWPN", 0x800),
    "4.9": Kernel("4.9.0", "SDTtZXxKWPN", 0x1000),
    "4.14-shifted": Kernel("4.14.20", "SDTtXZPI", 0x100, shifted=True),
    "6.1": Kernel("6.1.0", "SDTtXZPI", 0x100),
    "rt": Kernel(
        "5.14.0-rt", "SDTtXZPI", 0x100, COMMON + "; unsigned char common_preempt_lazy_count"
    ),
    "6.16": Kernel("6.16.0", "SDTtXZPI", 0x100),
}


def encoded(text):
    return text if isinstance(text, bytes) else text.encode()


class Tracepoint:
    """One event as a kernel lays it out. As in real kernels, IDs differ from one to the next."""

    def __init__(self, kernel, event, order, long_size):
        self.kernel, self.order = kernel, order
        self.system, self.name = event.split(":")
        self.id = 300 + list(DECLARATIONS).index(event) + list(KERNELS.values()).index(kernel)
        self.fields = []
        self.size = 0
        scalars = SCALARS | dict(zip(("long", "void *"), "qQ" if long_size == 8 else "iI"))
        for group in (kernel.common.split("; "), kernel.declarations(event)):
            for declaration in group:
                kind, name, length = re.fullmatch(r"(.*) (\w+)(?:\[(\d+)\])?", declaration).groups()
                code = f"{length}s" if length else scalars[kind]
                size = struct.calcsize("=" + code)
                self.size += -self.size % (1 if length else size)
                self.fields.append((declaration, name, self.size, size, code))
                self.size += size
            self.size += -self.size % 4

    def format_text(self):
        lines = [f"name: {self.name}", f"ID: {self.id}", "format:"]
        own = [name for _, name, *_ in self.fields if not name.startswith("common_")]
        for declaration, name, offset, size, code in self.fields:
            if name == own[0]:
                lines.append("")
            signed = int(code in "iq" or "char " in declaration and code != "B")
            lines.append(
                f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};"
            )
        switch = self.name == "sched_switch"
        text = self.kernel.switch_print_format() if switch else f'"{self.name}"'
        return "\n".join([*lines, "", f"print fmt: {text}", ""]).encode()

    def payload(self, values):
        """Fields that `values` leaves out are zero. Its `tail` follows them."""
        values = values | {"common_type": self.id}
        if isinstance(values.get("prev_state"), str):
            values["prev_state"] = self.kernel.state(values["prev_state"])
        data = bytearray(self.size)
        for declaration, name, offset, size, code in self.fields:
            value = values.get(name)
            if value is None:
                continue
            if declaration.startswith("__data_loc"):
                text = encoded(value) + b"\0"
                value = len(text) << 16 | len(data)
                data += text
            elif code.endswith("s") and declaration.startswith("char"):
                value = encoded(value)[:size - 1]
            struct.pack_into(self.order + code, data, offset, value)
        return bytes(data) + values.get("tail", b"")


def tracing_data(tracepoints, order, long_size):
    """The block of format texts that perf.data and trace.dat share."""

    def sized(data):
        return struct.pack(order + "Q", len(data)) + data

    def count(number):
        return struct.pack(order + "I", number)

    page = (
        "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
        f"\tfield: local_t commit;\toffset:8;\tsize:{long_size};\tsigned:1;\n"
        f"\tfield: char data;\toffset:{8 + long_size};\tsize:{4088 - long_size};\tsigned:1;\n"
    )
    systems = {}
    for tracepoint in tracepoints:
        systems.setdefault(tracepoint.system, []).append(sized(tracepoint.format_text()))
    data = b"\x17\x08\x44tracing0.6\0" + bytes([order == ">", long_size]) + count(4096)
    data += b"header_page\0" + sized(page.encode()) + b"header_event\0" + sized(b"")
    data += count(0) + count(len(systems))
    for system, texts in systems.items():
        data += system.encode() + b"\0" + count(len(texts)) + b"".join(texts)
    return data + count(0) + count(0) + sized(b"")
