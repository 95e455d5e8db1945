import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from dkde_node import _limits as limits
from tests.support.nodes import wait_for

pytestmark = pytest.mark.processes


def post(node, stream, body, content_type="application/json", key=None, **parameters):
    headers = {"Content-Type": content_type} | ({"Idempotency-Key": key} if key else {})
    return node.request("POST", f"/v1/streams/{stream}/samples", body, headers, **parameters)


def local(node, stream, suffix="", **parameters):
    return node.query(suffix, stream, scope="local", **parameters)


def test_the_first_rows_create_the_stream(node):
    receipt = node.push([[1.5, 2], [3, 4]], "first", columns=["a", "b"])
    assert receipt == {"accepted": 2, "rejected": 0, "reasons": {}, "durable": False}
    assert local(node, "first")["mean"] == [2.25, 3]
    assert "first" in [stream["name"] for stream in node.get("/v1/streams")["streams"]]


def test_columns_are_matched_by_name_in_any_order_and_case(node):
    node.define(["a", "b"], "named")
    node.push([[20, 1]], "named", columns=["B", "a"])
    assert local(node, "named")["mean"] == [1, 20]


def test_each_bad_row_is_counted_under_its_first_fault(node):
    node.define([{"name": "x", "lower": 0}], "faults")
    body = b'{"samples": [4, null, "NA", 1e999, -1, 5, 6, 8], "weights": [1,1,1,1,1,-2,1,1]}'
    assert post(node, "faults", body).json["reasons"] == {
        "missing": 2,
        "non_finite": 1,
        "out_of_bounds": 1,
        "bad_weight": 1,
    }
    assert local(node, "faults", "/quantiles", q=0.5)["values"] == [6]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not JSON"),
        (b'{"samples": [[1, 2]', "not JSON"),
        (b"[[1, 2]]", "Expected `object`"),
        (b'{"sample": [[1, 2]]}', "unknown field `sample`"),
        (b'{"samples": [[1, 2], [3]]}', "row 2"),
        (b'{"samples": [[1, 2, 3]]}', "3 column"),
        (b'{"samples": [[1, 2]], "columns": ["a", "c"]}', "['a', 'b']"),
        (b'{"samples": [[1, 2]], "columns": ["a"]}', "`columns` names 1"),
        (b'{"samples": [[1, 2]], "columns": ["a", "a"]}', "['a', 'b']"),
        (b'{"samples": [[1, 2]], "weights": [1, 2]}', "2 `weights` for 1 rows"),
        (b'{"samples": [[1, 2]], "labels": []}', "0 `labels` for 1 rows"),
        (b'{"samples": ' + b"[" * 50_000, "samples"),
    ],
    ids=range(12),
)
def test_a_malformed_request_names_its_cause_and_changes_nothing(node, body, cause):
    node.define(["a", "b"], "strict")
    answer = post(node, "strict", body)
    assert answer.status == 422
    assert cause in answer.detail
    assert local(node, "strict")["count"] == 0


def test_a_malformed_request_creates_no_stream(node):
    assert post(node, "never", b'{"samples": [[1], [2, 3]]}').status == 422
    assert node.request("GET", "/v1/streams/never").status == 404


def test_a_number_as_a_label_is_its_shortest_text(node):
    node.push([1, 2, 3, 4, 5], "numbered", labels=[1, 1.0, "1", 2.5, True])
    assert local(node, "numbered")["class_counts"] == {"1": 3, "2.5": 1, "true": 1}


def test_a_label_past_the_limit_is_rejected_and_counted(node):
    labels = [f"class {n}" for n in range(limits.MAX_LABELS + 1)]
    receipt = node.push([*range(len(labels)), 7, 8], "many", labels=[*labels, None, "x" * 201])
    assert receipt["reasons"] == {"too_many_labels": 1, "missing_label": 1, "label_too_long": 1}
    assert node.push([1], "many", labels=["class 0"])["accepted"] == 1
    assert local(node, "many")["classes"] == sorted(labels[:-1])
    node.ok("DELETE", "/v1/streams/many")


