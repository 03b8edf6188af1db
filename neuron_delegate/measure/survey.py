"""Compares every backend that a device has."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from tqdm import tqdm

from neuron_delegate.backends import registry
from neuron_delegate.errors import InputError, unknown
from neuron_delegate.measure.compare import alternate
from neuron_delegate.measure.record import Config, Measurement, Plan
from neuron_delegate.measure.rig import Rig


@dataclass(frozen=True)
class Survey:
    results: list[Measurement]  # Each backend's middle round, or its failure; fastest first.
    unavailable: Mapping[str, str]  # The reason, by backend.


def share_out(options: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """Options by backend. BACKEND.KEY is for that one; a bare key, for each that declares it."""
    backends = registry.every().values()
    shares: dict[str, dict[str, str]] = {backend.name: {} for backend in backends}
    for key, value in options.items():
        prefix, dot, name = key.partition(".")
        if dot:
            shares[registry.get(prefix).name][name] = value
            continue
        takers = [each for each in backends if any(key == option.name for option in each.options)]
        if not takers:
            declared = {option.name for each in backends for option in each.options}
            raise unknown("option", key, sorted(declared))
        if key == "library":
            raise InputError("say whose library it is, as in external.library=FILE")
        for backend in takers:
            shares[backend.name].setdefault(key, value)
    return {name: registry.get(name).checked(share) for name, share in shares.items()}


def survey(rig: Rig, shares: Mapping[str, Mapping[str, str]], plan: Plan, rounds: int) -> Survey:
    matches = {name: registry.get(name).match(rig.hardware, shares[name]) for name in shares}
    names = [name for name, match in matches.items() if match.available]
    failures: dict[str, Measurement] = {}

    def measure(name: str) -> Measurement:
        progress.set_postfix_str(name)
        result = failures.get(name) or rig.measure(Config(name, shares[name]), plan)
        if not result.counts:
            failures[name] = result
        progress.update()
        return result

    with tqdm(total=len(names) * rounds, disable=None, leave=False, unit="run") as progress:
        measured = alternate({name: partial(measure, name) for name in names}, rounds)
    results = [
        failures.get(name) or sorted(measured[name], key=_rank)[rounds // 2] for name in names
    ]
    unavailable = {name: match.reason for name, match in matches.items() if not match.available}
    return Survey(sorted(results, key=_rank), unavailable)


def _rank(result: Measurement) -> float:
    return result.latency_us.median if result.counts and result.latency_us else float("inf")
