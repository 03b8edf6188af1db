"""Measures one cell for as long as its verdict is in doubt, and tells code from circumstance."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from neuron_delegate.errors import DeviceError, Error
from neuron_delegate.measure.compare import alternate
from neuron_delegate.measure.record import Measurement, Outcome
from neuron_delegate.nightly.lab import Cell
from neuron_delegate.nightly.records import METRICS, Baseline, Evidence, Metric, Result
from neuron_delegate.nightly.shift import Shift, judge
from neuron_delegate.nightly.verdict import Verdict, worst
from neuron_delegate.report.page import change

Run = Callable[[], Measurement]  # Raises Error if the build cannot be started.
Shifts = Mapping[Metric, Shift]

_FAILURES = {
    Outcome.WRONG: Verdict.WRONG_OUTPUT,
    Outcome.CRASHED: Verdict.CRASH,
    Outcome.HUNG: Verdict.CRASH,
    Outcome.REFUSED: Verdict.LOST_DELEGATION,
}


class _Failure(Exception):
    def __init__(self, verdict: Verdict, reason: str) -> None:
        self.verdict, self.reason = verdict, reason


def examine(cell: Cell, tonight: Run, baseline: Baseline | None, kept: Run) -> Result:
    """`kept` runs the baseline's build. Raises Error if the lab is at fault."""
    return _Examination(cell, tonight, baseline, kept).result()


def _good(measurement: Measurement) -> Measurement:
    if measurement.outcome is Outcome.LOST:
        raise DeviceError(measurement.error)
    if measurement.outcome is not Outcome.OK:
        raise _Failure(_FAILURES[measurement.outcome], measurement.error)
    return measurement


def _starts(run: Run) -> bool:
    try:
        return run().outcome is not Outcome.LOST
    except Error:
        return False


def _loss(measurement: Measurement, before: Evidence) -> str:
    """What is no longer delegated, if anything."""
    if measurement.backend != before.backend:
        return _fallback(measurement, before.backend)
    now, then = measurement.nodes_on_cpu, before.nodes_on_cpu
    if now is None or then is None or now <= then:
        return ""
    new = {
        each.op: each.reason for each in measurement.refusals if each.op not in before.ops_on_cpu
    }
    return "; ".join([f"nodes on the CPU went from {then} to {now}", *map(": ".join, new.items())])


def _fallback(measurement: Measurement, wanted: str) -> str:
    return "; ".join([f"ran on {measurement.backend} instead of {wanted}", *measurement.fallback])


def _verdict(shifts: Shifts) -> Verdict:
    return worst(shift.verdict for shift in shifts.values())


def _moved(shifts: Shifts) -> str:
    """Such as `latency +10.2%`; the latency alone if nothing moved."""
    moved = [metric for metric, shift in shifts.items() if shift.verdict is not Verdict.UNCHANGED]
    return ", ".join(
        f"{metric.title} {change(shifts[metric].ratio)}"
        + (" (in doubt)" if shifts[metric].verdict is Verdict.INCONCLUSIVE else "")
        for metric in moved or METRICS[:1]
    )


def _decided(shifts: Shifts) -> bool:
    """Once one figure is surely worse, doubt about another changes nothing."""
    settled = [shift.verdict for shift in shifts.values() if shift.settled]
    return len(settled) == len(shifts) or Verdict.SLOWER in settled


