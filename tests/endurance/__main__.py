"""`./dev endure kills|disks|soak`: the trials that take too long for every change."""

from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from tests.endurance.disk_faults import strike
from tests.endurance.kills import survive_kills
from tests.endurance.soak import MEASURES, STEADY, Soak
from tests.support.nodes import Cluster


@contextmanager
def _cluster():
    with TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        yield cluster


@click.group()
def main():
    """Long trials on real processes. Each exits with 1 if it fails."""


@main.command()
@click.option("--count", type=click.IntRange(1), default=200, show_default=True)
@click.option("--random-seed", default=0)
def kills(count, random_seed):
    """Kill a node during ingest, and check that every acknowledged row counts once."""
    with _cluster() as cluster:
        sent = survive_kills(cluster, count, random_seed)
    click.echo(
        f"{count} kills interrupted {sent.interrupted:,} batches; "
        f"all {sent.rows:,} acknowledged rows are held exactly once"
    )


@main.command()
@click.option("--count", type=click.IntRange(1), default=200, show_default=True)
@click.option("--first-seed", default=0)
def disks(count, first_seed):
    """Harm a data directory, and check that nothing is lost without a word. Needs root."""
    with _cluster() as cluster:
        outcomes = strike(cluster, range(first_seed, first_seed + count))
    for (kind, outcome), times in sorted(outcomes.items()):
        click.echo(f"{kind}: {times} times {outcome}")


@main.command()
@click.option("--minutes", type=click.FloatRange(5), default=30, show_default=True)
def soak(minutes):
    """Run busy nodes and gateways, and compare the last third of the time with the middle one."""
    readings = []
    with _cluster() as cluster:
        trial = Soak(cluster, history_s=12 * minutes)  # so that it is full early on
        for reading in trial.run(60 * minutes):
            readings.append(reading)
            click.echo(f"{', '.join(MEASURES)}: {reading.mean(axis=0).round(1)}", err=True)
        trial.assert_agrees()
    click.echo(f"{trial.rows:,} rows, {trial.queries:,} queries, {trial.restarts} restarts")
    click.echo(f"every node counts the ledger's {trial.ledger_rows:,} rows once")
    _, middle, last = (third.mean(axis=0) for third in np.array_split(np.array(readings), 3))
    growth = (last / middle - 1).max(axis=0)
    for at, name in enumerate(MEASURES):
        click.echo(
            f"{name}: {middle[:STEADY, at].mean():.1f}, then {last[:STEADY, at].mean():.1f}; "
            f"gateways {middle[STEADY:, at].mean():.1f}, then {last[STEADY:, at].mean():.1f}; "
            f"at worst {growth[at]:+.1%}"
        )
    raise SystemExit(bool((growth > list(MEASURES.values())).any()))


if __name__ == "__main__":
    main()
