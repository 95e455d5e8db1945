"""Change one value in a tree of lists and maps, so that the input stays well formed."""

import copy
import struct

_NUMBERS = [0, 1, -1, 2, 0.5, 1e-9, 1e9, 1e15, 1e-15, 1e40, 1e100, -1e100, 1e-100, 1e-300, 700.0]
_VALUES = [*_NUMBERS, 5e-324, 1e308, 2**62, 2**63 - 1, None, True, "", "NA", "log", [], {}]


def mutated_tree(tree, rng, mutate_bytes):
    if rng.random() < 0.2:
        raise ValueError("this time the raw bytes are changed")
    places = list(_places(tree))
    if not places:
        raise ValueError("there is nothing to change")
    parent, key = rng.choice(places)
    value, luck = parent[key], rng.random()
    if luck < 0.1:
        del parent[key]
    elif luck < 0.2 and isinstance(parent, list):
        parent[key:key] = [copy.deepcopy(value) for _ in range(rng.choice([1, 1, 5]))]
    elif luck < 0.3:
        other, other_key = rng.choice(places)
        parent[key] = copy.deepcopy(other[other_key])
    else:
        parent[key] = _mutated_value(value, rng, mutate_bytes)
    return tree


def _places(tree):
    if isinstance(tree, list | dict):
        for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
            yield tree, key
            yield from _places(tree[key])


def _mutated_value(value, rng, mutate_bytes):
    if isinstance(value, bytes) and len(value) >= 8:  # an array of floats
        at = 8 * rng.randrange(len(value) // 8)
        number = struct.pack("<d", rng.choice(_NUMBERS) * rng.choice([1, rng.random()]))
        return value[:at] + number + value[at + 8 :]
    if isinstance(value, str) and rng.random() < 0.8:
        return mutate_bytes(value.encode(errors="replace")).decode(errors="replace")
    if isinstance(value, float | int) and rng.random() < 0.8:
        return rng.choice([*_NUMBERS, value * rng.gauss(1, 1), value + 1])
    return copy.copy(rng.choice(_VALUES))
