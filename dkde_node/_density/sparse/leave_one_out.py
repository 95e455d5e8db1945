"""The predecessor: forward selection by leave-one-out error, with a regulariser for each kernel.

In an orthogonal basis, ridge regression's leave-one-out residual at a row is r/η, where r is the
ordinary residual and η is one minus the row's leverage. Adding a column w changes both by a term
in w alone, so every candidate can be tried without a refit. Between passes the regularisers are
re-estimated from the evidence, which drives out the kernels that earn little.
"""

from dataclasses import dataclass

import numpy as np

from dkde_node._density.kernels.sets import Floats

_FIRST_RIDGE = 1e-6
_PASSES = 10
_BLOCK = 48  # candidates at a time, which stay in cache
_VANISHED = 1e-10  # of a column's squared norm


@dataclass(frozen=True, slots=True, eq=False)
class ForwardPass:
    chosen: list[int]
    error: float  # the mean squared leave-one-out residual
    next_ridges: Floats  # one for each chosen column


def select_by_leave_one_out(design: Floats, target: Floats, size: int) -> list[int]:
    """At least one column and at most `size`."""
    survivors = np.arange(design.shape[1])
    ridges = np.full(len(survivors), _FIRST_RIDGE)
    for _ in range(_PASSES):
        result = forward_pass(design[:, survivors], target, ridges, size)
        survivors, ridges = survivors[result.chosen], result.next_ridges
    return [int(column) for column in survivors]


def forward_pass(design: Floats, target: Floats, ridges: Floats, size: int) -> ForwardPass:
    """Take the column that lowers the leave-one-out error most, until none does."""
    left = design.T.copy()  # each row: what the chosen columns leave of a candidate
    noise = _VANISHED * np.einsum("ij,ij->i", left, left)
    residual, slack, error = target, np.ones(len(target)), np.inf
    blocks = [slice(start, start + _BLOCK) for start in range(0, len(left), _BLOCK)]
    chosen: list[int] = []
    freedoms, gains = [], []
    while len(chosen) < size:
        norms = np.einsum("ij,ij->i", left, left)
        shrunk = norms + ridges
        errors = np.concatenate([_errors(left[at], shrunk[at], residual, slack) for at in blocks])
        errors[norms <= noise] = np.inf
        best = int(errors.argmin())
        if chosen and errors[best] >= error:
            break
        column, error = left[best].copy(), float(errors[best])
        chosen.append(best)
        freedoms.append(norms[best] / shrunk[best])
        gains.append(column @ residual / shrunk[best])
        residual = residual - gains[-1] * column
        slack = slack - column**2 / shrunk[best]
        for at in blocks:
            left[at] -= np.outer(left[at] @ column / norms[best], column)
    variance = residual @ residual / max(len(target) - sum(freedoms), 1e-9)
    next_ridges = np.array(freedoms) * variance / np.maximum(np.square(gains), 1e-100)
    return ForwardPass(chosen, error, np.maximum(next_ridges, 1e-12))


def _errors(left: Floats, shrunk: Floats, residual: Floats, slack: Floats) -> Floats:
    """The leave-one-out error that each candidate would give. In place, as this is the hot loop."""
    slacks = left / shrunk[:, None]
    residuals = left * -(slacks @ residual)[:, None]
    residuals += residual
    slacks *= left
    np.subtract(slack, slacks, out=slacks)
    residuals /= np.maximum(slacks, 1e-15, out=slacks)
    return np.asarray(np.einsum("ij,ij->i", residuals, residuals) / len(residual))
