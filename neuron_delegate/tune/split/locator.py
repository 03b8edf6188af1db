"""Finds out where the delegate puts each node under some options, and what that costs."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Protocol, TypeVar

from neuron_delegate.backends import registry
from neuron_delegate.errors import DeviceError
from neuron_delegate.measure.profile import TimedStep
from neuron_delegate.measure.record import Config, Measurement, Plan
from neuron_delegate.model.dataflow import Node
from neuron_delegate.tune.records import digest
from neuron_delegate.tune.split.layout import CPU, Layout, Segment
from neuron_delegate.tune.split.record import PLACING
from neuron_delegate.tune.trials.pool import WorkerPool
from neuron_delegate.tune.trials.worker import OutOfTime, Worker

T = TypeVar("T")


class Inspector(Protocol):
    """One model on one device. Both give nothing for options under which it does not run."""

    def places(self, config: Config, timeout_s: float) -> Sequence[str]: ...

    def steps(self, config: Config, timeout_s: float) -> Sequence[TimedStep]: ...


def _placing(config: Config) -> str:
    """Of the options that decide which accelerator takes a node."""
    half = registry.get(config.backend).half_precision(config.options)
    return digest(config.backend, half, [*map(config.options.get, PLACING)])


class Locator:
    """For the nodes of a model's main subgraph. `devices` goes by the workers' names."""

    def __init__(self, pool: WorkerPool, nodes: Sequence[Node], devices: Mapping[str, Inspector]):
        self._pool, self.nodes, self._devices = pool, nodes, devices
        self._known: dict[str, Sequence[str]] = {}

    def ask(self, config: Config, until: float) -> Layout | None:
        """None if it does not compile. That costs a compile, unless it has been measured."""
        if (key := _placing(config)) not in self._known:
            self._known[key] = self._on_a_device(config, until, lambda x, s: x.places(config, s))
        found = self._known[key]
        return Layout(self.nodes, found) if len(found) == len(self.nodes) else None

    def speedups(self, config: Config, until: float) -> dict[tuple[int, ...], float]:
        """For each partition, its nodes' time on the CPU over its own, hand-overs included."""

        def job(device: Inspector, timeout_s: float) -> list[Sequence[TimedStep]]:
            return [device.steps(each, timeout_s / 2) for each in (config, Config(CPU))]

        steps, plain = self._on_a_device(config, until, job)
        cpu_us = {each.nodes[0]: each.time_us for each in plain}
        return {
            tuple(sorted(each.nodes)): sum(cpu_us.get(x, 0) for x in each.nodes) / each.time_us
            for each in steps
            if each.delegated and each.time_us and cpu_us
        }

    def _on_a_device(self, config: Config, until: float, job: Callable[[Inspector, float], T]) -> T:
        def timed(worker: Worker, _: None) -> T:
            left_s = until - time.monotonic()
            if left_s <= worker.costs.new_s(config.backend):
                raise OutOfTime
            return job(self._devices[worker.name], min(left_s, Plan.timeout_s))

        if not (found := self._pool.map(timed, [None])):
            raise OutOfTime
        return found[0]

    def segments(self, config: Config, result: Measurement, until: float) -> list[Segment]:
        """Without the accelerators' names if there is no time to ask for them."""
        layout = None
        with suppress(OutOfTime, DeviceError):
            layout = self.ask(config, until)
        return self.infer(result, layout).segments() if result.counts else []

    def infer(self, result: Measurement, like: Layout | None = None) -> Layout:
        """A measurement tells which nodes are on the CPU, and `like` where the others are."""
        refused = {each.node for each in result.refusals if not each.subgraph}
        others = like.runs_on if like else [CPU] * len(self.nodes)
        runs_on = [
            CPU if index in refused else result.backend if place == CPU else place
            for index, place in enumerate(others)
        ]
        return Layout(self.nodes, runs_on)
