"""From the search's candidates to one configuration, and what it is worth without selection bias.

The finalists are ranked on new measurements, and the winner loses the options that do not help.
It is then measured once more, against the defaults and the CPU. Only those last rounds, which had
no part in choosing it, give the ratio that is quoted.
"""

import logging
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from neuron_delegate.measure.record import Config
from neuron_delegate.measure.statistics import Ratio
from neuron_delegate.tune import analysis
from neuron_delegate.tune.records import Trial
from neuron_delegate.tune.space import Space
from neuron_delegate.tune.split.record import Split
from neuron_delegate.tune.trials.ablation import Ablation, Pruned
from neuron_delegate.tune.trials.evaluation import Evaluation
from neuron_delegate.tune.trials.paired import LEAST_GAIN, TWO_SIDED, Gap, PairedRuns, Rounds
from neuron_delegate.tune.trials.selection import finalist_count, select

_log = logging.getLogger(__name__)

LEAST_ROUNDS, _MOST_ROUNDS = 4, 18
_MARGIN = 0.03  # The half-width that the interval aims at, or a third of a larger change.
_SELECTION_SHARE = 0.25  # Of the time that is left.
# What these steps usually take: evaluations of new configurations, and of compiled ones.
PLANNED_NEW, PLANNED_AGAIN = 8, 44

DEFAULTS, CHALLENGER, CPU = "defaults", "challenger", "cpu"


