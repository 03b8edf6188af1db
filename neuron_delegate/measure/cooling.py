"""Waits for a hot device, and stops before its battery comes to harm."""

import logging
import time

from neuron_delegate.device.base import Device, Sensors
from neuron_delegate.errors import DeviceError

_log = logging.getLogger(__name__)

HOT_BATTERY_C = 46
EMPTY_BATTERY_PERCENT = 10
# A device counts as cool within RISE_C of its coolest reading, and never above these.
CEILING_C = {"cpu": 60, "gpu": 60, "npu": 60, "skin": 40}
RISE_C = 8
_FRESH_S = 1
_POLL_S = 0.5
_STALL_S = 10  # A device that has not lost half a degree in this time is as cool as it gets.


class BatteryError(DeviceError):
    """Going on would harm the battery, or run it flat."""


class Thermostat:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._latest, self._read_at = Sensors(), -float("inf")
        self._limits_c: dict[str, float] = {}
        self._rest_s = 0.0

    def read(self, busy_s: float = 0) -> Sensors:
        """Takes a reading. `busy_s` is how long the device has just been working."""
        self._latest, self._read_at = self._device.sensors(), time.monotonic()
        self._rest_s = busy_s / 2
        for sensor, now_c in self._latest.temperatures_c.items():
            limit_c = self._limits_c.get(sensor, CEILING_C.get(sensor, now_c + RISE_C))
            self._limits_c[sensor] = min(limit_c, now_c + RISE_C)
        return self._latest

    def cool(self, limit_s: float) -> Sensors:
        """Returns the reading once the device is cool, has stopped cooling or time is up."""
        start = time.monotonic()
        if not self._latest.temperatures_c:  # Unknown is not cool, so it rests after its work.
            time.sleep(max(0, min(limit_s, self._read_at + self._rest_s - start)))
        if time.monotonic() - self._read_at > _FRESH_S:
            self.read()
        least_c, progress_at = self._excess_c(), start
        self._check_battery()
        while self._latest.throttled or self._excess_c() > 0:
            now = time.monotonic()
            if self._excess_c() < least_c - 0.5:
                least_c, progress_at = self._excess_c(), now
            if now - start >= limit_s:
                break
            if now - progress_at > _STALL_S and not self._latest.throttled:
                # A warm room: waiting for this again would only cost every later run its time.
                self._limits_c = {k: c + RISE_C / 2 for k, c in self._latest.temperatures_c.items()}
                break
            _log.debug("%s is cooling: %s", self._device.name, self._latest.temperatures_c)
            time.sleep(min(_POLL_S, limit_s))
            self.read()
            self._check_battery()
        return self._latest

    def _excess_c(self) -> float:
        readings = self._latest.temperatures_c.items()
        return max((now_c - self._limits_c[sensor] for sensor, now_c in readings), default=0)

    def _check_battery(self) -> None:
        name, now = self._device.name, self._latest
        if now.battery_c is not None and now.battery_c >= HOT_BATTERY_C:
            raise BatteryError(f"the battery of {name} is at {now.battery_c:g} °C; let it cool")
        if now.battery_percent is not None and now.battery_percent < EMPTY_BATTERY_PERCENT:
            raise BatteryError(f"the battery of {name} is at {now.battery_percent:g}%; charge it")
