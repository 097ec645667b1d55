import subprocess
import sys

import pytest

from support import ROOT


@pytest.mark.parametrize(
    "files, fault",
    [
        ({"report/a.c": '"base/b.h"', "base/b.h": "<glib.h>"}, ""),
        ({"base/a.c": '"event/b.h"'}, "a.c:1: base may not use event/b.h"),
        ({"kernel/a.c": "<readers/perf/b.h>"}, "kernel may not use readers/perf/b.h"),
        ({"base/a.c": '"../cli/b.h"'}, "write the path"),
        ({"base/a.c": '"b.h"', "base/b.h": "<glib.h>"}, "write the path"),
        ({"base/a.h": '"base/b.h"', "base/b.h": '"base/a.h"'}, "include each other"),
        ({"analysis/a.c": '"table/table.h"'}, "analysis may not use table/table.h"),
        ({"analysis/a.c": '"report/report.h"'}, "analysis may not use report/report.h"),
        ({"server/a.c": '"commands/why/why.h"'}, "why.h is private to its command"),
        ({"commands/diff/a.c": '"commands/why/why.h"'}, "why.h is private to its command"),
        ({"commands/why/a.c": '"commands/why/why.h"'}, ""),
        ({"commands/diff/a.c": '"commands/stat/options.h"'}, ""),
        ({"misc/a.c": "<glib.h>"}, "misc is not a layer"),
    ],
)
def test_includes_must_point_down(tmp_path, files, fault):
    for name, included in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"#include {included}\n")
    command = [sys.executable, ROOT / "tools/check_includes.py", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == bool(fault)
    assert fault in done.stderr
