"""A model with the inputs to run it on. Loading one finds the user's mistakes on the host."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from neuron_delegate.errors import InputError
from neuron_delegate.model.convert import as_tflite
from neuron_delegate.model.file import Model
from neuron_delegate.model.inputs import InputSet, load_inputs, seeded_inputs
from neuron_delegate.model.sample import sample_model


@dataclass(frozen=True, eq=False)
class Workload:
    model: Model
    inputs: Sequence[InputSet]  # All of one shape. The first is the one that is timed.
    tolerance: float | None = None  # As a share of each output's largest value.
    inputs_path: Path | None = None

    @classmethod
    def load(
        cls, model: Path | None, inputs: Path | None = None, tolerance: float | None = None
    ) -> Self:
        """With no model, uses the generated sample; with no inputs, seeded ones."""
        if tolerance is not None and not 0 <= tolerance < 1:
            raise InputError(f"the tolerance is a share, from 0 to below 1, not {tolerance}")
        loaded = Model.load(as_tflite(model) if model else sample_model())
        sets = load_inputs(inputs, loaded.inputs) if inputs else seeded_inputs(loaded.inputs)
        return cls(loaded, sets, tolerance, inputs)
