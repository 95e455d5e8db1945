"""The one reader of users' tables: delimited text and NDJSON, from files, pipes and bodies."""
