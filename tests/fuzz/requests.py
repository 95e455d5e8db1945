"""The fuzz target for REST, StatsD and OTLP. An input is one user's visit, a line for each part:

1. the stream's definition, if any
2. a query's name, a space, and its query string
3. that query's body
4. the upload's content type, a space, and its query string
5. the upload, to the end. It is also read as a StatsD line, and as each kind of OTLP request

Each part goes through the daemon's own parser, and may only fail with a `DkdeError`.
"""

import json
from contextlib import suppress
from itertools import product
from urllib.parse import parse_qsl

import msgspec

from dkde_node._api.answers.subject import QueriedStream
from dkde_node._api.queries import QUERIES
from dkde_node._api.shapes.operations import Join, SamplesParameters
from dkde_node._api.shapes.query_string import QueryString
from dkde_node._api.shapes.rows import decode_json
from dkde_node._daemon.addresses import Address
from dkde_node._daemon.web.uploads import read_upload
from dkde_node._errors import DkdeError
from dkde_node._holdings import defining
from dkde_node._holdings.exports import taking
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.ingest import ingest
from dkde_node._holdings.slices import Sizing
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.definition import Definition
from dkde_node._protocol.streams import SharedStreams
from dkde_node._protocol.wire import codec
from dkde_node._sources import statsd as lines
from dkde_node._sources.otlp.cumulative import Vantage
from dkde_node._sources.otlp.metrics import read_metrics
from dkde_node._sources.otlp.spans import read_spans
from tests.fuzz.mutating import mutated_tree
from tests.support import otlp
from tests.support.answering import Asker
from tests.support.wire_examples import EXAMPLES

_AROUND = Surroundings(0.0, Sizing(4, "balanced"), 5.0)  # so few kernels that a few rows merge
_UPLOAD_PARAMETERS = QueryString(SamplesParameters)

_DEFINITIONS = [
    "",
    '{"columns":[{"name":"a","scale":"log"},{"name":"b","lower":0,"upper":9}],"window_s":9}',
    '{"columns":[{"name":"a","period":7},{"name":"b"}],"bandwidth":[1,2],"min_kernel_weight":2}',
]
_QUESTIONS = [
    "summary bandwidth=scott\n",
    "mixture kernels=2\n",
    "pdf at=1,2&at=3,4&label=x\n",
    'pdf_batch given.b=2\n{"points":[1,2]}',
    "grid column=a&column=b&size=5&lower=1,1&upper=5,5\n",
    "quantiles column=a&q=0,0.5,1&smooth=true\n",
    "cdf column=b&at=1,5&scope=local\n",
    'probability smooth=1\n{"lower":[1,null],"upper":[5,8]}',
    'score bandwidth=1,2\n{"points":[[1,2],[null,4]]}',
    'classify \n{"points":[[1,2]],"priors":"equal"}',
    "draw n=3&seed=1\n",
    "drift against=baseline\n",
    'snapshot \n{"address":"[::1]:7420"}',
]
_UPLOADS = [
    'application/json \n{"samples":[[1,2],[2,1.5],[3,7],[4,4],[5,8],[6.5,3],[2,2],[1,"NA"]],'
    '"columns":["a","b"],"weights":[1,2,1,1,1,1,3,1],"labels":["x","x","x","x","x",2,2,2]}',
    'text/csv label=c&missing=-1\nTitle\na;b;c\n1,5;2;x\n\n3;"4";y\n2;8;x\n5;1;x\n6;-1;y\n4;3;x\n',
    'application/x-ndjson columns=a,b&weight=w\n{"a":1,"b":2,"w":3}\n{"a":2,"b":5,"w":1}\n',
]
_EXPORTS = [
    otlp.traces([otlp.span(9, 0.5, {"t": "x"}), otlp.span(8, 2, {"t": 3}, kind=5)]),
    otlp.metrics(otlp.gauge("s", (9, 1.5, {"t": True}), (8, 4))),
    *(
        otlp.metrics(otlp.histogram("s", [kind([-2, 3], 1, 5), kind([-2, 0, 3, 4], 1, 9)], how))
        for kind in (otlp.explicit, otlp.exponential)
        for how in (otlp.DELTA, otlp.CUMULATIVE)
    ),
]
SEEDS = [
    *(
        b"\nquantiles q=0,0.5,1\n\n\n" + body
        for request in _EXPORTS
        for body in (json.dumps(request).encode(), otlp.as_protobuf(request))
    ),
    *(
        f"{definition}\n{question}\n{_UPLOADS[(number + shift) % 3]}".encode()
        for shift, definition in enumerate(_DEFINITIONS)
        for number, question in enumerate(_QUESTIONS)
    ),
    b"\n\n\ntext/plain \nhttp.latency:12.5:31|ms|@0.1|#endpoint:/a,b",
]


