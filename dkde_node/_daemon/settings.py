"""The settings of one process. Those of the protocol stand apart, in `ProtocolSettings`."""

import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dkde_node import _limits as limits
from dkde_node._daemon.addresses import Address
from dkde_node._errors import InputError
from dkde_node._model.definition import Definition
from dkde_node._model.names import check_name, check_stream_name
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._sources.tables.options import ReadOptions


@dataclass(frozen=True)
class Settings:
    listen: Address
    protocol: ProtocolSettings = field(default_factory=ProtocolSettings)
    name: str = field(default_factory=socket.gethostname)
    advertise: Address | None = None
    seeds: tuple[Address, ...] = ()
    data_dir: Path | None = None
    definitions: Mapping[str, Definition] = field(default_factory=dict)

    load: Path | None = None
    stream: str = "default"
    reading: ReadOptions = field(default_factory=ReadOptions)

    statsd: Address | None = None
    statsd_label: str | None = None
    statsd_window_s: float = 300  # of the streams that StatsD creates; 0 keeps everything
    metrics_quantiles: tuple[float, ...] = (0.5, 0.9, 0.99, 0.999)

    cluster_key_file: Path | None = None
    api_token_file: Path | None = None
    public_read: bool = False
    allowed_hosts: tuple[str, ...] = ()
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_ca: Path | None = None
    insecure: bool = False

    def __post_init__(self) -> None:
        check_name("--name", self.name)
        for name in (self.stream, *self.definitions):
            check_stream_name(name)
        if len(self.seeds) > limits.MAX_SEEDS:
            raise InputError(f"at most {limits.MAX_SEEDS} --seed addresses are allowed")
        if self.load is None and self.reading != ReadOptions():
            raise InputError("--columns and the other reading options need a file: add --load FILE")
        if self.statsd is None and self.statsd_label is not None:
            raise InputError("--statsd-label needs --statsd HOST:PORT")
        if not (self.statsd_window_s == 0 or 0.01 <= self.statsd_window_s <= limits.MAX_WINDOW_S):
            raise InputError(f"--statsd-window is 0, or 0.01 to {limits.MAX_WINDOW_S} seconds")
        quantiles = self.metrics_quantiles
        if len(quantiles) > limits.MAX_METRICS_QUANTILES or not all(0 <= q <= 1 for q in quantiles):
            raise InputError(
                f"--metrics-quantiles takes up to {limits.MAX_METRICS_QUANTILES} numbers "
                "between 0 and 1"
            )
        if self.tls_cert is None and (self.tls_key is not None or self.listen.tls):
            raise InputError("serving TLS needs --tls-cert")
        self._refuse_open_listeners()

    def _refuse_open_listeners(self) -> None:
        secrets = {
            "--cluster-key-file": self.cluster_key_file,
            "--api-token-file": self.api_token_file,
        }
        missing = [option for option, path in secrets.items() if path is None]
        for option, address in (("--listen", self.listen), ("--statsd", self.statsd)):
            if address and not address.is_loopback and missing and not self.insecure:
                raise InputError(
                    f"{option} {address} lets other machines in, so it needs "
                    f"{' and '.join(missing)} (`dkde keygen` prints a secret); "
                    "or pass --insecure on a network that you trust"
                )
