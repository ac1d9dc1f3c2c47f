"""Sends messages in batches, then drains them with a handler that only notes each, and prints the rates."""

import argparse
import asyncio
import json
import secrets
import time
from concurrent.futures import ThreadPoolExecutor

from erelong import AsyncClient, Client
from erelong.testing import Server

PAYLOAD_BYTES, BATCH, BATCHES_IN_FLIGHT, WARM_UP = 256, 500, 4, 2000


def payload(id: int) -> dict[str, object]:
    room = PAYLOAD_BYTES - len(f'{{"id":{id},"fill":""}}')
    return {"id": id, "fill": secrets.token_urlsafe(room)[:room]}


def cycle(server: Server, count: int, concurrency: int, *, in_tasks: bool) -> dict[str, int]:
    payloads = [payload(id) for id in range(count)]
    seen: list[int] = []

    async def drain_in_tasks() -> None:
        async def handle(message):
            seen.append(message.payload["id"])

        async with AsyncClient(server.url, server.key) as client:
            await client.queue("bench").worker(handle, concurrency=concurrency).run(until="empty")

    with Client(server.url, server.key) as client, ThreadPoolExecutor(BATCHES_IN_FLIGHT) as senders:
        queue = client.queue("bench")
        began = time.perf_counter()
        list(senders.map(queue.send_batch, (payloads[start : start + BATCH] for start in range(0, count, BATCH))))
        sent = time.perf_counter()
        if in_tasks:
            asyncio.run(drain_in_tasks())
        else:
            queue.worker(lambda message: seen.append(message.payload["id"]), concurrency=concurrency).run(until="empty")
        drained = time.perf_counter()

    if sorted(seen) != list(range(count)):
        raise SystemExit("a message was lost or repeated")
    seconds = {"send": sent - began, "drain": drained - sent, "cycle": drained - began}
    return {f"{phase}_per_s": round(count / length) for phase, length in seconds.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--concurrency", type=int, default=8)
    parser.add_argument("--asyncio", action="store_true", help="run the handler as a task, and not in threads")
    options = parser.parse_args()
    with Server(clock="system") as server:
        cycle(server, WARM_UP, options.concurrency, in_tasks=options.asyncio)
        print(json.dumps(cycle(server, options.messages, options.concurrency, in_tasks=options.asyncio)))
