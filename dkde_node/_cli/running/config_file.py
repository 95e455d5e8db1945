"""`--config FILE`: a TOML file that gives defaults to the options, and defines streams."""

import csv
import difflib
import io
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dkde_node import _limits as limits

if TYPE_CHECKING:
    from dkde_node._model.definition import Definition


def read_config(
    context: click.Context, _option: click.Parameter, path: Path | None
) -> dict[str, "Definition"]:
    """Set the options' defaults, and return the streams."""
    if path is None:
        return {}
    try:
        if path.stat().st_size > limits.MAX_CONFIG_BYTES:
            raise ValueError(f"it is over the limit of {limits.MAX_CONFIG_BYTES:,} bytes")
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        definitions = _definitions(table.pop("streams", {}))
        context.default_map = _defaults(context.command, table, path.parent)
    except (OSError, ValueError, RecursionError) as error:
        raise click.BadParameter(f"{path}: {error}") from None
    return definitions


def _definitions(streams: object) -> dict[str, "Definition"]:
    import msgspec

    from dkde_node._model.definition import Definition

    if not isinstance(streams, dict):
        raise ValueError("write each stream as a table: [streams.NAME]")
    definitions = {}
    for name, fields in streams.items():
        try:
            definitions[name] = msgspec.convert(fields, Definition)
        except msgspec.ValidationError as error:
            raise ValueError(
                f'[streams.{name}]: {error}. Columns are written as [{{name = "a"}}], and a '
                'name with dots in quotes, as [streams."a.b"]'
            ) from None
    return definitions


def _defaults(command: click.Command, table: dict[str, Any], folder: Path) -> dict[str, Any]:
    options = {
        flag[2:]: option
        for option in command.params
        for flag in option.opts
        if flag.startswith("--") and flag != "--config"
    }
    defaults: dict[str, Any] = {}
    for key, value in table.items():
        option = options.get(key.lower().replace("_", "-"))
        if option is None or option.name is None:
            close = difflib.get_close_matches(key, options, n=1)
            raise ValueError(f"{key!r} is no option" + (f"; is it {close[0]!r}?" if close else ""))
        texts = [str(item) for item in (value if isinstance(value, list) else [value])]
        if isinstance(option.type, click.Path):
            texts = [str(folder / Path(text).expanduser()) for text in texts]
        if option.multiple:
            defaults[option.name] = texts
        else:
            defaults[option.name] = texts[0] if len(texts) == 1 else _with_commas(texts)
    return defaults


def _with_commas(texts: list[str]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(texts)
    return line.getvalue()
