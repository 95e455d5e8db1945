"""A table is read by the same options, in the same words, whichever way it comes in."""

import json
import uuid

import pytest

from tests.support.nodes import dkde

pytestmark = pytest.mark.processes

TABLE = "Bericht\nGröße\tOrt\n1,5\tKöln\n2,5\tKöln\n-1\tBonn\n".encode("cp1252")
OPTIONS = {
    "format": "csv",
    "delimiter": "tab",
    "encoding": "cp1252",
    "decimal": ",",
    "skip-rows": "1",
    "columns": "Größe",
    "label": "Ort",
    "missing": "-1",
}


def post(node, body, content_type="text/csv", **parameters):
    stream = uuid.uuid4().hex[:8]
    path, headers = f"/v1/streams/{stream}/samples", {"Content-Type": content_type}
    return stream, node.request("POST", path, body, headers, **parameters)


def held(node, stream="default"):
    found = node.query(stream=stream, scope="local")
    return found["columns"][0]["name"], found["mean"], found["class_counts"]


def test_every_route_takes_the_same_options(node, cluster, tmp_path):
    (table := tmp_path / "table").write_bytes(TABLE)
    settings = tmp_path / "node.toml"
    settings.write_text("".join(f"{name} = {json.dumps(text)}\n" for name, text in OPTIONS.items()))
    flags = [f"--{name}={text}" for name, text in OPTIONS.items()]
    expected = "Größe", [2], {"Köln": 2}

    stream, answer = post(node, TABLE, header="yes", **OPTIONS)
    assert answer.status == 200, answer.body
    assert held(node, stream) == expected
    assert dkde("push", table, *flags, "--node", node.url, "--stream", "pushed").returncode == 0
    assert held(node, "pushed") == expected
    for options in (flags, ["--config", settings]):
        assert held(cluster.start("--load", table, *options)) == expected


@pytest.mark.parametrize(("name", "gap"), [("TAB", "\t"), ("\\t", "\t"), ("space", "  ")])
def test_a_request_may_name_its_delimiter(node, name, gap):
    stream, answer = post(node, f"a{gap}b\n1{gap}2\n".encode(), delimiter=name)
    assert answer.status == 200, answer.body
    assert node.query(stream=stream, scope="local")["mean"] == [1, 2]


@pytest.mark.parametrize("content_type", ["text/plain", "application/x-www-form-urlencoded"])
def test_a_format_makes_any_body_a_table(node, content_type):
    _, answer = post(node, b'{"a": 1}\n{"a": 2}\n', content_type, format="ndjson")
    assert answer.json.get("accepted") == 2


def test_the_encoding_overrides_the_charset(node):
    body = "Größe\n1\n".encode("cp1252")
    stream, _ = post(node, body, "text/csv; charset=utf-8", encoding="cp1252")
    assert held(node, stream)[0] == "Größe"


@pytest.mark.parametrize(
    ("name", "text"), [("format", "xml"), ("decimal", ";"), ("skip-rows", "-1"), ("encoding", "x")]
)
def test_a_wrong_option_is_refused_in_the_same_words(node, name, text):
    _, answer = post(node, b"1\n", **{name: text})
    command = dkde("push", f"--{name}={text}", "--node", node.url, input="1\n")
    assert (answer.status, command.returncode) == (422, 2)
    assert answer.detail in command.stderr


@pytest.mark.parametrize(
    ("body", "line"),
    [(b"a,s\n+2AA-,x\n1,y\n2,y\n", 2), (b"a,s,+2AA-\n1,x,y\n", 1), (b"a,s\n1,x\n2,+2AA-\n", 3)],
    ids=["cell", "header", "label"],
)
def test_half_a_surrogate_pair_is_refused_wherever_it_stands(node, body, line):
    stream, answer = post(node, body, "text/csv; charset=utf-7", label="s")
    assert answer.status == 422
    assert f"line {line} holds half a surrogate pair" in answer.detail
    assert node.request("GET", f"/v1/streams/{stream}").status == 404
    _, whole = post(node, b"a,s\n1,+2D3eAA-\n", "text/csv; charset=utf-7", label="s")
    assert whole.json["accepted"] == 1
