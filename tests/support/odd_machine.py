"""Runs `dkde` on a machine whose name service and wall clock a test controls, through a JSON file.

`{"hosts": {"name": ["127.0.0.2"]}, "clock_offset_s": 3600, "boot_id": "another"}`. No lookup
leaves the machine. With a `boot_id`, the machine seems to have been started again.
"""

import json
import os
import socket
import time
from pathlib import Path

_real_lookup, _real_time, _real_read_text = socket.getaddrinfo, time.time, Path.read_text


def _state():
    return json.loads(Path(os.environ["ODD_MACHINE"]).read_text())


def _lookup(host, *rest, **options):
    hosts = _state().get("hosts", {})
    if not host.endswith(".test"):
        return _real_lookup(host, *rest, **options)
    if host not in hosts:
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    return [entry for address in hosts[host] for entry in _real_lookup(address, *rest, **options)]


def _read_text(path, *rest, **options):
    faked = _state().get("boot_id") if path.name == "boot_id" else None
    return faked or _real_read_text(path, *rest, **options)


class OddMachine:
    def __init__(self, folder):
        self._path = folder / "machine.json"
        self.options = {"python": (__file__,), "env": {"ODD_MACHINE": str(self._path)}}
        self.set()

    def set(self, **state):
        self._path.with_suffix(".new").write_text(json.dumps(state))
        self._path.with_suffix(".new").replace(self._path)


if __name__ == "__main__":
    socket.getaddrinfo, Path.read_text = _lookup, _read_text
    time.time = lambda: _real_time() + _state().get("clock_offset_s", 0)

    from dkde_node._cli.main import main

    main()
