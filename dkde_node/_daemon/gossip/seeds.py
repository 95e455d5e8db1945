"""Seeds by name. A name stands for all its addresses, and is resolved again and again."""

import asyncio
import math
import socket
from dataclasses import dataclass, field, replace

from dkde_node import _limits as limits
from dkde_node._daemon import clock
from dkde_node._daemon.addresses import Address, ip_of
from dkde_node._errors import LimitError

JOIN_PATIENCE_S = 600  # a mistyped address is not dialled for ever

_RESOLVE_TIMEOUT_S = 2


@dataclass(slots=True)
class Seed:
    address: Address
    configured: bool  # by --seed, rather than by a request to join
    give_up_at: float = math.inf
    resolved: list[str] = field(default_factory=list)  # kept while the name does not resolve
    answered_at: float = -math.inf
    fault: str | None = None
    _lookup: asyncio.Task[None] | None = None

    async def resolve(self) -> None:
        """A slow lookup goes on in the background, and is not started twice."""
        if self._lookup is None or self._lookup.done():
            self._lookup = asyncio.create_task(self._look_up())
        await asyncio.wait([self._lookup], timeout=_RESOLVE_TIMEOUT_S)

    async def _look_up(self) -> None:
        hosts = [self.address.host]
        if ip_of(self.address.host) is None:
            try:
                found = await asyncio.get_running_loop().getaddrinfo(
                    self.address.host, None, type=socket.SOCK_STREAM
                )
            except (OSError, UnicodeError) as error:
                self.fault = f"its name does not resolve ({getattr(error, 'strerror', error)})"
                return
            hosts = sorted({str(entry[4][0]) for entry in found})[: limits.MAX_SEEDS]
        self.resolved = [str(replace(self.address, host=host)) for host in hosts]
        self.fault = None


class Seeds:
    def __init__(self, configured: tuple[Address, ...], tls: bool) -> None:
        self._tls = tls
        self._seeds = {a: Seed(a, configured=True) for a in map(self._secured, configured)}

    def __bool__(self) -> bool:
        return bool(self._seeds)

    @property
    def addresses(self) -> list[str]:
        return [address for seed in self._seeds.values() for address in seed.resolved]

    @property
    def faults(self) -> list[str]:
        return [f"{seed.address}: {seed.fault}" for seed in self._seeds.values() if seed.fault]

    def spread_by(self, number: int) -> list[str]:
        """The addresses, with each name's in an order that differs from one number to the next."""
        found: list[str] = []
        for own in (seed.resolved for seed in self._seeds.values() if seed.resolved):
            found += own[number % len(own) :] + own[: number % len(own)]
        return found

    def add(self, address: Address) -> Seed:
        address = self._secured(address)
        if address not in self._seeds:
            if len(self._seeds) >= limits.MAX_SEEDS:
                raise LimitError(f"this node has {limits.MAX_SEEDS} seeds, which is the limit")
            self._seeds[address] = Seed(address, False, clock.now() + JOIN_PATIENCE_S)
        return self._seeds[address]

    async def resolve(self) -> None:
        now = clock.now()
        self._seeds = {a: seed for a, seed in self._seeds.items() if now < seed.give_up_at}
        await asyncio.gather(*(seed.resolve() for seed in self._seeds.values()))

    def answered(self, address: str) -> None:
        for seed in self._behind(address):
            seed.answered_at, seed.give_up_at = clock.now(), math.inf

    def name_of(self, address: str) -> str | None:
        """The name that a seed's certificate should bear."""
        names = (seed.address.host for seed in self._behind(address) if seed.address.tls)
        return next(names, None)

    def by_name(self, warnings: dict[str, str]) -> dict[str, str]:
        """The protocol warns by address. One stale address among a name's is no cause for alarm."""
        kept = {topic: text for topic, text in warnings.items() if not topic.startswith("seed ")}
        for seed in self._seeds.values():
            texts = [warnings.get(f"seed {address}") for address in seed.resolved]
            if not seed.configured and seed.answered_at > -math.inf:
                continue
            if seed.fault is not None:
                kept[f"seed {seed.address}"] = f"seed {seed.address} is unreachable: {seed.fault}"
            elif texts and None not in texts:
                named = "" if seed.resolved == [str(seed.address)] else f"{seed.address}: "
                kept[f"seed {seed.address}"] = f"{named}{texts[0]}"
        return kept

    def _behind(self, address: str) -> list[Seed]:
        return [seed for seed in self._seeds.values() if address in seed.resolved]

    def _secured(self, address: Address) -> Address:
        """A node that serves TLS expects its seeds to."""
        return replace(address, tls=address.tls or self._tls)
