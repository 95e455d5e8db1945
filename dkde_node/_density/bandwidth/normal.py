"""The best bandwidths for n rows of a standard normal density in d columns.

They are exact, not asymptotic. The usual formulas are far too narrow with few rows or many columns,
where the pairs of a row with itself outweigh all the others.
"""

import math

# Each step of the fixed-point iterations below takes off at least a third of the error.
STEPS = 40
# Past this many rows, the differences below would be lost to rounding.
MOST_ROWS = 1e20


def roughness(order: int, d: int) -> float:
    """Ψₛ = |∫ f·Δˢf| for s = order, with Δ the Laplacian."""
    return float(math.prod(range(d, d + 2 * order, 2)) / 2**order / (4 * math.pi) ** (d / 2))


def best_variance(d: int, size: float) -> float:
    """The h² with the least mean integrated squared error.

    That error is proportional to v^(−d/2)/n + (1 − 1/n)·(1 + v)^(−d/2) − 2·(1 + v/2)^(−d/2) + 1
    for v = h², and this is the root of its derivative.
    """
    power, size = d / 2 + 1, min(size, MOST_ROWS)
    v: float = size ** (-1 / (power + 1))
    for _ in range(STEPS):
        v = (size * (1 + v / 2) ** -power - (size - 1) * (1 + v) ** -power) ** (-1 / power)
    return v


def pilot_variance(order: int, d: int, size: float) -> float:
    """The g² at which smoothing takes as much from Ψₛ as the pairs of a row with itself add.

    For t = g²/2 and p = d/2 + s, the estimate's mean is Ψₛ·(t⁻ᵖ/n + (1 − 1/n)·(1 + t)⁻ᵖ).
    """
    power, size = d / 2 + order, min(size, MOST_ROWS)
    t: float = size ** (-1 / (power + 1))
    for _ in range(STEPS):
        t = (size - (size - 1) * (1 + t) ** -power) ** (-1 / power)
    return 2 * t
