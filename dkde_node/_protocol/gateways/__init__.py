"""Gateways take no part in rounds. Now and then they call a hub, which is any other node."""
