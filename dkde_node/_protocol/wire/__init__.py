"""Messages as bytes, with a frozen module for each version."""
