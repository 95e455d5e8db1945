"""A node that is a gateway, and what any other node does for gateways."""
