"""Comparisons in alternating rounds, which go on only until their question is settled."""

import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from neuron_delegate.measure.compare import Alternation
from neuron_delegate.measure.record import Config
from neuron_delegate.measure.statistics import Ratio
from neuron_delegate.tune.records import digest
from neuron_delegate.tune.trials.evaluation import Evaluation
from neuron_delegate.tune.trials.pool import WorkerPool, progress
from neuron_delegate.tune.trials.worker import OutOfTime, Worker

LEAST_GAIN = 0.01  # Less is not worth an option, however sure.
_MOST_BORROWED = 16  # Degrees of freedom, so that a pair's own noise soon counts for more.
_MOST_ROUNDS = 10
SURE = 0.997  # That an option helps, at each look at its rounds.
# For a 95% interval. It is above 0.975 since rounds end as soon as the interval looks narrow.
TWO_SIDED = 0.985

Rivals = Mapping[str, Config]
Rounds = Alternation[str, Evaluation]


@dataclass(frozen=True)
class Gap:
    """The mean logarithm of one rival's cost over another's."""

    mean: float
    rounds: int
    deviation: float  # Of one round's figure.
    freedom: float

    def margin(self, confidence: float) -> float:
        """One-sided."""
        if not self.freedom:
            return math.inf
        return float(stdtrit(self.freedom, confidence)) * self.deviation / math.sqrt(self.rounds)

    @property
    def ratio(self) -> Ratio | None:
        if self.rounds < 2:
            return None
        return Ratio(*(math.exp(self.mean + side * self.margin(TWO_SIDED)) for side in (0, -1, 1)))

    def is_loss(self, confidence: float, least: float = LEAST_GAIN) -> bool:
        return self.mean > max(least, self.margin(confidence))

    def is_no_loss(self, least: float = LEAST_GAIN) -> bool:
        """Whether any loss that is left would be too small to show in the most rounds."""
        smallest = max(1.5 * least, 0.8 * self.deviation)
        return self.rounds >= _MOST_ROUNDS or self.mean + self.margin(0.95) < smallest


def _logs(rounds: Rounds, rival: str, other: str) -> list[float]:
    pairs = (
        (each[rival], each[other]) for each in list(rounds.rounds) if {rival, other} <= {*each}
    )
    return [math.log(a.score / b.score) for a, b in pairs if a.costs and b.costs]


def _squares(logs: Sequence[float]) -> float:
    return float(np.var(logs)) * len(logs)


class PairedRuns:
    """It learns the noise as it goes, so that a later question takes fewer rounds."""

    def __init__(self, pool: WorkerPool) -> None:
        self.pool = pool
        self._squares = self._freedom = 0.0
        self._begun: dict[str, Rounds] = {}

    def learn(self, logs: Sequence[float], weight: float = 1) -> None:
        """`logs` are of the ratios of pairs that all have the same true one."""
        if len(logs) > 1:
            self._squares += weight * _squares(logs)
            self._freedom += weight * (len(logs) - 1)

    def learn_from(self, rounds: Rounds, rival: str, other: str, weight: float = 1) -> None:
        self.learn(_logs(rounds, rival, other), weight)

    def gap(self, rounds: Rounds, rival: str, other: str, cautious: bool = False) -> Gap | None:
        """In the first objective. None unless both are sound and have shared a round.

        If `cautious`, the noise of earlier rounds never makes this pair seem quieter than it is.
        """
        if {rival, other} & {*rounds.failures} or not (logs := _logs(rounds, rival, other)):
            return None
        share = min(1, _MOST_BORROWED / self._freedom) if self._freedom else 0
        freedom = share * self._freedom + len(logs) - 1
        variance = (share * self._squares + _squares(logs)) / (freedom or 1)
        if cautious and len(logs) > 1:
            variance = max(variance, _squares(logs) / (len(logs) - 1))
        return Gap(sum(logs) / len(logs), len(logs), math.sqrt(variance), freedom)

    def play(
        self,
        title: str,
        rivals: Rivals,
        settled: Callable[[Rounds], bool],
        until: float,
        *,
        screening: bool = True,
        limits: bool = True,
        later: Sequence[Rivals] = (),
    ) -> Rounds:
        """Each round is played back to back on one device. Devices play theirs side by side.

        Without `limits`, a rival that breaks one plays on, with a penalty. `later` has the
        comparisons that are likely to follow. Other devices play those; a lone one compiles them.
        """

        def begun(rivals: Rivals) -> Rounds:
            new = Rounds(rivals, failed=lambda each: each.failure if limits else not each.values)
            return self._begun.setdefault(digest(rivals), new)

        def play_one(worker: Worker, rivals: Rivals) -> None:
            rounds = begun(rivals)
            playing = [each for name, each in rivals.items() if name not in rounds.retired]
            if time.monotonic() + sum(map(worker.costs.of, playing)) >= until:
                raise OutOfTime  # Part of a round would count for nothing.
            likely = [x for each in later for x in each.values()] * (len(self.pool.workers) == 1)
            worker.precompile(playing, until, likely)
            rounds.play(lambda name: worker.evaluate(rivals[name], until, screening=screening))
            bar.update()

        def is_open(rivals: Rivals) -> bool:
            return not (begun(rivals).rounds and settled(begun(rivals)))

        rounds, played = begun(rivals), -1
        with progress(title, "round") as bar:
            while played < len(rounds.rounds) and is_open(rivals):  # Until time allows no more.
                played = len(rounds.rounds)
                turns = itertools.cycle([rivals, *filter(is_open, later)])
                self.pool.map(play_one, [*itertools.islice(turns, len(self.pool.workers))])
        return self._begun.pop(digest(rivals))
