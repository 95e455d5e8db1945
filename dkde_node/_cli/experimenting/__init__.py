"""The commands that need no node: simulations, and the experiments of the papers."""
