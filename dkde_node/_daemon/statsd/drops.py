"""The system's own count of the packets that it dropped before the node could read them."""

import socket
import struct
import sys

_SO_MEMINFO = 55  # Linux 4.12 and later; Python has no name for it
_MEMINFO = struct.Struct("9I")  # the last is the count


class Drops:
    def __init__(self, bound: socket.socket) -> None:
        self._socket = bound
        self._seen = 0

    def fresh(self) -> int | None:
        """Those since the last call. None if the system does not tell."""
        if sys.platform != "linux":
            return None
        try:
            answer = self._socket.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, _MEMINFO.size)
            count: int = _MEMINFO.unpack(answer)[-1]
        except (OSError, struct.error):
            return None
        fresh, self._seen = (count - self._seen) % (1 << 32), count
        return fresh
