"""A forwarded loopback port, which also keeps what passes through it."""

import socket
import socketserver
import threading
from contextlib import suppress


class Forwarder(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Pipe)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.target_port = None
        self.requests = []  # the bytes that each connection carried to the target
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Pipe(socketserver.BaseRequestHandler):
    def handle(self):
        if self.server.target_port is None:
            return
        self.server.requests.append(seen := bytearray())
        with (
            suppress(OSError),
            socket.create_connection(("127.0.0.1", self.server.target_port)) as far,
        ):
            for end in (far, self.request):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(
                target=_copy, args=(far, self.request, bytearray()), daemon=True
            ).start()
            _copy(self.request, far, seen)


def _copy(source, sink, seen):
    with suppress(OSError):
        while data := source.recv(65536):
            seen += data
            sink.sendall(data)
        sink.shutdown(socket.SHUT_RDWR)
