"""The study's decisions, on the timing model."""

import itertools
import time
from dataclasses import replace

import pytest

from neuron_delegate.errors import DeviceError, Error
from neuron_delegate.measure.record import Config, Outcome
from neuron_delegate.paths import TUNING
from neuron_delegate.tune.report.result import summarize
from neuron_delegate.tune.space import Space
from neuron_delegate.tune.storage.database import open_store
from neuron_delegate.virtual.profile import load_profile
from tests.support.simulated import SimulatedPhone, profile_with, simulate, trust

GAIN = profile_with({"--opt-bw": 0.8}, noise=0.02, drift=0.005)
FLAT = profile_with({}, noise=0.02, drift=0.005)


def has(flag, config):
    return flag in config.options.get("compile_options", "").split()


def failing(measurement, outcome=Outcome.WRONG):
    return replace(measurement, outcome=outcome, error="it went wrong", latency_us=None)


def test_a_gain_is_seldom_claimed_where_there_is_none(space):
    counts = trust(space, {}, seeds=100, trials=10)
    assert counts["claimed"] <= 5
    assert counts["covered"] >= 90


def test_a_gain_of_a_tenth_is_found_and_the_interval_covers_it(space):
    counts = trust(space, {"--opt-bw": 0.9}, seeds=100, trials=10)
    assert counts["found"] >= 90
    assert counts["covered"] >= 90


def test_only_the_options_that_help_are_named_and_recommended(space):
    finding = simulate(space, [SimulatedPhone(GAIN)], trials=24)
    assert finding.config == Config("neuron", {"compile_options": "--opt-bw"})
    assert [(each.label, round(each.ratio, 1)) for each in finding.effects] == [("--opt-bw", 0.8)]
    assert finding.best.options == finding.config.options
    assert finding.baseline.options == {}


def test_options_that_only_rode_along_are_dropped():
    whole = Space.load(TUNING / "spaces" / "neuron.yaml")
    profile = profile_with({"--opt-bw": 0.8, "--sink-concat": 0.9}, noise=0.002, drift=0)
    findings = [simulate(whole, [SimulatedPhone(profile, seed)], seed=seed) for seed in range(10)]
    luckiest = [min(each.trials, key=lambda trial: trial.relative).config for each in findings]
    exact = {"compile_options": "--opt-bw --sink-concat"}
    assert sum(len(each.options["compile_options"].split()) > 4 for each in luckiest) >= 5
    assert [each.config.options for each in findings] == [exact] * len(findings)
    for finding in findings:
        assert [each.label for each in finding.effects] == ["--opt-bw", "--sink-concat"]


def test_options_that_do_nothing_are_seldom_said_to_matter():
    whole = Space.load(TUNING / "spaces" / "neuron.yaml")
    real = {"--opt-bw": 0.8, "--opt 1": 1.4, "--gno SMP": 1.3, "--gno BMP": 1.2}
    phones = (SimulatedPhone(profile_with(real), seed) for seed in range(20))
    findings = [simulate(whole, [phone], seed=seed) for seed, phone in enumerate(phones)]
    named = [each.label for finding in findings for each in finding.effects]
    assert named.count("--opt-bw") >= 18
    assert sum(label not in real for label in named) <= 4


def test_an_effect_names_the_condition_under_which_it_holds(tmp_path):
    (path := tmp_path / "space.yaml").write_text("""
        backend: neuron
        parameters:
          opt: {flag: --opt, values: [unset, 1, 3]}
          opt_bw: {flag: --opt-bw, when: {opt: [1, 3]}}
          sink_concat: {flag: --sink-concat}
          basic_tiling: {flag: --basic-tiling}
    """)
    profile = profile_with({"--opt-bw": 0.7, "--sink-concat": 0.9}, noise=0.002, drift=0)
    effects = simulate(Space.load(path), [SimulatedPhone(profile)]).effects
    conditions = {each.label: each.condition for each in effects}
    assert conditions == {"--opt-bw": "opt=1 or 3", "--sink-concat": ""}


def test_a_small_space_is_tried_once_and_ends_the_study(space):
    trials = simulate(space, [SimulatedPhone(FLAT)], trials=100).trials
    assert len(trials) == len({repr(each.config) for each in trials}) == 32


def test_the_cpu_is_said_to_win_only_when_it_does(space):
    assert simulate(space, [SimulatedPhone(GAIN, cpu_us=10_000)], trials=8).cpu_wins
    assert not simulate(space, [SimulatedPhone(GAIN, cpu_us=18_000)], trials=16).cpu_wins


def test_a_finalist_that_is_wrong_only_now_and_then_does_not_win(space):
    seen = set()

    def wrong_the_second_time(config, measurement):
        again = repr(config) in seen
        seen.add(repr(config))
        return failing(measurement) if again and has("--opt-bw", config) else measurement

    profile = profile_with({"--opt-bw": 0.5, "--fc-to-conv": 0.9})
    finding = simulate(space, [SimulatedPhone(profile, meddle=wrong_the_second_time)], trials=32)
    assert not has("--opt-bw", finding.config)
    assert has("--fc-to-conv", finding.config)
    assert {each.failure for each in finding.disqualified} == {"wrong"}


