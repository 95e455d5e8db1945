"""`dkde status`, `peers`, `join` and `leave`: a node and its place in the cluster."""

from typing import TYPE_CHECKING

import click

from dkde_node._cli.connecting import Target, node_options
from dkde_node._cli.printing import (
    counted,
    duration,
    moment,
    plain,
    print_json,
    print_table,
    remark,
)

if TYPE_CHECKING:
    from dkde_node._api.shapes.gateways import Calls


@click.command(
    epilog="""\b
Examples:
  dkde status
  dkde status --node node2:7420 --api-token-file api.token --json"""
)
@node_options
def status(target: Target) -> None:
    """Show a node's state, and its warnings."""
    node = target.client.node()
    if target.as_json:
        print_json(node)
        return
    pace = f"{node.round}, one every {duration(node.progress.period_s)}"
    estimate = "none yet"
    if last := node.estimate:
        estimate = f"{counted(last.nodes, 'node')}, {duration(last.age_s)} old, "
        estimate += "converged" if last.converged else "not converged"
    print_table(
        [
            ("node", f"{node.id} at {node.address}, up {duration(node.uptime_s)}"),
            *([("name", node.name)] if node.name else []),
            ("cluster", node.cluster),
            ("version", f"{node.version}, {node.backend} backend"),
            ("data", "kept on disk" if node.durable else "in memory only"),
            ("kernels", f"L = {node.message_kernels}, M = {node.stored_kernels}"),
            *(_calls(node.calls) if node.calls else [("round", pace)]),
            ("estimate", estimate),
            *([] if node.calls else [("peers", len(target.client.peers()))]),
            *([("gateways", node.gateways)] if node.gateways else []),
            ("streams", len(target.client.streams())),
            *([("warning", text) for text in node.warnings] or [("warnings", "none")]),
        ]
    )


def _calls(calls: "Calls") -> list[tuple[str, str]]:
    last = "none yet" if calls.called_at is None else moment(calls.called_at)
    return [
        ("calls", f"every {duration(calls.interval_s)}, the next in {duration(calls.next_in_s)}"),
        ("last call", last),
        ("waiting", counted(round(calls.waiting_rows), "row")),
    ]


@click.command(
    epilog="""\b
Example:
  dkde peers --node node2:7420"""
)
@node_options
def peers(target: Target) -> None:
    """List the peers that a node knows.

    In a large cluster they are a changing sample of the nodes; `dkde status` counts them all.
    """
    known = target.client.peers()
    if target.as_json:
        print_json({"peers": known})
    elif known:
        rows = [(peer.id, peer.address, f"{duration(peer.age)} ago") for peer in known]
        print_table([("id", "address", "heard from"), *rows])
    elif target.client.node().calls:
        remark("This node is a gateway, and has no peers. `dkde status` shows its calls.")
    else:
        remark("This node knows no peers. `dkde join HOST:PORT` gives it one.")


@click.command(
    epilog="""\b
Example:
  dkde join 10.0.0.5:7420"""
)
@click.argument("address")
@node_options
def join(target: Target, address: str) -> None:
    """Make a node join the cluster of the node at ADDRESS."""
    outcome = target.client.join(address)
    if target.as_json:
        print_json(outcome)
    elif outcome.joined:
        click.echo(plain(f"Joined the cluster at {outcome.address}."))
    if not outcome.joined:
        raise click.ClickException(plain(outcome.detail))


@click.command(
    epilog="""\b
Example:
  dkde leave --node node2:7420"""
)
@node_options
def leave(target: Target) -> None:
    """Make a node leave its cluster and exit."""
    outcome = target.client.leave()
    if target.as_json:
        print_json(outcome)
    else:
        click.echo(f"The node at {target.client.url} is leaving.")
