import pytest

from neuron_delegate.device.base import Sensors
from neuron_delegate.measure import cooling


class Phone:
    """A device whose readings are a function of a clock that only sleeping moves."""

    name = "phone"

    def __init__(self):
        self.now_s = 0.0
        self.reading = lambda now_s: Sensors({"npu": 30}, throttled=False)

    def sensors(self):
        return self.reading(self.now_s)

    def monotonic(self):
        return self.now_s

    def sleep(self, seconds):
        self.now_s += seconds


@pytest.fixture
def phone(monkeypatch):
    monkeypatch.setattr(cooling, "time", phone := Phone())
    return phone


def wait_after(phone, reading, limit_s=60):
    thermostat = cooling.Thermostat(phone)
    thermostat.cool(limit_s)
    phone.reading = reading
    thermostat.read(busy_s=4)
    thermostat.cool(limit_s)
    return thermostat


@pytest.mark.parametrize(
    ("reading", "seconds"),
    [
        (lambda s: Sensors({"npu": 33}, False), 0),
        (lambda s: Sensors({"npu": 58 - s}, False), 20),
        (lambda s: Sensors({"npu": 30}, throttled=s < 25), 25),
        (lambda s: Sensors({"npu": 30}, throttled=True), 60),
        (lambda s: Sensors(), 2),
    ],
    ids=["cool", "hot", "throttled", "throttled for good", "unknown"],
)
def test_it_waits_as_long_as_it_must(phone, reading, seconds):
    wait_after(phone, reading)
    assert phone.now_s == pytest.approx(seconds, abs=0.5)


def test_a_warm_room_is_waited_for_only_once(phone):
    thermostat = wait_after(phone, lambda s: Sensors({"npu": 45}, False))
    waited_s = phone.now_s
    thermostat.cool(60)
    assert 0 < waited_s == phone.now_s < 15
