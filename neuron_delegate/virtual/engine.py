"""Computes a graph."""

import collections
from collections.abc import Collection, Sequence

import numpy as np

from neuron_delegate.model.types import Array
from neuron_delegate.virtual.graph import Graph, Operation, Tensor
from neuron_delegate.virtual.operations.definition import DEFINITIONS
from neuron_delegate.virtual.refusal import Refusal, require


def spoil(value: Array) -> Array:
    """What a miscompiled network might give: plausible values, but far from the right ones."""
    if value.dtype.kind == "f":
        return np.asarray(np.flip(value) + (np.abs(value).max() or 1) / 2, value.dtype)
    return np.asarray(value ^ value.dtype.type(0x55))


@np.errstate(all="ignore")
def compute(
    graph: Graph, inputs: Sequence[Array | None], *, half: bool, miscompiled: Collection[str]
) -> list[Array]:
    """The outputs. With `half`, every float tensor has the range and precision of float16."""
    operands = graph.operands
    values = {
        index: None if value is None else operands[index].tensor(value, half=half)
        for index, value in zip(graph.inputs, inputs, strict=True)
    }

    def argument(index: int) -> object:
        operand, tensor = operands[index], values.get(index)
        if operand.data:
            tensor = operand.tensor(operand.decode(operand.data, operand.shape), half=half)
        return tensor.value.item() if tensor and operand.scalar else tensor

    readers = collections.Counter(i for each in graph.operations for i in each.inputs)
    readers.update(graph.outputs)
    for operation in graph.run_order():
        try:
            results = _apply(graph, operation, [argument(index) for index in operation.inputs])
        except (Refusal, ValueError, IndexError, ArithmeticError, RuntimeError) as error:
            # NumPy and TFLite's kernels raise the others for shapes that do not fit together.
            raise Refusal(f"{operation.name}: {error}", "OP_FAILED") from error
        for index, result in zip(operation.outputs, results, strict=False):
            tensor = operands[index].tensor(result, half=half)
            if operation.name in miscompiled:
                tensor = tensor._replace(value=spoil(tensor.value))
            values[index] = tensor
        for index in operation.inputs:
            readers[index] -= 1
            if not readers[index]:
                values.pop(index, None)
    outputs: list[tuple[int, Tensor | None]] = [(i, values[i]) for i in graph.outputs]
    return [tensor.value.astype(operands[i].dtype, copy=False) for i, tensor in outputs if tensor]


def _apply(graph: Graph, operation: Operation, arguments: list[object]) -> list[Array]:
    definition = DEFINITIONS[operation.name]
    outputs = [graph.operands[index] for index in operation.outputs]
    returned = definition.function(outputs[0], **definition.by_name(operation.form, arguments))
    results = returned if isinstance(returned, list) else [returned]
    # The last states of a sequence are the only results that a model may leave out.
    counted = len(results) == len(outputs) or "SEQUENCE" in operation.name
    require(counted and len(results) >= len(outputs), f"it has {len(results)} outputs")
    for position, operand in enumerate(outputs):
        result = results[position] = np.array(
            results[position], copy=None, ndmin=not operand.scalar
        )
        fits = result.size and operand.admits(result.shape)
        require(fits, f"output {position} is {result.shape}, but was declared {operand.shape}")
    return results
