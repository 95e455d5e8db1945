"""`dkde streams`, `define`, `delete` and `baseline`."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from dkde_node import _limits as limits
from dkde_node._cli import parsing
from dkde_node._cli.caveats import Caveats
from dkde_node._cli.connecting import Target, node_options, stream_argument
from dkde_node._cli.printing import amount, counted, duration, print_json, print_table, remark
from dkde_node._errors import InputError
from dkde_node._sources.tables.options import split_columns

if TYPE_CHECKING:
    from dkde_node._api.shapes.operations import StreamInfo
    from dkde_node._model.definition import Column


@click.command(
    epilog="""\b
Example:
  dkde streams --json"""
)
@node_options
def streams(target: Target) -> None:
    """List the streams that a node holds or has heard of."""
    known = target.client.streams()
    if target.as_json:
        print_json({"streams": known})
    elif known:
        _print_streams(known)
    else:
        remark("This node knows no streams. `dkde push FILE` makes one.")


def _per_column(name: str, text: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        name, metavar="COLUMN=X", multiple=True, callback=parsing.assignments, help=text
    )


@click.command(
    epilog="""\b
Examples:
  dkde define latency --columns rtt_ms --log rtt_ms --window 5m
  dkde define latency --tags route,version --history 7d
  dkde define wind --columns speed,heading --lower speed=0 --period heading=360
  dkde define latency --window 1h"""
)
@stream_argument
@click.option("--columns", metavar="A,B", help="The columns' names, 1 to 16.")
@click.option("--log", metavar="COLUMN", multiple=True, help="Put a column on a log scale.")
@_per_column("--lower", "The least value that a column can take.")
@_per_column("--upper", "The greatest value that a column can take.")
@_per_column("--period", "Make a column circular, such as heading=360.")
@click.option(
    "--bandwidth",
    metavar="RULE",
    callback=parsing.bandwidth,
    help="auto, adaptive, scott, silverman, or a standard deviation per column.  [default: auto]",
)
@click.option(
    "--window",
    "window_s",
    metavar="TIME",
    callback=parsing.seconds,
    help="Forget rows after this long, such as 300, 5m, 24h or 7d; 0 keeps them.",
)
@click.option(
    "--history",
    "history_s",
    metavar="TIME",
    callback=parsing.seconds,
    help="Keep the rows this long on every node, by their time, also after their node has gone.",
)
@click.option(
    "--tags",
    metavar="A,B",
    multiple=True,
    callback=parsing.tag_names,
    help="Add these tags, by which queries can pick and group rows.",
)
@click.option(
    "--missing",
    type=click.Choice(["reject", "keep"]),
    help="Reject a row with gaps, or count it in the columns that it has.  [default: reject]",
)
@click.option(
    "--min-kernel-weight",
    metavar="K",
    type=click.FloatRange(0),
    help="No kernel of fewer rows leaves the node. Coarsening, and no privacy guarantee.",
)
@node_options
def define(
    target: Target,
    columns: str | None,
    log: tuple[str, ...],
    lower: dict[str, float],
    upper: dict[str, float],
    period: dict[str, float],
    tags: list[str],
    **settings: Any,
) -> None:
    """Define a stream, or change its definition.

    With --columns this sets the whole definition; without, it changes only what is given. Either
    way the stream keeps its tags and its history. The definition spreads to the other nodes.
    """
    import msgspec

    from dkde_node._model.definition import Column

    for option in ("window", "history"):
        if (settings[f"{option}_s"] or 0) > limits.MAX_WINDOW_S:
            raise click.UsageError(f"--{option} can be at most {duration(limits.MAX_WINDOW_S)}")
    fields: dict[str, Any] = {}
    if columns is None:
        known = next((s for s in target.client.streams() if s.name == target.stream), None)
        if known is None:
            raise click.UsageError(f"stream {target.stream!r} is new, so give its --columns")
        fields = {name: getattr(known, name) for name in settings}
        tags = list(dict.fromkeys([*known.tags, *tags]))
        described = {column.name: msgspec.structs.asdict(column) for column in known.columns}
    kinds: dict[str, Mapping[str, Any]] = {
        "scale": dict.fromkeys(log, "log"),
        "lower": lower,
        "upper": upper,
        "period": period,
    }
    try:
        names = list(described) if columns is None else split_columns(columns)
        if strangers := [name for kind in kinds.values() for name in kind if name not in names]:
            raise InputError(f"{strangers[0]!r} is not among the columns {list(names)}")
        made = [
            Column(
                **({"name": name} if columns else described[name])
                | {field: kind[name] for field, kind in kinds.items() if name in kind}
            )
            for name in names
        ]
    except InputError as error:
        raise click.UsageError(str(error)) from None
    fields |= {name: value for name, value in settings.items() if value is not None}
    given = {name: value for name, value in fields.items() if value}
    defined = target.client.stream(target.stream).define(made, tags=tags, **given)
    if settings["history_s"] == 0 and defined.history_s:
        remark(f"Note: the history stays. `dkde delete {defined.name} --everywhere` ends it.")
    if target.as_json:
        print_json(defined)
    else:
        _print_streams([defined])


@click.command(
    epilog="""\b
