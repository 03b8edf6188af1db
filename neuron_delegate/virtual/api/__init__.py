"""The functions of the vendor libraries. Importing a module defines its functions."""

from neuron_delegate.virtual.api import android, compilation, device, execution, memory, model

__all__ = ["android", "compilation", "device", "execution", "memory", "model"]
