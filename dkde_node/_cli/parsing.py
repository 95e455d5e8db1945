"""Numbers, names and durations as they are typed on a command line."""

import math
from collections.abc import Iterable

import click

from dkde_node._errors import InputError
from dkde_node._sources.tables.options import split_tag

# So that a negative number can be an argument. `numbers` then reports the unknown options.
SIGNED_ARGUMENTS = {"ignore_unknown_options": True}

_RULES = ("auto", "adaptive", "scott", "silverman")
_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}


def numbers(text: str) -> list[float]:
    """`1.5,2`."""
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        if text.startswith("-") and text.lstrip("-")[:1].isalpha():
            context = click.get_current_context()
            flags = [flag for option in context.command.params for flag in option.opts]
            raise click.NoSuchOption(text, possibilities=flags, ctx=context) from None
        raise click.UsageError(f"{text!r} is not a number, or numbers such as 1.5,2") from None
    if not all(map(math.isfinite, values)):
        raise click.UsageError(f"{text!r} is not finite")
    return values


def all_numbers(texts: Iterable[str]) -> list[float]:
    return [value for text in texts for value in numbers(text)]


def bandwidth(_context: click.Context, _option: click.Parameter, text: str | None) -> object:
    return text if text is None or text in _RULES else numbers(text)


def assignments(
    _context: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, float]:
    """Each `COLUMN=VALUE`. A column's name may hold `=` itself."""
    values = {}
    for text in texts:
        name, _, number = text.rpartition("=")
        if not name or "," in number:
            raise click.BadParameter(f"write {text!r} as COLUMN=VALUE, and repeat it for another")
        values[name] = numbers(number)[0]
    return values


def tag_values(
    _context: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, list[str]]:
    """Each `TAG=VALUE`. A value may hold commas, so a tag is repeated for several."""
    values: dict[str, list[str]] = {}
    try:
        for name, value in map(split_tag, texts):
            values.setdefault(name, []).append(value)
    except InputError as error:
        raise click.BadParameter(str(error)) from None
    return values


def tag_names(
    _context: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> list[str]:
    """`a,b`, or the option repeated."""
    names = [name.strip() for text in texts for name in text.split(",")]
    if not all(names):
        raise click.BadParameter(f"{','.join(texts)!r} is not a list of tags such as route,version")
    return list(dict.fromkeys(names))


def length(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    """A duration that is not 0."""
    if (value := seconds(context, option, text)) == 0:
        raise click.BadParameter("a span of no time holds no rows; give one such as 90s or 15m")
    return value


def seconds(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        value = float(text[:-1]) * _SECONDS[text[-1]] if text[-1:] in _SECONDS else float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise click.BadParameter(f"{text!r} is not a duration such as 300, 5m, 24h or 7d")
    return value
