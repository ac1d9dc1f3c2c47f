"""Mixed work that leaves nothing behind, and checks itself."""

import json
import os
import subprocess
import time
from collections import Counter

import erelong
from erelong.testing import find_binary
from stores import KEY

RETENTION = "10s"
# Messages a second, and their shape.
STREAMS = [
    (1000, "--payload-bytes 2000 --batch 100 --fail-every 10"),
    (500, "--batch 50 --keys --delay-up-to 20s --queues 10"),
    (500, "--batch 50 --groups 200"),
]
SAGAS_A_ROUND = 20


def stream(store, seconds, period, rate, shape):
    """Runs `erelong bench`, which fails if a message is early, lost or repeated. Returns the rate of each period."""
    timing = f"--duration {seconds}s --report-every {period}s --rate {rate} --keep-finished {RETENTION}"
    command = [find_binary(), "bench", "steady", "--json", "--url", store.urls, *timing.split(), *shape.split()]
    output = subprocess.check_output(command, env={**os.environ, "ERELONG_KEY": KEY})
    lines = map(json.loads, output.splitlines())
    return [line["cycle_per_s"] for line in lines if line.get("at_s", seconds) < seconds]


def chores(store, seconds):
    """Sagas, a schedule, dead letters and searches, in a round each second. Returns how many sagas timed out."""
    end, rounds = time.monotonic() + seconds, 0
    with erelong.Client(store.urls, KEY) as client:
        timeouts, beats, doomed = queues = [client.queue(name) for name in ["timeouts", "beats", "doomed"]]
        for queue in queues:
            queue.configure(keep_finished=RETENTION, max_attempts=1)
        client.schedules.put("beat", queue="beats", payload=None, every="200ms")
        while time.monotonic() < end:
            rounds += 1
            ids = [f"saga-{rounds}-{number}" for number in range(SAGAS_A_ROUND)]
            start = erelong.Commit()
            for id in ids:
                start.start_saga(id, timeout=erelong.Timeout("timeouts", id, after="1s"))
            client.commit(start)

            doomed.send(rounds)
            doomed.fail(*doomed.lease(wait="1m"), "no route")
            assert [message.payload for message in doomed.messages(error="route", status="dead")] == [rounds]
            assert (doomed.redrive(all=True), doomed.purge(all=True)) == (1, 1)
            drain(client, beats)

            seen = Counter()
            while len(seen) < len(ids):
                seen.update(drain(client, timeouts))
            assert seen == Counter(ids)
            # A finished saga is kept for 30 days, which no soak outlasts.
            for id in ids:
                client.sagas.delete(id)
    return rounds * SAGAS_A_ROUND


def drain(client, queue):
    messages, done = queue.lease(1000, wait="1m"), erelong.Commit()
    assert messages, "nothing fell due"
    for message in messages:
        done.complete(message)
    client.commit(done)
    return [message.payload for message in messages]
