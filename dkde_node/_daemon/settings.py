"""The settings of one process. Those of the protocol stand apart, in `ProtocolSettings`."""

import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dkde_node import _limits as limits
from dkde_node._daemon.addresses import Address
from dkde_node._errors import InputError
from dkde_node._model.definition import Definition
from dkde_node._model.names import check_name, check_stream_name, check_tag_names
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._sources.tables.options import ReadOptions

_HISTORY_S = 86_400
_OTLP_TAGS = "service.name", "http.route", "http.request.method", "http.response.status_code"


@dataclass(frozen=True)
class Settings:
    listen: Address
    protocol: ProtocolSettings = field(default_factory=ProtocolSettings)
    name: str = field(default_factory=socket.gethostname)
    advertise: Address | None = None
    seeds: tuple[Address, ...] = ()
    sync_interval_s: float | None = None  # of a gateway
    data_dir: Path | None = None
    definitions: Mapping[str, Definition] = field(default_factory=dict)

    load: Path | None = None
    stream: str = "default"
    reading: ReadOptions = field(default_factory=ReadOptions)

    statsd: Address | None = None
    statsd_label: str | None = None
    statsd_tags: tuple[str, ...] = ()
    statsd_window_s: float = 300  # of the streams that StatsD creates; 0 keeps everything
    statsd_history_s: float | None = None  # likewise; 0 keeps none, and None is the default
    otlp_tags: tuple[str, ...] = _OTLP_TAGS
    otlp_window_s: float = 300
    otlp_history_s: float | None = None
    metrics_quantiles: tuple[float, ...] = (0.5, 0.9, 0.99, 0.999)
    metrics_thresholds: tuple[float, ...] = ()
    metrics_windows_s: tuple[float, ...] = ()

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
        self._check_gateway()
        self._check_statsd()
        check_tag_names("--otlp-tags", self.otlp_tags)
        _check_terms("otlp", self.otlp_window_s, self.otlp_history_s)
        self._check_metrics()
        if self.tls_cert is None and (self.tls_key is not None or self.listen.tls):
            raise InputError("serving TLS needs --tls-cert")
        self._refuse_open_listeners()

    @property
    def statsd_terms(self) -> tuple[float | None, float | None]:
        """The `window_s` and `history_s` of the streams that StatsD creates."""
        return _terms(self.statsd_window_s, self.statsd_history_s)

    @property
    def otlp_terms(self) -> tuple[float | None, float | None]:
        return _terms(self.otlp_window_s, self.otlp_history_s)

    def _check_gateway(self) -> None:
        if self.sync_interval_s is None:
            return
        least, most = limits.MIN_SYNC_INTERVAL_S, limits.MAX_SYNC_INTERVAL_S
        if not least <= self.sync_interval_s <= most:
            raise InputError(
                f"--sync-interval is {least:g} to {most} seconds, not {self.sync_interval_s:g}"
            )
        if not self.seeds:
            raise InputError("--sync-interval makes a gateway, which needs a --seed to call")
        if self.load is not None:
            raise InputError(
                "a gateway cannot take back rows that it has delivered, as --load does at each "
                "start; send the file once, with `dkde push`"
            )

    def _check_statsd(self) -> None:
        label = self.statsd_label
        if label is not None and "," in label:
            raise InputError(
                f"--statsd-label takes one tag; to keep several, use --statsd-tags {label[:200]}"
            )
        for option, is_given in (("label", label is not None), ("tags", self.statsd_tags)):
            if is_given and self.statsd is None:
                raise InputError(f"--statsd-{option} needs --statsd HOST:PORT")
        for tag in check_tag_names("--statsd-tags", self.statsd_tags):
            if ":" in tag or "|" in tag:
                raise InputError(f"--statsd-tags takes names without values, not {tag!r}")
        _check_terms("statsd", self.statsd_window_s, self.statsd_history_s)

    def _check_metrics(self) -> None:
        largest, longest_s = limits.MAX_MAGNITUDE, limits.MAX_WINDOW_S
        for option, numbers, most, low, high in (
            ("quantiles", self.metrics_quantiles, limits.MAX_METRICS_QUANTILES, 0, 1),
            (
                "thresholds",
                self.metrics_thresholds,
                limits.MAX_METRICS_THRESHOLDS,
                -largest,
                largest,
            ),
            ("windows", self.metrics_windows_s, limits.MAX_METRICS_WINDOWS, 1, longest_s),
        ):
            if len(numbers) > most or not all(low <= number <= high for number in numbers):
                raise InputError(
                    f"--metrics-{option} takes up to {most} numbers between {low} and {high}"
                )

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


def _terms(window_s: float, history_s: float | None) -> tuple[float | None, float | None]:
    if history_s is None:  # without a window all rows stay, which a history would not allow
        history_s = window_s and max(window_s, _HISTORY_S)
    return window_s or None, history_s or None


def _check_terms(source: str, window_s: float, history_s: float | None) -> None:
    if history_s and not limits.MIN_HISTORY_S <= history_s <= limits.MAX_WINDOW_S:
        raise InputError(
            f"--{source}-history is 0, or {limits.MIN_HISTORY_S} to {limits.MAX_WINDOW_S} seconds"
        )
    if not (window_s == 0 or limits.MIN_WINDOW_S <= window_s <= limits.MAX_WINDOW_S):
        raise InputError(f"--{source}-window is 0, or 0.01 to {limits.MAX_WINDOW_S} seconds")
    if history_s and history_s < window_s:
        raise InputError(
            f"--{source}-history is shorter than --{source}-window, which is {window_s:g} seconds; "
            "make it at least as long, or 0 for no history"
        )
