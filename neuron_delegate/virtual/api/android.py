"""Performance locks, the log, tracing and properties."""

import math

from neuron_delegate.virtual.api.dispatch import Address, Caller, Integers, function
from neuron_delegate.virtual.refusal import require
from neuron_delegate.virtual.state import Lock

_PROPERTY_MAX = 91


def _hold(caller: Caller, handle: int, duration_ms: int, requests: list[str]) -> int:
    phone = caller.phone
    if handle not in phone.locks:
        handle = next(phone.handles)
    expires_s = phone.now_s() + (duration_ms / 1e3 or math.inf)
    phone.locks[handle] = Lock(expires_s, frozenset(["lock", *(f"lock={r}" for r in requests)]))
    return handle


@function("acquirePerfParamsLockInternal", failure=-1)
def _acquire(caller: Caller, handle: int, duration_ms: int, resources: Integers) -> int:
    require(resources and len(resources) % 2 == 0, "the list is not pairs of id and value")
    return _hold(caller, handle, duration_ms, [f"{each:#010x}" for each in resources[::2]])


@function("acquirePerformanceLockInternal", failure=-1)
def _acquire_mode(caller: Caller, handle: int, mode: int, duration_ms: int) -> int:
    require(0 <= mode <= 3, f"{mode} is not a mode")
    return _hold(caller, handle, duration_ms, [f"mode{mode}"])


@function("releasePerformanceLockInternal")
def _release(caller: Caller, handle: int) -> int:
    require(caller.phone.locks.pop(handle, None), f"{handle} is not a lock")
    return True


@function("__android_log_write", failure=-1)
def _log(caller: Caller, priority: int, tag: str | None, text: str) -> int:
    caller.phone.log(dict(enumerate("VDIWEF", 2)).get(priority, "?"), tag or "", text)
    return 1


@function("ATrace_isEnabled")
def _tracing(caller: Caller) -> int:
    return True


@function("ATrace_beginSection")
def _begin_section(caller: Caller, name: str) -> None:
    caller.phone.live["trace section"] += 1


@function("ATrace_endSection")
def _end_section(caller: Caller) -> None:
    require(caller.phone.live["trace section"] > 0, "no section is open")
    caller.phone.live["trace section"] -= 1


@function("__system_property_get")
def _property(caller: Caller, name: str, out: Address) -> int:
    value = caller.phone.properties.get(name, "").encode()[:_PROPERTY_MAX]
    caller.link.write(out, value + b"\0")
    return len(value)
