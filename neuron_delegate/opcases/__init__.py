"""Small seeded models, one op each, that the tests and `doctor --ops` compare with the CPU."""

from neuron_delegate.opcases import layers, movement, pointwise
from neuron_delegate.opcases.case import Case

__all__ = ["Case", "cases"]


def cases() -> list[Case]:
    return [case for family in (pointwise, layers, movement) for row in family.ROWS for case in row]
