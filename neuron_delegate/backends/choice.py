"""Chooses the backend for a device, and says why whenever it is not the one that was wanted."""

import logging
from collections.abc import Mapping, Sequence

from neuron_delegate.backends import registry
from neuron_delegate.backends.base import Verdict
from neuron_delegate.backends.config import Config
from neuron_delegate.backends.hardware import Hardware
from neuron_delegate.device.socs import identify
from neuron_delegate.errors import DeviceError, InputError

_log = logging.getLogger(__name__)
GENERIC = ("nnapi", "gpu", "xnnpack", "cpu")


def check_request(
    backend: str | None, fallback: Sequence[str] | None, options: Mapping[str, str]
) -> None:
    """Finds the mistakes that can be found before a device is opened."""
    for name in fallback or ():
        registry.get(name)
    if backend:
        registry.get(backend).checked(options)


def choose(
    hardware: Hardware,
    backend: str | None = None,
    fallback: Sequence[str] | None = None,
    options: Mapping[str, str] | None = None,
) -> Config:
    """`backend` overrides the choice. `fallback` is the order to fall back in; empty forbids it.

    `options` are for the wanted backend. One that stands in for it gets those that it shares.
    """
    name = hardware.device.name
    given = dict(options or {})
    order = None if fallback is None else [registry.get(each).name for each in fallback]
    if backend:
        wanted, verdict = registry.get(backend), Verdict()
    elif claim := registry.claim(identify(hardware.device.properties)):
        wanted, verdict = claim
    else:
        return _generic(hardware, order or GENERIC, given)
    if verdict.refused:
        raise InputError(f"{name}: {verdict.reason}. Name a --backend to try one anyway.")
    given = wanted.checked(given)
    reasons = []
    if verdict.reason:
        reasons.append(f"{wanted.name}: {verdict.reason}")
    elif (match := wanted.match(hardware, given)).available:
        return Config(wanted.name, {**wanted.falling_back_to(order), **given})
    else:
        reasons.append(f"{wanted.name}: {match.reason}")

    if order is None:
        order = [] if given.get("strict") == "true" else [*verdict.fallback, *wanted.fallback]
    for other in map(registry.get, dict.fromkeys(order)):
        if (match := other.match(hardware)).available:
            _log.warning("%s: falling back to %s: %s", name, other.name, "; ".join(reasons))
            shared = {each.name for each in other.options if each in wanted.options}
            if dropped := [key for key in given if key not in shared]:
                reasons.append(f"{other.name} does not take {', '.join(dropped)}")
            kept = {key: value for key, value in given.items() if key in shared}
            return Config(other.name, kept, tuple(reasons))
        reasons.append(f"{other.name}: {match.reason}")
    raise DeviceError(f"{name} cannot run {'; '.join(reasons)}")


def _generic(hardware: Hardware, order: Sequence[str], options: Mapping[str, str]) -> Config:
    """The first that is available. Nothing was wanted, so this is no fallback."""
    device = hardware.device
    for backend in map(registry.get, order):
        if backend.match(hardware).available:
            chip = identify(device.properties).name
            _log.info(
                "%s: no vendor backend is for this chip (%s); using %s",
                device.name,
                chip,
                backend.name,
            )
            return Config(backend.name, backend.checked(options))
    raise DeviceError(f"{device.name} can run none of {', '.join(order)}")
