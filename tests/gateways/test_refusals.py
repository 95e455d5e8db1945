"""What a gateway or its hub will not do, and how each says so."""

import pytest

from tests.support.nodes import dkde, settled, wait_for

pytestmark = pytest.mark.processes


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--sync-interval", 60], "needs a --seed"),
        (["--sync-interval", 0, "--seed", "127.0.0.1:1"], "--sync-interval is 0.1 to"),
        (["--sync-interval", "nan", "--seed", "127.0.0.1:1"], "--sync-interval is 0.1 to"),
        (["--sync-interval", 60, "--seed", "127.0.0.1:1", "--load", __file__], "dkde push"),
    ],
)
def test_options_that_make_no_gateway_are_refused(options, cause):
    result = dkde("serve", *options)
    assert (result.returncode, cause in result.stderr) == (2, True)


def test_a_call_that_is_turned_away_names_the_cause_and_keeps_the_rows(
    cluster, gateway_to, tmp_path
):
    (key := tmp_path / "key").write_text("a secret of some length\n")
    locked, stranger = cluster.start("--cluster-key-file", key), cluster.start("--cluster", "other")
    other = gateway_to(locked, options=["--cluster-key-file", key])
    other.ok("POST", "/v1/sync")
    plain = gateway_to(stranger)
    gateway = gateway_to(locked, stranger, plain)
    gateway.push([1, 2, 3])
    answer = gateway.request("POST", "/v1/sync")
    assert answer.status == 503
    for cause in ("share no cluster key", "belongs to cluster 'other'", "it is a gateway"):
        assert cause in answer.detail
    assert gateway.get("/v1/node")["calls"]["waiting_rows"] == 3

    member = cluster.start(seed=plain)
    wait_for(lambda: "it is a gateway" in member.warnings)
    for method, path, body, cause in (
        ("POST", "/v1/join", {"address": member.address}, "use --seed"),
        ("DELETE", "/v1/streams/default?everywhere=true", None, "ask a node of the cluster"),
        ("POST", "/v1/streams/default/samples?replace=true", {"samples": [1]}, "has history"),
        (
            "PUT",
            "/v1/streams/s",
            {"columns": [{"name": "x"}], "min_kernel_weight": 5},
            "--min-rows",
        ),
    ):
        refused = gateway.request(method, path, body)
        assert (refused.status, cause in refused.detail) == (409, True)


def test_a_directory_changes_its_role_only_where_no_row_is_lost(cluster, gateway_to, tmp_path):
    hub, folder = cluster.start(), tmp_path / "pump"
    alone = cluster.start("--data-dir", folder)
    alone.push([1, 2, 3])
    alone.stop()
    gateway = gateway_to(hub, name="pump")
    wait_for(lambda: gateway.ok("POST", "/v1/sync") and settled([hub], 3, timeout_s=1))
    gateway.push([4])
    gateway.kill()

    member = cluster.start("--data-dir", folder, seed=hub)
    settled([hub, member], 4)
    member.stop()
    refused = dkde(
        "serve",
        "--listen=127.0.0.1:0",
        "--data-dir",
        folder,
        "--sync-interval=9",
        "--seed",
        hub.address,
    )
    assert (refused.returncode, "holds a history" in refused.stderr) == (2, True)
