"""The aiohttp shell around the protocol: settings, transport, routes and storage."""
