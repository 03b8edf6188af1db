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

    def clears(self, alarm: "Verdict") -> bool:
        """Whether code with this verdict is known to be free of that alarm."""
        ran_right = self in (Verdict.SLOWER, Verdict.INCONCLUSIVE)
        return self.passed or (ran_right and alarm is not Verdict.SLOWER)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=lambda verdict: verdict.urgency)


def exit_status(verdicts: Iterable[Verdict]) -> int:
    """A regression outranks a lab fault, so that a loose cable never hides one."""
    verdict = worst(verdicts)
    if verdict.alarm:
        return Error.exit_status
    return DeviceError.exit_status if verdict is Verdict.LAB_FAULT else 0
