"""A model as the runtimes see it: operands and operations."""

import graphlib
import math
from typing import Any, NamedTuple

import msgspec
import numpy as np

from neuron_delegate.model.types import Array
from neuron_delegate.virtual.refusal import Refusal, require


class OperandType(NamedTuple):
    code: int
    dtype: np.dtype[Any]
    level: int = 1  # The NNAPI feature level that brought it.
    zero_points: range | None = None  # Given for the types that carry one scale.


# Tensors are in capitals and scalars in lower case.
TYPES = {
    "f32": OperandType(0, np.dtype(np.float32)),
    "i32": OperandType(1, np.dtype(np.int32)),
    "u32": OperandType(2, np.dtype(np.uint32)),
    "F32": OperandType(3, np.dtype(np.float32)),
    "I32": OperandType(4, np.dtype(np.int32)),
    "U8": OperandType(5, np.dtype(np.uint8), 1, range(256)),
    "bool": OperandType(6, np.dtype(np.bool_), 3),
    "S16": OperandType(7, np.dtype(np.int16), 3, range(1)),
    "F16": OperandType(8, np.dtype(np.float16), 3),
    "B8": OperandType(9, np.dtype(np.bool_), 3),
    "f16": OperandType(10, np.dtype(np.float16), 3),
    "PC8": OperandType(11, np.dtype(np.int8), 3),
    "U16": OperandType(12, np.dtype(np.uint16), 3, range(65536)),
    "SYM8": OperandType(13, np.dtype(np.int8), 3, range(1)),
    "S8": OperandType(14, np.dtype(np.int8), 4, range(-128, 128)),
    "EXTENSION": OperandType(-1, np.dtype(np.uint8), 3),
}


class Tensor(NamedTuple):
    """An operand's value during a run. Floats of either width are held as float32."""

    value: Array
    scale: float | Array = 0.0  # An array holds a scale for each channel, shaped to broadcast.
    zero_point: int = 0

    @property
    def quantized(self) -> bool:
        return self.value.dtype.kind in "iu" and self.value.dtype.itemsize < 4

    @property
    def real(self) -> Array:
        if not self.quantized:
            return self.value
        centred = self.value.astype(np.float32) - np.float32(self.zero_point)
        return np.asarray(centred * np.asarray(self.scale, np.float32))


class Operand(msgspec.Struct, array_like=True):
    type: str
    shape: tuple[int, ...]  # A 0 is an unknown size; on a tensor, () is an unknown rank.
    scale: float = 0.0
    zero_point: int = 0
    channel_axis: int = 0
    channel_scales: tuple[float, ...] = ()
    constant: bool = False
    data: bytes | None = None  # Of a constant, once it has been read; empty if it is omitted.

    @property
    def dtype(self) -> np.dtype[Any]:
        return TYPES[self.type].dtype

    @property
    def scalar(self) -> bool:
        return self.type.islower()

    @property
    def known(self) -> bool:
        return self.scalar or (bool(self.shape) and 0 not in self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def admits(self, shape: tuple[int, ...]) -> bool:
        if not self.shape:
            return not (self.scalar and shape)
        pairs = zip(self.shape, shape, strict=False)
        return len(shape) == len(self.shape) and all(own in (0, given) for own, given in pairs)

    def decode(self, data: bytes, shape: tuple[int, ...]) -> Array:
        if self.dtype == np.bool_:  # Any byte but zero is true.
            return np.frombuffer(data, np.uint8).astype(np.bool_).reshape(shape)
        return np.frombuffer(data, self.dtype).reshape(shape)

    def tensor(self, value: Array, *, half: bool = False) -> Tensor:
        """Holds a value as this operand would: real numbers are quantized or lose precision."""
        if self.dtype.kind == "f":
            if (half and not self.scalar) or self.dtype == np.float16:
                value = value.astype(np.float16)
            return Tensor(value.astype(np.float32, copy=False))
        if value.dtype.kind == "f" and TYPES[self.type].zero_points:
            steps = value / np.float32(self.scale)
            limits = np.iinfo(self.dtype)
            rounded = np.trunc(steps + np.copysign(0.5, steps, dtype=np.float64))
            value = np.clip(rounded + self.zero_point, limits.min, limits.max)
        scale: float | Array = self.scale
        if self.channel_scales:
            trailing = (1,) * (value.ndim - self.channel_axis - 1)
            scale = np.array(self.channel_scales, np.float32).reshape(-1, *trailing)
        return Tensor(value.astype(self.dtype, copy=False), scale, self.zero_point)


class Operation(msgspec.Struct, array_like=True):
    name: str
    inputs: list[int]
    outputs: list[int]
    form: int  # Which of its definition's signatures it has.
    level: int  # The NNAPI feature level that it needs.


class Graph(msgspec.Struct, array_like=True):
    operands: list[Operand] = []
    operations: list[Operation] = []
    inputs: list[int] = []
    outputs: list[int] = []
    relaxed: bool = False

    def run_order(self) -> list[Operation]:
        """The operations, each after those it reads from. Refuses a graph with no such order."""
        given = {i for i, each in enumerate(self.operands) if each.constant} | set(self.inputs)
        writers: dict[int, int] = {}
        for position, operation in enumerate(self.operations):
            for index in operation.outputs:
                require(
                    index not in given and index not in writers, f"operand {index} has two sources"
                )
                writers[index] = position
        for index in range(len(self.operands)):
            require(index in given or index in writers, f"operand {index} is never written")
        sources = {
            position: {writers[index] for index in operation.inputs if index in writers}
            for position, operation in enumerate(self.operations)
        }
        try:
            return [
                self.operations[each] for each in graphlib.TopologicalSorter(sources).static_order()
            ]
        except graphlib.CycleError:
            raise Refusal("the operations form a cycle") from None
