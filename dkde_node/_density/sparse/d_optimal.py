"""Forward selection by D-optimality: each kernel adds as much as any can to det(AᵀA).

That determinant is the product of the squared norms of the orthogonalised columns, so each step
takes the column with the most left outside the span of those already taken. The target plays no
part, and the first k of a selection are the selection of size k.
"""

from collections.abc import Iterator

import numpy as np

from dkde_node._density.kernels.sets import Floats

# Norms are kept by subtraction, so what is left under this share of a norm is rounding error.
_VANISHED = 1e-10


def d_optimal_order(design: Floats) -> Iterator[int]:
    """The columns in the order taken, until the rest add nothing.

    Modified Gram-Schmidt is applied only to the column that is taken. The others need just their
    norms, which costs one product with the design a step, and no copy of it.
    """
    norms = np.einsum("ij,ij->j", design, design)
    noise = _VANISHED * norms
    basis: list[Floats] = []
    while (norms > noise).any():
        best = int(np.where(norms > noise, norms, 0).argmax())
        yield best
        column = design[:, best].copy()
        for direction in basis:
            column -= (direction @ column) * direction
        basis.append(column / np.linalg.norm(column))
        norms -= (basis[-1] @ design) ** 2
        norms[best] = 0
