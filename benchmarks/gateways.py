"""What a gateway's call costs in bytes and in accuracy, and how many gateways a hub takes."""

import asyncio
import math
import ssl
import time

import numpy as np
import trustme

from benchmarks.gateway_fleet import Simulated, call_all
from benchmarks.measuring import Row, cpu_seconds_of, peak_megabytes_of
from benchmarks.nodes import DEFAULT_PACE, local_cluster
from dkde_node._density.kernels.sets import Floats
from dkde_node._model.definition import Column, Definition
from dkde_node._protocol.gateways.dispatches import Card
from tests.support.link import Link
from tests.support.nodes import Cluster, NodeProcess, wait_for
from tests.support.weather import COLUMNS, readings

_DAY_S = 86_400
_TERMS = {"window_s": _DAY_S, "history_s": 30 * _DAY_S}
_CALLS = 8
_LEVELS = [0.01, 0.5, 0.95, 0.99]
# Each segment, its acknowledgement, and those that open and close, have headers of IPv6 and TCP.
_SEGMENT_BYTES, _HEADER_BYTES, _OTHER_PACKETS = 1380, 72, 16


def run() -> list[Row]:
    rows = []
    for interval_s in (3600, 900):
        for every_s in (60, 1, 0.1):
            with local_cluster() as cluster:
                rows += _calls(cluster, interval_s, every_s)
    for trial in (_real_gateways, _simulated_gateways):
        with local_cluster() as cluster:
            rows += trial(cluster)
    return rows


def _calls(cluster: Cluster, interval_s: int, every_s: float) -> list[Row]:
    """Over TLS, with an RSA chain of two certificates, and signed. The estimate always changes."""
    authority, rsa = trustme.CA(key_type=trustme.KeyType.RSA), trustme.KeyType.RSA
    certificate = authority.create_child_ca(rsa).issue_cert("127.0.0.1", key_type=rsa)
    certificate.private_key_and_cert_chain_pem.write_to_path(own := cluster.folder / "hub.pem")
    authority.cert_pem.write_to_path(root := cluster.folder / "ca.pem")
    (key := cluster.folder / "key").write_text("k" * 64)
    secrets = "--tls-ca", root, "--cluster-key-file", key
    hub = cluster.start(*secrets, "--tls-cert", own, tls=ssl.create_default_context(cafile=root))
    hub.define(COLUMNS, **_TERMS)
    hub.push(readings(100_000, 99))
    each = round(interval_s / every_s)
    with Link(hub) as link:
        gateway = _gateway(cluster, 0, f"https://{link.address}", interval_s, *secrets)
        gateway.define(COLUMNS, **_TERMS)
        gateway.ok("POST", "/v1/sync")  # so that its call at the start is over
        for call in range(_CALLS):
            times = time.time() - every_s * np.arange(each)
            gateway.push(readings(each, call), times=times.tolist())
            hub.push(readings(100, 100 + call))
            _wait_for_count(hub, 100_000 + call * each + 100 * (call + 1))
            gateway.ok("POST", "/v1/sync")
        wait_for(lambda: link.open == 0)
    most = max(link.carried[-_CALLS:])
    work = f"five columns, a row every {every_s:g} s, a call every {interval_s} s"
    if interval_s == 3600:
        figures = f"{most / 1000:.1f} kB, with TLS and HTTP"
        return [Row(f"the largest call: {work}", "25 kB", most / 25_000, 1, "", figures, True)]
    packets = 2 * math.ceil(most / _SEGMENT_BYTES) + _OTHER_PACKETS
    month_mb = (most + packets * _HEADER_BYTES) * 31 * _DAY_S / interval_s / 1e6
    return [Row(f"a month: {work}", "100 MB", month_mb / 100, 1, "", f"{month_mb:.0f} MB", True)]


