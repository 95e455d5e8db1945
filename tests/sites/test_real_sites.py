"""`--min-rows` and `dkde audit` on real processes."""

import json

import numpy as np
import pytest

from dkde_node import Client
from dkde_node._model.series import label_of, tags_of
from dkde_node._protocol.wire import codec
from tests.sites.eavesdropping import summaries_in
from tests.support.forwarding import Forwarder
from tests.support.nodes import dkde, settled, wait_for

pytestmark = pytest.mark.processes

ROWS = np.random.default_rng(0).normal([60, 130], [10, 15], (400, 2))


def messages_in(connections):
    """The requests that have come whole through a forwarder."""
    for seen in map(bytes, list(connections)):
        while b"\r\n\r\n" in seen:
            head, _, rest = seen.partition(b"\r\n\r\n")
            size = int(head.lower().partition(b"content-length:")[2].split()[0])
            body, seen = rest[:size], rest[size:]
            if len(body) == size:
                yield codec.decode_request(body)


def test_the_audit_is_what_a_peer_receives_and_says_what_is_held_back(cluster):
    with Forwarder() as tap:
        peer = cluster.start("--advertise", tap.address, "--mixing", "gather")
        tap.target_port = peer.port
        site = cluster.start("--min-rows", 10, "--advertise", "none", "--seed", tap.address)
        site.define(["age", "mmhg"], tags=["ward"])
        labels, weights = ["flu"] * 397 + ["secret"] * 3, [1e6] + [1] * 399
        receipt = site.push(ROWS, labels=labels, weights=weights, tags={"ward": "east"})
        assert receipt["accepted"] == 400
        assert "4 row(s) of 'default' wait" in receipt["notes"][0]
        site.push([1.0, 2.0], "hidden")
        summary, _ = settled([peer, site], 396)

        recorded = [found for m in messages_in(tap.requests) for found in summaries_in(m)]
        assert not any(word in seen for seen in tap.requests for word in (b"secret", b"hidden"))
    audit = json.loads(dkde("audit", "--json", "--node", site.address).stdout)
    [sent] = audit["streams"]
    [series] = sent["series"]
    handed = [own for name, own in recorded if own and own.count == pytest.approx(396)]
    assert handed
    assert {name for name, _ in recorded} == {"default"}
    for own in handed:
        [(key, got)] = own.items()
        assert (label_of(key), tags_of(key)) == (series["label"], series["tags"])
        for field in ("weights", "means", "covariances"):
            assert getattr(got.kernels, field) == pytest.approx(np.array(series[field]), rel=1e-9)
        assert [got.minimum.tolist(), got.maximum.tolist()] == [series["min"], series["max"]]
    assert min(series["weights"]) >= 10
    held = {(one["name"], one["label"]): one["count"] for one in audit["held_back"]}
    assert held == {("default", "flu"): 1, ("default", "secret"): 3, ("hidden", None): 2}
    text = dkde("audit", "--kernels", "--node", site.address).stdout
    assert "396 rows of age, mmhg" in text
    assert "secret ward=east" in text

    assert summary["converged"]
    assert "--min-rows 10" in summary["warnings"][0]
    assert "warnings" not in peer.query("/quantiles", column="age", q=0.5)
    assert "estimate" in peer.query("/quantiles", column="age", q=0.999)["warnings"][0]
    assert "wait on this node" in site.warnings
    assert "min-rows" not in peer.warnings


def test_the_audit_needs_the_token_and_is_honest_without_min_rows(cluster, tmp_path):
    (tmp_path / "token").write_text("t" * 20)
    node = cluster.start("--api-token-file", tmp_path / "token", "--public-read", token="t" * 20)
    node.push([1.5, 2.5, 7.0])
    audit = Client(node.url, node.token).audit()
    assert audit.min_rows is None
    assert audit.streams[0].series[0].means == [[1.5], [2.5], [7.0]]
    assert "3 of its kernels are exact rows" in audit.warnings[0]
    node.token = None
    assert node.request("GET", "/v1/audit").status == 401


def test_a_restart_keeps_waiting_rows_and_gives_no_changed_row_away(cluster, tmp_path):
    def start(rows):
        np.savetxt(tmp_path / "rows.csv", rows, delimiter=",", header="age,mmhg", comments="")
        options = "--data-dir", tmp_path / "data", "--load", tmp_path / "rows.csv"
        return cluster.start(*options, env={"DKDE_MIN_ROWS": "10"})

    site = start(ROWS[:300])
    first = site.get("/v1/audit")["streams"][0]["series"]
    site.push(ROWS[:6, 0], "trickle")
    site.kill()
    site = start(ROWS[1:302])
    [sent] = site.get("/v1/audit")["streams"]
    assert np.array(sent["series"][0]["means"]) == pytest.approx(np.array(first[0]["means"]))
    assert "1 row(s) of 'default' that a replacement left out" in site.log
    site.push(ROWS[6:10, 0], "trickle")
    assert site.query(stream="trickle", scope="local")["mean"] == pytest.approx(
        [ROWS[:10, 0].mean()]
    )


@pytest.mark.slow
def test_rows_from_before_min_rows_stay_on_the_node_and_are_not_lost(cluster, tmp_path):
    directory = "--data-dir", tmp_path
    node = cluster.start(*directory)
    node.define(["value"], "timed", history_s=3600)
    for stream in ("default", "timed"):
        node.push([1.0, 2.0, 3.0], stream)
    wait_for(lambda: node.get("/v1/audit")["history"])
    node.push([4.0], "timed")
    node.kill()

    site = cluster.start(*directory, "--min-rows", 10)
    peer = cluster.start(seed=site)
    site.push(ROWS[:20, 0], "timed")
    settled([site, peer], 20, "timed")
    assert [stream["name"] for stream in peer.get("/v1/streams")["streams"]] == ["timed"]
    assert "taken without --min-rows 10" in site.warnings
    assert "set aside" in site.warnings
    site.stop()

    node = cluster.start(*directory, seed=peer)
    settled([node, peer], 3)
    settled([node, peer], 24, "timed")


def test_a_gateway_delivers_only_atoms_and_its_audit_shows_them_first(cluster):
    hub = cluster.start()
    with Forwarder() as tap:
        options = "--min-rows", 10, "--sync-interval", 3600, "--seed", tap.address
        gateway = cluster.start(*options)
        for value in ROWS[:23, 0]:
            gateway.push([value])
        gateway.push([1.0], "hidden")
        waiting = [one["series"] for one in gateway.get("/v1/audit")["batches"]]
        assert [weight for [series] in waiting for weight in series["weights"]] == [10, 10]
        tap.target_port = hub.port
        gateway.ok("POST", "/v1/sync")
        assert not any(b"hidden" in seen for seen in tap.requests)
    wait_for(lambda: hub.request("GET", "/v1/streams/default").json.get("count") == 20)
    taken = [one["series"] for one in hub.get("/v1/audit")["history"]]
    assert sorted(map(str, taken)) == sorted(map(str, waiting))

    assert "--min-rows 10" in hub.query()["warnings"][-1]


@pytest.mark.parametrize("least", [0, 1, 10_001])
def test_a_useless_min_rows_is_refused(least):
    result = dkde("serve", "--listen", "127.0.0.1:0", "--min-rows", least)
    assert result.returncode == 2
    assert "--min-rows must be between 2 and 10000" in result.stderr
