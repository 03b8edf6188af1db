"""Settles on one configuration, and measures what it is worth with no credit for luck.

The best of many noisy trials looks better than it is. So the finalists play off on new
measurements, and the winner is then measured once more, against the defaults and the CPU. Only
those last rounds, which had no part in choosing it, give the ratio that is quoted.
"""

import itertools
import logging
import math
import random
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from tqdm import tqdm

from neuron_delegate.measure.record import Config
from neuron_delegate.measure.statistics import Ratio, paired_ratio
from neuron_delegate.tune.phones import Crew, Phone, Reading

_log = logging.getLogger(__name__)

FINALISTS = 4
PLAYOFF_ROUNDS = 3
LEAST_GAIN = 0.01  # Less is not worth leaving the defaults for, however sure.
_LEAST_ROUNDS, _MOST_ROUNDS = 6, 18  # Three rivals go through all their orders in six rounds.
_MARGIN = 0.03  # The half-width of the interval that the number of rounds aims at.
_PLAYOFF_SHARE = 0.35  # Of the time that is left.
PLANNED_READINGS = FINALISTS * PLAYOFF_ROUNDS + 3 * 2 * _LEAST_ROUNDS

DEFAULTS, CHALLENGER, CPU = "defaults", "challenger", "cpu"
Round = Mapping[str, Reading]  # Made back to back on one phone.


@dataclass(frozen=True)
class Finals:
    challenger: Config | None = None
    rounds: Sequence[Round] = ()
    disqualified: Sequence[tuple[Config, Reading]] = field(default_factory=list)

    def failure(self, rival: str) -> Reading | None:
        return next((each[rival] for each in self.rounds if _failed(each, rival)), None)

    def values_us(self, rival: str, objective: int = 0) -> list[float]:
        """One for each round; none for a rival that took no part or ever failed."""
        if self.failure(rival):
            return []
        return [each[rival].values_us[objective] for each in self.rounds if rival in each]

    def ratio(self, rival: str, other: str, objective: int = 0) -> Ratio | None:
        ours, theirs = self.values_us(rival, objective), self.values_us(other, objective)
        return paired_ratio(ours, theirs) if len(ours) == len(theirs) > 1 else None

    def typical_round(self, rival: str) -> Round:
        """The one in which a sound rival did as it usually does against the defaults."""
        if not self.rounds:
            return {}
        scores = np.array(self.values_us(rival))
        if rival != DEFAULTS and (defaults := self.values_us(DEFAULTS)):
            scores /= defaults
        return self.rounds[int(np.argsort(scores)[len(scores) // 2])]


def is_gain(ratio: Ratio | None) -> bool:
    return ratio is not None and ratio.high < 1 and ratio.value <= 1 - LEAST_GAIN


def _failed(round_: Round, rival: str) -> bool:
    return rival in round_ and bool(round_[rival].failure)


def _alternate(
    crew: Crew, rivals: Mapping[str, Config], count: int, until: float, title: str
) -> list[Round]:
    """The order changes from round to round, so drift and left-over heat favour no rival."""
    orders = list(itertools.permutations(rivals))
    random.Random(0).shuffle(orders)
    count = math.ceil(count / len(crew.phones)) * len(crew.phones)  # Else a phone would idle.
    failed: set[str] = set()

    def play(phone: Phone, order: Sequence[str]) -> Round:
        readings = {name: phone.read(rivals[name], until) for name in order if name not in failed}
        failed.update(name for name in readings if _failed(readings, name))
        bar.update()
        return readings

    with tqdm(desc=title, total=count, unit="round", leave=False, disable=None) as bar:
        return crew.map(play, list(itertools.islice(itertools.cycle(orders), count)))


def _rounds_needed(logs: np.ndarray) -> int:
    """From the play-off's noise, and so before the first of those rounds is seen."""
    if min(logs.shape) < 2:
        return 2 * _LEAST_ROUNDS
    residuals = logs - logs.mean(axis=0) - logs.mean(axis=1, keepdims=True) + logs.mean()
    variance = (residuals**2).sum() / ((logs.shape[0] - 1) * (logs.shape[1] - 1))
    wanted = 2 * variance * (2.2 / _MARGIN) ** 2
    return min(_MOST_ROUNDS, _LEAST_ROUNDS * max(1, math.ceil(wanted / _LEAST_ROUNDS)))


def _size(config: Config) -> int:
    return sum(max(1, value.count("--")) for value in config.options.values())


def _play_off(
    crew: Crew, finalists: Sequence[Config], until: float
) -> tuple[list[Config], int, list[tuple[Config, Reading]]]:
    """Returns the sound finalists, best first; how many rounds to confirm in; and the unsound."""
    rivals = {str(index): each for index, each in enumerate(finalists)}
    rounds = _alternate(crew, rivals, PLAYOFF_ROUNDS, until, "play-off") if len(rivals) > 1 else []
    playoff = Finals(rounds=rounds)
    unsound = [(rivals[name], reading) for name in rivals if (reading := playoff.failure(name))]
    sound = {name: each for name, each in rivals.items() if not playoff.failure(name)}
    logs = np.log([playoff.values_us(name) for name in sound]).reshape(len(sound), len(rounds))
    ranked = list(sound.values())
    if rounds:
        # Of two that are as good as each other, the one that sets fewer options goes ahead.
        scores = logs.mean(axis=1) + [LEAST_GAIN / 5 * _size(each) for each in ranked]
        ranked = [ranked[index] for index in np.argsort(scores)]
    return ranked, _rounds_needed(logs), unsound


def hold_finals(
    crew: Crew, candidates: Sequence[Config], standards: Mapping[str, Config], until: float
) -> Finals:
    """`candidates` come best first; `standards` holds the DEFAULTS and the CPU."""
    waiting = list(candidates)
    disqualified: list[tuple[Config, Reading]] = []
    while waiting:
        finalists, waiting = waiting[:FINALISTS], waiting[FINALISTS:]
        now = time.monotonic()
        ranked, count, unsound = _play_off(crew, finalists, now + _PLAYOFF_SHARE * (until - now))
        disqualified += unsound
        for config in ranked:
            _log.info("measuring the best of %d finalists afresh", len(finalists))
            rounds = _alternate(crew, {CHALLENGER: config, **standards}, count, until, "confirming")
            finals = Finals(config, rounds, disqualified)
            if not (failure := finals.failure(CHALLENGER)):
                return finals
            disqualified.append((config, failure))
    return Finals(
        None, _alternate(crew, standards, _LEAST_ROUNDS, until, "measuring"), disqualified
    )
