"""What a user may ask of a study."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from neuron_delegate.errors import InputError, unknown
from neuron_delegate.measure.metrics import ENERGY_RUN_S, METRICS, Metric
from neuron_delegate.text import fold, printable
from neuron_delegate.tune.limits import Limit

DEFAULT_TRIALS = 30


@dataclass(frozen=True, kw_only=True)
class Settings:
    backend: str | None = None  # None lets the device decide; "all" searches across backends.
    fallback: Sequence[str] | None = None
    options: Mapping[str, str] = field(default_factory=dict)  # Held fixed throughout.
    space: Path | None = None  # In place of the backend's own.
    objectives: Sequence[str] = ("latency",)  # Of two, the first picks the recommendation.
    limits: Sequence[str] = ()  # As --limit takes them.
    duration_s: float = 60.0  # Of each sustained run.
    energy_s: float = ENERGY_RUN_S  # Of each run that reads the battery.
    fps: float | None = None  # Start inferences at this rate instead of flat out.
    trials: int | None = None  # In the whole study, those of earlier runs included.
    budget_s: float | None = None  # For this run, the final comparison included.
    timeout_s: float | None = None  # Then a run counts as hung. None goes by the runs so far.
    pause_s: float | None = None  # A fixed wait before each run. None waits for the device to cool.
    compile_jobs: int | None = None  # The most compiles at once on a device. None lets it decide.
    seed: int = 0
    cold: bool = False  # Use nothing that is remembered from earlier studies.
    out: Path | None = None
    storage: str | None = field(default=None, repr=False)  # A PostgreSQL URL, password and all.
    study: str | None = None  # Its name in that storage.

    def __post_init__(self) -> None:
        objectives = tuple(dict.fromkeys(map(fold, self.objectives)))
        object.__setattr__(self, "objectives", objectives)
        for name in objectives:
            if name not in METRICS:
                raise unknown("objective", name, METRICS)
        if not 1 <= len(objectives) <= 2:
            raise InputError(f"a study has one or two objectives, not {len(objectives)}")
        if paced := [each.fps for each in self.bounds if each.fps]:
            object.__setattr__(self, "fps", max(paced) if self.fps is None else self.fps)
        for name in ("duration_s", "energy_s", "fps", "trials", "budget_s", "timeout_s"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{name.removesuffix('_s')} must be above zero, not {value:g}")
        if not 0 <= (self.pause_s or 0) < math.inf:
            raise InputError(f"the pause cannot be {self.pause_s}")
        if self.compile_jobs is not None and self.compile_jobs < 1:
            raise InputError(f"compile jobs must be at least 1, not {self.compile_jobs}")
        if self.seed < 0:
            raise InputError(f"the seed cannot be negative: {self.seed}")
        if self.study and not self.storage:
            raise InputError("--study names a study in --storage; a folder holds only one")
        for text in (self.study or "", *self.options.values()):
            if text != printable(text):  # tuned.yaml and the database hold only UTF-8.
                raise InputError(f"{printable(text)} is not UTF-8 text; rename what it refers to")

    @property
    def metrics(self) -> list[Metric]:
        return [METRICS[each] for each in self.objectives]

    @property
    def bounds(self) -> list[Limit]:
        return [Limit.parse(each) for each in self.limits]

    @property
    def watched(self) -> list[Metric]:
        """The objectives, then what is limited; and beside energy, the latency that it buys."""
        metrics = [*self.metrics, *(each.metric for each in self.bounds)]
        if any(each.battery for each in metrics):
            metrics.append(METRICS["sustained" if any(x.sustained for x in metrics) else "latency"])
        return list(dict.fromkeys(metrics))

    @property
    def sustained(self) -> bool:
        return any(each.sustained for each in self.watched)

    @property
    def all_backends(self) -> bool:
        return fold(self.backend or "") == "all"

    @property
    def trial_limit(self) -> int | None:
        return self.trials or (None if self.budget_s else DEFAULT_TRIALS)
