"""Which of a table's columns are read, as values, label, weight, count, tags and time."""

from collections import Counter
from dataclasses import dataclass

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._model.names import check_tag_names
from dkde_node._sources.tables.cells import CellReader
from dkde_node._sources.tables.layout import Rows, TooEarlyError, folded, unmarked
from dkde_node._sources.tables.notes import Notes, listed, shown
from dkde_node._sources.tables.options import ReadOptions
from dkde_node._sources.tables.time_cells import looks_like_times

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
    def numbers(self) -> list[int]:
        return [place for place in (*self.values, self.weight, self.count) if place is not None]

    @property
    def places(self) -> list[int]:
        """Each that is read, once."""
        every = [*self.values, self.weight, self.label, *self.tags.values(), *self.time]
        every += [self.count, *self.kept.values()]
        return [place for place in dict.fromkeys(every) if place is not None]


def select(table: Rows, options: ReadOptions, cells: CellReader, notes: Notes) -> Selection:
    label = None if options.label is None else _find(options.label, table)[0]
    weight = None if options.weight is None else _find(options.weight, table)[0]
    count = None if options.count is None else _find(options.count, table)[0]
    kept = {name: place for place, name in (_find(own, table) for own in options.keep)}
    tags = [_find(reference, table) for reference in options.tags]
    check_tag_names("--tags with --tag", [*(n for _, n in tags), *(n for n, _ in options.tag)])
    time = [_find(reference, table)[0] for reference in options.time]
    if options.columns:
        found = [_find(reference, table) for reference in options.columns]
    else:
        taken = {label, weight, count, *time, *(place for place, _ in tags)}
        # A named column of numbers may be kept and be a value too.
        taken |= {at for at in kept.values() if not (table.names and _is_numeric(table, at, cells))}
        places = _numeric_places(table, taken, _expected(table, options), cells, notes)
        found = [(place, table.names[place] if table.names else "") for place in places]
        for place in places:
            if not time and looks_like_times(table.samples[place], str(title(table, place))):
                notes.add(
                    f"column {shown(title(table, place))} looks like times, but is read as "
                    "numbers; name it with --time, or leave it out with --columns"
                )
    values = [place for place, _ in found]
    names = tuple(name for _, name in found)

    if len(values) > limits.MAX_COLUMNS:
        raise LimitError(
            f"a stream has at most {limits.MAX_COLUMNS} columns, not {len(values)}; choose with "
            f"--columns among {listed([title(table, place) for place in values])}"
        )
    for place, times in Counter(values).items():
        if times > 1:
            raise InputError(f"--columns names column {shown(title(table, place))} twice")
    for name, times in Counter(names if table.names else ()).items():
        if times > 1:
            raise _several_named(name, [place for place, other in found if other == name])
    for place in (*values, *(at for at in (weight, count) if at is not None)):
        _check_holds_numbers(table, place, cells)
    tagged = {name: place for place, name in tags}
    return Selection(
        values, names if table.names else None, label, weight, tagged, time, count, kept
    )


def title(table: Rows, place: int) -> str | int:
    """What a message calls a column."""
    return table.names[place] if table.names and table.names[place] else place + 1


def _find(reference: str, table: Rows) -> tuple[int, str]:
    """The place of a column, and the name that it goes by."""
    names = table.names or []
    places = _places_named(reference, names)
    if len(places) > 1:
        raise _several_named(reference, places)
    if places:
        return places[0], reference.strip()

    numbers = [str(place + 1) for place in range(len(table.samples))]
    if reference.strip() in numbers:
        place = int(reference) - 1
        name = names[place] if names else ""
        unique = name and names.count(name) == 1
        return place, name if unique else f"{name or 'column'} {place + 1}"
    if names:
        raise InputError(f"there is no column {shown(reference)}; the columns are {listed(names)}")
    raise _error_type(table)(
        f"there is no column {shown(reference)}: no header was found, so give a number from 1 to "
        f"{len(numbers)}, or --header if the first row holds names"
    )