def mutate(data, rng, mutate_bytes):
    """One part at a time; in JSON, mostly one value."""
    parts = data.split(b"\n", 4)
    place = rng.randrange(len(parts))
    try:
        tree = mutated_tree(json.loads(parts[place]), rng, mutate_bytes)
        parts[place] = json.dumps(tree).encode()
    except (ValueError, OverflowError, RecursionError):
        parts[place] = mutate_bytes(parts[place])
    return b"\n".join(parts)


def check(data):
    """Whether the visit got as far as an answer. Any exception is a finding."""
    definition, question, body, heading, upload = (*data.split(b"\n", 4), *[b""] * 4)[:5]
    lines.parse(upload, "endpoint")
    with suppress(DkdeError):
        Address.parse(decode_json(body, Join).address)
    holdings = Holdings()
    with suppress(DkdeError):
        holdings = defining.define(holdings, "s", decode_json(definition, Definition), _AROUND)
    try:
        stream = _uploaded(holdings, *_split(heading), upload)
    except DkdeError:
        stream = None
    stream = _exported(holdings, upload) or stream
    assert not any(held.slices for held in holdings.streams.values()), "a change came uncommitted"
    if stream is None:
        return False
    before, answered = _as_gossip(stream), False
    with suppress(DkdeError):
        answered = _ask(stream, *_split(question), body)
    assert _as_gossip(stream) == before, "a query has changed the data"
    return answered


def _split(line):
    word, _, query = line.decode(errors="replace").partition(" ")
    return word, parse_qsl(query, keep_blank_values=True)


def _uploaded(holdings, content_type, pairs, body):
    upload = read_upload(body, content_type, None, _UPLOAD_PARAMETERS.parse(pairs))
    if upload.offered is None:
        return None
    stream = defining.stream_for(holdings, "s", upload.offered, _AROUND)
    return ingest(stream, upload.offered, upload.batches, holdings, _AROUND).stream


def _exported(holdings, body):
    stream = None
    for read, is_json in product((read_metrics, read_spans), (False, True)):
        try:
            export = read(body, is_json, ("service.name", "t"))
        except DkdeError:
            continue
        taken = taking(holdings, export, (None, None), Vantage(), _AROUND)
        for name, intake in taken.intakes.items():
            stream = taken.holdings.streams[name] if intake.accepted else stream
    return stream


def _as_gossip(stream):
    """Whatever a node has accepted, its peers must accept too."""
    message = msgspec.structs.replace(EXAMPLES["fetched"], streams=SharedStreams([stream.shared]))
    codec.decode_reply(encoded := codec.encode(message))
    return encoded


def _ask(stream, name, pairs, body):
    if query := QUERIES.get(name):
        subjects = Asker(QueriedStream("s", stream.definition, stream.shared.summaries)).subjects
        answer = query.run(subjects, query.parse_parameters(pairs), query.parse_body(body))
        # NaN and infinity are written as null, which most fields do not take.
        msgspec.json.decode(msgspec.json.encode(answer), type=query.answer)
    return query is not None
