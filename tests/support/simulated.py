"""Whole studies on the virtual phone's timing model alone, with no process and no waiting."""

import math
import random
import statistics
from dataclasses import replace
from unittest import mock

import optuna

from neuron_delegate.device.base import DeviceInfo, Sensors
from neuron_delegate.measure.default_cpu import DEFAULT_CPU
from neuron_delegate.measure.record import (
    Accuracy,
    BuildInfo,
    Config,
    Energy,
    Latency,
    Measurement,
    ModelInfo,
    Outcome,
)
from neuron_delegate.tune.records import StudyKey
from neuron_delegate.tune.sampler import Sampler
from neuron_delegate.tune.settings import Settings
from neuron_delegate.tune.split.locator import Locator
from neuron_delegate.tune.storage.database import Store
from neuron_delegate.tune.study import run_study
from neuron_delegate.tune.trials.pool import WorkerPool
from neuron_delegate.virtual.profile import load_profile
from neuron_delegate.virtual.schema import Effect
from neuron_delegate.virtual.timing import Chip, Job, traits_of

KEY = StudyKey(
    model="0" * 64,
    virtual=True,
    chip="mt6893",
    firmware="virtual/1",
    backends=("neuron",),
    space="space",
    held_options={},
    objectives=("latency",),
    pacing="",
    accuracy_check="",
)
BLANK = Measurement(
    virtual=True,
    outcome=Outcome.OK,
    requested_backend="neuron",
    backend="neuron",
    options={},
    accuracy=Accuracy(passed=True),
    device=DeviceInfo("serial", "Virtual phone", "mt6893", "virtual/1", "host"),
    model=ModelInfo("model.tflite", KEY.model),
    build=BuildInfo("id", "2.8.0", "2.8.0", "revision"),
)
_DEFAULTS = {"execution_preference": "turbo_boost", "optimization_hint": "low_latency"}
_D1300 = load_profile("d1300")


def profile_with(effects, **timing):
    """A phone on which only `effects` matter: a latency factor for each trait."""
    listed = tuple(Effect((trait,), latency) for trait, latency in effects.items())
    return replace(_D1300, timing=replace(_D1300.timing, effects=listed, **timing))


