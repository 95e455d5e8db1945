"""Use every method of the client on the node at argv[1], and print all that came back.

The node waits for a second one, which is at argv[2].
"""

import asyncio
import json
import sys
import time

import numpy as np

import dkde_node
from dkde_node import AsyncClient, Client, Column

ROWS = np.column_stack([np.arange(1.0, 102), np.random.default_rng(0).random(101)])
POINTS = [[10, 0.5], [90, 0.1], [None, 0.5]]


def plain(value):
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    names = [name for name in dir(value) if not name.startswith("_")]
    return {name: getattr(value, name) for name in names if not callable(getattr(value, name))}


def refusal(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except dkde_node.DkdeError as error:
        return type(error).__name__
    return None


def first(call, is_wanted):
    deadline = time.monotonic() + 90
    while not is_wanted(answer := call()):
        assert time.monotonic() < deadline, answer
        time.sleep(0.1)
    return answer


async def awaited_median(url):
    async with AsyncClient(url) as client:
        return await client.stream("s").quantiles(0.5, "ms", scope="local")


def calls(client, peer):
    stream = client.stream("s")
    yield "unknown stream", refusal(stream.summary)
    columns = [Column("ms", "log"), Column("load", lower=0, upper=1)]
    yield "define", stream.define(columns, bandwidth=[0.2, 0.1], window_s=3600)
    yield "no data", refusal(stream.quantiles, 0.5, "ms")
    for attempt in ("push", "push again"):
        yield attempt, stream.push(ROWS, labels=["a"] * 50 + ["b"] * 51, idempotency_key="once")
    yield "bad rows", stream.push({"load": [2, None], "ms": [1, 1]})
    yield "conflict", refusal(stream.define, "other")
    yield "bad level", refusal(stream.quantiles, 2, "ms")
    yield "past a limit", refusal(stream.query, "pdf", points=np.ones((100_001, 2)))
    yield "summary", stream.summary()
    yield "median", stream.quantiles(0.5, "ms")
    yield "awaited median", asyncio.run(awaited_median(client.url))
    yield "whole answer", stream.query("quantiles", q=[0.1, 0.9], column="ms", label="b")
    yield "cdf", stream.cdf([20, 60], "ms", smooth=True)
    yield "pdf", stream.pdf(POINTS)
    yield "logpdf", stream.logpdf([30], given={"load": 0.5})
    yield "unusual", stream.score([[50, 0.5], [5000, 0.5]]) < 0.01
    yield "classify", stream.classify(POINTS, priors="equal").posteriors
    yield "probability", stream.probability({"ms": 10}, {"ms": 30})
    yield "grid", stream.grid(["ms", "load"], size=3, lower=[1, 0], upper=[100, 1])
    yield "draw", stream.draw(7, seed=1).shape
    yield "mixture", stream.mixture().pdf(POINTS[:2])
    yield "snapshot", stream.snapshot().pdf(POINTS)
    yield "freeze", stream.freeze_baseline()
    yield "replace", stream.push(ROWS[:11], weights=[2] * 11, replace=True)
    yield "drift", stream.drift("baseline").by_column
    yield "streams", client.streams()
    yield "drop baseline", stream.drop_baseline()
    yield "alone", (client.healthy(), client.ready())
    yield "join", first(lambda: client.join(peer), lambda answer: answer.joined)
    first(stream.summary, lambda answer: (answer.nodes, round(answer.count)) == (2, 22))
    yield "pooled", stream.query("quantiles", q=[1], column="ms").values
    yield "node", client.node()
    yield "peers", client.peers()
    yield "metrics", "dkde_nodes 2" in client.metrics()
    yield "delete", stream.delete()
    yield "leave", client.leave()


with Client(sys.argv[1]) as client:
    print(json.dumps(dict(calls(client, sys.argv[2])), default=plain))
