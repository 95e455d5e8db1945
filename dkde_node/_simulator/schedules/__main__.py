"""`python -m dkde_node._simulator.schedules`: run many fault schedules, or replay one."""

import statistics
import time

import click

from dkde_node._simulator.schedules.trial import Trial, Verdict

_REPORT_EVERY = 50


@click.command()
@click.option("--count", type=click.IntRange(1), default=100, help="How many schedules to run.")
@click.option(
    "--first-seed", type=click.IntRange(0), default=0, help="The others count up from it."
)
@click.option("--replay", type=click.IntRange(0), metavar="SEED", help="Run one, and narrate it.")
def main(count: int, first_seed: int, replay: int | None) -> None:
    """Strike small simulated clusters with random faults, and check the protocol's invariants."""
    if replay is not None:
        Trial(replay, click.echo).run()
        return
    outcomes: list[Verdict] = []
    for done, seed in enumerate(range(first_seed, first_seed + count)):
        if done and done % _REPORT_EVERY == 0:
            click.echo(f"{done} of {count} run, {done - len(outcomes)} broken", err=True)
        try:
            outcomes.append(Trial(seed).run())
        except Exception as error:  # a crash of the protocol is a finding too
            click.echo(f"--replay {seed}: {type(error).__name__}: {error}")
    broken = count - len(outcomes)
    click.echo(f"{count} schedules, {broken} broken, {time.process_time():.0f} s of CPU")
    if outcomes:
        rounds = [outcome.recovery_rounds for outcome in outcomes]
        click.echo(
            f"weight balanced exactly {sum(outcome.balanced for outcome in outcomes):,} times; "
            f"{sum(outcome.gossiped for outcome in outcomes):,} gossiped and "
            f"{sum(outcome.gathered for outcome in outcomes):,} gathered counts checked; "
            f"rounds to recover: median {statistics.median(rounds):.1f}, most {max(rounds):.1f}"
        )
    raise SystemExit(1 if broken else 0)


if __name__ == "__main__":
    main()
