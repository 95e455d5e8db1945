"""`dkde demo`: start a cluster on this machine, and watch it converge."""

import os
import signal
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import click

from dkde_node import _limits as limits
from dkde_node._cli import parsing
from dkde_node._cli.printing import counted, print_json, remark
from dkde_node._cli.reading import reading_options
from dkde_node._sources.tables.options import ReadOptions

_EPILOG = """\b
Examples:
  dkde demo
  dkde demo --incident
  dkde demo air.csv --by station --columns PM2.5,O3
  dkde demo latency.csv --columns rtt_ms --nodes 8 --exit --json"""


@click.command(epilog=_EPILOG)
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--incident",
    is_flag=True,
    help="Instead, play a fleet in which one host goes bad and dies, and find it.",
)
@click.option("--by", metavar="COLUMN", help="One node for each value of this column of FILE.")
@click.option(
    "--nodes",
    type=click.IntRange(1, limits.MAX_DEMO_NODES),
    metavar="N",
    help="How many nodes.  [default: 6, or one for each value of --by]",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    default=0,
    metavar="PORT",
    help="The first node's port, such as 7420.  [default: a free one, like the others']",
)
@click.option(
    "--bandwidth",
    default="auto",
    metavar="RULE|H,H",
    callback=parsing.bandwidth,
    help="auto, adaptive, scott, silverman, or one standard deviation per column.",
)
@click.option(
    "--cycle",
    type=click.FloatRange(limits.MIN_CYCLE_S, 10),
    metavar="SECONDS",
    help="The time between a node's exchanges.  [default: 0.25, or longer for many nodes]",
)
@click.option("--exit", "then_exit", is_flag=True, help="Stop once the nodes have converged.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@reading_options
def demo(file: Path | None, by: str | None, reading: ReadOptions, **given: Any) -> None:
    """Start real nodes on this machine, and watch them converge.

    Each node holds a part of FILE, or generated data. KL is the divergence of a node's density
    from the kernel density estimate of all the rows. The nodes stay up until Ctrl-C.
    """
    from dkde_node._cli.running import demo_display as display
    from dkde_node._client.client import Client
    from dkde_node._demo import sites
    from dkde_node._demo.processes import affordable_cycle_s, local_cluster
    from dkde_node._demo.watching import Watched, feed, watch
    from dkde_node._simulator.reference import Reference

    # The user's own node settings must not reach these nodes, least of all a data directory.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("DKDE_")}
    if given["incident"]:
        if file or by or given["nodes"] or given["bandwidth"] != "auto" or reading != ReadOptions():
            raise click.UsageError("--incident takes only --port, --cycle, --exit and --json")
        _play_incident(environment, given)
        return
    if file is None and (by or reading != ReadOptions()):
        raise click.UsageError("--by, --columns and the other reading options need a FILE")
    count = given["nodes"]
    data = sites.generated(count) if file is None else sites.from_file(file, reading, by, count)
    definition = data.definition(given["bandwidth"])
    reference = Reference(data.pooled, definition.bandwidth)
    cycle_s = given["cycle"] or affordable_cycle_s(len(data.rows))
    for note in data.notes:
        remark(note)
    remark(
        f"Starting {counted(len(data.rows), 'node')} that share "
        f"{counted(len(reference.rows), 'row')} of {', '.join(definition.names)}."
    )

    _stop_as_on_ctrl_c()
    with ExitStack() as running:
        cluster = running.enter_context(
            local_cluster(len(data.rows), cycle_s, given["port"], environment)
        )
        nodes = [
            Watched(name, running.enter_context(Client(url)), rows)
            for (name, rows), url in zip(data.rows.items(), cluster.urls, strict=True)
        ]
        for node in nodes:
            feed(node, definition, reference)
        display.follow(nodes, watch(nodes, reference, cycle_s))
        with suppress(KeyboardInterrupt):
            if given["as_json"]:
                print_json(display.document(nodes, cluster.name, reference))
            else:
                display.print_result(nodes)
                display.print_suggestions(nodes, definition.names[0], cluster.name)
            if given["then_exit"]:
                remark("Stopping the nodes. Without --exit they stay up.")
            else:
                remark("Press Ctrl-C to stop the nodes.")
                cluster.wait()


def _play_incident(environment: dict[str, str], given: dict[str, Any]) -> None:
    from dkde_node._cli.running.demo_incident import play
    from dkde_node._demo.fleet import CALLS_PER_S
    from dkde_node._demo.processes import affordable_cycle_s

    _stop_as_on_ctrl_c()
    cycle_s = given["cycle"] or affordable_cycle_s(len(CALLS_PER_S))
    play(
        cycle_s, given["port"], environment, as_json=given["as_json"], then_exit=given["then_exit"]
    )


def _stop_as_on_ctrl_c() -> None:
    for stop in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(stop, signal.default_int_handler)
