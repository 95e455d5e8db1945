"""The commands that manage a running node and give it data."""
