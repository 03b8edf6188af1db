"""What a study covers on these devices: backends, their space, and the options held fixed."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from neuron_delegate.backends import registry
from neuron_delegate.backends.choice import check_request, choose
from neuron_delegate.backends.delegate_options import MOST_NODES
from neuron_delegate.errors import DeviceError, InputError
from neuron_delegate.measure.backend_comparison import share_out
from neuron_delegate.measure.default_cpu import DEFAULT_CPU, PLAIN
from neuron_delegate.measure.profile import TimedStep, profile
from neuron_delegate.measure.record import Config, Measurement, Outcome, Plan
from neuron_delegate.measure.rig import Rig
from neuron_delegate.measure.runner import RunError
from neuron_delegate.model.dataflow import Dataflow
from neuron_delegate.tune.records import StudyKey, digest
from neuron_delegate.tune.settings import Settings
from neuron_delegate.tune.space import Space, Target
from neuron_delegate.tune.space.file import COMPILE_OPTIONS

_log = logging.getLogger(__name__)
_LAYERS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
_DELEGATES = ("neuron", "nnapi")
# No partition is that large, so nothing is compiled; a runtime that takes no node is an error.
_ONLY_ASKING = {"allow_fp16": "true", "strict": "true", "min_nodes_per_partition": str(MOST_NODES)}


def wanted_backend(settings: Settings) -> str | None:
    """Also finds the mistakes that can be found before a device is opened."""
    of_space = Space.load(settings.space).backends[0] if settings.space else None
    if settings.all_backends:
        share_out(settings.options)
        check_request(of_space, settings.fallback, {})
        return None
    check_request(settings.backend or of_space, settings.fallback, settings.options)
    return settings.backend or of_space


@dataclass(frozen=True)
class StudyDefinition:
    space: Space
    held: Mapping[str, Config]  # By backend: the options that all its configurations have.
    # What an app would get from the CPU without the backend that is being tuned: the first to work.
    cpu: Sequence[Config]
    cores: int | None
    key: StudyKey

    @classmethod
    def of(cls, rigs: Sequence[Rig], wanted: str | None, settings: Settings) -> Self:
        rig = rigs[0]
        for other in rigs[1:]:
            if _kind(other) != _kind(rig):
                raise InputError(
                    "the devices of one study need the same chip and firmware, but "
                    f"{rig.device.name} is {_kind(rig)} and {other.device.name} is {_kind(other)}"
                )
        held = _backends(rig, wanted, settings)
        counted = rig.device.run(["nproc"], timeout_s=30).stdout.strip()
        cores = int(counted) if counted.isdecimal() else None
        spaces = [_space(rig, config, cores, settings) for config in held.values()]
        space = spaces[0] if len(spaces) == 1 else Space.combine(spaces)
        workload = rig.workload
        data = [workload.data.digest()] if workload.data else []
        key = StudyKey(
            model=workload.model.sha256,
            virtual=rig.device.virtual,
            chip=rig.device.info.soc,
            firmware=rig.device.info.firmware,
            backends=space.backends,
            space=digest(space.digest, space.parameters),
            held_options={name: each.options for name, each in held.items()},
            objectives=tuple(settings.objectives),
            pacing=digest(settings.fps, settings.sustained and settings.duration_s),
            accuracy_check=digest(workload.inputs_digest, workload.tolerance, *data),
            signature=workload.model.signature if len(workload.model.signatures) > 1 else "",
            input_shapes=digest(workload.input_shapes) if "shape" in dict(workload.flags) else "",
            limits=digest(sorted(map(str, settings.bounds))) if settings.limits else "",
        )
        cpu = (
            [PLAIN]
            if space.backends[0] == "xnnpack"
            else [_as_it_runs(rig, x) for x in DEFAULT_CPU]
        )
        return cls(space, held, cpu, cores, key)

    def whole(self, config: Config) -> Config:
        held = self.held.get(config.backend, config)
        return replace(held, options={**config.options, **held.options})

    def searched(self, config: Config) -> Config:
        """The inverse of `whole`, in the space's own spelling where it has that point."""
        backend = registry.get(config.backend)
        held = self.held.get(backend.name, Config(backend.name)).options
        options = {k: v for k, v in backend.checked(config.options).items() if k not in held}
        params = self.space.params(Config(backend.name, options))
        return self.space.config(params) if params else Config(backend.name, options)

    def lossy(self, config: Config) -> list[str]:
        """What in a point of the space, or among the held options, can change the outputs."""
        half = registry.get(config.backend).half_precision
        named = self.space.lossy(config)
        unnamed = half(self.whole(config).options) and not (named and half(config.options))
        return named + ["half precision"] * unnamed


