from datetime import time, timedelta
from zoneinfo import ZoneInfo

import pytest

import erelong


def test_a_schedule_sends_on_its_beat_until_it_is_deleted(client, queue, name):
    start = client.now() + timedelta(minutes=1)
    schedule = client.schedules.put(name, queue=name, payload={"id": 2**70}, every="1h", start=start, group="g")
    assert (schedule.every, schedule.start, schedule.payload) == (timedelta(hours=1), start, {"id": 2**70})
    assert schedule.next == [start + timedelta(hours=n) for n in range(5)]

    client.set_clock(start)
    [message] = queue.lease(2)
    assert (message.payload, message.group, message.headers["schedule-name"]) == ({"id": 2**70}, "g", name)

    assert name in [schedule.name for schedule in client.schedules.list()]
    client.schedules.delete(name)
    with pytest.raises(erelong.NotFoundError):
        client.schedules.get(name)


def test_a_cron_schedule_keeps_local_time(client, name):
    paris = ZoneInfo("Europe/Paris")
    client.schedules.put(name, queue=name, payload=b"\xff", cron="0 9 * * *", time_zone=paris, overlap="skip")

    schedule = client.schedules.get(name)
    assert (schedule.time_zone, schedule.overlap, schedule.payload) == ("Europe/Paris", "skip", b"\xff")
    assert [instant.astimezone(paris).time() for instant in schedule.next] == [time(9)] * 5
    assert client.schedules.pause(name).next == []
    assert client.schedules.resume(name).next == schedule.next
    assert client.schedules.put(name, queue=name, payload=1, cron="0 9 * * *", paused=True).next == []
