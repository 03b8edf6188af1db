"""tuned.yaml: the configuration that a study recommends, and what it was tuned for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import yaml

from neuron_delegate import yaml_file
from neuron_delegate.backends import registry
from neuron_delegate.device.base import DeviceInfo
from neuron_delegate.measure.record import Config, ModelInfo

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class TunedFor:
    model: str
    model_sha256: str
    soc: str
    firmware: str
    virtual: bool
    objective: str
    study: str = ""  # The digest of the study's identity.


@dataclass(frozen=True, kw_only=True)
class Tuned:
    format: int = FORMAT
    backend: str
    options: Mapping[str, str] = field(default_factory=dict)
    tuned_for: TunedFor | None = None  # A file written by hand need not say.
    summary: tuple[str, ...] = ()  # What the study found, for whoever reads the file.
    nnstreamer: Mapping[str, str] = field(default_factory=dict)  # Properties of a tensor_filter.

    @property
    def config(self) -> Config:
        return Config(self.backend, self.options)

    def mismatches(self, model: ModelInfo, device: DeviceInfo, virtual: bool) -> list[str]:
        """Reasons why the study's result may not hold for this model on this device."""
        if (was := self.tuned_for) is None:
            return []
        reasons = []
        if was.model_sha256 != model.sha256:
            reasons.append(f"tuned for another model ({was.model})")
        if was.virtual != virtual:
            reasons.append(f"tuned on a {'virtual phone' if was.virtual else 'real device'}")
        elif was.soc != device.soc:
            reasons.append(f"tuned for another chip ({was.soc or 'unknown'})")
        elif was.firmware != device.firmware:
            reasons.append(f"tuned for other firmware ({was.firmware})")
        return reasons

    def as_yaml(self) -> str:
        return yaml.safe_dump(
            msgspec.to_builtins(self), sort_keys=False, allow_unicode=True, width=1000
        )


def load_tuned(path: Path) -> Tuned:
    tuned = yaml_file.load(path, Tuned)
    with yaml_file.checking(path):
        registry.get(tuned.backend).checked(tuned.options)
    return tuned
