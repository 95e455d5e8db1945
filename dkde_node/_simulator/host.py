"""One run of one simulated process: a `Node`, its data, and its counters."""

from random import Random
from typing import Literal

from dkde_node._protocol.history.shelf import Shelf
from dkde_node._protocol.messages import Identity
from dkde_node._protocol.node import Node
from dkde_node._protocol.rounds.succession import Contribution
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStreams
from dkde_node._simulator.clock import Action
from dkde_node._simulator.links import Conditions


class Host:
    """A restart makes a new host, so nothing meant for the old process reaches the new one."""

    def __init__(
        self,
        settings: ProtocolSettings,
        identity: Identity,
        address: str,
        advertised: str,
        data: SharedStreams | Contribution | None,
        rng: Random,
        now: float,
        shelf: Shelf | None = None,
    ) -> None:
        self.address = address  # where it listens
        self.data = data  # read as each round starts; None while it is not ready to be counted
        self.brought: SharedStreams | None = None  # to the last round that asked
        self.node = Node(settings, identity, advertised, self._contribution, rng, now, shelf)
        self.state: Literal["up", "frozen", "down"] = "up"
        self.conditions: Conditions | None = None  # of its own links, in place of the network's
        self.is_behind_nat = False  # calls to it vanish
        self.is_first_release = False
        self.bytes_sent = 0  # message bodies: requests and replies
        self.backlog: list[Action] = []  # what came while it was frozen
        self.alarm_at: float | None = None

    def __repr__(self) -> str:
        return f"<Host {self.address}, {self.state}>"

    def run(self, action: Action) -> None:
        if self.state == "up":
            action()
        elif self.state == "frozen":
            self.backlog.append(action)

    def _contribution(self) -> SharedStreams | None:
        self.brought = self.data() if callable(self.data) else self.data
        return self.brought
