"""What a cluster's answers and its operator are told of gateways that have not called."""

from collections.abc import Sequence
from datetime import UTC, datetime

from dkde_node._api.answers.subject import Span
from dkde_node._protocol.history.callers import Caller, Callers
from dkde_node._protocol.history.clocks import TOLERANCE_S

_NAMED = 3
_LAST_DATE = 253_402_300_799  # the end of the year 9999


def absences(feeding: Sequence[Caller], time: float, span: Span | None) -> list[str]:
    """A gateway that is on time is worth a word only if it has yet to deliver most of the span."""
    end, middle = (span.end, (span.start + span.end) / 2) if span else (time, 0.0)
    overdue = [c for c in feeding if c.called_at < end and c.is_overdue(time)]
    late = [c for c in feeding if c.called_at < middle and not c.is_overdue(time)]
    found = [f"{_silent(overdue)}, so later rows of theirs are missing"] if overdue else []
    if late:
        found.append(
            f"{_named(late)} will deliver most of this span only with the next call, so rows are "
            "missing; ask for a longer span, or an earlier one"
        )
    return found


def gateway_warnings(callers: Callers, time: float) -> dict[str, str]:
    found = {}
    if overdue := [caller for caller in callers.expected if caller.is_overdue(time)]:
        found["overdue gateways"] = (
            f"{_silent(overdue)}; `dkde gateways` lists them, and `--retire` takes off one that "
            "has gone for good"
        )
    if wrong := [caller for caller in callers.expected if abs(caller.ahead_s) > TOLERANCE_S]:
        found["gateways' clocks"] = (
            f"at the last call, {_named(wrong)} had a wrong clock, so rows that bring their own "
            "times, or came before a restart, may be misdated"
        )
    return found


def date_of(time: float) -> str:
    return f"{datetime.fromtimestamp(min(max(time, 0), _LAST_DATE), UTC):%Y-%m-%dT%H:%M:%SZ}"


def _silent(callers: Sequence[Caller]) -> str:
    since = date_of(callers[0].called_at)
    if len(callers) == 1:
        return f"{_named(callers)} has not called since {since}"
    return f"{_named(callers)} are overdue, the first of them since {since}"


def _named(callers: Sequence[Caller]) -> str:
    names = ", ".join(repr(caller.name[:80]) for caller in callers[:_NAMED])
    more = f" and {len(callers) - _NAMED:,} more" if len(callers) > _NAMED else ""
    return f"the gateway{'s' if len(callers) > 1 else ''} {names}{more}"
