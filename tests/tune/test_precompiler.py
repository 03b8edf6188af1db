"""Studies on a phone whose compiles are slow, and can run side by side."""

from unittest import mock

import pytest

from neuron_delegate.errors import DeviceError
from neuron_delegate.measure.record import Config, Outcome
from neuron_delegate.measure.rig import Rig
from neuron_delegate.measure.setup import Setup
from neuron_delegate.measure.workload import Workload
from neuron_delegate.tune.run import tune
from neuron_delegate.tune.settings import Settings
from neuron_delegate.tune.storage.database import open_store
from tests.support.cli import cli
from tests.support.models import adder
from tests.support.simulated import SlowCompiler, profile_with, simulate
from tests.tune.test_study import failing

GAINS = profile_with({"--opt-bw": 0.8, "--fc-to-conv": 0.9}, noise=0.02, drift=0.005)
BEST = Config("neuron", {"compile_options": "--opt-bw --fc-to-conv"})


def study(space, phone, **asked):
    with mock.patch("time.monotonic", phone.clock):
        return simulate(space, [phone], **asked)


def test_the_same_answer_takes_less_of_the_phones_time(space):
    together, alone = SlowCompiler(GAINS), SlowCompiler(GAINS)
    assert study(space, together, trials=14).config == BEST
    assert study(space, alone, trials=14, compile_jobs=1).config == BEST
    assert (max(map(len, together.batches)), alone.batches) == (4, [])
    assert together.now_s < 0.75 * alone.now_s


@pytest.mark.parametrize("objective", ["startup", "memory"])
def test_a_metric_that_includes_the_compile_compiles_alone(space, objective):
    study(space, phone := SlowCompiler(GAINS), trials=6, objectives=[objective])
    assert phone.batches == []


def test_it_is_given_up_where_it_fails(space):
    phone = SlowCompiler(GAINS)
    phone.precompile = mock.Mock(side_effect=lambda configs, _: [None] * len(configs))
    assert study(space, phone, trials=14).config == BEST
    assert phone.precompile.call_count == 1


def test_configurations_that_fail_alone_too_are_not_held_against_it(space):
    phone = SlowCompiler(GAINS, meddle=lambda x, result: failing(result) if x.options else result)
    phone.precompile = mock.Mock(side_effect=lambda configs, _: [None] * len(configs))
    study(space, phone, trials=14)
    assert phone.precompile.call_count > 1


@pytest.mark.parametrize("budget_s", [60, 120, 240])
def test_a_budget_holds_and_leaves_no_trial_running(space, tmp_path, budget_s):
    phone = SlowCompiler(GAINS)
    with open_store(tmp_path / "study.db") as store:
        study(space, phone, store=store, until=budget_s, budget_s=budget_s)
        assert all(each.state.is_finished() for each in store._read())
    assert phone.now_s <= budget_s


def test_only_the_compile_that_takes_the_phone_down_is_blamed(space, tmp_path):
    victim = []

    def reboots(config, measurement):
        return failing(measurement, Outcome.LOST) if config in victim else measurement

    class Fragile(SlowCompiler):
        def precompile(self, configs, timeout_s):
            victim[:] = victim or configs[-1:]
            if victim[0] in configs:
                raise DeviceError("it has rebooted")
            return super().precompile(configs, timeout_s)

    def resume():
        with open_store(tmp_path / "study.db") as store:
            return study(space, Fragile(GAINS, meddle=reboots), store=store, trials=32)

    for _ in range(2):
        with pytest.raises(DeviceError):
            resume()
    failures = [(each.config, each.failure) for each in resume().trials if each.failure]
    assert failures == [(victim[0], "lost")]


@pytest.mark.usefixtures("in_a_new_folder")
def test_tune_compiles_together_where_compiles_are_slow(virtual_phone, tmp_path):
    model = adder(tmp_path / "adder.tflite")
    device = virtual_phone("generic", timing={"compile_operation_us": 1_500_000})
    space = tmp_path / "space.yaml"
    hints = "optimization_hint: {values: [unset, none, deep_fusion]}"
    space.write_text(f"{{backend: neuron, parameters: {{{hints}}}}}")
    batches, precompile = [], Rig.precompile

    def recorded(*arguments):
        batches.append(precompile(*arguments))
        return batches[-1]

    with mock.patch.object(Rig, "precompile", recorded):
        result = tune(Workload.load(model), Setup([device]), Settings(space=space))
    assert batches
    assert all(len(each) > 1 and all(each) for each in batches)
    assert [each.failure for each in result.trials] == [""] * 3


def test_no_jobs_at_all_is_refused():
    assert "at least 1" in cli("tune", "--device", "virtual", "--compile-jobs", 0, status=2).stderr
