"""What Android's services print about heat and the battery."""

from collections.abc import Callable

from neuron_delegate.virtual.timing import Chip

# Android's type number, and the share of the APU's rise above ambient that each sensor sees.
_SENSORS = {"CPU": (0, 0.8), "GPU": (1, 0.8), "BATTERY": (2, 0.15), "SKIN": (3, 0.3), "NPU": (9, 1)}
_CHARGING, _DISCHARGING = 2, 3


def _temperature_c(chip: Chip, now_s: float, sensor: str) -> float:
    ambient_c = chip.profile.thermal.ambient_c
    return ambient_c + (chip.temperature_c(now_s) - ambient_c) * _SENSORS[sensor][1]


def _thermal_service(chip: Chip, now_s: float) -> str:
    status = 3 if chip.throttled(now_s) else 0
    readings = "".join(
        f"\tTemperature{{mValue={_temperature_c(chip, now_s, name):.3f}, mType={kind}, "
        f"mName={name}, mStatus={status if name in ('NPU', 'SKIN') else 0}}}\n"
        for name, (kind, _) in _SENSORS.items()
    )
    return (
        f"IsStatusOverride: false\nThermal Status: {status}\nCached temperatures:\n{readings}"
        f"HAL Ready: true\nCurrent temperatures from HAL:\n{readings}"
        "Current cooling devices from HAL:\n"
    )


def _battery(chip: Chip, now_s: float) -> str:
    charging = chip.profile.battery.charging
    fields = {
        "AC powered": "false",
        "USB powered": str(charging).lower(),
        "Wireless powered": "false",
        "Charge counter": round(chip.battery_percent * 45_000),
        "status": _CHARGING if charging else _DISCHARGING,
        "health": 2,
        "present": "true",
        "level": round(chip.battery_percent),
        "scale": 100,
        "voltage": round(3500 + chip.battery_percent * 9),
        "temperature": round(_temperature_c(chip, now_s, "BATTERY") * 10),
        "technology": "Li-poly",
    }
    lines = "".join(f"  {name}: {value}\n" for name, value in fields.items())
    return f"Current Battery Service state:\n{lines}"


SERVICES: dict[str, Callable[[Chip, float], str]] = {
    "thermalservice": _thermal_service,
    "battery": _battery,
}
