"""Searches for the split, one change at a time.

What a part of a model costs in one place hardly depends on where the other parts run. So a descent
finds in a dozen compiles what a sampler would need hundreds for. A change is kept only if it wins
a paired comparison.
"""

import itertools
import logging
import math
import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from neuron_delegate.backends import registry
from neuron_delegate.backends.delegate_options import REWRITES as FAMILIES
from neuron_delegate.diagnose.cure import on_cpu
from neuron_delegate.measure.record import Config, Measurement, Outcome, Refusal
from neuron_delegate.tune.settings import Settings
from neuron_delegate.tune.space.file import COMPILE_OPTIONS
from neuron_delegate.tune.split import pieces
from neuron_delegate.tune.split.exact import exact_nodes
from neuron_delegate.tune.split.layout import Layout, is_dsp
from neuron_delegate.tune.split.locator import Locator
from neuron_delegate.tune.split.record import (
    ACCELERATORS,
    CPU_NODES,
    REWRITES,
    THRESHOLD,
    Split,
    Step,
)
from neuron_delegate.tune.trials.evaluation import Evaluation
from neuron_delegate.tune.trials.paired import LEAST_GAIN, SURE, PairedRuns, Rounds
from neuron_delegate.tune.trials.worker import OutOfTime

_log = logging.getLogger(__name__)

# Of the time that is left. Without a configuration that is right there is nothing to tune.
_SHARE_TO_WORK, _SHARE_TO_GAIN = 0.6, 0.35
_THOROUGH = 10  # With fewer trials, only the changes that move many nodes at once are tried.
_THRESHOLDS = [4**power * 1_000_000 for power in range(1, 6)]
_CLEAR_SPEEDUP = 2  # A partition that beats the CPU by this much is not worth a comparison.
_LEAST_OF_TAIL = 0.03  # It saves no hand-over, and makes the result depend on the CPU's load.
_BEFORE, _AFTER = "before", "after"


class _Unsound(Exception):
    """What had been chosen has failed."""


class _OutOfTrials(Exception):
    """As many changes have been tried as the study has trials."""


def _with(config: Config, option: str, value: object) -> Config:
    return replace(config, options={**config.options, option: str(value)})


