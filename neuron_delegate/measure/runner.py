"""The runner's request and output: native/runner/trial.cc is the other side."""

import itertools
import math
import os
import re
import time
import uuid
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from neuron_delegate.backends.base import Engine
from neuron_delegate.backends.hardware import Hardware, how_it_ended, last_words, parse_result
from neuron_delegate.device.base import Completed
from neuron_delegate.errors import DeviceError, Error, InputError
from neuron_delegate.measure.record import Plan, Refusal
from neuron_delegate.model.examples import Examples
from neuron_delegate.model.file import Model
from neuron_delegate.model.types import Array
from neuron_delegate.paths import scratch_folder

Fields = list[tuple[str, object]]
Outputs = Sequence[Array]  # One array for each of a model's outputs.
_STATE = re.compile("kv_|cache|state")
_PROGRESS = re.compile(rb"neuron_runner progress (\d+)\n")
PROGRESS_INTERVAL_S = 0.25  # The runner reports no more often.


@dataclass(frozen=True)
class Placement:
    """How one subgraph was divided."""

    nodes_total: int
    nodes_on_cpu: int
    partitions: int
    work: float = 0  # Multiply-adds.
    apu_work: float = 0
    accelerators: tuple[str, ...] = ()  # By node.


@dataclass(frozen=True)
class Report:
    """Our delegate's own account of what ran where."""

    backend: str
    accelerators: tuple[str, ...] = ()
    runtime_version: str = ""
    fallback: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    nodes_total: int | None = None
    nodes_on_cpu: int | None = None
    partitions: int | None = None
    work_on_apu: float | None = None
    dropped: tuple[str, ...] = ()
    subgraphs: tuple[Placement, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    cache_hits: int = 0
    cache_misses: int = 0

    def of(self, model: Model) -> "Report":
        """The part that concerns one signature. The delegate is given them all."""
        if len(model.signatures) < 2 or len(self.subgraphs) <= max(model.subgraphs):
            return self
        own = [self.subgraphs[index] for index in model.subgraphs]
        work, apu_work = sum(each.work for each in own), sum(each.apu_work for each in own)
        return replace(
            self,
            work_on_apu=apu_work / work if work else self.work_on_apu,
            nodes_total=sum(each.nodes_total for each in own),
            nodes_on_cpu=sum(each.nodes_on_cpu for each in own),
            partitions=sum(each.partitions for each in own),
            refusals=tuple(each for each in self.refusals if each.subgraph in model.subgraphs),
        )


@dataclass(frozen=True)
class Saved:
    bytes: int
    shapes: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Answer:
    """The outputs of one inference. They are saved only if the host did not know their key."""

    example: int
    when: Literal["before", "during", "after"]  # The timed loop.
    digest: str
    saved: Saved | None = None
    in_pass: int = 0

    @property
    def key(self) -> str:
        return f"{self.example}:{self.digest}"


@dataclass(frozen=True)
class Step:
    """Of the execution plan: a partition, or one node on the CPU."""

    nodes: tuple[int, ...]
    delegated: bool
    bytes: int  # Of its inputs and outputs, constants apart.
    samples_us: tuple[float, ...]


@dataclass(frozen=True)
class RunnerOutput:
    answers: tuple[Answer, ...]
    error: str = ""
    stage: Literal["", "prepare", "run", "files"] = ""  # Where the error arose.
    failed_pass: int = 0
    prepare_us: float = 0
    startup_us: float | None = None  # With the first inference.
    samples_us: tuple[float, ...] = ()
    busy_us: float = 0
    stopped_early: bool = False
    peak_memory_kb: int | None = None
    nodes_delegated: int | None = None
    partitions: int | None = None
    notes: tuple[str, ...] = ()
    report: Report | None = None
    steps: tuple[Step, ...] = ()  # Only if a profile was asked for.
    timing_since: float | None = None  # When the host first heard from the timed loop.


@dataclass(frozen=True)
class Pass:
    """Some examples through one signature. A run times the first example of its first pass."""

    model: Model
    examples: Examples
    count: int  # How many of them. With none, the signature is only prepared.
    known: Sequence[str] = ()  # The keys of answers that need not be saved.


def timing(plan: Plan) -> Fields:
    return [
        ("runs", plan.runs),
        ("duration_s", plan.duration_s),
        ("limit_s", plan.limit_s),
        ("period_ns", round(1e9 / plan.fps) if plan.fps else 0),
        ("give_up_above_us", plan.give_up_above_us or 0),
    ]


def _state(model: Model) -> Fields:
    """What a signature takes and gives back under one name, as it does a KV cache."""
    inputs = {(each.alias, each.shape): index for index, each in enumerate(model.inputs)}
    return [
        field
        for index, each in enumerate(model.outputs)
        if _STATE.search(each.alias) and (key := (each.alias, each.shape)) in inputs
        for field in (("state_input", inputs[key]), ("state_output", index))
    ]


class _Progress:
    """Shows how many examples are done, and gives a runner that gets on with them more time."""

    def __init__(self, total: int, step_s: float, within_s: float) -> None:
        self._total, self._step_s, self._end = total, step_s, time.monotonic() + within_s
        self._bar: Any = None
        self.finished_at: float | None = None  # With the examples, on the monotonic clock.

    def __call__(self, output: bytes) -> float | None:
        if not (counts := _PROGRESS.findall(output)):
            return None
        done = int(counts[-1])
        if done == self._total and self.finished_at is None:
            self.finished_at = time.monotonic()
        if self._bar is None and 0 < done < self._total:
            from tqdm import tqdm

            self._bar = tqdm(
                None, "running", self._total, False, unit="example", delay=1, disable=None
            )
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        return max(0.001, min(self._step_s + PROGRESS_INTERVAL_S, self._end - time.monotonic()))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


class SavedOutputs:
    """A run's saved outputs, in a file with no name, so that none outlives this process."""

    def __init__(self, path: Path, answers: Sequence[Answer], passes: Sequence[Pass]) -> None:
        self.answers, self._models = answers, [each.model for each in passes]
        self._file = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._file)
        sizes = (answer.saved.bytes for answer in answers if answer.saved)
        self._offsets = list(itertools.accumulate(sizes, initial=0))
        self.whole = self._offsets[-1] == path.stat().st_size

    def outputs(self, index: int) -> list[Array] | None:
        """Those of an answer, by its position; None if they do not fit the model's types."""
        answer, start, end = self.answers[index], *self._offsets[index : index + 2]
        content, arrays, offset = os.pread(self._file, end - start, start), [], 0
        shapes = answer.saved.shapes if answer.saved else ()
        try:
            for tensor, shape in zip(self._models[answer.in_pass].outputs, shapes, strict=True):
                arrays.append(np.ndarray(shape, tensor.dtype, content, offset))
                offset += arrays[-1].nbytes
        except (TypeError, ValueError):
            return None
        return arrays if offset == len(content) else None


