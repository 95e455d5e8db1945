"""Retries, errors, threads and event loops."""

import asyncio
import gc
import multiprocessing
import socket
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dkde_node
from dkde_node import AsyncClient, Client
from tests.support.lossy import LossyProxy

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("client-connection")]


def count(stream):
    return stream.summary(scope="local").count


@pytest.mark.parametrize("faults", [["lose_reply"] * 2, [429, 502, 503], [503, "lose_reply"]])
def test_a_retried_push_counts_once(node, stream, faults):
    with LossyProxy(node, *faults) as proxy, Client(proxy.url, retry_s=30) as client:
        assert client.stream(stream.name).push([1, 2, 3]).accepted == 3
    assert (count(stream), proxy.writes) == (3, len(faults) + 1)


def test_only_the_callers_own_key_makes_a_second_call_add_nothing(stream):
    for key in ("día 1", "día 1", None, None):
        assert stream.push([1, 2], idempotency_key=key).accepted == 2
    assert count(stream) == 6


def test_a_delete_whose_reply_is_lost_is_not_repeated(node, stream):
    stream.push([1])
    with LossyProxy(node, "lose_reply") as proxy, pytest.raises(dkde_node.UnreachableError):
        Client(proxy.url).stream(stream.name).delete()
    assert proxy.writes == 1


def test_a_push_that_breaks_off_says_how_many_rows_went_in(node, stream):
    with LossyProxy(node, None, 503) as proxy, pytest.raises(dkde_node.BusyError) as caught:
        Client(proxy.url, retry_s=0).stream(stream.name).push(np.ones(50_001))
    assert "first 50,000 rows went in" in caught.value.__notes__[0]
    assert count(stream) == 50_000


def test_errors_are_typed_and_carry_the_nodes_words(stream):
    with pytest.raises(dkde_node.UnknownStreamError, match=stream.name):
        stream.summary()
    stream.define("x")
    with pytest.raises(dkde_node.NoDataError, match="no data"):
        stream.quantiles(0.5)
    stream.push([1])
    with pytest.raises(dkde_node.ConflictError, match="other columns"):
        stream.define("y")
    with pytest.raises(dkde_node.InputError, match="from 0 to 1"):
        stream.quantiles(2)
    with pytest.raises(dkde_node.LimitError, match="over the limit"):
        stream.query("pdf", points=np.ones(100_001))


def test_a_wrong_token_is_an_access_error(cluster, tmp_path):
    (tmp_path / "token").write_text("s" * 32)
    node = cluster.start("--api-token-file", tmp_path / "token")
    with pytest.raises(dkde_node.AccessError):
        Client(node.url, "wrong").node()
    assert Client(node.url, "s" * 32 + "\n").node().cluster == cluster.name


def test_a_silent_node_times_out_once_and_the_error_holds_no_token():
    token = "t" * 32
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = Client(f"127.0.0.1:{silent.getsockname()[1]}", token, timeout_s=0.3, retry_s=0.2)
        with pytest.raises(dkde_node.UnreachableError, match="in time") as caught:
            client.node()
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert token not in "".join(traceback.format_exception(caught.value)) + repr(client)


@pytest.mark.parametrize("url", ["", "ftp://a", "a:port", "a b", "http://u:p@a", "http://a?x=1"])
def test_a_bad_address_is_refused_at_once(url):
    with pytest.raises(dkde_node.InputError, match="address"):
        Client(url)


async def test_the_blocking_client_works_inside_a_running_loop_as_in_a_notebook(stream):
    assert asyncio.get_running_loop().is_running()
    stream.push([4, 6, 8])
    assert stream.quantiles(0.5) == 6


async def test_the_async_client_runs_calls_side_by_side(node, stream):
    async with AsyncClient(node.url) as client:
        own = client.stream(stream.name)
        await asyncio.gather(*(own.push([value]) for value in range(21)))
        assert await own.quantiles(0.5, scope="local") == 10
        assert (await own.snapshot(scope="local")).summary().count == 21
        with pytest.raises(dkde_node.InputError):
            await own.quantiles(2)


def test_an_async_client_outlives_a_loop(node):
    client = AsyncClient(node.url)
    assert asyncio.run(client.node()).id == asyncio.run(client.node()).id


def test_threads_and_a_forked_process_share_a_client(stream):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(stream.push, [[1]] * 20))
    child = multiprocessing.get_context("fork").Process(target=stream.push, args=([1],))
    child.start()
    child.join(30)
    assert (child.exitcode, count(stream)) == (0, 21)


def test_a_client_that_is_dropped_leaves_no_thread(node):
    before = set(threading.enumerate())
    Client(node.url).node()
    gc.collect()
    assert set(threading.enumerate()) <= before
