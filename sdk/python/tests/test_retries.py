import time

import pytest

import erelong
from support import dead_url, problem


@pytest.fixture
def connect(server):
    return lambda *urls, **options: erelong.Client(urls, server.key, **options)


def test_a_write_keeps_one_idempotency_key_through_every_passing_failure(connect, proxy, queue):
    proxy.faults.extend([problem(429, "overloaded"), "lose reply", (502, b"<html>", {}), (200, b"<html>", {})])
    assert connect(proxy.url).queue(queue.name).send(1).outcome == "created"

    assert proxy.keys() == [proxy.keys()[0]] * 5
    assert queue.info().counts.ready == 1


def test_the_callers_own_idempotency_key_gives_the_first_result_again(queue, name):
    assert queue.send(1, idempotency_key=name) == queue.send(1, idempotency_key=name)
    with pytest.raises(erelong.IdempotencyMismatchError):
        queue.send(2, idempotency_key=name)
    for bad in ("", " spaced", "line\nbreak"):
        with pytest.raises(erelong.InvalidRequestError, match="idempotency_key"):
            queue.send(1, idempotency_key=bad)


def test_retry_after_is_honoured(connect, proxy):
    proxy.faults.append(problem(429, "overloaded", retry_after=1))
    began = time.monotonic()
    connect(proxy.url).now()
    assert time.monotonic() - began >= 1


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        ([problem(503, "unavailable", 999)], erelong.UnavailableError),
        ([problem(429, "queue_full")], erelong.QueueFullError),
        (["lose reply", problem(503, "unavailable", 999)], erelong.UnknownOutcomeError),
        (["lose reply", problem(401, "unauthenticated")], erelong.UnknownOutcomeError),
        (["lose reply", problem(409, "wrong_status")], erelong.UnknownOutcomeError),
        (["lose reply", problem(409, "stale_lease")], erelong.StaleLeaseError),
        ([(404, b"no such site", {})], erelong.InvalidRequestError),
        ([(307, b"", {"Location": "/v1/clock"})], erelong.InvalidRequestError),
    ],
)
def test_the_error_says_what_is_known(connect, proxy, name, faults, expected):
    proxy.faults.extend(faults)
    with pytest.raises(expected):
        connect(proxy.url).sagas.delete(name)
    assert len(proxy.requests) == len(faults)


def test_a_request_that_takes_too_long_is_in_doubt_only_if_it_writes(connect, proxy, name):
    proxy.default = "hang"
    queue = connect(proxy.url, request_timeout="200ms", retry_deadline="0s").queue(name)
    with pytest.raises(erelong.UnknownOutcomeError, match="took over"):
        queue.send(1)
    with pytest.raises(erelong.UnavailableError):
        queue.info()


def test_making_a_key_is_not_repeated_once_it_may_have_been_applied(connect, proxy, client, name):
    client.principals.put(name, [])
    proxy.faults.append("lose reply")
    with pytest.raises(erelong.UnknownOutcomeError):
        connect(proxy.url).principals.create_key(name)
    assert len(client.principals.get(name).keys) == 1


def test_a_request_that_is_too_large_is_refused_unsent(connect, proxy, name):
    with pytest.raises(erelong.TooLargeError):
        connect(proxy.url).queue(name).send_batch(["x" * 1_000_000] * 17)
    assert proxy.requests == []


def test_calls_move_past_nodes_that_fail_and_stay_with_the_one_that_works(connect, server, proxy, name):
    proxy.default = "lose reply"
    with dead_url() as dead:
        queue = connect(dead, proxy.url, server.url, hang_check="1m").queue(name)
        queue.send(1)
        queue.send(2)
    assert len(proxy.requests) == 1
    assert queue.info().counts.ready == 2


def test_a_call_leaves_a_node_that_hangs(connect, server, proxy, name):
    proxy.default = "hang"
    client = connect(proxy.url, server.url, hang_check="200ms", request_timeout="10m")
    assert client.queue(name).send(1).outcome == "created"
    assert "/health/ready" in [path for path, _ in proxy.requests]


def test_when_no_node_answers_the_error_names_each(connect, name):
    with dead_url() as one, dead_url() as other, pytest.raises(erelong.UnavailableError) as error:
        connect(one, other, retry_deadline="500ms").queue(name).send(1)
    assert one in str(error.value)
    assert other in str(error.value)