def _real_gateways(cluster: Cluster) -> list[Row]:
    """Each delivers three hours of rows, one a second, in three calls."""
    hub = cluster.start(*DEFAULT_PACE, "--data-dir", cluster.folder / "hub")
    hub.define(COLUMNS, **_TERMS)
    gateways = [_gateway(cluster, number, hub.address, 3600) for number in range(20)]
    pushed = []
    for hour in range(3):
        for number, gateway in enumerate(gateways):
            pushed.append(_of_gateway(number, 3600, hour))
            gateway.push(pushed[-1], times=(time.time() - np.arange(3600)).tolist())
            gateway.ok("POST", "/v1/sync")
    rows = np.concatenate(pushed)
    _wait_for_count(hub, len(rows))
    gateways[0].ok("POST", "/v1/sync")
    return [
        _error_row("20 real gateways, at the hub", hub, rows),
        _error_row("20 real gateways, at one of them", gateways[0], rows),
    ]


def _simulated_gateways(cluster: Cluster) -> list[Row]:
    hub = cluster.start(*DEFAULT_PACE, "--data-dir", cluster.folder / "hub")
    other = cluster.start(*DEFAULT_PACE, seed=hub)
    definition = Definition(tuple(map(Column, COLUMNS)), **_TERMS)
    cards = (Card(cluster.name, number + 1, f"gw{number}", 900) for number in range(1000))
    gateways, pushed, cpu_s = [Simulated(card, definition) for card in cards], [], 0.0
    for turn in range(3):
        for number, gateway in enumerate(gateways):
            pushed.append(_of_gateway(number, 15, turn))
            gateway.push(pushed[-1], time.time() - 60 * np.arange(15))
        cpu_s -= cpu_seconds_of(hub.process.pid)
        outcomes = asyncio.run(call_all(gateways, hub.url))
        assert outcomes == {"whole": len(gateways)}, outcomes
        _wait_for_count(other, sum(map(len, pushed)))
        cpu_s += cpu_seconds_of(hub.process.pid)
    wait_for(lambda: other.get("/v1/node")["gateways"] == len(gateways))
    each_s, peak_mb = cpu_s / len(pushed), peak_megabytes_of(hub.process.pid)
    figures = f"{1000 * each_s:.0f} ms a call, and {peak_mb:.0f} MB at its peak"
    return [
        _error_row("1,000 simulated gateways, at another node", other, np.concatenate(pushed)),
        Row(
            "their hub's CPU at a call every 900 s", "one core", each_s / 0.9, 1, "", figures, True
        ),
    ]


def _of_gateway(number: int, count: int, turn: int) -> Floats:
    """Each stands in a place of its own."""
    place = np.random.default_rng(number).normal(0, 1, len(COLUMNS)) * [3, 0, 4, 0, 0]
    return np.asarray(readings(count, 10 * number + turn) + place)


def _gateway(
    cluster: Cluster, number: int, seed: str, interval_s: int, *options: object
) -> NodeProcess:
    own = "--data-dir", cluster.folder / f"gw{number}", "--name", f"gw{number}"
    return cluster.start(*own, "--seed", seed, "--sync-interval", interval_s, *options)


def _wait_for_count(node: NodeProcess, count: int) -> None:
    def counts_all() -> bool:
        found = sum(stream["count"] for stream in node.get("/v1/streams")["streams"])
        assert abs(found - count) < 0.5, (found, count)
        return True

    wait_for(counts_all, 120, 0.2)


def _error_row(work: str, node: NodeProcess, rows: Floats) -> Row:
    """Relative, over every column."""
    found = [node.query("/quantiles", q=_LEVELS, column=name)["values"] for name in COLUMNS]
    worst = float(np.abs(np.transpose(found) / np.quantile(rows, _LEVELS, axis=0) - 1).max())
    figures = f"{worst:.2%}; all {len(rows):,} rows count once"
    return Row(f"worst of p1 to p99: {work}", "numpy, to 1%", worst / 0.01, None, "", figures, True)
