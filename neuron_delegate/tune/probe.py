"""Finds out which compile options a phone's compiler takes, before any trial is spent on one.

It compiles the small sample model: that is quick, and the answers then hold for the firmware
whatever model is being tuned.
"""

import logging
import time
from collections.abc import Mapping, Sequence

from neuron_delegate.errors import DeviceError
from neuron_delegate.measure.record import Config, Outcome
from neuron_delegate.measure.rig import Rig
from neuron_delegate.measure.workload import Workload
from neuron_delegate.tune import memory
from neuron_delegate.tune.phones import LEAST_TIMEOUT_S, Crew, OutOfTime, Phone, progress
from neuron_delegate.tune.scope import Scope
from neuron_delegate.tune.settings import Settings
from neuron_delegate.tune.space_file import COMPILE_OPTIONS

_log = logging.getLogger(__name__)
_GROUP = 4  # Options are tried a few at a time, and singly only where a group fails.
_BUDGET_SHARE = 0.2


def rejected_options(
    crew: Crew, rigs: Sequence[Rig], scope: Scope, settings: Settings, until: float
) -> dict[str, str]:
    """Those of the space that this firmware rejects, with the reason. Each is asked only once."""
    options = scope.space.compile_options()
    if not options or "neuron" not in scope.held:
        return {}
    base = scope.held["neuron"]
    runtime = base.options.get("adapter_library") or rigs[0].hardware.probe.neuron.version
    answers = {} if settings.cold else memory.compile_answers(scope.identity, runtime)
    if unknown := [each for each in options if each not in answers]:
        _log.info("asking this firmware about %d compile options", len(unknown))
        sample, now = Workload.load(None), time.monotonic()
        small = {rig.device.name: Rig(rig.device, rig.build, sample) for rig in rigs}
        timeout_s = settings.timeout_s or LEAST_TIMEOUT_S
        answers |= _probe(
            crew, small, base, unknown, timeout_s, now + _BUDGET_SHARE * (until - now)
        )
        memory.remember_compile_answers(scope.identity, runtime, answers)
    rejected = {each: answers[each] for each in options if answers.get(each)}
    if rejected:
        _log.info("this firmware rejects %s", ", ".join(rejected))
    return rejected


def _probe(
    crew: Crew,
    rigs: Mapping[str, Rig],
    base: Config,
    options: Sequence[str],
    timeout_s: float,
    until: float,
) -> dict[str, str]:
    """Why each option fails, or else nothing. An option that there was no time for is left out."""

    def attempt(phone: Phone, group: Sequence[str]) -> tuple[Sequence[str], str]:
        allowed_s = min(timeout_s, until - time.monotonic())
        if allowed_s <= 0:
            raise OutOfTime
        # Strict, or a rejection would go on to compile the model for NNAPI.
        given = {**base.options, COMPILE_OPTIONS: " ".join(group), "strict": "true"}
        result = rigs[phone.name].prepare(Config(base.backend, given), allowed_s)
        if result.outcome is Outcome.LOST:
            raise DeviceError(result.error)
        if result.outcome is Outcome.HUNG and allowed_s < timeout_s:
            raise OutOfTime
        bar.update()
        return group, "" if result.counts else "; ".join(result.fallback) or result.error

    # Neighbours are kept apart: they tend to be values of one flag, or to exclude each other.
    count = -(-len(options) // _GROUP)
    groups = [options[start::count] for start in range(count)]
    with progress("probing", "compile") as bar:
        together = crew.map(attempt, groups)
        passed = {option: "" for group, reason in together if not reason for option in group}
        if not passed and crew.map(attempt, [()]) != [((), "")]:
            return {}  # With no options it fails too, so a failure says nothing about them.
        singly = crew.map(
            attempt, [[each] for group, reason in together if reason for each in group]
        )
    return passed | {option: reason for (option,), reason in singly}
