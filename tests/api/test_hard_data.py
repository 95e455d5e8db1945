import msgspec
import numpy as np
import pytest

from dkde_node._api.answers.subject import QueriedStream
from dkde_node._api.shapes.rows import rows_to_array
from dkde_node._density.columns.units import faults
from dkde_node._errors import NoDataError
from dkde_node._model.definition import Definition
from tests.support.answering import Asker, gossiped_models, model_of
from tests.support.hard_data import CASES

pytestmark = pytest.mark.filterwarnings("error")
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


def model_from(case, bodies):
    definition = msgspec.convert(case.definition, Definition)
    cells, labels, weights = [], [], []
    for body in bodies:
        cells += body["samples"]
        labels += body.get("labels", [None] * len(body["samples"]))
        weights += body.get("weights", [1] * len(body["samples"]))
    rows = rows_to_array(cells, len(definition.columns))
    good = ~np.any(list(faults(definition.columns, rows).values()), axis=0)
    if not good.any() or definition.window_s:  # every window here has run out
        return QueriedStream("s", definition, {})
    kept = rows[good], definition.columns, np.array(labels)[good], np.array(weights)[good]
    return QueriedStream("s", definition, model_of(*kept).summaries)


def replay(case, model):
    asker = Asker(model)

    def get(path, **parameters):
        try:
            return asker.get(path, **parameters)
        except NoDataError as error:
            return {"status": 409, "detail": str(error)}

    assert get("")["count"] == pytest.approx(case.count, rel=1e-3)
    case.check(get, asker.post)


@each_case
def test_one_summary_gives_the_right_answer(case):
    replay(case, model_from(case, case.bodies))


@each_case
def test_every_node_gives_the_right_answer_after_gossip(case):
    for model in gossiped_models([model_from(case, [body]) for body in case.bodies], cycles=8):
        replay(case, model)