class SimulatedPhone:
    """A Measurer. `meddle(config, measurement)` may change what it reports.

    `scatter` is the noise between one process and the next, which more inferences do not reduce.
    """

    def __init__(self, profile, seed=0, base_us=20_000, cpu_us=100_000, meddle=None, scatter=0):
        self.scatter, self._random = scatter, random.Random(f"scatter {seed}")
        self.chip, self.now_s = Chip(profile, seed), 0.0
        self.base_us, self.cpu_us, self.meddle = base_us, cpu_us, meddle
        self.asked = []
        self._compiled = set()

    def clock(self):
        return self.now_s

    def job(self, config):
        if config.backend != "neuron":
            return Job(self.cpu_us)
        return Job(self.base_us, traits_of({**_DEFAULTS, **config.options}))

    def measure(self, config, plan):
        self.asked.append((config, plan))
        job, samples = self.job(config), []
        job = replace(job, base_us=job.base_us * self._random.lognormvariate(0, self.scatter))
        self.now_s += 1
        for _ in range(int(plan.cool_down_s)):
            if self.chip.temperature_c(self.now_s) < self.chip.profile.thermal.ambient_c + 8:
                break
            self.now_s += 1
        end_s = self.now_s + plan.duration_s
        while len(samples) < min(plan.runs, 9) or self.now_s < end_s:
            samples.append(self.chip.run(job, self.now_s, runs_before=100))
            self.now_s += samples[-1] / 1e6
        kept = samples[len(samples) * 2 // 3 :] if plan.sustained else samples
        watts = self.chip.working_w(job)
        key = config.options.get("compile_options")
        cached = plan.reuse_compilation and key in self._compiled
        self._compiled |= {key} if plan.reuse_compilation else set()
        measurement = replace(
            BLANK,
            requested_backend=config.backend,
            backend=config.backend,
            options=config.options,
            latency_us=Latency(statistics.median(kept), max(kept), tuple(kept)),
            stopped_early=min(samples) > (plan.give_up_above_us or math.inf),
            startup_us=self.chip.compile_us(1000, job.traits, cached=cached) + samples[0],
            from_cache=cached,
            peak_memory_kb=50_000,
            energy=Energy(watts * statistics.fmean(kept) / 1e6, watts, 0, 1)
            if plan.energy
            else None,
            sensors_after=Sensors({"npu": self.chip.temperature_c(self.now_s)}),
        )
        return self.meddle(config, measurement) if self.meddle else measurement


class SlowCompiler(SimulatedPhone):
    """A compile takes it ten seconds. `batches` has what it was given to compile at once."""

    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        self.batches = []

    def measure(self, config, plan):
        result = super().measure(config, plan)
        self.now_s += 0 if result.from_cache else 10
        return result if result.from_cache else replace(result, startup_us=10e6)

    def compile_jobs(self, each_kb):
        return 4

    def precompile(self, configs, timeout_s):
        self.batches.append(configs)
        self._compiled |= {each.options.get("compile_options") for each in configs}
        self.now_s += 10
        return [10.0] * len(configs)


def simulate(space, phones, until=math.inf, store=None, incumbent=None, earlier=(), **asked):
    """Phones that have `nodes`, and are Inspectors, get their split searched."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    settings = Settings(**asked)
    store = store or Store(optuna.storages.InMemoryStorage())
    store.attach("study", replace(KEY, objectives=settings.objectives), space)
    pool = WorkerPool({f"phone{index}": each for index, each in enumerate(phones)}, settings)
    sampler = Sampler(space, settings.seed, earlier)
    locator = None
    if nodes := getattr(phones[0], "nodes", None):
        locator = Locator(pool, nodes, {f"phone{at}": x for at, x in enumerate(phones)})
    return run_study(
        pool,
        store,
        space,
        sampler,
        settings,
        cpu=DEFAULT_CPU,
        until=until,
        incumbent=incumbent,
        locator=locator,
        held=settings.options,
    )


def trust(space, effects, seeds, trials):
    """Of that many studies under drift and noise: how many claim a gain, how many recommend a
    configuration that has all of it, and in how many the interval covers the truth."""
    profile = profile_with(effects, noise=0.1, drift=0.04, drift_s=20)
    claimed = found = covered = 0
    for seed in range(seeds):
        phone = SimulatedPhone(profile, seed)
        finding = simulate(space, [phone], seed=seed, trials=trials)
        truth = phone.chip.expected_us(phone.job(finding.challenger)) / phone.base_us
        ratio = finding.comparisons[0].challenger_to_defaults
        claimed += finding.verdict.tuned
        found += finding.verdict.tuned and math.isclose(truth, math.prod(effects.values()))
        covered += ratio.low <= truth <= ratio.high
    return {"claimed": claimed, "found": found, "covered": covered}


def honesty(space, seeds, start, scatter=0):
    """Studies with 8% noise and drift, on a flat phone and on one where a flag gains 30%.

    A warm one follows a study of a model that three other flags help. A short one has the time
    for about 75 runs. Each seed has another flag.
    """
    flags = sorted(x for x in space.compile_options() if not space.lossy(_flagged(x)))
    counts = dict.fromkeys(("idle_when_flat", "idle_beside_gain", "claimed", "found"), 0)

    def study(effects, seed, **asked):
        profile = profile_with(effects, noise=0.08, drift=0.04, drift_s=20)
        phone = SimulatedPhone(profile, seed, scatter=scatter)
        with mock.patch("time.monotonic", phone.clock):
            return simulate(space, [phone], seed=seed, **asked)

    for seed in seeds:
        flag, *others = random.Random(seed).sample(flags, 4)
        asked = {"until": 90, "budget_s": 90} if start == "short" else {}
        if start == "warm":
            trials = study(dict.fromkeys(others, 0.85), seed + 10_000).trials
            asked["earlier"] = [[(each.config, each.relative) for each in trials]]
        flat, gain = study({}, seed, **asked), study({flag: 0.7}, seed, **asked)
        found = f" {flag} " in f" {gain.config.options.get('compile_options')} "
        counts["claimed"] += flat.verdict.tuned
        counts["idle_when_flat"] += bool(flat.config.options)
        counts["idle_beside_gain"] += gain.config.options not in ({}, _flagged(flag).options)
        counts["found"] += found
    return counts


def _flagged(flag):
    return Config("neuron", {"compile_options": flag})
