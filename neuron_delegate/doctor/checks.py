"""The checks of this machine and of a phone, and what they add up to."""

import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from neuron_delegate.backends import registry
from neuron_delegate.backends.hardware import Attempt, Probe, RuntimeProbe
from neuron_delegate.device.base import Device, Sensors
from neuron_delegate.device.socs import MEDIATEK, identify
from neuron_delegate.errors import InputError
from neuron_delegate.measure.record import Config, Plan
from neuron_delegate.measure.rig import Rig
from neuron_delegate.paths import cache_dir
from neuron_delegate.toolchain import targets

QUICK = Plan(runs=0, cool_down_s=0, timeout_s=60)
_ROOM_BYTES = 2 << 30  # For Bazel, the pinned packages and a few builds.


@dataclass(frozen=True)
class Check:
    name: str
    state: Literal["ok", "warning", "failed"]  # A warning stops nothing.
    detail: str


class Diagnosis(StrEnum):
    READY = "ready"
    NOT_MEDIATEK = "not MediaTek"
    NO_NEURON = "MediaTek without Neuron"
    UNUSABLE = "Neuron present but unusable"
    UNCHECKED = "not checked"


def _optional(name: str, good: object, detail: str) -> Check:
    return Check(name, "ok" if good else "warning", detail)


def check_host() -> Iterator[Check]:
    """A target that cannot be built fails only the device that needs it."""
    existing = next(folder for folder in (cache_dir(), *cache_dir().parents) if folder.exists())
    free = shutil.disk_usage(existing).free
    yield _optional("cache", free > _ROOM_BYTES, f"{cache_dir()}, {free / 1e9:.1f} GB free")
    for name in targets.TARGETS:
        try:
            target = targets.find(name)
        except InputError as error:
            yield Check(name, "warning", str(error))
        else:
            yield Check(name, "ok", f"NDK {target.ndk}" if target.ndk else target.compiler)


def check_device(device: Device) -> Iterator[Check]:
    """What can be told without a build."""
    chip = identify(device.properties)
    yield _optional("chip", chip.maker == MEDIATEK, str(chip))
    yield Check("firmware", "ok", device.info.firmware)
    yield from _check_sensors(device.sensors())


def _check_sensors(now: Sensors) -> Iterator[Check]:
    readings = ", ".join(f"{name} {value:.1f} °C" for name, value in now.temperatures_c.items())
    yield _optional("temperature", readings, readings or "unknown, so a hot run can go unnoticed")
    throttling = {None: "unknown", False: "none", True: "throttled now; let it cool"}
    yield _optional("throttling", now.throttled is False, throttling[now.throttled])
    battery = [
        *([] if now.battery_percent is None else [f"{now.battery_percent:g}%"]),
        *([] if now.battery_c is None else [f"{now.battery_c:g} °C"]),
        *(["charging"] if now.charging else []),
    ]
    yield _optional("battery", battery, ", ".join(battery) or "none, or unknown")


def _is_absent(attempt: Attempt) -> bool:
    """Whether bionic or glibc says that it has no such file, and not that a file cannot load."""
    name = re.escape(attempt.library)
    pattern = rf'library "{name}" not found$|{name}: cannot open shared object file: No such file'
    return bool(re.search(pattern, attempt.error.strip()))


def _is_present(runtime: RuntimeProbe) -> bool:
    return bool(runtime.library) or not runtime.tried or not all(map(_is_absent, runtime.tried))


def _offer(runtime: RuntimeProbe) -> str:
    return runtime.error or f"version {runtime.version}: {', '.join(runtime.accelerators)}"


def check_runtimes(probe: Probe) -> Iterator[Check]:
    neuron = probe.neuron
    for attempt in neuron.tried:
        if attempt.error:
            fine = neuron.library and _is_absent(attempt)
            reason = attempt.error.removeprefix(f"{attempt.library}: ")
            yield _optional("adapter", fine, f"{attempt.library}: {reason}")
    if neuron.library:
        yield Check("adapter", "ok", f"{neuron.library}: loaded")
    if neuron.error and _is_present(neuron):
        yield Check("neuron", "failed", neuron.error)
    else:
        yield _optional("neuron", neuron.library, _offer(neuron) if neuron.library else "absent")
    yield _optional("nnapi", not probe.nnapi.error, _offer(probe.nnapi))
    yield _optional(
        "performance locks", not probe.locks.error, probe.locks.error or probe.locks.library
    )
    buffers = "available" if probe.hardware_buffers else "not available, so use_ahwb does nothing"
    yield _optional("hardware buffers", probe.hardware_buffers, buffers)


def usable_runtimes(probe: Probe) -> list[str]:
    return [name for name in ("neuron", "nnapi") if not getattr(probe, name).error]


def alone(backend: str, options: Mapping[str, str]) -> Config:
    """A configuration in which Neuron does not hand a failure on to NNAPI."""
    return Config(backend, {**registry.get(backend).falling_back_to(["cpu"]), **options})


def check_runs(rig: Rig, options: Mapping[str, str]) -> Iterator[Check]:
    """Compiles and runs the rig's model on each runtime, in a process that is free to crash."""
    for backend in usable_runtimes(rig.hardware.probe) or ["cpu"]:
        result = rig.measure(alone(backend, {} if backend == "cpu" else options), QUICK)
        if not result.counts:
            reason = result.error or "; ".join(result.fallback)
            yield Check(f"{backend} run", "failed", reason)
        else:
            left = backend != "cpu" and result.nodes_on_cpu
            detail = f", but {left} of {result.nodes_total} nodes stay there" if left else ""
            yield _optional(f"{backend} run", not left, f"agrees with the CPU{detail}")


def diagnose(device: Device, probe: Probe | None, checks: list[Check]) -> Diagnosis:
    states = {check.name: check.state for check in checks}
    if states.get("neuron run") in ("ok", "warning"):
        return Diagnosis.READY
    if identify(device.properties).maker != MEDIATEK and not (probe and probe.neuron.library):
        return Diagnosis.NOT_MEDIATEK
    if "failed" in (states.get("neuron"), states.get("neuron run")):
        return Diagnosis.UNUSABLE
    return Diagnosis.NO_NEURON if probe and probe.neuron.error else Diagnosis.UNCHECKED
