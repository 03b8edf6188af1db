#!/usr/bin/env -S sh -c 'exec "${0%/*}/../tools/python.py" "$0" "$@"'
"""The device time from the start of a study to a confirmed result within 5% of the best.

This checkout and another one each tune the same simulated phones, in the whole Neuron space. A
compile takes 10 s (more or less by the optimization level), a tenth of that from the cache, and an
inference 20 ms. The phone has four fast cores, and a compile is taken to be half as slow again when
all four compile. Each checkout runs its default study. While the result is more than 5% from the
best, the study is resumed with twice the trials, up to 240, and all of that time counts.

virtual  the effects of the virtual d1300
random   for each seed, two to five values that gain 3 to 25%, and four that lose up to 50%
"""

import argparse
import functools
import importlib
import inspect
import json
import math
import os
import random
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import optuna

from neuron_delegate.backends import registry
from neuron_delegate.measure.record import Config, Measurement, Plan
from neuron_delegate.paths import TUNING
from neuron_delegate.tune.space import Space, Target
from neuron_delegate.virtual.profile import load_profile
from neuron_delegate.virtual.timing import Job

WITHIN, MOST_TRIALS = 1.05, 240
FAST_CORES, CROWDED = 4, 1.5
PHONES = ("virtual", "random")
simulated = importlib.import_module("tests.support.simulated")


class Phone:
    """Adds to the simulated phone the time that compiles and whole runs take."""

    def __init__(self, kind: str, space: Space, seed: int, compile_s: float) -> None:
        self._space, self._compile_s = space, compile_s
        self._compiled: set[str] = set()
        self._factors: dict[tuple[str, str], float] = {}
        profile = load_profile("d1300")
        self._compiler = simulated.SimulatedPhone(profile)
        if kind == "random":
            draw, profile = random.Random(seed), simulated.profile_with({})
            values = [(x.name, value) for x in space.parameters for value in x.values[1:]]
            factors = [draw.uniform(0.75, 0.97) for _ in range(draw.randint(2, 5))]
            factors += [draw.uniform(1.03, 1.5) for _ in range(4)]
            self._factors = dict(zip(draw.sample(values, len(factors)), factors, strict=True))
        self.inner = simulated.SimulatedPhone(profile, seed)
        self.inner.job = self._job

    def _job(self, config: Config) -> Job:
        job, params = self._compiler.job(config), self._space.params(config) or {}
        factor = math.prod(self._factors.get(each, 1) for each in params.items())
        return Job(job.base_us * factor, job.traits)

    def clock(self) -> float:
        return float(self.inner.now_s)

    def truth(self, config: Config) -> float:
        return float(self.inner.chip.expected_us(self._job(config)))

    def best(self) -> float:
        """By descent in steps of one or two parameters, which is exact for effects this simple."""
        space, row = self._space, self._space.row({})
        for _ in space.parameters:
            near = {x.tobytes(): x for x in [row, *space.neighbours(row[None])]}
            enablers = {name for each in space.parameters for name in each.when}
            for each in list(near.values()):
                if any(space.parameters[x].name in enablers for x in (each != row).nonzero()[0]):
                    near |= {x.tobytes(): x for x in space.neighbours(each[None])}
            step = min(near.values(), key=lambda x: self.truth(space.config(space.named(x))))
            if (step == row).all():
                break
            row = step
        return self.truth(space.config(space.named(row)))

    def _compile(self, config: Config, reuse: bool) -> tuple[float, bool]:
        """The seconds that it takes, and whether it comes from the cache."""
        if config.backend != "neuron":
            return 0, False
        options = registry.get(config.backend).options
        key = repr([config.options.get(x.name) for x in options if x.compile_time])
        cached, cost = reuse and key in self._compiled, self._compiler.chip.compile_us
        self._compiled.add(key)
        share = cost(1000, self._job(config).traits, cached=cached)
        return self._compile_s * share / cost(1000, frozenset(), cached=False), cached

    def compile_jobs(self, each_kb: int) -> int:
        return FAST_CORES

    def precompile(self, configs: Sequence[Config], timeout_s: float) -> list[float | None]:
        slowdown = 1 + (CROWDED - 1) * (len(configs) - 1) / (FAST_CORES - 1)
        seconds = [slowdown * self._compile(each, reuse=True)[0] for each in configs]
        self.inner.now_s += 1 + max(seconds)
        return list(seconds)

    def measure(self, config: Config, plan: Plan) -> Measurement:
        inner, (compile_s, cached) = self.inner, self._compile(config, plan.reuse_compilation)
        inner.now_s += compile_s
        result: Measurement = inner.measure(config, plan)
        if result.latency_us and not result.stopped_early:
            each_s = result.latency_us.median / 1e6
            rest_s = min(plan.limit_s, plan.runs * each_s) - len(result.latency_us.samples) * each_s
            inner.now_s += max(0, rest_s)
        return replace(result, startup_us=1e6 * compile_s, from_cache=cached)