@dataclass(frozen=True)
class HeldOptionsRig:
    """Adds the options that are held fixed to whatever it measures."""

    rig: Rig
    definition: StudyDefinition

    def measure(self, config: Config, plan: Plan) -> Measurement:
        return self.rig.measure(self.definition.whole(config), plan)

    def compile_jobs(self, each_kb: int) -> int:
        own_cache = any("cache_dir" in each.options for each in self.definition.held.values())
        return 1 if own_cache else self.rig.compile_jobs(each_kb)

    def precompile(self, configs: Sequence[Config], timeout_s: float) -> list[float | None]:
        return self.rig.precompile([self.definition.whole(each) for each in configs], timeout_s)

    def places(self, config: Config, timeout_s: float) -> Sequence[str]:
        """Where each node of the main subgraph runs. Empty if the options do not compile."""
        whole = self.rig.from_cache(self.definition.whole(config))
        (result, *_), report = self.rig.prepare_signatures(whole, timeout_s)
        if result.outcome is Outcome.LOST:
            raise DeviceError(result.error)
        placed = report.subgraphs if report and result.counts else ()
        return placed[0].accelerators if placed else ()

    def steps(self, config: Config, timeout_s: float) -> Sequence[TimedStep]:
        try:
            return profile(self.rig, self.definition.whole(config), timeout_s)
        except RunError:
            return ()


def _kind(rig: Rig) -> str:
    info = rig.device.info
    return f"a {'virtual ' * rig.device.virtual}{info.soc or info.model} with {info.firmware}"


def _as_it_runs(rig: Rig, config: Config) -> Config:
    """XNNPACK can leave a whole model to the plain kernels, as 2.8.0's does with uint8."""
    if config.backend != "xnnpack" or not (prepared := rig.prepare(config)).fell_back:
        return config
    threads = {name: value for name, value in config.options.items() if name == "num_threads"}
    return Config("cpu", threads, prepared.fallback)


def _one_that_takes_the_model(rig: Rig, chosen: Config) -> Config:
    """Where an accelerator takes none of the model, no option of it is worth a trial."""
    if chosen.backend not in _DELEGATES:
        return chosen
    reasons = chosen.fallback
    order = (chosen.backend, *registry.get(chosen.backend).fallback)
    for name in (each for each in order if each in _DELEGATES):
        if rig.prepare(Config(name, _ONLY_ASKING)).outcome is not Outcome.REFUSED:
            return chosen if name == chosen.backend else Config(name, {}, reasons)
        reasons += (f"{name}: it takes none of the model's nodes",)
    untimed = Plan(runs=0, cool_down_s=0)
    working = (x for x in DEFAULT_CPU if rig.measure(x, untimed).counts)
    cpu = next(working, None)
    return Config(cpu.backend, {}, reasons) if cpu else chosen


def _backends(rig: Rig, wanted: str | None, settings: Settings) -> dict[str, Config]:
    """The first is the one whose defaults are the baseline."""
    if not settings.all_backends:
        config = choose(rig.hardware, wanted, settings.fallback, settings.options)
        if not settings.space and (settings.fallback is None or settings.fallback):
            config = _as_it_runs(rig, config)
        if not (wanted or settings.options) and settings.fallback is None:
            config = _one_that_takes_the_model(rig, config)
        return {config.backend: config}
    shares = share_out(settings.options)
    held = {}
    first = _as_it_runs(rig, choose(rig.hardware, None, settings.fallback)).backend
    for name in dict.fromkeys([first, *shares]):
        if (match := registry.get(name).match(rig.hardware, shares[name])).available:
            held[name] = Config(name, shares[name])
        else:
            _log.info("leaving out %s: %s", name, match.reason)
    return held


def _needs_half_precision(rig: Rig, held: Config) -> bool:
    """Quantized weights may meet float or 16-bit activations, which miss the APU without it."""
    flow = Dataflow(rig.workload.model)
    made = (at for x in flow.nodes if x.op not in ("QUANTIZE", "DEQUANTIZE") for at in x.outputs)
    tensors = filter(None, map(flow.tensor, flow.varying.intersection(made)))
    if not any(x.dtype in ("float32", "int16") for x in tensors):
        return False
    # An 8-bit layer reaches the APU as it is, so only a model without one is worth a compile.
    layers = filter(None, (flow.tensor(x.outputs[0]) for x in flow.nodes if x.op in _LAYERS))
    return not any(x.dtype in ("int8", "uint8") for x in layers) and rig.prepare(held).fell_back


def _space(rig: Rig, held: Config, cores: int | None, settings: Settings) -> Space:
    backend, probe = registry.get(held.backend), rig.hardware.probe
    target = Target(
        accelerators=backend.match(rig.hardware, held.options).accelerators,
        cpu_cores=cores,
        hardware_buffers=probe.hardware_buffers,
        locks=bool(probe.locks.library),
        float_model=not rig.workload.model.quantized or _needs_half_precision(rig, held),
        tflite_version=rig.build.tflite_version,
    )
    if settings.space:
        space = Space.load(settings.space, target)
        if space.backends == (backend.name,):
            return _holding(space, held)
        if not settings.all_backends:
            raise InputError(f"{settings.space} is for {space.backends[0]}, not {backend.name}")
    if backend.space is None:
        _log.info("%s has no search space; --space can give it one", backend.name)
        return Space.bare(backend.name)
    return _holding(Space.load(backend.space, target), held)


def _holding(space: Space, held: Config) -> Space:
    """Whoever has settled half precision has settled the compiler's flag for it too."""
    half = registry.get(held.backend).half_precision
    flags = [each for each in space.compile_options() if half({COMPILE_OPTIONS: each})]
    return space.holding(held.options).without(flags if "allow_fp16" in held.options else ())
