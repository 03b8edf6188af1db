"""The sampler in plain Optuna studies."""

import json
import math
import re
from functools import partial

import optuna
import pytest

from benchmarks import search
from benchmarks.recordings import Recording, median_effort
from neuron_delegate.measure.record import Config
from neuron_delegate.paths import TUNING
from neuron_delegate.tune.sampler import Sampler, SpaceExhausted
from neuron_delegate.tune.space import Space, Target

NEURON = Space.load(TUNING / "spaces" / "neuron.yaml", Target(["mtk-mdla", "mtk-gpu"]))
HELPFUL = {"--opt-bw": 0.8, "--sink-concat": 0.9, "'use_ahwb'": 0.95, "low_power": 2}


def cost(config):
    return math.prod(factor for text, factor in HELPFUL.items() if text in str(config))


def tried(space, trials, objective=cost, study=None, **sampler):
    study, configs = study or optuna.create_study(), []
    study.sampler = Sampler(space, **sampler)

    def run(trial):
        configs.append(space.suggest(trial))
        return objective(configs[-1])

    study.optimize(run, n_trials=trials)
    return configs


def test_the_defaults_come_first_and_then_what_is_published():
    first, mediatek, mlperf = (each.options for each in tried(NEURON, 3))
    assert first == {}
    assert mediatek == {"compile_options": "--opt 3 --opt-accuracy"}
    assert mlperf == mediatek | {"allow_fp16": "true", "use_ahwb": "true"}


def test_it_finds_what_helps_with_no_repeat_and_nothing_forbidden():
    configs = tried(NEURON, 60)
    assert min(map(cost, configs)) == pytest.approx(0.8 * 0.9 * 0.95)
    assert len({str(each) for each in configs}) == 60
    assert not any("--opt-accuracy" in each and "--opt-aggr" in each for each in map(str, configs))


def test_a_new_sampler_goes_on_from_the_stored_trials_until_none_is_left(space):
    study = optuna.create_study()
    configs = [*tried(space, 20, study=study), *tried(space, 12, study=study, seed=1)]
    assert len({str(each) for each in configs}) == 32
    with pytest.raises(SpaceExhausted):
        tried(space, 1, study=study)


def test_trials_that_run_at_once_differ(space):
    study = optuna.create_study(sampler=Sampler(space))
    assert len({str(space.suggest(study.ask())) for _ in range(32)}) == 32


def test_trials_that_are_still_running_do_not_end_the_screening():
    study = optuna.create_study()
    tried(NEURON, 8, study=study)
    assert len({str(NEURON.suggest(study.ask())) for _ in range(20)}) == 20
    assert study.sampler.screened is False


def test_a_value_that_always_fails_is_soon_given_up():
    configs = tried(NEURON, 60, lambda each: math.nan if "--opt-bw" in str(each) else cost(each))
    assert 1 <= sum("--opt-bw" in str(each) for each in configs) <= 5


def test_a_parameter_of_a_thousand_values_is_searched_in_order(tmp_path):
    entries = {x: {"flag": f"--{x}", "values": ["unset", *range(1, 1000)]} for x in "ab"}
    path = tmp_path / "space.yaml"
    path.write_text(json.dumps({"backend": "neuron", "parameters": entries}))

    def distance(config):
        numbers = [int(each) for each in re.findall(r"\d+", str(config.options))]
        return math.dist(numbers, (300, 800)) if len(numbers) == 2 else 1000

    assert min(map(distance, tried(Space.load(path), 30, distance))) < 60


def test_powers_of_two_are_tried_before_the_numbers_between_them(tmp_path):
    sizes = {"flag": "--size", "values": ["unset", *range(96, 1025, 32)]}
    path = tmp_path / "space.yaml"
    path.write_text(json.dumps({"backend": "neuron", "parameters": {"size": sizes}}))
    first = [str(each.options) for each in tried(Space.load(path), 6, lambda _: 1)]
    assert sum(bool(re.search(r" (128|256|512|1024)'", each)) for each in first) >= 3


def test_an_earlier_studys_best_follows_the_defaults(space):
    best = Config("neuron", {"compile_options": "--opt-bw --fc-to-conv"})
    elsewhere = Config("neuron", {"compile_options": "--not-in-this-space"})
    failed = Config("neuron", {"compile_options": "--opt 3"})
    earlier = [(elsewhere, [0.1]), (failed, None), (Config("neuron"), [1]), (best, [0.5])]
    assert tried(space, 2, earlier=[earlier]) == [Config("neuron"), best]


def test_it_needs_fewer_evaluations_than_tpe_on_a_recorded_space(data):
    recording = Recording.load(data / "search-spaces" / "vp8.csv.gz")
    tpe = partial(search.peer, kind=optuna.samplers.TPESampler, ordered=False)
    ours, theirs = (
        median_effort(recording, [replay(recording, seed, 0) for seed in range(9)], 100)
        for replay in (search.ours, tpe)
    )
    assert ours.evaluations < theirs.evaluations
