"""Small tools for asyncio."""

import asyncio
import random
from collections.abc import Awaitable, Iterator
from typing import TypeVar

T = TypeVar("T")


async def first(*racers: Awaitable[T]) -> T:
    """What the first to finish gives. The others are cancelled, and the earlier one wins a tie."""
    tasks = [asyncio.ensure_future(racer) for racer in racers]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task.done()).result()
    finally:
        for task in tasks:
            # Reading a loser's exception keeps asyncio from logging it.
            task.add_done_callback(lambda loser: loser.cancelled() or loser.exception())
            task.cancel()


def pauses() -> Iterator[float]:
    """Seconds between tries. They double, with jitter so that clients do not return all at once."""
    pause = 0.01
    while True:
        yield pause * random.uniform(0.5, 1)
        pause = min(pause * 2, 0.5)
