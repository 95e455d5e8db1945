"""A stream's estimate as one document, with a frozen module for each version."""
