from datetime import timedelta

import pytest

import erelong
from erelong import Commit, Timeout


def test_a_saga_times_out_once(client, queue, name):
    saga = client.sagas.start(f"{name}/1", {"total": 2**70}, timeout=Timeout(name, "cancel", after="15m"))
    assert (saga.revision, saga.state, saga.timeout.payload) == (1, {"total": 2**70}, "cancel")
    assert saga.deadline == client.now() + timedelta(minutes=15)

    client.advance_clock("1h")
    assert [(message.payload, message.headers["saga-id"]) for message in queue.lease(2)] == [("cancel", saga.id)]
    assert saga.id in [found.id for found in client.sagas.list(phase="timed_out", blocked=False)]
    with pytest.raises(erelong.SagaFinishedError):
        client.sagas.update(saga, phase="completed")


def test_an_update_keeps_what_it_leaves_out_and_needs_the_latest_revision(client, name):
    first = client.sagas.start(name, "old", timeout=Timeout(name, None, after="1h", final=False))
    second = client.sagas.update(first, state=None)
    assert (second.state, second.deadline) == (None, first.deadline)
    assert client.sagas.update(second, timeout=None).deadline is None
    with pytest.raises(erelong.RevisionConflictError):
        client.sagas.update(first, state="late")

    client.sagas.delete(name)
    with pytest.raises(erelong.NotFoundError):
        client.sagas.get(name)


def test_a_commit_gives_the_result_of_each_operation(client, queue, name):
    queue.send_batch(["work", erelong.NewMessage("reminder", key="k", after="1h")])
    [work] = queue.lease()
    commit = Commit().complete(work).start_saga(name, 1).send(name, "next")
    commit.cancel(name, key="k").cancel(name, key="missing", if_pending=True)

    completed, saga, sent, cancelled, missing = client.commit(commit)
    assert (completed, saga.state, cancelled.status, missing) == (None, 1, "cancelled", None)
    assert queue.get(sent.id).payload == "next"


def test_a_refused_commit_changes_nothing(client, queue, name):
    stale = client.sagas.start(name)
    client.sagas.update(stale, state="moved on")

    with pytest.raises(erelong.RevisionConflictError, match=r"operations\[1\]"):
        client.commit(Commit().send(name, 1).update_saga(stale, phase="completed"))
    assert queue.lease() == []
