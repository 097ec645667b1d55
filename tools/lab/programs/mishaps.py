"""The parts of recipes/mishaps.sh that need Python. The first argument names one."""

import ctypes
import fcntl
import multiprocessing
import multiprocessing.synchronize
import os
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

FAN_CLASS_CONTENT, FAN_MARK_ADD, FAN_OPEN_PERM, FAN_EVENT_ON_CHILD = 4, 1, 1 << 16, 1 << 27
FAN_ALLOW, AT_FDCWD = 1, -100


def unread_child() -> None:
    with subprocess.Popen(["seq", "100000"], stdout=subprocess.PIPE) as child:
        child.wait()


def lease_holder() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
    with Path("leased").open() as file:
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        Path("ready").touch()
        signal.sigwait([signal.SIGIO])
        time.sleep(2.5)
    signal.pause()


def scanner() -> None:
    libc = ctypes.CDLL(None)
    events = libc.fanotify_init(FAN_CLASS_CONTENT, os.O_RDONLY)
    mask = ctypes.c_uint64(FAN_OPEN_PERM | FAN_EVENT_ON_CHILD)
    assert not libc.fanotify_mark(events, FAN_MARK_ADD, mask, AT_FDCWD, b"scanned")
    Path("ready").touch()
    while True:
        (file,) = struct.unpack_from("i", os.read(events, 24), 16)
        time.sleep(0.1)
        os.write(events, struct.pack("iI", file, FAN_ALLOW))
        os.close(file)


def rank(number: int, barrier: multiprocessing.synchronize.Barrier) -> None:
    for _ in range(20):
        sum(range(20000))
        if number == 2:
            time.sleep(0.15)
        barrier.wait()


def lockstep() -> None:
    barrier = multiprocessing.Barrier(4)
    for number in range(4):
        multiprocessing.Process(target=rank, args=(number, barrier)).start()


globals()[sys.argv[1]]()
