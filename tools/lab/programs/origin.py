"""A web application, also for gunicorn, that sleeps for as many milliseconds as the path says."""

import socketserver
import time
from wsgiref import simple_server
from wsgiref.types import StartResponse, WSGIEnvironment


def application(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    time.sleep(int(environ["PATH_INFO"][1:]) / 1000)
    start_response("200 OK", [("Content-Length", "3")])
    return [b"ok\n"]


class Server(socketserver.ThreadingMixIn, simple_server.WSGIServer):
    request_queue_size = 64


if __name__ == "__main__":
    simple_server.make_server("127.0.0.1", 8000, application, Server).serve_forever()
