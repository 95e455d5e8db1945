"""The command that runs many fault schedules of one kind, or replays one."""

import time
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import click

_REPORT_EVERY = 50

_Verdict_co = TypeVar("_Verdict_co", covariant=True)


class _Schedule(Protocol[_Verdict_co]):
    def run(self) -> _Verdict_co: ...


def command_for(
    schedule_of: Callable[[int, Callable[[str], object]], _Schedule[_Verdict_co]],
    summary_of: Callable[[Sequence[_Verdict_co]], str],
    purpose: str,
) -> click.Command:
    @click.command(help=purpose)
    @click.option("--count", type=click.IntRange(1), default=100, help="How many schedules to run.")
    @click.option(
        "--first-seed", type=click.IntRange(0), default=0, help="The others count up from it."
    )
    @click.option(
        "--replay", type=click.IntRange(0), metavar="SEED", help="Run one, and narrate it."
    )
    def main(count: int, first_seed: int, replay: int | None) -> None:
        if replay is not None:
            schedule_of(replay, click.echo).run()
            return
        verdicts: list[_Verdict_co] = []
        for done, seed in enumerate(range(first_seed, first_seed + count)):
            if done and done % _REPORT_EVERY == 0:
                click.echo(f"{done} of {count} run, {done - len(verdicts)} broken", err=True)
            try:
                verdicts.append(schedule_of(seed, lambda line: None).run())
            except Exception as error:  # a crash of the protocol is a finding too
                click.echo(f"--replay {seed}: {type(error).__name__}: {error}")
        broken = count - len(verdicts)
        click.echo(f"{count} schedules, {broken} broken, {time.process_time():.0f} s of CPU")
        if verdicts:
            click.echo(summary_of(verdicts))
        raise SystemExit(1 if broken else 0)

    return main
