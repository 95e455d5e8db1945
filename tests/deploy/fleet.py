"""Five nodes in containers, the rows that each was given, and how long they take to agree."""

from collections import Counter

import numpy as np
import pytest

from tests.deploy.containers import SECRET_OPTIONS
from tests.support.nodes import wait_for
from tests.support.pooled import kl_from_pooled

NODES = 5
SEED = 0
CYCLE_S = 0.125  # twice the default pace; a quicker one makes a busy machine look like a fault
BANDWIDTH = 0.3
RECORDED = "calls"  # a stream with history


class Fleet:
    def __init__(self, network):
        self._network = network
        self._rng = np.random.default_rng(0)
        self.nodes = {}
        self.recorded = Counter()  # how many rows of `RECORDED` have each value of its tag
        self.rows = {number: np.empty(0) for number in range(NODES)}
        for number in self.rows:
            self.start(number, volume=number)
        for number, node in self.nodes.items():
            node.wait_until_serving()
            self.feed(number)

    def start(self, number, volume):
        is_seed = number == SEED
        self.nodes[number] = self._network.start(
            *("serve", *SECRET_OPTIONS, f"--cycle={CYCLE_S}"),
            *([] if is_seed else ["--seed=seed:7420"]),
            options=["--network-alias=seed"] if is_seed else [],
            volume=volume,
        )
        return self.nodes[number]

    def feed(self, number):
        """A new mode in the density, so that no earlier estimate can pass for the right one."""
        rows = self._rng.normal(self._rng.uniform(0, 20), 0.5, self._rng.integers(300, 900))
        assert self.nodes[number].push(rows)["accepted"] == len(rows)
        self.rows[number] = np.concatenate([self.rows[number], rows])

    def record(self, number, lot):
        rows = self._rng.lognormal(3, 1, self._rng.integers(300, 900))
        node = self.nodes[number]
        node.define([{"name": "ms"}], RECORDED, tags=["lot"], history_s=3600)
        assert node.push(rows, RECORDED, tags={"lot": lot})["accepted"] == len(rows)
        self.recorded[lot] += len(rows)

    def wait_for_history(self, numbers=range(NODES), without=()):
        """Until each of these nodes counts exactly the recorded rows of every other lot."""
        expected = {lot: count for lot, count in self.recorded.items() if lot not in without}

        def agree():
            for number in numbers:
                answer = self.nodes[number].request("GET", f"/v1/streams/{RECORDED}", by="lot")
                assert answer.status == 200, answer.body
                counts = {group["tags"]["lot"]: group["count"] for group in answer.json["groups"]}
                assert counts == pytest.approx(expected, abs=1e-6)
                assert answer.json["converged"], answer.json
            return True

        wait_for(agree, 120, 0.1)

    def others(self, *numbers):
        return [number for number in self.nodes if number not in numbers]

    def addresses(self, numbers):
        """As a set of nftables."""
        return "{" + ", ".join(self.nodes[number].ip for number in numbers) + "}"

    def peers(self, number):
        return {peer["address"] for peer in self.nodes[number].get("/v1/peers")["peers"]}

    def clock(self, number):
        """Rounds since the cluster began, with the running one's fraction."""
        about = self.nodes[number].get("/v1/node")
        return about["round"] + about["progress"]["age_s"] / about["progress"]["period_s"]

    def let_rounds_pass(self, rounds, witness):
        until = self.clock(witness) + rounds
        wait_for(lambda: self.clock(witness) >= until, 120, 0.1)

    def rounds_until_agreed(self, numbers=range(NODES), witness=None):
        """From now until each of these nodes serves the KDE of their pooled rows; and the worst KL.

        The witness is a node that has kept running, so that its round numbers do not jump.
        """
        witness = numbers[-1] if witness is None else witness
        began = self.clock(witness)
        pooled = np.concatenate([self.rows[number] for number in numbers])

        def worst_kl():
            for number in numbers:
                summary = self.nodes[number].query()
                assert (summary["scope"], summary["nodes"]) == ("cluster", len(numbers)), summary
                assert abs(summary["count"] / len(pooled) - 1) < 0.01, summary
            worst = max(kl_from_pooled(self.nodes[number], pooled, BANDWIDTH) for number in numbers)
            assert worst < 1e-3
            return [worst]

        (worst,) = wait_for(worst_kl, 120, 0.1)
        return self.clock(witness) - began, worst
