"""The data directory. `docs/storage-format.md` describes it."""
