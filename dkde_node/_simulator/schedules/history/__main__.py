"""`python -m dkde_node._simulator.schedules.history`: run many schedules, or replay one."""

from collections.abc import Sequence
from statistics import median

from dkde_node._simulator.schedules.command import command_for
from dkde_node._simulator.schedules.history.trial import Trial, Verdict


def _summary(verdicts: Sequence[Verdict]) -> str:
    recoveries = [verdict.recovery_rounds for verdict in verdicts]
    return (
        f"{sum(v.rows for v in verdicts):,} rows in {sum(v.rounds for v in verdicts):,.0f} rounds; "
        f"{sum(v.kills_checked for v in verdicts):,} kills, "
        f"{sum(v.leaves_checked for v in verdicts):,} leaves and "
        f"{sum(v.clocks_named for v in verdicts):,} wrong clocks checked; "
        f"at most {max(v.most_blocks for v in verdicts)} blocks; "
        f"rounds to recover: median {median(recoveries):.1f}, most {max(recoveries):.1f}"
    )


main = command_for(
    Trial, _summary, "Strike small clusters that keep a history, and check the rows that they hold."
)

if __name__ == "__main__":
    main()
