"""The HTTP face of a node: REST, metrics and the dashboard."""
