"""Compiles the configurations that a device is about to measure, several at once.

A compile keeps one core busy, and only a measurement needs the device to itself. This only fills
the compilation cache: whatever it cannot compile, the measurement compiles alone, and judges.
"""

import logging
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from neuron_delegate.backends import registry
from neuron_delegate.measure.record import Config, Measurement, Measurer
from neuron_delegate.tune.trials.costs import Costs

_log = logging.getLogger(__name__)

# It costs each configuration a second launch, which a quick compile does not repay.
_LEAST_RATIO, _LEAST_SAVED_S = 2, 1
_MOST_WASTED = 2  # Configurations that failed among others, and then worked alone.


@runtime_checkable
class Compiler(Protocol):
    """The part of `Rig` that this needs."""

    def compile_jobs(self, each_kb: int) -> int: ...

    def precompile(self, configs: Sequence[Config], timeout_s: float) -> list[float | None]: ...


def _key(config: Config) -> tuple[str, ...]:
    return registry.get(config.backend).compilation(config.options)


class Precompiler:
    def __init__(self, measurer: Measurer, costs: Costs, most_jobs: int | None) -> None:
        self._compiler = measurer if isinstance(measurer, Compiler) else None
        self._costs, self._most_jobs = costs, most_jobs
        self._tried: set[tuple[str, ...]] = set()
        self._unclaimed_s: dict[tuple[str, ...], float] = {}
        self._failed: set[tuple[str, ...]] = set()
        self._peak_kb = self._room = self._wasted = 0

    def observe(self, config: Config, result: Measurement) -> float:
        """Returns the seconds of compiling that this measurement was spared."""
        self._tried.add(key := _key(config))
        if key in self._failed:
            self._failed.remove(key)
            self._wasted += result.counts
            if self._compiler and self._wasted >= _MOST_WASTED:
                _log.info("compiling several at once fails here; going on with one at a time")
                self._compiler = None
        if (peak_kb := result.peak_memory_kb or 0) > 1.1 * self._peak_kb:
            self._peak_kb, self._room = peak_kb, 0
        return self._unclaimed_s.pop(key, 0) * result.from_cache

    def jobs(self, backend: str) -> int:
        """How many of a backend's configurations are best compiled at once."""
        new_s, again_s = self._costs.new_s(backend), self._costs.again_s(backend)
        slow = new_s >= max(_LEAST_RATIO * again_s, again_s + _LEAST_SAVED_S)
        caches = registry.get(backend).caching("folder")
        if not (self._compiler and caches and again_s and slow and self._peak_kb):
            return 1
        self._room = self._room or self._compiler.compile_jobs(self._peak_kb)
        return min(self._room, self._most_jobs or self._room)

    def new_among(self, configs: Sequence[Config]) -> list[Config]:
        """One for each compilation that has not been tried."""
        new = {_key(each): each for each in configs if _key(each) not in self._tried}
        return [each for each in new.values() if self.jobs(each.backend) > 1]

    def compile(self, needed: Sequence[Config], likely: Sequence[Config], timeout_s: float) -> None:
        """The `likely` ones only fill the cores that those `needed` leave idle."""
        if not (self._compiler and (first := self.new_among(needed))):
            return
        batch = self.new_among([*first, *likely])[: self.jobs(first[0].backend)]
        if len(batch) < 2:
            return
        self._tried.update(map(_key, batch))
        for config, seconds in zip(batch, self._compiler.precompile(batch, timeout_s), strict=True):
            if seconds is None:
                self._failed.add(_key(config))
            else:
                self._unclaimed_s[_key(config)] = seconds
