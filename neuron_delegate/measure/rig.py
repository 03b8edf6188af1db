"""The one measuring function: deploy, run, check, record."""

import contextlib
import logging
import math
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from neuron_delegate.backends import registry
from neuron_delegate.backends.base import Backend, Engine
from neuron_delegate.backends.hardware import Hardware, how_it_ended, last_words, parse_result
from neuron_delegate.device.base import Completed, Device
from neuron_delegate.errors import DeviceError, InputError
from neuron_delegate.measure.compilations import Compilations
from neuron_delegate.measure.cooling import BatteryError, Thermostat
from neuron_delegate.measure.energy import EnergyMeter
from neuron_delegate.measure.gate import Gate, Run
from neuron_delegate.measure.record import (
    Accuracy,
    BuildInfo,
    Config,
    Measurement,
    ModelInfo,
    Outcome,
    Plan,
)
from neuron_delegate.measure.runner import Pass, Report, Runner, RunnerOutput, timing
from neuron_delegate.measure.statistics import summarize
from neuron_delegate.measure.workload import Workload
from neuron_delegate.model.file import Model
from neuron_delegate.paths import scratch_folder, write_atomically
from neuron_delegate.toolchain.build import Build
from neuron_delegate.toolchain.cache import sha256

if TYPE_CHECKING:
    from neuron_delegate.measure.task.check import TaskCheck

_log = logging.getLogger(__name__)
_STRICT_REFUSAL = "strict allows no fallback"  # In a loop, our delegate can say so only as it runs.


@dataclass(frozen=True)
class _Options:
    options: Mapping[str, str]


@dataclass(frozen=True)
class _Applied:
    """Of the runner's output, the options that the delegate ended up with."""

    report: _Options


