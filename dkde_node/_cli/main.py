"""The `dkde` command. Each subcommand is imported only when it is asked for."""

import os
import signal
from importlib import import_module
from typing import Any, cast

import click

from dkde_node._cli.environment import stray_variables
from dkde_node._errors import DkdeError
from dkde_node._version import VERSION

# By section of the help: each command, and the module of `_cli` that holds a function of its name.
_COMMANDS = {
    "Run nodes": {
        "demo": "running.demo",
        "serve": "running.serve",
        "keygen": "running.keygen",
    },
    "Operate a cluster": {
        "status": "operating.membership",
        "peers": "operating.membership",
        "audit": "operating.audit",
        "join": "operating.membership",
        "leave": "operating.membership",
        "gateways": "operating.gateways",
        "sync": "operating.gateways",
    },
    "Give it data": {
        "push": "operating.push",
        "streams": "operating.streams",
        "define": "operating.streams",
        "delete": "operating.streams",
        "baseline": "operating.streams",
    },
    "Ask any node": {
        "summary": "querying.describing",
        "quantiles": "querying.describing",
        "cdf": "querying.describing",
        "pdf": "querying.evaluating",
        "score": "querying.evaluating",
        "classify": "querying.evaluating",
        "drift": "querying.describing",
        "odd-nodes": "querying.odd_nodes",
        "plot": "querying.plot",
        "draw": "querying.draw",
        "export": "querying.export",
    },
    "Try before you deploy": {
        "simulate": "experimenting.simulate",
        "reproduce": "experimenting.reproduce",
    },
}
_MODULES = {name: module for section in _COMMANDS.values() for name, module in section.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _MODULES else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] == "serve":
            # Before the slow imports. The node has read no file yet, so it misses nothing.
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(n.ljust(9), _load(n).get_short_help_str(66)) for n in names])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DkdeError as error:
            raise click.ClickException(str(error)) from None


def _load(name: str) -> click.Command:
    # The matrices are tiny: a pool of BLAS threads would only cost memory and spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    module = import_module(f"dkde_node._cli.{_MODULES[name]}")
    return cast(click.Command, getattr(module, name.replace("-", "_")))


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""\b
Examples:
  dkde demo                                 watch a local cluster converge
  dkde demo --incident                      find the bad host of a fleet
  dkde serve --seed 127.0.0.1:7421          run a node, and join a cluster
  dkde push latency.csv --columns rtt_ms    give a node some data
  dkde quantiles -q 0.5,0.99                ask any node about all of it""",
)
@click.version_option(VERSION, prog_name="dkde")
@click.pass_context
def main(context: click.Context) -> None:
    """Know the distribution of data that is spread over many machines, with no coordinator."""
    # `status` has the variables that all client commands share.
    readers = ("serve", "status", context.invoked_subcommand)
    for warning in stray_variables(_load(name) for name in readers if name):
        click.echo(f"Warning: {warning}", err=True)
