"""A name to listen on stands for all of its addresses."""

import re
import socket

import pytest

from tests.support.nodes import Rest, wait_for
from tests.support.odd_machine import OddMachine

pytestmark = pytest.mark.processes


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


# ::1 resolves first, as it does for `localhost` on many machines.
HOSTS = [*(["::1"] if has_ipv6() else []), "127.0.0.2", "127.0.0.1"]


@pytest.fixture
def machine(tmp_path):
    machine = OddMachine(tmp_path)
    machine.set(hosts={"node.test": [*HOSTS, HOSTS[-1]]})
    return machine


def test_statsd_packets_arrive_by_every_address_of_the_name(cluster, machine):
    node = cluster.start("--statsd", "node.test:0", "--insecure", **machine.options)
    (port,) = set(re.findall(r"taking StatsD on \S+:(\d+)", node.log))
    for host in HOSTS:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.socket(family, socket.SOCK_DGRAM) as out:
            out.sendto(b"rtt:5|ms", (host, int(port)))
    wait_for(lambda: node.query(stream="rtt", scope="local")["count"] == len(HOSTS), 10)


def test_rest_answers_on_every_address_of_the_name(cluster, machine):
    node = cluster.start("--listen", "node.test:0", "--insecure", **machine.options)
    for host in HOSTS:
        written = f"[{host}]" if ":" in host else host
        assert Rest(f"http://{written}:{node.port}").get("/healthz") == {"status": "ok"}


def test_a_port_taken_on_one_address_of_the_name_stops_the_start(cluster, machine):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"node.test:{taken.getsockname()[1]}"
        node = cluster.launch("--listen", address, "--insecure", **machine.options)
        assert node.process.wait(60) == 1
    assert "Address already in use" in node.log


def test_an_address_that_the_machine_lacks_is_passed_over_with_a_warning(cluster, machine):
    machine.set(hosts={"node.test": ["192.0.2.1", "127.0.0.1"]})  # the first is no machine's
    node = cluster.start("--listen", "node.test:0", "--insecure", **machine.options)
    assert Rest(f"http://127.0.0.1:{node.port}").get("/healthz") == {"status": "ok"}
    assert "node.test also stands for 192.0.2.1" in node.log
