"""Asks about one stream with whichever client is installed, and prints what it sees."""

import json
import sys

from dkde_node import Client

with Client(sys.argv[1]) as client:
    stream = client.stream("default")
    seen = {"count": stream.summary().count, "streams": [one.name for one in client.streams()]}
    print(json.dumps(seen | {"highest": stream.snapshot().quantiles([1])[0]}))
