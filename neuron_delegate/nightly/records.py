"""What is kept of a night."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from neuron_delegate.nightly.lab import Cell
from neuron_delegate.nightly.verdict import Verdict
from neuron_delegate.report.page import duration


@dataclass(frozen=True)
class Metric:
    key: str  # In Thresholds.
    figure: str  # In Evidence.figures.
    title: str
    least: float  # A smaller change does not matter, whatever share it is.
    format: Callable[[float], str] = duration


METRICS = (
    Metric("latency", "latency_us", "latency", least=0),
    Metric("startup", "startup_us", "start-up", least=5000),
    Metric(
        "memory",
        "peak_memory_kb",
        "peak memory",
        least=1024,
        format=lambda kb: f"{kb / 1024:.1f} MB",
    ),
)


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """One build's runs of one cell, and the conditions that they hold for."""

    build: str
    serial: str
    firmware: str
    setup: Mapping[str, str]  # The model, inputs and configuration.
    backend: str
    nodes_on_cpu: int | None
    ops_on_cpu: tuple[str, ...] = ()
    figures: Mapping[str, tuple[float, ...]]  # One for each run. A device may not give them all.

    def median(self, metric: Metric) -> float | None:
        figures = self.figures.get(metric.figure)
        return statistics.median(figures) if figures else None


@dataclass(frozen=True)
class Baseline:
    evidence: Evidence
    recheck: Evidence | None  # Its build's latest runs on a later night, in the same conditions.
    id: int
    night: int  # When it was measured.
    accepted: str
    by: str
    why: str
    revision: str

    @property
    def reference(self) -> Evidence:
        """The better of the two for each figure, as runs from a bad night would hide a slowdown."""
        later = self.recheck.figures if self.recheck else {}
        figures = {
            name: min(first, later.get(name, first), key=statistics.median)
            for name, first in self.evidence.figures.items()
        }
        return replace(self.evidence, figures=figures)


@dataclass(frozen=True)
class Blame:
    last_good: str
    first_bad: str
    since_night: int


@dataclass(frozen=True, kw_only=True)
class Result:
    cell: Cell
    verdict: Verdict
    reason: str = ""
    revision: str = ""
    code: Verdict | None = None  # The verdict on the code alone, if the night could give one.
    evidence: Evidence | None = None
    recheck: Evidence | None = None  # For the baseline.
    ratios: Mapping[str, float] = field(default_factory=dict)  # By metric, over the baseline.
    alternated: bool = False  # The ratios are to fresh runs of the baseline's build.
    acceptable: bool = False  # The evidence is fit to be a baseline, and there is cause for one.
    baseline: int | None = None
    blame: Blame | None = None