class SplitSearch:
    """`held` names the options that the user has fixed."""

    def __init__(
        self, runs: PairedRuns, locator: Locator, held: Collection[str], settings: Settings
    ) -> None:
        self._by_inference = settings.metrics[0].compilation == "any"
        self._most_changes = settings.trial_limit or math.inf
        self._runs, self._locator, self._held = runs, locator, held

    def run(
        self,
        stored: Split | None,
        defaults: Config,
        opening: Evaluation,
        half: Sequence[Config],
        until: float,
    ) -> Split:
        """Goes on from an earlier run's split, if that still works.

        `opening` is of the defaults, and `half` has them in half precision if the space does.
        """
        self._options = {x.name for x in registry.get(defaults.backend).options}
        self._config, self._steps = defaults, list[Step]()
        self._layout: Layout | None = None
        self._last_sound = Split(defaults.backend)
        now = time.monotonic()
        self._until = now + _SHARE_TO_WORK * (until - now)
        try:
            if stored and stored.options:
                self._config, self._steps = stored.applied_to(defaults), list(stored.steps)
                if (result := self._evaluate(self._config)).values and stored.complete:
                    return stored
                if result.values:
                    opening = result
                else:
                    self._config, self._steps = defaults, []
            # The compiler's flags are all one option, which the trials need for themselves.
            by_option = next((x for x in half if COMPILE_OPTIONS not in x.options), None)
            if not self._choose_precision(opening, by_option):
                return Split(defaults.backend, {}, self._steps)
            self._until = now + _SHARE_TO_GAIN * (until - now)
            self._descend()
        except OutOfTime:
            untouched = stored and stored.options and stored.options == self._config.options
            return self._split(complete=bool(stored and untouched and stored.complete))
        except _OutOfTrials:
            return replace(self._split(complete=False), out_of_trials=True)
        except _Unsound:
            return replace(self._last_sound, complete=True)
        return self._split(complete=True)

    def _split(self, complete: bool) -> Split:
        return Split(self._config.backend, self._config.options, tuple(self._steps), complete)

    def _free(self, option: str) -> bool:
        return option in self._options and option not in self._held

    def _evaluate(self, config: Config) -> Evaluation:
        found = self._runs.pool.map(lambda worker, x: worker.evaluate(x, self._until), [config])
        if not found:
            raise OutOfTime
        return found[0]

    def _choose_precision(self, first: Evaluation, half: Config | None) -> bool:
        """Whether anything works."""
        given = first.measurement
        reduced = registry.get(given.requested_backend).half_precision(given.options)
        if given.outcome is Outcome.WRONG and not reduced:
            return False  # That is the device's fault, which a study should report and not hide.
        config, self._result, steps = self._made_right(self._config, first)
        if works := bool(self._result.values):
            self._config = config
        self._steps += steps
        if half is None or half.options.items() <= self._config.options.items():
            return works
        half = replace(half, options={**self._config.options, **half.options})
        label = "half precision"
        if works and any(each.label == label for each in self._steps):
            return True
        half, result, steps = self._made_right(half, self._evaluate(half), optional=works)
        if not result.values:
            self._steps.append(Step(label, False, reason=f"{result.failure}: {result.reason}"))
        elif not works:
            self._config, self._result = half, result
            self._steps += [Step(label, True, reason=f"without it: {first.failure}"), *steps]
        elif self._try(label, half).kept:
            self._steps += steps
        return works or bool(result.values)

    def _made_right(
        self, config: Config, first: Evaluation, optional: bool = False
    ) -> tuple[Config, Evaluation, list[Step]]:
        wrong = first.measurement
        if wrong.outcome is not Outcome.WRONG or not self._free(CPU_NODES):
            return config, first, []
        _log.info("looking for the nodes that have to stay on the CPU: %s", wrong.error)
        results: dict[tuple[int, ...], Evaluation] = {}

        def run(nodes: Sequence[int]) -> Measurement:
            if optional and self._most_changes <= len(results) < _THOROUGH:
                raise _OutOfTrials
            result = results[tuple(sorted(nodes))] = self._evaluate(on_cpu(config, nodes))
            return result.measurement

        layout = self._locator.infer(wrong)
        if (nodes := exact_nodes(wrong, layout.delegated, run)) is None:
            return config, first, []
        result = results[tuple(nodes)]
        step = Step(f"{layout.named(nodes)} on the CPU", True, reason=f"otherwise {wrong.error}")
        return on_cpu(config, nodes), result, [step] * bool(result.values)

    def _descend(self) -> None:
        _log.info("choosing where each node runs")
        self._require_a_trial()
        self._locate()
        if self._most_changes < _THOROUGH:
            self._try_without_dsp()
            self._try_losing_partitions()
            raise _OutOfTrials
        self._choose_rewrites()
        if self._free(THRESHOLD) and any(x.kind == "partition" for x in self._refusals):
            self._try_placing("every partition, however light", THRESHOLD, 0)
        self._choose_dsp()
        self._choose_partitions()
        if self._free(CPU_NODES):
            while self._shorten_tail():
                pass

    def _require_a_trial(self) -> None:
        """Those of earlier runs count too."""
        if sum(not each.kept or bool(each.ratio) for each in self._steps) >= self._most_changes:
            raise _OutOfTrials

    def _earlier(self, label: str) -> Step | None:
        """That change, if it has lost against the split as it now is."""
        since = itertools.takewhile(lambda each: not each.kept, reversed(self._steps))
        return next((each for each in since if each.label == label), None)

    @property
    def _refusals(self) -> Sequence[Refusal]:
        return self._result.measurement.refusals

    @property
    def _now(self) -> Layout:
        return self._locator.infer(self._result.measurement, self._layout)

    def _locate(self) -> None:
        self._layout = self._locator.ask(self._config, self._until)

    def _choose_rewrites(self) -> None:
        def without(families: Sequence[str]) -> Config:
            on = self._config.options.get(REWRITES, ",".join(FAMILIES)).split(",")
            return _with(
                self._config, REWRITES, ",".join(x for x in on if x not in families) or "none"
            )

        def visit(families: Sequence[str]) -> None:
            """Most models use few of the families, so whole groups are passed over."""
            self._require_a_trial()
            if self._locator.ask(without(families), self._until) == self._layout:
                return
            if len(families) > 1:
                visit(families[: len(families) // 2])
                visit(families[len(families) // 2 :])
            elif self._try(f"no {families[0]} rewrites", without(families)).kept:
                self._locate()

        if self._free(REWRITES):
            visit(FAMILIES)

    def _choose_dsp(self) -> None:
        for piece in pieces.on_dsp(self._now) if self._free(CPU_NODES) else ():
            self._try_on_cpu(piece)
        for piece in pieces.on_dsp(self._now) if self._free(CPU_NODES) else ():
            any(self._try_on_cpu(each).kept for each in pieces.to_the_ends(self._now, piece))
        self._try_without_dsp()

    def _try_without_dsp(self) -> None:
        others = [each for each in self._result.measurement.accelerators if not is_dsp(each)]
        optional = self._free(ACCELERATORS) and others and pieces.on_dsp(self._now)
        if (
            optional
            and self._try("no DSP", _with(self._config, ACCELERATORS, ",".join(others))).kept
        ):
            self._locate()

    @property
    def _has_several_partitions(self) -> bool:
        return self._free(CPU_NODES) and len(self._now.partitions()) > 1

    def _try_losing_partitions(self) -> dict[tuple[int, ...], float]:
        """Returns each partition's speedup over the CPU."""
        if not self._has_several_partitions:
            return {}
        self._require_a_trial()
        speedups = self._locator.speedups(self._config, self._until)
        # Many small gains may show only together. The best partition stays, whatever it loses.
        losing = [x for x in sorted(speedups, key=speedups.__getitem__)[:-1] if speedups[x] < 1]
        self._try_on_cpu([node for each in losing for node in each])
        return speedups

    def _choose_partitions(self) -> None:
        several = self._has_several_partitions
        speedups = self._try_losing_partitions()
        for work in _THRESHOLDS if self._free(THRESHOLD) else ():
            if len(self._now.partitions()) <= pieces.MOST_PIECES // 2:
                break
            if _is_worse(
                self._try_placing(f"no partition below {work:,} of work", THRESHOLD, work)
            ):
                break
        # The profile is of the time of an inference, and says nothing of other costs.
        clear = [x for x in speedups if speedups[x] > _CLEAR_SPEEDUP and self._by_inference]
        waiting = [*pieces.partitions(self._now, clear)] if several else []
        while waiting:
            self._try_on_cpu(waiting.pop(0), later=waiting)

    def _shorten_tail(self) -> bool:
        waiting = [*pieces.tails(self._now)]
        while waiting:
            step = self._try_on_cpu(waiting.pop(0), _LEAST_OF_TAIL, waiting)
            if step.kept or _is_worse(step):
                return step.kept
        return False

    def _try_on_cpu(
        self, nodes: Sequence[int], least: float = LEAST_GAIN, later: Sequence[Sequence[int]] = ()
    ) -> Step:
        """`later` has what will be tried next, should this change lose."""
        now = self._now
        label, delegated = f"{now.named(nodes)} on the CPU", {*now.delegated}
        if delegated <= {*nodes} or delegated.isdisjoint(nodes):
            return Step(label, False)
        variants = [on_cpu(self._config, each) for each in later]
        return self._try(label, on_cpu(self._config, nodes), least, variants)

    def _try_placing(self, label: str, option: str, value: int) -> Step:
        """For an option that can do nothing but move nodes to the CPU or from it."""
        if earlier := self._earlier(label):
            return earlier
        self._require_a_trial()
        variant = _with(self._config, option, value)
        result = self._evaluate(variant)
        if (
            result.values
            and self._locator.infer(result.measurement).delegated == self._now.delegated
        ):
            return Step(label, False)
        if (step := self._try(label, variant)).kept:
            self._locate()
        return step

    def _try(
        self, label: str, variant: Config, least: float = LEAST_GAIN, later: Sequence[Config] = ()
    ) -> Step:
        if earlier := self._earlier(label):
            return earlier
        self._require_a_trial()
        rivals, *others = ({_AFTER: x, _BEFORE: self._config} for x in (variant, *later))

        def settled(rounds: Rounds) -> bool:
            gap = self._runs.gap(rounds, _BEFORE, _AFTER)
            if gap is None:
                return bool(rounds.failures)
            return gap.is_loss(SURE, least) or gap.is_no_loss(least)

        rounds = self._runs.play(
            "splitting", rivals, settled, self._until, limits=False, later=others
        )
        if _BEFORE in rounds.failures:
            raise _Unsound
        if not settled(rounds):
            raise OutOfTime
        if gap := self._runs.gap(rounds, _BEFORE, _AFTER):
            step = Step(label, gap.is_loss(SURE, least), math.exp(-gap.mean))
        else:
            failed = rounds.failures[_AFTER]
            step = Step(label, False, reason=f"{failed.failure}: {failed.reason}")
        self._runs.learn_from(rounds, _BEFORE, _AFTER)
        if step.kept:
            self._last_sound = self._split(complete=False)
            self._config, self._result = variant, rounds.results(_AFTER)[0]
        self._steps.append(step)
        _log.debug("%s", step)
        return step


def _is_worse(step: Step) -> bool:
    return bool(step.reason) or (step.ratio or 1) > 1 + 2 * LEAST_GAIN
