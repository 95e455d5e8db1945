"""Records that are kept field by field, in arrays of one length."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Columnar:
    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, chosen: NDArray[np.intp] | NDArray[np.bool_] | slice) -> Self:
        return type(self)(*(array[chosen] for array in vars(self).values()))

    def plus(self, *others: Self) -> Self:
        fields = zip(*(vars(part).values() for part in (self, *others)), strict=True)
        return type(self)(*map(np.concatenate, fields)) if others else self


def coded(values: NDArray[Any]) -> tuple[list[Any], NDArray[np.intp]]:
    """The distinct values in the order of first appearance, and each one's place among them."""
    given = values.tolist()
    places = {value: at for at, value in enumerate(dict.fromkeys(given))}
    return list(places), np.fromiter(map(places.__getitem__, given), np.intp, len(given))


def places_by_value(values: NDArray[Any]) -> dict[Any, NDArray[np.intp]]:
    distinct, codes = coded(values)
    places = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum())
    return dict(zip(distinct, places, strict=False))
