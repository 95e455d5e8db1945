"""The gossip protocol as a pure state machine: no socket, no clock, no global randomness."""
