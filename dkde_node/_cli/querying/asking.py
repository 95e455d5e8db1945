"""The options of every query, handed to its command as one `Asker`."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dkde_node import _limits as limits
from dkde_node._cli import parsing
from dkde_node._cli.caveats import Caveats
from dkde_node._cli.connecting import FILE, Command, Target, node_options, with_options
from dkde_node._cli.printing import counted, period, remark

if TYPE_CHECKING:
    from dkde_node._client.stream import Stream
    from dkde_node._model.definition import Column

_PARAMETERS = ("scope", "bandwidth", "kernels", "given", "label", "where", "last", "ago")
_ROW_OPTIONS = (
    click.option(
        "--where",
        metavar="TAG=VALUE",
        multiple=True,
        callback=parsing.tag_values,
        help="Only the rows with this tag. Repeat it for other tags, or for any of several values.",
    ),
    click.option(
        "--last",
        metavar="TIME",
        callback=parsing.length,
        help="The span of history, such as 90s, 15m, 2h or 7d.  [default: the stream's window]",
    ),
    click.option(
        "--ago", metavar="TIME", callback=parsing.seconds, help="How long ago that span ended."
    ),
    click.option("--label", metavar="CLASS", help="Answer for this class alone."),
)
_OPTIONS = (
    *_ROW_OPTIONS,
    click.option(
        "--scope",
        type=click.Choice(["cluster", "live", "local", "baseline"]),
        help="The estimate, the running round, this node's own data, or its baseline.",
    ),
    click.option(
        "--given",
        metavar="COLUMN=X",
        multiple=True,
        callback=parsing.assignments,
        help="Condition on this value of a column. Repeatable.",
    ),
    click.option(
        "--bandwidth",
        metavar="RULE",
        callback=parsing.bandwidth,
        help="auto, adaptive, scott, silverman, or a standard deviation for each column.",
    ),
    click.option(
        "--kernels",
        metavar="N",
        type=click.IntRange(1, limits.MAX_SPARSE_KERNELS),
        help="Answer from a sparse model of at most this many kernels.",
    ),
    click.option(
        "--from",
        "saved",
        type=FILE,
        help="Answer from a file that `dkde export --snapshot` wrote, with no node.",
    ),
)


class Asker:
    def __init__(self, target: Target, saved: Path | None, parameters: dict[str, Any]) -> None:
        from dkde_node._client.snapshot import Snapshot

        self.as_json = target.as_json
        self.retry_s = target.retry_s
        self.parameters = parameters
        self.source: Snapshot | Stream
        self.source = Snapshot.load(saved) if saved else target.client.stream(target.stream)
        self._target = None if saved else target
        self._caveats = Caveats(None if saved else target.client)
        self._owes_span = bool(parameters.keys() & {"last", "ago"})
        self._owes_support = "given" in parameters and not self.as_json

    def ask(self, route: str, **fields: Any) -> Any:
        answer = self.source.query(route, **fields, **self.parameters)
        self._caveats.tell(answer)
        if self._owes_span and answer.start is not None:  # it may be shorter or longer than asked
            remark(f"From {period(answer.start, answer.end)}.")
            self._owes_span = False
        if self._owes_support and answer.support is not None:
            remark(f"About {counted(round(answer.support), 'row')} near the given values.")
            self._owes_support = False
        return answer

    def columns(self) -> tuple["Column", ...]:
        """Those that a point has: all but the given ones."""
        scope, given = self.parameters.get("scope"), self.parameters.get("given", ())
        columns = self.source.query("summary", scope=scope).columns
        return tuple(column for column in columns if column.name not in given)

    def grow_patient(self) -> None:
        if self._target:
            self.source = self._target.patient.stream(self._target.stream)


def query_options(command: Command) -> Command:
    """Add these and the node's options to a command, which takes them as its argument `asker`."""
    return with_options(_with_asker(command), _OPTIONS)


def row_options(command: Command) -> Command:
    """Likewise, but only those that choose rows."""
    return with_options(_with_asker(command), _ROW_OPTIONS)


def _with_asker(command: Command) -> Command:
    @functools.wraps(command)
    def with_asker(target: Target, saved: Path | None = None, **given: Any) -> None:
        chosen = {name: value for name in _PARAMETERS if (value := given.pop(name, None))}
        command(asker=Asker(target, saved, chosen), **given)

    return node_options(with_asker)
