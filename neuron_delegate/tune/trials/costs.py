"""How long evaluations take on one device, as learnt from those so far."""

import statistics
from collections import defaultdict, deque

from neuron_delegate.measure.record import Config, Measurement, Outcome
from neuron_delegate.tune.records import digest

_REMEMBERED = 8


class Costs:
    """Means, since a wait for the device to cool comes only now and then, and has to be paid."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._new: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_REMEMBERED))
        self._again: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_REMEMBERED))
        self._guessed: dict[str, float] = {}

    def add(
        self, config: Config, result: Measurement, taken_s: float, caches: bool, spared_s: float
    ) -> None:
        """`spared_s` went on compiling it beforehand. That counts, as the next may be alone."""
        new, backend = digest(config) not in self._seen, config.backend
        self._seen.add(digest(config))
        if new and result.outcome is not Outcome.HUNG:
            self._new[backend].append(taken_s + spared_s)
        if not result.counts or result.stopped_early:  # A full run takes longer than these.
            return
        if new:
            saved_s = (result.startup_us or 0) / 1e6 if caches and not result.from_cache else 0
            self._guessed[backend] = taken_s - 0.8 * min(taken_s, saved_s)
        else:
            self._again[backend].append(taken_s)

    def again_s(self, backend: str) -> float:
        """For a configuration that has been compiled. Zero if nothing is known."""
        return statistics.fmean(self._again[backend] or [self._guessed.get(backend, 0)])

    def new_s(self, backend: str) -> float:
        return max(self.again_s(backend), statistics.fmean(self._new[backend] or [0]))

    def of(self, config: Config) -> float:
        return (self.again_s if digest(config) in self._seen else self.new_s)(config.backend)
