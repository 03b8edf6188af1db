"""What a night can say about a cell, and what that means for the exit status."""

from collections.abc import Iterable
from enum import StrEnum

from neuron_delegate.errors import DeviceError, Error


class Verdict(StrEnum):
    """Most urgent first."""

    BUILD_FAILED = "build failed"
    WRONG_OUTPUT = "wrong output"
    CRASH = "crash"
    LOST_DELEGATION = "lost delegation"
    SLOWER = "slower"
    LAB_FAULT = "lab fault"
    FIRMWARE_CHANGE = "firmware change"
    INCONCLUSIVE = "inconclusive"
    NEW_BASELINE = "new baseline"
    FASTER = "faster"
    UNCHANGED = "unchanged"

    @property
    def urgency(self) -> int:
        return -list(Verdict).index(self)

    @property
    def alarm(self) -> bool:
        return self.urgency > Verdict.LAB_FAULT.urgency

    @property
    def passed(self) -> bool:
        return self in (Verdict.FASTER, Verdict.UNCHANGED)


def exit_status(verdicts: Iterable[Verdict]) -> int:
    """A regression outranks a lab fault, so that a loose cable never hides one."""
    worst = max(verdicts, key=lambda verdict: verdict.urgency)
    if worst.alarm:
        return Error.exit_status
    return DeviceError.exit_status if worst is Verdict.LAB_FAULT else 0
