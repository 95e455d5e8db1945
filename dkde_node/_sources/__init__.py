"""Bytes in, batches of rows out. Nothing here opens a socket."""
