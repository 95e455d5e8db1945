"""Read all that a node starts from. If any of it is wrong, nothing has been changed."""

import secrets
from contextlib import ExitStack, closing
from dataclasses import dataclass

from dkde_node._api.shapes.operations import Receipt
from dkde_node._daemon import clock
from dkde_node._daemon.local.loading import load
from dkde_node._daemon.secret_file import SecretFile
from dkde_node._daemon.settings import Settings
from dkde_node._daemon.storage.store import Store
from dkde_node._holdings.defining import define
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.stream import Sizing
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._protocol.messages import Identity


@dataclass(frozen=True)
class Opened:
    keys: SecretFile | None
    tokens: SecretFile | None
    store: Store | None
    identity: Identity
    peers: dict[int, str]
    holdings: Holdings
    receipts: dict[bytes, Receipt]
    load_is_provisional: bool  # the file alone has defined its stream


def open_node(settings: Settings, resources: ExitStack) -> Opened:
    keys, tokens = (
        None if path is None else SecretFile(path, option)
        for path, option in (
            (settings.cluster_key_file, "--cluster-key-file"),
            (settings.api_token_file, "--api-token-file"),
        )
    )
    sizing = Sizing(settings.protocol.stored_kernels, settings.protocol.merge_cost)
    if settings.data_dir is None:
        store, identity, peers, receipts = None, Identity(secrets.randbits(63), 1), {}, {}
        holdings = _configured(Holdings(), settings, sizing)
    else:
        store = resources.enter_context(closing(Store(settings.data_dir)))
        stored, receipts = store.read_holdings(sizing), store.read_receipts()
        holdings = _configured(stored.at(clock.now()), settings, sizing)
        store.save(stored, holdings, {})
        identity, peers = store.next_identity(settings.protocol.cluster), store.read_peers()
    provisional = settings.load is not None and holdings.streams[settings.stream].revision == 0
    return Opened(keys, tokens, store, identity, peers, holdings, receipts, provisional)


def _configured(holdings: Holdings, settings: Settings, sizing: Sizing) -> Holdings:
    around = Surroundings(clock.now(), sizing, settings.protocol.pace.period_s)
    if settings.load is not None and (held := holdings.streams.get(settings.stream)):
        # First, so that rows about to be replaced do not stand in the way of a new definition.
        holdings = holdings.with_stream(held.without_loaded())
    for name, definition in settings.definitions.items():
        holdings = define(holdings, name, definition, around)
    if settings.load is not None:
        holdings = load(holdings, settings.stream, settings.load, settings.reading, around)
    return holdings
