"""One small adapter for each client. To put another client through the scenarios, add it to `ADAPTERS`.

An adapter is made from every node's URL, the leader's first, and a key. It has four methods:

- `start_saga(id, queue, deadline)` starts a saga whose timeout goes to `queue`.
- `saga(id)` returns its phase, and why it is blocked or else `None`.
- `take_timeouts(queue)` completes what is due in `queue`, and returns the `saga-id` header of each message.
- `close()`.
"""

import asyncio
import itertools
import json
import subprocess
import uuid
from pathlib import Path

from mcp import MCPError

import erelong
from cluster import PATIENCE, wait_for
from mcp_client import over_http, structured


class Python:
    def __init__(self, urls, key):
        self._client = erelong.Client(urls, key, retry_deadline=f"{PATIENCE}s")

    def start_saga(self, id, queue, deadline):
        self._client.sagas.start(id, timeout=erelong.Timeout(queue, None, at=deadline))

    def saga(self, id):
        saga = self._client.sagas.get(id)
        return saga.phase, saga.blocked

    def take_timeouts(self, queue):
        seen = []
        self._client.queue(queue).worker(lambda message: seen.append(message.headers["saga-id"])).run(until="empty")
        return seen

    def close(self):
        self._client.close()


class PythonAsyncio:
    def __init__(self, urls, key):
        self._client = erelong.AsyncClient(urls, key, retry_deadline=f"{PATIENCE}s")
        self._runner = asyncio.Runner()

    def start_saga(self, id, queue, deadline):
        self._runner.run(self._client.sagas.start(id, timeout=erelong.Timeout(queue, None, at=deadline)))

    def saga(self, id):
        saga = self._runner.run(self._client.sagas.get(id))
        return saga.phase, saga.blocked

    def take_timeouts(self, queue):
        seen = []

        async def handle(message):
            seen.append(message.headers["saga-id"])

        self._runner.run(self._client.queue(queue).worker(handle).run(until="empty"))
        return seen

    def close(self):
        self._runner.run(self._client.close())
        self._runner.close()


class TypeScript:
    """Calls a Node.js process, with one line of JSON each way."""

    def __init__(self, urls, key):
        command = ["node", Path(__file__).parents[2] / "sdk/typescript/test/support/adapter.ts"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._call("connect", {"url": urls, "key": key, "retryDeadline": f"{PATIENCE}s"})

    def start_saga(self, id, queue, deadline):
        self._call("startSaga", id, queue, deadline.isoformat())

    def saga(self, id):
        return tuple(self._call("saga", id))

    def take_timeouts(self, queue):
        return self._call("takeTimeouts", queue)

    def close(self):
        with self._process:
            self._process.kill()

    def _call(self, *call):
        print(json.dumps(call), file=self._process.stdin, flush=True)
        reply = json.loads(self._process.stdout.readline())
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply.get("result")


class Mcp:
    """An MCP client knows one address and does not retry, so this does for it what its user would."""

    def __init__(self, urls, key):
        self._addresses, self._key = itertools.cycle(urls), key

    def start_saga(self, id, queue, deadline):
        timeout = {"queue": queue, "payload": None, "at": deadline.isoformat()}
        self._call("write_saga", id=id, revision=0, timeout=timeout, idempotency_key=str(uuid.uuid4()))

    def saga(self, id):
        saga = self._call("get_saga", id=id)
        return saga["phase"], saga.get("blocked")

    def take_timeouts(self, queue):
        messages = self._call("lease_messages", queue=queue, max=10)["messages"]
        self._call("settle_messages", queue=queue, complete=[message["token"] for message in messages])
        return [message["headers"]["saga-id"] for message in messages]

    def close(self):
        pass

    def _call(self, tool, **arguments):
        def attempt():
            try:
                with over_http(next(self._addresses), self._key) as session:
                    result = session.result(tool, **arguments)
            except (ExceptionGroup, MCPError):
                return None
            passing = result.is_error and json.loads(result.content[0].text)["code"] in {
                "unavailable",
                "unknown_outcome",
            }
            return not passing and result

        return structured(wait_for(f"an answer to {tool}", attempt))


ADAPTERS = {"python": Python, "python-asyncio": PythonAsyncio, "typescript": TypeScript, "mcp": Mcp}
