"""What `dkde demo` shows: each node's fall towards the pooled density, and what to try next."""

import math
import shlex
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from statistics import median
from urllib.parse import urlencode, urlsplit

import click
from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from dkde_node._cli.printing import amount, plain, print_table, remark
from dkde_node._demo.watching import Watched
from dkde_node._simulator.reference import Reference

_BARS = "▁▂▃▄▅▆▇█"  # one for each factor of about 3 in distance, from 1e-4 up
_LOOKS_SHOWN = 16
_CLOSE_KL = 2e-3


def follow(nodes: list[Watched], looks: Iterator[None]) -> None:
    """A terminal gets a table that moves, and a log gets a line for each change."""
    console = Console(stderr=True)
    if not console.is_terminal:
        for news, _same in groupby(filter(None, (_progress(nodes) for _ in looks))):
            remark(news)
        return
    with Live(console=console, transient=True, auto_refresh=False) as live:
        for _ in looks:
            titles, *lines = _rows(nodes)
            table = Table(*titles, box=None, pad_edge=False)
            for line in lines:
                table.add_row(*map(Text, line))
            live.update(table, refresh=True)


def document(nodes: list[Watched], cluster: str, reference: Reference) -> dict[str, object]:
    return {
        "cluster": cluster,
        "rows": len(reference.rows),
        "bandwidth": reference.bandwidth.tolist(),
        "nodes": [
            {
                "name": node.name,
                "url": node.client.url,
                "own_rows": len(node.rows),
                "kl_alone": node.alone,
                "kl_during": node.falling,
                "kl": node.final,
                "nodes": node.estimate.nodes,
                "count": node.estimate.count,
            }
            for node in nodes
            if node.estimate
        ],
    }


def print_result(nodes: list[Watched]) -> None:
    print_table(_rows(nodes))
    served = nodes[0].estimate
    assert served is not None
    worst = max(node.final or 0 for node in nodes)
    click.echo(
        f"\nEvery node now serves {amount(served.count)} rows from {served.nodes} nodes, "
        f"within KL {worst:.1e} of the KDE of the pooled rows."
    )
    if worst > _CLOSE_KL:
        click.echo(
            "What is left is detail finer than the gossiped kernels. A wider --bandwidth smooths "
            "it away."
        )


def print_suggestions(nodes: list[Watched], column: str, cluster: str) -> None:
    url = nodes[-1].client.url
    query = urlencode({"column": column, "q": "0.5,0.99"}, safe=",")
    command = command_as_typed()
    seed = urlsplit(url).netloc
    suggestions = {
        "dashboard": f"{url}/",
        "query": f"curl '{url}/v1/streams/default/quantiles?{query}'",
        "plot": f"{command} plot --node {url} --column {shlex.quote(column)}",
        "add a node": f"{command} serve --listen 127.0.0.1:0 --cluster {cluster} --seed {seed}",
    }
    click.echo("\nAsk any node, from another terminal:")
    for title, text in suggestions.items():
        click.echo(plain(f"  {title:<11} {text}"))


def command_as_typed() -> str:
    """The command's path, since another terminal may not have this environment on its PATH."""
    if sys.argv[0].endswith("__main__.py"):
        return "dkde"
    path = Path(sys.argv[0]).absolute()
    return shlex.quote(str(path.relative_to(Path.cwd()) if Path.cwd() in path.parents else path))


def _progress(nodes: list[Watched]) -> str | None:
    now = [node.falling[-1] for node in nodes if node.falling]
    if not now or any(node.estimate for node in nodes):
        return None
    return f"running round: median KL {median(now):.1e}, worst {max(now):.1e}"


def _rows(nodes: list[Watched]) -> list[list[str]]:
    rows = [["node", "url", "own rows", "KL alone", "during gossip", "KL now"]]
    for node in nodes:
        now = node.final if node.estimate else next(reversed(node.falling), node.alone)
        fall = [node.alone, *node.falling] if node.alone is not None else node.falling
        bars = "".join(map(_bar, fall[:_LOOKS_SHOWN]))
        own = f"{len(node.rows):,}"
        rows.append([plain(node.name), node.client.url, own, _kl(node.alone), bars, _kl(now)])
    return rows


def _kl(distance: float | None) -> str:
    return "-" if distance is None else f"{distance:.1e}"


def _bar(distance: float) -> str:
    step = round(2 * math.log10(max(distance, 1e-4) / 1e-4))
    return _BARS[min(step, len(_BARS) - 1)]
