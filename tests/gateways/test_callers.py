"""The list of gateways ends the same on every node, whatever the order of the news."""

import random

from dkde_node import _limits as limits
from dkde_node._protocol.history.callers import Caller, Callers

NOW = 1_800_000_000.0


def caller(number, serial=0, called_at=NOW, streams=("s",)):
    return Caller(number, f"gw{number}", called_at, 900.0, 0.0, streams, False, serial)


def test_two_nodes_with_thousands_of_gateways_come_level_by_swapping_buckets():
    rng = random.Random(0)
    news = [caller(rng.randrange(3000), rng.randrange(3), NOW - rng.random()) for _ in range(6000)]
    one, other = Callers().plus(news[::2], NOW), Callers().plus(news[1::2], NOW)
    for _ in range(10):
        one, other = (
            one.plus(other.beyond(one.by_mark), NOW),
            other.plus(one.beyond(other.by_mark), NOW),
        )
    latest = {c.id: c for c in sorted(news, key=lambda c: (c.serial, c.called_at))}
    assert one.by_id == other.by_id == latest
    assert len(one.plus([caller(7, 9)], NOW).beyond(other.by_mark)) < 20


def test_a_record_by_a_wrong_clock_gives_way_to_the_next_call():
    held = Callers().plus([caller(1, 5, NOW + 1e8)], NOW).plus([caller(1, 6)], NOW)
    assert held.by_id[1].called_at == NOW


def test_the_longest_silent_go_first(monkeypatch):
    monkeypatch.setattr(limits, "MAX_GATEWAYS", 2)
    held = Callers().plus([caller(n, 0, NOW - 100 * n) for n in range(3)], NOW)
    assert [*held.by_id] in ([0, 1], [1, 0])
    assert [*held.aged(NOW - 50 + limits.MAX_GATEWAY_SILENCE_S).by_id] == [0]


def test_a_gateway_of_many_streams_is_taken_to_feed_all():
    held = Callers().plus([caller(1), caller(2, streams=None), caller(3, streams=())], NOW)
    assert [[c.id for c in held.feeding(name)] for name in ("s", "t")] == [[1, 2], [2]]
