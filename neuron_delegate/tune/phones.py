"""The phones of a study: reading the objectives on each, in parallel and within the budget."""

import logging
import math
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NoReturn, TypeVar

from tqdm import tqdm

from neuron_delegate.errors import DeviceError
from neuron_delegate.measure.record import Config, Measurement, Measurer, Outcome, Plan
from neuron_delegate.tune.settings import Settings

T = TypeVar("T")
R = TypeVar("R")

_log = logging.getLogger(__name__)

_FIRST_TIMEOUT_S = 900  # Published compilations take up to several minutes.
LEAST_TIMEOUT_S = 30
_PATIENCE = 10  # A run has hung once it takes this many times the slowest one that compiled.


def progress(title: str, unit: str, total: int | None = None) -> "tqdm[NoReturn]":
    return tqdm(desc=title, unit=unit, total=total, leave=False, disable=None)


class OutOfTime(Exception):
    """The budget leaves no room for a measurement, or cut it short."""


@dataclass(frozen=True)
class Reading:
    """One configuration's figure for each objective, in microseconds; none if it failed."""

    measurement: Measurement  # That of the first objective, or else the one that failed.
    values_us: tuple[float, ...] = ()

    @property
    def failure(self) -> str:
        if self.values_us:
            return ""
        outcome = self.measurement.outcome
        return "fell back" if outcome is Outcome.OK else outcome.value

    @property
    def reason(self) -> str:
        return self.measurement.error or "; ".join(self.measurement.fallback)


def _plan(objective: str, settings: Settings) -> Plan:
    plan = Plan(reuse_compilation=objective != "startup", fps=settings.fps)
    if objective == "sustained":
        return replace(plan, duration_s=settings.duration_s, sustained=True)
    # The length suits the other objective too, so that one run can serve both.
    if "p90" in settings.objectives:
        return replace(plan, runs=100)
    return replace(plan, limit_s=1) if "latency" in settings.objectives else replace(plan, runs=5)


def _value_us(objective: str, measurement: Measurement) -> float:
    assert measurement.latency_us
    assert measurement.startup_us is not None
    if objective.endswith("startup"):
        return measurement.startup_us
    return measurement.latency_us.p90 if objective == "p90" else measurement.latency_us.median


class Phone:
    def __init__(self, name: str, measurer: Measurer, settings: Settings) -> None:
        self.name = name
        self._measurer = measurer
        self._settings = settings
        self._plans = {each: _plan(each, settings) for each in settings.objectives}
        self._slowest_compile_s: dict[str, float] = {}
        self._recent_s: deque[float] = deque(maxlen=8)

    @property
    def cost_s(self) -> float:
        """How long a reading takes; zero before the first."""
        return statistics.median(self._recent_s or [0])

    def read(self, config: Config, until: float, give_up_above_us: float | None = None) -> Reading:
        """Ends by `until`, a time on the monotonic clock, or raises OutOfTime."""
        start = time.monotonic()
        if start + self.cost_s >= until:
            raise OutOfTime
        measured: dict[Plan, Measurement] = {}
        for objective, plan in self._plans.items():
            fills_cache = objective == "cached_startup"
            for _ in range(1 + fills_cache):
                if plan not in measured or (fills_cache and not measured[plan].from_cache):
                    hasty = replace(plan, give_up_above_us=give_up_above_us)
                    measured[plan] = self._measure(config, hasty, until)
                if not measured[plan].counts:
                    return Reading(measured[plan])
        self._recent_s.append(time.monotonic() - start)
        values = (_value_us(name, measured[plan]) for name, plan in self._plans.items())
        return Reading(next(iter(measured.values())), tuple(values))

    def _measure(self, config: Config, plan: Plan, until: float) -> Measurement:
        start = time.monotonic()
        spare_s = until - start - plan.duration_s
        if spare_s <= 0:
            raise OutOfTime
        # A run that may cool down may also be repeated, so both need room.
        cool_down_s = max(0, min(plan.cool_down_s, (spare_s - 2 * self.cost_s) / 4))
        patience_s = self._patience_s(config.backend)
        timeout_s = min(patience_s, spare_s - cool_down_s)
        result = self._measurer.measure(
            config, replace(plan, cool_down_s=cool_down_s, timeout_s=timeout_s)
        )
        if result.outcome is Outcome.LOST:
            raise DeviceError(result.error)
        if result.outcome is Outcome.HUNG and timeout_s < patience_s:
            raise OutOfTime
        if result.counts and not result.from_cache:
            slowest_s = self._slowest_compile_s.get(config.backend, 0)
            taken_s = time.monotonic() - start - plan.duration_s
            self._slowest_compile_s[config.backend] = max(slowest_s, taken_s)
        return result

    def _patience_s(self, backend: str) -> float:
        if self._settings.timeout_s:
            return self._settings.timeout_s
        if backend not in self._slowest_compile_s:
            return _FIRST_TIMEOUT_S
        return max(LEAST_TIMEOUT_S, _PATIENCE * self._slowest_compile_s[backend])


class Crew:
    """Phones that work side by side. One that is lost drops out, and the others carry on."""

    def __init__(self, measurers: Mapping[str, Measurer], settings: Settings) -> None:
        self.phones = [Phone(name, each, settings) for name, each in measurers.items()]
        self.lost: list[str] = []  # Why, for each phone that dropped out.
        self._lock = threading.Lock()

    @property
    def readings_per_s(self) -> float:
        return sum(1 / each.cost_s for each in self.phones if each.cost_s) or math.inf

    def repeat(self, step: Callable[[Phone], bool]) -> None:
        """Has each phone call `step` until it returns False or time is up."""
        stop = threading.Event()

        def work(phone: Phone) -> None:
            try:
                while not stop.is_set() and step(phone):
                    pass
            except OutOfTime:
                _log.debug("%s is out of time", phone.name)
            except DeviceError as error:
                self._drop(phone, error)
            except BaseException:
                stop.set()
                raise

        working: list[Phone] = []
        while working != self.phones:  # What a lost phone was doing is left for the others.
            working = list(self.phones)
            with ThreadPoolExecutor(len(working)) as pool:
                try:
                    others = [pool.submit(work, each) for each in working[1:]]
                    work(working[0])  # On this thread, where Ctrl-C reaches it at once.
                    for each in others:
                        each.result()
                finally:
                    stop.set()
            stop.clear()

    def map(self, job: Callable[[Phone, T], R], items: Sequence[T]) -> list[R]:
        """Does each item on whichever phone is free. Those that time cut off give no result."""
        waiting, results = deque(items), list[R]()

        def step(phone: Phone) -> bool:
            with self._lock:
                if not waiting:
                    return False
                item = waiting.popleft()
            try:
                results.append(job(phone, item))
            except DeviceError:
                waiting.appendleft(item)
                raise
            return True

        self.repeat(step)
        return results

    def _drop(self, phone: Phone, error: DeviceError) -> None:
        with self._lock:
            if len(self.phones) == 1:
                raise error
            self.phones.remove(phone)
            self.lost.append(f"{phone.name} dropped out: {error}")
        _log.warning("%s dropped out: %s", phone.name, error)
