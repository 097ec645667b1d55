"""What the viewer's server refuses, and how it starts and ends."""

import socket
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import PATIENCE
from view_support import serving


@pytest.fixture
def chain(recorded):
    return recorded / "perf/chain-full.data"


@pytest.fixture
def viewer(wakeline, chain):
    with serving(wakeline, chain) as started:
        yield started


def test_it_listens_on_loopback_with_a_new_token_each_time(wakeline, chain, viewer):
    table = Path(f"/proc/{viewer.process.pid}/net/tcp").read_text()
    assert f"0100007F:{viewer.url.port:04X} 00000000:0000 0A" in table
    with serving(wakeline, chain) as other:
        assert other.url.path != viewer.url.path and len(other.url.path) == 34


def test_everything_needs_the_token(viewer):
    token = viewer.url.path
    wrong = token[:-2] + ("1" if token[-2] == "0" else "0") + "/"
    for target in "/", "/app.js", "/api/trace", wrong, wrong + "api/trace", token[:-2], "*":
        reply = viewer.request(target)
        assert reply.status == 403 and token[1:-2].encode() not in reply.body


def test_host_must_be_this_machine_on_any_port(viewer):
    def status(host):
        return viewer.request(viewer.url.path, headers={"Host": host}).status

    assert {status(h) for h in ("localhost:9", "127.0.0.1:65535", "[::1]:80", "LOCALHOST")} == {200}
    others = "site.example", "localhost.example", "127.0.0.1.example:80", "a@localhost", ""
    assert {status(host) for host in others} == {403}


def test_only_embedded_files_are_served(viewer, tmp_path):
    (tmp_path / "secret").write_text("secret")
    for name, kind in ("", "html"), ("app.js", "javascript"), ("app.css", "css"):
        reply = viewer.request(viewer.url.path + name)
        assert reply.body and kind in reply.getheader("Content-Type")
        policy = reply.getheader("Content-Security-Policy")
        assert "default-src 'none'" in policy and "unsafe" not in policy
        assert reply.getheader("X-Content-Type-Options") == "nosniff"
        assert reply.getheader("Referrer-Policy") == "no-referrer"
    for name in "secret", "../secret", "%2e%2e/secret", f"/{tmp_path}/secret", "api/", "api/x":
        assert viewer.request(viewer.url.path + name).status == 404
    assert viewer.request(viewer.url.path + "api/trace", "POST").status == 405


def test_a_diagram_runs_no_script_and_can_be_saved(viewer):
    reply = viewer.request(viewer.url.path + "api/report?name=graph&format=svg&download=1")
    assert reply.getheader("Content-Disposition") == 'attachment; filename="wakeline.svg"'
    assert "sandbox" in reply.getheader("Content-Security-Policy")


def test_no_query_names_a_file(viewer, tmp_path):
    options = "save csv csv-summary output input rules rule formats-from kallsyms symfs cache"
    for name in "why", "tasks", "latency", "spans", "graph":
        for option in options.split():
            assert option in viewer("report", name=name, status=400, **{option: "file"})["error"]
    for name in "cache", "dump", "export", "view":
        viewer("report", name=name, status=400)
    assert not list(tmp_path.iterdir())


VIEW = "from=0&to=9&width=9"
BAD_QUERIES = [
    "bars", "bars?rows", "bars?%zz=1", "bars?rows=%ff", "bars?from=5&to=5&width=9",
    "bars?from=0&to=9&width=0", "bars?from=0&to=9&width=8193", "bars?from=0&to=1e3&width=9",
    f"bars?from={-2**63}&to={2**63 - 1}&width=9", f"bars?{VIEW}&rows=99999",
    f"bars?{VIEW}&rows=-1", f"bars?{VIEW}&rows=1,,2", f"bars?{VIEW}&rows=" + "1," * 512 + "1",
    f"bars?{VIEW}&colour=red", f"arrows?{VIEW}&layers=none", f"arrows?{VIEW}&limit=0",
    f"path?{VIEW}&thread=0", f"path?{VIEW}&thread=1&walk=up", "interval?row=1", "overview",
    "report", "report?name=why&format=svg", "report?name=why&top=many", "trace?" + "x" * 17000,
]


def test_bad_queries_get_one_error_and_do_no_harm(viewer):
    for query in BAD_QUERIES:
        reply = viewer.request(f"{viewer.url.path}api/{query}")
        assert reply.status == 400 and reply.body.startswith(b'{"error":'), query
    with socket.create_connection((viewer.url.hostname, viewer.url.port)) as link:
        link.sendall(b"GET /" + b"x" * 65531)
        assert b" 414 " in link.recv(100)
    far = {"start": -(2**60) + 1, "end": 2**60 - 1, "width": 1, "rows": list(viewer.rows)}
    assert viewer("bars", **far)["rows"]
    assert viewer("arrows", layers="switch", **far)["layers"][0]["total"]


def test_queries_side_by_side_give_the_same_answers(viewer):
    thread = viewer.row(name="chain-A")
    queries = [("report", {"name": name}) for name in ("why", "latency", "graph")] + [
        ("bars", dict(rows=list(viewer.rows), width=500, **viewer.whole)),
        ("interval", dict(row=thread, time=10**8)),
        *(("path", dict(thread=thread, path_end=n * 10**7, width=9, **viewer.whole))
          for n in range(10, 16)),
    ]

    def ask(query):
        return viewer.fetch(query[0], **query[1])

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, queries * 4)) == list(map(ask, queries)) * 4


def test_a_port_can_be_chosen(wakeline, chain):
    # A socket that is bound, but does not listen, keeps the port from those who ask for any.
    with socket.socket() as keeper:
        keeper.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        keeper.bind(("127.0.0.1", 0))
        _, port = keeper.getsockname()
        for _ in "first", "again, while the first's connections linger":
            with serving(wakeline, chain, "--port", port) as viewer:
                assert viewer.url.port == port and viewer.trace
                taken = wakeline("view", chain, "--port", port, status=1)
                assert "another --port" in taken.stderr
    wakeline("view", chain, "--port", 65536, status=2)
    assert "no thread matches" in wakeline("view", chain, "--thread", "x", status=1).stderr


def test_the_browser_gets_the_token_in_a_private_file(wakeline, chain, tmp_path):
    opener, given = tmp_path / "xdg-open", tmp_path / "given"
    opener.write_text('#!/bin/sh\necho "$@" >part && /bin/mv part given\n')
    opener.chmod(0o755)
    env = {"PATH": str(tmp_path), "BROWSER": "any", "TMPDIR": str(tmp_path)}
    with serving(wakeline, chain, env=env) as viewer:
        assert viewer.trace
    assert not given.exists()
    with serving(wakeline, chain, env=env, opens=True) as viewer:
        deadline = time.monotonic() + PATIENCE
        while not given.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        launcher = Path(given.read_text().strip())
        assert viewer.url.path[1:-1] not in str(launcher)
        assert viewer.address in launcher.read_text()
        assert stat.S_IMODE(launcher.stat().st_mode) == 0o600
    assert not launcher.exists()
