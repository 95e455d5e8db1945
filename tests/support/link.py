"""A gateway's link to one hub: a loopback port that counts its bytes, and can be cut anywhere."""

import selectors
import socket
import socketserver
import threading
from contextlib import suppress


class Link(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, hub=None):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.hub = hub  # None while the link is down
        self.cut_after = lambda: None  # the bytes that the next connection may carry, both ways
        self.carried = []  # by each connection
        self.open = 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        link = self.server
        if link.hub is None:
            return
        link.open += 1
        link.carried.append(0)
        with suppress(OSError), socket.create_connection(("127.0.0.1", link.hub.port)) as far:
            self._relay({far: self.request, self.request: far}, len(link.carried) - 1)
        link.open -= 1

    def _relay(self, opposite, number):
        link, room = self.server, self.server.cut_after()
        with selectors.DefaultSelector() as selector:
            for end in opposite:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                selector.register(end, selectors.EVENT_READ)
            while True:
                for key, _ in selector.select():
                    data = key.fileobj.recv(65536)
                    passed = data if room is None else data[: room - link.carried[number]]
                    link.carried[number] += len(passed)
                    opposite[key.fileobj].sendall(passed)
                    if not data or len(passed) < len(data):
                        return