class _Examination:
    def __init__(self, cell: Cell, tonight: Run, baseline: Baseline | None, kept: Run) -> None:
        self._cell, self._tonight, self._baseline, self._kept = cell, tonight, baseline, kept
        self._runs: list[Measurement] = []  # Tonight's good ones.
        self._controls: list[Measurement] = []  # Those of the baseline's build.
        self._last: Measurement | None = None  # Good or not.
        inputs = cell.model.inputs.read_bytes() if cell.model.inputs else b""
        configuration = cell.configuration
        self._setup = {
            "inputs": hashlib.sha256(inputs).hexdigest(),
            "configuration": str((configuration.backend, sorted(configuration.options.items()))),
        }

    def result(self) -> Result:
        try:
            self._measure()
            return self._compare(self._baseline) if self._baseline else self._first()
        except _Failure as failure:
            return self._failed(failure)
        except DeviceError as error:
            # A library that will not load, or that reboots the phone, looks like a bad cable.
            turns = (self._kept, True), (self._tonight, False), (self._kept, True)
            if self._baseline and all(_starts(run) is expected for run, expected in turns):
                reason = f"{error}; the baseline's build runs"
                return self._result(Verdict.CRASH, reason, code=Verdict.CRASH)
            raise

    def _measure(self) -> None:
        self._last = self._tonight()
        self._runs.append(_good(self._last))

    def _measure_kept(self) -> Measurement:
        try:
            measurement = self._kept()
        except Error as error:
            raise _Failure(Verdict.LAB_FAULT, str(error)) from error
        return _good(measurement)

    def _fill(self) -> None:
        """Takes as many runs as a baseline needs, in case this night is accepted."""
        while not self._full:
            self._measure()

    def _evidence(self, runs: Sequence[Measurement]) -> Evidence:
        first = runs[0]
        figures: dict[str, list[float | None]] = {
            "latency_us": [run.latency_us.median if run.latency_us else None for run in runs],
            "startup_us": [run.startup_us for run in runs],
            "peak_memory_kb": [run.peak_memory_kb for run in runs],
        }
        return Evidence(
            build=first.build.id,
            serial=first.device.serial,
            firmware=first.device.firmware,
            setup={"model file": first.model.sha256, **self._setup},
            backend=first.backend,
            nodes_on_cpu=first.nodes_on_cpu,
            ops_on_cpu=tuple(sorted({refusal.op for refusal in first.refusals})),
            figures={key: tuple(filter(None, each)) for key, each in figures.items() if all(each)},
        )

    def _shifts(self, before: Evidence, runs: Sequence[Measurement]) -> Shifts:
        now, shifts = self._evidence(runs), {}
        for metric in METRICS:
            if (level := before.median(metric)) and metric.figure in now.figures:
                share = max(getattr(self._cell.thresholds, metric.key) / 100, metric.least / level)
                sides = before.figures[metric.figure], now.figures[metric.figure]
                shifts[metric] = judge(*sides, share)
        return shifts

    @property
    def _hot(self) -> bool:
        return any(run.throttled for run in self._runs + self._controls)

    def _result(
        self, verdict: Verdict, reason: str, shifts: Shifts | None = None, **more: Any
    ) -> Result:
        runs = self._runs or ([self._last] if self._last else [])
        return Result(
            cell=self._cell,
            verdict=verdict,
            reason=reason,
            evidence=self._evidence(runs) if runs else None,
            ratios={metric.key: shift.ratio for metric, shift in (shifts or {}).items()},
            baseline=self._baseline.id if self._baseline else None,
            **more,
        )

    def _first(self) -> Result:
        self._fill()
        wanted = self._cell.configuration.backend or self._runs[0].requested_backend
        if astray := next((run for run in self._runs if run.backend != wanted), None):
            reason = _fallback(astray, wanted)
            return self._result(Verdict.LOST_DELEGATION, reason, acceptable=not self._hot)
        if self._hot:
            return self._result(Verdict.INCONCLUSIVE, "the phone was too hot for a first baseline")
        reason = "; ".join([f"first measured, on {wanted}", *self._runs[0].fallback])
        return self._result(Verdict.NEW_BASELINE, reason, code=Verdict.UNCHANGED)

    def _compare(self, baseline: Baseline) -> Result:
        """A first look against the baseline's stored runs, which settles most cells."""
        before, now = baseline.reference, self._evidence(self._runs)
        edited = [name for name, value in now.setup.items() if before.setup.get(name) != value]
        updated = now.firmware != before.firmware
        while not (_decided(self._shifts(before, self._runs)) or self._full):
            self._measure()
        stored = self._shifts(before, self._runs)
        placements = {(each.backend, each.nodes_on_cpu) for each in self._runs}
        moved = placements != {(before.backend, before.nodes_on_cpu)}
        trusted = baseline.recheck and not (edited or updated or moved)
        if trusted and _verdict(stored) is Verdict.UNCHANGED:
            return self._result(Verdict.UNCHANGED, "", stored, code=Verdict.UNCHANGED)
        self._fill()
        if not edited:
            self._check_delegation(before)
        return self._second_look(before, edited, updated)

    @property
    def _full(self) -> bool:
        return len(self._runs) >= self._cell.effort.runs

    def _check_delegation(self, before: Evidence) -> None:
        for run in self._runs:
            if loss := _loss(run, before):
                raise _Failure(Verdict.LOST_DELEGATION, loss)

    def _second_look(self, before: Evidence, edited: Sequence[str], updated: bool) -> Result:
        """Whatever else has changed falls on both builds alike, so their ratio is the code's."""
        stored = shifts = self._shifts(before, self._runs)
        first, alike = self._runs[0], not (edited or updated)
        if first.build.id == before.build:
            code, alternated, finding = Verdict.UNCHANGED, False, "the build is the baseline's"
            self._controls = self._runs
        elif isinstance(fresh := self._alternate(), str):
            code = _verdict(stored) if alike and not self._hot else Verdict.INCONCLUSIVE
            alternated = False
            finding = f"not confirmed, as the baseline's build cannot run: {fresh}"
        else:
            code, alternated, shifts = _verdict(fresh), True, fresh
            finding = f"{_moved(fresh)} in alternation with the baseline's build"

        verdict, cause = code, ""
        if edited:
            verdict, cause = Verdict.INCONCLUSIVE, f"the {' and '.join(edited)} changed"
            cause += f" ({loss})" if (loss := _loss(first, before)) else ""
        elif updated:
            verdict, cause = Verdict.FIRMWARE_CHANGE, self._update(before)
        elif self._hot:
            verdict, cause = Verdict.INCONCLUSIVE, "the phone was hot and throttled"
        elif first.nodes_on_cpu != before.nodes_on_cpu:  # Fewer; accepting guards the gain.
            cause = f"nodes on the CPU went from {before.nodes_on_cpu} to {first.nodes_on_cpu}"
        elif code is Verdict.UNCHANGED and _verdict(stored) in (Verdict.SLOWER, Verdict.FASTER):
            cause = "the phone itself is running differently"
        then = f"{_moved(stored)} against the stored runs"
        if code is Verdict.SLOWER:
            verdict, parts = code, [finding, cause] if alternated else [then, finding]
        elif verdict is Verdict.UNCHANGED and not cause:
            parts = []
        else:
            parts = [f"{cause}: {then}" if cause else then, finding]
        rechecked = alike and not self._hot and len(self._controls) > 2
        return self._result(
            verdict,
            "; ".join(filter(None, parts)),
            shifts,
            code=code,
            alternated=alternated,
            recheck=self._evidence(self._controls) if rechecked else None,
            acceptable=not self._hot and bool(parts),
        )

    def _update(self, before: Evidence) -> str:
        """The firmware change, in words, if there was one."""
        if not self._last or self._last.device.firmware == before.firmware:
            return ""
        return f"the firmware went from {before.firmware} to {self._last.device.firmware}"

    def _alternate(self) -> Shifts | str:
        """Tonight's build against fresh runs of the baseline's, or else why that cannot run."""
        start, old, problems = len(self._runs), self._controls, []

        def control() -> None:
            try:
                old.append(self._measure_kept())
            except _Failure as failure:
                problems.append(failure.reason)
            else:
                if old[-1].fallback and old[-1].backend != self._runs[0].backend:
                    problems.append(_fallback(old[-1], self._runs[0].backend))

        # The runs that raised the suspicion are left out, as they were picked for their luck.
        for _ in range(self._cell.effort.runs):
            alternate({"baseline": control, "tonight": self._measure}, rounds=2)
            if problems:
                return problems[0]
            shifts = self._shifts(self._evidence(old), self._runs[start:])
            if len(old) > 2 and _decided(shifts):
                break
        self._check_delegation(self._evidence(old))
        return shifts

    def _failed(self, failure: _Failure) -> Result:
        """Even one bad run is an alarm. The baseline's build shows whether the code is to blame."""
        verdict, reason = failure.verdict, failure.reason
        ran = self._last is not None and self._last.outcome is Outcome.OK
        if self._runs and not ran:
            reason += f" (in run {len(self._runs) + 1}, after good ones)"
        if not self._baseline:
            refused = verdict is Verdict.LOST_DELEGATION  # What never ran has not been lost.
            return self._result(Verdict.LAB_FAULT if refused else verdict, reason)
        before, acceptable = self._baseline.evidence, ran and self._full and not self._hot
        same_build = self._last is not None and self._last.build.id == before.build
        if not same_build and not self._kept_fails(verdict, before):
            return self._result(verdict, reason, code=verdict, acceptable=acceptable)
        reason = f"not the code, as the baseline's build does the same: {reason}"
        if update := self._update(before):
            verdict, reason = Verdict.LAB_FAULT, f"{update}; {reason}"
        return self._result(verdict, reason, acceptable=acceptable)

    def _kept_fails(self, verdict: Verdict, before: Evidence) -> bool:
        for _ in range(self._cell.effort.runs):
            try:
                run = self._measure_kept()
            except _Failure as failure:
                return failure.verdict is verdict
            same_model = run.model.sha256 == before.setup["model file"]
            if verdict is Verdict.LOST_DELEGATION and same_model and _loss(run, before):
                return True
        return False
