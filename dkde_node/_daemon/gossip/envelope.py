"""How a message sits in HTTP."""

PATH = "/gossip"  # the version is in the message, so that a mismatch can be named
CONTENT_TYPE = "application/msgpack"

UNKNOWN_KEY = (
    "the two nodes share no cluster key; give both the same --cluster-key-file, and during a "
    "rotation keep the old key in it until every node has the new one"
)
