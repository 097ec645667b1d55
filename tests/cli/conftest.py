"""Fixtures of the command-line tests.

WAKELINE names the program (default: build/wakeline), and WAKELINE_SHARED the folder that holds
traces/public (default: ../shared, beside the checkout).
"""

import shutil

import pytest

pytest.register_assert_rewrite("support")

from support import DATA, PROGRAM, SHARED, Truth, Wakeline, unpack  # noqa: E402


@pytest.fixture
def wakeline(tmp_path, tmp_path_factory):
    """wakeline(*args, status=0) -> Result; wakeline.csv(*args) and .json(*args) -> rows.

    The program runs in tmp_path.
    """
    if not PROGRAM.exists():
        pytest.exit(f"{PROGRAM} does not exist: run make", returncode=1)
    return Wakeline(tmp_path, tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """Every archive of tests/data, unpacked: recorded / "perf/chain-full.data"."""
    folder = tmp_path_factory.mktemp("recorded")
    for archive in DATA.glob("*.tar.zst"):
        unpack(archive, folder)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def truth(recorded):
    """truth("perf/chain-full.data") -> the Truth of that recording."""
    return lambda trace: Truth.read((recorded / trace).with_suffix(".truth"))


@pytest.fixture(scope="session")
def public(tmp_path_factory):
    """Other people's traces, unpacked: public / "perf/tracepoints-sched.data"."""
    archive = SHARED / "traces/public/files.tar.zst"
    if not archive.exists():
        pytest.skip(f"the public traces are absent: no {archive}")
    folder = tmp_path_factory.mktemp("public")
    unpack(archive, folder)
    yield folder
    shutil.rmtree(folder)
