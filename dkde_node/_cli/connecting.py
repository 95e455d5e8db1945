"""The options of every command that talks to a node, handed to it as one `Target`."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dkde_node._cli.printing import plain
from dkde_node._errors import AccessError, DkdeError, InputError

if TYPE_CHECKING:
    from dkde_node._client.client import Client

Command = Callable[..., None]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

_RETRY_S = 2.0
_LONG_RETRY_S = 60.0


@dataclass(frozen=True)
class Target:
    client: "Client"
    # For long work on a node that has answered once, and is then likelier restarting than gone.
    patient: "Client"
    stream: str
    as_json: bool
    retry_s: float | None = None  # if the user gave it


_OPTIONS = (
    click.option(
        "--node",
        metavar="URL",
        envvar="DKDE_NODE",
        default="http://127.0.0.1:7420",
        show_default=True,
        help="The node to ask; HOST:PORT will do.",
    ),
    click.option(
        "--stream", metavar="NAME", envvar="DKDE_STREAM", default="default", help="The stream."
    ),
    click.option(
        "--api-token-file", type=FILE, envvar="DKDE_API_TOKEN_FILE", help="Holds the node's token."
    ),
    click.option(
        "--tls-ca", type=FILE, envvar="DKDE_TLS_CA", help="The authority behind its certificate."
    ),
    click.option(
        "--retry",
        metavar="SECONDS",
        type=click.FloatRange(0),
        envvar="DKDE_RETRY",
        help=f"How long to keep trying a node that is down or busy.  [default: {_RETRY_S:g}; once "
        f"rows are flowing, {_LONG_RETRY_S:g} for a file and for ever for a pipe]",
    ),
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
)


def with_options(command: Command, options: tuple[Callable[[Command], Command], ...]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def node_options(command: Command) -> Command:
    """Add the options to a command, which takes them as its argument `target`."""

    @functools.wraps(command)
    def with_target(
        node: str,
        stream: str,
        api_token_file: Path | None,
        tls_ca: Path | None,
        retry: float | None,
        as_json: bool,
        **given: Any,
    ) -> None:
        from dkde_node._client.client import Client
        from dkde_node._daemon.secret_file import SecretFile
        from dkde_node._model.names import check_stream_name

        try:
            file = api_token_file and SecretFile(api_token_file, "--api-token-file")
            token = file.secrets[0].decode() if file else None
            client, patient = (
                Client(node, token, tls_ca=tls_ca, retry_s=usual if retry is None else retry)
                for usual in (_RETRY_S, _LONG_RETRY_S)
            )
            stream = check_stream_name(given.pop("stream_argument", None) or stream)
        except InputError as error:
            raise click.UsageError(plain(str(error))) from None
        try:
            with client, patient:
                command(target=Target(client, patient, stream, as_json, retry), **given)
        except DkdeError as error:
            hint = " (--api-token-file)" if isinstance(error, AccessError) and not token else ""
            raise click.ClickException(plain(f"{error}{hint}")) from None

    return with_options(with_target, _OPTIONS)


stream_argument = click.argument("stream_argument", metavar="[STREAM]", required=False)
