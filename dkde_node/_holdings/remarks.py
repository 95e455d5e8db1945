"""What a stream's user should know of the rows that this node holds and does not show."""

from collections.abc import Iterator

from dkde_node._holdings.stream import LocalStream


def remarks_on(stream: LocalStream) -> Iterator[str]:
    definition = stream.definition
    if kept := stream.outlasting_count:
        yield (
            f"{kept:,.0f} rows on this node are older than the window_s of {stream.window_s:g} "
            "that another node set. They are in no answer, but are kept: a longer window brings "
            "them back, and defining the stream on this node deletes them"
        )
    if stream.floor > (definition.min_kernel_weight or 0):
        yield (
            f"this node took its rows under a min_kernel_weight of {stream.floor:g}, which holds "
            "though another node has lowered it; define the stream on this node to lower it here"
        )
    if definition.min_kernel_weight and stream.shared.count < stream.count * (1 - 1e-9):
        yield (
            "some of this node's rows are in no answer, since they weigh less, label by label, "
            "than min_kernel_weight"
        )
