"""`dkde sync` and `dkde gateways`."""

import click

from dkde_node._cli.connecting import Target, node_options
from dkde_node._cli.printing import counted, duration, plain, print_json, print_table, remark


@click.command(
    epilog="""\b
Example:
  dkde sync && poweroff"""
)
@node_options
def sync(target: Target) -> None:
    """Make a gateway call its seed now.

    It delivers the rows that wait, and takes the cluster's estimate. The command fails if no seed
    took the rows, which the gateway then keeps.
    """
    outcome = target.client.sync()
    if target.as_json:
        print_json(outcome)
        return
    size_kb = (outcome.sent_bytes + outcome.received_bytes) / 1000
    rows = counted(round(outcome.delivered), "row")
    click.echo(plain(f"Delivered {rows} to {outcome.hub}, in a call of {size_kb:,.1f} kB."))


@click.command(
    epilog="""\b
Examples:
  dkde gateways --node hub:7420
  dkde gateways --retire pump-7"""
)
@click.option(
    "--retire",
    metavar="NAME|ID",
    help="Stop expecting this gateway. Its rows stay, and another call lists it again.",
)
@node_options
def gateways(target: Target, retire: str | None) -> None:
    """List the cluster's gateways, and when each last called."""
    if retire is not None:
        target.client.retire(retire)
    listed = target.client.gateways()
    if target.as_json:
        print_json({"gateways": listed})
    elif listed:
        rows = [
            (
                one.name,
                one.id,
                f"{duration(one.age_s)} ago",
                duration(one.interval_s),
                "overdue" if one.overdue else "on time",
            )
            for one in listed
        ]
        print_table([("name", "id", "last call", "calls every", "state"), *rows])
    else:
        remark("This node knows of no gateway. `dkde serve --sync-interval SECONDS` starts one.")
