"""What a log scale, a bound or a period does to the kernels of its column."""
