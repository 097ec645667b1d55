"""Small Python programs for recipes/errands.sh. The first argument names one."""

import asyncio
import concurrent.futures
import contextlib
import multiprocessing
import os
import queue
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator


def compute(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))


def convert(_: int) -> None:
    compute(0.005)
    with JOURNAL:
        time.sleep(0.05)


def forked_pool() -> None:
    with multiprocessing.Pool(4) as pool:
        pool.map(convert, range(80), 1)


def paced_pool() -> None:
    with multiprocessing.Pool(3) as pool:
        while True:
            pool.apply(compute, [0.002])
            time.sleep(0.2)


def paced_executors() -> None:
    processes = concurrent.futures.ProcessPoolExecutor(4)
    list(processes.map(time.sleep, [0.1] * 4))
    threads = concurrent.futures.ThreadPoolExecutor(4)
    list(threads.map(time.sleep, [0.1] * 4))
    while True:
        for executor in processes, threads:
            executor.submit(compute, 0.002).result()
            time.sleep(0.05)


def starved_pool() -> None:
    def items() -> Iterator[float]:
        for _ in range(40):
            time.sleep(0.1)
            yield 0.002

    with multiprocessing.Pool(4) as pool:
        list(pool.imap(compute, items()))


def synced_log() -> None:
    with open("/var/journal", "wb", buffering=0) as log:
        for _ in range(30):
            log.write(b"entry\n")
            os.fsync(log.fileno())


def timed_child() -> None:
    with contextlib.suppress(subprocess.TimeoutExpired):
        subprocess.run(["cat", "never.fifo"], timeout=4, check=False)


def deadlock() -> None:
    locks = [threading.Lock(), threading.Lock()]

    def transfer(first: threading.Lock, second: threading.Lock) -> None:
        with first:
            time.sleep(0.1)
            second.acquire()

    threading.Thread(target=transfer, args=locks).start()
    transfer(*reversed(locks))


def fixed_retry() -> None:
    for _ in range(20):
        with contextlib.suppress(OSError):
            socket.create_connection(("127.0.0.1", 9))
        time.sleep(0.2)


def bounded_queue() -> None:
    items: queue.Queue[int] = queue.Queue(2)

    def upload() -> None:
        while items.get():
            time.sleep(0.06)

    uploader = threading.Thread(target=upload)
    uploader.start()
    for item in reversed(range(60)):
        compute(0.003)
        items.put(item)
    uploader.join()


def connection_pool() -> None:
    connections = threading.Semaphore(2)

    def handle() -> None:
        for _ in range(10):
            with connections:
                time.sleep(0.08)
            time.sleep(0.005)

    for _ in range(8):
        threading.Thread(target=handle).start()


def event_loop() -> None:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while await reader.readline():
            time.sleep(0.05)
            writer.write(b"ok\n")

    async def serve() -> None:
        await (await asyncio.start_server(answer, "127.0.0.1", 8080)).serve_forever()

    asyncio.run(serve())


def client() -> None:
    with socket.create_connection(("127.0.0.1", 8080)) as connection:
        while True:
            connection.sendall(b"get\n")
            connection.recv(9)


JOURNAL = multiprocessing.Lock()
globals()[sys.argv[1]]()