def test_defaults_that_fail_give_way_to_what_works(space):
    def needs_a_flag(config, measurement):
        works = config.backend != "neuron" or has("--fc-to-conv", config)
        return measurement if works else failing(measurement)

    finding = simulate(space, [SimulatedPhone(FLAT, meddle=needs_a_flag)], trials=12)
    assert finding.verdict == "defaults_fail"
    assert finding.config.options == {"compile_options": "--fc-to-conv"}
    assert finding.baseline.outcome is Outcome.WRONG
    assert finding.comparisons[0].challenger_to_defaults is None


def test_the_plain_kernels_stand_in_for_an_xnnpack_that_fails(space):
    def meddle(config, measurement):
        works = config.backend == "cpu" or has("--opt-bw", config)
        return measurement if works else failing(measurement, Outcome.CRASHED)

    finding = simulate(space, [SimulatedPhone(FLAT, meddle=meddle)], trials=8)
    assert (finding.reference, finding.cpu.backend) == ("CPU", "cpu")
    assert min(x.relative for x in finding.trials if x.relative)[0] == pytest.approx(0.2, rel=0.1)
    broken = SimulatedPhone(FLAT, meddle=lambda _, each: failing(each, Outcome.CRASHED))
    with pytest.raises(Error, match="neither the defaults nor the CPU"):
        simulate(space, [broken])


def test_a_screening_saves_compiles_where_they_are_slow(monkeypatch):
    def compiles(compile_s):
        def meddle(config, measurement):
            key = [config.options.get(x.option) for x in whole.settings.values() if x.compile_time]
            if not (cached := key in seen):
                seen.append(key)
                phone.now_s += compile_s
            return replace(measurement, from_cache=cached)

        seen, phone = [], SimulatedPhone(GAIN, meddle=meddle)
        monkeypatch.setattr(time, "monotonic", phone.clock)
        finding = simulate(whole, [phone], trials=24)
        assert finding.config.options == {"compile_options": "--opt-bw"}
        return len(seen)

    whole = Space.load(TUNING / "spaces" / "neuron.yaml")
    assert compiles(20) <= compiles(0) - 4


def test_of_two_options_that_stand_in_for_each_other_one_is_kept():
    class Either(SimulatedPhone):
        def job(self, config):
            job = super().job(config)
            helped = has("--opt-bw", config) or has("--sink-concat", config)
            return replace(job, base_us=job.base_us * (0.7 if helped else 1))

    whole = Space.load(TUNING / "spaces" / "neuron.yaml")
    for seed in range(3):
        options = simulate(whole, [Either(FLAT, seed)], seed=seed).config.options
        assert options in [{"compile_options": x} for x in ("--opt-bw", "--sink-concat")]


def test_an_option_that_the_runtime_dropped_gets_no_credit(space):
    def drops_the_preference(config, measurement):  # The default one too, as Neuron 5.1.0 does.
        return replace(measurement, dropped=("execution_preference",))

    profile = profile_with({"execution_preference=sustained_speed": 0.5}, noise=0.002, drift=0)
    finding = simulate(space, [SimulatedPhone(profile, meddle=drops_the_preference)], trials=32)
    for trial in finding.trials:
        assert trial.failure == "refused" * ("execution_preference" in trial.config.options)
    assert (finding.verdict, finding.baseline.outcome) == ("no_gain", Outcome.OK)


def test_a_study_in_which_nothing_works_recommends_nothing(space):
    def only_the_cpu(config, measurement):
        return failing(measurement) if config.backend == "neuron" else measurement

    with pytest.raises(Error, match=r"the defaults fail \(wrong: it went wrong\), and 5 trials"):
        simulate(space, [SimulatedPhone(FLAT, meddle=only_the_cpu)], trials=5)


def test_latency_and_sustained_choose_as_the_timing_model_says(space):
    profile, chosen = load_profile("throttling"), {}
    every = [space.config(space.named(row)) for row in space.points]
    for objective, truth in (("latency", "expected_us"), ("sustained", "settled_us")):
        phone = SimulatedPhone(profile, base_us=50_000)
        finding = simulate(space, [phone], objectives=[objective], duration_s=10, trials=20)
        truth_us = getattr(phone.chip, truth)
        ideal = min(every, key=lambda config: truth_us(phone.job(config)))
        chosen[objective] = finding.config.options.get("execution_preference")
        assert chosen[objective] == ideal.options.get("execution_preference")
    assert chosen == {"latency": None, "sustained": "sustained_speed"}


