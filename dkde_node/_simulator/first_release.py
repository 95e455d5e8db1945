"""Make a simulated node pass for one of release 0.1.0, which gossips and knows wire 1 alone."""

from dataclasses import replace as with_fields
from typing import TypeVar

from msgspec.structs import replace

from dkde_node._protocol.messages import Clock, Greeting, Header, Reply, Request
from dkde_node._protocol.settings import ProtocolSettings

_Message = TypeVar("_Message", bound=Request | Reply)


def settings_like(settings: ProtocolSettings) -> ProtocolSettings:
    return with_fields(settings, mixing="gossip", silence=False, dials_out=False)


def stripped(message: _Message) -> _Message:
    """Without the fields that were appended since, which that release neither writes nor reads."""
    was = message.header
    clock = Clock(was.clock.number, was.clock.age_s, was.clock.pace, was.clock.slowest)
    header = Header(was.cluster, was.sender, was.address, was.configured, clock)
    if isinstance(message, Greeting):
        return replace(message, header=header, call_back=False)
    return replace(message, header=header)
