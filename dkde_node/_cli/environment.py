"""Find `DKDE_*` variables that nothing reads, since a misspelt setting would pass in silence."""

import difflib
import os
import re
from collections.abc import Iterable, Iterator

import click

_PREFIX = "DKDE_"
_NO_OPTIONS = re.compile(
    r"""
    BACKEND                                     # chooses the loops
    | REQUIRE_NATIVE | TEST_\w+ | FUZZ_FOLDER   # the build and the tests
    | IMAGE | PORT                              # docker-compose.yml
    | (\w+_)?(SERVICE_(HOST|PORT\w*) | PORT_\d+_(TCP|UDP)\w*)   # Kubernetes, for a Service `dkde`
    """,
    re.VERBOSE,
)


def stray_variables(commands: Iterable[click.Command]) -> Iterator[str]:
    """A warning for each. It never holds the value, which may be a secret.

    `commands` is drawn on only if some variable is in doubt, since loading them takes time.
    """
    given = (name.removeprefix(_PREFIX) for name in os.environ if name.startswith(_PREFIX))
    doubtful = {name for name in given if not _NO_OPTIONS.fullmatch(name)}
    if not doubtful:
        return
    known = {name for command in commands for name in _read_by(command)}
    for name in sorted(doubtful - known):
        nearest = difflib.get_close_matches(name.upper(), [*known, "BACKEND"], n=1, cutoff=0.5)
        hint = f"; is it {_PREFIX}{nearest[0]}?" if nearest else ""
        yield f"the variable {_PREFIX + name!r} is no option of dkde, and is ignored{hint}"


def _read_by(command: click.Command) -> Iterator[str]:
    for option in command.params:
        if isinstance(option.envvar, str):
            yield option.envvar.removeprefix(_PREFIX)
        elif option.name and "auto_envvar_prefix" in command.context_settings:
            yield option.name.upper()
