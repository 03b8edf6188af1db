"""One device of a study: evaluates configurations on it, within the budget."""

import time
from collections.abc import Sequence
from dataclasses import replace

from neuron_delegate.errors import DeviceError
from neuron_delegate.measure.energy import rest_s
from neuron_delegate.measure.metrics import Metric
from neuron_delegate.measure.record import Config, Measurement, Measurer, Outcome, Plan
from neuron_delegate.text import printable
from neuron_delegate.tune.settings import Settings
from neuron_delegate.tune.trials.costs import Costs
from neuron_delegate.tune.trials.evaluation import OVER_LIMIT, UNMEASURED, Evaluation, plan_for
from neuron_delegate.tune.trials.precision import PrecisionGuard
from neuron_delegate.tune.trials.precompiler import Precompiler

_FIRST_TIMEOUT_S = 900  # Published compilations take up to several minutes.
LEAST_TIMEOUT_S = 30
_PATIENCE = 10  # A run has hung once it takes this many times the slowest one that compiled.
_TIME_FOR_BATCH = 6  # In compiles. A batch may take two, and one that fails is done again.


class OutOfTime(Exception):
    """The budget leaves no room for a measurement, or cut it short."""


class Worker:
    def __init__(self, name: str, measurer: Measurer, settings: Settings) -> None:
        self.name = printable(name)
        self.costs = Costs()
        self.guard: PrecisionGuard | None = None
        self._measurer = measurer
        self._settings, self._limits = settings, settings.bounds
        self._plans = {each: plan_for(each, settings) for each in settings.watched}
        self._caches = all(each.reuse_compilation for each in self._plans.values())
        self._slowest_compile_s: dict[str, float] = {}
        jobs = settings.compile_jobs if self._caches else 1
        self.precompiler = Precompiler(measurer, self.costs, jobs)

    def precompile(
        self, needed: Sequence[Config], until: float, likely: Sequence[Config] = ()
    ) -> None:
        """Compiles several at once, if that pays and there is time to measure them."""
        left_s = until - time.monotonic()
        if needed and left_s > _TIME_FOR_BATCH * self.costs.new_s(backend := needed[0].backend):
            self.precompiler.compile(needed, likely, min(self._patience_s(backend), left_s / 2))

    def evaluate(
        self,
        config: Config,
        until: float,
        give_up_above_us: float | None = None,
        *,
        screening: bool = True,
    ) -> Evaluation:
        """Ends by `until`, a time on the monotonic clock, or raises OutOfTime."""
        start = time.monotonic()
        if start + self.costs.of(config) >= until:
            raise OutOfTime
        evaluation = self._evaluate(config, until, give_up_above_us, screening)
        if evaluation.failure == UNMEASURED:  # Another app may have disturbed the gauge.
            evaluation = self._evaluate(config, until, give_up_above_us, screening)
        if self.guard:
            self.guard.observe(config, evaluation.measurement)
        result, taken_s = evaluation.measurement, time.monotonic() - start
        if spared_s := self.precompiler.observe(config, result):
            self._compiled_in(config.backend, spared_s)
        self.costs.add(config, result, taken_s, self._caches, spared_s)
        return replace(evaluation, precompiled_s=spared_s)

    def _evaluate(
        self, config: Config, until: float, give_up_above_us: float | None, screening: bool
    ) -> Evaluation:
        measured: dict[Plan, Measurement] = {}
        values: dict[Metric, float] = {}
        for metric, plan in self._plans.items():
            fills_cache = metric.compilation == "cached"
            for _ in range(1 + fills_cache):
                if plan not in measured or (fills_cache and not measured[plan].from_cache):
                    hasty = replace(plan, give_up_above_us=give_up_above_us, screening=screening)
                    measured[plan] = self._measure(config, hasty, until)
                if not measured[plan].counts:
                    return Evaluation(measured[plan])
            result = measured[plan]
            if not (value := metric.read(result)):
                why = "; ".join([f"{self.name} gives no {metric.title}", *result.notes])
                return Evaluation(result, objection=(UNMEASURED, why))
            values[metric] = value
        costs = [metric.cost(value) for metric, value in values.items()]
        first = next(iter(measured.values()))
        brief = Plan(runs=1, reuse_compilation=self._caches, pause_s=0, screening=screening)
        if objection := self.guard and self.guard.objection(
            config, first, lambda other: self._measure(other, brief, until), screening
        ):
            return Evaluation(first, objection=objection)
        evaluation = Evaluation(first, list(values.values()), costs)
        for limit in self._limits:
            if (excess := limit.excess(values[limit.metric])) > evaluation.excess:
                why = f"{limit.metric.unit.format(values[limit.metric])} misses the limit: {limit}"
                evaluation = replace(evaluation, objection=(OVER_LIMIT, why), excess=excess)
        return evaluation

    def _measure(self, config: Config, plan: Plan, until: float) -> Measurement:
        start = time.monotonic()
        fixed_s = plan.duration_s + rest_s(plan)
        spare_s = until - start - fixed_s - (plan.pause_s or 0)
        if spare_s <= 0:
            raise OutOfTime
        # A run that may cool down may also be repeated, so both need room.
        cool_down_s = max(0, min(plan.cool_down_s, (spare_s - 2 * self.costs.of(config)) / 4))
        allowed_s = spare_s - cool_down_s
        limited = replace(
            plan,
            cool_down_s=cool_down_s,
            timeout_s=min(self._patience_s(config.backend), allowed_s),
            finish_within_s=allowed_s + plan.duration_s,
        )
        result = self._measurer.measure(config, limited)
        taken_s = time.monotonic() - start - fixed_s - result.waited_s
        if result.outcome is Outcome.LOST:
            raise DeviceError(result.error)
        if result.outcome is Outcome.HUNG and taken_s >= allowed_s:
            raise OutOfTime  # The budget ended it, and not a fault of its own.
        if result.counts and (dropped := [x for x in result.dropped if x in config.options]):
            # The delegate went on without it, so this time is some other configuration's.
            notes = [each for each in result.notes if any(name in each for name in dropped)]
            error = "; ".join(notes) or f"the runtime refused {', '.join(dropped)}"
            return replace(result, outcome=Outcome.REFUSED, error=error, latency_us=None)
        if result.counts and not result.from_cache:
            self._compiled_in(config.backend, taken_s)
        return result

    def _compiled_in(self, backend: str, seconds: float) -> None:
        self._slowest_compile_s[backend] = max(self._slowest_compile_s.get(backend, 0), seconds)

    def _patience_s(self, backend: str) -> float:
        if self._settings.timeout_s:
            return self._settings.timeout_s
        if backend not in self._slowest_compile_s:
            return _FIRST_TIMEOUT_S
        return max(LEAST_TIMEOUT_S, _PATIENCE * self._slowest_compile_s[backend])