class PassOutputs(Sequence[Outputs]):
    """One pass's outputs, by example. Each is read when it is needed."""

    def __init__(self, saved: SavedOutputs, position: int, error: Callable[[str], Exception]):
        self._saved, self._error = saved, error
        self._indices = [
            index
            for index, answer in enumerate(saved.answers)
            if answer.in_pass == position and answer.when == "before"
        ]
        self.keys = [saved.answers[index].key for index in self._indices]

    def shapes(self) -> list[tuple[tuple[int, ...], ...]]:
        return [x.shapes for at in self._indices if (x := self._saved.answers[at].saved)]

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, example: Any) -> Any:
        if (outputs := self._saved.outputs(self._indices[example])) is None:
            raise self._error("the model's outputs are not of the types that it declares")
        return outputs


class RunError(Error):
    """A run did not get through its examples."""

    def __init__(self, done: Completed, output: RunnerOutput | None) -> None:
        super().__init__(last_words(done) or output.error if output else how_it_ended(done))
        self.done, self.output = done, output


@dataclass(frozen=True)
class Inferred:
    done: Completed
    output: RunnerOutput
    passes: list[PassOutputs]


class Runner:
    """Runs models on one device. The inputs stay there until `clear`."""

    def __init__(self, hardware: Hardware, keep_models: bool = True) -> None:
        self.hardware, self._keep_models = hardware, keep_models
        # A leftover is never taken for ours.
        self._inputs, self._outputs = (f"{x}/{uuid.uuid4().hex}" for x in ("inputs", "outputs"))
        self._pushed = False

    def clear(self) -> None:
        if self._pushed:
            self._pushed = False
            self.hardware.remove(self._inputs)

    def run(
        self,
        engine: Engine,
        passes: Sequence[Pass],
        fields: Fields,
        step_s: float,
        *,
        within_s: float = math.inf,
        runtime: Path | None = None,
    ) -> tuple[Completed, RunnerOutput | None]:
        """Preparing, and each inference, may take `step_s`. `runtime` is one of the build's."""
        hardware, request = self.hardware, self._request(engine, passes, fields, runtime)
        progress = _Progress(sum(each.count for each in passes), step_s, within_s)
        try:
            done = hardware.run(request, min(step_s, within_s), engine.env, progress)
        finally:
            progress.close()
        output = parse_result(done.stdout, RunnerOutput)
        if output is None or output.error:
            hardware.device.remove(self._outputs)
        if output and output.stage == "files":
            raise DeviceError(f"{hardware.device.name}: {output.error}")
        return done, output and replace(output, timing_since=progress.finished_at)

    def prepare_together(
        self, engines: Mapping[str, Engine], passes: Sequence[Pass], timeout_s: float
    ) -> list[RunnerOutput | None]:
        """Each in a process of its own, with no inference. The keys are folders to make first."""
        idle = [replace(each, count=0, known=()) for each in passes]
        requests = [self._request(x, idle, [("mkdir", folder)]) for folder, x in engines.items()]
        env = {name: value for each in engines.values() for name, value in each.env.items()}
        printed = self.hardware.run_together(requests, timeout_s, env)
        return [parse_result(each, RunnerOutput) for each in printed]

    def _request(
        self, engine: Engine, passes: Sequence[Pass], fields: Fields, runtime: Path | None = None
    ) -> Fields:
        hardware, workdir = self.hardware, self.hardware.device.workdir
        first, *later = (self._describe(each) for each in passes)
        request: Fields = [
            # Builds are kept for months, so an older runner is asked wherever it can do the work.
            ("protocol", 2 if later or passes[0].model.subgraph else 1),
            ("tflite", hardware.built(runtime or hardware.build.tflite_library)),
            ("engine", engine.type),
            ("library", engine.library),
            *[("litert", engine.litert), ("accelerator", engine.accelerator)] * bool(engine.litert),
            *(("option", f"{name}={value}") for name, value in engine.options.items()),
            ("model", self._place(passes[0].model)),
            ("mkdir", workdir / "outputs"),
            ("outputs", workdir / self._outputs),
            *fields,
            *_state(passes[0].model),
            *first,
        ]
        for number, described in enumerate(later, 1):
            request += [("pass", number), *described]
        return request

    def _place(self, model: Model) -> str:
        self._pushed |= not self._keep_models
        folder = "models" if self._keep_models else self._inputs
        return self.hardware.place({f"{folder}/{model.sha256[:16]}.tflite": model.path})[0]

    def _describe(self, run: Pass) -> Fields:
        model, examples = run.model, run.examples
        fields: Fields = [("shape", ",".join(map(str, each.shape))) for each in examples.tensors]
        if model.subgraph:
            fields.append(("signature", model.signature))
            fields += [("input", tensor.alias) for tensor in model.inputs]
            fields += [("output", tensor.alias) for tensor in model.outputs]
        if run.count:
            self._pushed, file = True, examples.stored()
            (path,) = self.hardware.place({f"{self._inputs}/{file.parent.name}": file})
            fields += [("inputs", path), ("set_bytes", examples.set_bytes), ("sets", run.count)]
        return fields + [("known", key) for key in run.known]

    def fetch(self, output: RunnerOutput, passes: Sequence[Pass]) -> SavedOutputs | None:
        """None if the run saved nothing."""
        if not (answers := [answer for answer in output.answers if answer.saved]):
            return None
        device = self.hardware.device
        with scratch_folder() as folder:
            device.take(self._outputs, folder / "outputs")
            saved = SavedOutputs(folder / "outputs", answers, passes)
        if not saved.whole:
            raise DeviceError(f"the outputs from {device.name} arrived incomplete")
        return saved


def infer(
    hardware: Hardware,
    engine: Engine,
    jobs: Sequence[tuple[Model, Examples]],
    step_s: float,
    *,
    fields: Fields | None = None,
    runtime: Path | None = None,
    keep_model: bool = True,
) -> Inferred:
    """Runs each signature on its examples, and leaves none of them on the device."""
    runner, passes = Runner(hardware, keep_model), [Pass(*job, len(job[1])) for job in jobs]
    try:
        done, output = runner.run(engine, passes, fields or [], step_s, runtime=runtime)
        if output is None or output.error or (saved := runner.fetch(output, passes)) is None:
            raise RunError(done, output)
    finally:
        runner.clear()
    return Inferred(done, output, [PassOutputs(saved, at, InputError) for at in range(len(jobs))])
