"""`dkde export`: a stream's model, for use elsewhere."""

import json
from itertools import combinations_with_replacement
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dkde_node._cli.caveats import origin
from dkde_node._cli.connecting import stream_argument
from dkde_node._cli.printing import Cell, counted, csv_text, remark
from dkde_node._cli.querying.asking import Asker, query_options
from dkde_node._errors import InputError

if TYPE_CHECKING:
    from dkde_node._api.shapes.queries import MixtureAnswer

_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command(
    epilog="""\b
Examples:
  dkde export air --kernels 8 --format csv
  dkde export air --kernels 8 -o model.json
  dkde export air --snapshot air.json && dkde quantiles --from air.json"""
)
@stream_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(["json", "csv"]),
    help="In CSV a row is a kernel, with the bandwidth added.  [default: json, or as -o ends]",
)
@click.option("-o", "--output", type=_OUTPUT, help="Write the kernels here, not to stdout.")
@click.option(
    "--snapshot",
    type=_OUTPUT,
    help="Instead, write all that answers queries offline, with --from or in Python.",
)
@query_options
def export(asker: Asker, form: str | None, output: Path | None, snapshot: Path | None) -> None:
    """Write a stream's kernels, a small model of it, or a snapshot."""
    import msgspec

    from dkde_node._client.snapshot import Snapshot

    if snapshot:
        if form or output or asker.parameters.keys() - {"scope", "where", "last", "ago"}:
            raise click.UsageError("a snapshot takes only --scope, --where, --last and --ago")
        saved = asker.ask("snapshot")
        Snapshot(saved).save(snapshot)
        remark(f"Wrote {snapshot}: {origin(saved)}.")
        return
    model = asker.ask("mixture")
    if model.sparse:
        remark(
            f"{counted(model.sparse.kernels, 'kernel')}, at a Hellinger distance of "
            f"{model.sparse.distance:.3f} from the full estimate."
        )
    for column in model.columns:
        if column.scale == "log":
            remark(f"Note: the kernels hold natural logarithms of {column.name!r}.")
        if (column.lower, column.upper, column.period) != (None, None, None):
            remark(f"Note: the kernels spill over the edges of {column.name!r}; fold them back.")
    if form == "csv" or (form is None and output and output.suffix.lower() == ".csv"):
        text = csv_text(_table(model))
    else:
        text = json.dumps(msgspec.to_builtins(model)) + "\n"
    if output is None:
        click.echo(text, nl=False)
        return
    try:
        output.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{output} cannot be written: {error.strerror}") from None
    remark(f"Wrote {output}: {origin(model)}.")


def _table(model: "MixtureAnswer") -> list[list[Cell]]:
    names = [column.name for column in model.columns]
    pairs = list(combinations_with_replacement(range(len(names)), 2))
    covariances = [f"cov({names[i]};{names[j]})" for i, j in pairs]
    rows: list[list[Cell]] = [["weight", *(f"mean({name})" for name in names), *covariances]]
    for weight, mean, own in zip(model.weights, model.means, model.covariances, strict=True):
        rows.append([weight, *mean, *(own[i][j] + model.bandwidth[i][j] for i, j in pairs)])
    return rows
