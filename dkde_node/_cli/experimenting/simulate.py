"""`dkde simulate`: try a cluster's settings, links and faults on a virtual clock."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from dkde_node import _limits as limits
from dkde_node._cli.figures import blank_figure, figure_option, save_figure
from dkde_node._cli.reading import reading_options
from dkde_node._errors import InputError
from dkde_node._sources.tables.options import ReadOptions

if TYPE_CHECKING:
    from dkde_node._simulator.data import Dataset
    from dkde_node._simulator.scenario import Scenario

_Command = TypeVar("_Command", bound=Callable[..., Any])

_NODES = 100
_EPILOG = f"""\b
Examples:
  dkde simulate --nodes 200 --cycles 12 --random-seed 1
  dkde simulate air.csv --columns PM2.5,O3 --by station -L 32 -M 64
  dkde simulate --nodes 64 --topology grid --cycles 100 --plot grid.png
  dkde simulate --mixing both --nodes 32 --rows-per-node 500
  dkde simulate --loss 0.2 --delay 0.04 --jitter 0.05 --crash 0.02 --json

Limits: {limits.MAX_SIMULATED_NODES:,} nodes, {limits.MAX_SIMULATED_CYCLES:,} cycles,
{limits.MAX_SIMULATED_ROWS:,} rows and {limits.MAX_SIMULATED_BYTES >> 30} GiB of state. One cycle of
one node takes a few milliseconds.
"""


def _number(
    *names: str, default: float, metavar: str = "N", text: str
) -> Callable[[_Command], _Command]:
    return click.option(*names, default=default, metavar=metavar, show_default=True, help=text)


def _share(name: str, text: str) -> Callable[[_Command], _Command]:
    return click.option(name, default=0.0, metavar="SHARE", help=text)


def _choice(name: str, *choices: str, text: str) -> Callable[[_Command], _Command]:
    kind = click.Choice(choices)
    return click.option(name, type=kind, default=choices[0], show_default=True, help=text)


def _bandwidth(_context: click.Context, _option: click.Parameter, text: str) -> str | float:
    try:
        return text if text in ("auto", "scott", "silverman") else float(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not auto, scott, silverman or a number") from None


@click.command(epilog=_EPILOG)
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--nodes", type=int, metavar="N", help=f"How many nodes.  [default: {_NODES}]")
@_number("--cycles", default=20, text="How many cycles to run.")
@click.option(
    "--random-seed",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="The same seed gives the same run.",
)
@click.option(
    "--rows-per-node",
    type=click.IntRange(1),
    metavar="N",
    help="Without FILE: rows on each node.  [default: 1]",
)
@click.option(
    "--dimensions",
    type=click.IntRange(1, limits.MAX_COLUMNS),
    metavar="N",
    help="Without FILE: columns of the generated rows.  [default: 1]",
)
@click.option(
    "--split",
    type=click.Choice(["random", "blocks", "sorted"]),
    help="Deal the rows shuffled, in their own order, or sorted by the first column, so that no "
    "two nodes look alike.  [default: random]",
)
@click.option("--by", metavar="COLUMN", help="One node for each value of this column of FILE.")
@click.option(
    "-L",
    "--message-kernels",
    type=int,
    metavar="N",
    help="Most kernels of a mixture in a message.  [default: as many as `dkde serve` would send]",
)
@_number("-M", "--stored-kernels", default=256, text="Most kernels of a mixture on a node.")
@_choice("--merge-cost", "balanced", "closest", text="Which two kernels merge first.")
@_choice(
    "--mixing",
    "gossip",
    "gather",
    "auto",
    "both",
    text="How the round mixes; both compares the two.",
)
@_number("--cycle", default=0.25, metavar="SECONDS", text="The time between a node's exchanges.")
@_number("--view-size", default=30, text="How many peers a node knows under peer sampling.")
@_choice(
    "--topology", "sampling", "ring", "grid", "geometric", text="Peer sampling, or fixed links."
)
@click.option(
    "--radius",
    type=float,
    metavar="R",
    help="The reach of a geometric link, in a square of side 1.  [default: enough to connect]",
)
@_number("--delay", default=0.001, metavar="SECONDS", text="How long a message takes, one way.")
@_number("--jitter", default=0.0, metavar="SECONDS", text="Most extra delay; reorders messages.")
@_share("--loss", "Of requests, and of replies, that are lost; 0.05 is 5%.")
@_share("--duplication", "Of requests that arrive twice.")
@_share("--one-way", "Of nodes whose links only lead out: they receive nothing.")
@_share("--firewalled", "Of nodes that can call but cannot be called.")
@click.option(
    "--partition",
    type=(int, int),
    metavar="FIRST LAST",
    help="Cut the cluster in two from the first of these cycles to the last.",
)
@_share("--crash", "Of live nodes that crash for good before each cycle.")
@_share("--leave", "Of live nodes that leave gracefully before each cycle.")
@_share("--churn", "Of live nodes that crash and restart before each cycle.")
@click.option(
    "--bandwidth",
    default="auto",
    show_default=True,
    metavar="RULE",
    callback=_bandwidth,
    help="What KL is measured at: auto, scott, silverman or a standard deviation.",
)
@_number("--measured-nodes", default=1000, text="Measure KL on a sample of at most this many.")
@figure_option("--plot", text="Also draw the run, as PNG, SVG or PDF.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@reading_options
def simulate(reading: ReadOptions, plot: Path | None, as_json: bool, **given: Any) -> None:
    """Simulate a cluster, to choose L, M and the round's length.

    Runs one round of the daemon's own protocol on the rows of FILE, or on five overlapping
    Gaussians. After each cycle it reports the bytes sent, and the KL divergence from the kernel
    density estimate of the pooled rows to each node's running estimate.
    """
    from rich.console import Console
    from rich.progress import track

    from dkde_node._simulator import printing
    from dkde_node._simulator.drawing import draw_runs
    from dkde_node._simulator.simulation import Outcome, Simulation

    _check_source(reading, given)
    figure = blank_figure() if plot else None
    try:
        scenario = _scenario(_NODES if given["nodes"] is None else given["nodes"], given)
        shards = None if given["file"] else _generated(scenario, given)
    except InputError as error:
        raise click.UsageError(str(error)) from None
    if shards is None:
        shards = _from_file(scenario, reading, given)
    console, runs = Console(stderr=True), []
    for mixing in ("gossip", "gather") if given["mixing"] == "both" else (given["mixing"],):
        try:
            scenario = _scenario(len(shards), given | {"mixing": mixing})
            simulation = Simulation(scenario, shards)
        except InputError as error:
            raise click.UsageError(str(error)) from None
        steps = track(
            range(scenario.cycles),
            "Simulating",
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        cycles = [simulation.measured_step() for _ in steps]
        runs.append((scenario, Outcome(cycles, simulation.reference)))
    click.echo((printing.as_json if as_json else printing.as_table)(runs))
    if figure and plot:
        draw_runs(figure, {printing.heading(*run): run[1].cycles for run in runs})
        save_figure(figure, plot)


def _check_source(reading: ReadOptions, given: dict[str, Any]) -> None:
    if given["file"] and (given["rows_per_node"] or given["dimensions"]):
        raise click.UsageError("--rows-per-node and --dimensions apply only without a FILE")
    if not given["file"] and (given["by"] or reading != ReadOptions()):
        raise click.UsageError(
            "--by, --columns and the other reading options need a FILE; "
            "generated data takes --dimensions"
        )
    if given["by"] and (given["nodes"] is not None or given["split"]):
        raise click.UsageError("--by sets the nodes and their rows; leave out --nodes and --split")


def _scenario(nodes: int, given: dict[str, Any]) -> "Scenario":
    from dkde_node._protocol.settings import ProtocolSettings
    from dkde_node._simulator.links import Conditions
    from dkde_node._simulator.scenario import Faults, Scenario

    def named(*names: str) -> dict[str, Any]:
        return {name: given[name] for name in names}

    return Scenario(
        nodes,
        protocol=ProtocolSettings(
            cycle_s=given["cycle"],
            **named("message_kernels", "stored_kernels", "merge_cost", "view_size"),
        ),
        conditions=Conditions(
            given["delay"], given["jitter"], given["loss"], given["loss"], given["duplication"]
        ),
        faults=Faults(**named("crash", "leave", "churn", "one_way", "firewalled", "partition")),
        mixing="gather" if given["mixing"] == "both" else given["mixing"],
        **named("cycles", "random_seed", "topology", "radius", "bandwidth", "measured_nodes"),
    )


def _generated(scenario: "Scenario", given: dict[str, Any]) -> "list[Dataset]":
    from dkde_node._simulator.generated import five_gaussians

    count, columns = scenario.nodes * (given["rows_per_node"] or 1), given["dimensions"] or 1
    scenario.check_size(count, columns, labels=0)
    rows = five_gaussians(count, columns, scenario.random_seed)
    return rows.dealt(scenario.nodes, given["split"] or "random", scenario.random_seed)


def _from_file(
    scenario: "Scenario", reading: ReadOptions, given: dict[str, Any]
) -> "list[Dataset]":
    from dkde_node._simulator.files import read_rows

    rows, _, owners, notes = read_rows(given["file"], reading, given["by"])
    if owners is None and len(rows) < scenario.nodes:
        notes.append("there are more nodes than rows, so some take part with none")
    for note in notes:
        click.echo(note, err=True)
    if owners is None:
        return rows.dealt(scenario.nodes, given["split"] or "random", scenario.random_seed)
    if len(shards := list(rows.grouped(owners).values())) < 2:
        raise InputError(f"--by {given['by']} has one value, and a cluster needs two nodes or more")
    return shards
