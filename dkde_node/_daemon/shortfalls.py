"""What to say of rows that count, but not under the label or the tags that they came with."""

from collections.abc import Iterator

from dkde_node._holdings.ingest import Intake


def of_labels(rows: str) -> str:
    return f"{rows} count without their label, which is too long or past the limit of labels"


def of_tags(intake: Intake, source: str, *, counted: bool = False) -> Iterator[str]:
    """Without a count, the notes of several batches are the same, and so are told once."""
    if intake.overflowed:
        yield (
            f"{intake.overflowed if counted else 'some'} rows of {source} count under the tag "
            "value 'other', since their own is too long or past the limit of series; use tags with "
            "fewer values"
        )
    if intake.ignored_tags:
        yield (
            f"rows of {source} count without the tags {intake.ignored_tags}, which the stream's "
            "definition lacks; define it again with these among its `tags`"
        )
