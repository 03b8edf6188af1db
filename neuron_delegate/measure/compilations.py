"""The compilations that a rig keeps on its device, and compiling several of them at once."""

import hashlib
import re
from collections.abc import Mapping, Sequence

from neuron_delegate.backends.base import Backend, Engine
from neuron_delegate.device.shell import QUICK_S
from neuron_delegate.measure.record import Measurement
from neuron_delegate.measure.runner import Pass, Runner, RunnerOutput
from neuron_delegate.measure.workload import Workload

_KEPT_BYTES = 1 << 30  # Roughly the most that they take on the device.
_IN_USE = 2  # Of those that are kept: the defaults' and the best configuration's.
_MOST_JOBS = 4  # A Dimensity 1300 has as many fast cores.
_MEMORY_SHARE = 0.5  # Of what is free, since one configuration may need more than another.
_DOES_NOT_COMPILE = "it does not compile"  # How the delegate begins such a node's refusal.


class Compilations:
    """A folder for each set of compile-time options, so that the oldest can be dropped."""

    def __init__(self, runner: Runner, workload: Workload) -> None:
        self._runner, self._device = runner, runner.hardware.device
        self._root = f"compiled/{runner.hardware.build.id}-{workload.model.sha256[:16]}"
        self._most = max(2 * _IN_USE, _KEPT_BYTES // workload.model.path.stat().st_size)
        self._kept: list[str] = []  # Least recently used first.
        self._refused_defaults: set[str] = set()

    def observe(self, result: Measurement) -> None:
        """Learns which of the delegate's default settings this runtime always refuses."""
        self._refused_defaults |= {*result.dropped} - {*result.options}

    def clear(self) -> None:
        if self._kept:
            self._kept = []
            self._device.remove(self._root)

    def folder(self, backend: Backend, options: Mapping[str, str]) -> str:
        """Its path on the device."""
        name = self._name(backend, options)
        if not self._kept:  # What a killed run left would make a first compile look warm.
            self._device.remove(self._root)
        self._kept = [*(each for each in self._kept if each != name), name]
        if len(self._kept) > self._most:
            self._device.remove(self._kept.pop(0))
        return str(self._device.workdir / name)

    def has(self, backend: Backend, options: Mapping[str, str]) -> bool:
        return self._name(backend, options) in self._kept

    def _name(self, backend: Backend, options: Mapping[str, str]) -> str:
        key = repr(backend.compilation(options))
        return f"{self._root}/{hashlib.sha256(key.encode()).hexdigest()[:16]}"

    def jobs(self, each_kb: int) -> int:
        """How many compiles that each take this much memory the device has room for."""
        said = self._device.run(["cat", "/proc/cpuinfo", "/proc/meminfo"], timeout_s=QUICK_S).stdout
        cores = len(re.findall(r"^processor\s*:", said, re.MULTILINE))
        free = re.search(r"^MemAvailable: *(\d+) kB", said, re.MULTILINE)
        fit = int(_MEMORY_SHARE * int(free[1]) // each_kb) if free else 1
        return max(1, min(_MOST_JOBS, cores, fit, self._most - _IN_USE))

    def compile(
        self, engines: Mapping[str, Engine], passes: Sequence[Pass], timeout_s: float
    ) -> list[float | None]:
        """Fills each folder by its engine, all at once. Gives the seconds that each took.

        Where anything went wrong there are none, and the folder is emptied. The delegate would
        remember the failure, and the cause may have been the other compiles.
        """
        outputs = self._runner.prepare_together(engines, passes, timeout_s)
        seconds = list(map(self._seconds, engines.values(), outputs))
        for folder, taken_s in zip(engines, seconds, strict=True):
            if taken_s is None:
                self._device.remove(folder.removeprefix(f"{self._device.workdir}/"))
        return seconds

    def _seconds(self, engine: Engine, output: RunnerOutput | None) -> float | None:
        if output is None or output.error or (report := output.report) is None:
            return None
        dropped = {*report.dropped} - (self._refused_defaults - {*engine.options})
        blamed = any(each.reason.startswith(_DOES_NOT_COMPILE) for each in report.refusals)
        sound = report.cache_misses and not (report.fallback or dropped or blamed)
        return output.prepare_us / 1e6 if sound else None