def _places_named(reference: str, names: list[str]) -> list[int]:
    for spelling in (str, folded, unmarked):
        wanted = spelling(reference)
        if places := [at for at, name in enumerate(names) if wanted and spelling(name) == wanted]:
            return places
    return []


def _expected(table: Rows, options: ReadOptions) -> list[int]:
    """Where the columns of the stream stand, if the table has them all."""
    found = [_places_named(name, table.names or []) for name in options.expected]
    return [places[0] for places in found] if all(len(places) == 1 for places in found) else []


def _several_named(name: str, places: list[int]) -> InputError:
    return InputError(
        f"columns {listed([place + 1 for place in places])} are all named {shown(name)}; "
        "choose by number, as in --columns 1,2"
    )


def _numeric_places(
    table: Rows, taken: set[int | None], expected: list[int], cells: CellReader, notes: Notes
) -> list[int]:
    free = [place for place in range(len(table.samples)) if place not in taken]
    # A column with no name among named ones is the row index that pandas and R write.
    named = [place for place in free if table.names is None or table.names[place]]
    numeric = [place for place in named if _is_numeric(table, place, cells)]
    outer = [place for place in numeric if title(table, place) not in table.nested]
    expected = [place for place in expected if place in free]
    chosen = sorted({*(outer or numeric), *expected})
    if expected and len(chosen) > limits.MAX_COLUMNS:
        chosen = sorted(expected)
    others = [place for place in free if place not in (*numeric, *chosen)]
    mixed = {at: units for at in others if len(units := _usual_units(table, at, cells)) > 1}
    if not chosen:
        for place in mixed:
            cells.learn_unit(table.samples[place], shown(title(table, place)))
        first = [sample[0] for sample in table.samples if sample]
        raise _error_type(table)(
            f"no column holds mostly numbers (the first row has {listed(first)}); "
            "choose with --columns, or check --delimiter and --decimal"
        )
    for place, units in mixed.items():
        notes.add(f"column {shown(title(table, place))} mixes {listed(units)}, and is left out")
    left_out = [
        title(table, place)
        for place in others
        if (any(table.samples[place]) or (table.names and place in named))
        and not (place in mixed or any(isinstance(cell, dict) for cell in table.samples[place]))
    ]
    if left_out:
        notes.add(f"columns left out, having no name or too few numbers: {listed(left_out)}")
    if inner := [title(table, place) for place in numeric if place not in chosen]:
        notes.add(f"further columns that --columns can name: {listed(inner)}")
    return chosen


def _usual_units(table: Rows, place: int, cells: CellReader) -> list[str]:
    sample = table.samples[place]
    return cells.units_of(sample) if "quantity" in map(cells.kind, sample[:20]) else []


def _is_numeric(table: Rows, place: int, cells: CellReader) -> bool:
    kinds = Counter(map(cells.kind, table.samples[place]))
    if kinds["number"] >= max(kinds["text"] + kinds["quantity"], 1):
        return True
    return kinds["quantity"] > 0 and len(cells.units_of(table.samples[place])) == 1


def _check_holds_numbers(table: Rows, place: int, cells: CellReader) -> None:
    sample = table.samples[place]
    if any(cells.kind(cell) == "number" for cell in sample) or cells.units_of(sample):
        return
    for cell in sample:
        if cells.kind(cell) != "missing":
            remedy = "choose another, or name it with --label if it holds classes"
            if isinstance(cell, dict | list) and cell:
                inner = next(iter(cell)) if isinstance(cell, dict) else 0
                remedy = f"name a path in it, such as {shown(f'{title(table, place)}.{inner}')}"
            raise _error_type(table)(
                f"column {shown(title(table, place))} holds no numbers but values such as "
                f"{shown(cell)}; {remedy}"
            )


def _error_type(table: Rows) -> type[InputError]:
    rows = max(map(len, table.samples), default=0)
    return TooEarlyError if rows < _CONVINCING_ROWS else InputError
