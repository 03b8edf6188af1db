"""Reads what the tools need to know of a model, and refuses a file that could never run."""

import hashlib
import mmap
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from neuron_delegate.errors import InputError
from neuron_delegate.model.types import DTYPES
from neuron_delegate.text import version_numbers

MAX_BYTES = 2 << 30  # A flatbuffer's own limit, and so that of every pinned runtime.
DETECTION = "TFLite_Detection_PostProcess"
_STOCK_CUSTOM_OPS = {DETECTION, "AudioSpectrogram", "Mfcc", "NumericVerify"}
_BUILTINS: dict[int, str] = {
    code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()
}
_TYPE_NAMES = {
    code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()
}
_QUANTIZED = (schema.TensorType.UINT8, schema.TensorType.INT8, schema.TensorType.INT16)
# Ops whose output holds their first input's values.
_CARRIERS = {"CAST", "EXPAND_DIMS", "RESHAPE", "SLICE", "SQUEEZE", "STRIDED_SLICE", "TRANSPOSE"}


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    signature: tuple[int, ...]  # The shape, with -1 for each open dimension.
    scale: float = 0.0  # Zero unless it is quantized.
    zero_point: int = 0
    index_limit: int | None = None  # For an input that indexes tables, the rows of the smallest.


@dataclass(frozen=True)
class Model:
    path: Path
    sha256: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    ops: tuple[str, ...]  # Of the main subgraph, by node.
    quantized: bool  # Some of its arithmetic is on quantized values.
    detections: tuple[int, ...]  # Which outputs are boxes, classes, scores and their count.
    min_runtime: str  # As the converter recorded it; empty if it did not.

    @classmethod
    def load(cls, path: Path) -> Self:
        content = _map(path)
        try:
            return cls(path, hashlib.sha256(content).hexdigest(), **_Reader(path, content).facts())
        except (struct.error, IndexError, KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{path} is cut short or damaged; copy it again") from error

    def require_runtime(self, version: str) -> None:
        if version_numbers(self.min_runtime) > version_numbers(version):
            raise InputError(
                f"{self.path} needs TFLite {self.min_runtime}, and this build runs {version}; "
                "choose a newer --tf, or convert the model with an older TensorFlow"
            )


def _map(path: Path) -> mmap.mmap:
    try:
        with path.open("rb") as file:
            head = file.read(64)
            if head.startswith(b"version https://git-lfs"):
                raise InputError(f"{path} is a Git LFS pointer, not the model; run `git lfs pull`")
            if head[4:8] != b"TFL3":
                raise InputError(f"{path} is {'not a TFLite model' if head else 'empty'}")
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(content) >= MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 30} GB")
    return content


def _numbers(vector: Any) -> tuple[int, ...]:
    """The generated reader gives 0 for a vector that is absent."""
    return tuple(vector.tolist()) if isinstance(vector, np.ndarray) else ()


class _Reader:
    def __init__(self, path: Path, content: mmap.mmap) -> None:
        self._path = path
        self._model = model = schema.Model.GetRootAs(content)
        self._graph = graph = model.Subgraphs(0)
        for index in range(model.BuffersLength()):
            model.Buffers(index).DataAsNumpy()  # Raises if the data runs past the file's end.
        codes = [model.OperatorCodes(index) for index in range(model.OperatorCodesLength())]
        names = [self._op_name(code) for code in codes]
        self._nodes = [graph.Operators(index) for index in range(graph.OperatorsLength())]
        self._ops = tuple(names[node.OpcodeIndex()] for node in self._nodes)

    def facts(self) -> Mapping[str, Any]:
        graph, model = self._graph, self._model
        inputs, outputs = _numbers(graph.InputsAsNumpy()), _numbers(graph.OutputsAsNumpy())
        limits = self._index_limits()
        tensors = (graph.Tensors(index) for index in range(graph.TensorsLength()))
        metadata = (model.Metadata(index) for index in range(model.MetadataLength()))
        versions = (
            bytes(model.Buffers(each.Buffer()).DataAsNumpy()).rstrip(b"\0").decode()
            for each in metadata
            if each.Name() == b"min_runtime_version"
        )
        found = [node for node, op in zip(self._nodes, self._ops, strict=True) if op == DETECTION]
        boxes = _numbers(found[-1].OutputsAsNumpy()) if found else ()
        return {
            "inputs": tuple(self._tensor(index, limits.get(index)) for index in inputs),
            "outputs": tuple(self._tensor(index) for index in outputs),
            "ops": self._ops,
            "quantized": any(each.Type() in _QUANTIZED and _scale(each) for each in tensors),
            "detections": tuple(map(outputs.index, boxes)) if {*boxes} <= {*outputs} else (),
            "min_runtime": next(versions, ""),
        }

    def _op_name(self, code: Any) -> str:
        number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        if number != schema.BuiltinOperator.CUSTOM:
            if number not in _BUILTINS:
                raise InputError(f"{self._path} uses op {number}, too new for any pinned TFLite")
            return _BUILTINS[number]
        name: str = code.CustomCode().decode(errors="replace")
        if name not in _STOCK_CUSTOM_OPS:
            raise InputError(
                f"{self._path} uses the custom op {name!r}, which TFLite cannot resolve; "
                "convert the model with built-in ops only"
            )
        return name

    def _tensor(self, index: int, index_limit: int | None = None) -> Tensor:
        tensor = self._graph.Tensors(index)
        name = (tensor.Name() or b"").decode(errors="replace")
        if tensor.Type() not in DTYPES:
            raise InputError(
                f"{self._path}: {name!r} is of type {_TYPE_NAMES[tensor.Type()]}; "
                "only numeric inputs and outputs can be measured"
            )
        shape, scale = _numbers(tensor.ShapeAsNumpy()), _scale(tensor)
        if min(shape, default=0) < 0:
            raise ValueError(shape)
        signature = _numbers(tensor.ShapeSignatureAsNumpy()) or shape
        zero_point = tensor.Quantization().ZeroPoint(0) if scale else 0
        return Tensor(name, DTYPES[tensor.Type()], shape, signature, scale, zero_point, index_limit)

    def _index_limits(self) -> dict[int, int]:
        """For each tensor whose values end up as indices, the smallest size that they index."""
        limits: dict[int, int] = {}
        for node, op in zip(reversed(self._nodes), reversed(self._ops), strict=True):
            if op == "GATHER":
                table, indices, axis = node.Inputs(0), node.Inputs(1), _gather_axis(node)
            elif op == "EMBEDDING_LOOKUP":
                table, indices, axis = node.Inputs(1), node.Inputs(0), 0
            else:
                if limits and op in _CARRIERS and (limit := limits.get(node.Outputs(0))):
                    limits[node.Inputs(0)] = min(limit, limits.get(node.Inputs(0), limit))
                continue
            shape = _numbers(self._graph.Tensors(table).ShapeAsNumpy())
            size = shape[axis] if shape else 1
            limits[indices] = min(size, limits.get(indices, size))
        return limits


def _scale(tensor: Any) -> float:
    quantization = tensor.Quantization()
    return quantization.Scale(0) if quantization and quantization.ScaleLength() else 0.0


def _gather_axis(node: Any) -> int:
    table, options = node.BuiltinOptions(), schema.GatherOptions()
    if table is None:
        return 0
    options.Init(table.Bytes, table.Pos)
    return int(options.Axis())
