"""Keeping a reply's data small enough for a client to show it whole. Sizes are in characters of JSON."""

import json
from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any, NamedTuple

USUAL_ROOM = 20_000
LEAST_ROOM = 5000
MOST_ROOM = 300_000  # A reply is sent twice, once escaped again, and the Python client takes 1 MiB.
_TAIL = "output_tail"
_TAIL_WEIGHT = 8  # Output can be read whole with uni_read_change, so it gives way first.


class _Place(NamedTuple):
    weight: int
    name: str
    holder: Any
    key: str | int


def size_of(value: object) -> int:
    return len(json.dumps(value))


def as_many_as_fit[T](items: Iterable[T], room: int) -> list[T]:
    """At least one, so that a caller who pages always gets further."""
    kept: list[T] = []
    for item in items:
        room -= size_of(item) + len(", ")
        if room < 0 and kept:
            break
        kept.append(item)
    return kept


def shortened_to(room: int, data: dict[str, Any]) -> dict[str, Any]:
    """`data` with its longest texts and lists cut until it fits. `shortened` then names them."""
    if size_of(data) <= room:
        return data
    data, names = deepcopy(data), set[str]()
    while size_of(result := data | {"shortened": sorted(names)}) > room:
        _, name, holder, key = max(_places(data, ""), key=lambda place: place.weight)
        kept = len(holder[key]) * 3 // 4
        holder[key] = holder[key][-kept:] if key == _TAIL else holder[key][:kept]
        names.add(name)
    return result


def _places(holder: Any, path: str) -> Iterator[_Place]:
    """Every text and list that can lose something and still have something left."""
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        name = f"{path}.{key}".lstrip(".") if isinstance(key, str) else path
        if isinstance(value, str | list) and len(value) > 1:
            yield _Place(size_of(value) * (_TAIL_WEIGHT if key == _TAIL else 1), name, holder, key)
        if isinstance(value, dict | list):
            yield from _places(value, name)
