"""What a study's trials suggest: which options mattered, the Pareto front, and the finalists."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neuron_delegate.measure.record import Config
from neuron_delegate.tune.space import BACKEND, Space
from neuron_delegate.tune.trial import Trial

_LEAST_EFFECT = 0.005


@dataclass(frozen=True)
class Effect:
    """What one value does to the first objective, all else being equal."""

    parameter: str
    value: str
    label: str  # As a user would write it.
    ratio: float
    trials: int  # How many had this value.

    @property
    def size(self) -> float:
        return abs(math.log(self.ratio))


def effects(space: Space, trials: Sequence[Trial]) -> list[Effect]:
    """Those that stand out from the noise, largest first, by stepwise regression on log times."""
    points = [(space.params(each.config), each.relative) for each in trials if each.relative]
    rows = np.array([space.row(params) for params, _ in points if params])
    logs = np.log([relative[0] for params, relative in points if params])
    terms = [
        (column, index)
        for column, parameter in enumerate(space.parameters)
        for index in range(1, len(parameter.values))
    ]
    if len(rows) < 4 or not terms:
        return []
    columns, indices = np.transpose(terms)
    present = (rows[:, columns] == indices).astype(float)
    least_t = math.sqrt(2 * math.log(len(terms) + 1)) + 1  # Above the best of that many flukes.

    chosen: list[int] = []
    rest, residual = present - present.mean(axis=0), logs - logs.mean()
    for freedom in range(len(rows) - 2, len(rows) // 3, -1):
        norms = np.linalg.norm(rest, axis=0)
        gains = np.abs(residual @ rest) / np.where(norms > 1e-6, norms, np.inf)
        best = int(gains.argmax())
        variance = max(residual @ residual - gains[best] ** 2, 1e-12) / freedom
        if gains[best] < least_t * math.sqrt(variance):
            break
        chosen.append(best)
        unit = rest[:, best] / norms[best]
        rest, residual = rest - np.outer(unit, unit @ rest), residual - unit * (unit @ residual)

    weights = np.linalg.lstsq(np.column_stack([present[:, chosen], np.ones(len(rows))]), logs)[0]
    found = []
    for term, weight in zip(chosen, weights, strict=False):
        parameter = space.parameters[columns[term]]
        name, value = parameter.name, parameter.values[indices[term]]
        if abs(weight) >= _LEAST_EFFECT:
            count = int(present[:, term].sum())
            found.append(Effect(name, value, _label(space, name, value), math.exp(weight), count))
    return sorted(found, key=lambda each: -each.size)


def _label(space: Space, name: str, value: str) -> str:
    setting = space.settings.get(name)
    if setting is None or not setting.is_flag or value not in setting.texts:
        return f"{name}={value}"
    return setting.texts[value]


def pareto_front(trials: Sequence[Trial]) -> list[Trial]:
    """The trials that no other beats in both of two objectives, by the first."""
    front: list[Trial] = []
    for trial in sorted((t for t in trials if len(t.relative) == 2), key=lambda t: t.relative):
        if not front or trial.relative[1] < front[-1].relative[1]:
            front.append(trial)
    return front


def candidates(space: Space, trials: Sequence[Trial], found: Sequence[Effect]) -> list[Config]:
    """Configurations for the finals, the most promising first.

    The best trials carry options that only happened to be on. So ahead of them goes the
    configuration with just the values that helped, though no trial may have had it.
    """
    ranked = sorted((each for each in trials if each.relative), key=lambda each: each.relative)
    configs = [each.config for each in ranked]
    if not configs:
        return []
    params = {BACKEND: configs[0].backend}
    conditions = {each.name: each.when for each in space.parameters}
    for effect in found:
        needs = {name: values[0] for name, values in conditions[effect.parameter].items()}
        wider = {**needs, effect.parameter: effect.value, **params}
        if effect.ratio < 1 and space.allowed(space.row(wider)[None])[0]:
            params = wider
    essence = space.config(params)
    if any(each.config == essence for each in trials if each.failure):
        return configs
    return [essence, *(each for each in configs if each != essence)]
