"""The answer to each query, the same from a node and from a snapshot."""
