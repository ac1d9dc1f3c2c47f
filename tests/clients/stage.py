"""One run of a fault, in which every client has a saga and a queue of its own, and all share one deadline."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from secrets import token_hex

import erelong
from adapters import ADAPTERS
from cluster import KEY, PATIENCE, wait_for

GRANTS = ["saga:*", "lease:*", "send:*"]


@dataclass
class Ending:
    """What one client saw in the end."""

    phase: str
    blocked: str | None
    own_timeouts: int
    other_messages: int = 0


class Stage:
    def __init__(self, cluster, resources):
        self.cluster = cluster
        urls = cluster.urls(first=cluster.leader())
        self.admin = resources.enter_context(erelong.Client(urls, KEY, retry_deadline=f"{PATIENCE}s"))
        self.clients = {}
        for name, adapter in ADAPTERS.items():
            self.admin.principals.put(name, GRANTS)
            self.clients[name] = adapter(urls, self.admin.principals.create_key(name).key)
            resources.callback(self.clients[name].close)

    def start_sagas(self, then):
        """Has each client start its saga, and calls `then`. On a slow machine it begins again with a later deadline."""
        for seconds in (1, 3, 9, 27):
            self.deadline = datetime.now(UTC) + timedelta(seconds=seconds)
            self.ids = {name: f"{name}-{token_hex(4)}" for name in self.clients}
            try:
                for name, id in self.ids.items():
                    self.clients[name].start_saga(id, id, self.deadline)
                then()
            except Exception:
                if self.seconds_left() > 0:
                    raise
            if self.seconds_left() > 0:
                return
            self.cluster.mend()
            self.grant(GRANTS)
            self.let_the_engine_catch_up()
        raise AssertionError("the machine is too slow to start the sagas before their deadline")

    def seconds_left(self):
        return self.deadline.timestamp() - time.time()

    def grant(self, grants):
        for name in self.clients:
            self.admin.principals.put(name, grants)

    def wait_until_each_saga_is_decided(self):
        for name, id in self.ids.items():
            wait_for(f"the saga {id}", lambda name=name, id=id: self.clients[name].saga(id) != ("waiting", None))

    def let_the_engine_catch_up(self):
        """A leader runs the jobs that others left before those of a later saga, so after this none is still to come."""
        marker = self.admin.sagas.start(token_hex(8), timeout=erelong.Timeout("markers", None, after="1ms"))
        wait_for("a later saga to time out", lambda: self.admin.sagas.get(marker.id).phase == "timed_out")

    def endings(self):
        """Clients first look while the fault lasts, and so must fail over. They look again once it is mended."""
        self.wait_until_each_saga_is_decided()
        taken = {name: self.clients[name].take_timeouts(id) for name, id in self.ids.items()}
        self.cluster.mend()
        self.let_the_engine_catch_up()
        endings = {}
        for name, id in self.ids.items():
            seen = taken[name] + self.clients[name].take_timeouts(id)
            endings[name] = Ending(*self.clients[name].saga(id), seen.count(id), len(seen) - seen.count(id))
        return endings
