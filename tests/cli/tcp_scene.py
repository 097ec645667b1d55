"""Scenes with TCP connections, whose events come as the kernel gives them."""

import itertools
import socket
import struct
from dataclasses import dataclass, field

from scene import A, Scene
from script import NET_RX_SOFTIRQ

CLIENT, SERVER = 0, 1
ESTABLISHED, SYN_SENT, SYN_RECV, FIN_WAIT1, CLOSE_WAIT = 1, 2, 3, 4, 8
ETHERNET = 14


@dataclass
class Connection:
    """Each pair is the client's, then the server's."""

    ports: tuple
    addresses: tuple = ("127.0.0.1", "127.0.0.1")
    sent: list = field(default_factory=lambda: [2**32 - 50, 5000])
    acknowledged: list = field(default_factory=lambda: [2**32 - 50, 5000])

    @property
    def headers(self):
        return 72 if ":" in self.addresses[0] else 52

    def bare_address(self, end):
        address = self.addresses[end]
        return socket.inet_pton(socket.AF_INET6, address if ":" in address else f"::ffff:{address}")

    def socket_address(self, end):
        port, address = struct.pack(">H", self.ports[end]), self.bare_address(end)
        if ":" in self.addresses[end]:
            return struct.pack("<H", 10) + port + bytes(4) + address + bytes(4)
        return struct.pack("<H", 2) + port + address[12:] + bytes(20)


class TcpScene(Scene):
    def __init__(self, *args, **facts):
        super().__init__(*args, **facts)
        self.packets = itertools.count(0x1000, 0x100)

    def emit(self, time, tid, connection, end, size, device="eth0"):
        """The thread sends data from one end. Returns the packet."""
        packet = next(self.packets)
        length = size + connection.headers + ETHERNET
        cpu = self.cpu_of(tid)
        self.tracepoint(time, cpu, "net_dev_queue", skbaddr=packet, len=length, name=device)
        connection.sent[end] += size
        return packet

    def arrive(self, time, connection, end, size, wakes=None, cpu=7, packet=1, device="eth0"):
        """A segment reaches one end, and acknowledges all that this has sent."""
        with self.softirq(time, cpu, NET_RX_SOFTIRQ):
            length = size + connection.headers
            self.tracepoint(time, cpu, "netif_receive_skb", skbaddr=packet, len=length, name=device)
            self.tracepoint(
                time, cpu, "tcp_probe",
                saddr=connection.socket_address(end), daddr=connection.socket_address(1 - end),
                sport=connection.ports[end], dport=connection.ports[1 - end], data_len=size,
                snd_nxt=connection.sent[end] % 2**32, snd_una=connection.acknowledged[end] % 2**32,
            )
            connection.acknowledged[end] = connection.sent[end]
            if wakes:
                self.waking(time, cpu, wakes, wakes - A)
        if wakes:
            self.run(time, wakes)

    def transmit(self, time, tid, connection, end, size, wakes=None):
        """Over the loopback, where the sender's own CPU delivers it."""
        packet = self.emit(time, tid, connection, end, size, "lo")
        self.arrive(time, connection, 1 - end, size, wakes, self.cpu_of(tid), packet, "lo")

    def ask(self, time, tid, connection, wakes=None, size=30):
        self.transmit(time, tid, connection, CLIENT, size, wakes)
        self.sleep(time, tid)

    def answer(self, time, tid, connection, wakes, size=7):
        self.transmit(time, tid, connection, SERVER, size, wakes)

    def change(self, time, cpu, connection, end, old, new):
        self.tracepoint(
            time, cpu, "inet_sock_set_state", oldstate=old, newstate=new, protocol=6,
            sport=connection.ports[end], dport=connection.ports[1 - end],
            saddr_v6=connection.bare_address(end), daddr_v6=connection.bare_address(1 - end),
        )

    def start(self, running, asleep=()):
        for tid in (*running, *asleep):
            self.run(0, tid)
        for tid in asleep:
            self.sleep(1, tid)
        return self
