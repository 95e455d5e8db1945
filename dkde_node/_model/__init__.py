"""The values that every layer shares. Each checks itself when it is made."""
