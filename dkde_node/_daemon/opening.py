"""Read all that a node starts from. If any of it is wrong, nothing has been changed."""

import secrets
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from dkde_node._daemon import clock
from dkde_node._daemon.local.keeper import Keeper
from dkde_node._daemon.local.loading import load
from dkde_node._daemon.secret_file import SecretFile
from dkde_node._daemon.settings import Settings
from dkde_node._daemon.storage.contents import Contents
from dkde_node._daemon.storage.store import Store
from dkde_node._holdings import delivering
from dkde_node._holdings.defining import define
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.site import withholding
from dkde_node._holdings.slices import Sizing
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._protocol.messages import Identity


@dataclass(frozen=True)
class Opened:
    keys: SecretFile | None
    tokens: SecretFile | None
    keeper: Keeper
    identity: Identity
    load_is_provisional: bool  # the file alone has defined its stream


def open_node(settings: Settings, resources: ExitStack) -> Opened:
    keys, tokens = (
        None if path is None else SecretFile(path, option)
        for path, option in (
            (settings.cluster_key_file, "--cluster-key-file"),
            (settings.api_token_file, "--api-token-file"),
        )
    )
    sizing, store = Sizing.of(settings.protocol), None
    if settings.data_dir is not None:
        store = resources.enter_context(closing(Store(settings.data_dir, sizing)))
    stored = store.stored.holdings if store else Holdings()
    holdings = stored.by_wall_clock(clock.wall_offset_s()).at(clock.now())
    holdings = replace(holdings, outbox=holdings.outbox.reopened(secrets.randbits(63)))
    if settings.sync_interval_s is None:
        holdings = replace(holdings, dispatches=None)
    else:
        holdings = delivering.started(holdings, clock.wall_offset_s())
    holdings = withholding.opened(holdings, sizing.min_rows, clock.now() + clock.wall_offset_s())
    holdings = _configured(holdings, settings, sizing)
    holdings.prepare()

    memory_only = Contents(Identity(secrets.randbits(63), 1))
    contents = store.begin(settings.protocol.cluster) if store else memory_only
    assert contents.identity is not None
    keeper = Keeper(store, replace(contents, holdings=holdings))
    keeper.store_at_start()
    provisional = settings.load is not None and holdings.streams[settings.stream].revision == 0
    return Opened(keys, tokens, keeper, contents.identity, provisional)


def _configured(holdings: Holdings, settings: Settings, sizing: Sizing) -> Holdings:
    period_s, offset_s = settings.protocol.pace.period_s, clock.wall_offset_s()
    around = Surroundings(clock.now(), sizing, period_s, offset_s=offset_s)
    if settings.load is not None and (held := holdings.streams.get(settings.stream)):
        # First, so that rows about to be replaced do not stand in the way of a new definition.
        holdings = holdings.with_stream(held.without_loaded())
    for name, definition in settings.definitions.items():
        holdings = define(holdings, name, definition, around)
    if settings.load is not None:
        holdings = load(holdings, settings.stream, settings.load, settings.reading, around)
    return holdings
