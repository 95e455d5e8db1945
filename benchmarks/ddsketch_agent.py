"""The peer of the `many_series` benchmark: a small StatsD agent with a DDSketch for each series.

It prints its port. Then, every 5 s, it encodes its sketches as it would for a collector, starts new
ones, and prints the bytes.
"""

import socket
import time
from collections import defaultdict
from contextlib import suppress

from ddsketch import DDSketch
from ddsketch.pb.proto import DDSketchProto

FLUSH_S = 5  # as long as a round


def flushed_bytes(listener: socket.socket) -> int:
    sketches = defaultdict(lambda: DDSketch(relative_accuracy=0.01))
    deadline = time.monotonic() + FLUSH_S
    while time.monotonic() < deadline:
        with suppress(TimeoutError):
            for line in listener.recv(65_536).splitlines():
                head, _, tags = line.split(b"|")
                name, value = head.split(b":")
                sketches[name + tags].add(float(value))
    return sum(
        len(series) + len(DDSketchProto.to_proto(sketch).SerializeToString())
        for series, sketch in sketches.items()
    )


if __name__ == "__main__":
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(0.1)
        print(listener.getsockname()[1], flush=True)
        while True:
            print(flushed_bytes(listener), flush=True)
