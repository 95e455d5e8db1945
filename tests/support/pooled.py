"""The KDE of pooled rows against a node's density, both on a grid, with numpy alone."""

import csv

import numpy as np


def read_columns(path, *names):
    with path.open() as file:
        return np.array([[row[name] for name in names] for row in csv.DictReader(file)])


def kl_from_pooled(node, rows, widths, stream="default"):
    """KL from the KDE of the rows, in one or two columns, to what the node's /grid serves."""
    rows, widths = np.reshape(rows, (len(rows), -1)), np.atleast_1d(widths)
    lower, upper = rows.min(axis=0) - 4 * widths, rows.max(axis=0) + 4 * widths
    grid = node.query(
        "/grid",
        stream,
        size=150,
        **{
            name: ",".join(map(str, values))
            for name, values in (("bandwidth", widths), ("lower", lower), ("upper", upper))
        },
    )
    bumps = [
        np.exp(-0.5 * (np.subtract.outer(axis, column) / width) ** 2)
        for axis, column, width in zip(grid["axes"], rows.T, widths, strict=True)
    ]
    p = bumps[0].sum(axis=1) if len(bumps) == 1 else bumps[0] @ bumps[1].T
    q = np.maximum(grid["pdf"], 1e-300)
    p, q = p / p.sum(), q / q.sum()
    return float(np.sum(p[p > 0] * np.log(p[p > 0] / q[p > 0])))
