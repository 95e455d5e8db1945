"""How a message sits in HTTP."""

PATH = "/gossip"  # the version is in the message, so that a mismatch can be named
GATEWAY_PATH = "/gateway"
CONTENT_TYPE = "application/msgpack"

UNKNOWN_KEY = (
    "the two nodes share no cluster key; give both the same --cluster-key-file, and during a "
    "rotation keep the old key in it until every node has the new one"
)
IS_A_GATEWAY = "it is a gateway, which answers no other node; a seed must be a node of the cluster"
