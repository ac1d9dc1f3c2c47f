"""Under mixed work and short retention, rate, memory and disk use stay level.

Each store takes 20 minutes, or `SOAK_SECONDS`, so this runs before a release: `scripts/test-python -s tests/soak`.
"""

import os
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from statistics import mean

import pytest

import stores
import work

SECONDS = int(os.environ.get("SOAK_SECONDS", 20 * 60))
PERIOD = 10
MIB = 1 << 20


def thirds(samples):
    size = len(samples) // 3
    return samples[:size], samples[size : 2 * size], samples[2 * size :]


@pytest.mark.parametrize("open_store", [stores.embedded, stores.cluster, stores.postgres])
def test_rate_memory_and_disk_stay_level(open_store, tmp_path):
    with ThreadPoolExecutor(len(work.STREAMS) + 1) as pool, open_store(tmp_path) as store:
        streams = [pool.submit(work.stream, store, SECONDS, PERIOD, *stream) for stream in work.STREAMS]
        chores = pool.submit(work.chores, store, SECONDS)
        memory, disk, end = [], [], time.monotonic() + SECONDS
        while time.monotonic() < end:
            for ended in wait([*streams, chores], PERIOD, FIRST_EXCEPTION).done:
                ended.result()
            memory.append(store.memory_bytes() / MIB)
            disk.append(store.disk_bytes() / MIB)
        rate = [sum(rates) for rates in zip(*(stream.result() for stream in streams), strict=False)]
        print(f"\n{open_store.__name__}: {chores.result()} sagas timed out once each")

    for name, samples in {"rate": rate, "memory MiB": memory, "disk MiB": disk}.items():
        print(name, *(f"| {mean(part):.0f} ({min(part):.0f} to {max(part):.0f})" for part in thirds(samples)))
        print(*map(round, samples))
    # The first third fills the caches. Compaction makes both sizes rise and fall, so their peaks are compared.
    assert mean(thirds(rate)[2]) > 0.95 * sum(rate for rate, _ in work.STREAMS)
    for sizes in (memory, disk):
        first, middle, last = map(max, thirds(sizes))
        assert last < 1.2 * max(first, middle)
