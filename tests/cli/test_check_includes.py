import subprocess
import sys

import pytest

from support import ROOT


@pytest.mark.parametrize(
    "files, fault",
    [
        ({"reports/a.c": '"base/b.h"', "base/b.h": "<glib.h>"}, ""),
        ({"base/a.c": '"event/b.h"'}, "a.c:1: base may not use event/b.h"),
        ({"kernel/a.c": "<readers/perf/b.h>"}, "kernel may not use readers/perf/b.h"),
        ({"base/a.c": '"../cli/b.h"'}, "write the path"),
        ({"base/a.c": '"b.h"', "base/b.h": "<glib.h>"}, "write the path"),
        ({"base/a.h": '"base/b.h"', "base/b.h": '"base/a.h"'}, "include each other"),
        ({"misc/a.c": "<glib.h>"}, "misc is not a layer"),
    ],
)
def test_includes_must_point_down(tmp_path, files, fault):
    for name, included in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"#include {included}\n")
    command = [sys.executable, ROOT / "tools/check_includes.py", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == bool(fault)
    assert fault in done.stderr
