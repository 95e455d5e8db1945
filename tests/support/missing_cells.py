"""Three cells, of which the last is missing, in each way that numpy and pandas have to say so."""

import numpy as np
import pandas as pd

_MASKED = np.ma.masked_equal([1.0, 2.0, 9999.0], 9999)

WITH_A_GAP = {
    "masked floats": _MASKED,
    "masked integers": _MASKED.astype(int),
    "masked objects": _MASKED.astype(object),
    "NA in a list": [1, 2, pd.NA],
    "NaT in a list": [1.0, 2.0, pd.NaT],
    "numpy's NaT in a list": [1.0, 2.0, np.timedelta64("NaT", "s")],
    "nullable integers": pd.Series([1, 2, None], dtype="Int64"),
    "NA among objects": pd.Series([1, 2, pd.NA], dtype=object),
    "durations": np.array([1, 2, "NaT"], dtype="timedelta64[s]"),
    "times in a zone": pd.Series(pd.to_datetime([1, 2, None], utc=True)),
}
