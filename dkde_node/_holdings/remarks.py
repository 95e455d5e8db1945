"""What a stream's user should know of the rows that this node holds and does not show."""

from collections.abc import Iterator

from dkde_node._holdings.stream import LocalStream


def remarks_on(stream: LocalStream) -> Iterator[str]:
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
