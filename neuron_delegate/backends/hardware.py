"""A device with a build on it: runs the runner there, and learns what the device offers."""

import re
import shlex
import signal
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec

from neuron_delegate.device.base import Completed, Device, Watch
from neuron_delegate.errors import DeviceError, InputError
from neuron_delegate.toolchain.build import Build

T = TypeVar("T")
Request = Iterable[tuple[str, object]]

_RESULT_MARK = "neuron_runner result "  # Vendor libraries print to standard output too.
_PROBE_TIMEOUT_S = 30
_LOG_LINES = 3
_DIVIDER = "==neuron_runner=="
_SOURCE_FOLDER = re.compile(
    r"(?<!\S)/\S+/(?=\w+\.(?:cc|h):\d)"
)  # On the machine that built TFLite.
# What TFLite and its GPU delegate add after the cause of any failure.
_SAYS_NOTHING = re.compile(
    r"^(INFO|VERBOSE):|Restored original execution plan|Prepare: delegate is not initialized"
)


@dataclass(frozen=True)
class Attempt:
    library: str = ""
    error: str = ""


@dataclass(frozen=True)
class RuntimeProbe:
    library: str = ""  # Empty if none loaded.
    tried: tuple[Attempt, ...] = ()
    version: str = ""
    accelerators: tuple[str, ...] = ()
    error: str = ""  # Why it is unusable; empty if it is usable.


@dataclass(frozen=True)
class Probe:
    neuron: RuntimeProbe
    nnapi: RuntimeProbe
    locks: Attempt = field(default_factory=Attempt)
    hardware_buffers: bool = False


def parse_result(stdout: str, kind: type[T]) -> T | None:
    """The runner's result, or None if it did not print a whole one."""
    try:
        return msgspec.json.decode(stdout.rpartition(_RESULT_MARK)[2].partition("\n")[0], type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def last_words(done: Completed) -> str:
    """The end of a program's log, where the cause of a failure usually is."""
    lines = (_SOURCE_FOLDER.sub("", line).strip() for line in done.stderr.splitlines())
    telling = dict.fromkeys(line for line in lines if line and not _SAYS_NOTHING.search(line))
    return "; ".join(list(telling)[-_LOG_LINES:])


def how_it_ended(done: Completed) -> str:
    if done.timed_out:
        ending = "the runner passed its deadline and was killed"
    elif done.status - 128 in set(signal.Signals):
        ending = f"the runner died of {signal.Signals(done.status - 128).name}"
    else:
        ending = f"the runner ended with status {done.status} and no result"
    return f"{ending}: {last_words(done)}".removesuffix(": ")


class Hardware:
    def __init__(self, device: Device, build: Build) -> None:
        if build.target != device.info.target:
            raise InputError(
                f"{device.name} needs a build for {device.info.target}; "
                f"{build.folder} is for {build.target}"
            )
        self.device = device
        self.build = build
        self._placed: set[str] = set()

    def place(self, files: Mapping[str, Path]) -> list[str]:
        """Pushes files whose names follow from their content. Returns their paths on the device."""
        if missing := {name: path for name, path in files.items() if name not in self._placed}:
            self.device.push(missing)
            self._placed.update(missing)
        return [str(self.device.workdir / name) for name in files]

    def remove(self, folder: str) -> None:
        """Removes what was placed in a folder."""
        self._placed = {name for name in self._placed if not name.startswith(f"{folder}/")}
        self.device.remove(folder)

    def built(self, file: Path) -> str:
        """The path on the device of one of the build's files."""
        usual = (file, self.build.runner, self.build.delegate, self.build.tflite_library)
        return self.place({f"builds/{self.build.id}/{each.name}": each for each in usual})[0]

    def run(
        self,
        request: Request,
        timeout_s: float,
        env: Mapping[str, str] | None = None,
        watch: Watch | None = None,
    ) -> Completed:
        return self._run(self._argv(request), timeout_s, env, watch)

    def run_together(
        self, requests: Sequence[Request], timeout_s: float, env: Mapping[str, str]
    ) -> list[str]:
        """Starts a runner for each request, and gives what each printed.

        If any passes the deadline, none has printed anything.
        """
        starts, prints = [], []
        for number, request in enumerate(requests):
            file = f".partial.{number}"  # A phone's lock clears these, should we be cut off.
            starts.append(f"{shlex.join(self._argv(request))} > {file} &")
            prints.append(f"cat {file}; rm {file}; echo {_DIVIDER}")
        done = self._run(["sh", "-c", "\n".join([*starts, "wait", *prints])], timeout_s, env)
        return [*done.stdout.split(_DIVIDER), *[""] * len(requests)][: len(requests)]

    def _run(
        self,
        argv: Sequence[str],
        timeout_s: float,
        env: Mapping[str, str] | None,
        watch: Watch | None = None,
    ) -> Completed:
        # Options from the environment would change a result without showing in its record.
        clean = {"MTKNN_ADAPTER_COMPILER_OPTIONS": ""}
        return self.device.run(argv, timeout_s=timeout_s, env={**clean, **(env or {})}, watch=watch)

    def _argv(self, request: Request) -> list[str]:
        return [self.built(self.build.runner), *(f"{key}={value}" for key, value in request)]

    @cached_property
    def probe(self) -> Probe:
        """What the delegate finds on the device."""
        done = self.run([("probe", self.built(self.build.delegate))], _PROBE_TIMEOUT_S)
        if probe := parse_result(done.stdout, Probe):
            return probe
        if error := self.load_error(self.built(self.build.delegate)):
            raise DeviceError(f"{self.device.name} cannot load the delegate: {error}")
        broken = RuntimeProbe(error=f"probing failed: {how_it_ended(done)}")
        return Probe(broken, broken)

    def load_error(self, library: str) -> str:
        """Why the device's loader refuses a library; empty if it loads."""
        done = self.run([("load", library)], _PROBE_TIMEOUT_S)
        attempt = parse_result(done.stdout, Attempt)
        return attempt.error if attempt else how_it_ended(done)
