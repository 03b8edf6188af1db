"""One study from start to verdict, on anything that can measure."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from neuron_delegate.errors import Error
from neuron_delegate.measure.record import Config, Measurement
from neuron_delegate.measure.statistics import Ratio
from neuron_delegate.tune import analysis
from neuron_delegate.tune.finals import CHALLENGER, CPU, DEFAULTS, Finals, hold_finals, is_gain
from neuron_delegate.tune.loop import Loop
from neuron_delegate.tune.phones import Crew, Reading
from neuron_delegate.tune.sampler import Sampler
from neuron_delegate.tune.settings import Settings
from neuron_delegate.tune.space import Space
from neuron_delegate.tune.store import Store
from neuron_delegate.tune.trial import Trial

_log = logging.getLogger(__name__)


class Verdict(StrEnum):
    GAIN = "gain"
    NO_GAIN = "no_gain"  # The best that was found is within noise of the defaults, or worse.
    DEFAULTS_ONLY = "defaults_only"  # No other configuration was tried and worked.
    UNCONFIRMED = "unconfirmed"  # The budget left no time to compare.
    DEFAULTS_FAIL = "defaults_fail"  # The recommendation works, and the defaults do not.

    @property
    def tuned(self) -> bool:
        """Whether something other than the defaults is recommended."""
        return self in (Verdict.GAIN, Verdict.DEFAULTS_FAIL)


@dataclass(frozen=True)
class Failure:
    config: Config
    failure: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One objective over the last rounds. Times are geometric means; None means not measured."""

    objective: str
    defaults_us: float | None
    challenger_us: float | None
    cpu_us: float | None
    challenger_to_defaults: Ratio | None
    best_to_cpu: Ratio | None


@dataclass(frozen=True, kw_only=True)
class Finding:
    verdict: Verdict
    config: Config  # What is recommended: the challenger, or the defaults.
    challenger: Config | None  # The winner of the play-off.
    baseline: Measurement  # The defaults, in a typical round.
    best: Measurement  # `config`, in the same round.
    cpu: Measurement | None
    cpu_wins: bool
    rounds: int
    comparisons: Sequence[Comparison]
    trials: Sequence[Trial]
    reference: str  # What the trials' relative values are relative to.
    disqualified: Sequence[Failure]  # Finalists that failed when they were measured again.
    effects: Sequence[analysis.Effect]
    pareto_front: Sequence[Trial]


def run_study(
    crew: Crew,
    store: Store,
    space: Space,
    sampler: Sampler,
    settings: Settings,
    *,
    cpu: Config,
    until: float,
) -> Finding:
    """The defaults are those of the space's first backend. `until` is on the monotonic clock."""
    defaults = Config(space.backends[0])
    loop = Loop(crew, store, space, sampler, settings)
    opening = loop.calibrate(defaults, until)
    if opening is None:
        raise Error("the budget ended before the defaults had been measured; give it more time")
    if opening.failure:
        _log.warning("the defaults fail (%s): %s", opening.failure, opening.reason)
        if (stand_in := loop.calibrate(cpu, until)) is None or stand_in.failure:
            raise Error(f"neither the defaults nor the CPU could be measured: {opening.reason}")
    loop.run(until)

    trials = store.trials()
    evidence = [*trials, *loop.screen(analysis.screening(space, trials), until)]
    candidates = [each for each in analysis.candidates(space, evidence) if each != defaults]
    promise = min((each.relative[0] for each in trials if each.relative), default=1)
    finals = hold_finals(crew, candidates, {DEFAULTS: defaults, CPU: cpu}, promise, until)

    # Defaults that fail now and then are as unfit to ship as those that always do.
    fault = opening if opening.failure else finals.failure(DEFAULTS)
    verdict = _verdict(finals, fault, trials)
    winner = CHALLENGER if verdict.tuned else DEFAULTS
    typical = {DEFAULTS: opening, **finals.typical_round(winner)}
    return Finding(
        verdict=verdict,
        config=finals.challenger if finals.challenger and winner == CHALLENGER else defaults,
        challenger=finals.challenger,
        baseline=(fault or typical[DEFAULTS]).measurement,
        best=typical[winner].measurement,
        cpu=typical[CPU].measurement if CPU in typical else None,
        cpu_wins=is_gain(finals.ratio(CPU, winner)),
        rounds=len(finals.rounds),
        comparisons=[_compare(finals, winner, *each) for each in enumerate(settings.objectives)],
        trials=trials,
        reference="CPU" if opening.failure else "defaults",
        disqualified=[
            Failure(config, each.failure, each.reason) for config, each in finals.disqualified
        ],
        effects=analysis.effects(space, evidence, unrivalled=True),
        pareto_front=analysis.pareto_front(trials),
    )


def _verdict(finals: Finals, fault: Reading | None, trials: Sequence[Trial]) -> Verdict:
    if fault and finals.values_us(CHALLENGER):
        return Verdict.DEFAULTS_FAIL
    if fault:
        raise Error(
            f"the defaults fail ({fault.failure}: {fault.reason}), and {len(trials)} trials "
            "confirmed no configuration that works"
        )
    if finals.challenger is None:
        return Verdict.DEFAULTS_ONLY
    if (ratio := finals.ratio(CHALLENGER, DEFAULTS)) is None:
        return Verdict.UNCONFIRMED
    return Verdict.GAIN if is_gain(ratio) else Verdict.NO_GAIN


def _compare(finals: Finals, winner: str, index: int, objective: str) -> Comparison:
    def mean_us(rival: str) -> float | None:
        values = finals.values_us(rival, index)
        return float(np.exp(np.log(values).mean())) if values else None

    return Comparison(
        objective=objective,
        defaults_us=mean_us(DEFAULTS),
        challenger_us=mean_us(CHALLENGER),
        cpu_us=mean_us(CPU),
        challenger_to_defaults=finals.ratio(CHALLENGER, DEFAULTS, index),
        best_to_cpu=finals.ratio(winner, CPU, index),
    )
