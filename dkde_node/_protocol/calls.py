"""The protocol's one effect, a request to send, and the way that it can go wrong."""

from dataclasses import dataclass

from dkde_node._protocol.messages import FIRST_VERSION, Request, Versions


@dataclass(frozen=True, slots=True, eq=False)
class Call:
    """The driver sends this and reports exactly one outcome: a reply or a `Failure`."""

    address: str
    request: Request
    sent_at: float
    timeout_s: float
    peer: int | None = None  # the id expected at the address; None when redialling
    reader_speaks: Versions = FIRST_VERSION  # as the peer has just said


@dataclass(frozen=True, slots=True)
class Failure:
    cause: str
    # True only when the request cannot have arrived. After a timeout, nobody knows.
    undelivered: bool = False
