"""From the names of devices to rigs that are ready to measure."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from neuron_delegate.backends.hardware import Hardware
from neuron_delegate.device.base import Device
from neuron_delegate.device.select import open_devices
from neuron_delegate.errors import InputError
from neuron_delegate.measure.rig import Rig
from neuron_delegate.measure.workload import Workload
from neuron_delegate.toolchain.build import Build, ensure_built
from neuron_delegate.toolchain.pins import DEFAULT_TENSORFLOW
from neuron_delegate.toolchain.targets import HOST

Opened = tuple[Device, Callable[[], Build]]


@dataclass(frozen=True)
class Setup:
    """Which devices to measure on, and with which build."""

    devices: Sequence[str] = ()  # As --device takes them; empty for the attached phones.
    soc: str | None = None
    tf: str = DEFAULT_TENSORFLOW
    build: Path | None = None  # A folder that `build` wrote, in place of building.

    def build_for(self, target: str) -> Build:
        if self.build is None:
            return ensure_built(self.tf, target)
        by_target = self.build / target
        return Build.load(by_target if by_target.is_dir() else self.build)

    @contextmanager
    def open(self) -> Iterator[list[Opened]]:
        """None is reserved yet, and nothing is built for one until its build is asked for."""
        build_for = cache(self.build_for)
        with open_devices(self.devices, self.soc, partial(build_for, HOST)) as devices:
            yield [(device, partial(build_for, device.info.target)) for device in devices]

    @contextmanager
    def rigs(self, workload: Workload) -> Iterator[list[Rig]]:
        """A rig on each device. None is reserved until every build and check is done."""
        with self.open() as devices, ExitStack() as stack:
            rigs = [Rig(device, build(), workload) for device, build in devices]
            # Every user takes locks in the same order, so that two never wait for each other.
            for rig in sorted(rigs, key=lambda rig: rig.device.info.serial):
                stack.enter_context(rig.device.reserve())
                stack.enter_context(rig)
            yield rigs

    @contextmanager
    def rig(self, workload: Workload) -> Iterator[Rig]:
        with self._only_device() as (device, build):
            rig = Rig(device, build(), workload)
            with device.reserve(), rig:
                yield rig

    @contextmanager
    def hardware(self) -> Iterator[Hardware]:
        with self._only_device() as (device, build):
            hardware = Hardware(device, build())
            with device.reserve():
                yield hardware

    @contextmanager
    def _only_device(self) -> Iterator[Opened]:
        with self.open() as devices:
            if len(devices) > 1:
                names = ", ".join(device.name for device, _ in devices)
                raise InputError(f"this takes one device; choose among {names} with --device")
            yield devices[0]
