from datetime import timedelta

import erelong


def test_a_group_runs_one_message_at_a_time(queue):
    first, second, other = (queue.send(n, group=group) for n, group in enumerate("aab"))

    assert [message.id for message in queue.lease(3)] == [first.id, other.id]
    assert (queue.get(second.id).held_by, queue.info().counts.held) == (first.id, 1)
    assert [message.group for message in queue.messages(group="a")] == ["a", "a"]


def test_a_worker_is_idle_while_a_group_waits_for_a_retry(queue):
    def handle(message):
        raise erelong.Retry("not now", after="1h")

    queue.send_batch(erelong.NewMessage(n, group="g") for n in range(2))
    assert queue.worker(handle, concurrency=2).run(until="idle") == erelong.Summary(failed=1)


def test_a_message_expires(client, queue):
    expiry = client.now() + timedelta(minutes=5)
    sent = queue.send(1, expires_at=expiry)
    client.set_clock(expiry)

    message = queue.get(sent.id)
    assert (message.status, message.last_error, message.expires_at) == ("dead", "expired", expiry)


def test_leases_are_capped_in_number_and_in_rate(client, queue):
    queue.send_batch(range(9))
    assert queue.configure(max_leased=2).settings.max_leased == 2
    assert len(queue.lease(9)) == 2

    settings = queue.configure(max_leased=None, rate={"limit": 3, "per": "10s"}).settings
    assert settings.rate == erelong.Rate(3, timedelta(seconds=10))
    client.advance_clock("20s")
    assert len(queue.lease(9)) == 3
