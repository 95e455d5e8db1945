"""Use the stream `fine` on the node in argv, and print the bandwidth rules that it is told."""

import json
import sys

from dkde_node import Client

with Client(sys.argv[1]) as client:
    stream = client.stream("fine")
    stream.snapshot(scope="local")
    told = [client.streams()[0].bandwidth, stream.summary().definition.bandwidth]
    print(json.dumps({"rules": told, "pdf": stream.pdf([0.0]).tolist()}))
