"""Say so whenever an answer is less than it looks: local, stale, not converged or partial."""

import re
from functools import cached_property
from typing import TYPE_CHECKING

from dkde_node._cli.printing import counted, duration, remark

if TYPE_CHECKING:
    from dkde_node._api.shapes.operations import Frozen
    from dkde_node._api.shapes.queries import Answer
    from dkde_node._client.client import Client

_STALE_ROUNDS = 3  # as in the node's own warning
_DIGITS = re.compile(r"[\d,]+")  # a warning stays the same one while its figures change


def origin(answer: "Answer | Frozen") -> str:
    if _is_of_history(answer):  # its rows may come from nodes that have gone
        return f"{counted(answer.count, 'row')} in the cluster's history"
    whose = "this node alone" if answer.round is None else counted(answer.nodes, "node")
    scope = {"live": ", in the running round", "baseline": ", as frozen in the baseline"}
    return f"{counted(answer.count, 'row')} from {whose}{scope.get(answer.scope, '')}"


def _is_of_history(answer: "Answer | Frozen") -> bool:
    return answer.scope != "local" and _has_span(answer)


def _has_span(answer: "Answer | Frozen") -> bool:
    return getattr(answer, "start", None) is not None


class Caveats:
    """Over a run of answers, each caveat is told when it starts, and so is their end."""

    def __init__(self, client: "Client | None") -> None:
        self._client = client  # None for a snapshot, which is meant to be old
        self._told: set[str] = set()

    def tell(self, answer: "Answer | Frozen") -> None:
        caveats = {}
        warnings: list[str] = getattr(answer, "warnings", [])
        # An answer about a span of time says itself which rows it lacks.
        is_unexplained = not (answer.converged or (warnings and _has_span(answer)))
        if answer.round is None and _is_of_history(answer):
            caveats["alone"] = "this node has finished no round yet, so its history may lack rows"
        elif answer.round is None and is_unexplained:  # it stands in for the estimate
            caveats["local"] = (
                "this is one node's own data, not the cluster's: the stream was in no finished "
                "round yet"
            )
        elif is_unexplained:
            caveats["unconverged"] = (
                f"the estimate has not converged (imbalance {answer.imbalance:.2f}), so some nodes "
                "weigh too much"
            )
        age_s = answer.age_s or 0.0
        if answer.scope == "cluster" and age_s > self._stale_after_s:
            caveats["stale"] = (
                f"the estimate is stale: it is {duration(age_s)} old, and `dkde status` says why"
            )
        caveats = {kind: f"Note: {text}." for kind, text in caveats.items()}
        caveats |= {_DIGITS.sub("", text): f"Warning: {text}." for text in warnings}
        for kind, text in caveats.items():
            if kind not in self._told:
                remark(text)
        if self._told and not caveats:
            remark(f"Note: the estimate is current now, with {origin(answer)}.")
        self._told = set(caveats)

    @cached_property
    def _stale_after_s(self) -> float:
        if self._client is None:
            return float("inf")
        return _STALE_ROUNDS * self._client.node().progress.period_s