def test_a_repeated_key_returns_the_first_answer_even_when_sent_at_once(node):
    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(lambda _: post(node, "once", {"samples": [1, 2]}, key="k"), range(8))
        )
    assert [answer.json["accepted"] for answer in answers] == [2] * 8
    assert post(node, "once", {"samples": [3]}, key="k").status == 422
    assert local(node, "once")["count"] == 2
    assert post(node, "other", {"samples": [3]}, key="k").json["accepted"] == 1


def test_a_refused_request_does_not_use_up_its_key(node):
    assert post(node, "retried", b"{", key="k").status == 422
    assert post(node, "retried", {"samples": [1]}, key="k").json["accepted"] == 1


def test_replace_keeps_the_old_rows_unless_it_has_new_ones(node):
    node.push([1, 2, 3], "swapped")
    assert post(node, "swapped", {"samples": [None]}, replace="true").json["accepted"] == 0
    assert local(node, "swapped")["count"] == 3
    post(node, "swapped", {"samples": [9]}, replace="true")
    assert (local(node, "swapped")["count"], local(node, "swapped")["min"]) == (1, [9])


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (b"a,b\n1.5,2\n3,4\n", "text/csv"),
        (b"1.5,2\n3,4\n", "text/csv"),
        ("\ufeffReadings\n\nB;when;A\n2;1;1,5\n4;2;3\n".encode(), "text/csv"),
        ("a\tb\tµ\n1.5\t2\tx\n3\t4\ty\n".encode("latin-1"), "text/csv; charset=latin-1"),
        (b'{"a": 1.5, "b": 2}\n{"b": 4, "a": 3}\n', "application/x-ndjson"),
        (b'{"samples": [[1.5, 2], [3, 4]]}', "application/x-www-form-urlencoded"),
        (b'{"samples": [[1.5, 2], [3, 4]]}', "text/plain"),
    ],
)
def test_tables_are_read_like_json(node, body, content_type):
    node.define(["a", "b"], "table")
    assert post(node, "table", body, content_type, replace="true").json["accepted"] == 2
    assert local(node, "table")["mean"] == [2.25, 3]


def test_parameters_say_how_to_read_a_table(node):
    body = b"id,t,kind\n1,20,in\n2,-200,in\n3,10,out\n"
    answer = post(node, "options", body, "text/csv", columns="t", label="kind", missing="-200")
    assert answer.json["reasons"] == {"missing": 1}
    assert local(node, "options")["class_counts"] == {"in": 1, "out": 1}
    assert "Content-Type" in post(node, "options", body, label="kind").detail


def test_a_compressed_body_is_read(node):
    path, headers = "/v1/streams/zipped/samples", {"Content-Encoding": "gzip"}
    body = gzip.compress(json.dumps({"samples": list(range(1000))}).encode())
    assert node.request("POST", path, body, headers).json["accepted"] == 1000
    assert node.request("POST", path, b"not gzip at all", headers).status == 400


def test_one_request_takes_100000_rows_of_50_labels(node):
    rows = np.random.default_rng(0).normal(size=(100_000, 2))
    assert node.push(rows, "large", labels=[n % 50 for n in range(100_000)])["accepted"] == 100_000
    summary = local(node, "large")
    assert (summary["count"], len(summary["classes"])) == (pytest.approx(100_000), 50)
    assert summary["mean"] == pytest.approx(rows.mean(axis=0))
    node.ok("DELETE", "/v1/streams/large")


def test_a_window_that_has_run_empty_has_no_data(node):
    node.define(["ms"], "brief", window_s=1)
    node.push([5, 6, 7], "brief")
    wait_for(lambda: local(node, "brief")["count"] == 0)
    wait_for(lambda: node.query("", "brief")["count"] == 0)
    answer = node.request("GET", "/v1/streams/brief/quantiles", q=0.99)
    assert (answer.status, "no data" in answer.detail) == (409, True)
    assert node.metric("dkde_quantile", stream="brief") is None
