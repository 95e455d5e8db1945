"""A snapshot that one version wrote gives the same answers in the other."""

import json

import pytest

from tests.compatibility.comparing import TODAY, losses, output_of
from tests.compatibility.streams import STREAMS, fill, weight_of
from tests.support.nodes import settled

pytestmark = [pytest.mark.processes, pytest.mark.tools]


@pytest.mark.parametrize("written_by", ["the release", "today"])
def test_the_other_version_reads_it_whole(cluster, old, tmp_path, written_by):
    writer, reader = (TODAY, old) if written_by == "today" else (old, TODAY)
    node = cluster.start(env=writer)
    fill(node)
    weights = {}
    for name in STREAMS:
        settled([node], weight_of(name), name)
        node.ok("PUT", f"/v1/streams/{name}/baseline")
        for scope in ("cluster", "local", "baseline"):
            path = tmp_path / f"{name}-{scope}.json"
            path.write_text(json.dumps(node.query("/snapshot", name, scope=scope)))
            weights[path] = weight_of(name)

    expected = output_of("snapshot_user", writer, *weights)
    saved = [f"{path}.again" for path in weights]
    found = output_of("snapshot_user", reader, *weights, *saved)
    assert [one["count"] for one in expected] == pytest.approx(list(weights.values()))
    for one, other in zip(expected * 2, found, strict=True):
        # From three columns up, today's quantiles come from margins, and are the closer ones.
        quantiles = one["quantiles"], other["quantiles"]
        assert losses(*quantiles, rel=0.05 if len(quantiles[0]) > 2 else 1e-6) == []
        assert losses(one, other, ["quantiles"], rel=1e-6) == []
    if reader is TODAY:
        for path in weights:
            copy = path.with_suffix(".json.again")
            assert losses(json.loads(path.read_text()), json.loads(copy.read_text()), rel=0) == []
