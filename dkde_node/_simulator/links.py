"""What happens to a message between two addresses."""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Conditions:
    delay_s: float = 0.001  # one way
    jitter_s: float = 0.0  # each message takes up to this much longer, which reorders them
    request_loss: float = 0.0
    reply_loss: float = 0.0
    duplication: float = 0.0  # the chance that a request arrives twice


@dataclass(frozen=True, slots=True, eq=False)
class Cut:
    """Messages from these addresses to those vanish."""

    senders: Collection[str]
    receivers: Collection[str]
    replies_pass: bool  # as through a firewall, which only stops calls

    def stops(self, sender: str, receiver: str, is_reply: bool) -> bool:
        crosses = sender in self.senders and receiver in self.receivers
        return crosses and not (is_reply and self.replies_pass)
