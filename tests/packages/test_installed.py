"""The .deb and `make install`, used as a user would."""

import csv
import gzip
import re
import shlex
import shutil
import sqlite3
import subprocess
import urllib.request
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(params=["unpacked", "made"])
def prefix(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def trace(tmp_path):
    return shutil.copy(ROOT / "examples/chain.data", tmp_path)


def files_under(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir()}


def test_it_analyses_a_trace(run, prefix, trace, tmp_path):
    program = prefix / "bin/wakeline"
    window = "--time-limit=4.1394:4.222"
    table = run(program, "why", "--thread=chain-A", window, "--segments", "--format=csv", trace)
    # The workload's chain-C sleeps for 50 ms.
    assert any(
        50e6 <= int(row["end_ns"]) - int(row["start_ns"]) < 51e6
        for row in csv.DictReader(table.splitlines())
        if (row["comm"], row["state"]) == ("chain-C", "timer")
    )
    run(program, "export", "--to=sqlite", "-o", tmp_path / "trace.db", trace)
    assert ("chain-B",) in sqlite3.connect(tmp_path / "trace.db").execute("SELECT comm FROM runs")


def test_it_carries_the_viewer(run, prefix, trace, tmp_path):
    program = prefix / "bin/wakeline"
    run(program, "view", "--html", tmp_path / "page.html", trace)
    page = (tmp_path / "page.html").read_text()
    local = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(
        [program, "view", "--no-open", trace], stdout=subprocess.PIPE, text=True, cwd=tmp_path
    ) as server:
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            index, script, facts = (
                local.open(address + name, timeout=300).read().decode()
                for name in ("", "app.js", "api/trace")
            )
        finally:
            server.terminate()
    assert "app.js" in index and "getContext" in script and "chain-A" in facts
    assert "getContext" in page and "chain-A" in page


def test_a_program_links_to_the_library(run, prefix, trace, tmp_path):
    (description,) = prefix.rglob("wakeline.pc")
    # The package's own file says /usr.
    moved = [f"--define-variable=prefix={prefix}"] * (prefix.name == "usr")
    flags = run(
        "pkg-config", "--cflags", "--libs", *moved, "wakeline", PKG_CONFIG_LIBDIR=description.parent
    )
    run("cc", ROOT / "examples/worst_delays.c", "-o", tmp_path / "example", *shlex.split(flags))
    assert "chain-" in run(tmp_path / "example", trace, LD_LIBRARY_PATH=description.parents[1])


def test_destdir_and_uninstall(run, clone, made, tmp_path):
    where = "PREFIX=/opt/w", f"DESTDIR={tmp_path}"
    run("make", "install", *where, cwd=clone)
    assert files_under(tmp_path / "opt/w") == files_under(made)
    (tmp_path / "opt/w/bin/another").touch()
    run("make", "uninstall", *where, cwd=clone)
    assert files_under(tmp_path) == {Path("opt/w/bin/another")}
    assert not (tmp_path / "opt/w/share/doc/wakeline").exists()


def test_the_package_depends_on_every_library_that_it_loads(run, deb, unpacked):
    depends = {item.split()[0] for item in run("dpkg-deb", "--field", deb, "Depends").split(",")}
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", unpacked / "bin/wakeline"))
    assert needed
    found = run("dpkg-query", "--search", *(f"*/{library}" for library in needed)).splitlines()
    for library in needed:
        owners = [line for line in found if line.endswith(f"/{library}")]
        assert depends & {owner.split(":")[0] for owner in owners}, library


def test_the_package_is_complete(run, deb, unpacked):
    root, doc = unpacked.parent, unpacked / "share/doc/wakeline"
    run("md5sum", "--check", "DEBIAN/md5sums", cwd=root)
    for line in run("dpkg-deb", "--contents", deb).splitlines():
        assert re.match(r"([d-]rwxr-xr-x|-rw-r--r--|l\S+) root/root ", line), line
    (root / "changelog").write_bytes(gzip.decompress((doc / "changelog.gz").read_bytes()))
    version = run("dpkg-parsechangelog", "-l", root / "changelog", "-S", "Version", quiet=True)
    assert version == run("dpkg-deb", "--field", deb, "Version")
    assert f"wakeline {version}" == run(unpacked / "bin/wakeline", "--version")
    _, _, licence = (ROOT / "LICENSE").read_text().partition("Permission")
    assert " ".join(licence.split()) in " ".join(
        word for word in (doc / "copyright").read_text().split() if word != "."
    )
