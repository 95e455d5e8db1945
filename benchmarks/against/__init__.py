"""This checkout beside an earlier release: `python -m benchmarks --against RELEASE`."""
