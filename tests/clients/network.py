"""The network between nodes: a relay in front of each, which can hold back what is sent to one of them.

Held bytes are late rather than lost, as with TCP.
"""

import socket
import threading
from contextlib import suppress

# A caller's first bytes end with its id.
GREETING_BYTES = 9


class Network:
    def __init__(self):
        self.deaf = None
        self._trap = None
        self._changed = threading.Condition()
        self._listeners = []

    def expose(self, node, port):
        """Relays to `node`, which listens on `port`, and returns the port at which the others reach it."""
        listener = socket.create_server(("127.0.0.1", 0))
        self._listeners.append(listener)
        spawn(self._accept, listener, node, port)
        return listener.getsockname()[1]

    def deafen_the_sender_of(self, trap):
        """Lets the first bytes that `trap` picks through, and then holds back all that is sent to their sender."""
        self._trap = trap

    def heal(self):
        with self._changed:
            self.deaf = self._trap = None
            self._changed.notify_all()

    def close(self):
        self.heal()
        for listener in self._listeners:
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()

    def _accept(self, listener, node, port):
        while True:
            spawn(self._relay, listener.accept()[0], node, port)

    def _relay(self, inbound, node, port):
        with inbound, socket.create_connection(("127.0.0.1", port)) as outbound:
            if len(greeting := inbound.recv(GREETING_BYTES, socket.MSG_WAITALL)) == GREETING_BYTES:
                outbound.sendall(greeting)
                replies = spawn(self._pump, node, greeting[-1], outbound, inbound)
                with suppress(OSError):
                    self._pump(greeting[-1], node, inbound, outbound)
                replies.join()

    def _pump(self, sender, receiver, source, sink):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        try:
            while piece := source.recv(1 << 16):
                with self._changed:
                    self._changed.wait_for(lambda: self.deaf != receiver)
                    if self._trap and self._trap(piece):
                        self.deaf, self._trap = sender, None
                sink.sendall(piece)
        finally:
            sink.shutdown(socket.SHUT_RDWR)


def spawn(work, *arguments):
    """A thread that ends when its socket does."""

    def run():
        with suppress(OSError):
            work(*arguments)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread
