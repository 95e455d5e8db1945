"""What a node tells the cluster of its own oddness, and when it has news of that."""

from collections.abc import Sequence

from msgspec.structs import replace

from dkde_node import _limits as limits
from dkde_node._model.definition import Definition
from dkde_node._model.oddity import Oddity, Report

RENEWAL_ROUNDS = 12
LAPSE_ROUNDS = 30  # after which a report that is not renewed is no longer of the present

_NEWS_RATIO = 1.25  # of two distances


def next_report(
    draft: Report, earlier: Report | None, definition: Definition, period_s: float
) -> Report | None:
    """None if there is nothing new to tell. `draft` has what was just found, if anything."""
    now = draft.seen_at
    expires_at = now + max(definition.history_s or 0.0, LAPSE_ROUNDS * period_s)
    draft = replace(draft, expires_at=expires_at, oddities=draft.oddities[: limits.MAX_ODDITIES])
    if earlier is None:
        return draft if draft.oddities else None
    now = max(now, earlier.seen_at + 1e-3)
    if not draft.oddities:
        return replace(earlier, seen_at=now, has_ended=True)
    # A spell keeps its worst, which is what a later query of its time wants to know.
    is_worse = draft.distance > _NEWS_RATIO * earlier.distance
    is_due = now // (RENEWAL_ROUNDS * period_s) > earlier.seen_at // (RENEWAL_ROUNDS * period_s)
    if not (is_worse or is_due or _groups(draft.oddities[:3]) - _groups(earlier.oddities)):
        return None
    kept = earlier.oddities if definition.keeps_history else ()
    oddities = _worst_of([*draft.oddities, *kept])
    return replace(draft, since=earlier.since, seen_at=now, oddities=oddities)


def _groups(oddities: Sequence[Oddity]) -> set[object]:
    return {(oddity.column, oddity.label, oddity.tag) for oddity in oddities}


def _worst_of(oddities: Sequence[Oddity]) -> tuple[Oddity, ...]:
    mildest_first = sorted(oddities, key=lambda oddity: oddity.distance)
    worst = {(one.column, one.label, one.tag): one for one in mildest_first}.values()
    return tuple(sorted(worst, key=lambda oddity: -oddity.distance)[: limits.MAX_ODDITIES])
