"""What `tune` hands back, and how that is put into words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from neuron_delegate.measure.record import Config
from neuron_delegate.measure.statistics import Ratio
from neuron_delegate.report.page import change, duration
from neuron_delegate.tune.commands import Commands
from neuron_delegate.tune.settings import OBJECTIVES
from neuron_delegate.tune.study import Finding, Verdict
from neuron_delegate.tune.trial import FORMAT


@dataclass(frozen=True, kw_only=True)
class Result(Finding):
    """Here `config` and `challenger` include the options that were held fixed."""

    format: int = FORMAT
    virtual: bool
    summary: Sequence[str]  # The verdict, and then whatever qualifies it.
    changes_numerics: Sequence[str]  # Those of the recommended options that can.
    rejected_options: Mapping[str, str]  # The compile options that this firmware refuses, and why.
    earlier_studies: Sequence[str]  # Those that the search started from.
    nnstreamer: Mapping[str, str]  # Properties of a tensor_filter; empty if it cannot run this.
    snippets: Mapping[str, str]  # By language or tool.
    commands: Commands
    out: Path


def interval(ratio: Ratio) -> str:
    return f"{change(ratio.value)} (95% interval {change(ratio.low)} to {change(ratio.high)})"


def options_text(config: Config) -> str:
    return ", ".join(f"{name}={value}" for name, value in config.options.items()) or "defaults"


def summarize(finding: Finding, changes_numerics: Sequence[str]) -> list[str]:
    first, best = finding.comparisons[0], finding.best
    figure = OBJECTIVES[first.objective]
    lines = []
    match finding.verdict, first.challenger_to_defaults:
        case Verdict.GAIN, Ratio() as ratio:
            lines.append(f"Tuning changes the {figure} by {interval(ratio)}.")
        case Verdict.NO_GAIN, Ratio() as ratio:
            standing = "is slower" if ratio.low > 1 else "is within noise of them"
            if ratio.high < 1:
                standing = "gains too little to matter"
            lines.append(f"Keep the defaults: the best alternative {standing}, {interval(ratio)}.")
        case Verdict.DEFAULTS_FAIL, _:
            reason = finding.baseline.error or "; ".join(finding.baseline.fallback)
            lines.append(f"The tuned options work, and the defaults do not: {reason}.")
        case Verdict.UNCONFIRMED, _:
            lines.append("Keep the defaults for now: the budget left no time to confirm a gain.")
        case _ if not any(each.config.options or each.failure for each in finding.trials):
            lines.append("Keep the defaults: the space or the budget left nothing else to try.")
        case _:
            lines.append("Keep the defaults: no other configuration was found to work.")
    for other in finding.comparisons[1:]:
        if finding.verdict is Verdict.GAIN and other.challenger_to_defaults:
            how = interval(other.challenger_to_defaults)
            lines.append(f"It changes the {OBJECTIVES[other.objective]} by {how}.")
    if finding.cpu_wins and finding.cpu and first.cpu_us and first.best_to_cpu:
        wins = "The CPU wins" + " (this computer's own)" * best.virtual
        lines.append(
            f"{wins}: the {figure} with {finding.cpu.backend} is {duration(first.cpu_us)}, "
            f"and with {best.backend} {first.best_to_cpu.value:.2f} times that."
        )
    if best.fallback:
        lines.append(f"This runs on {best.backend} as a fallback: {'; '.join(best.fallback)}.")
    if changes_numerics:
        lines.append(
            f"The outputs can change with {', '.join(changes_numerics)}. They passed the accuracy "
            f"check, using {best.accuracy.worst:.0%} of its tolerance."
        )
    if first.objective == "cached_startup" and not best.from_cache:
        lines.append(f"{best.backend} loaded nothing from a cache, so these are cold starts.")
    return lines
