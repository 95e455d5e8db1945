"""The peer of the `fleet` benchmark: a StatsD agent that keeps a DDSketch for each series.

`python -m benchmarks.ddsketch_agent PORT` prints its UDP port. Every 5 s it posts all its sketches
to the collector on that port of the loopback address, and starts new ones.
"""

import http.client
import socket
import struct
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ddsketch import DDSketch
from ddsketch.pb.proto import DDSketchProto, pb

FLUSH_S = 5  # as long as a node's round

_LENGTHS = struct.Struct("<HI")  # of a series' name, and of its sketch


def encoded(sketches: Mapping[bytes, DDSketch]) -> bytes:
    parts = []
    for series, sketch in sketches.items():
        packed = DDSketchProto.to_proto(sketch).SerializeToString()
        parts += _LENGTHS.pack(len(series), len(packed)), series, packed
    return b"".join(parts)


def counts_in(body: bytes) -> Iterator[float]:
    """The rows of each sketch, as a collector finds them."""
    at = 0
    while at < len(body):
        name_bytes, sketch_bytes = _LENGTHS.unpack_from(body, at)
        at += _LENGTHS.size + name_bytes + sketch_bytes
        sketch = pb.DDSketch.FromString(body[at - sketch_bytes : at])
        yield sum(sketch.positiveValues.contiguousBinCounts)


def gathered(port: socket.socket, until: float) -> dict[bytes, DDSketch]:
    sketches: dict[bytes, DDSketch] = defaultdict(lambda: DDSketch(relative_accuracy=0.01))
    while time.monotonic() < until:
        try:
            packet = port.recv(65_535)
        except TimeoutError:
            continue
        for line in packet.splitlines():
            try:
                head, kind, tags = line.split(b"|")
                name, value = head.split(b":")
                if kind in (b"ms", b"h", b"d"):
                    sketches[name + tags].add(float(value))
            except ValueError:
                continue
    return sketches


def main(collector_port: int) -> None:
    port = socket.socket(type=socket.SOCK_DGRAM)
    port.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
    port.bind(("127.0.0.1", 0))
    port.settimeout(0.25)
    print(port.getsockname()[1], flush=True)
    collector = http.client.HTTPConnection("127.0.0.1", collector_port)
    flush_at = time.monotonic()
    while True:
        flush_at += FLUSH_S
        collector.request("POST", "/", encoded(gathered(port, flush_at)))
        collector.getresponse().read()


if __name__ == "__main__":
    main(int(sys.argv[1]))
