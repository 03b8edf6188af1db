"""The runner's request and result: native/runner/trial.cc is the other side."""

import hashlib
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from neuron_delegate.backends.base import Engine
from neuron_delegate.backends.hardware import Hardware, parse_result
from neuron_delegate.device.base import Completed
from neuron_delegate.errors import DeviceError
from neuron_delegate.measure.record import Plan, Refusal
from neuron_delegate.model.file import Model
from neuron_delegate.model.inputs import InputSet
from neuron_delegate.model.types import Array
from neuron_delegate.paths import cached_file

_PROTOCOL = 1
Fields = list[tuple[str, object]]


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
    refusals: tuple[Refusal, ...] = ()
    cache_hits: int = 0
    cache_misses: int = 0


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

    @property
    def key(self) -> str:
        return f"{self.example}:{self.digest}"


@dataclass(frozen=True)
class Result:
    answers: tuple[Answer, ...]
    error: str = ""
    stage: Literal["", "prepare", "run", "files"] = ""  # Where the error arose.
    startup_us: float | None = None
    samples_us: tuple[float, ...] = ()
    busy_us: float = 0
    stopped_early: bool = False
    peak_memory_kb: int | None = None
    nodes_delegated: int | None = None
    partitions: int | None = None
    notes: tuple[str, ...] = ()
    report: Report | None = None


def timing(plan: Plan) -> Fields:
    return [
        ("runs", plan.runs),
        ("duration_s", plan.duration_s),
        ("limit_s", plan.limit_s),
        ("period_ns", round(1e9 / plan.fps) if plan.fps else 0),
        ("give_up_above_us", plan.give_up_above_us or 0),
    ]


class Runner:
    """Runs one model on input sets that all have one shape."""

    def __init__(self, hardware: Hardware, model: Model, sets: Sequence[InputSet]) -> None:
        self._hardware, self._model = hardware, model
        content = b"".join(array.tobytes() for each in sets for array in each)
        self._files = {
            f"models/{model.sha256[:16]}.tflite": model.path,
            f"inputs/{hashlib.sha256(content).hexdigest()[:16]}": cached_file("inputs", content),
        }
        self._layout: Fields = [("shape", ",".join(map(str, array.shape))) for array in sets[0]]
        self._layout.append(("set_bytes", len(content) // len(sets)))
        self._outputs = f"outputs/{uuid.uuid4().hex}"  # A leftover is never taken for a result.

    def run(
        self, engine: Engine, fields: Fields, timeout_s: float, known: Iterable[str] = ()
    ) -> tuple[Completed, Result | None]:
        hardware, workdir = self._hardware, self._hardware.device.workdir
        model, inputs = hardware.place(self._files)
        request: Fields = [
            ("protocol", _PROTOCOL),
            ("tflite", hardware.built(hardware.build.tflite_library)),
            ("engine", engine.type),
            ("library", engine.library),
            *(("option", f"{name}={value}") for name, value in engine.options.items()),
            ("model", model),
            ("inputs", inputs),
            *self._layout,
            ("mkdir", workdir / "outputs"),
            ("outputs", workdir / self._outputs),
            *(("known", key) for key in known),
            *fields,
        ]
        done = hardware.run(request, timeout_s, engine.env)
        result = parse_result(done.stdout, Result)
        if result is None or result.error:
            hardware.device.remove(self._outputs)
        if result and result.stage == "files":
            raise DeviceError(f"{hardware.device.name}: {result.error}")
        return done, result

    def fetch(self, result: Result) -> Iterator[tuple[Answer, list[Array] | None]]:
        """Each saved answer with its outputs, or None if those do not fit the model's types."""
        saved = [(answer, answer.saved) for answer in result.answers if answer.saved]
        if not saved:
            return
        device = self._hardware.device
        content = memoryview(device.read(self._outputs))
        device.remove(self._outputs)
        if len(content) != sum(each.bytes for _, each in saved):
            raise DeviceError(f"the outputs from {device.name} arrived incomplete")
        for answer, each in saved:
            yield answer, self._split(content[: each.bytes], each.shapes)
            content = content[each.bytes :]

    def _split(self, content: memoryview, shapes: Sequence[tuple[int, ...]]) -> list[Array] | None:
        arrays, offset = [], 0
        try:
            for tensor, shape in zip(self._model.outputs, shapes, strict=True):
                arrays.append(np.ndarray(shape, tensor.dtype, content, offset))
                offset += arrays[-1].nbytes
        except (TypeError, ValueError):
            return None
        return arrays if offset == len(content) else None
