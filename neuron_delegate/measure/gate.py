"""The accuracy gate of one model on one device: its CPU's answers, and the verdicts so far."""

from collections import defaultdict
from dataclasses import replace

from neuron_delegate.backends.base import Engine
from neuron_delegate.backends.hardware import Hardware, how_it_ended, last_words
from neuron_delegate.errors import DeviceError, InputError
from neuron_delegate.measure.accuracy import Judge, nudged
from neuron_delegate.measure.record import Accuracy
from neuron_delegate.measure.runner import Fields, Result, Runner
from neuron_delegate.measure.workload import Workload

_NUDGED_SETS = 4
_SETS_AFTER = 3
_MOST_KNOWN = 300  # Their keys go on the runner's command line.
_CPU_TIMEOUT_S = 1800


class Gate:
    """Outputs come over the link only the first time that a backend gives those very bytes."""

    def __init__(self, hardware: Hardware, workload: Workload) -> None:
        model, sets = workload.model, list(workload.inputs)
        self._count = count = len(sets)
        if model.quantized and workload.tolerance is None:
            sets += [nudged(model, sets[seed % count], seed) for seed in range(_NUDGED_SETS)]
        runner = Runner(hardware, model, sets)
        fields: Fields = [("sets", len(sets)), ("sets_after", 1)]
        done, result = runner.run(
            Engine("cpu", options={"num_threads": "1"}), fields, _CPU_TIMEOUT_S
        )
        if result is None:
            raise DeviceError(f"{hardware.device.name} gave no CPU answers: {how_it_ended(done)}")
        if result.error:
            raise InputError(
                f"TFLite {hardware.build.tflite_version} cannot run {model.path}: "
                f"{last_words(done) or result.error}"
            )
        fetched = list(runner.fetch(result))
        outputs = [each for answer, each in fetched if answer.when == "before" and each is not None]
        if len(outputs) != len(sets):
            raise InputError(f"the outputs of {model.path} are not of the types that it declares")
        rounded = [(seed % count, each) for seed, each in enumerate(outputs[count:])]
        self._judge = Judge(model, outputs[:count], rounded, workload.tolerance)
        # State that a reset does not reach makes even the CPU answer differently a second time.
        self.repeatable = len(fetched) == len(sets)
        agreed = {answer.key: Accuracy(True) for answer in result.answers[:count]}
        self._verdicts = {False: agreed, True: dict(agreed)}  # By whether half precision is on.

    def request(self) -> Fields:
        return [("sets", self._count), ("sets_after", min(self._count, _SETS_AFTER))]

    def known(self, half_precision: bool) -> list[str]:
        return list(self._verdicts[half_precision])[-_MOST_KNOWN:]

    def check(self, runner: Runner, result: Result, half_precision: bool) -> Accuracy:
        verdicts = self._verdicts[half_precision]
        for answer, outputs in runner.fetch(result):
            verdicts[answer.key] = (
                Accuracy(False, reason="the outputs are not of the model's types")
                if outputs is None
                else self._judge.compare(answer.example, outputs, half_precision)
            )
        answers = [each for each in result.answers if self.repeatable or each.when == "before"]
        examples = defaultdict(list)
        for answer in answers:
            if not (verdict := verdicts[answer.key]).passed:
                where = f"for input set {answer.example + 1}, {answer.when} the timed runs"
                return replace(verdict, reason=f"{verdict.reason} ({where})")
            if answer.when == "before":
                examples[answer.digest].append(answer.example)
        if any(self._judge.tells_apart(each) for each in examples.values() if len(each) > 1):
            return Accuracy(False, reason="the outputs stay the same when the inputs change")
        return Accuracy(True, max(verdicts[answer.key].worst for answer in answers))
