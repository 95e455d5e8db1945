"""Whom a node knows, and whom it greets."""
