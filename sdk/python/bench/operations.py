"""Times each operation on the server in `ERELONG_URL`, with as many messages as the argument says."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from erelong import Client, Commit, Delivery, GiveUp

NAME, BATCH = "bench-python", 1000


@contextmanager
def timed(operation: str) -> Iterator[None]:
    began = time.perf_counter()
    yield
    took_ms = round(1000 * (time.perf_counter() - began), 1)
    print(json.dumps({"client": "python", "operation": operation, "took_ms": took_ms}))


def give_up(_: Delivery[str]) -> None:
    raise GiveUp("the benchmark fails this one on purpose")


def expect(found: int, expected: int) -> None:
    if found != expected:
        raise SystemExit(f"{found} messages, not {expected}")


def main(client: Client, count: int) -> None:
    queue = client.queue(NAME, str)
    with timed("send"):
        for start in range(0, count, BATCH):
            queue.send_batch(f"{number:0254}" for number in range(start, min(start + BATCH, count)))
    with timed("list"):
        expect(sum(1 for _ in queue.messages()), count)
    with timed("search"):
        expect(sum(1 for _ in queue.messages(header="absent:header")), 0)
    with timed("lease and settle as dead"):
        queue.worker(give_up).run(until="empty")
    with timed("redrive"):
        expect(queue.redrive(all=True), count)
    with timed("send one"):
        sent = queue.send("one")
    with timed("show"):
        queue.get(sent.id)
    with timed("commit"):
        client.commit(Commit().cancel(NAME, sent.id).start_saga(NAME, 0))
    with timed("delete a saga"):
        client.sagas.delete(NAME)
    with timed("put a schedule"):
        client.schedules.put(NAME, queue=NAME, payload="", every="1h")
    client.schedules.delete(NAME)
    with timed("purge"):
        expect(queue.purge(all=True), count + 1)
    queue.delete()


if __name__ == "__main__":
    with Client() as client:
        main(client, int(sys.argv[1]))
