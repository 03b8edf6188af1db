"""The runs that a study's metrics need, and what those runs give for one configuration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from neuron_delegate.measure.metrics import Metric
from neuron_delegate.measure.record import Measurement, Outcome, Plan
from neuron_delegate.tune.records import penalty
from neuron_delegate.tune.settings import Settings

OVER_LIMIT, UNMEASURED, UNCHECKED = "over a limit", "unmeasured", "unchecked"


@dataclass(frozen=True)
class Evaluation:
    """One configuration's value for each of the settings' `watched` metrics, if it ran well."""

    measurement: Measurement  # That of the first objective, or else the one that failed.
    values: Sequence[float] = ()  # Each in its metric's unit.
    costs: Sequence[float] = ()  # The same, turned so that lower is better.
    objection: tuple[str, str] | None = None  # What the study has against a sound run, and why.
    excess: float = 0  # The share by which it breaks a limit. It then has values and a failure.
    precompiled_s: float = 0  # What its compile took, if that was done beforehand.

    @property
    def score(self) -> float:
        return self.costs[0] * penalty(self.excess)

    @property
    def failure(self) -> str:
        if self.objection or self.values:
            return self.objection[0] if self.objection else ""
        outcome = self.measurement.outcome
        return "fell back" if outcome is Outcome.OK else outcome.value

    @property
    def reason(self) -> str:
        if self.objection:
            return self.objection[1]
        return self.measurement.error or "; ".join(self.measurement.fallback)


def plan_for(metric: Metric, settings: Settings) -> Plan:
    """Metrics that one run can serve get the same plan."""
    plan = Plan(
        reuse_compilation=metric.compilation != "cold", fps=settings.fps, pause_s=settings.pause_s
    )
    battery = metric.compilation == "any" and any(each.battery for each in settings.watched)
    if metric.sustained or (metric.battery and settings.sustained):
        return replace(plan, duration_s=settings.duration_s, sustained=True, energy=battery)
    if battery and not settings.sustained:
        plan = replace(plan, duration_s=settings.energy_s, energy=True)
    longest = max(settings.watched, key=lambda each: each.runs)
    return replace(plan, runs=longest.runs, limit_s=longest.limit_s)
