import asyncio
import threading
import time

import pytest

import erelong
from erelong import Commit, GiveUp, Retry, Snooze, Summary
from support import PATIENCE, problem, send_json, wait_until


@pytest.fixture(params=["thread", "task"])
def styled(request):
    """Makes a plain handler into one of either kind."""

    def as_async(handler):
        async def handle(message):
            return handler(message)

        return handle

    return as_async if request.param == "task" else lambda handler: handler


def test_every_message_is_handled_once_and_in_order(queue, styled):
    seen = []
    for start in (0, 1000, 2000):
        queue.send_batch(range(start, start + 1000))
    assert queue.worker(styled(lambda message: seen.append(message.payload))).run("empty") == Summary(completed=3000)
    assert seen == list(range(3000))


def test_what_a_handler_raises_decides_its_messages_fate(client, queue, styled):
    fates = {
        "crash": KeyError("\ud800"),
        "cancel": asyncio.CancelledError(),
        "exit": SystemExit(1),
        "retry": Retry("busy \ud800" + "\0" * 9000, after="1h"),
        "give up": GiveUp("hopeless"),
        "snooze": Snooze("99999999 days"),
    }

    def handle(message):
        if message.payload in fates:
            raise fates[message.payload]
        return Snooze("1h") if message.payload == "returned" else "ignored"

    queue.send_batch([*fates, "returned", "fine"])
    summary = queue.worker(styled(handle), concurrency=3).run(until="idle")

    assert summary == Summary(completed=1, failed=4, given_up=1, snoozed=2)
    assert [(message.status, message.attempts, (message.last_error or "")[:8]) for message in queue.messages()] == [
        ("scheduled", 1, "KeyError"),
        ("scheduled", 1, "Cancelle"),
        ("scheduled", 1, "SystemEx"),
        ("scheduled", 1, "busy ?\0\0"),
        ("dead", 1, "hopeless"),
        ("scheduled", 0, ""),
        ("scheduled", 0, ""),
        ("completed", 1, ""),
    ]


def test_a_payload_that_cannot_be_decoded_fails_alone_with_the_reason(server, client, queue):
    seen = []
    queue.send_batch([1, "two"])
    send_json(server, queue.name, "[" * 50_000 + "]" * 50_000)
    queue.send(4)

    summary = client.queue(queue.name, int).worker(lambda message: seen.append(message.payload)).run("idle")
    assert (summary, seen) == (Summary(completed=2, failed=2), [1, 4])
    assert "Expected `int`, got `str`" in next(queue.messages(status="scheduled")).last_error


def test_a_returned_commit_is_applied_with_the_completion_or_not_at_all(client, queue, name, styled):
    queue.send_batch(["wins", "loses"])
    handler = styled(lambda message: Commit().send(f"{name}.out", message.payload).start_saga(name))

    assert queue.worker(handler).run("idle") == Summary(completed=1, failed=1)
    assert [message.status for message in queue.messages()] == ["completed", "scheduled"]
    assert [message.payload for message in client.queue(f"{name}.out").messages()] == ["wins"]


def test_a_plain_function_that_returns_a_coroutine_has_it_awaited(queue):
    async def refuse(reason):
        raise GiveUp(reason)

    queue.send(1)
    assert queue.worker(lambda _: refuse("awaited")).run("idle") == Summary(given_up=1)


def test_a_blocking_call_in_an_async_handler_fails_instead_of_hanging(queue):
    async def handle(_):
        queue.info()

    sent = queue.send(1)
    queue.worker(handle).run("idle")
    assert "use AsyncClient" in queue.get(sent.id).last_error


async def test_as_many_handlers_run_at_once_as_the_concurrency_says(aio, queue):
    tasks, threads, running, peak = asyncio.Barrier(4), threading.Barrier(4, timeout=PATIENCE), 0, 0

    async def handle(_):
        nonlocal running, peak
        peak = max(peak, running := running + 1)
        await tasks.wait()
        running -= 1

    for handler in (handle, lambda _: threads.wait()):
        queue.send_batch(range(12))
        assert await aio.queue(queue.name).worker(handler, concurrency=4).run("empty") == Summary(completed=12)
    assert peak == 4


def test_a_lease_is_extended_while_its_handler_runs(server, proxy, client, queue):
    def settlements():
        return sum(path.endswith("/settle") for path, _ in proxy.requests)

    def handle(message):
        for _ in range(3):
            client.advance_clock("200ms")
            # The first may have been on its way before the clock moved, and the third shows that the second is done.
            wanted = settlements() + 3
            wait_until(lambda wanted=wanted: settlements() >= wanted)
        assert queue.get(message.id).status == "leased"

    queue.send(1)
    proxied = erelong.Client(proxy.url, server.key).queue(queue.name)
    assert proxied.worker(handle, lease="300ms").run("idle") == Summary(completed=1)


def test_a_handler_learns_that_its_message_was_cancelled(queue):
    def handle(message):
        queue.cancel(message.id, force=True)
        wait_until(lambda: message.lease_lost)

    queue.configure(lease="1s")
    queue.send(1)
    assert queue.worker(handle).run("idle") == Summary(lost=1)


def test_a_worker_outlasts_an_outage_and_tells_its_handler_of_it(server, proxy, queue):
    def handle(message):
        proxy.default = problem(503, "unavailable")
        wait_until(lambda: message.lease_lost)
        proxy.default = None

    queue.send(1)
    proxy.faults.extend([problem(503, "unavailable")] * 3)
    proxied = erelong.Client(proxy.url, server.key, retry_deadline="0s").queue(queue.name)
    assert proxied.worker(handle, lease="300ms").run("idle") == Summary(completed=1)


def test_slow_handlers_take_nothing_ahead_and_a_stuck_one_gives_back_what_was(queue):
    left = []

    def handle(message):
        if message.payload == "slow":
            time.sleep(0.05)
            left.append(queue.info().counts.ready)
        elif message.payload == "stuck":
            wait_until(lambda: queue.info().counts.leased == 1)

    queue.send_batch(["slow"] * 5)
    queue.worker(handle).run("empty")
    assert left == [4, 3, 2, 1, 0]

    queue.send_batch([*["quick"] * 300, "stuck", *["quick"] * 300])
    assert queue.worker(handle).run("empty") == Summary(completed=601)
    assert {message.attempts for message in queue.messages()} == {1}


def test_a_refused_key_ends_the_worker(server, name):
    with pytest.raises(erelong.UnauthenticatedError):
        erelong.Client(server.url, "wrong").queue(name).worker(print).run()


@pytest.mark.parametrize("options", [{"concurrency": 0}, {"prefetch_max": -1}, {"lease": 30}, {"threads": 2}])
def test_a_bad_option_is_refused_at_once(queue, options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        queue.worker(print, **options)
