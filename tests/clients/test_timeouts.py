"""Through every client, a saga times out once, with its creator's rights, whatever happens to the cluster."""

import time
from contextlib import ExitStack, closing

import pytest

from adapters import ADAPTERS
from cluster import ALL, Cluster, others, wait_for
from stage import Ending, Stage

ONE_TIMEOUT = Ending("timed_out", blocked=None, own_timeouts=1)
NO_TIMEOUT = Ending("waiting", blocked="creator_forbidden", own_timeouts=0)


def the_leader_is_killed(stage):
    stage.start_sagas(then=lambda: stage.cluster.kill(stage.cluster.leader()))
    return ONE_TIMEOUT


def the_creator_is_revoked_and_the_leader_is_killed(stage):
    def revoke_and_kill():
        stage.grant(["saga:*", "lease:*"])
        stage.cluster.kill(stage.cluster.leader())

    stage.start_sagas(then=revoke_and_kill)
    return NO_TIMEOUT


def quorum_is_lost_across_the_deadline(stage):
    stage.start_sagas(then=lambda: stage.cluster.kill(*others(stage.cluster.leader())))
    # Longer than the leader goes on trying a write.
    time.sleep(max(stage.seconds_left(), 0) + 5)
    stage.cluster.mend()
    return ONE_TIMEOUT


def the_acknowledgement_of_the_job_is_lost(stage):
    # The old leader lives on in doubt, while the others run the jobs that it scheduled.
    deafen_the_leader_as_it_schedules_the_jobs(stage)
    return ONE_TIMEOUT


def the_leader_is_killed_holding_the_job(stage):
    def adoptions():
        return sum(stage.cluster.log(node).count("adopted the shard") for node in ALL)

    before = adoptions()
    stage.cluster.kill(deafen_the_leader_as_it_schedules_the_jobs(stage))
    stage.cluster.network.heal()
    wait_for("a successor to adopt the shard", lambda: adoptions() > before)
    return ONE_TIMEOUT


def deafen_the_leader_as_it_schedules_the_jobs(stage):
    """Returns the leader, once it has sent the jobs to a follower and can hear no more."""
    network = stage.cluster.network

    def schedules_the_jobs(piece):
        # The sagas share a deadline, so one append to a shard has the jobs of all.
        return b"jobs/" in piece and b"Append" in piece and stage.seconds_left() < 0.01

    stage.start_sagas(then=lambda: network.deafen_the_sender_of(schedules_the_jobs))
    return wait_for("the jobs to be scheduled", lambda: network.deaf)


FAULTS = [
    the_leader_is_killed,
    the_creator_is_revoked_and_the_leader_is_killed,
    quorum_is_lost_across_the_deadline,
    the_acknowledgement_of_the_job_is_lost,
    the_leader_is_killed_holding_the_job,
]


@pytest.fixture(scope="module", params=FAULTS)
def aftermath(request, tmp_path_factory):
    """What should have come of a fault, and what each client saw."""
    with ExitStack() as resources:
        cluster = resources.enter_context(closing(Cluster(tmp_path_factory.mktemp("cluster"))))
        cluster.mend()
        stage = Stage(cluster, resources)
        expected = request.param(stage)
        return expected, stage.endings()


@pytest.mark.parametrize("client", ADAPTERS)
def test_a_saga_times_out_once_unless_its_creator_is_revoked(aftermath, client):
    expected, endings = aftermath
    assert endings[client] == expected
