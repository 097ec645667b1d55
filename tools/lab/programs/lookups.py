"""Reads rows of a mapped SQLite database at random, and prints its rate each second."""

import random
import resource
import sqlite3
import sys
import time

database = sqlite3.connect(f"file:{sys.argv[1]}?immutable=1", uri=True)
database.execute("pragma mmap_size = 1000000000")
(rows,) = database.execute("select max(rowid) from items").fetchone()
while True:
    start, lookups = time.monotonic(), 0
    while time.monotonic() < start + 1:
        row = random.randint(1, rows)
        database.execute("select length(body) from items where rowid = ?", (row,)).fetchone()
        lookups += 1
    faults = resource.getrusage(resource.RUSAGE_SELF).ru_majflt
    so_far = f"major_faults {faults} cpu_s {time.process_time():.3f}"
    print(f"start {start:.3f} lookups {lookups}; so far {so_far}", flush=True)
