"""A loopback TCP proxy whose connections can be cut, silenced or sent elsewhere."""

import select
import socket
import threading
from contextlib import suppress

from harness.servers import LOOPBACK


class _Pipe:
    def __init__(self, client, port):
        self.client, self.server = client, socket.create_connection((LOOPBACK, port))
        self.port = port
        self.loses_requests = self.loses_responses = False
        for end in (self.client, self.server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def start(self):
        threading.Thread(target=self._pump, daemon=True).start()

    def cut(self):
        for end in (self.client, self.server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _pump(self):
        with self.client, self.server, suppress(OSError):
            while True:
                for source in select.select([self.client, self.server], [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    if source is self.client and not self.loses_requests:
                        self.server.sendall(data)
                    elif source is self.server and not self.loses_responses:
                        self.client.sendall(data)


class Proxy:
    """New connections go to the port `target`, or are closed at once while that is None."""

    def __init__(self, target):
        self.target = target
        self.accepted = 0
        self._pipes = []
        self._listener = socket.create_server((LOOPBACK, 0))
        self.address = f"{LOOPBACK}:{self._listener.getsockname()[1]}"
        self._acceptor = threading.Thread(target=self._accept, args=[self._listener], daemon=True)
        self._acceptor.start()

    def cut(self):
        for pipe in self._pipes:
            pipe.cut()

    def ports_in_use(self):
        """Where the open connections lead."""
        return {pipe.port for pipe in self._pipes if pipe.client.fileno() >= 0}

    def go_silent(self):
        """The connections that are open now stay open and carry nothing, as when the server's machine is lost."""
        self.lose_requests()
        self.lose_responses()

    def go_down(self):
        self.target = None
        self.cut()

    def lose_requests(self, only_last=False):
        """The connections that are open now never reach the server again."""
        for pipe in self._pipes[-1 if only_last else 0 :]:
            pipe.loses_requests = True

    def lose_responses(self, only_last=False):
        """The connections that are open now still reach the server, and never hear from it again."""
        for pipe in self._pipes[-1 if only_last else 0 :]:
            pipe.loses_responses = True

    def close(self):
        address, self._listener = self._listener.getsockname(), None
        # This wakes the acceptor, unless another caller just has: then it has stopped listening.
        with suppress(ConnectionError):
            socket.create_connection(address).close()
        self._acceptor.join()
        self.cut()

    def _accept(self, listener):
        with listener:
            while self._listener:
                client = listener.accept()[0]
                self.accepted += 1
                with suppress(ConnectionError):
                    if (target := self.target) and self._listener:
                        # Listed first, or a whole turn could pass before the test can reach the pipe.
                        self._pipes.append(_Pipe(client, target))
                        self._pipes[-1].start()
                        continue
                client.close()
