"""The search: each device takes the next configuration, measures it and records it."""

import logging
import math
import time
from collections import defaultdict, deque
from collections.abc import Container, Sequence

import numpy as np
from optuna import Study

from neuron_delegate.errors import DeviceError
from neuron_delegate.measure.cooling import BatteryError
from neuron_delegate.measure.record import Config
from neuron_delegate.tune.records import Trial
from neuron_delegate.tune.sampler import Sampler
from neuron_delegate.tune.settings import Settings
from neuron_delegate.tune.space import Space
from neuron_delegate.tune.split.record import Split
from neuron_delegate.tune.storage.database import Params, Store
from neuron_delegate.tune.trials.confirmation import PLANNED_AGAIN, PLANNED_NEW
from neuron_delegate.tune.trials.evaluation import Evaluation
from neuron_delegate.tune.trials.pool import WorkerPool, progress
from neuron_delegate.tune.trials.stopping import is_spent
from neuron_delegate.tune.trials.worker import Worker

_log = logging.getLogger(__name__)

_TRIALS_PER_CHECK = 8  # How often a device measures the reference again.
_CLEAR_LOSER = 1.3  # Times the best so far: well beyond noise and drift.
_CONFIRMATION_SHARE = 0.65  # The most of a budget that is set aside for the steps that follow.


