"""The points of `score` and `classify`, from a body in any format that samples may have."""

from collections.abc import Mapping

import numpy as np

from dkde_node._api.shapes.rows import Rows
from dkde_node._errors import InputError
from dkde_node._model.batch import Upload
from dkde_node._model.definition import Definition


def points_in(upload: Upload, definition: Definition, given: Mapping[str, float]) -> Rows:
    """Columns go by their names. Without a header, or if they were chosen, their order will do."""
    offered = upload.offered
    free = tuple(column for column in definition.columns if column.name not in given)
    if offered is None or not free:
        return []
    places = offered.places_in(Definition(free))
    if places is None and offered.width == len(free) and not offered.spare:
        places = list(range(len(free)))
    if places is None:
        raise InputError(
            f"a point has the columns {[column.name for column in free]}, but the body has "
            f"{list(offered.names or ()) or offered.width}; choose with `columns`, in that order"
        )
    parts = [batch.values[:, places] for batch in upload.batches]
    rows: Rows = np.concatenate(parts).tolist() if parts else []
    return rows
