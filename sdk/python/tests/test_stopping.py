import asyncio
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from erelong import Summary
from support import PATIENCE, wait_until


def states(queue):
    return [(message.status, message.attempts) for message in queue.messages()]


def test_a_stop_finishes_what_runs_and_gives_back_the_rest_unused(queue):
    worker = queue.worker(lambda message: message.payload == 199 and worker.stop())
    queue.send_batch(range(500))

    assert worker.run() == Summary(completed=200)
    assert states(queue) == [("completed", 1)] * 200 + [("ready", 0)] * 300


async def test_cancelling_a_worker_drains_it(aio, queue):
    async def handle(_):
        run.cancel()
        await asyncio.sleep(0.05)

    queue.send_batch([1, 2])
    run = asyncio.create_task(aio.queue(queue.name).worker(handle).run())
    with pytest.raises(asyncio.CancelledError):
        await run
    assert states(queue) == [("completed", 1), ("ready", 0)]


async def test_a_handler_that_outlasts_the_drain_is_cancelled_and_its_attempt_fails(aio, queue):
    ended = asyncio.Event()

    async def handle(_):
        worker.stop()
        try:
            await asyncio.sleep(PATIENCE)
        finally:
            ended.set()

    sent = queue.send(1)
    worker = aio.queue(queue.name).worker(handle, drain_timeout="50ms")
    assert await worker.run() == Summary(failed=1)
    await ended.wait()
    assert queue.get(sent.id).last_error == "the worker stopped before the handler finished"


BLOCKING = """
import signal, sys, erelong
# A shell has its background jobs ignore SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
def handle(message):
    print("started", flush=True)
    sys.stdin.buffer.raw.read(1)
print(erelong.Client().queue(sys.argv[1]).worker(handle).run().completed)
"""

TWO_WORKERS = """
import asyncio, sys, erelong
async def handle(message):
    print("started", flush=True)
    await asyncio.to_thread(sys.stdin.read, 1)
async def main():
    async with erelong.AsyncClient() as client:
        runs = [client.queue(name).worker(handle).run() for name in (sys.argv[1], "nothing-is-sent-here")]
        print((await asyncio.gather(*runs))[0].completed)
asyncio.run(main())
"""


@contextmanager
def busy_worker(server, queue, program):
    """Its handler runs until its input is closed."""
    queue.send_batch([1, 2])
    environment = os.environ | {"ERELONG_URL": server.url, "ERELONG_KEY": server.key}
    command = [sys.executable, "-c", program, queue.name]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"started\n"
            yield process
        finally:
            process.kill()


def signal_and_wait(process, number):
    """A worker stops catching SIGTERM once it has had a signal."""

    def is_catching():
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(status.split("SigCgt:")[1].split()[0], 16) >> (signal.SIGTERM - 1) & 1

    process.send_signal(number)
    wait_until(lambda: not is_catching())


@pytest.mark.parametrize(
    ("program", "number"),
    [(BLOCKING, signal.SIGTERM), (BLOCKING, signal.SIGINT), (TWO_WORKERS, signal.SIGTERM)],
    ids=["SIGTERM", "SIGINT", "two workers"],
)
def test_a_signal_drains_the_process(server, queue, program, number):
    with busy_worker(server, queue, program) as process:
        signal_and_wait(process, number)
        assert (process.communicate(timeout=PATIENCE)[0], process.returncode) == (b"1\n", 0)
    assert states(queue) == [("completed", 1), ("ready", 0)]


def test_a_second_signal_ends_the_process_at_once(server, queue):
    with busy_worker(server, queue, BLOCKING) as process:
        signal_and_wait(process, signal.SIGTERM)
        process.terminate()
        assert process.wait(PATIENCE) == -signal.SIGTERM
