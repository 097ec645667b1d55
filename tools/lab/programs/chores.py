"""Repeats the chore that is its argument, and prints each second how much time that took."""

import socket
import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import suppress


def repeat(chore: Callable[[], object]) -> None:
    while True:
        start, calls, spent = time.monotonic(), 0, 0.0
        while time.monotonic() < start + 1:
            before = time.monotonic()
            chore()
            spent += time.monotonic() - before
            calls += 1
            time.sleep(0.005)
        wall = time.monotonic() - start
        figures = f"wall_s {wall:.3f} calls {calls} in_calls_s {spent:.3f}"
        print(f"{figures}; so far cpu_s {time.process_time():.3f}", file=sys.stderr)


def resolve() -> None:
    with suppress(socket.gaierror):
        socket.getaddrinfo("billing.test.", 80, socket.AF_INET)


def ping_in_two_writes(server: socket.socket) -> None:
    server.sendall(b"*1\r\n")
    server.sendall(b"$4\r\nPING\r\n")
    server.recv(100)


match sys.argv[1]:
    case "resolve":
        repeat(resolve)
    case "ping":
        redis = socket.create_connection(("127.0.0.1", 6379))
        repeat(lambda: ping_in_two_writes(redis))
    case "log":
        repeat(lambda: print("x" * 4095, flush=True))
    case "insert":
        ledger = sqlite3.connect("ledger.db", timeout=60, isolation_level=None)
        repeat(lambda: ledger.execute("insert into entries values (1)"))
