"""The interface of a backend: one way of running a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from neuron_delegate.backends.hardware import Hardware
from neuron_delegate.backends.options import Option, checked
from neuron_delegate.device.socs import ChipId
from neuron_delegate.paths import TUNING


@dataclass(frozen=True)
class Match:
    """Whether a backend can run on some hardware."""

    available: bool
    reason: str = ""
    accelerators: tuple[str, ...] = ()


@dataclass(frozen=True)
class Verdict:
    """A vendor backend's word on one of its maker's chips. With no reason, it is supported."""

    reason: str = ""
    refused: bool = False
    fallback: tuple[str, ...] = ()  # Where to go on instead.


@dataclass(frozen=True)
class Engine:
    """What the runner is told to load. Paths are those on the device."""

    type: Literal["cpu", "xnnpack", "gpu", "external", "nnfw"]
    library: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    litert: str = ""  # LiteRT's library, if its CompiledModel is to run our delegate...
    accelerator: str = ""  # ...and the library that hands it over.


class Backend(ABC):
    """Subclass this, and name the class in the entry point group `neuron_delegate.backends`."""

    name: str
    summary: str
    options: Sequence[Option] = ()
    fallback: tuple[str, ...] = ()  # What stands in by default where it is not available.
    in_all: bool = True  # Otherwise `--backend all` takes it only if an option names it.

    @abstractmethod
    def match(self, hardware: Hardware, options: Mapping[str, str] | None = None) -> Match: ...

    @abstractmethod
    def engine(self, hardware: Hardware, options: Mapping[str, str]) -> Engine:
        """`options` are checked, and hold only what was set."""

    def claim(self, chip: ChipId) -> Verdict | None:
        """None unless this is the backend of the chip's maker."""
        return None

    def falling_back_to(self, order: Sequence[str] | None) -> Mapping[str, str]:
        """The options that hold a fallback inside the engine to the user's order."""
        return {}

    @property
    def space(self) -> Path | None:
        """The YAML file of its search space, if it has one."""
        path = TUNING / "spaces" / f"{self.name}.yaml"
        return path if path.is_file() else None

    def checked(self, options: Mapping[str, str]) -> dict[str, str]:
        return checked(self.options, options)

    def with_defaults(self, options: Mapping[str, str]) -> dict[str, str]:
        return {**{option.name: option.default for option in self.options}, **options}

    def passed(self, options: Mapping[str, str]) -> Mapping[str, str]:
        """The options as an external delegate is given them."""
        return options

    def half_precision(self, options: Mapping[str, str]) -> bool:
        """Whether these options let float32 be computed in 16 bits, which widens the gate."""
        return False

    def caching(self, folder: str) -> Mapping[str, str]:
        """The options that keep compilations in `folder`, if it can."""
        return {}

    def compilation(self, options: Mapping[str, str]) -> tuple[str, ...]:
        """Equal for options that can share a compilation."""
        full = self.with_defaults(options)
        return self.name, *(full[each.name] for each in self.options if each.compile_time)

    def ran_as(self, reported: str) -> str:
        """The backend that really ran, given the runtime that our delegate says it used."""
        return self.name
