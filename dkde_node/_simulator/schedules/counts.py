"""The invariants of what nodes publish: no row counts twice, and a converged count is right."""

from collections import defaultdict

from dkde_node._protocol.gossip.census import TOKENS
from dkde_node._protocol.gossip.ledger import Ledger
from dkde_node._protocol.rounds.estimate import Estimate
from dkde_node._protocol.streams import SharedStreams, StreamKey
from dkde_node._simulator.host import Host
from dkde_node._simulator.network import Network
from dkde_node._simulator.schedules.breach import require

_ROUNDING = 1e-9
_TOLERANCE = 0.02  # of a gossiped count that is called converged

_Counts = dict[StreamKey, float]


class CountAudit:
    """It notes what each node brings to each round, and holds every new result to that."""

    def __init__(self, network: Network) -> None:
        self.gathered = self.gossiped = 0  # results checked
        # By round and node. A node that restarts may bring something else to the same round.
        self._brought: defaultdict[int, defaultdict[int, list[_Counts]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._by_token: dict[int, _Counts] = {}
        self._ledgers: dict[Host, Ledger] = {}
        self._numbers: dict[Host, int] = {}
        self._checked: dict[Host, Estimate | None] = {}
        network.watchers.append(self._watch)

    def _watch(self, host: Host) -> None:
        rounds, earlier = host.node.rounds, self._ledgers.get(host)
        if rounds.ledger is not earlier or self._numbers[host] != rounds.round.number:
            self._ledgers[host], self._numbers[host] = rounds.ledger, rounds.round.number
            if rounds.own is not None:
                counts = _counts(rounds.own)
                self._brought[rounds.round.number][host.node.identity.id].append(counts)
                for token, _ in rounds.ledger.mass.census.tokens:  # any new one is its own
                    self._by_token.setdefault(token, counts)
        result = rounds.last
        if result is None or result is self._checked.get(host):
            return
        self._checked[host] = result
        if result.tally is not None:
            self._check_gathered(host, result)
        elif result is not rounds.copied and earlier is not None and result.converged:
            self._check_gossiped(host, result, earlier)

    def _check_gathered(self, host: Host, result: Estimate) -> None:
        """Its counts are exact, also those of the streams that did not move."""
        roster = result.roster or ()
        parts = [own for node, own in self._brought[result.round].items() if node in roster]
        require(len(parts) == result.nodes, f"{host.address} counts a node that brought nothing")
        found = _counts(result.streams)
        for key in {*found, *(key for own in parts for counts in own for key in counts)}:
            if result.lag_of(key).round != result.round:
                continue
            least, most = (
                sum(pick(counts.get(key, 0.0) for counts in own) for own in parts)
                for pick in (min, max)
            )
            count = found.get(key, 0.0)
            books = f"{host.address} has {count:.9g} rows of {key[0]}, and {most:.9g} were brought"
            require(count <= most * (1 + _ROUNDING), f"a row counts twice: {books}")
            is_whole = count >= least * (1 - _ROUNDING)
            require(is_whole or not result.converged, f"a gathered count is short: {books}")
        self.gathered += 1

    def _check_gossiped(self, host: Host, result: Estimate, ledger: Ledger) -> None:
        tokens = ledger.mass.census.tokens
        if len(tokens) != result.nodes or result.nodes >= TOKENS:
            return
        parts = [self._by_token[token] for token, _ in tokens]
        found = _counts(result.streams)
        for key in {key for counts in parts for key in counts}:
            count, true = found.get(key, 0.0), sum(counts.get(key, 0.0) for counts in parts)
            require(
                abs(count - true) <= _TOLERANCE * true,
                f"a converged count is off: {host.address} has {count:.6g} rows, not {true:.6g}",
            )
        self.gossiped += 1


def _counts(streams: SharedStreams) -> _Counts:
    return {key: stream.count for key, stream in streams.by_key.items()}
