"""OpenTelemetry's requests: bytes in, rows out. Only `metrics` and `spans` load protobuf."""
