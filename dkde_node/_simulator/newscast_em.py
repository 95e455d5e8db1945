"""Newscast EM (Kowalczyk and Vlassis, 2005): EM for a Gaussian mixture, with a gossiped M-step.

The M-step needs each component's total responsibility, mean and covariance. Merging kernels keeps
exactly those, so the real protocol computes it when each component is a label and L = M = 1. One
round is one EM step: a node enters it with its own rows' responsibilities under the model that it
took from the round before. No node sees another's rows or model in any other way.
"""

import numpy as np

from dkde_node._density.kernels.evaluation import Evaluator
from dkde_node._density.kernels.sets import SMALLEST_WEIGHT, Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Definition
from dkde_node._model.names import Label
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStream, SharedStreams
from dkde_node._simulator.data import Dataset, plain_columns, summaries_in
from dkde_node._simulator.host import Host
from dkde_node._simulator.network import Network
from dkde_node._simulator.startup import introduce, start_hosts
from dkde_node._simulator.topologies import random_views


class _Learner:
    def __init__(self, rows: Dataset, start: Kernels, least_variance: float) -> None:
        self.model = start
        self.host: Host | None = None
        self._rows = rows
        self._floor = least_variance * np.eye(rows.columns)

    def enter_round(self) -> SharedStreams:
        if self.host is not None:
            self._maximise(self.host.node.rounds.ledger.mass.streams)
        return self._expect()

    def _maximise(self, averaged: SharedStreams) -> None:
        summaries = summaries_in(averaged)
        if len(summaries) == len(self.model):
            kernels = Kernels.union([summaries[str(k)].kernels for k in range(len(self.model))])
            self.model = kernels.scaled(1 / kernels.weight).widened(self._floor)

    def _expect(self) -> SharedStreams:
        model, rows = self.model, self._rows
        columns, total = plain_columns(rows.columns), Evaluator(model).logpdf(rows.values)
        summaries: dict[Label, Summary] = {}
        for k in range(len(model)):
            one = Kernels(model.weights[[k]], model.means[[k]], model.covariances[[k]])
            shares = np.exp(Evaluator(one).logpdf(rows.values) - total) * rows.weights
            # The floor keeps the sum of squared weights above zero, as the wire demands.
            shares = np.maximum(shares, np.sqrt(SMALLEST_WEIGHT))
            summaries[str(k)] = Summary.of_rows(columns, rows.values, shares, limit=1)
        return SharedStreams([SharedStream("default", Definition(columns), 0, summaries)])


class NewscastEM:
    """A cluster whose nodes all begin from the model `start`. Each needs at least one row."""

    def __init__(
        self,
        shards: list[Dataset],
        start: Kernels,
        cycles_per_step: int,
        least_variance: float,
        random_seed: int = 0,
    ) -> None:
        settings = ProtocolSettings(
            message_kernels=1,
            stored_kernels=1,
            round_cycles=cycles_per_step,
            mixing="gossip",
            silence=False,
        )
        rng = np.random.default_rng(random_seed)
        self.network = Network(random_seed, settings)
        self._learners = [_Learner(rows, start, least_variance) for rows in shards]
        hosts = start_hosts(self.network, [learner.enter_round for learner in self._learners], rng)
        introduce(self.network, hosts, random_views(len(hosts), settings.view_size, rng))
        for learner, host in zip(self._learners, hosts, strict=True):
            learner.host = host

    @property
    def models(self) -> list[Kernels]:
        """Each node's mixture, as of the last step that it finished."""
        return [learner.model for learner in self._learners]

    def step(self) -> None:
        self.network.run_for(self.network.settings.pace.period_s)
