"""`--load`: a file's rows replace those of the last load, and leave pushed rows alone."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from dkde_node._daemon import shortfalls
from dkde_node._errors import InputError
from dkde_node._holdings.defining import stream_for
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.ingest import Intake, ingest
from dkde_node._holdings.remarks import on_intake
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.offered import Offered
from dkde_node._sources.tables.options import ON_MISSING_LABELS, ReadOptions
from dkde_node._sources.tables.reading import open_table

_log = logging.getLogger(__name__)


def load(
    holdings: Holdings, name: str, path: Path, reading: ReadOptions, around: Surroundings
) -> Holdings:
    try:
        with path.open("rb") as source:
            held = holdings.streams.get(name)
            if held and held.explicit:
                reading = replace(reading, expected=tuple(held.definition.names))
            table = open_table(source, reading, name=str(path))
            offered = table.offered
            last = held and held.without_loaded()
            holdings = _without_last_load(holdings, name, offered)
            stream = stream_for(holdings, name, offered, around, insist=True)
            if last is not None:
                stream = replace(stream, handed_floor=last.handed_floor, backlogs=last.backlogs)
            intake = ingest(
                stream, offered, table.batches(), holdings, around, loaded=True, unattended=True
            )
    except OSError as error:
        raise InputError(f"--load {path} cannot be read: {error.strerror}") from None
    reasons = ", ".join(f"{count} {reason}" for reason, count in intake.reasons.items())
    for note in (
        *table.notes,
        *_shortfalls(intake, path),
        *on_intake(intake.stream, intake.pooled, True),
    ):
        _log.warning("%s", note)
    if reasons and not intake.accepted:
        raise InputError(f"--load {path} has no row that stream {name!r} can take: {reasons}")
    _log.log(
        logging.WARNING if reasons else logging.INFO,
        "loaded %d rows of %s into stream %r, with columns %s%s",
        *(intake.accepted, path, name, stream.definition.names),
        f"; rejected {reasons}" if reasons else "",
    )
    return holdings.with_stream(intake.stream)


def _shortfalls(intake: Intake, path: Path) -> Iterator[str]:
    if "missing_label" in intake.reasons:
        yield ON_MISSING_LABELS
    if intake.unlabelled:
        yield shortfalls.of_labels(f"{intake.unlabelled} rows of {path}")
    yield from shortfalls.of_tags(intake, str(path), counted=True)
    if intake.stream.definition.keeps_history:
        yield (
            f"the rows of {path} stay out of the stream's history, since the next --load replaces "
            "them, and only the scope `local` has them; give them to `dkde push` instead"
        )


def should_load_again(holdings: Holdings, name: str, around: Surroundings) -> bool:
    """Whether the cluster turns out to define the stream otherwise than the file alone did."""
    held, variants = holdings.streams.get(name), around.variants(name)
    if held is None or held.revision or not all(part.loaded for part in held.slices):
        return False
    # Under a peer's bounds the same file would give atoms that differ from the last by a few rows.
    if held.backlogs.get(False) or any(own.has_met_its_own for own in held.backlogs.values()):
        return False
    return bool(variants) and all(v.definition.columns != held.definition.columns for v in variants)


def _without_last_load(holdings: Holdings, name: str, offered: Offered) -> Holdings:
    held = holdings.streams.get(name)
    if held is None:
        return holdings
    held = held.without_loaded()
    adopted = held.revision and offered.places_in(held.definition) is not None
    if held.explicit or held.slices or held.waiting_count or adopted:
        return holdings.with_stream(held)
    return holdings.without_stream(name)
