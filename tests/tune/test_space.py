"""What a space's YAML allows, on a given device."""

import numpy as np
import pytest

from neuron_delegate.errors import InputError
from neuron_delegate.measure.record import Config
from neuron_delegate.paths import TUNING
from neuron_delegate.tune.space import Space, Target

CONDITIONAL = """
backend: neuron
parameters:
  execution_preference: {values: [turbo_boost, sustained_speed]}
  boost_hint: {values: [-1, 60], when: {execution_preference: sustained_speed}}
  opt_bw: {flag: --opt-bw}
forbid:
  - {boost_hint: 60, opt_bw: true}
"""
SUSTAINED = {"execution_preference": "sustained_speed"}
BANDWIDTH = {"compile_options": "--opt-bw"}


@pytest.fixture
def load(tmp_path):
    def from_text(text, **target):
        (tmp_path / "space.yaml").write_bytes(text.encode())
        return Space.load(tmp_path / "space.yaml", Target(**target))

    return from_text


def every(space):
    return [space.config(space.named(row)).options for row in space.points]


def test_conditions_and_constraints_leave_each_configuration_once(load):
    assert every(load(CONDITIONAL)) == [
        {},
        BANDWIDTH,
        SUSTAINED,
        SUSTAINED | BANDWIDTH,
        SUSTAINED | {"boost_hint": "60"},
    ]


def test_a_file_as_people_type_it_gives_the_same_space(load):
    typed = CONDITIONAL.replace("neuron", "Neuron").replace("sustained_speed", "Sustained-Speed")
    typed = typed.replace("opt_bw: true", "Opt_BW: on").replace("\n", "\r\n")
    assert every(load("\N{BOM}" + typed)) == every(load(CONDITIONAL))
    assert load(typed).digest == load(CONDITIONAL).digest  # So that its study resumes.
    assert load(typed.replace("--opt-bw", "--opt-size")).digest != load(CONDITIONAL).digest


@pytest.mark.parametrize(
    ("entry", "target", "left"),
    [
        ("num_threads: {values: [0, 2, 8], at_most: cpu_cores}", {"cpu_cores": 4}, 2),
        ("num_threads: {values: [0, 2, 8], at_most: cpu_cores}", {}, 3),
        ("force_fp16: {values: [off, on], needs: float_model}", {"float_model": False}, 1),
        ("force_fp16: {values: [off, on], since_tflite: 2.14}", {"tflite_version": "2.9.0"}, 1),
        ("force_fp16: {values: [off, on], since_tflite: 2.14}", {"tflite_version": "2.16.1"}, 2),
    ],
)
def test_what_the_device_lacks_is_left_out(load, entry, target, left):
    assert len(every(load(f"backend: xnnpack\nparameters:\n  {entry}", **target))) == left


def test_a_rejected_flag_goes_but_the_study_stays_the_same(load):
    whole = load(CONDITIONAL)
    rest = whole.without(["--opt-bw"])
    assert every(rest) == [{}, SUSTAINED, SUSTAINED | {"boost_hint": "60"}]
    assert (rest.digest, rest.distributions) == (whole.digest, whole.distributions)


def test_a_held_option_is_not_searched_and_decides_what_depends_on_it(load):
    assert every(load(CONDITIONAL).holding(SUSTAINED)) == [{}, BANDWIDTH, {"boost_hint": "60"}]


@pytest.mark.parametrize("path", sorted(TUNING.glob("spaces/*.yaml")), ids=lambda path: path.stem)
def test_a_built_in_space_has_the_defaults_and_reads_back_its_configurations(path):
    space = Space.load(path, Target(["mtk-mdla", "mtk-gpu"]))
    assert space.config({}) == Config(path.stem)
    for row in space.sample(np.random.default_rng(0), 200):
        config = space.config(space.named(row))
        assert space.params(config) == space.named(row)
        assert not any(each in str(config) for each in ("cpu_isolation", "thermal_policy"))


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("boost_hint: {values", "boost_hnt: {values", "space.yaml:5: .*did you mean 'boost_hint'"),
        ("[-1, 60]", "[-1, 600]", "from -1 to 100, not '600'"),
        ("{boost_hint: 60,", "{boost_hint: 50,", "unknown value of boost_hint '50'"),
        ("{flag: --opt-bw}", "{flag: opt-bw}", "starts with a dash"),
        ("{flag: --opt-bw}", "{flag: --suppress-input}", "none of --suppress-input"),
        ("{flag: --opt-bw}", "{flg: --opt-bw}", r"space.yaml:6: .*did you mean 'flag'"),
        ("{boost_hint: 60, opt_bw: true}", "{opt_bw: [on, off]}", "rule out every"),
    ],
)
def test_a_mistake_is_named(load, old, new, error):
    with pytest.raises(InputError, match=error):
        load(CONDITIONAL.replace(old, new))
