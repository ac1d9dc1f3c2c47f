"""Three `erelong serve` processes that make one cluster, on a network that the test controls."""

import json
import os
import socket
import subprocess
import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from erelong.testing import find_binary
from network import Network

ALL = (1, 2, 3)
KEY = "the-admin-key-of-the-client-tests"
PATIENCE = 90


def others(node):
    return [other for other in ALL if other != node]


def wait_for(what, look):
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return found


class Cluster:
    def __init__(self, folder):
        self.network = Network()
        self._folder = folder
        self._processes = {}
        self._reserved = []
        self._ports = {node: self._reserve() for node in ALL}
        self._peer_ports = {node: self._reserve() for node in ALL}
        relays = {node: self.network.expose(node, port) for node, port in self._peer_ports.items()}
        self._voters = ",".join(f"{node}=127.0.0.1:{port}" for node, port in relays.items())

    def _reserve(self):
        """A port that stays bound, so that nothing else takes it while its node is down."""
        holder = socket.socket()
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        holder.bind(("127.0.0.1", 0))
        self._reserved.append(holder)
        return holder.getsockname()[1]

    def mend(self):
        """Heals the network, starts the nodes that are down, and waits until all follow one leader."""
        self.network.heal()
        for node in set(ALL) - self._processes.keys():
            self._start(node)
        wait_for("every node to be ready", lambda: all(self._ask(node, "/health/ready") for node in ALL))
        self.leader()

    def _start(self, node):
        flags = {
            "--data": f"data-{node}",
            "--listen": f"127.0.0.1:{self._ports[node]}",
            "--node": str(node),
            "--cluster": self._voters,
            "--cluster-listen": f"127.0.0.1:{self._peer_ports[node]}",
        }
        command = [find_binary(), "serve", *(word for flag in flags.items() for word in flag)]
        secrets = {"ERELONG_ADMIN_KEY": KEY, "ERELONG_CLUSTER_SECRET": "the-cluster-secret-of-the-client-tests"}
        environment = {"PATH": os.environ["PATH"], **secrets}
        with (self._folder / f"log-{node}").open("ab") as log:
            self._processes[node] = subprocess.Popen(command, cwd=self._folder, env=environment, stdout=log, stderr=log)

    def kill(self, *nodes):
        for node in nodes:
            with self._processes.pop(node) as process:
                process.kill()

    def leader(self):
        """Waits until the running nodes agree that one of them leads."""

        def agreed():
            named = {self._ask(node, "/v1/cluster").get("leader") for node in self._processes}
            return len(named) == 1 and named <= self._processes.keys() and named.pop()

        return wait_for("a leader", agreed)

    def urls(self, first=1):
        return [f"http://127.0.0.1:{self._ports[node]}" for node in (first, *others(first))]

    def log(self, node):
        return (self._folder / f"log-{node}").read_text()

    def _ask(self, node, path):
        """One try on one node, which gives nothing if it fails."""
        try:
            with closing(HTTPConnection("127.0.0.1", self._ports[node], timeout=5)) as connection:
                connection.request("GET", path, headers={"Authorization": f"Bearer {KEY}"})
                reply = connection.getresponse()
                return json.load(reply) if reply.status == 200 else {}
        except (OSError, HTTPException):
            return {}

    def close(self):
        self.kill(*self._processes)
        self.network.close()
        for holder in self._reserved:
            holder.close()
