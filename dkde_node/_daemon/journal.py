"""The log that an operator reads: one line when something changes, and silence otherwise."""

import logging
import time

from dkde_node._daemon.daemon import Daemon
from dkde_node._density.kernels.backend import BACKEND
from dkde_node._version import VERSION

_log = logging.getLogger(__name__)

_EXACT_COUNT_BELOW = 50  # larger counts wobble, so only a change of 2% is news


def log_to_stderr(level: str) -> None:
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(
        level=level.upper(),
        format="%(asctime)s %(levelname)-7s %(message)s",
        datefmt="%Y-%m-%dT%H:%M:%SZ",
    )
    # It would quote malformed requests, tokens and all. The routes log their own failures.
    logging.getLogger("aiohttp.server").disabled = True


def log_start(daemon: Daemon, url: str) -> None:
    settings, node = daemon.settings, daemon.node
    role = f"peers dial {node.address}"
    if settings.sync_interval_s is not None:
        role = f"it is a gateway, and calls a seed every {settings.sync_interval_s:g} s"
    _log.info(
        "dkde %s (%s loops) is listening on %s as node %016x of cluster %r; %s",
        *(VERSION, BACKEND, url, node.identity.id, settings.protocol.cluster, role),
    )
    if settings.data_dir is None:
        _log.info("memory-only: data is lost when the node stops, unless you set --data-dir")
    else:
        held = len(daemon.keeper.holdings.streams)
        _log.info("data is kept in %s, which holds %d stream(s)", settings.data_dir, held)
    if not settings.listen.is_loopback and not (daemon.keys and daemon.tokens):
        _log.warning("--insecure: whoever reaches this port can read or change the cluster's data")
    if settings.statsd is not None and not settings.statsd.is_loopback:
        _log.warning("StatsD has no authentication: whoever reaches its port can add samples")
    for secrets in (daemon.keys, daemon.tokens):
        if secrets is not None and secrets.weakness:
            _log.warning("%s", secrets.weakness)


class Journal:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._connected = False
        self._nodes = 0
        self._warnings: set[str] = set()

    def note_changes(self) -> None:
        status = self._daemon.status()
        peers = len(status.peers)
        if bool(peers) != self._connected:
            self._connected = bool(peers)
            _log.info(f"in touch with {peers} peer(s)" if peers else "no peer is in reach any more")

        estimate = status.estimate
        if estimate and abs(estimate.nodes - self._nodes) * _EXACT_COUNT_BELOW > self._nodes:
            self._nodes = estimate.nodes
            _log.info("the estimate covers %d node(s), as of round %d", self._nodes, estimate.round)

        warnings = self._daemon.warnings()
        for topic in warnings.keys() - self._warnings:
            _log.warning("%s", warnings[topic])
        for topic in self._warnings - warnings.keys():
            _log.info("the warning about %r has cleared", topic)
        self._warnings = set(warnings)
