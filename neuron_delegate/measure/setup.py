"""From the names of devices to rigs that are ready to measure."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from neuron_delegate.backends.hardware import Hardware
from neuron_delegate.device.base import Device
from neuron_delegate.device.select import open_devices
from neuron_delegate.errors import InputError
from neuron_delegate.measure.rig import Rig
from neuron_delegate.measure.workload import Workload
from neuron_delegate.toolchain.build import Build, ensure_built
from neuron_delegate.toolchain.pins import DEFAULT_TENSORFLOW


@dataclass(frozen=True)
class Setup:
    """Which devices to measure on, and with which build."""

    devices: Sequence[str] = ()  # As --device takes them; empty for the attached phones.
    soc: str | None = None
    tf: str = DEFAULT_TENSORFLOW
    build: Path | None = None  # A folder that `build` wrote, in place of building.

    def build_for(self, device: Device) -> Build:
        if self.build is None:
            return ensure_built(self.tf, device.info.target)
        by_target = self.build / device.info.target
        return Build.load(by_target if by_target.is_dir() else self.build)

    @contextmanager
    def rigs(self, workload: Workload) -> Iterator[list[Rig]]:
        """A rig on each device. None is reserved until every build and check is done."""
        with open_devices(self.devices, self.soc) as devices, ExitStack() as stack:
            rigs = [Rig(device, self.build_for(device), workload) for device in devices]
            # Every user takes locks in the same order, so that two never wait for each other.
            for rig in sorted(rigs, key=lambda rig: rig.device.info.serial):
                stack.enter_context(rig.device.reserve())
                stack.enter_context(rig)
            yield rigs

    @contextmanager
    def rig(self, workload: Workload) -> Iterator[Rig]:
        with self._only_device() as device:
            rig = Rig(device, self.build_for(device), workload)
            with device.reserve(), rig:
                yield rig

    @contextmanager
    def hardware(self) -> Iterator[Hardware]:
        with self._only_device() as device:
            hardware = Hardware(device, self.build_for(device))
            with device.reserve():
                yield hardware

    @contextmanager
    def _only_device(self) -> Iterator[Device]:
        with open_devices(self.devices, self.soc) as devices:
            if len(devices) > 1:
                names = ", ".join(device.name for device in devices)
                raise InputError(f"this takes one device; choose among {names} with --device")
            yield devices[0]
