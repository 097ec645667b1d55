"""Four threads compute for 3 s, and Python's global lock lets one run at a time.

With the argument "ticker", a fifth wants to wake every 2 ms.
"""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

END = time.monotonic() + 3


def compute() -> str:
    start = time.monotonic()
    while time.monotonic() < END:
        sum(n * n for n in range(5000))
    wall, cpu = time.monotonic() - start, time.thread_time()
    return f"worker tid {threading.get_native_id()} wall_s {wall:.3f} off_cpu_s {wall - cpu:.3f}"


def tick() -> str:
    late = 0.0
    while (start := time.monotonic()) < END:
        time.sleep(0.002)
        late += time.monotonic() - start - 0.002
    return f"ticker tid {threading.get_native_id()} late_s {late:.3f}"


tasks = [compute] * 4 + [tick] * ("ticker" in sys.argv)
with ThreadPoolExecutor(len(tasks)) as pool:
    results = [pool.submit(task) for task in tasks]
print(*(result.result() for result in results), sep="\n")