def test_two_objectives_give_a_front_on_which_they_trade_off(space):
    phone = SimulatedPhone(load_profile("d1300"))  # --opt 3 runs faster and compiles slower.
    finding = simulate(space, [phone], objectives=["latency", "startup"], trials=32)
    front = [each.relative for each in finding.pareto_front]
    for trial in finding.trials:
        beaten = any(a < trial.relative[0] and b < trial.relative[1] for a, b in front)
        assert beaten == (trial.relative not in front)
    assert has("3", finding.pareto_front[0].config)
    assert not has("3", finding.pareto_front[-1].config)
    latency, startup = (each.challenger_to_defaults for each in finding.comparisons)
    assert latency.high < 1 < startup.low


@pytest.mark.parametrize(("objective", "cached"), [("startup", False), ("cached_startup", True)])
def test_start_up_is_timed_cold_or_from_the_cache(space, objective, cached):
    phone = SimulatedPhone(load_profile("d1300"))
    finding = simulate(space, [phone], objectives=[objective], trials=8)
    assert finding.best.from_cache == finding.baseline.from_cache == cached
    assert all((each.values[0] < 100_000) == cached for each in finding.trials)


def test_clear_losers_stop_early_but_finalists_never_do(space):
    phone = SimulatedPhone(profile_with({"--opt-bw": 2}))
    finding = simulate(space, [phone], trials=32)
    assert all(each.stopped_early == has("--opt-bw", each.config) for each in finding.trials)
    assert not any(plan.give_up_above_us for _, plan in phone.asked[-3 * finding.rounds :])


def taking(seconds):
    def meddle(config, measurement):
        time.sleep(seconds)
        return measurement

    return meddle


def test_each_phones_own_speed_is_allowed_for(space):
    speeds = (10_000, 20_000, 40_000)
    phones = [SimulatedPhone(GAIN, seed=us, base_us=us, meddle=taking(0.01)) for us in speeds]
    finding = simulate(space, phones, trials=32)
    assert len({each.phone for each in finding.trials}) == 3
    for trial in finding.trials:
        truth = 0.8 if has("--opt-bw", trial.config) else 1
        assert trial.relative[0] == pytest.approx(truth, rel=0.06)
    assert finding.comparisons[0].challenger_to_defaults.value == pytest.approx(0.8, rel=0.03)


def test_phones_share_the_options_to_test_among_them(space):
    helpful = {"--opt-bw": 0.7, "--opt-aggressive": 0.7, "--fc-to-conv": 0.7, "--opt 3": 0.7}
    profile = profile_with(helpful, noise=0.002, drift=0)
    phones = [SimulatedPhone(profile, seed, meddle=taking(0.01)) for seed in range(4)]
    finding = simulate(space, phones, trials=32)
    assert {each.label: each.runs for each in finding.effects} == dict.fromkeys(helpful, 1)


def lost_after(count):
    calls = itertools.count(1)
    return lambda _, result: failing(result, Outcome.LOST) if next(calls) > count else result


def test_the_other_phones_carry_on_when_one_is_lost(space):
    phones = [SimulatedPhone(GAIN, meddle=lost_after(2)), SimulatedPhone(GAIN, meddle=taking(0.01))]
    finding = simulate(space, phones, trials=32)
    assert len({repr(each.config) for each in finding.trials if each.relative}) == 32
    assert has("--opt-bw", finding.config)


def test_a_configuration_that_takes_the_phone_down_twice_is_given_up(space, tmp_path):
    victim = []

    def reboots(config, measurement):
        if config.options and not victim:
            victim.append(config)
        return failing(measurement, Outcome.LOST) if config in victim else measurement

    def resume():
        with open_store(tmp_path / "study.db") as store:
            return simulate(space, [SimulatedPhone(FLAT, meddle=reboots)], store=store, trials=32)

    for _ in range(2):
        with pytest.raises(DeviceError):
            resume()
    assert [(each.config, each.failure) for each in resume().trials if each.failure] == [
        (victim[0], "lost")
    ]


@pytest.fixture
def clock(monkeypatch):
    """Makes the host's clock that of a simulated phone."""
    phone = SimulatedPhone(GAIN)
    monkeypatch.setattr(time, "monotonic", lambda: phone.now_s)
    return phone


@pytest.mark.parametrize("budget_s", [5, 12, 30, 60])
def test_the_budget_holds_and_is_used(space, clock, budget_s):
    finding = simulate(space, [clock], until=budget_s, budget_s=budget_s)
    assert 0.6 * budget_s < clock.now_s <= budget_s + 1  # The first CPU run is a surprise.
    assert finding.verdict.tuned == (budget_s >= 30)


def test_a_run_that_the_budget_cuts_short_is_not_blamed(space, clock):
    def slow(config, measurement):
        if not config.options:
            return measurement
        clock.now_s += clock.asked[-1][1].timeout_s
        return failing(measurement, Outcome.HUNG)

    clock.meddle = slow
    finding = simulate(space, [clock], until=40, budget_s=40)
    assert clock.now_s <= 41
    assert [each.config.options for each in finding.trials] == [{}]
    assert "left nothing else to try" in summarize(finding, [])[0]
