"""`python -m dkde_node._simulator.schedules`: run many fault schedules, or replay one."""

import statistics
from collections.abc import Sequence

from dkde_node._simulator.schedules.command import command_for
from dkde_node._simulator.schedules.trial import Trial, Verdict


def _summary(outcomes: Sequence[Verdict]) -> str:
    rounds = [outcome.recovery_rounds for outcome in outcomes]
    return (
        f"weight balanced exactly {sum(outcome.balanced for outcome in outcomes):,} times; "
        f"{sum(outcome.gossiped for outcome in outcomes):,} gossiped and "
        f"{sum(outcome.gathered for outcome in outcomes):,} gathered counts checked; "
        f"rounds to recover: median {statistics.median(rounds):.1f}, most {max(rounds):.1f}"
    )


main = command_for(
    Trial,
    _summary,
    "Strike small simulated clusters with random faults, and check the protocol's invariants.",
)

if __name__ == "__main__":
    main()
