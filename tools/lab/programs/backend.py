"""An HTTP server of one thread. A request sleeps for 2 ms, but every 50th computes for 150 ms."""

import itertools
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

requests = itertools.count(1)


def compute() -> None:
    start = time.monotonic()
    while time.monotonic() < start + 0.15:
        pass
    print(f"slow request start {start:.6f} end {time.monotonic():.6f}", flush=True)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if next(requests) % 50:
            time.sleep(0.002)
        else:
            compute()
        self.send_response_only(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


HTTPServer.request_queue_size = 128
HTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