class SearchLoop:
    """A trial's value is its cost over a reference's, as lately measured on the same device.

    That takes out each device's own speed, and its slow drift.
    """

    def __init__(self, pool: WorkerPool, store: Store, space: Space, settings: Settings) -> None:
        self._pool, self._store, self._space = pool, store, space
        self._settings = settings
        self._recent: dict[Worker, deque[Sequence[float]]] = defaultdict(lambda: deque(maxlen=3))
        self._since_check: dict[Worker, int] = defaultdict(int)
        self._cached = 0  # Trials that needed no compile.
        self.repeats: list[float] = []  # The logarithm of each change in the reference's cost.
        self.converged = False  # The search stopped because more trials were unlikely to pay.

    def calibrate(self, reference: Config, until: float) -> Evaluation | None:
        """Measures `reference` on each device. Returns a sound evaluation if there is one."""
        self._reference = reference
        evaluations: list[Evaluation] = []

        def step(worker: Worker) -> bool:
            if not self._recent[worker]:
                evaluations.append(self._evaluate(worker, reference, until))
            return False

        self._pool.repeat(step)
        return min(evaluations, key=lambda each: not each.costs, default=None)

    def run(self, sampler: Sampler, split: Split, until: float) -> None:
        """Each trial has the split's options. It stops in time to confirm by `until`."""
        self._sampler, self._split = sampler.given(Config(split.backend, split.options)), split
        most_s = _CONFIRMATION_SHARE * (until - time.monotonic())

        def step(worker: Worker) -> bool:
            planned_s = self._pool.seconds(self._space.backends[0], PLANNED_NEW, PLANNED_AGAIN)
            reserve_s = min(most_s, planned_s)
            more = self._step(worker, until - reserve_s)
            bar.update(len(self._store.trials()) - bar.n)
            return more

        with progress("searching", "trial", self._settings.trial_limit) as bar:
            self._pool.repeat(step)

    def screen(self, configs: Sequence[Config], until: float) -> list[Trial]:
        """Measures these as trials are, but in full and outside the study's own count."""

        def job(worker: Worker, config: Config) -> Trial:
            self._keep_calibrated(worker, until)
            return self._trial(-1, config, worker, worker.evaluate(config, until))

        return self._pool.map(job, configs)

    @property
    def _limit(self) -> int | None:
        """Unless the user gave the number, a screening's trials count only if they compile."""
        limit = self._settings.trial_limit
        if limit and not self._settings.trials and self._sampler.screened is False:
            return limit + self._cached
        return limit

    def _propose(self, study: Study, ignored: Container[int]) -> Params | None:
        params = self._sampler.propose(study, ignored)
        if params and is_spent(self._store.trials(), self._settings, self._sampler.screened):
            self.converged = True
        return None if self.converged else params

    def _keep_calibrated(self, worker: Worker, until: float) -> None:
        if not self._recent[worker] or self._since_check[worker] >= _TRIALS_PER_CHECK:
            evaluation = self._evaluate(worker, self._reference, until)
            if not self._recent[worker]:
                raise DeviceError(f"it fails on what other devices run: {evaluation.reason}")

    def _step(self, worker: Worker, until: float) -> bool:
        if time.monotonic() + worker.costs.new_s(self._space.backends[0]) >= until:
            return False
        self._keep_calibrated(worker, until)
        claimed: dict[int, Params] = {}
        try:
            self._claim(worker, claimed)
            self._precompile(worker, claimed, until)
            for number in (numbers := list(claimed)):
                self._keep_calibrated(worker, until)
                self._try(worker, number, claimed.pop(number), until)
        finally:
            for number in claimed:
                self._store.release(number)
        return bool(numbers)

    def _config(self, params: Params) -> Config:
        return self._split.applied_to(self._space.config(params))

    def _claim(self, worker: Worker, claimed: dict[int, Params]) -> None:
        """Starts one trial, or as many as the device can compile at once.

        Devices share that number, since each trial is chosen without the others' results.
        """
        jobs = math.ceil(worker.precompiler.jobs(self._space.backends[0]) / len(self._pool.workers))
        while claim := self._store.claim(self._propose, self._space.distributions, self._limit):
            claimed.update([claim])
            new = worker.precompiler.new_among([*map(self._config, claimed.values())])
            if not 0 < len(new) < jobs or len(claimed) >= 2 * jobs:
                break

    def _precompile(self, worker: Worker, claimed: dict[int, Params], until: float) -> None:
        """What has been there when a device was lost is left to run alone, where blame is clear."""
        if len(claimed) < 2:
            return
        safe = {number: x for number, x in claimed.items() if not self._store.lost_a_device(x)}
        try:
            worker.precompile([*map(self._config, safe.values())], until)
        except DeviceError as error:
            for number in safe:
                del claimed[number]
                self._store.release(number, lost=not isinstance(error, BatteryError))
            raise

    def _try(self, worker: Worker, number: int, params: Params, until: float) -> None:
        config, start = self._config(params), time.monotonic()
        try:
            evaluation = self._evaluate(worker, config, until)
        except DeviceError as error:
            # Twice is no accident, and trying again would take down one device after another.
            if self._store.lost_a_device(params):
                self._store.finish(
                    Trial(
                        number=number,
                        config=config,
                        phone=worker.name,
                        failure="lost",
                        reason=str(error),
                    )
                )
            else:
                self._store.release(number, lost=not isinstance(error, BatteryError))
            raise
        except BaseException:
            self._store.release(number)
            raise
        if evaluation.values:
            result, compile_s = evaluation.measurement, evaluation.precompiled_s
            cached = result.from_cache and not compile_s
            self._cached += cached
            taken_s = time.monotonic() - start - result.waited_s + compile_s
            self._sampler.took(params, taken_s, cached)
        self._store.finish(self._trial(number, config, worker, evaluation))

    def _evaluate(self, worker: Worker, config: Config, until: float) -> Evaluation:
        if config != self._reference:
            self._since_check[worker] += 1
            return worker.evaluate(config, until, self._give_up_above_us(worker))
        self._since_check[worker] = 0
        evaluation = worker.evaluate(config, until)
        if evaluation.costs:
            if recent := self._recent[worker]:
                self.repeats.append(math.log(evaluation.costs[0] / recent[-1][0]))
            self._recent[worker].append(evaluation.costs)
        return evaluation

    def _give_up_above_us(self, worker: Worker) -> float | None:
        metric, *others = self._settings.watched
        if others or not metric.early_stopping:
            return None
        best = min((each.relative[0] for each in self._store.trials() if each.relative), default=1)
        return float(_CLEAR_LOSER * best * np.median(self._recent[worker]))

    def _trial(self, number: int, config: Config, worker: Worker, evaluation: Evaluation) -> Trial:
        measurement = evaluation.measurement
        scales = np.median(self._recent[worker], axis=0).tolist()
        count, keys = len(self._settings.objectives), [x.key for x in self._settings.watched]
        failure = "" if evaluation.values else evaluation.failure
        trial = Trial(
            number=number,
            config=config,
            phone=worker.name,
            values=tuple(evaluation.values[:count]),
            relative=tuple(a / b for a, b in zip(evaluation.costs[:count], scales, strict=False)),
            stopped_early=measurement.stopped_early,
            failure=failure,
            reason=evaluation.reason if evaluation.failure else "",
            temperatures_c=measurement.sensors_after.temperatures_c,
            throttled=measurement.throttled,
            excess=evaluation.excess,
            figures=dict(zip(keys, evaluation.values, strict=False)),
        )
        _log.debug("%s", trial)
        return trial
