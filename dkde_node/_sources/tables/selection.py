"""Which of a table's columns are read, as values, label, weight, count, tags and time."""

from collections import Counter
from dataclasses import dataclass

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._model.names import check_tag_names
from dkde_node._sources.tables.cells import CellReader
from dkde_node._sources.tables.layout import Layout, TooEarlyError, folded
from dkde_node._sources.tables.notes import Notes, listed, shown
from dkde_node._sources.tables.options import ReadOptions

_CONVINCING_ROWS = 5  # fewer may be the noise of a device that is starting


@dataclass(frozen=True)
class Selection:
    """Places count from 0."""

    values: list[int]
    names: tuple[str, ...] | None
    label: int | None
    weight: int | None
    tags: dict[str, int]
    time: list[int]
    count: int | None
    kept: dict[str, int]

    @property
    def places(self) -> list[int]:
        """Each that is read, once."""
        every = [*self.values, self.weight, self.label, *self.tags.values(), *self.time]
        every += [self.count, *self.kept.values()]
        return [place for place in dict.fromkeys(every) if place is not None]


def select(layout: Layout, options: ReadOptions, cells: CellReader, notes: Notes) -> Selection:
    label = None if options.label is None else _find(options.label, layout)[0]
    weight = None if options.weight is None else _find(options.weight, layout)[0]
    count = None if options.count is None else _find(options.count, layout)[0]
    kept = {name: place for place, name in (_find(own, layout) for own in options.keep)}
    tags = [_find(reference, layout) for reference in options.tags]
    check_tag_names("--tags with --tag", [*(n for _, n in tags), *(n for n, _ in options.tag)])
    time = [_find(reference, layout)[0] for reference in options.time]
    if options.columns:
        found = [_find(reference, layout) for reference in options.columns]
    else:
        taken = {label, weight, count, *time, *(place for place, _ in tags)}
        # A named column of numbers may be kept and be a value too.
        taken |= {
            at for at in kept.values() if not (layout.names and _is_numeric(layout, at, cells))
        }
        places = _numeric_places(layout, taken, cells, notes)
        found = [(place, layout.names[place] if layout.names else "") for place in places]
    values = [place for place, _ in found]
    names = tuple(name for _, name in found)

    if len(values) > limits.MAX_COLUMNS:
        raise LimitError(
            f"a stream has at most {limits.MAX_COLUMNS} columns, not {len(values)}; choose with "
            f"--columns among {listed([title(layout, place) for place in values])}"
        )
    for place, times in Counter(values).items():
        if times > 1:
            raise InputError(f"--columns names column {shown(title(layout, place))} twice")
    for name, times in Counter(names if layout.names else ()).items():
        if times > 1:
            raise _several_named(name, [place for place, other in found if other == name])
    for place in (*values, *(at for at in (weight, count) if at is not None)):
        _check_holds_numbers(layout, place, cells)
    tagged = {name: place for place, name in tags}
    return Selection(
        values, names if layout.names else None, label, weight, tagged, time, count, kept
    )


def title(layout: Layout, place: int) -> str | int:
    """What a message calls a column."""
    return layout.names[place] if layout.names and layout.names[place] else place + 1


def _find(reference: str, layout: Layout) -> tuple[int, str]:
    """The place of a column, and the name that it goes by."""
    names = layout.names or []
    places = [place for place, name in enumerate(names) if name == reference] or [
        place for place, name in enumerate(names) if folded(name) == folded(reference)
    ]
    if len(places) > 1:
        raise _several_named(reference, places)
    if places:
        return places[0], reference.strip()

    numbers = [str(place + 1) for place in range(len(layout.samples))]
    if reference.strip() in numbers:
        place = int(reference) - 1
        name = names[place] if names else ""
        unique = name and names.count(name) == 1
        return place, name if unique else f"{name or 'column'} {place + 1}"
    if names:
        raise InputError(f"there is no column {shown(reference)}; the columns are {listed(names)}")
    raise InputError(
        f"there is no column {shown(reference)}: no header was found, so give a number from 1 to "
        f"{len(numbers)}, or --header if the first row holds names"
    )


def _several_named(name: str, places: list[int]) -> InputError:
    return InputError(
        f"columns {listed([place + 1 for place in places])} are all named {shown(name)}; "
        "choose by number, as in --columns 1,2"
    )


def _numeric_places(
    layout: Layout, taken: set[int | None], cells: CellReader, notes: Notes
) -> list[int]:
    numeric, left_out = [], []
    for place, sample in enumerate(layout.samples):
        if place in taken:
            continue
        # A column with no name among named ones is the row index that pandas and R write.
        unnamed = layout.names is not None and not layout.names[place]
        if _is_numeric(layout, place, cells) and not unnamed:
            numeric.append(place)
        elif any(sample) or (layout.names and not unnamed):
            left_out.append(title(layout, place))
    if not numeric:
        first = [sample[0] for sample in layout.samples if sample]
        raise _error_type(layout)(
            f"no column holds mostly numbers (the first row has {listed(first)}); "
            "choose with --columns, or check --delimiter and --decimal"
        )
    if left_out:
        notes.add(f"columns left out, having no name or too few numbers: {listed(left_out)}")
    return numeric


def _is_numeric(layout: Layout, place: int, cells: CellReader) -> bool:
    kinds = Counter(map(cells.kind, layout.samples[place]))
    return kinds["number"] >= max(kinds["text"], 1)


def _check_holds_numbers(layout: Layout, place: int, cells: CellReader) -> None:
    sample = layout.samples[place]
    if any(cells.kind(cell) == "number" for cell in sample):
        return
    for cell in sample:
        if cells.kind(cell) == "text":
            raise _error_type(layout)(
                f"column {shown(title(layout, place))} holds no numbers but values such as "
                f"{shown(cell)}; choose another, or name it with --label if it holds classes"
            )


def _error_type(layout: Layout) -> type[InputError]:
    rows = max(map(len, layout.samples), default=0)
    return TooEarlyError if rows < _CONVINCING_ROWS else InputError
