"""Cases for ops that move elements, and for those that fold to constants."""

from typing import Any

from neuron_delegate.model.builder import options
from neuron_delegate.opcases.case import (
    ANY, BOOL, F32, HYBRID, I32, NUMERIC, REAL, S8, U8,
    Case, Tensor, constant, indices, ints, out, row, weights, x,
)  # fmt: skip

IMAGE, DEEP = x(2, 3, 5, 4), x(2, 3, 2, 5, 4)
AMOUNTS = ints([[0, 1], [2, 0], [1, 3], [0, 0]])
DEEP_AMOUNTS = ints([[1, 0], [0, 0], [0, 1], [2, 1], [0, 0]])


def strided(label: str, begin: list[int], end: list[int], steps: list[int], *,
            types: tuple[str, ...] = F32, data: Tensor = IMAGE, **masks: Any) -> list[Case]:  # fmt: skip
    operands = [data, ints(begin), ints(end), ints(steps)]
    return row("STRIDED_SLICE", types, operands, options("StridedSlice", **masks), label=label)


# fmt: off
ROWS = [
    row("RESHAPE", ANY, [IMAGE, ints([6, -1])]),
    row("RESHAPE", F32, [IMAGE, ints([2, 3, 5, 2, 2])], label="to rank 5"),
    row("RESHAPE", F32 + I32, [IMAGE, ints([2, 3, 5, 4])], label="unchanged"),
    row("SQUEEZE", ANY, [x(1, 3, 1, 4)], options("Squeeze", squeezeDims=[2])),
    row("EXPAND_DIMS", ANY, [x(3, 4), ints(-2)]),
    row("TRANSPOSE", REAL + BOOL, [IMAGE, ints([2, 0, 3, 1])]),
    row("TRANSPOSE", F32, [DEEP, ints([3, 4, 0, 2, 1])], label="merged axes"),
    row("TRANSPOSE", F32, [DEEP, ints([4, 2, 0, 3, 1])], label="rank 5"),
    row("CONCATENATION", ANY, [IMAGE, x(2, 3, 1, 4), constant(2, 3, 2, 4)], options("Concatenation", axis=-2)),
    row("CONCATENATION", U8, [IMAGE, x(2, 3, 5, 1, span=(-1, 6))], options("Concatenation", axis=3), label="rescaled"),
    row("CONCATENATION", F32, [DEEP, x(2, 1, 2, 5, 4)], options("Concatenation", axis=1), label="rank 5"),
    row("PACK", NUMERIC, [x(3, 4)] * 2, options("Pack", valuesCount=2, axis=1)),
    row("PACK", F32, [IMAGE] * 3, options("Pack", valuesCount=3, axis=-1), label="last axis"),
    row("PACK", F32 + I32, [x(), constant()], options("Pack", valuesCount=2), label="scalars"),
    row("UNPACK", ANY, [IMAGE], options("Unpack", num=3, axis=1), *[out()] * 3),
    row("UNPACK", F32, [x(2)], options("Unpack", num=2), out(), out(), label="scalars"),
    row("SPLIT", NUMERIC, [ints(-1), IMAGE], options("Split", numSplits=2), out(), out()),
    row("SPLIT", F32, [ints(1), DEEP], options("Split", numSplits=3), *[out()] * 3, label="rank 5"),
    row("SPLIT_V", NUMERIC, [IMAGE, ints([1, -1, 1]), ints(2)], options("SplitV", numSplits=3), *[out()] * 3),
    row("TILE", ANY, [x(2, 3, 4), ints([2, 1, 3])]),
    row("TILE", F32, [DEEP, ints([1, 2, 1, 1, 2], "int64")], label="rank 5"),
    row("BROADCAST_TO", ANY, [x(3, 1), ints([2, 3, 4])], version=2),
    row("FILL", F32 + S8 + I32 + BOOL, [ints([2, 3]), x()]),
    row("REVERSE_V2", ANY, [IMAGE, ints([2])]),
    row("REVERSE_V2", F32, [DEEP, ints([-2, -1])], label="two axes", since="2.21"),
    row("PAD", REAL, [IMAGE, AMOUNTS]),
    row("PAD", F32, [DEEP, DEEP_AMOUNTS], label="rank 5"),
    row("PADV2", REAL, [IMAGE, AMOUNTS, constant(1)]),
    row("MIRROR_PAD", NUMERIC, [IMAGE, AMOUNTS], options("MirrorPad", mode=0), label="reflect"),
    row("MIRROR_PAD", F32, [IMAGE, AMOUNTS], options("MirrorPad", mode=1), label="symmetric"),
    row("MIRROR_PAD", F32, [DEEP, DEEP_AMOUNTS], options("MirrorPad", mode=1), label="rank 5"),

    row("DEPTH_TO_SPACE", REAL, [x(2, 3, 5, 8)], options("DepthToSpace", blockSize=2)),
    row("SPACE_TO_DEPTH", REAL, [x(2, 4, 6, 3)], options("SpaceToDepth", blockSize=2)),
    row("SPACE_TO_BATCH_ND", REAL, [IMAGE, ints([2, 3]), ints([[1, 0], [1, 3]])]),
    row("SPACE_TO_BATCH_ND", F32, [x(2, 5, 3), ints([2]), ints([[0, 1]])], label="rank 3"),
    row("BATCH_TO_SPACE_ND", REAL, [x(6, 2, 3, 2), ints([2, 3]), ints([[0, 0], [0, 0]])]),
    row("BATCH_TO_SPACE_ND", F32, [x(6, 2, 3, 2), ints([2, 3]), ints([[1, 0], [2, 1]])], label="cropped"),
    row("BATCH_TO_SPACE_ND", F32, [x(4, 3, 2), ints([2]), ints([[1, 0]])], label="rank 3"),

    row("SLICE", NUMERIC, [IMAGE, ints([1, 0, 2, 1]), ints([1, -1, 2, 3])]),
    row("SLICE", BOOL, [x(3, 5), ints([1, 2], "int64"), ints([2, -1], "int64")]),
    row("SLICE", F32, [DEEP, ints([1, 0, 0, 2, 1]), ints([1, 2, 2, 2, 3])], label="rank 5"),
    strided("", [0, 2, 4, -3], [2, 0, -9, 9], [1, -1, -2, 2], types=ANY),
    strided("masked ends", [1, 1, 1, 1], [2, 2, 2, 2], [1, -1, 2, -1], beginMask=0b0011, endMask=0b1110),
    strided("shrink", [1, -1, 0], [2, 0, 5], [1, 1, 2], shrinkAxisMask=0b011),
    strided("ellipsis", [1, 0, 1], [2, 0, 3], [1, 1, 1], ellipsisMask=0b010),
    strided("new axis", [0, 0, 1], [1, 0, 3], [1, 1, 1], newAxisMask=0b010),
    strided("every mask", [0, 0, 3, 0], [0, 0, 4, 2], [1, 1, 1, 1], data=x(3, 5, 4),
            ellipsisMask=1, newAxisMask=2, shrinkAxisMask=4, beginMask=8),
    strided("rank 5", [1, 2, 0, 1, 0], [2, 0, 2, 5, 4], [1, -1, 1, 2, 1], data=DEEP),
    row("GATHER", ANY, [x(3, 5, 4), indices(2, 3, below=5)], options("Gather", axis=1)),
    row("GATHER", F32, [IMAGE, ints(2)], options("Gather", axis=-1), label="scalar"),
    row("GATHER", F32, [constant(9, 4), indices(2, 3, below=9, dtype="int64")], options("Gather"), label="int64"),
    row("GATHER", F32, [IMAGE, ints([[4, 0], [1, 1]], "int64")], options("Gather", axis=2), label="to rank 5"),
    row("GATHER", F32, [x(3, 5, 4), indices(3, 2, below=5)], options("Gather", axis=1, batchDims=1), label="batched"),
    row("GATHER_ND", NUMERIC, [x(4, 5, 3), indices(2, 3, 2, below=4)]),
    row("GATHER_ND", BOOL, [x(4, 5, 3), indices(2, 2, below=4)], since="2.16"),
    row("GATHER_ND", F32, [IMAGE, ints([[1, 2, 4], [0, 1, 3]])], label="constant"),
    row("EMBEDDING_LOOKUP", F32 + HYBRID, [indices(4, below=7), weights(7, 3)]),
    row("EMBEDDING_LOOKUP", S8, [indices(4, below=7), constant(7, 3)]),
    row("EMBEDDING_LOOKUP", HYBRID, [indices(4, below=7), weights(7, 3, axis=0)], label="per row", since="2.21"),
    row("HASHTABLE_LOOKUP", F32 + U8 + I32, [indices(6, below=5), ints([0, 2, 3]), constant(3, 4)], None,
        out(), out(dtype="uint8", plain=True), only="nnapi"),
    row("ONE_HOT", ANY, [indices(2, 3, below=6), ints(5), constant(values=1), constant(values=0)],
        options("OneHot", axis=1)),

    row("SHAPE", F32, [IMAGE], options("Shape", outType=2), out(dtype="int32"), folds=True),
    row("RANK", F32, [IMAGE], None, out(dtype="int32"), folds=True),
    row("ZEROS_LIKE", F32, [IMAGE], folds=True),
    row("RANGE", I32, [ints(2), ints(11), ints(3)], folds=True),
    row("BROADCAST_ARGS", I32, [ints([2, 1, 4]), ints([3, 1])], folds=True),
]
