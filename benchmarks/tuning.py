#!/usr/bin/env -S sh -c 'exec "${0%/*}/../tools/python.py" "$0" "$@"'
"""What the tuner costs, and how far its verdict can be trusted.

host    the milliseconds that a trial takes beyond the phone's start-up and timed inferences,
        through a real adb server and adbd, around trials 20 and 300
phones  the seconds that one study takes on one virtual phone and on four
jobs    the seconds that a study of --model takes on MediaTek's adapter, with one compile at a time
        and with as many as this machine has room for; needs $NEURON_DELEGATE_FIRMWARE
trust   100 studies of the whole Neuron space on the timing model, under drift and noise: with no
        option that matters, and with one that gives 10%
honesty 100 such studies from cold, from warm and on a short budget, with 8% noise in each
        inference; `scattered` has 8% more between one process and the next
"""

import argparse
import importlib
import itertools
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from unittest import mock

from neuron_delegate.cli.output import Output, table
from neuron_delegate.measure.record import Config, Measurement, Plan
from neuron_delegate.measure.rig import Rig
from neuron_delegate.measure.setup import Setup
from neuron_delegate.measure.workload import Workload
from neuron_delegate.paths import TUNING
from neuron_delegate.toolchain.build import ensure_built
from neuron_delegate.tune.run import tune
from neuron_delegate.tune.settings import DEFAULT_TRIALS, Settings
from neuron_delegate.tune.space import Space, Target
from neuron_delegate.virtual.phone import VirtualPhone
from neuron_delegate.virtual.profile import load_profile

WINDOW = 5  # Trials on each side of the one that is named.


def support(name: str) -> ModuleType:
    return importlib.import_module(f"tests.support.{name}")


def host(folder: Path) -> dict[str, float]:
    runs: list[tuple[float, Plan, Measurement]] = []
    measure = Rig.measure

    def stamped(rig: Rig, config: Config, plan: Plan) -> Measurement:
        result = measure(rig, config, plan)
        runs.append((time.perf_counter(), plan, result))
        return result

    with (
        VirtualPhone(load_profile("d1300"), ensure_built().virtual_libraries) as virtual,
        support("adbd").AdbPhone(virtual.env) as phone,
        mock.patch.dict(os.environ, phone.env),
        mock.patch.object(Rig, "measure", stamped),
    ):
        settings = Settings(trials=301 + WINDOW, cold=True, out=folder)
        tune(Workload.load(None), Setup([phone.serial]), settings)
    added_ms = [
        1e3 * (end - start) - (each.startup_us + sum(times.samples + times.warmup)) / 1e3
        for (start, *_), (end, plan, each) in itertools.pairwise(runs)
        if plan.give_up_above_us and each.startup_us and (times := each.latency_us)
    ]
    return {
        "host_ms_at_20": statistics.median(added_ms[20 - WINDOW : 20 + WINDOW]),
        "host_ms_at_300": statistics.median(added_ms[-2 * WINDOW :]),
    }


def phones(folder: Path) -> dict[str, float]:
    # Inferences that mostly wait, as on a phone: four busy ones would measure this host's cores.
    profile = folder / "phone.yaml"
    profile.write_text("{extends: d1300, timing: {overhead_us: 30000}}")
    seconds = {}
    for count in (4, 1):
        settings, start = Settings(trials=60, cold=True, out=folder / str(count)), time.monotonic()
        tune(Workload.load(None), Setup([f"virtual:{profile}"] * count), settings)
        seconds[count] = time.monotonic() - start
    return {"one_s": seconds[1], "four_s": seconds[4], "speedup": seconds[1] / seconds[4]}


def jobs(folder: Path, model: Path | None) -> dict[str, float]:
    figures = {}
    for name, most in (("together_s", None), ("alone_s", 1)):
        settings = Settings(compile_jobs=most, cold=True, out=folder / name)
        start = time.monotonic()
        tune(Workload.load(model), Setup(["virtual:firmware"]), settings)
        figures[name] = time.monotonic() - start
    return {**figures, "speedup": figures["alone_s"] / figures["together_s"]}


def _neuron_space() -> Space:
    return Space.load(TUNING / "spaces" / "neuron.yaml", Target(["mtk-mdla", "mtk-gpu"]))


def trust(_: Path) -> dict[str, float]:
    space = _neuron_space()
    count = support("simulated").trust
    flat = count(space, {}, seeds=100, trials=DEFAULT_TRIALS)
    gain = count(space, {"--opt-bw": 0.9}, seeds=100, trials=DEFAULT_TRIALS)
    return {"false_gains": flat["claimed"], "found": gain["found"], "covered": gain["covered"]}


def honesty(_: Path) -> dict[str, float]:
    count = support("simulated").honesty
    return {
        f"{start}{'_scattered' * bool(scatter)}_{name}": value
        for scatter in (0, 0.08)
        for start in ("cold", "warm", "short")
        for name, value in count(_neuron_space(), range(100), start, scatter).items()
    }


def main() -> None:
    parts: dict[str, Callable[[Path], dict[str, float]]]
    parts = {each.__name__: each for each in (host, phones, trust, honesty)}
    parts["jobs"] = lambda folder: jobs(folder, args.model)
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--model", type=Path, help="for `jobs` (default: the sample)")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        figures = parts[args.part](Path(folder))
    rows = [(name, f"{value:.4g}") for name, value in figures.items()]
    Output(args.json).result(figures, table(["figure", "value"], rows))


if __name__ == "__main__":
    main()
