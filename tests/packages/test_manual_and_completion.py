"""The pages, in man, and the completions, in each shell on a terminal, against --help."""

import os
import pty
import re
import select
import subprocess
import termios
import time

import pytest

# Ctrl-T prints the line as it stands, and clears it.
SETUP = {
    "bash": """source /usr/share/bash-completion/bash_completion
        bind -x '"\\C-t": echo "<""<$READLINE_LINE>>"; READLINE_LINE='""",
    "zsh": """fpath=($SHARE/zsh/vendor-completions $fpath); autoload compinit; compinit -u -D
        show() { print -r "<""<$BUFFER>>"; BUFFER= }; zle -N show; bindkey '^T' show""",
    "fish": """bind \\ct 'echo "<""<"(commandline)">>"; commandline ""'""",
}
SHELLS = {"bash": ["bash", "--norc"], "zsh": ["zsh", "-f"], "fish": ["fish"]}


@pytest.fixture(scope="module")
def options(run, unpacked):
    """The long options of each command, as help lists them."""
    program = unpacked / "bin/wakeline"
    names = re.findall(r"^  (\w+) ", run(program, "--help"), re.MULTILINE)
    assert {"tasks", "why", "export", "record"} <= set(names)
    return {
        name: re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", run(program, name, "--help"), re.MULTILINE)
        for name in names
    }


def test_each_command_has_a_page_with_its_options(run, unpacked, options):
    def page(name):
        return run("man", "--warnings", "-M", unpacked / "share/man", name, quiet=True, MANWIDTH=80)

    overview = page("wakeline")
    for name, listed in options.items():
        assert f"wakeline-{name}(1)" in overview
        shown = re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", page(f"wakeline-{name}"), re.MULTILINE)
        assert listed and set(shown) >= {*listed, "--help"}


@pytest.fixture(scope="module", params=SHELLS)
def complete(request, unpacked, tmp_path_factory):
    """complete(line) -> the line after a Tab."""
    home = tmp_path_factory.mktemp("shell")
    (home / "setup").write_text(SETUP[request.param])
    (home / "a trace.data").touch()
    # Or fish would read every manual page, in the background.
    (home / ".local/share/fish/generated_completions").mkdir(parents=True)
    share = unpacked / "share"
    env = dict(HOME=home, SHARE=share, XDG_DATA_DIRS=share, TERM="xterm", LANG="C.UTF-8")
    ours, theirs = pty.openpty()
    shell = subprocess.Popen(
        ["setsid", "--ctty", *SHELLS[request.param]], stdin=theirs, stdout=theirs, stderr=theirs,
        cwd=home, env=env | {"PATH": f"{unpacked}/bin:{os.environ['PATH']}"},
    )

    def answer_to(keys):
        # Until the shell edits a line again, the terminal itself would take the keys.
        deadline = time.monotonic() + 60
        while termios.tcgetattr(theirs)[3] & termios.ICANON:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        os.write(ours, keys.encode())
        seen = b""
        while not (line := re.search(rb"<<(.*?)>>", seen)):
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096)
        return line[1].decode().strip()

    answer_to("source ./setup; echo '<''<>>'\n")
    yield lambda line: answer_to(f"wakeline {line}\t\x14").removeprefix("wakeline ")
    shell.kill()
    shell.wait()
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize(
    "typed, completed",
    [
        ("lat", "latency"),
        ("help expo", "help export"),
        ("export --to p", "export --to perfetto"),
        ("export --to=s", "export --to=sqlite"),
        ("why --segments --format c", "why --segments --format csv"),
        ("latency --his", "latency --histogram"),
        ("tasks --his", "tasks --his"),
        ("tasks a", r"tasks a\ trace.data"),
        ("stat a", r"stat a\ trace.data"),
        ("tasks -o a", r"tasks -o a\ trace.data"),
        ("latency --worst a", "latency --worst a"),
    ],
)
def test_a_tab_completes(complete, typed, completed):
    assert complete(typed) == completed


def test_every_command_completes_its_options(complete, options):
    for name, listed in options.items():
        longest = max(listed, key=len)
        assert complete(f"{name} {longest[:-1]}").rstrip("=") == f"{name} {longest}"
