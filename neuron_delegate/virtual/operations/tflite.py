"""Runs one of TFLite's own CPU kernels."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from neuron_delegate.model.builder import OMITTED, ModelBuilder, options
from neuron_delegate.model.types import Array
from neuron_delegate.virtual.graph import Operand, Tensor
from neuron_delegate.virtual.refusal import require


class _Port(NamedTuple):
    """Everything about a tensor but its data, unless the kernel needs that to be constant."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    scales: tuple[float, ...] = ()
    zero_point: int = 0
    axis: int = 0
    constant: bytes | None = None


class Constant(Tensor):
    """An input that the kernel reads while it is being prepared."""


def integers(*values: int) -> Constant:
    return Constant(np.array(values, np.int32))


def _port(tensor: Tensor | None) -> _Port | None:
    if tensor is None:
        return None
    value, scale = tensor.value, np.asarray(tensor.scale)
    scales = tuple(scale.ravel().tolist()) if scale.any() else ()
    axis = value.ndim - scale.ndim if scale.ndim else 0
    constant = value.tobytes() if isinstance(tensor, Constant) else None
    return _Port(value.shape, value.dtype, scales, tensor.zero_point, axis, constant)


@functools.lru_cache(maxsize=4096)
def _model(
    name: str,
    table: str,
    fields: tuple[tuple[str, Any], ...],
    groups: tuple[tuple[_Port | None, ...], ...],
    state: tuple[int, ...],
) -> tuple[bytes, list[int], list[int]]:
    builder = ModelBuilder()

    def add(port: _Port | None, variable: bool) -> int:
        if port is None:
            return OMITTED
        details: dict[str, Any] = {"scale": port.scales or None, "zero_point": port.zero_point}
        if port.constant is None:
            return builder.tensor(
                port.shape, port.dtype, axis=port.axis, variable=variable, **details
            )
        return builder.constant(
            np.frombuffer(port.constant, port.dtype).reshape(port.shape), **details
        )

    inputs = [add(port, position in state) for position, port in enumerate(groups[0])]
    outputs, intermediates = ([add(port, False) for port in group] for group in groups[1:])
    settings = options(table, **dict(fields)) if table else None
    builder.op(name, inputs, outputs, settings, intermediates=intermediates)
    fed = [i for i, port in zip(inputs, groups[0], strict=True) if port and port.constant is None]
    return builder.finish(fed, outputs), inputs, outputs + [inputs[each] for each in state]


def run_all(
    name: str,
    inputs: Sequence[Tensor | None],
    outputs: Sequence[Tensor],
    table: str = "",
    *,
    state: tuple[int, ...] = (),
    intermediates: Sequence[Tensor] = (),
    **fields: Any,
) -> list[Array]:
    """The outputs, then the inputs at the positions in `state` as the kernel has left them.

    Weights are fed as inputs, so that layers alike share a model.
    """
    groups = tuple(tuple(map(_port, group)) for group in (inputs, outputs, intermediates))
    model, fed, results = _model(name, table, tuple(fields.items()), groups, state)
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    for index, tensor in zip(fed, inputs, strict=True):
        if tensor and not isinstance(tensor, Constant):
            interpreter.set_tensor(index, tensor.value)
    interpreter.invoke()
    return [interpreter.get_tensor(index) for index in results]


def like(out: Operand) -> Tensor:
    """Stands for an output, whose shape the kernel works out."""
    return out.tensor(np.zeros(1, out.dtype))


def run(
    name: str,
    inputs: Sequence[Tensor],
    out: Operand,
    table: str = "",
    **fields: Any,
) -> Array:
    return run_all(name, inputs, [like(out)], table, **fields)[0]


def fused(activation: int) -> int:
    """TFLite numbers the four fused activations as NNAPI does."""
    require(0 <= activation <= 3, f"{activation} is not a fused activation")
    return activation
