"""Many nodes in one process: the real protocol, on a virtual clock and a faulty network."""
