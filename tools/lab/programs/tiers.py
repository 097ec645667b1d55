"""The tiers of a small service, and its clients. Each prints its own log, in CLOCK_MONOTONIC.

store ADDRESS            one thread; an order takes 1 ms, and a report computes for 1 s
app ADDRESS STORE        a dispatcher hands each request to a worker, which asks the store
shop ADDRESS COUNT       three threads place orders, one after another
reporter ADDRESS         asks for a report every 3 s
pipeline ADDRESS COUNT   keeps four PINGs under way on one connection to Redis
"""

import ctypes
import queue
import selectors
import socket
import sys
import threading
import time
from collections.abc import Callable

APP_PORT, STORE_PORT, REDIS_PORT = 8000, 7000, 6379
ORDER = b"GET /order HTTP/1.1\r\nHost: shop\r\n\r\n"
DONE = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok"
PR_SET_NAME = 15


def name_thread(name: str) -> None:
    ctypes.CDLL(None).prctl(PR_SET_NAME, name.encode())


def log(what: str, start: float) -> None:
    sys.stdout.write(f"{what} {start:.6f} {time.monotonic():.6f}\n")


def serve(address: str, port: int, take: Callable[[socket.socket, bytes], bool]) -> None:
    """An event loop. `take` says whether the connection stays in it."""
    listener = socket.create_server((address, port))
    selector = selectors.DefaultSelector()
    selector.register(listener, selectors.EVENT_READ, listener)
    while True:
        for key, _ in selector.select(0.25):
            if key.data is listener:
                peer = listener.accept()[0]
                selector.register(peer, selectors.EVENT_READ, peer)
                continue
            selector.unregister(key.data)
            if not (request := key.data.recv(4096)):
                key.data.close()
            elif take(key.data, request):
                selector.register(key.data, selectors.EVENT_READ, key.data)


def store(address: str) -> None:
    def take(peer: socket.socket, request: bytes) -> bool:
        start = time.monotonic()
        while time.monotonic() < start + (1 if request == b"report" else 0.001):
            pass
        peer.sendall(request + b" is done")
        log(request.decode(), start)
        sys.stdout.flush()
        return True

    serve(address, STORE_PORT, take)


def app(address: str, store_address: str) -> None:
    jobs: queue.SimpleQueue[socket.socket] = queue.SimpleQueue()

    def work(number: int) -> None:
        name_thread(f"app-worker-{number}")
        upstream = socket.create_connection((store_address, STORE_PORT))
        while peer := jobs.get():
            upstream.sendall(b"order")
            upstream.recv(4096)
            peer.sendall(DONE)
            peer.close()

    def take(peer: socket.socket, _: bytes) -> bool:
        jobs.put(peer)
        return False

    for number in range(3):
        threading.Thread(target=work, args=(number,)).start()
    serve(address, APP_PORT, take)


def shop(address: str, count: str) -> None:
    def order() -> None:
        front = socket.create_connection((address, 8080))
        for _ in range(int(count)):
            start = time.monotonic()
            front.sendall(ORDER)
            reply = b""
            while not reply.endswith(b"ok"):
                reply += front.recv(4096)
            log("request", start)
            time.sleep(0.03)

    for _ in range(3):
        threading.Thread(target=order).start()


def reporter(address: str) -> None:
    upstream = socket.create_connection((address, STORE_PORT))
    while True:
        time.sleep(2)
        upstream.sendall(b"report")
        upstream.recv(4096)


def pipeline(address: str, count: str) -> None:
    redis = socket.create_connection((address, REDIS_PORT))
    redis.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    replies = redis.makefile("rb")
    starts: list[float] = []
    for number in range(int(count) + 4):
        if number >= 4:
            replies.readline()
            log("request", starts.pop(0))
        if number < int(count):
            starts.append(time.monotonic())
            redis.sendall(b"PING\r\n")


ROLES: dict[str, Callable[..., None]] = {
    "store": store,
    "app": app,
    "shop": shop,
    "reporter": reporter,
    "pipeline": pipeline,
}
name_thread(sys.argv[1])
ROLES[sys.argv[1]](*sys.argv[2:])