class Rig:
    """One model on one reserved device with one build. Closing it clears what it put there."""

    def __init__(self, device: Device, build: Build, workload: Workload) -> None:
        workload.model.require_runtime(build.tflite_version)
        if workload.model.modern_feature and not build.reference_version:
            raise InputError(
                f"{workload.model.path} has {workload.model.modern_feature}, and {build.folder} "
                "has no runtime that computes that rightly; build again"
            )
        self.device, self.build, self.workload = device, build, workload
        self.hardware = Hardware(device, build)
        self._runner = Runner(self.hardware)
        self._made_gate: Gate | None = None
        self._thermostat = Thermostat(device)
        self._compilations = Compilations(self._runner, workload)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with contextlib.suppress(DeviceError):  # Its loss is already on record.
            self._runner.clear()
            self._compilations.clear()

    def measure(self, config: Config, plan: Plan | None = None) -> Measurement:
        """Runs `config` in a new process. Its time counts only if it agrees with the CPU.

        What goes wrong with a run is its outcome. Only a mistake in the model or the options
        (InputError) and a battery in danger or unfit to give energy (BatteryError) are raised.
        """
        plan = plan or Plan()
        deadline = time.monotonic() + plan.cool_down_s
        result = self._attempt(config, plan)
        if result.counts and result.throttled and not plan.sustained and plan.cool_down_s:
            with contextlib.suppress(DeviceError):  # The next run will meet the same fault.
                start = time.monotonic()
                if plan.pause_s is None and not self._thermostat.cool(deadline - start).throttled:
                    _log.debug("%s throttled; measuring again", self.device.name)
                    waited_s = round(time.monotonic() - start, 3)
                    again = self._attempt(config, replace(plan, cool_down_s=0))
                    result = replace(again, waited_s=waited_s)
            if result.throttled:
                result = _noted(result, "the device was throttled during this run")
        return result

    def prepare(self, config: Config, timeout_s: float = Plan.timeout_s) -> Measurement:
        """Delegates and compiles, with no inference."""
        records, _ = self.prepare_signatures(config, timeout_s)
        return records[0]

    def prepare_signatures(
        self, config: Config, timeout_s: float = Plan.timeout_s
    ) -> tuple[list[Measurement], Report | None]:
        """What one `prepare` did with each signature, the workload's own first, and the report."""
        workloads = (self.workload, *self.workload.others)
        records = [self._blank(config, each) for each in workloads]
        try:
            passes = [Pass(self.workload.model, self.workload.examples, 0)]
            done, output = self._runner.run(self.engine(config), passes, [], timeout_s)
            pairs = zip(records, workloads, strict=True)
            filled = [self._filled(record, each.model, done, output) for record, each in pairs]
            return filled, output.report if output else None
        except DeviceError as error:
            return [replace(x, outcome=Outcome.LOST, error=str(error)) for x in records], None

    def from_cache(self, config: Config) -> Config:
        """The same with the options that reuse its compilation, if `measure` has kept one."""
        backend = registry.get(config.backend)
        if not self._compilations.has(backend, options := backend.checked(config.options)):
            return config
        caching = backend.caching(self._compilations.folder(backend, options))
        return replace(config, options={**caching, **options})

    def compile_jobs(self, each_kb: int) -> int:
        """The most configurations to give `precompile`, if each takes this much memory."""
        return self._compilations.jobs(each_kb)

    def precompile(self, configs: Sequence[Config], timeout_s: float) -> list[float | None]:
        """Compiles these at once, for plans that reuse compilations. They must differ in theirs.

        Gives the seconds that each took, or None where `measure` has to compile it after all.
        """
        self._thermostat.cool(0)
        engines = {}
        for config in configs:
            backend = registry.get(config.backend)
            options = backend.checked(config.options)
            folder = self._compilations.folder(backend, options)
            engines[folder] = self._engine(backend, {**backend.caching(folder), **options})
        passes = self._gate(timeout_s).passes(False, with_others=True)
        return self._compilations.compile(engines, passes, timeout_s)

    def store_compiled(self, config: Config, path: Path, timeout_s: float) -> str:
        """Compiles once more, and keeps Neuron's networks in `path`. Else says why not."""
        name = f"outputs/{uuid.uuid4().hex}"
        options = {**config.options, "store_compiled": str(self.device.workdir / name)}
        options.pop("compile_in_background", None)
        result = self.prepare(replace(config, options=options), timeout_s)
        faults = [each for each in result.notes if each.startswith("cannot store")]
        try:
            if faults or not result.counts:
                self.device.remove(name)
                return result.error or "; ".join([*faults, *result.fallback])
            with scratch_folder() as folder:
                self.device.take(name, folder / "compiled")
                write_atomically(path, (folder / "compiled").read_bytes())
        except DeviceError as error:
            return str(error)
        return ""

    def describe(self, config: Config, done: Completed, output: RunnerOutput | None) -> Measurement:
        """How a run of the workload's model ended, and what ran where. Nothing is checked."""
        return self._filled(self._blank(config, self.workload), self.workload.model, done, output)

    def engine(self, config: Config) -> Engine:
        backend = registry.get(config.backend)
        return self._engine(backend, backend.checked(config.options))

    def _engine(self, backend: Backend, options: Mapping[str, str]) -> Engine:
        if given := options.get("tuned_file"):
            if not (path := Path(given).expanduser()).is_file():
                raise InputError(f"option tuned_file: {given} is not a file on this machine")
            (placed,) = self.hardware.place({f"models/{sha256(path)[:16]}.tuned": path})
            options = {**options, "tuned_file": placed}
        return backend.engine(self.hardware, options)

    def _applied(self, backend: Backend, options: Mapping[str, str]) -> Mapping[str, str]:
        """With those that a tuned file adds. Only the delegate knows which entry it takes."""
        if not options.get("tuned_file"):
            return options
        engine = self._engine(backend, options)
        idle = replace(engine, options={**engine.options, "runtimes": ""})  # It compiles nothing.
        passes = [Pass(self.workload.model, self.workload.examples, 0)]
        done, _ = self._runner.run(idle, passes, [], Plan.timeout_s)
        applied = parse_result(done.stdout, _Applied)
        return applied.report.options if applied else options

    def pin_fault(self) -> str:
        """What the pinned runtime miscomputes, if anything. Raises PinError if it cannot run it."""
        self._thermostat.cool(0)
        return self._gate(Plan.timeout_s).pin_fault

    def _gate(self, timeout_s: float) -> Gate:
        if self._made_gate is None:
            self._made_gate = Gate(self._runner, self.workload, timeout_s)
        return self._made_gate

    @cached_property
    def _task_check(self) -> "TaskCheck | None":
        if not (data := self.workload.data) or not data.task.labelled:
            return None
        from neuron_delegate.measure.task.check import TaskCheck

        return TaskCheck(self.hardware, self.workload.model, data)

    def _attempt(self, config: Config, plan: Plan) -> Measurement:
        record = self._blank(config, self.workload)
        try:
            self._thermostat.cool(0)  # Not even the CPU's answers are worth a battery.
            return self._measured(record, plan)
        except BatteryError:
            raise
        except DeviceError as error:
            return replace(record, outcome=Outcome.LOST, error=str(error))

    def _measured(self, record: Measurement, plan: Plan) -> Measurement:
        backend, gate = registry.get(record.backend), self._gate(plan.timeout_s)
        half_precision = backend.half_precision(self._applied(backend, record.options))
        options, fields = dict(record.options), [*gate.request(), *timing(plan)]
        if plan.reuse_compilation:
            folder = self._compilations.folder(backend, options)
            options = {**backend.caching(folder), **options}
            fields.append(("mkdir", folder))
        engine = self._engine(backend, options)
        passes = gate.passes(half_precision, with_others=engine.type != "nnfw")

        start = time.monotonic()
        time.sleep(plan.pause_s or 0)
        before = self._thermostat.cool(plan.cool_down_s if plan.pause_s is None else 0)
        waited_s = round(time.monotonic() - start, 3)
        step_s = plan.duration_s + plan.timeout_s + (1 / plan.fps if plan.fps else 0)
        within_s = plan.finish_within_s or math.inf
        with EnergyMeter(self.device, plan) as meter:
            done, result = self._runner.run(engine, passes, fields, step_s, within_s=within_s)
        after = self._thermostat.read(result.busy_us / 1e6 if result else 0)
        record = replace(record, waited_s=waited_s, sensors_before=before, sensors_after=after)
        record = self._filled(record, self.workload.model, done, result)
        if result is None or record.outcome is not Outcome.OK:
            return record
        self._compilations.observe(record)

        accuracy, notes = gate.check(Run(engine, passes, result, half_precision), plan.screening)
        record = replace(
            record,
            notes=(*record.notes, *notes),
            checked_signatures=tuple(filter(None, (each.model.signature for each in passes))),
            examples=passes[0].count,
        )
        if accuracy.checked and not accuracy.passed:
            # The pin's CPU kernels run whatever a backend leaves to them.
            excused = gate.pin_fault and record.nodes_on_cpu != 0
            error = gate.pin_fault if excused else accuracy.reason
            return replace(record, outcome=Outcome.WRONG, error=error, accuracy=accuracy)
        if self._task_check:
            scores, fault = self._task_check.check(engine, result.answers, plan)
            record = replace(record, task_accuracy=scores)
            if fault:
                accuracy = Accuracy(False, reason=fault)
                return replace(record, outcome=Outcome.WRONG, error=fault, accuracy=accuracy)
        if not after.temperatures_c:
            record = _noted(record, "the device gives no temperature, so it may have been hot")
        return replace(
            meter.added(record, result),
            accuracy=accuracy,
            latency_us=summarize(result.samples_us, plan.sustained) if result.samples_us else None,
            stopped_early=result.stopped_early,
            startup_us=result.startup_us,
            peak_memory_kb=result.peak_memory_kb,
        )

    def _blank(self, config: Config, workload: Workload) -> Measurement:
        backend, build, model = registry.get(config.backend), self.build, workload.model
        return Measurement(
            virtual=self.device.virtual,
            outcome=Outcome.OK,
            signature=model.signature,
            input_shapes=workload.input_shapes,
            requested_backend=backend.name,
            backend=backend.name,
            fallback=config.fallback,
            options=backend.checked(config.options),
            device=self.device.info,
            model=ModelInfo(model.name, model.sha256),
            build=BuildInfo(build.id, build.tensorflow, build.tflite_version, build.revision),
        )

    def _filled(
        self, record: Measurement, model: Model, done: Completed, result: RunnerOutput | None
    ) -> Measurement:
        """Adds how the run ended, and what of the model's signature ran where."""
        refused = result and (result.stage == "prepare" or _STRICT_REFUSAL in done.stderr)
        if result is None or (result.error and not refused):
            with contextlib.suppress(DeviceError):  # The crash is the news, not what followed it.
                record = replace(record, log=tuple(self.device.log_tail()))
        if result is None:
            outcome = Outcome.HUNG if done.timed_out else Outcome.CRASHED
            return replace(record, outcome=outcome, error=how_it_ended(done))
        if result.error:
            outcome = Outcome.REFUSED if refused else Outcome.CRASHED
            error = f"{result.error}: {last_words(done)}".removesuffix(": ")
            record = replace(record, outcome=outcome, error=error)
        total = len(model.ops)
        record = replace(
            record, nodes_total=total, partitions=result.partitions, notes=result.notes
        )
        if result.report:
            report = result.report.of(model)
            record = replace(
                record,
                backend=registry.get(record.backend).ran_as(report.backend),
                fallback=record.fallback + report.fallback,
                notes=report.notes,
                accelerators=report.accelerators,
                runtime_version=report.runtime_version,
                nodes_total=report.nodes_total,
                nodes_on_cpu=report.nodes_on_cpu,
                partitions=report.partitions,
                work_on_apu=report.work_on_apu,
                dropped=report.dropped,
                refusals=report.refusals,
                from_cache=report.cache_hits > 0 and not report.cache_misses,
            )
        elif result.nodes_delegated is not None:
            record = replace(record, nodes_on_cpu=total - result.nodes_delegated)
        if record.partitions == 0 and record.backend != "cpu" and not result.error:
            reason = f"{record.backend} took none of the model's nodes"
            record = replace(record, backend="cpu", fallback=(*record.fallback, reason))
        return record


def _noted(record: Measurement, note: str) -> Measurement:
    return replace(record, notes=(*record.notes, note))
