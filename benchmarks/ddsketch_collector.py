"""Run the DDSketch agent as a process, with a collector that keeps what it is sent."""

import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.ddsketch_agent import counts_in


@dataclass(frozen=True)
class Agent:
    pid: int
    port: int
    bodies: list[bytes]  # one for each flush so far

    @property
    def collected_rows(self) -> float:
        return sum(sum(counts_in(body)) for body in self.bodies)


@contextmanager
def running_agent() -> Iterator[Agent]:
    bodies: list[bytes] = []

    class Collector(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response_only(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [sys.executable, "-m", "benchmarks.ddsketch_agent", str(server.server_port)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                yield Agent(process.pid, int(process.stdout.readline()), bodies)
            finally:
                process.kill()
                server.shutdown()
