"""The mathematics: kernels, their reduction, bandwidths and the questions a density answers."""
