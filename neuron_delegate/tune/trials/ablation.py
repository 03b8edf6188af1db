"""Takes from a configuration every option that cannot be shown to help.

A search keeps together whatever first did well together. So each option is put back to its
default, and stays only if that measurably loses, or breaks the configuration. Every variant costs
a compile, so the options that the trials do not speak for go together, and are halved only if
their group turns out to matter.
"""

import math
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from neuron_delegate.measure.record import Config
from neuron_delegate.tune.space import Space
from neuron_delegate.tune.trials.evaluation import Evaluation
from neuron_delegate.tune.trials.paired import SURE, Gap, PairedRuns, Rivals, Rounds
from neuron_delegate.tune.trials.worker import OutOfTime

_WITH, _WITHOUT = "with", "without"
_SURE_OF_GROUP = 0.95  # A false alarm here costs only time.
_SURE_AGAIN = 0.8  # Of what has been shown before. A noisy spell must not undo that.


@dataclass(frozen=True)
class Evidence:
    """Why an option stays: what leaving it out loses, or else how that fails."""

    gap: Gap | None = None
    failure: str = ""
    enables: frozenset[str] = frozenset()  # The parameters that went with it.


@dataclass(frozen=True)
class Pruned:
    config: Config
    shown: Mapping[str, Evidence] = field(default_factory=dict)  # By parameter.
    idle: frozenset[str] = frozenset()
    untested: Sequence[str] = ()  # Those in `config` that time ran out on, the likeliest first.
    failure: Evaluation | None = None  # Of `config` itself.


class _Failed(Exception):
    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation


class Ablation:
    """`expected` has the ratio that the trials suggest for a parameter's value, where they do.

    The `proven` parameters have been shown to help before. They are tested last, and stay if there
    is no time for that.
    """

    def __init__(
        self,
        runs: PairedRuns,
        space: Space,
        params: Mapping[str, str],
        expected: Mapping[str, float],
        promise: float,
        proven: Collection[str] = (),
    ) -> None:
        self._runs, self._space, self._params = runs, space, dict(params)
        self._proven = proven
        self._promise = promise  # The logarithm of the gain that the search saw.
        self._shown: dict[str, Evidence] = {}
        self._shown_in: dict[str, Mapping[str, str]] = {}  # The point at which each was tested.
        self._open = [each for each in self._set(params) if each not in proven]
        hopeful = sorted(
            (x for x in self._open if expected.get(x, 1) < 1), key=expected.__getitem__
        )
        enablers = [x for x in self._open if x not in hopeful and self._goes_with(x) & {*hopeful}]
        doubtful = [x for x in self._open if x not in hopeful + enablers]
        self._groups = [doubtful, *([each] for each in (*hopeful, *enablers, *proven))]
        self._open, self._doubtful = hopeful + enablers + doubtful, doubtful

    def run(self, until: float) -> Pruned:
        self._until, start, failure = until, self._set(self._params), None
        try:
            while self._groups:
                self._prune(self._groups.pop(0))
            # What another option needed may be of no use once that one has gone.
            for name, evidence in list(self._shown.items()):
                if (evidence.failure or evidence.enables) and self._shown_in[name] != self._params:
                    self._drop([name])
        except OutOfTime:
            pass
        except _Failed as failed:
            failure = failed.evaluation
        left = self._set(self._params)
        return Pruned(
            self._space.config(self._params),
            {name: each for name, each in self._shown.items() if name in left},
            frozenset(start) - {*left},
            [name for name in self._open if name in left],
            failure,
        )

    def _set(self, params: Mapping[str, str]) -> list[str]:
        return list(self._space.changed(params))

    def _without(self, names: Sequence[str]) -> dict[str, str]:
        kept = {name: value for name, value in self._params.items() if name not in names}
        return self._space.named(self._space.row(kept))

    def _goes_with(self, name: str) -> frozenset[str]:
        return frozenset(self._set(self._params)) - {name, *self._set(self._without([name]))}

    def _prune(self, names: Sequence[str], matter: bool = False) -> bool:
        """Whether they all went. `matter` says that they are known not to."""
        names = [name for name in names if name in self._set(self._params)]
        if not names or ((len(names) == 1 or not matter) and self._drop(names)):
            return True
        if len(names) > 1:
            self._open.sort(key=lambda name: name not in names)
            half = len(names) // 2
            self._prune(names[:half], matter=self._prune(names[half:]))
        return False

    def _drop(self, names: Sequence[str]) -> bool:
        single = len(names) == 1
        # Where the space forbids what would be left, one more option has to go with it.
        wider = (self._without([*names, x]) for x in [*names[:1], *self._open[::-1] * single])
        variant = next(filter(self._space.has, wider), None)
        evidence: Evidence | None = Evidence(failure="the space forbids that")
        if variant is not None:
            evidence = self._compare(self._space.config(variant), names)
        if variant is not None and evidence is None:
            self._params = variant
        elif single and evidence:
            self._shown[names[0]] = replace(evidence, enables=self._goes_with(names[0]))
            self._shown_in[names[0]] = self._params
            self._open = [name for name in self._open if name != names[0]]
        return evidence is None

    def _compare(self, variant: Config, names: Sequence[str]) -> Evidence | None:
        """None if the variant is as good."""
        current = self._space.config(self._params)
        confidence = SURE if len(names) == 1 else _SURE_OF_GROUP

        def settled(rounds: Rounds) -> bool:
            if not (gap := self._runs.gap(rounds, _WITHOUT, _WITH)):
                return bool(rounds.failures)
            # Short of time, it looks only for what can explain the gain that the search saw.
            small = self._hurried(current) and gap.mean + gap.margin(0.8) < self._promise / 2
            return gap.is_loss(confidence) or gap.is_no_loss() or small

        rivals = {_WITHOUT: variant, _WITH: current}
        later = self._likely_after(names)
        rounds = self._runs.play("testing options", rivals, settled, self._until, later=later)
        gap, done = self._runs.gap(rounds, _WITHOUT, _WITH), settled(rounds)
        self._runs.learn_from(rounds, _WITHOUT, _WITH)
        if failure := rounds.failures.get(_WITH):
            raise _Failed(failure)
        if failure := rounds.failures.get(_WITHOUT):
            return Evidence(failure=f"{failure.failure}: {failure.reason}")
        if not done or gap is None:
            raise OutOfTime
        again = all(name in self._proven for name in names)
        return Evidence(gap) if gap.is_loss(_SURE_AGAIN if again else confidence) else None

    def _likely_after(self, names: Sequence[str]) -> list[Rivals]:
        """The comparisons to come, if the doubtful options go and the others stay."""
        gone = [name for name in names if name in self._doubtful]
        base = self._without(gone)
        variants = (self._without([*gone, *each]) for each in self._groups)
        return [
            {_WITHOUT: self._space.config(each), _WITH: self._space.config(base)}
            for each in variants
            if each != base and self._space.has(each) and self._space.has(base)
        ]

    def _hurried(self, config: Config) -> bool:
        left = sum(name in self._open for name in self._set(self._params))
        questions = 2 + 2 * math.log2(left or 1)
        needed_s = questions * self._runs.pool.seconds(config.backend, new=1, again=7)
        return time.monotonic() + needed_s > self._until
