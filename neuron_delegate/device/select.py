"""Turns --device and --soc into open devices."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from neuron_delegate.device.base import Device, Listed
from neuron_delegate.device.local import open_local
from neuron_delegate.device.socs import Soc, find_soc, identify
from neuron_delegate.errors import DeviceError, InputError
from neuron_delegate.text import fold
from neuron_delegate.toolchain.build import Build, ensure_built

log = logging.getLogger(__name__)

DEFAULT_SOC = "d1300"


@contextmanager
def open_devices(
    names: Sequence[str], soc: str | None, host_build: Callable[[], Build] = ensure_built
) -> Iterator[list[Device]]:
    """The named devices, or else the attached phones that match `soc`. None is reserved yet.

    Virtual phones take their libraries from `host_build`.
    """
    wanted = find_soc(soc) if soc else None
    with ExitStack() as stack:
        devices: list[Device] = []
        copies = Counter[str]()
        for name in map(str.strip, names or os.environ.get("ANDROID_SERIAL", "").split()):
            kind, _, profile = name.partition(":")
            if fold(name) == "local":
                devices.append(stack.enter_context(open_local("local")))
            elif fold(kind) == "virtual":
                profile = profile or (wanted.key if wanted else DEFAULT_SOC)
                devices.append(_open_virtual(profile, copies, host_build, stack))
            else:
                from neuron_delegate.device.adb import open_phone

                devices.append(open_phone(name))
        devices = devices or _attached(wanted)
        _refuse_repeats(devices)
        if wanted:
            for device in devices:
                _confirm(device, wanted)
        yield devices


def list_devices(names: Sequence[str]) -> list[Listed]:
    """The named devices, or else every phone that adb knows of, for reading what they are."""
    if names:
        with open_devices(names, None) as devices:
            return [Listed(device.name, "ready", device=device) for device in devices]
    from neuron_delegate.device.adb import attached_phones

    return attached_phones()


def _open_virtual(
    profile_name: str, copies: Counter[str], host_build: Callable[[], Build], stack: ExitStack
) -> Device:
    from neuron_delegate.virtual.phone import VirtualPhone
    from neuron_delegate.virtual.profile import load_profile

    try:
        profile_name = find_soc(profile_name).key
    except InputError:
        log.debug("the profile %s is not named after a SoC", profile_name)
    profile = load_profile(profile_name)
    serial = profile.serial or f"virtual-{profile.name}"
    copies[serial] += 1
    suffix = f"#{copies[serial]}" if copies[serial] > 1 else ""
    libraries = host_build().virtual_libraries
    phone = stack.enter_context(VirtualPhone(replace(profile, serial=serial + suffix), libraries))
    return stack.enter_context(open_local(f"virtual:{profile_name}{suffix}", phone.env))


def _attached(wanted: Soc | None) -> list[Device]:
    phones = list_devices([])
    ready = {each.device.info.serial: each.device for each in phones if each.device}
    matching = list(ready.values())
    if wanted:
        family = [each for each in matching if identify(each.properties).in_family_of(wanted)]
        matching = [each for each in family if wanted in identify(each.properties).socs] or family
    passed_over = [
        f"{each.name}: {identify(each.device.properties)}" if each.device else each.problem
        for each in phones
        if each.device not in matching
    ]
    if not matching:
        what = f"{wanted.name} phone" if wanted else "phone"
        advice = "Attach one, or use --device virtual to try a simulated phone."
        raise DeviceError("\n".join([f"no {what} is ready", *passed_over, advice]))
    for each in passed_over:
        log.info("not using %s", each)
    return matching


def _refuse_repeats(devices: Sequence[Device]) -> None:
    """One phone under two names would wait for its own lock."""
    seen: dict[tuple[bool, str], Device] = {}
    for device in devices:
        first = seen.setdefault((device.name == "local", device.info.serial), device)
        if first is not device:
            raise InputError(f"{first.name} and {device.name} are the same device; name it once")


def _confirm(device: Device, wanted: Soc) -> None:
    chip = identify(device.properties)
    if not chip.in_family_of(wanted):
        raise InputError(
            f"{device.name} is not a {wanted.name}: its chip is {chip}. "
            "Leave out --soc to use it anyway."
        )
    if wanted in chip.socs:
        log.info("%s: %s", device.name, chip)
    else:
        message = "%s is not a %s but has the same platform and APU: %s"
        log.warning(message, device.name, wanted.name, chip)
