from datetime import timedelta

import pytest

import erelong
from erelong import NewMessage


def payloads(messages):
    return [message.payload for message in messages]


def test_a_message_is_hidden_until_it_is_due(client, queue):
    queue.send("later", after="1h", headers={"tenant": "7"})
    client.advance_clock("59m")
    assert queue.lease() == []

    now = client.advance_clock("1m")
    [message] = queue.lease(lease="1m", wait="1s")
    assert (message.payload, message.headers, message.attempts) == ("later", {"tenant": "7"}, 1)
    assert message.leased_until == now + timedelta(minutes=1)


def test_a_key_is_a_duplicate_a_conflict_or_replaced(queue):
    first = queue.send("a", key="k")
    assert queue.send("a", key="k") == erelong.Sent(first.id, "duplicate")
    with pytest.raises(erelong.KeyConflictError) as conflict:
        queue.send("b", key="k")
    assert conflict.value.code == "key_conflict"
    assert queue.send("b", key="k", on_conflict="replace").outcome == "replaced"


def test_a_batch_is_stored_whole_or_not_at_all(queue):
    assert queue.send_batch([]) == []
    sent = queue.send_batch(["now", NewMessage("later", after="1h", key="k")])
    assert [one.visible_after is None for one in sent] == [True, False]

    with pytest.raises(erelong.KeyConflictError):
        queue.send_batch(["innocent", NewMessage("other", key="k")])
    assert payloads(queue.messages()) == ["now", "later"]


def test_a_message_is_rescheduled_and_cancelled(client, queue):
    sent = queue.send(1, key="k", after="1h")
    tomorrow = client.now() + timedelta(days=1)
    assert queue.reschedule(key="k", at=tomorrow).visible_after == tomorrow
    assert queue.reschedule(sent.id, after="0s").status == "ready"

    queue.lease()
    with pytest.raises(erelong.WrongStatusError):
        queue.cancel(sent.id)
    assert queue.cancel(sent.id, force=True).status == "cancelled"


def test_leases_are_settled_by_hand(client, queue):
    queue.send_batch(range(5))
    done, failed, extended, released, dead = queue.lease(5, lease="1s")
    queue.complete(done)
    queue.fail(failed, "flaky", after="1h")
    queue.extend(extended, "1h")
    queue.release(released)
    queue.dead_letter(dead, "hopeless")
    client.advance_clock("1m")

    assert [(message.status, message.attempts, message.last_error) for message in queue.messages()] == [
        ("completed", 1, None),
        ("scheduled", 1, "flaky"),
        ("leased", 1, None),
        ("ready", 0, None),
        ("dead", 1, "hopeless"),
    ]
    with pytest.raises(erelong.StaleLeaseError):
        queue.complete(released)


def test_a_listing_follows_its_selector_through_every_page(client, queue):
    sent = queue.send_batch(NewMessage(n, headers={"odd": f"{n % 2} &+"}) for n in range(600))
    assert payloads(queue.messages(header="odd:1 &+", due_from=client.now())) == list(range(1, 600, 2))
    assert payloads(queue.messages(ids=[sent[3].id, sent[5].id], status="pending")) == [3, 5]
    assert payloads(queue.messages(ids=[])) == []


def test_dead_messages_are_redriven_and_purged(queue):
    queue.send_batch(["full", "gone"])
    for message in queue.lease(2):
        queue.dead_letter(message, f"mailbox {message.payload}")

    assert queue.redrive(all=True, dry_run=True) == 2
    assert queue.redrive(error="full", spread="1m") == 1
    assert queue.purge(status="dead") == 1
    assert payloads(queue.messages()) == ["full"]


@pytest.mark.parametrize("selector", [{}, {"status": "ready", "header": None}, {"status": "ready", "heder": "a:b"}])
def test_a_doubtful_selector_purges_nothing(queue, selector):
    queue.send(1)
    with pytest.raises(erelong.InvalidRequestError):
        queue.purge(**selector)
    assert queue.info().counts.ready == 1


def test_settings_are_changed_restored_and_read_as_native_values(client, queue):
    backoff = {"initial": timedelta(microseconds=1_002_003), "factor": 3}
    settings = queue.configure(lease="1h30m", max_attempts=3, backoff=backoff).settings
    assert (settings.lease, settings.max_attempts) == (timedelta(minutes=90), 3)
    assert settings.backoff == erelong.Backoff(backoff["initial"], timedelta(hours=1), 3, 0.2)
    assert queue.configure(lease=None).settings.lease == timedelta(seconds=30)

    assert queue.name in [info.name for info in client.queues()]
    queue.delete()
    with pytest.raises(erelong.NotFoundError):
        queue.info()


def test_a_principal_can_do_what_its_grants_say_until_its_key_is_revoked(server, client, name):
    client.principals.put(name, [f"send:{name}", f"edit:{name}"])
    key = client.principals.create_key(name)
    assert client.principals.get(name) in list(client.principals.list())

    with erelong.Client(server.url, key.key) as limited:
        queue = limited.queue(name)
        assert queue.cancel(queue.send("secret").id).payload is None
        with pytest.raises(erelong.ForbiddenError):
            queue.lease()
        assert client.principals.revoke_key(name, key.id).keys == []
        with pytest.raises(erelong.UnauthenticatedError):
            queue.send(1)
    assert client.principals.delete(name).name == name
