import socket
import threading
import time
from collections import deque
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PATIENCE = 60


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def ask(url, method, path, body, headers):
    with closing(HTTPConnection(url.removeprefix("http://"))) as connection:
        connection.request(method, path, body, headers)
        reply = connection.getresponse()
        return reply.status, reply.read()


def send_json(server, queue, payload):
    """Sends JSON text that this package would not write."""
    body, headers = f'{{"messages": [{{"payload": {payload}}}]}}', {"Authorization": f"Bearer {server.key}"}
    assert ask(server.url, "POST", f"/v1/queues/{queue}/messages", body, headers)[0] == 200


@contextmanager
def dead_url():
    """A port that refuses connections, and that nothing else can take."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{holder.getsockname()[1]}"


class Proxy(ThreadingHTTPServer):
    """Stands before a real server. Each request takes the next of `faults`, or else `default`.

    A fault is `"lose reply"`, `"hang"`, or the status, body and headers to answer with.
    """

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), Relay)
        self.target, self.url = target, f"http://127.0.0.1:{self.server_port}"
        self.faults, self.default = deque(), None
        self.requests = []
        self.ending = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self.ending.set()
        self.shutdown()
        self.server_close()

    def keys(self):
        return [key for _, key in self.requests]


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.requests.append((self.path, self.headers["Idempotency-Key"]))
        fault = proxy.faults.popleft() if proxy.faults else proxy.default
        if fault == "hang":
            proxy.ending.wait()
            return
        with suppress(OSError):
            if not isinstance(fault, tuple):
                reply = ask(proxy.target, self.command, self.path, body, self.headers)
                if fault == "lose reply":
                    return
                fault = (*reply, {})
            status, body, headers = fault
            self.send_response_only(status)
            for header in {"Content-Length": len(body), **headers}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay


def problem(status, code, retry_after=0):
    return status, f'{{"code": "{code}", "detail": "as the test asked"}}'.encode(), {"Retry-After": retry_after}
