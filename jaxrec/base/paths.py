"""Nested dicts of arrays as flat ones, under paths such as `decoder/output/bias`.

Flax has the same two functions, but takes longer to import than most models take to load.
"""

import functools
from collections.abc import Mapping
from typing import Any


def flattened(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, part in tree.items():
        path = prefix + name
        flat |= flattened(part, f"{path}/") if isinstance(part, Mapping) else {path: part}
    return flat


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for path, leaf in flat.items():
        *parents, name = path.split("/")
        functools.reduce(lambda node, key: node.setdefault(key, {}), parents, tree)[name] = leaf
    return tree
