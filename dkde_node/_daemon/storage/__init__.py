"""The data directory: one SQLite file. `docs/storage-format.md` describes it."""
