"""What an exchange moves: the streams' kernels, and the census that says how to scale them."""

from __future__ import annotations

import msgspec

from dkde_node._protocol.gossip.census import Census
from dkde_node._protocol.gossip.sample import RowTokens
from dkde_node._protocol.streams import SharedStreams


class Mass(msgspec.Struct, frozen=True):
    census: Census
    streams: SharedStreams

    @classmethod
    def of_contributor(cls, streams: SharedStreams, token: int, row_tokens: RowTokens = ()) -> Mass:
        return cls(Census(1.0, 0.0, ((token, 1.0),), row_tokens), streams)

    @classmethod
    def of_relay(cls) -> Mass:
        return cls(Census(share=0.0, absent=1.0, tokens=(), row_tokens=()), SharedStreams())

    @classmethod
    def nothing(cls) -> Mass:
        return cls(Census(share=0.0, absent=0.0, tokens=(), row_tokens=()), SharedStreams())

    def halved(self) -> Mass:
        return Mass(self.census.halved(), self.streams.scaled(0.5))

    def joined(self, other: Mass) -> Mass:
        return Mass(self.census.joined(other.census), self.streams.joined(other.streams))
