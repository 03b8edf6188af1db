"""Decides which point of a grid to measure next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from neuron_delegate.tune.grid import Grid, Rows


@dataclass(frozen=True)
class Evidence:
    """What one study has measured. Lower is better; a failure is infinite, an early stop NaN."""

    rows: Rows
    values: NDArray[np.float64]  # A column for each objective.
    running: Rows
    taken: frozenset[bytes]

    @classmethod
    def of(
        cls, finished: Sequence[tuple[Rows, Sequence[float]]], running: Sequence[Rows] = ()
    ) -> Self:
        rows = [row for row, _ in finished]
        values = np.empty((len(rows), max((len(each) for _, each in finished), default=1)))
        for index, (_, each) in enumerate(finished):
            values[index] = each
        taken = frozenset(row.tobytes() for row in (*rows, *running))
        return cls(np.array(rows), values, np.array(running), taken)


class Search:
    def __init__(self, grid: Grid, first: Rows, earlier: Sequence[Evidence]) -> None:
        self._grid = grid
        best = [each.rows[each.values[:, 0].argsort()[:5]] for each in earlier if len(each.rows)]
        opening = np.concatenate([first, *best])
        self._opening = opening[grid.allowed(opening)]

    def exhausted(self, evidence: Evidence) -> bool:
        points = self._grid.points
        return points is not None and all(row.tobytes() in evidence.taken for row in points)

    def choose(self, evidence: Evidence, random: np.random.Generator) -> Rows | None:
        candidates = list(self._opening)
        if len(evidence.rows):
            best = evidence.rows[evidence.values[:, 0].argsort()[:1]]
            candidates += list(random.permutation(self._grid.neighbours(best)))
        candidates += list(self._grid.sample(random, len(evidence.taken) + 100))
        return next((row for row in candidates if row.tobytes() not in evidence.taken), None)
