"""What a stream's user should know of the rows that this node holds and does not show."""

from collections.abc import Iterator

from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.stream import LocalStream


def remarks_on(stream: LocalStream, with_waiting: bool = True) -> Iterator[str]:
    if with_waiting and (waiting := _on_waiting(stream)):
        yield waiting
    yield from _on_holding_back(stream)
    if kept := stream.outlasting_count:
        yield (
            f"{kept:,.0f} rows on this node are older than the window_s of {stream.window_s:g} "
            "that another node set. They are in no answer, but are kept: a longer window brings "
            "them back, and defining the stream on this node deletes them"
        )
    if doubted := stream.doubted_count:
        yield (
            f"{doubted:,.0f} rows from before this machine's last start, or this node's upgrade, "
            "have left the window by the wall clock. If that clock is wrong, set it, and they "
            "come back"
        )
    if stream.floor > stream.defined_floor:
        yield (
            f"this node took rows under a min_kernel_weight of {stream.floor:g}, which holds "
            "though another node has lowered it; define the stream on this node to lower it here"
        )
    if stream.floor and stream.shared.count < stream.count * (1 - 1e-9):
        yield (
            "some of this node's rows are in no answer, since they weigh less, label by label, "
            "than their min_kernel_weight"
        )
    if len(stream.labels - {None}) > stream.sizing.capacity.labels:
        yield "this node holds more labels than the limit, so the lightest count without theirs"


def site_warnings(holdings: Holdings) -> Iterator[tuple[str, int, str]]:
    """Each with its stream's name and a number. Waiting is a fault only once it has lasted."""
    for name, stream in holdings.streams.items():
        if stream.backlogs or stream.sizing.min_rows:
            is_stuck = any(
                own.waiting and own.waiting.ripe_at.min() <= own.checked_at
                for own in stream.backlogs.values()
            )
            texts = [_on_waiting(stream) if is_stuck else None, *_on_holding_back(stream)]
            yield from ((name, at, text) for at, text in enumerate(texts) if text)
    if holdings.withheld:
        yield (
            "",
            0,
            (
                f"the history that this node stored without --min-rows {holdings.min_rows} is set "
                "aside, so rows that no peer has are in no answer; they come back if the node is "
                "started as it was"
            ),
        )


def on_intake(stream: LocalStream, pooled: float, replacing: bool) -> tuple[str, ...]:
    """For whoever has just given a site some rows."""
    texts = pooled and _on_pooling(stream.name, pooled), replacing and _on_lingering(stream)
    return tuple(text for text in (_on_waiting(stream), *texts) if isinstance(text, str))


def _on_waiting(stream: LocalStream) -> str | None:
    rows = [backlog.waiting for backlog in stream.backlogs.values() if backlog.waiting]
    if not rows:
        return None
    least = max(own.leasts.max() for own in rows)
    return (
        f"{_rows(stream.waiting_count)} of {stream.name!r} wait on this node, and are in no "
        f"answer: under --min-rows {least:g} a row leaves only with so many others that are like "
        "it in tags, label, gaps and weight. `dkde audit` lists them"
    )


def _on_pooling(name: str, rows: float) -> str:
    return (
        f"{_rows(rows)} of {name!r} from this node count without their tags or their label, since "
        "their groups were smaller than --min-rows"
    )


def _on_lingering(stream: LocalStream) -> str | None:
    rows = sum(backlog.lingering for backlog in stream.backlogs.values())
    if not rows:
        return None
    return (
        f"{_rows(rows)} of {stream.name!r} that a replacement left out still count: they are "
        "fewer than --min-rows, so their going would give them away. They go once enough others "
        "do, or with the stream"
    )


def _on_holding_back(stream: LocalStream) -> Iterator[str]:
    """What `--min-rows` has cost so far."""
    backlogs = stream.backlogs.values()
    if pooled := sum(backlog.pooled for backlog in backlogs):
        yield _on_pooling(stream.name, pooled)
    if expired := sum(backlog.expired for backlog in backlogs):
        yield (
            f"{_rows(expired)} of {stream.name!r} grew too old as they waited under --min-rows, "
            "and never counted; a longer window gives rows more time"
        )
    yield from filter(None, [_on_lingering(stream)])
    if unproven := stream.unproven_count:
        yield (
            f"{_rows(unproven)} of {stream.name!r} were taken without --min-rows "
            f"{stream.sizing.min_rows}, so they are kept on this node and are in no answer; send "
            "them again with `replace`, or start the node as it was"
        )


def _rows(count: float) -> str:
    return f"{count:,.0f} row(s)" if count >= 100 else f"{count:.3g} row(s)"
