"""Measures rivals in alternation, so that drift falls on all of them alike."""

from collections.abc import Callable, Mapping
from typing import TypeVar

K = TypeVar("K")
T = TypeVar("T")


def alternate(rivals: Mapping[K, Callable[[], T]], rounds: int) -> dict[K, list[T]]:
    """Calls each rival once a round, every other round in reverse order."""
    results: dict[K, list[T]] = {key: [] for key in rivals}
    for index in range(rounds):
        for key in list(rivals)[:: -1 if index % 2 else 1]:
            results[key].append(rivals[key]())
    return results
