"""`dkde serve`."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from dkde_node._cli.reading import sample_reading_options
from dkde_node._cli.running.config_file import read_config
from dkde_node._daemon.addresses import Address
from dkde_node._errors import InputError, UnusableCredentialError, UnusableStorageError

_option = partial(click.option, show_default=True)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

_NONE = "none"

_Callback = Callable[[click.Context, click.Parameter, Any], Any]


class _LastingFault(click.ClickException):
    """Exits as a bad option does, which tells a supervisor that a restart cannot help."""

    exit_code = 2


def _parsed_by(parse: Callable[[Any], object]) -> _Callback:
    def callback(_context: click.Context, _option: click.Parameter, given: Any) -> object:
        try:
            return None if given is None else parse(given)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


def _split(texts: tuple[str, ...]) -> tuple[str, ...]:
    """Repeats may also be written with commas, as is usual in the environment."""
    return tuple(part.strip() for text in texts for part in text.split(",") if part.strip())


def _numbers(texts: tuple[str, ...]) -> tuple[float, ...]:
    try:
        return tuple(map(float, _split(texts)))
    except ValueError:
        raise ValueError(f"give numbers without units, not {','.join(texts)!r}") from None


_to_listen = _parsed_by(partial(Address.parse, to_listen=True))


@click.command(
    context_settings={"auto_envvar_prefix": "DKDE"},
    epilog="""\b
