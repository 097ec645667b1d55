"""Writes and reads the addendum of a recording, as docs/addendum-format.md describes it."""

from support import xxh3

MAGIC = b"wakeline-addendum\t"


def addendum(*lines, version=1):
    """In each line, a space stands for a tab."""
    body = "".join(line.replace(" ", "\t") + "\n" for line in lines).encode("latin-1")
    return MAGIC + b"%d\t%d\t%x\n" % (version, len(body), xxh3(body)) + body


def split_addendum(content):
    """perf's part of a recording, and the fields of each line of the addendum."""
    own, rest = content.rsplit(MAGIC, 1)
    heading, body = rest.split(b"\n", 1)
    assert heading == b"1\t%d\t%x" % (len(body), xxh3(body))
    return own, [line.split("\t") for line in body.decode("latin-1").split("\n")[:-1]]
