"""Valid inputs for a model: seeded ones, or the user's own."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from neuron_delegate.errors import InputError, unknown
from neuron_delegate.model.file import Tensor
from neuron_delegate.model.types import Array

InputSet = tuple[Array, ...]  # One array for each of the model's inputs.

_SEEDED_SETS = 3
_PATCH = 16


def seeded_inputs(tensors: Sequence[Tensor]) -> list[InputSet]:
    random = np.random.default_rng(0)
    return [
        tuple(_seeded(tensor, random, signed=index % 2 == 1) for tensor in tensors)
        for index in range(_SEEDED_SETS)
    ]


def _seeded(tensor: Tensor, random: np.random.Generator, signed: bool) -> Array:
    dtype = tensor.dtype
    if tensor.index_limit or (dtype.kind in "biu" and dtype.itemsize > 1 and not tensor.scale):
        # With no table to bound them, 0 and 1 are the values that suit any mask, id or count.
        largest = np.iinfo(dtype).max if dtype.kind in "iu" else np.inf
        limit = int(min(tensor.index_limit or 2, largest))
        return np.asarray(random.integers(0, limit, tensor.shape), dtype)
    values = _texture(tensor.shape, random)
    if dtype.kind == "b":
        return np.asarray(values > 0.5)
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.asarray(np.rint(low + values * (high - low)), dtype)
    return np.asarray(values * 2 - 1 if signed else values, dtype)


def _texture(shape: tuple[int, ...], random: np.random.Generator) -> Array:
    """Values from 0 to 1. Images get patches: a network pools pure noise to the same answer."""
    noise = random.random(shape, np.float32)
    if len(shape) != 4 or min(shape[1:3]) < 2 * _PATCH:
        return noise
    batch, height, width, channels = shape
    coarse = random.random((batch, height // _PATCH + 1, width // _PATCH + 1, channels))
    patches = coarse.astype(np.float32).repeat(_PATCH, 1).repeat(_PATCH, 2)
    return 0.8 * patches[:, :height, :width] + 0.2 * noise


def load_inputs(path: Path, tensors: Sequence[Tensor]) -> list[InputSet]:
    """Reads an npy or npz file. Each array is one input, or several stacked along a first axis."""
    try:
        loaded = np.load(path, allow_pickle=False)
        arrays = {"arr_0": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a whole npy or npz file of numbers") from error
    try:
        ordered = _in_order(arrays, tensors)
        stacks = [
            _stack(_cast(np.asarray(array), tensor), tensor)
            for array, tensor in zip(ordered, tensors, strict=True)
        ]
        counts = sorted({len(stack) for stack in stacks})
        if len(counts) != 1 or counts == [0]:
            raise InputError(f"each input needs the same number of examples; found {counts}")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return [tuple(map(np.asarray, each)) for each in zip(*stacks, strict=True)]


def _in_order(arrays: Mapping[str, Array], tensors: Sequence[Tensor]) -> list[Array]:
    names = [tensor.name for tensor in tensors]
    if len(arrays) != len(names):
        raise InputError(f"it holds {len(arrays)} arrays, and the model takes {names}")
    if len(names) == 1 or list(arrays) == [f"arr_{index}" for index in range(len(names))]:
        return list(arrays.values())
    # People know an input by its signature's name, which the converter decorates.
    short = [name.removeprefix("serving_default_").removesuffix(":0") for name in names]
    keys = [name if name in arrays else brief for name, brief in zip(names, short, strict=True)]
    for key in arrays:
        if key not in keys:
            raise unknown("input", key, names)
    return [arrays[key] for key in keys]


def _cast(array: Array, tensor: Tensor) -> Array:
    wanted = f"input {tensor.name!r} takes {tensor.dtype}"
    if array.dtype.kind not in "biufc":
        raise InputError(f"{wanted}, not {array.dtype}")
    if tensor.scale and array.dtype.kind == "f":
        # They could be real values or stored ones, and the two give different answers.
        raise InputError(
            f"{wanted}, not {array.dtype}; quantize it with scale {tensor.scale:g} "
            f"and zero point {tensor.zero_point}"
        )
    with np.errstate(invalid="ignore"):
        cast = array.astype(tensor.dtype)
    if tensor.dtype.kind in "biu" and not np.array_equal(cast, array):
        raise InputError(f"{wanted}, and some values do not fit in that")
    if tensor.index_limit and ((cast < 0) | (cast >= tensor.index_limit)).any():
        raise InputError(f"{wanted} indices from 0 to {tensor.index_limit - 1}; some lie outside")
    return cast


def _stack(array: Array, tensor: Tensor) -> Array:
    """The array with a first axis that counts examples."""
    readings = [array[None]]
    if array.ndim:  # Whole examples stacked; examples along the batch axis; one without that axis.
        readings += [array, array[:, None], array[None, None]]
    for reading in readings:
        shape = reading.shape[1:]
        if len(shape) == len(tensor.signature) and all(
            wanted in (size, -1) for size, wanted in zip(shape, tensor.signature, strict=True)
        ):
            return reading
    raise InputError(
        f"input {tensor.name!r} takes shape {list(tensor.signature)}, not {list(array.shape)}"
    )
