"""The commands that reproduce a result. They go into a page that is sent round, so neither
names the storage, and paths are relative where they can be."""

from dataclasses import dataclass
from pathlib import Path

from neuron_delegate.measure.setup import Setup
from neuron_delegate.measure.workload import Workload
from neuron_delegate.report.shell import Flags, command
from neuron_delegate.tune.settings import Settings


@dataclass(frozen=True)
class Commands:
    bench: str  # Measures the recommendation again.
    tune: str  # Repeats the study.


def commands(workload: Workload, setup: Setup, settings: Settings, tuned: Path) -> Commands:
    model = workload.source
    devices = [("device", each) for each in setup.devices]
    shared: Flags = [
        ("soc", setup.soc),
        ("tf", setup.tf),
        *workload.flags,
        ("pause", settings.pause_s),
        ("fps", settings.fps),
    ]
    battery = any(each.battery for each in settings.watched)
    run: Flags = [
        ("sustained", settings.duration_s if settings.metrics[0].sustained else None),
        ("energy", battery or None),
    ]
    study: Flags = [
        ("backend", settings.backend),
        ("fallback", None if settings.fallback is None else ",".join(settings.fallback) or "none"),
        *(("option", f"{key}={value}") for key, value in settings.options.items()),
        ("space", settings.space),
        ("objective", ",".join(settings.objectives)),
        *(("limit", each) for each in settings.limits),
        ("sustained", settings.duration_s if settings.sustained else None),
        ("energy-run", settings.energy_s if battery else None),
        ("trials", settings.trials),
        ("budget", settings.budget_s),
        ("timeout", settings.timeout_s),
        ("compile-jobs", settings.compile_jobs),
        ("seed", settings.seed or None),
    ]
    cold = "--cold" if settings.cold else None
    return Commands(
        command(["bench", model], [*devices[:1], *shared, *run, ("config", tuned)]),
        command(["tune", cold], [("model", model), *devices, *shared, *study]),
    )
