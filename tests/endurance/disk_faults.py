"""Random harm to a data directory. Each ends with every acknowledged row, or with word of it."""

import random
import re
import shutil
from collections import Counter

import numpy as np

from tests.support.small_disk import fill, small_disk

KINDS = "flipped bit", "cut file", "torn write", "full disk"
_SECTOR = 512


class _Ledger:
    """The rows that a node has acknowledged, by stream."""

    def __init__(self, rng):
        self.rng, self.rows = rng, {}

    def push(self, node):
        stream, size = self.rng.choice("abc"), self.rng.choice([1, 30, 600])
        rows = [round(self.rng.gauss(0, 9), 3) for _ in range(size)]
        body = {"samples": rows, "labels": self.rng.choices("xyz", k=size)}
        key = {"Idempotency-Key": str(self.rng.random())}
        answer = node.request("POST", f"/v1/streams/{stream}/samples", body, key)
        assert answer.status in (200, 507), answer.body
        if answer.status == 200:
            self.rows.setdefault(stream, []).extend(rows)
        return answer.status == 200

    def outcome(self, node):
        """Each stream is whole, or the node's warning gives its two counts."""
        outcome, warnings = "all rows there", node.warnings
        for stream, rows in self.rows.items():
            answer = node.request("GET", f"/v1/streams/{stream}", scope="local")
            count = round(answer.json["count"]) if answer.status == 200 else 0
            if count == len(rows):
                found = [answer.json[field][0] for field in ("mean", "min", "max")]
                assert np.allclose(found, [np.mean(rows), min(rows), max(rows)]), stream
                continue
            said = f"stream {stream!r} held {len(rows):,} rows and now holds {count:,}"
            assert said in warnings, f"{said}, but the node says {warnings!r}"
            outcome = "started, and said what is lost"
        return outcome


def _harm(folder, kind, rng):
    files = [path for path in sorted(folder.iterdir()) if path.stat().st_size]
    (path,) = rng.choices(files, [8 if "sqlite3" in path.name else 1 for path in files])
    data = bytearray(path.read_bytes())
    if kind == "flipped bit":  # most of a page is empty, so half of the flips aim at what is not
        used = np.flatnonzero(np.frombuffer(data, np.uint8))
        place = int(rng.choice(used)) if rng.random() < 0.5 else rng.randrange(len(data))
        data[place] ^= 1 << rng.randrange(8)
    elif kind == "cut file":
        del data[rng.choice([0, rng.randrange(len(data)), rng.randrange(len(data))]) :]
    else:
        start = rng.randrange(0, len(data), _SECTOR)
        size = min(_SECTOR * rng.randint(1, 8), len(data) - start)
        data[start : start + size] = rng.choice([bytes, rng.randbytes])(size)
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()


def _restarted(cluster, folder, ledger):
    node = cluster.launch("--data-dir", folder)
    try:
        node.wait_until_listening()
    except RuntimeError:
        for stream, rows in ledger.rows.items():
            at_stake = re.escape(f"{len(rows):,} rows of stream {stream!r}")
            assert re.search(f"{at_stake}.* are lost", node.log), node.log
        return "refused to start, and said what is lost"
    outcome = ledger.outcome(node)
    node.kill()
    return outcome


def _damage(cluster, folder, kind, rng):
    ledger, node = _Ledger(rng), cluster.start("--data-dir", folder)
    for _ in range(rng.randint(1, 25)):
        ledger.push(node)
    ending = rng.choice([node.kill, node.stop])
    if rng.random() < 0.3:
        _harm(folder, kind, rng)  # under the running node
        for _ in range(rng.randint(0, 3)):
            ledger.push(node)
        ending()
    else:
        ending()
        _harm(folder, kind, rng)
    return _restarted(cluster, folder, ledger)


def _overflow(cluster, folder, rng):
    with small_disk(folder, rng.randint(2, 6)) as disk:
        ledger, node = _Ledger(rng), cluster.start("--data-dir", disk / "data")
        for _ in range(rng.randint(1, 25)):
            ledger.push(node)
        fill(disk)
        assert not all(ledger.push(node) for _ in range(500)), "a full disk took every write"
        rng.choice([node.kill, node.stop])()
        fill(disk)
        outcome = _restarted(cluster, disk / "data", ledger)
        assert outcome == "all rows there", outcome
        return outcome


def strike(cluster, seeds, kinds=KINDS):
    """The count of each kind of fault and its outcome. A failure names the seed that replays it."""
    outcomes = Counter()
    for seed in seeds:
        rng, kind, folder = (
            random.Random(seed),
            kinds[seed % len(kinds)],
            cluster.folder / str(seed),
        )
        try:
            if kind == "full disk":
                outcomes[kind, _overflow(cluster, folder, rng)] += 1
            else:
                outcomes[kind, _damage(cluster, folder, kind, rng)] += 1
        except AssertionError as error:
            error.add_note(f"the fault with seed {seed}: {kind}")
            raise
        shutil.rmtree(folder)
    return outcomes
