"""libwakeline as it is installed. tests/unit/test_library.c tries its functions."""

import os
import re
import subprocess

import pytest

from support import PROGRAM, ROOT


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    output("meson", "install", "-C", PROGRAM.parent, "--no-rebuild", "--destdir", root)
    return root


@pytest.fixture(scope="module")
def library(installed):
    (path,) = installed.rglob("libwakeline.so.0")
    return path


@pytest.fixture(scope="module")
def example(installed, library):
    (package,) = installed.rglob("wakeline.pc")
    # With no other package to be found: users need none of our dependencies' headers.
    alone = {"PKG_CONFIG_LIBDIR": str(package.parent), "PKG_CONFIG_SYSROOT_DIR": str(installed)}
    flags = output("pkg-config", "--cflags", "--libs", "wakeline", env=os.environ | alone).split()
    if "libasan" in output("readelf", "--dynamic", library):
        flags.append("-fsanitize=address,undefined")
    program = installed / "worst_delays"
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    source = ROOT / "examples/worst_delays.c"
    output("cc", *strict, source, "-o", program, *flags, f"-Wl,-rpath,{library.parent}")
    return lambda trace: subprocess.run([program, trace], capture_output=True, text=True)


def test_the_example_agrees_with_the_program(example, wakeline):
    trace = ROOT / "examples/chain.data"
    done = example(trace)
    assert (done.returncode, done.stderr) == (0, "")
    worst = wakeline.csv("latency", "--worst", 5, trace)
    assert len(worst) == 5
    assert done.stdout == "".join(f"{row['delay_ns']:12} ns  {row['comm']}\n" for row in worst)


def test_errors_and_warnings_reach_only_the_caller(example, recorded, tmp_path):
    (tmp_path / "junk").write_bytes(b"\x01" * 4096)
    done = example(tmp_path / "junk")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"{tmp_path}/junk: ") and done.stderr.count("\n") == 1

    done = example(recorded / "perf/messaging-lost.data")
    assert done.returncode == 0
    assert re.fullmatch(r"warning: .*the recorder lost .*\n", done.stderr)


def test_it_exports_the_header_and_nothing_else(installed, library):
    (header,) = installed.rglob("wakeline.h")
    code = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.S)
    exported = output("nm", "--dynamic", "--defined-only", library)
    assert set(re.findall(r" [TDBR] (\w+)", exported)) == set(re.findall(r"(wkl_\w+)\(", code))
    assert "wkl_query_run@@WAKELINE_0.1" in exported
    assert "[libwakeline.so.0]" in output("readelf", "--dynamic", library)


def test_it_calls_nothing_that_prints_exits_or_handles_signals(library):
    used = set(re.findall(r" U (\w+)", output("nm", "--dynamic", "--undefined-only", library)))
    assert "pread64" in used
    assert not used & {
        *("stdout", "stderr", "printf", "__printf_chk", "puts", "perror", "g_print", "g_printerr"),
        *("exit", "_exit", "signal", "sigaction", "setlocale", "setenv", "chdir", "umask"),
    }
