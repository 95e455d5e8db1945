"""Read many datagrams for each wake-up: the compiled loop's twin, and its fallback."""

import os
import select
import time

LARGEST_DATAGRAM = 65_536


def drain(socket: int, stop: int, buffer: bytearray, gather_s: float, nap_s: float) -> int:
    """Put datagrams in the buffer, with a newline after each, and return the bytes written.

    It waits for the first. Then it takes all that have come, at most every `nap_s`, until
    `gather_s` is over or another might not fit. Once `stop` can be read, it waits for nothing.
    The socket must not block.
    """
    both, stopping = select.poll(), select.poll()
    for poll, descriptor in ((both, socket), (both, stop), (stopping, stop)):
        poll.register(descriptor, select.POLLIN)
    is_stopped = stop in dict(both.poll())
    used, until = 0, time.monotonic() + gather_s
    while True:
        is_last, before = is_stopped or time.monotonic() >= until, used
        while len(buffer) - used > LARGEST_DATAGRAM:
            try:
                used += os.readv(socket, [memoryview(buffer)[used:]]) + 1
            except BlockingIOError:
                break
            buffer[used - 1] = ord("\n")
        if is_last or len(buffer) - used <= LARGEST_DATAGRAM:
            return used
        left_s = max(until - time.monotonic(), 0)
        events = stopping.poll(1000 * nap_s) if used > before else both.poll(1000 * left_s)
        is_stopped = stop in dict(events)
