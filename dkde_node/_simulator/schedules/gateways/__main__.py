"""`python -m dkde_node._simulator.schedules.gateways`: run many schedules, or replay one."""

from collections.abc import Sequence

from dkde_node._simulator.schedules.command import command_for
from dkde_node._simulator.schedules.gateways.trial import GatewayTrial, GatewayVerdict


def _summary(verdicts: Sequence[GatewayVerdict]) -> str:
    return (
        f"{sum(v.rows for v in verdicts):,} rows of gateways, "
        f"{sum(v.weeks_offline for v in verdicts):,} of which began with a week offline; "
        f"{sum(v.calls for v in verdicts):,} calls ended, "
        f"and {sum(v.cut_calls for v in verdicts):,} were cut"
    )


main = command_for(
    GatewayTrial, _summary, "Cut the calls of gateways, strike their hubs, and check every row."
)

if __name__ == "__main__":
    main()
