"""A folder of built files, and the manifest.json that says what they are."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import msgspec

from neuron_delegate.errors import InputError
from neuron_delegate.paths import write_atomically
from neuron_delegate.toolchain.cache import sha256
from neuron_delegate.toolchain.targets import ANDROID

FORMAT = 1
MANIFEST = "manifest.json"


@dataclass(frozen=True, kw_only=True)
class Build:
    format: int = FORMAT
    id: str  # Follows the sources' content, the pin, the target and the compiler.
    target: str
    tensorflow: str  # The pin.
    tflite_version: str  # Of the runtime beside the runner.
    revision: str
    compiler: str
    ndk: str | None
    packages: dict[str, str]  # The sha256 of each download that went into it.
    files: dict[str, str]  # The sha256 of each file, by its path in the folder.
    folder: Path

    @property
    def runner(self) -> Path:
        return self.folder / "neuron_runner"

    @property
    def delegate(self) -> Path:
        return self.folder / "libneuron_delegate.so"

    @property
    def tflite_library(self) -> Path:
        return self.folder / f"libtensorflowlite_{'jni' if self.target == ANDROID else 'c'}.so"

    @property
    def gpu_delegate(self) -> Path | None:
        return self.folder / "libtensorflowlite_gpu_jni.so" if self.target == ANDROID else None

    @property
    def virtual_libraries(self) -> Path:
        return self.folder / "virtual"

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Refuses a folder unless all its files are from the one build that its manifest names."""
        path = folder / MANIFEST
        if not path.is_file():
            raise InputError(f"{folder} has no {MANIFEST}; name a folder such as out/{ANDROID}")
        try:
            fields = msgspec.json.decode(path.read_bytes(), type=dict[str, object])
            if fields.get("format") != FORMAT:
                raise InputError(
                    f"{path} has format {fields.get('format')}, but this version reads {FORMAT}"
                )
            located = {**fields, "folder": folder.resolve()}
            build = msgspec.convert(located, cls)
        except msgspec.DecodeError as error:
            raise InputError(f"{path} is damaged: {error}") from None
        for name, checksum in build.files.items():
            if not (folder / name).is_file():
                raise InputError(f"{folder / name} is missing; build again")
            if sha256(folder / name) != checksum:
                raise InputError(
                    f"{folder / name} is not from build {build.id}, as the rest are; build again"
                )
        return build

    def save(self) -> None:
        fields = {name: value for name, value in vars(self).items() if name != "folder"}
        write_atomically(
            self.folder / MANIFEST, msgspec.json.format(msgspec.json.encode(fields)) + b"\n"
        )

    def copy_to(self, folder: Path) -> Self:
        """Leaves alone whatever else the folder holds, and files that are already right."""
        for name, checksum in self.files.items():
            source, copy = self.folder / name, folder / name
            if not copy.is_file() or sha256(copy) != checksum:
                write_atomically(copy, source.read_bytes())
            copy.chmod(source.stat().st_mode)
        copied = replace(self, folder=folder.resolve())
        copied.save()
        return copied
