"""What studies leave in the user's cache for later ones. Virtual and real are kept apart."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from neuron_delegate.measure.record import Config
from neuron_delegate.paths import cache_dir, write_atomically
from neuron_delegate.tune.trial import FORMAT, Identity, Trial, digest

T = TypeVar("T")

_log = logging.getLogger(__name__)
_MOST_STUDIES = 4


@dataclass(frozen=True)
class Earlier:
    title: str
    identity: Identity
    results: Sequence[tuple[Config, tuple[float, ...] | None]]  # None for a failure.


def _folder(identity: Identity, kind: str) -> Path:
    return cache_dir() / f"tuning-{FORMAT}" / ("virtual" if identity.virtual else "real") / kind


def _read(path: Path, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, msgspec.DecodeError) as error:
        _log.debug("nothing remembered in %s: %s", path, error)
        return None


def remember_study(title: str, identity: Identity, trials: Sequence[Trial]) -> None:
    """Adds to what the same study found in other folders."""
    path = _folder(identity, "studies") / f"{identity.digest}.json"
    results = [(each.config, each.relative or None) for each in trials]
    if before := _read(path, Earlier):
        measured = {digest(config) for config, _ in results}
        results += [each for each in before.results if digest(each[0]) not in measured]
    if results:
        write_atomically(path, msgspec.json.encode(Earlier(title, identity, results)))


def earlier_studies(identity: Identity) -> list[Earlier]:
    """Of this model on any phone, then of other models on this firmware; the closest first."""

    def closeness(other: Identity) -> tuple[bool, ...]:
        firmware = (other.chip, other.firmware) == (identity.chip, identity.firmware)
        return other.model == identity.model, firmware, other.chip == identity.chip

    paths = _folder(identity, "studies").glob("*.json")
    newest_first = sorted(paths, key=lambda path: -path.stat().st_mtime)
    related = [
        each
        for path in newest_first
        if (each := _read(path, Earlier))
        and each.identity.objectives == identity.objectives
        and set(each.identity.backends) & set(identity.backends)
        and any(closeness(each.identity)[:2])
    ]
    return sorted(related, key=lambda each: closeness(each.identity), reverse=True)[:_MOST_STUDIES]


def _answers_path(identity: Identity, runtime: str) -> Path:
    name = digest(identity.chip, identity.firmware, runtime)
    return _folder(identity, "compile-options") / f"{name}.json"


def compile_answers(identity: Identity, runtime: str) -> dict[str, str]:
    """For each compile option that was tried on this firmware, why it failed, or else nothing."""
    return _read(_answers_path(identity, runtime), dict[str, str]) or {}


def remember_compile_answers(identity: Identity, runtime: str, answers: Mapping[str, str]) -> None:
    merged = {**compile_answers(identity, runtime), **answers}
    write_atomically(_answers_path(identity, runtime), msgspec.json.encode(merged))
