"""What `dkde push` says of its rows' tags and times, where a count alone would puzzle."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dkde_node import _limits as limits
from dkde_node._cli.printing import duration
from dkde_node._sources.tables.options import ON_MISSING_LABELS, ReadOptions

if TYPE_CHECKING:
    from dkde_node._api.shapes.operations import Receipt, StreamInfo
    from dkde_node._model.offered import Offered

_MANY = 0.1  # rejected rows for each accepted one


def unused_by(
    known: "StreamInfo | None", offered: "Offered", reading: ReadOptions
) -> Iterator[str]:
    """What the stream could use and does not get, and the reverse."""
    if lacking := [tag for tag in (known.tags if known else ()) if tag not in offered.tags]:
        yield f"these rows lack the stream's tags {lacking}; --tags or --tag would give them"
    if reading.time and not (known and (known.history_s or known.window_s)):
        yield (
            "the stream has no history or window, so it forgets the rows' times; to ask by time, "
            "use `dkde define --history` before you push"
        )


def explanations(receipt: "Receipt", known: "StreamInfo | None", columns: int) -> Iterator[str]:
    yield from receipt.notes
    has_many_gaps = receipt.reasons.get("missing", 0) > _MANY * receipt.accepted
    if has_many_gaps and columns > 1 and not (known and known.missing == "keep"):
        yield (
            "one empty cell costs its whole row; choose fewer --columns, or keep such rows with "
            "`dkde define --missing keep`"
        )
    if "missing_label" in receipt.reasons:
        yield ON_MISSING_LABELS
    if "bad_count" in receipt.reasons:
        yield "bad_count is a row whose count is missing, 0, negative or too large"
    if "bad_time" in receipt.reasons:
        yield "bad_time is a row whose time is missing or cannot be read"
    if "in_future" in receipt.reasons:
        yield (
            f"in_future is a row over {limits.MAX_FUTURE_S} s ahead of the node's clock; check "
            "--timezone, --time-format and both clocks"
        )
    if "too_old" in receipt.reasons:
        history_s = known.history_s if known and not known.min_kernel_weight else None
        kept_s = history_s or (known.window_s if known else None)
        yield (
            f"too_old is a row from before the {duration(kept_s) if kept_s else 'time'} that the "
            "stream keeps; check --timezone, or keep more with `dkde define --history`"
        )
