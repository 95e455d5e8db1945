"""Match the columns that rows come with to those that a stream has."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from dkde_node._errors import InputError
from dkde_node._model.definition import Column, Definition
from dkde_node._model.names import check_tag_names


@dataclass(frozen=True, slots=True)
class Offered:
    """The columns of some rows."""

    width: int
    names: Sequence[str] | None = None  # None: in the stream's own order
    spare: bool = False  # whether the stream may leave some unused, as with a whole file
    tags: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_tag_names("`tags`", self.tags)
        if self.names is not None and len(self.names) != self.width:
            raise InputError(
                f"`columns` names {len(self.names)} columns, but the rows have {self.width}"
            )

    @classmethod
    def by(cls, definition: Definition) -> Offered:
        names = definition.names
        return cls(len(names), None if names == _default_names(len(names)) else names)

    def places_in(self, definition: Definition) -> list[int] | None:
        """Where each of the stream's columns stands among these; None if they do not match."""
        wanted = definition.names
        if len(wanted) != self.width and not (self.spare and self.names):
            return None
        if self.names is None:
            return list(range(self.width))
        places = [place for name in wanted if (place := _find(name, self.names)) is not None]
        return places if len(set(places)) == len(wanted) else None

    def definition(
        self, window_s: float | None = None, history_s: float | None = None
    ) -> Definition:
        """For a stream that nobody has defined."""
        names = self.names or _default_names(self.width)
        return Definition(
            tuple(map(Column, names)), window_s=window_s, tags=tuple(self.tags), history_s=history_s
        )

    def mismatch(self, stream: str, definition: Definition) -> InputError:
        offered = list(self.names) if self.names else f"{self.width} column(s)"
        return InputError(
            f"stream {stream!r} has the columns {definition.names}, but the rows have {offered}; "
            "send those columns, or use another stream"
        )


def _default_names(width: int) -> list[str]:
    return ["value"] if width == 1 else [f"x{number}" for number in range(1, width + 1)]


def loosely(name: str) -> str:
    """A column's name without its case, and without the `#` that a header may begin with."""
    return name.casefold().lstrip("# ") or name


def _find(name: str, names: Sequence[str]) -> int | None:
    if name in names:
        return names.index(name)
    alike = [place for place, other in enumerate(names) if loosely(other) == loosely(name)]
    return alike[0] if len(alike) == 1 else None