Examples:
  dkde delete latency
  dkde delete latency --everywhere"""
)
@stream_argument
@click.option(
    "--everywhere", is_flag=True, help="Delete a stream that has history from every node, with it."
)
@node_options
def delete(target: Target, everywhere: bool) -> None:
    """Drop this node's data and baseline of a stream.

    Other nodes keep theirs, and the shared history. The stream must be named, even if it is
    `default`.
    """
    context = click.get_current_context()
    sources = map(context.get_parameter_source, ("stream", "stream_argument"))
    if ParameterSource.COMMANDLINE not in sources:
        raise click.UsageError("name the stream to delete, as in `dkde delete default`")
    has_history = any(s.history_s for s in target.client.streams() if s.name == target.stream)
    deleted = target.client.stream(target.stream).delete(everywhere=everywhere)
    if has_history and not everywhere and target.client.peers():
        remark(
            "Note: the rows stay in the shared history until every node has deleted the stream. "
            "--everywhere deletes it at once."
        )
    if target.as_json:
        print_json(deleted)
    elif everywhere:
        click.echo(f"Deleted {deleted.name} and its history. Every node follows as it hears of it.")
    else:
        click.echo(f"Dropped this node's {counted(deleted.dropped, 'row')} of {deleted.name}.")


@click.command(
    epilog="""\b
Examples:
  dkde baseline latency
  dkde drift latency --against baseline
  dkde baseline latency --drop"""
)
@stream_argument
@click.option("--drop", is_flag=True, help="Forget the baseline instead.")
@node_options
def baseline(target: Target, drop: bool) -> None:
    """Freeze the current estimate on this node, to compare with later."""
    stream = target.client.stream(target.stream)
    outcome: object
    if drop:
        outcome, text = stream.drop_baseline(), f"Dropped the baseline of {stream.name}."
    else:
        outcome = frozen = stream.freeze_baseline()
        Caveats(target.client).tell(frozen)
        text = f"Froze {counted(frozen.count, 'row')} from {counted(frozen.nodes, 'node')}."
    if target.as_json:
        print_json(outcome)
    else:
        click.echo(text)


def _print_streams(known: Sequence["StreamInfo"]) -> None:
    rows = [
        (
            stream.name,
            amount(stream.count),
            amount(stream.local_count),
            stream.window_s and duration(stream.window_s),
            len(stream.classes) or None,
            ", ".join(map(column_text, stream.columns)),
            stream.history_s and duration(stream.history_s),
            ", ".join(stream.tags) or None,
        )
        for stream in known
    ]
    headings = "stream", "rows", "on this node", "window", "classes", "columns", "history", "tags"
    shown = None if any(stream.history_s or stream.tags for stream in known) else -2
    print_table(row[:shown] for row in (headings, *rows))


def column_text(column: "Column") -> str:
    bounds = {"from": column.lower, "up to": column.upper, "period": column.period}
    kinds = ["log"] if column.scale == "log" else []
    kinds += [f"{word} {value:g}" for word, value in bounds.items() if value is not None]
    return f"{column.name} ({' '.join(kinds)})" if kinds else column.name
