"""The protocol's warnings, in words that name the cause and the remedy."""

from collections.abc import Iterator

from dkde_node._protocol.fitting import is_cut
from dkde_node._protocol.history.clocks import Skew
from dkde_node._protocol.messages import Header, Identity, Pace
from dkde_node._protocol.rounds.succession import Succession
from dkde_node._protocol.settings import ProtocolSettings

STALLED = (
    "this node stalled for over a quarter of a round, so the round may lack its rows; if that "
    "recurs, give it more CPU or raise --cycle"
)
_SAME_PACE = "give all nodes the same --cycle, --round-cycles and --round-interval"


def of_peer(
    header: Header, settings: ProtocolSettings, own: Identity, own_address: str
) -> Iterator[tuple[str, str]]:
    peer = header.address
    if header.cluster != settings.cluster:
        yield (
            f"cluster {peer}",
            f"the node at {peer} belongs to cluster {header.cluster!r}, not "
            f"{settings.cluster!r}, so nothing is exchanged with it; check --cluster and --seed",
        )
    elif header.sender.id == own.id and peer != own_address:
        yield (
            "same-id",
            f"the node at {peer} has this node's id, so the two ignore each other; if its "
            "--data-dir is a copy, start it on an empty one",
        )
    elif header.configured != settings.pace:
        yield (
            "pace",
            f"the node at {peer} is set to a different pace ({_pace(header.configured)}) than this "
            f"one ({_pace(settings.pace)}), and the slowest applies; {_SAME_PACE}",
        )


def of_reach(unreached_by: str | None, own_address: str) -> dict[str, str]:
    if unreached_by is None:
        return {}
    return {
        "unreachable": (
            f"the node at {unreached_by} cannot reach this one at {own_address}, so this node only "
            "dials out. If that is as it should be, as behind NAT, set --advertise none; "
            "otherwise check --advertise and the firewall"
        )
    }


def of_clock(skew: Skew, is_own: bool = False) -> tuple[str, str]:
    whose = f"this node ({skew.name})" if is_own else f"the node {skew.name}"
    gap = f"{abs(skew.ahead_s):,.0f} s {'ahead of' if skew.ahead_s > 0 else 'behind'}"
    if skew.is_outvoted:
        effect = f"{gap} the cluster's, by which it goes instead"
    else:
        effect = (
            f"{gap} a peer's. Too few agree to tell which is right, so rows may get wrong times"
        )
    topic = "clock" if is_own else f"clock {skew.name}"
    return topic, f"the clock of {whose} is {effect}; set it, as with NTP"


def of_rounds(now: float, state: Succession, settings: ProtocolSettings) -> dict[str, str]:
    warnings = {}
    if settings.pace.slower(state.round.pace) != settings.pace:
        warnings["pace"] = (
            f"the cluster runs {_pace(state.round.pace)}, for as long as a node that is set to "
            f"that slower pace is in it; {_SAME_PACE}"
        )
    if state.short_of_nodes is not None:
        warnings["min-nodes"] = (
            f"the last round covered {state.short_of_nodes} of the {settings.min_nodes} nodes "
            "that --min-nodes asks for, so it was not published"
        )
    if state.was_missed:
        warnings["missed"] = (
            "this node's rows did not reach the last round in time; if that recurs, give it more "
            "CPU, check its links to its peers, or raise --cycle"
        )
    estimate = state.estimate
    if estimate is None:
        return warnings
    if not estimate.converged and estimate.tally is not None:
        warnings["unconverged"] = (
            "the estimate has not converged: it lacks nodes that may still be alive. Look for "
            "nodes that warn of a stall or a missed round, or raise --round-cycles"
        )
    elif not estimate.converged:
        warnings["unconverged"] = (
            f"the estimate has not converged (imbalance {estimate.imbalance:.2f}); raise "
            "--round-cycles, or add links if nodes run with --neighbours-only"
        )
    if now - estimate.finished_at > 3 * state.round.pace.period_s:
        warnings["stale"] = (
            f"the estimate is {now - estimate.finished_at:.0f} s old: no round since then could be "
            "published; check this node's links to its peers"
        )
    if is_cut(estimate.streams):
        warnings["left-out"] = (
            "the cluster holds more streams or labels than the limits allow, and leaves out the "
            f"lightest, such as {', '.join(map(repr, estimate.streams.left_out))}. Rows marked "
            "unlabelled still count; use fewer labels, or delete some streams"
        )
    return warnings


def _pace(pace: Pace) -> str:
    rest = f", one every {pace.period_s:g} s" if pace.period_s > pace.length_s else ""
    return f"rounds of {pace.length_s:g} s{rest}"
