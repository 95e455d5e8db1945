"""The Python client: a node, its streams, and their snapshots."""
