"""The StatsD port of a node that a test started."""

import re
import socket


def port_of(node):
    return int(re.search(r"taking StatsD on 127.0.0.1:(\d+)", node.log)[1])


def send(node, *packets):
    port = port_of(node)
    with socket.socket(type=socket.SOCK_DGRAM) as out:
        for packet in packets:
            out.sendto(packet, ("127.0.0.1", port))
