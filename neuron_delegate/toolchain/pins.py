"""The versions and checksums in bazel/pins.toml."""

import tomllib
from dataclasses import dataclass
from functools import cache

import msgspec

from neuron_delegate.errors import InputError
from neuron_delegate.paths import ROOT

DEFAULT_TENSORFLOW = "2.8.0"


@dataclass(frozen=True)
class TensorFlowPin:
    runtime: str
    gpu: str
    api: str


@dataclass(frozen=True)
class DesktopPin:
    package: str
    tflite_version: str
    sha256: str


@dataclass(frozen=True)
class NdkPin:
    release: str
    url: str
    sha256: dict[str, str]  # By system: linux, darwin.


@dataclass(frozen=True)
class Pins:
    tensorflow: dict[str, TensorFlowPin]
    desktop: DesktopPin
    ndk: NdkPin

    def for_tensorflow(self, version: str) -> TensorFlowPin:
        if version not in self.tensorflow:
            raise InputError(f"unknown TensorFlow {version!r}; known: {', '.join(self.tensorflow)}")
        return self.tensorflow[version]


@cache
def pins() -> Pins:
    return msgspec.convert(tomllib.loads((ROOT / "bazel" / "pins.toml").read_text()), Pins)
