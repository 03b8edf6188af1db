"""What a study keeps of each trial, and what makes it this study and no other."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields

import msgspec

from neuron_delegate.measure.record import Config

FORMAT = 1


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:16]


@dataclass(frozen=True, kw_only=True)
class Identity:
    """Trials can be compared only if all of this is the same."""

    format: int = FORMAT
    model: str  # Its sha256.
    virtual: bool
    chip: str
    firmware: str
    backends: tuple[str, ...]
    space: str
    held_options: Mapping[str, Mapping[str, str]]  # By backend.
    objectives: tuple[str, ...]
    pacing: str  # The frame rate, and the length of a sustained run.
    accuracy_check: str  # The inputs and the tolerance.

    @property
    def digest(self) -> str:
        return digest(self)

    def differences(self, other: "Identity") -> list[str]:
        """The names of what differs."""
        names = (each.name for each in fields(self))
        differing = (name for name in names if getattr(self, name) != getattr(other, name))
        return [name.replace("virtual", "kind of device").replace("_", " ") for name in differing]


@dataclass(frozen=True, kw_only=True)
class Trial:
    number: int
    config: Config  # Without the options that are held fixed.
    phone: str
    values_us: tuple[float, ...] = ()  # For each objective; empty if it failed.
    relative: tuple[float, ...] = ()  # Over the reference's, as lately measured on that phone.
    stopped_early: bool = False
    failure: str = ""  # wrong, refused, crashed, hung, fell back or lost.
    reason: str = ""
    temperatures_c: Mapping[str, float] = field(default_factory=dict)
    throttled: bool = False
