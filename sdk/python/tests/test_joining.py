import asyncio
from concurrent.futures import ThreadPoolExecutor

import erelong
from support import problem


async def test_concurrent_sends_share_requests_and_each_gets_its_own_result(aio, proxy, name):
    queue = aio.queue(name)
    sent = await asyncio.gather(*map(queue.send, range(1500)))

    assert len(proxy.requests) == 2
    assert {message.id: message.payload async for message in queue.messages()} == {
        one.id: payload for payload, one in enumerate(sent)
    }


async def test_a_joined_request_holds_at_most_a_mebibyte(aio, proxy, name):
    await asyncio.gather(*map(aio.queue(name).send, ["x" * 400_000] * 6))

    assert len(proxy.requests) == 3


async def test_one_callers_bad_message_fails_no_other(aio, name):
    queue = aio.queue(name)
    await queue.send("first", key="taken")
    sends = [queue.send(n) for n in range(20)]
    sends.insert(3, queue.send("second", key="taken"))
    sends.insert(9, queue.send("x" * (1 << 20)))
    sends.insert(15, queue.send_batch(["innocent", erelong.NewMessage(1, headers={"not text": 1})]))

    results = await asyncio.gather(*sends, return_exceptions=True)
    errors = {place: result.code for place, result in enumerate(results) if isinstance(result, Exception)}
    assert errors == {3: "key_conflict", 9: "too_large", 15: "invalid_request"}
    assert (await queue.info()).counts.ready == 21


async def test_joined_sends_stay_under_the_size_of_a_request(aio, name):
    queue = aio.queue(name)
    await asyncio.gather(*(queue.send("x" * 1_000_000) for _ in range(17)))
    assert await queue.purge(all=True) == 17


async def test_a_joined_request_whose_reply_is_lost_stores_each_message_once(aio, proxy, name):
    proxy.faults.append("lose reply")
    await asyncio.gather(*map(aio.queue(name).send, range(10)))

    assert proxy.keys() == [proxy.keys()[0]] * 2
    assert (await aio.queue(name).info()).counts.ready == 10


async def test_a_joined_request_in_doubt_is_not_split_when_its_retry_is_refused(aio, proxy, name):
    proxy.faults.extend(["lose reply", problem(429, "queue_full")])
    errors = await asyncio.gather(*map(aio.queue(name).send, range(10)), return_exceptions=True)

    assert [type(error) for error in errors] == [erelong.UnknownOutcomeError] * 10
    assert (await aio.queue(name).info()).counts.ready == 10


async def test_requests_that_hang_hold_up_no_later_send_and_a_cancelled_caller_harms_none(aio, proxy, name):
    queue = aio.queue(name)
    proxy.faults.extend(["hang", "hang"])
    stuck = []
    for count in (1, 2):
        stuck.append(asyncio.create_task(queue.send("stuck")))
        while len(proxy.requests) < count:
            await asyncio.sleep(0.01)

    cancelled, kept = asyncio.create_task(queue.send("cancelled")), asyncio.create_task(queue.send("kept"))
    await asyncio.sleep(0)
    cancelled.cancel()
    assert (await queue.get((await kept).id)).payload == "kept"
    assert not any(task.done() for task in stuck)


def test_threads_share_one_client(queue):
    with ThreadPoolExecutor(16) as threads:
        sent = list(threads.map(queue.send, range(200)))
    assert {message.payload: message.id for message in queue.messages()} == {n: one.id for n, one in enumerate(sent)}
