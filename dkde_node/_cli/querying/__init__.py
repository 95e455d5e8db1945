"""The commands that ask a node, or a snapshot, about its data."""
