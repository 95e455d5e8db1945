"""The REST contract: its shapes, and the answers that a node and a snapshot both give."""
