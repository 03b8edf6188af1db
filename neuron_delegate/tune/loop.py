"""The search: each phone takes the next configuration, measures it and records it."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np

from neuron_delegate.errors import DeviceError
from neuron_delegate.measure.cooling import BatteryError
from neuron_delegate.measure.record import Config
from neuron_delegate.tune.finals import PLANNED_READINGS
from neuron_delegate.tune.phones import Crew, Phone, Reading, progress
from neuron_delegate.tune.sampler import Sampler
from neuron_delegate.tune.settings import Settings
from neuron_delegate.tune.space import Space
from neuron_delegate.tune.store import Store
from neuron_delegate.tune.trial import Trial

_log = logging.getLogger(__name__)

_TRIALS_PER_CHECK = 8  # How often a phone measures the reference again.
_CLEAR_LOSER = 1.3  # Times the best so far: well beyond noise and drift.
_SCREENING_SHARE = 0.25  # Of the time that is left after the search.
_FINALS_SHARE = 0.5  # The most of a budget that is set aside for the finals.


class Loop:
    """A trial's value is its time over a reference's, as lately measured on the same phone.

    That takes out each phone's own speed, and its slow drift.
    """

    def __init__(
        self, crew: Crew, store: Store, space: Space, sampler: Sampler, settings: Settings
    ) -> None:
        self._crew, self._store, self._space, self._sampler = crew, store, space, sampler
        self._settings = settings
        self._recent: dict[Phone, deque[tuple[float, ...]]] = defaultdict(lambda: deque(maxlen=3))
        self._since_check: dict[Phone, int] = defaultdict(int)

    def calibrate(self, reference: Config, until: float) -> Reading | None:
        """Measures `reference` on each phone. Returns a sound reading if there is one."""
        self._reference = reference
        readings: list[Reading] = []

        def step(phone: Phone) -> bool:
            if not self._recent[phone]:
                readings.append(self._read(phone, reference, until))
            return False

        self._crew.repeat(step)
        return min(readings, key=lambda each: bool(each.failure), default=None)

    def run(self, until: float) -> None:
        """Stops in time for the finals to end by `until`."""
        most_s = _FINALS_SHARE * (until - time.monotonic())

        def step(phone: Phone) -> bool:
            reserve_s = min(most_s, PLANNED_READINGS / self._crew.readings_per_s)
            more = self._step(phone, until - reserve_s)
            bar.update(len(self._store.trials()) - bar.n)
            return more

        with progress("searching", "trial", self._settings.trial_limit) as bar:
            self._crew.repeat(step)

    def screen(self, configs: Sequence[Config], until: float) -> list[Trial]:
        """Measures these as trials are, but in full and outside the study's own count."""
        now = time.monotonic()
        end = now + _SCREENING_SHARE * (until - now)

        def job(phone: Phone, config: Config) -> Trial:
            self._keep_calibrated(phone, end)
            trial = self._trial(-1, config, phone, phone.read(config, end))
            bar.update()
            return trial

        with progress("screening", "run", len(configs)) as bar:
            return self._crew.map(job, configs)

    def _keep_calibrated(self, phone: Phone, until: float) -> None:
        if not self._recent[phone] or self._since_check[phone] >= _TRIALS_PER_CHECK:
            reading = self._read(phone, self._reference, until)
            if not self._recent[phone]:
                raise DeviceError(f"it fails on what other phones run: {reading.reason}")

    def _step(self, phone: Phone, until: float) -> bool:
        if time.monotonic() + phone.cost_s >= until:
            return False
        self._keep_calibrated(phone, until)
        claim = self._store.claim(
            self._sampler.propose, self._space.distributions, self._settings.trial_limit
        )
        if claim is None:
            return False
        number, params = claim
        config = self._space.config(params)
        try:
            reading = self._read(phone, config, until)
        except DeviceError as error:
            # Twice is no accident, and trying again would take down one phone after another.
            if self._store.lost_a_phone(params):
                self._store.finish(
                    Trial(
                        number=number,
                        config=config,
                        phone=phone.name,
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
        self._store.finish(self._trial(number, config, phone, reading))
        return True

    def _read(self, phone: Phone, config: Config, until: float) -> Reading:
        if config != self._reference:
            self._since_check[phone] += 1
            return phone.read(config, until, self._give_up_above_us(phone))
        self._since_check[phone] = 0
        reading = phone.read(config, until)
        if not reading.failure:
            self._recent[phone].append(reading.values_us)
        return reading

    def _give_up_above_us(self, phone: Phone) -> float | None:
        """Only for latency alone do a run's first inferences tell that it will lose."""
        if self._settings.objectives not in (("latency",), ("p90",)):
            return None
        best = min((each.relative[0] for each in self._store.trials() if each.relative), default=1)
        return float(_CLEAR_LOSER * best * np.median(self._recent[phone]))

    def _trial(self, number: int, config: Config, phone: Phone, reading: Reading) -> Trial:
        measurement = reading.measurement
        scales = np.median(self._recent[phone], axis=0).tolist()
        trial = Trial(
            number=number,
            config=config,
            phone=phone.name,
            values_us=reading.values_us,
            relative=tuple(a / b for a, b in zip(reading.values_us, scales, strict=False)),
            stopped_early=measurement.stopped_early,
            failure=reading.failure,
            reason=reading.reason if reading.failure else "",
            temperatures_c=measurement.sensors_after.temperatures_c,
            throttled=measurement.throttled,
        )
        _log.debug("%s", trial)
        return trial
