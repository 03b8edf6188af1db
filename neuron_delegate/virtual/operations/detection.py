"""Turns a detector's raw scores and box encodings into detections."""

from collections.abc import Sequence

import numpy as np

from neuron_delegate.model.types import Array
from neuron_delegate.virtual.graph import Operand, Tensor
from neuron_delegate.virtual.operations.definition import define
from neuron_delegate.virtual.refusal import require


def _suppress(boxes: Array, scores: Array, thresholds: Sequence[float], limit: int) -> list[int]:
    """Greedy non-maximum suppression: the indexes that remain, best first."""
    order = np.argsort(-scores, kind="stable")
    order = order[scores[order] > thresholds[0]]
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    kept: list[int] = []
    while order.size and len(kept) < limit:
        best, order = order[0], order[1:]
        kept.append(best)
        low = np.maximum(boxes[order, :2], boxes[best, :2])
        high = np.minimum(boxes[order, 2:], boxes[best, 2:])
        shared = np.maximum(high - low, 0).prod(1)
        order = order[~(shared / (areas[order] + areas[best] - shared) >= thresholds[1])]
    return kept


_SETTINGS = (
    "scales:fp*4 regular:bool limit:i32 classes_each:i32 limit_each:i32 thresholds:fp*2 "
    "background:bool"
)


@define(
    "DETECTION_POSTPROCESSING",
    47,
    3,
    "F",
    f"scores deltas anchors {_SETTINGS} -> scores boxes classes:I32 count:I32",
)
@define(
    "detectionpostprocessingmtk",
    None,
    3,
    "F32 Q",
    f"scores deltas:F32|Q anchors:F32|Q {_SETTINGS} -> outputs:F32*4",
)
def _detect(
    _: Operand,
    scores: Tensor,
    deltas: Tensor,
    anchors: Tensor,
    scales: Sequence[float],
    regular: bool,
    limit: int,
    classes_each: int,
    limit_each: int,
    thresholds: Sequence[float],
    background: bool,
) -> list[Array]:
    require(
        min(*scales, limit, limit_each if regular else classes_each) > 0,
        "a setting is not positive",
    )
    require(min(thresholds) >= 0, "a threshold is negative")
    require(scores.value.ndim == deltas.value.ndim == 3, "scores and deltas must have rank 3")
    size = (len(scores.value), limit if regular else limit * classes_each)
    found = [np.zeros(size, np.float32), np.zeros((*size, 4), np.float32), np.zeros(size, np.int32)]
    counts = []
    shifts = deltas.real[..., :4] / np.array(scales, np.float32)
    centres = anchors.real[:, :2] + anchors.real[:, 2:] * shifts[..., :2]
    halves = anchors.real[:, 2:] * np.exp(shifts[..., 2:]) / 2
    all_boxes = np.concatenate([centres - halves, centres + halves], -1)
    # The first class is always the background, which is never detected.
    for batch, (table, boxes) in enumerate(zip(scores.real[..., 1:], all_boxes, strict=True)):
        if regular:
            pairs = [
                (box, label)
                for label, column in enumerate(table.T)
                for box in _suppress(boxes, column, thresholds, limit_each)
            ]
            pairs = sorted(pairs, key=lambda pair: -table[pair])[:limit]
        else:
            pairs = [
                (box, int(label))
                for box in _suppress(boxes, table.max(1), thresholds, limit)
                for label in np.argsort(-table[box], kind="stable")[:classes_each]
            ]
        for row, (box, label) in enumerate(pairs):
            values = (table[box, label], boxes[box], label + background)
            for output, value in zip(found, values, strict=True):
                output[batch, row] = value
        counts.append(len(pairs))
    return [*found, np.array(counts)]
