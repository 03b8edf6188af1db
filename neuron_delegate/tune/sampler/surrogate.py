"""A Gaussian process over a grid's points, and a model of which values cause failures.

A point is encoded with one indicator for each value of each parameter, and every kernel is a matrix
product. Nothing is as large as all values against all, so a parameter can have thousands.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from scipy.sparse import csr_array

from neuron_delegate.tune.space.grid import Grid, Mask, Rows, numbers_among

Floats = NDArray[np.floating]

# Priors, for scores of unit variance. Each is the median of a log-normal distribution. They
# were fitted to recorded spaces, as docs/performance.md describes.
_DISTANCE = 1.2  # Between points that differ in every parameter.
_ORDERED_SHARE = 0.7  # Of a quantity's distance, the part that grows with the difference.
_MOST_DISTINCT = 32  # A quantity with more values than this is more and more a continuum.
_VARIANCES = (0.2, 1.2, 0.02)  # Of the additive effects, of their interactions, and of noise.
_SLOPE = 2.0  # The variance of a quantity's slope, beside that of a category's effect.
# A quantity often acts in one direction, which puts its best value at an end of its range.
_END_BONUS = 0.35
_POWER_OF_TWO_BONUS = 0.4  # Hardware splits work, and aligns memory, by powers of two.
_MOST_DENSE = 200  # With more values than this, candidates are encoded as a sparse matrix.


class Encoding:
    def __init__(self, grid: Grid) -> None:
        sizes = grid.sizes
        self._starts = sizes.cumsum() - sizes
        self._column = np.repeat(np.arange(len(sizes)), sizes)  # For each value.
        self.width = int(sizes.sum())
        self.mean = np.zeros(self.width)
        self._place = np.zeros(self.width)  # Scaled so that two values are 1 apart on average.
        # The prior covariance of the values' effects: a diagonal, and signed outer products.
        self._diagonal = np.zeros(self.width)
        self._basis = np.zeros((self.width, len(sizes)))
        self._gains = np.zeros(len(sizes))
        ordered = np.zeros(len(sizes))
        for column in np.flatnonzero(sizes > 1):
            own, size = self._column == column, sizes[column]
            values = grid.parameters[column].values
            if (place := _places(values)) is None:
                self._diagonal[own], self._basis[own, column] = size / (size - 1), 1
                self._gains[column] = -1 / (size - 1)
            else:
                self._basis[own, column], self._gains[column] = place, _SLOPE / place.var()
                self._place[own] = place * np.sqrt((size - 1) / (2 * size * place.var()))
                self.mean[own] = _END_BONUS * (place.var() - place**2)
                self.mean[own] -= _POWER_OF_TWO_BONUS * _roundness(values)
                ordered[column] = 1 - (1 - _ORDERED_SHARE) * min(1, _MOST_DISTINCT / size) ** 2
        shares = np.sqrt(sizes) * (sizes > 1)
        self._diagonal /= (count := max(1, int(np.count_nonzero(shares))))
        self._gains /= count
        # For each parameter: how far apart different values are, and how that grows with the gap.
        weights = _DISTANCE * shares / (shares.sum() or 1) * np.array([1 - ordered, ordered])
        self._used = weights > 0
        self.weights = weights[self._used]

    def __call__(self, rows: Rows) -> Floats:
        encoded = np.zeros((len(rows), self.width))
        encoded[np.arange(len(rows))[:, None], rows + self._starts] = 1
        return encoded

    def compact(self, rows: Rows) -> Floats:
        """The same, for products from the left only."""
        if self.width <= _MOST_DENSE:
            return self(rows)
        ends = np.arange(0, rows.size + 1, rows.shape[1])
        indices = (rows + self._starts).ravel()
        return cast(Floats, csr_array((np.ones(rows.size), indices, ends), (len(rows), self.width)))

    def effects_with(self, encoded: Floats) -> Floats:
        """The covariance of each value's effect with each point's."""
        low_rank = (self._basis * self._gains) @ (encoded @ self._basis).T
        return np.asarray(self._diagonal[:, None] * encoded.T + low_rank)

    def effect_variances(self, encoded: Floats) -> Floats:
        return np.asarray(encoded @ self._diagonal + (encoded @ self._basis) ** 2 @ self._gains)

    def distances(self, weights: Floats, encoded: Floats) -> Floats:
        """From each value to the one that each point has for that parameter."""
        table = np.zeros(self._used.shape)
        table[self._used] = weights
        differ, apart = table[:, self._column, None]
        gaps = self._place[:, None] - self._places_of(encoded).T[self._column]
        return np.asarray(differ * (1 - encoded.T) + apart * gaps**2)

    def by_weight(self, gradient: Floats, encoded: Floats) -> Floats:
        """Turns a gradient with respect to the points' distances into one for the weights."""
        same = np.add.reduceat((gradient @ encoded * encoded).sum(axis=0), self._starts)
        places = self._places_of(encoded)
        apart = 2 * (gradient.sum(axis=0) @ places**2 - (gradient @ places * places).sum(axis=0))
        return np.asarray(np.array([gradient.sum() - same, apart])[self._used])

    def expect(self, rows: Rows, scores: Floats, trust: float) -> None:
        """Leans towards the effects that a related study shows, to a degree that data can undo."""
        encoded = self(rows)
        centred = encoded - encoded.mean(axis=0)
        effect = centred.T @ np.linalg.solve(centred @ centred.T + 3 * np.eye(len(rows)), scores)
        self.mean += trust * effect
        self._basis = np.column_stack([self._basis, effect])
        self._gains = np.r_[self._gains, trust / _VARIANCES[0]]

    def _places_of(self, encoded: Floats) -> Floats:
        return np.add.reduceat(encoded * self._place, self._starts, axis=1)


