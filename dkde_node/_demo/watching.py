"""Give each node its rows, and follow its distance from the pooled KDE until a round holds all."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from dkde_node._api.shapes.queries import MixtureAnswer
from dkde_node._client.client import Client
from dkde_node._density.kernels.sets import Kernels
from dkde_node._errors import DkdeError, InputError, NoDataError, UnknownStreamError
from dkde_node._model.definition import Definition
from dkde_node._model.provenance import Scope
from dkde_node._simulator.data import Dataset
from dkde_node._simulator.reference import Reference

_COUNT_TOLERANCE = 0.002
_PATIENCE_CYCLES = 400


@dataclass(slots=True)
class Watched:
    """One node. Distances are KL divergences from the KDE of the pooled rows."""

    name: str
    client: Client
    rows: Dataset
    alone: float | None = None  # of its own rows
    falling: list[float] = field(default_factory=list)  # at each look during the running round
    running_round: int | None = None
    estimate: MixtureAnswer | None = None  # once it holds every node's rows
    final: float | None = None

    def kernels(self, scope: Scope) -> MixtureAnswer | None:
        """Unsmoothed, as they are with every rule but `adaptive`."""
        try:
            stream = self.client.stream()
            answer: MixtureAnswer = stream.query("mixture", scope=scope, bandwidth="auto")
        except (NoDataError, UnknownStreamError):
            return None
        return answer


def feed(node: Watched, definition: Definition, reference: Reference) -> None:
    stream = node.client.stream()
    stream.define(definition.columns, bandwidth=definition.bandwidth)
    if len(node.rows):
        labels = node.rows.labels if any(node.rows.labels) else None
        receipt = stream.push(node.rows.values, weights=node.rows.weights, labels=labels)
        if receipt.rejected:
            raise InputError(f"node {node.name!r} rejects some of its rows: {receipt.reasons}")
        node.alone = _distance(node.kernels("local"), reference)


def watch(nodes: list[Watched], reference: Reference, cycle_s: float) -> Iterator[None]:
    """Yields after each look at all the nodes. It ends when all serve the whole cluster's rows."""
    weight = reference.rows.weights.sum()
    for _ in range(_PATIENCE_CYCLES):
        next_look = time.monotonic() + cycle_s
        for node in nodes:
            if node.estimate is None:
                _look(node, len(nodes), weight, reference)
        yield
        if all(node.estimate for node in nodes):
            return
        time.sleep(max(next_look - time.monotonic(), 0))
    late = ", ".join(node.name for node in nodes if node.estimate is None)
    raise DkdeError(
        f"no converged round reached {late}; the machine may be too busy for this pace, "
        "so try fewer --nodes or a longer --cycle"
    )


def _look(node: Watched, nodes: int, weight: float, reference: Reference) -> None:
    served = node.kernels("cluster")
    if (
        served is not None
        and served.scope == "cluster"
        and served.converged
        and served.nodes == nodes
        and abs(served.count - weight) <= _COUNT_TOLERANCE * weight
    ):
        node.estimate, node.final = served, _distance(served, reference)
    elif (live := node.kernels("live")) and (distance := _distance(live, reference)) is not None:
        if live.round != node.running_round:
            node.running_round, node.falling = live.round, []
        node.falling.append(distance)


def _distance(answer: MixtureAnswer | None, reference: Reference) -> float | None:
    if answer is None:
        return None
    return reference.kl(Kernels(*map(np.array, (answer.weights, answer.means, answer.covariances))))