@dataclass(frozen=True)
class Confirmation:
    rounds: Rounds
    challenger: Pruned | None = None
    ratio: Ratio | None = None  # Of its cost to the defaults'.
    settled: bool = False  # Otherwise time ran out.
    unproven: bool = False  # It has options that were tested, and were not shown to help.
    left_out: Sequence[str] = ()  # The parameters that there was no time to test.

    def typical_round(self, rival: str) -> Mapping[str, Evaluation]:
        """The one in which a sound rival did as it usually does against the defaults."""
        if not (rounds := self.rounds.rounds):
            return {}
        scores = np.array([each.costs[0] for each in self.rounds.results(rival)])
        if rival != DEFAULTS and (defaults := self.rounds.results(DEFAULTS)):
            scores /= [each.costs[0] for each in defaults]
        # The first round stands in for a rival that sat this one out.
        return {**rounds[0], **rounds[int(np.argsort(scores)[len(scores) // 2])]}


def is_gain(cost_ratio: Ratio | None) -> bool:
    return cost_ratio is not None and cost_ratio.high < 1 and cost_ratio.value <= 1 - LEAST_GAIN


class Confirmer:
    """`opening` is the defaults' first evaluation. `incumbent` is an earlier run's result."""

    def __init__(
        self,
        runs: PairedRuns,
        space: Space,
        trials: Sequence[Trial],
        opening: Evaluation,
        incumbent: Config | None,
        split: Split,
    ) -> None:
        self._split = split
        self._runs, self._space, self._trials, self._opening = runs, space, trials, opening
        self._defaults = Config(space.backends[0])
        self._incumbent = incumbent if incumbent != self._defaults else None
        self._likely = analysis.effects(space, trials, sure=False)
        self._promise = -math.log(min((x.relative[0] for x in trials if x.relative), default=1))
        self.disqualified: list[tuple[Config, Evaluation]] = []

    def run(self, until: float) -> Confirmation:
        self._until = until
        found = analysis.candidates(self._space, self._trials, self._likely)
        entrants = [self._incumbent, *(each for each in found if each != self._incumbent)]
        waiting = [each for each in entrants if each and each != self._defaults]
        count = finalist_count(len(self._trials))
        while waiting := [each for each in waiting if self._is_sound(each)]:
            finalists, waiting = waiting[:count], waiting[count:]
            now = time.monotonic()
            end = now + _SELECTION_SHARE * (until - now)
            ranked, unsound = select(self._runs, finalists, self._incumbent, end)
            self.disqualified += unsound
            for config in filter(self._is_sound, ranked):
                _log.info("testing each option of the best of %d finalists", len(finalists))
                if confirmation := self._examine(config):
                    return confirmation
        return self._confirm(None)

    def against_cpu(self, winner: Config, cpu: Sequence[Config]) -> Rounds:
        """Against the first of these that works."""

        def settled(rounds: Rounds) -> bool:
            ratio = rounds.ratio(CPU, CHALLENGER, lambda each: each.costs[0])
            clear = ratio is not None and not (ratio.low < 1 < ratio.high and ratio.value < 2)
            return clear or bool(rounds.failures) or len(rounds.rounds) >= 2 * LEAST_ROUNDS

        for config in cpu:
            rivals = {CPU: config, CHALLENGER: winner}
            rounds = self._runs.play("measuring the CPU", rivals, settled, self._until)
            if CPU not in rounds.failures or rounds.failures[CPU].measurement.counts:
                break
        return rounds

    def _is_sound(self, config: Config) -> bool:
        return all(config != each for each, _ in self.disqualified)

    def _examine(self, config: Config) -> Confirmation | None:
        """None if it fails."""
        confirmation = None
        for _ in range(2):  # A gain with no option to explain it gets a second look.
            pruned = self._prune(config)
            if pruned.failure:
                self.disqualified.append((pruned.config, pruned.failure))
                return None
            if pruned.config != self._defaults:
                return next(self._confirmed(pruned), None)
            confirmation = confirmation or self._confirm(Pruned(config, idle=pruned.idle))
            if not self._is_sound(config):
                return None
            if not is_gain(confirmation.ratio):
                break
        return confirmation and replace(confirmation, unproven=True)

    def _prune(self, config: Config) -> Pruned:
        if (params := self._space.params(config)) is None:  # The user has edited it.
            return Pruned(config)
        expected = {
            x.parameter: x.ratio for x in self._likely if params.get(x.parameter) == x.value
        }
        kept_s = self._runs.pool.seconds(config.backend, new=1, again=2 * LEAST_ROUNDS)
        proven = [
            name
            for name, value in self._space.changed(params).items()
            if self._split.options.get(self._space.settings[name].option) == value
        ]
        ablation = Ablation(self._runs, self._space, params, expected, self._promise, proven)
        return ablation.run(self._until - kept_s)

    def _confirmed(self, pruned: Pruned) -> Iterator[Confirmation]:
        for each, left_out in self._versions(pruned):
            if self._is_sound(each.config):
                confirmation = replace(self._confirm(each), left_out=left_out)
                if self._is_sound(each.config):
                    yield confirmation

    def _versions(self, pruned: Pruned) -> Iterator[tuple[Pruned, Sequence[str]]]:
        """What to confirm, with the parameters that it leaves out for want of time."""
        if not pruned.untested:
            yield pruned, ()
            return
        if self._incumbent:  # Its options have been tested, and half a test is no better.
            yield Pruned(self._incumbent), ()
        # Where one option is all that is left, the confirmation is its test.
        params = self._space.params(pruned.config) or {}
        for left_out in (pruned.untested, pruned.untested[1:]):
            kept = {name: value for name, value in params.items() if name not in left_out}
            config = self._space.config(kept)
            if self._space.has(kept) and config != self._defaults:
                yield replace(pruned, config=config, untested=()), left_out
                break
        # With defaults that fail, options that are untested and work beat none.
        if self._opening.failure:
            yield pruned, ()

    def _confirm(self, challenger: Pruned | None) -> Confirmation:
        # The gain that sets the aim is an earlier estimate. Going by these rounds' own would end
        # them when they happen to flatter it.
        shown = challenger.shown.values() if challenger else ()
        expected = sum(each.gap.mean for each in shown if each.gap) or self._promise

        def is_narrow(gap: Gap) -> bool:
            return gap.margin(TWO_SIDED) <= max(_MARGIN, min(expected / 3, -gap.mean), gap.mean / 3)

        def measured(rounds: Rounds) -> Gap | None:
            return self._runs.gap(rounds, CHALLENGER, DEFAULTS, cautious=True)

        def settled(rounds: Rounds) -> bool:
            count, gap = len(rounds.rounds), measured(rounds)
            if CHALLENGER in rounds.failures or len(rounds.retired) == len(rivals):
                return True
            narrow = not gap or is_narrow(gap)
            # An even number, so that each has gone first as often.
            return count >= _MOST_ROUNDS or (count >= LEAST_ROUNDS and narrow and not count % 2)

        rivals = {CHALLENGER: challenger.config} if challenger else {}
        rivals[DEFAULTS] = self._defaults
        rounds = self._runs.play("confirming", rivals, settled, self._until, screening=False)
        gap = measured(rounds)
        if challenger and (failure := rounds.failures.get(CHALLENGER)):
            self.disqualified.append((challenger.config, failure))
        return Confirmation(rounds, challenger, gap.ratio if gap else None, settled(rounds))
