"""Sets of Gaussian kernels: made from rows, merged, coarsened and evaluated."""