@functools.cache
def _best(kind: str, seed: int) -> float:
    return Phone(kind, _space(), seed, 0).best()


@functools.cache
def _space() -> Space:
    return Space.load(TUNING / "spaces" / "neuron.yaml", Target(["mtk-mdla", "mtk-gpu"]))


def study(kind: str, seed: int, compile_s: float, jobs: int | None = None) -> dict[str, float]:
    space = _space()
    phone, storage = Phone(kind, space, seed, compile_s), optuna.storages.InMemoryStorage()
    goal, trials = WITHIN * _best(kind, seed * (kind == "random")), None
    figures: dict[str, float] = {}
    more: dict[str, Any] = {"compile_jobs": jobs} if jobs else {}
    with mock.patch("time.monotonic", phone.clock):
        while True:
            store = simulated.Store(storage)
            finding = simulated.simulate(
                space, [phone], store=store, seed=seed, trials=trials, **more
            )
            near = phone.truth(finding.config) <= goal
            figures = figures or {"first_s": phone.inner.now_s, "near_at_first": near}
            trials = 2 * len(finding.trials)
            if near or trials > MOST_TRIALS:
                return {**figures, "seconds": phone.inner.now_s, "near": near}
            if "incumbent" in inspect.signature(simulated.simulate).parameters:
                more["incumbent"] = finding.config


def summary(args: argparse.Namespace) -> dict[str, dict[str, float]]:
    figures = {}
    for kind in PHONES:
        seeds = range(args.first_seed, args.first_seed + args.seeds)
        studies = [study(kind, seed, args.compile, args.compile_jobs) for seed in seeds]
        figures[kind] = {x: statistics.fmean(each[x] for each in studies) for x in studies[0]}
        figures[kind]["median_s"] = statistics.median(each["seconds"] for each in studies)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("peer", type=Path, nargs="?", metavar="CHECKOUT")
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--compile", type=float, default=10, metavar="SECONDS")
    parser.add_argument("--compile-jobs", type=int, metavar="N", help="for this checkout")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    if args.peer and not (args.peer / "tests" / "support" / "simulated.py").is_file():
        parser.error(f"{args.peer} is not a checkout of this project")
    result: dict[str, Any] = {"ours": summary(args)}
    if args.peer:
        flags = [
            f"--{x.replace('_', '-')}={getattr(args, x)}"
            for x in ("seeds", "first_seed", "compile")
        ]
        env = {**os.environ, "PYTHONPATH": str(args.peer.absolute())}
        output = subprocess.check_output([sys.executable, __file__, "--json", *flags], env=env)
        ours, peer = result["ours"], json.loads(output)["ours"]
        result["peer"] = peer
        result["time_ratio"] = {x: ours[x]["seconds"] / peer[x]["seconds"] for x in PHONES}
    print(json.dumps(result, indent=None if args.json else 2))


if __name__ == "__main__":
    main()
