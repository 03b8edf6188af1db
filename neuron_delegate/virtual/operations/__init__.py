"""What each operation accepts and computes. Importing a family defines its operations."""

from neuron_delegate.virtual.operations import (
    convolution,
    detection,
    elementwise,
    movement,
    recurrent,
    reduction,
)

__all__ = ["convolution", "detection", "elementwise", "movement", "recurrent", "reduction"]
