"""What changes the holdings of a running node: its one writer, and `--load`."""