def _places(values: tuple[str, ...]) -> Floats | None:
    """Where a quantity's values lie from -1 to 1, by rank; None if they are just categories."""
    numbers = numbers_among(values)
    if len(numbers) < 3:
        return None
    places = dict(zip(numbers, np.linspace(-1, 1, len(numbers)), strict=True))
    return np.array([places.get(each, 0.0) for each in values])


def _roundness(values: tuple[str, ...]) -> Floats:
    """Higher by 1 for a power of two, or zero, than for another number. Its mean is 0."""
    rounds = {x: x.isdecimal() and int(x).bit_count() < 2 for x in numbers_among(values)}
    share = np.mean(list(rounds.values()))
    return np.array([rounds.get(each, share) - share for each in values])


@dataclass(frozen=True)
class Posterior:
    fitted: Floats  # The scores of the measured points, less their noise.
    _encoding: Encoding
    _variances: Floats
    _distance_to: Floats
    _effect_with: Floats
    _whiten: Floats
    _solution: Floats

    def predict(self, encoded: Floats) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each point's score."""
        additive, interacting, _ = self._variances
        covariance = interacting * np.exp(-(encoded @ self._distance_to))
        covariance += encoded @ (additive * self._effect_with) + 1
        prior = interacting + additive * self._encoding.effect_variances(encoded) + 1
        explained = covariance.astype(np.float32) @ self._whiten.T.astype(np.float32)
        variance = prior - np.einsum("ij,ij->i", explained, explained)
        mean = encoded @ self._encoding.mean + covariance @ self._solution
        return mean, np.sqrt(variance.clip(1e-5))


class Process:
    """Additive effects, plus interactions that fade with distance, plus noise.

    How much each parameter matters is learnt a few steps at a time, from where the last call left
    off, since a study's data change little between trials.
    """

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self._prior = np.log([*encoding.weights, *_VARIANCES])
        self._logs = self._prior.copy()

    def fit(self, encoded: Floats, scores: Floats, steps: int) -> Posterior:
        encoding = self._encoding
        effect_with = encoding.effects_with(encoded)
        additive = encoded @ effect_with
        while True:
            weights, variances = np.split(np.exp(self._logs), [-len(_VARIANCES)])
            distance_to = encoding.distances(weights, encoded)
            interacting = variances[1] * np.exp(-encoded @ distance_to)
            covariance = variances[0] * additive + interacting + 1
            covariance.flat[:: len(scores) + 1] += (noise := variances[2] + 1e-4)
            factor, _ = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
            whiten, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)
            solution = whiten.T @ (whiten @ (scores - encoded @ encoding.mean))
            if not steps:
                fitted = scores - noise * solution
                return Posterior(
                    fitted, encoding, variances, distance_to, effect_with, whiten, solution
                )
            steps -= 1
            # The likelihood's gradient with respect to the covariance, then to each logarithm.
            slope = (np.outer(solution, solution) - whiten.T @ whiten) / 2
            shaped = slope * interacting
            gradient = np.r_[
                -weights * encoding.by_weight(shaped, encoded),
                variances[0] * np.vdot(slope, additive),
                shaped.sum(),
                variances[2] * slope.trace(),
            ]
            gradient -= self._logs - self._prior
            self._logs += (gradient / (2 + len(scores) / 8)).clip(-0.5, 0.5)


def failure_risks(encoded: Floats, failed: Mask) -> Floats:
    """For each value, the chance that it alone makes a trial fail (a noisy OR, fitted by EM)."""
    uses, failures = encoded.sum(axis=0), encoded[failed]
    # One success clears a value; what no suspect explains is put down to bad luck.
    risks: Floats = 0.1 * (failures.sum(axis=0) == uses) * (uses > 0)
    for _ in range(10):
        chances = 1 - 0.95 * np.exp(failures @ np.log1p(-risks))
        risks = risks * (failures.T @ (1 / chances)) / (uses + 0.5)
    return risks
