from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import msgspec
import pytest

import erelong
from support import send_json


@pytest.mark.parametrize(
    "payload",
    [
        {"id": 1970670598291982290},
        -(10**40),
        None,
        "",
        'é\0"\\🎉',
        [0.1, True],
        b"",
        b"\xff\0",
        {"at": "soon", "max": 1},
    ],
)
def test_a_payload_comes_back_as_it_was_sent(queue, payload):
    assert queue.get(queue.send(payload).id).payload == payload
    assert queue.lease()[0].payload == payload


@pytest.mark.parametrize("payload", [float("nan"), {"deep": [float("inf")]}, object(), "\ud800"])
def test_a_payload_that_json_cannot_hold_is_refused(queue, payload):
    with pytest.raises(erelong.InvalidRequestError, match="payload: it cannot be written as JSON"):
        queue.send(payload)


def test_a_typed_queue_converts_and_checks_its_payloads(client, queue):
    @dataclass
    class Visit:
        user: int
        at: datetime

    visits = client.queue(queue.name, Visit)
    visit = Visit(2**63, datetime(2040, 1, 1, tzinfo=UTC))
    visits.send(visit)
    queue.send({"user": "ada"})

    good, bad = visits.lease(2)
    assert good.payload == visit
    assert bad.raw == b'{"user":"ada"}'
    with pytest.raises(msgspec.ValidationError, match=r"\$\.user"):
        _ = bad.payload


@pytest.mark.parametrize("poison", ['"\\ud800"', "[" * 50_000 + "]" * 50_000], ids=["surrogate", "nesting"])
def test_json_that_python_cannot_read_spoils_no_other_message(server, queue, poison):
    tricky = {"payload": {"headers": '\\"}]'}, "state": []}
    queue.send(tricky, headers={"payload": "x", "state": "{"})
    send_json(server, queue.name, poison)
    queue.send(7)

    for before, poisoned, after in (list(queue.messages()), queue.lease(3)):
        assert (before.payload, before.headers, after.payload) == (tricky, {"payload": "x", "state": "{"}, 7)
        assert poisoned.raw == poison.encode()


@pytest.mark.parametrize(
    ("after", "seconds"),
    [
        ("90s", 90),
        ("1h30m", 5400),
        ("1.5h", 5400),
        ("2 days", 172_800),
        ("250ms", 0.25),
        ("PT10M", 600),
        ("P1DT2H0.5S", 93_600.5),
        ("00:10:00", 600),
        (timedelta(0, 3, 1), 3.000001),
    ],
)
def test_a_delay_is_exact(client, queue, after, seconds):
    assert queue.send(1, after=after).visible_after - client.now() == timedelta(seconds=seconds)


def test_a_time_in_any_zone_comes_back_in_utc(queue):
    second_pass = datetime(2040, 10, 28, 2, 30, 0, 1, ZoneInfo("Europe/Berlin"), fold=1)
    assert queue.send(1, at=second_pass).visible_after == datetime(2040, 10, 28, 1, 30, 0, 1, UTC)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"at": datetime.fromisoformat("2040-01-01T09:00")}, "at: .* has no time zone"),
        ({"expires_at": datetime.fromisoformat("2040-01-01T09:00")}, "expires_at: .* has no time zone"),
        ({"at": datetime.now(UTC).date()}, "is not an instant"),
        ({"at": 2208988800}, "is not an instant"),
        ({"at": None}, "at"),
        ({"after": None}, "after"),
        ({"after": 30}, "after: 30 is not a duration"),
        ({"after": "30"}, "is not a duration"),
        ({"after": "1 month"}, "is not a duration"),
        ({"after": "P1M"}, "is not a duration"),
        ({"after": timedelta(seconds=-1)}, "negative"),
        ({"delay": "1h"}, "delay"),
    ],
)
def test_a_doubtful_time_sends_nothing(queue, options, complaint):
    with pytest.raises(erelong.InvalidRequestError, match=complaint):
        queue.send(1, **options)
    assert queue.lease() == []


@pytest.mark.parametrize("key", ["a/b?c#d", "../x", "%2F", "é +&=", "..."])
def test_any_key_names_its_message(queue, key):
    sent = queue.send(1, key=key, idempotency_key=f"{queue.name} {key}")
    assert queue.get(key=key).id == sent.id


@pytest.mark.parametrize("target", [{"id": ""}, {"id": ".."}, {"key": "."}, {}, {"id": "a", "key": "b"}])
def test_a_target_that_could_name_the_queue_itself_is_refused(queue, target):
    queue.configure()
    with pytest.raises(erelong.InvalidRequestError):
        queue.cancel(**target)
    assert queue.info().name == queue.name


def test_secrets_are_not_shown(client, queue):
    queue.send("hello")
    [message] = queue.lease()
    client.principals.put(queue.name, [])
    key = client.principals.create_key(queue.name)

    assert "hello" in repr(message)
    assert message.token not in repr(message)
    assert key.key not in repr(key)
