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
from numpy.typing import NDArray

from neuron_delegate.measure.record import Config
from neuron_delegate.measure.statistics import Ratio, paired_ratio
from neuron_delegate.tune.phones import Crew, Phone, Reading, progress

_log = logging.getLogger(__name__)

FINALISTS = 4
PLAYOFF_ROUNDS = 3
LEAST_GAIN = 0.01  # Less is not worth leaving the defaults for, however sure.
_LEAST_ROUNDS, _MOST_ROUNDS = 6, 18  # Three rivals go through all their orders in six rounds.
_MARGIN = 0.03  # The half-width of the interval that the number of rounds aims at.
_FAR_BEHIND = 2  # More rounds of a CPU that is this much slower would only heat the phone.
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
        shared = [each for each in self.rounds if rival in each and other in each]
        if len(shared) < 2 or self.failure(rival) or self.failure(other):
            return None
        ours, theirs = (
            [each[name].values_us[objective] for each in shared] for name in (rival, other)
        )
        return paired_ratio(ours, theirs)

    def typical_round(self, rival: str) -> Round:
        """The one in which a sound rival did as it usually does against the defaults."""
        if not self.rounds:
            return {}
        scores = np.array(self.values_us(rival))
        if rival != DEFAULTS and (defaults := self.values_us(DEFAULTS)):
            scores /= defaults
        # The first round stands in for a rival that was excused from this one.
        return {**self.rounds[0], **self.rounds[int(np.argsort(scores)[len(scores) // 2])]}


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
    excused: set[str] = set()
    cpu_gaps: list[float] = []

    def play(phone: Phone, order: Sequence[str]) -> Round:
        readings = {name: phone.read(rivals[name], until) for name in order if name not in excused}
        excused.update(name for name in readings if _failed(readings, name))
        times = {name: each.values_us[0] for name, each in readings.items() if each.values_us}
        if (cpu_us := times.pop(CPU, None)) and times:
            cpu_gaps.append(cpu_us / max(times.values()))
            if len(cpu_gaps) >= PLAYOFF_ROUNDS and min(cpu_gaps) > _FAR_BEHIND:
                excused.add(CPU)
        bar.update()
        return readings

    with progress(title, "round", count) as bar:
        return crew.map(play, list(itertools.islice(itertools.cycle(orders), count)))


def _rounds_needed(logs: NDArray[np.float64], margin: float) -> int:
    """From the play-off's noise, and so before the first of those rounds is seen."""
    if min(logs.shape) < 2:
        return 2 * _LEAST_ROUNDS
    residuals = logs - logs.mean(axis=0) - logs.mean(axis=1, keepdims=True) + logs.mean()
    variance = (residuals**2).sum() / ((logs.shape[0] - 1) * (logs.shape[1] - 1))
    wanted = 2 * variance * (2.2 / margin) ** 2
    return min(_MOST_ROUNDS, _LEAST_ROUNDS * max(1, math.ceil(wanted / _LEAST_ROUNDS)))


def _size(config: Config) -> int:
    return sum(max(1, value.count("--")) for value in config.options.values())


def _play_off(
    crew: Crew, finalists: Sequence[Config], margin: float, until: float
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
    return ranked, _rounds_needed(logs, margin), unsound


def hold_finals(
    crew: Crew,
    candidates: Sequence[Config],
    standards: Mapping[str, Config],
    promise: float,
    until: float,
) -> Finals:
    """`candidates` come best first; `standards` holds the DEFAULTS and the CPU.

    `promise` is the best ratio that the search saw: a large gain needs a less narrow interval.
    """
    margin = max(_MARGIN, -math.log(promise) / 4)
    waiting = list(candidates)
    disqualified: list[tuple[Config, Reading]] = []
    while waiting:
        finalists, waiting = waiting[:FINALISTS], waiting[FINALISTS:]
        now = time.monotonic()
        playoff_end = now + _PLAYOFF_SHARE * (until - now)
        ranked, count, unsound = _play_off(crew, finalists, margin, playoff_end)
        disqualified += unsound
        for config in ranked:
            _log.info("measuring the best of %d finalists afresh", len(finalists))
            rounds = _alternate(crew, {CHALLENGER: config, **standards}, count, until, "confirming")
            finals = Finals(config, rounds, disqualified)
            if not (failure := finals.failure(CHALLENGER)):
                return finals
            disqualified.append((config, failure))
    rounds = _alternate(crew, standards, _LEAST_ROUNDS, until, "measuring")
    return Finals(None, rounds, disqualified)
