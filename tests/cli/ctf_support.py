"""What the CTF tests ask of the program."""

from collections import namedtuple

Loss = namedtuple("Loss", "start end cpu cause count user_space", defaults=(None, False))


def dump(wakeline, trace):
    return wakeline.json("dump", trace)


def losses(wakeline, trace):
    def loss(row, cause, until_ns, **rest):
        return Loss(row["time_ns"], until_ns, row["cpu"], cause, **rest)

    return [loss(row, **row["fields"]) for row in wakeline.json("dump", "--event", "lost", trace)]


def counts(wakeline, trace):
    return {row["event"]: row["count"] for row in wakeline.csv("info", "--events", trace)}


def info(wakeline, trace):
    return wakeline("info", trace).stdout
