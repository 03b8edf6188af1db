"""Decides which point of a grid to measure next."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr
from threadpoolctl import ThreadpoolController

from neuron_delegate.tune.sampler.expense import Expense
from neuron_delegate.tune.sampler.screening import Screening, is_wide
from neuron_delegate.tune.sampler.surrogate import Encoding, Floats, Process, failure_risks
from neuron_delegate.tune.space.grid import Grid, Mask, Rows

_EARLIER_BEST = 5  # How many of earlier studies' best points are tried before any model's choice.
_MAX_MODELLED = 200  # Beyond this the model keeps the best and the latest, which bounds its cost.
_RANDOM_CANDIDATES = 500
_CLIMBS = 3
_MARGIN = 0.6  # Gains smaller than this, in standard deviations of the scores, do not count.
_FLATTENING = 0.4  # The higher, the more alike the slow trials' scores.

_thread_pools = functools.cache(ThreadpoolController)


@dataclass(frozen=True)
class Observations:
    """What one study has measured. Lower is better; a failure is infinite, an early stop NaN."""

    rows: Rows
    values: Floats  # A column for each objective.
    running: Sequence[Rows]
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
        return cls(np.array(rows), values, running, taken)

    @property
    def failed(self) -> Mask:
        return np.isposinf(self.values[:, 0])

    def untried(self, rows: Rows) -> Rows:
        return rows[[row.tobytes() not in self.taken for row in rows]]

    def logs(self) -> tuple[Rows, Floats] | None:
        """The points that have a cost, and its logarithm. None unless it is one, and positive."""
        measured = np.isfinite(self.values[:, 0])
        if self.values.shape[1] > 1 or not measured.any() or self.values[measured].min() <= 0:
            return None
        return self.rows[measured], np.log(self.values[measured, 0])

    def scores(self, weights: Floats | float = 1.0) -> Floats:
        """One number for each trial, with mean 0 and variance 1.

        Gaps near the best are kept and the slow tail is flattened, so that the model spends
        itself on telling good from better. Objectives are joined by Chebyshev's rule.
        """
        measured = np.isfinite(self.values).all(axis=1)
        regrets = np.ones_like(self.values)
        if measured.any():
            gaps = self.values[measured] - self.values[measured].min(axis=0)
            regrets[measured] = -np.expm1(-_FLATTENING * gaps / (np.median(gaps, axis=0) + 1e-12))
        regrets *= weights
        joined = regrets.max(axis=1) + 0.05 * regrets.sum(axis=1)
        scores: Floats = (joined - joined.mean()) / (joined.std() + 1e-12)
        return scores


class Search:
    """Tries `first`, then the best of `earlier`, then whatever promises the greatest gain.

    Before that last step, a wide grid is screened.
    """

    def __init__(
        self, grid: Grid, first: Rows, earlier: Sequence[Observations], expense: Expense
    ) -> None:
        self._grid = grid
        self._encoding = Encoding(grid)
        self._screening = Screening(grid, expense) if is_wide(grid) else None
        self.screened = False  # The screening has found the best point that it can.
        ranked = []
        for index, study in enumerate(each for each in earlier if len(each.rows)):
            scores = study.scores()
            self._encoding.expect(study.rows, scores, trust=0.5 ** (index + 1))
            if self._screening and (measured := study.logs()):
                self._screening.model.expect(*measured, trust=0.5 ** (index + 1))
            order = scores.argsort(kind="stable")
            ranked.append(study.rows[order[~study.failed[order]]][:_EARLIER_BEST])
        in_turn = (row for each in itertools.zip_longest(*ranked) for row in each)
        best = {row.tobytes(): row for row in in_turn if row is not None}
        opening = np.array([*first, *list(best.values())[:_EARLIER_BEST]])
        self._opening = opening[grid.allowed(opening)]
        self._process = Process(self._encoding)
        self._fitted_to = 0

    def exhausted(self, observations: Observations) -> bool:
        points = self._grid.points
        return points is not None and all(row.tobytes() in observations.taken for row in points)

    def choose(self, observations: Observations, random: np.random.Generator) -> Rows | None:
        """None if every point is taken."""
        candidates = observations.untried(self._opening)
        if not len(candidates):
            candidates = observations.untried(self._grid.sample(random, _RANDOM_CANDIDATES))
            if not len(candidates) and self._grid.points is not None:
                candidates = observations.untried(self._grid.points)
            if len(candidates) > 1 and len(observations.rows):
                # On matrices this small, more threads only wait for one another.
                with _thread_pools().limit(limits=1):
                    if (row := self._by_screening(observations, random)) is not None:
                        return row
                    candidates = self._by_promise(candidates, observations, random)
        return next(iter(candidates), None)

    def _by_screening(self, observations: Observations, random: np.random.Generator) -> Rows | None:
        if not self._screening or not (measured := observations.logs()):
            return None
        running = np.array(observations.running)
        safety = self._safety(observations)
        row = self._screening.choose(*measured, running, observations.untried, safety, random)
        self.screened = row is None
        self._screening = None if self.screened else self._screening
        return row

    def _safety(self, observations: Observations) -> Callable[[Rows], Floats]:
        """The chance of not failing."""
        risks = failure_risks(self._encoding(observations.rows), observations.failed)
        return lambda rows: np.exp(self._encoding.compact(rows) @ np.log1p(-risks))

    def _by_promise(
        self, rows: Rows, observations: Observations, random: np.random.Generator
    ) -> Rows:
        """The best of `rows`, of the points near the best so far, and of those uphill of both."""
        scores = observations.scores(random.dirichlet(np.ones(observations.values.shape[1])))
        promise = self._promise(observations, scores)
        around = observations.rows[scores.argsort()[:3]]
        for _ in range(_CLIMBS):
            rows = np.concatenate([rows, observations.untried(self._grid.neighbours(around))])
            # Shuffled, so that ties do not always go to the first parameter.
            rows = rows[random.permutation(len(rows))]
            _, distinct = np.unique(-promise(rows), return_index=True)
            around = rows = rows[distinct[:4]]
        return rows

    def _promise(self, observations: Observations, scores: Floats) -> Callable[[Rows], Floats]:
        """Expected improvement, times the chance of not failing."""
        encoded, safety = self._encoding(observations.rows), self._safety(observations)
        count = len(scores)
        kept = np.arange(count) >= count - _MAX_MODELLED // 2
        kept[np.where(kept, np.inf, scores).argsort()[: _MAX_MODELLED // 2]] = True
        encoded, scores = encoded[kept], scores[kept]
        # A resumed study catches up at once; a long one changes little with each trial.
        steps = 0 if count < 3 else 6 if count < 30 else min(20, count - self._fitted_to)
        self._fitted_to = count
        posterior = self._process.fit(encoded, scores, max(0, steps))
        goal = posterior.fitted.min() - _MARGIN
        if observations.running:
            # Taking running trials to turn out as predicted, at best, sends this one elsewhere.
            running = self._encoding(np.array(observations.running))
            hoped = posterior.predict(running)[0].clip(posterior.fitted.min())
            posterior = self._process.fit(np.r_[encoded, running], np.r_[scores, hoped], steps=0)

        def promise(rows: Rows) -> Floats:
            mean, deviation = posterior.predict(self._encoding.compact(rows))
            z = ((goal - mean) / deviation).clip(-30)
            gain: Floats = deviation * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
            return gain * safety(rows)

        return promise