Examples:
  dkde serve --load site1.csv --columns PM2.5,O3
  dkde serve --listen 127.0.0.1:7421 --seed 127.0.0.1:7420 --data-dir ./node2
  dkde serve --listen 0.0.0.0:7420 --seed dkde.internal:7420 --statsd 127.0.0.1:8125 \\
      --cluster-key-file cluster.key --api-token-file api.token""",
)
@_option(
    "--config",
    type=_FILE,
    is_eager=True,
    callback=read_config,
    help="A TOML file of these options, and of streams as [streams.NAME].",
)
@_option(
    "--listen",
    metavar="HOST:PORT",
    default="127.0.0.1:7420",
    callback=_to_listen,
    help="One port for REST, gossip and the dashboard; port 0 takes a free one.",
)
@_option("--name", metavar="TEXT", help="What people call this node.  [default: the host name]")
@_option(
    "--advertise",
    metavar="HOST:PORT|none",
    callback=_parsed_by(
        lambda text: _NONE if text.strip().lower() == _NONE else Address.parse(text)
    ),
    help="The address that peers dial; none if the node only dials out.  [default: derived]",
)
@_option(
    "--seed",
    metavar="HOST:PORT",
    multiple=True,
    callback=_parsed_by(lambda texts: tuple(map(Address.parse, _split(texts)))),
    help="A node to join through. Repeatable; a name stands for all its addresses.",
)
@_option(
    "--sync-interval",
    metavar="SECONDS",
    type=float,
    help="Be a gateway: call a seed this often, and stay silent between.  [default: off]",
)
@_option(
    "--cluster", metavar="NAME", default="default", help="Nodes of different clusters never mix."
)
@_option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keeps identity, peers and data.  [default: memory only]",
)
@_option("--load", type=_FILE, help="Local data; it replaces what an earlier --load put there.")
@_option("--stream", metavar="NAME", default="default", help="The stream that --load fills.")
@sample_reading_options
@_option(
    "-L",
    "--message-kernels",
    metavar="N",
    type=int,
    help="Most kernels of one mixture in an exchange.  [default: 128, or up to M while the "
    "message stays small]",
)
@_option(
    "-M",
    "--stored-kernels",
    metavar="N",
    default=256,
    help="Most kernels in any mixture that the node keeps.",
)
@_option(
    "--merge-cost",
    type=click.Choice(["balanced", "closest"]),
    default="balanced",
    help="Which pair of kernels is merged first.",
)
@_option(
    "--mixing",
    type=click.Choice(["auto", "gossip", "gather"]),
    default="auto",
    help="How a round mixes; auto gossips a light state, and gathers any other.",
)
@_option("--cycle", metavar="SECONDS", default=0.25, help="Time between this node's exchanges.")
@_option("--round-cycles", metavar="N", default=20, help="Cycles in a round.")
@_option(
    "--round-interval",
    metavar="SECONDS",
    type=float,
    help="Start a round only this often, and stay nearly silent between.",
)
@_option("--min-nodes", metavar="N", default=1, help="A round with fewer is not published.")
@_option(
    "--min-rows",
    metavar="K",
    type=int,
    help="Nothing that stands for fewer than K rows leaves this node.  [default: off]",
)
@_option("--view-size", metavar="N", default=30, help="Peers that the node knows at a time.")
@_option(
    "--neighbours-only",
    is_flag=True,
    help="Gossip only with the seeds, and with nodes that dial in.",
)
@_option(
    "--statsd",
    metavar="HOST:PORT",
    callback=_to_listen,
    help="Take StatsD timers, histograms and distributions over UDP.",
)
@_option(
    "--statsd-tags",
    metavar="A,B",
    multiple=True,
    callback=_parsed_by(_split),
    help="The tags to keep with each sample.  [default: none]",
)
@_option(
    "--statsd-label",
    metavar="TAG",
    multiple=True,  # so that a second one is refused, and does not replace the first
    callback=_parsed_by(lambda texts: ",".join(dict.fromkeys(texts)) if texts else None),
    help="The one tag whose value labels each sample.",
)
@_option(
    "--statsd-window",
    metavar="SECONDS",
    default=300.0,
    help="The window of a stream that StatsD creates; 0 keeps everything.",
)
@_option(
    "--statsd-history",
    metavar="SECONDS",
    type=float,
    help="How long the cluster keeps such a stream's rows; 0 for no history.  [default: 86400, or "
    "the window if that is longer; 0 if the window is 0]",
)
@_option(
    "--otlp-tags",
    metavar="A,B",
    multiple=True,
    callback=_parsed_by(lambda texts: _split(texts) if texts else None),
    help="The OpenTelemetry attributes to keep as tags; '' for none.  [default: service.name, "
    "http.route, http.request.method, http.response.status_code]",
)
@_option(
    "--otlp-window",
    metavar="SECONDS",
    default=300.0,
    help="The window of a stream that OTLP creates; 0 keeps everything.",
)
@_option(
    "--otlp-history",
    metavar="SECONDS",
    type=float,
    help="As --statsd-history, for such a stream.  [default: 86400]",
)
@_option(
    "--metrics-quantiles",
    metavar="Q,Q",
    default="0.5,0.9,0.99,0.999",
    callback=_parsed_by(lambda text: _numbers((text,))),
    help="What /metrics exports.",
)
@_option(
    "--metrics-thresholds",
    metavar="V,V",
    multiple=True,
    callback=_parsed_by(_numbers),
    help="/metrics exports the share of the rows above each.  [default: none]",
)
@_option(
    "--metrics-windows",
    metavar="S,S",
    multiple=True,
    callback=_parsed_by(_numbers),
    help="/metrics repeats the figures of streams with history for the last so many seconds.  "
    "[default: none]",
)
@_option(
    "--cluster-key-file",
    type=_FILE,
    help="Keys that authenticate peers, one a line; the first one signs.",
)
@_option("--api-token-file", type=_FILE, help="Bearer tokens for REST, one a line.")
@_option("--public-read", is_flag=True, help="Queries and /metrics need no token.")
@_option(
    "--allowed-host",
    metavar="NAME",
    multiple=True,
    callback=_parsed_by(_split),
    help="A host name that requests without a token may use. Repeatable.",
)
@_option("--tls-cert", type=_FILE, help="Serve REST and gossip over TLS with this certificate.")
@_option("--tls-key", type=_FILE, help="Its private key.")
@_option("--tls-ca", type=_FILE, help="The authority that signs the peers' certificates.")
@_option("--insecure", is_flag=True, help="Allow a non-loopback listener without both secrets.")
@_option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], False),
    default="info",
    help="The least that is logged.",
)
def serve(log_level: str, **options: Any) -> None:
    """Run a node.

    Every option can also come from DKDE_<OPTION> or from --config. A flag beats the environment,
    which beats the file.
    """
    from dkde_node._daemon.journal import log_to_stderr
    from dkde_node._daemon.serving import serve as run
    from dkde_node._daemon.settings import Settings
    from dkde_node._protocol.settings import ProtocolSettings

    for seconds in ("cycle", "round_interval", "sync_interval", "metrics_windows"):
        options[f"{seconds}_s"] = options.pop(seconds)
    for source in ("statsd", "otlp"):
        window_s, history_s = options.pop(f"{source}_window"), options.pop(f"{source}_history")
        given = click.get_current_context().get_parameter_source(f"{source}_window")
        if history_s and given is ParameterSource.DEFAULT:
            window_s = min(window_s, history_s)
        options |= {f"{source}_window_s": window_s, f"{source}_history_s": history_s}
    for optional in ("name", "otlp_tags"):
        if options[optional] is None:
            del options[optional]
    if options["advertise"] == _NONE:
        options |= {"advertise": None, "dials_out": True}
    try:
        settings = Settings(
            protocol=ProtocolSettings(
                **{
                    field.name: options.pop(field.name)
                    for field in fields(ProtocolSettings)
                    if field.name in options
                }
            ),
            definitions=options.pop("config"),
            seeds=options.pop("seed"),
            allowed_hosts=options.pop("allowed_host"),
            **options,
        )
    except InputError as error:
        raise click.UsageError(str(error)) from None
    log_to_stderr(log_level)
    try:
        run(settings)
    except (UnusableCredentialError, UnusableStorageError) as error:
        raise _LastingFault(str(error)) from None
