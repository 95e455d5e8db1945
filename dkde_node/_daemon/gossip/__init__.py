"""The protocol on real sockets and a real clock."""
