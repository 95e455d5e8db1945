"""Figures that a command saves. Both the name and the extra are checked before any work is done."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dkde_node._cli.connecting import Command
from dkde_node._errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".svg", ".pdf")


def figure_option(*names: str, text: str) -> Callable[[Command], Command]:
    kind = click.Path(dir_okay=False, writable=True, path_type=Path)
    return click.option(*names, type=kind, callback=_checked, help=f"{text} Needs dkde-node[plot].")


def _checked(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() not in _SUFFIXES:
        raise click.BadParameter(f"the name must end in one of {', '.join(_SUFFIXES)}")
    if path is not None and not path.parent.is_dir():
        raise click.BadParameter(f"the folder {path.parent} does not exist")
    return path


def blank_figure() -> "Figure":
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise InputError("drawing needs matplotlib: pip install 'dkde-node[plot]'") from None
    return Figure(figsize=(11, 4.5), layout="constrained")


def save_figure(figure: "Figure", path: Path) -> None:
    try:
        figure.savefig(path, dpi=130)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    click.echo(f"Wrote {path}", err=True)
