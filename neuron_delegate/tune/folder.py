"""The output folder, which belongs to one study."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from neuron_delegate import yaml_file
from neuron_delegate.errors import InputError
from neuron_delegate.measure.tuned import Tuned
from neuron_delegate.tune.store import identity_in
from neuron_delegate.tune.trial import Identity

STUDY, TUNED, REPORT = "study.db", "tuned.yaml", "report.html"
DEFAULT_PARENT = Path("out", "tune")


def _take(folder: Path, identity: Identity) -> filelock.BaseFileLock:
    advice = "Choose another --out."
    lock = filelock.FileLock(folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"another tune is running in {folder}. {advice}") from None
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
    try:
        held = identity_in(folder / STUDY)
        if held and (differences := identity.differences(held)):
            what = " and ".join(differences)
            raise InputError(f"{folder} holds a study that differs in its {what}. {advice}")
        if (folder / TUNED).exists():
            tuned_for = yaml_file.load(folder / TUNED, Tuned).tuned_for
            if tuned_for is None or tuned_for.study != identity.digest:
                raise InputError(f"{folder / TUNED} is not this study's. {advice}")
    except InputError:
        lock.release()
        raise
    return lock


@contextmanager
def own_folder(out: Path | None, model: str, identity: Identity) -> Iterator[Path]:
    """Holds `out`, or the first of MODEL-CHIP, MODEL-CHIP-2, ... that is ours or is unused."""
    chip = "virtual" if identity.virtual else identity.chip or "local"
    name = re.sub(r"[^\w.+-]+", "_", f"{model[:50]}-{chip}")
    for number in itertools.count(1):
        folder = out or DEFAULT_PARENT / (name if number == 1 else f"{name}-{number}")
        try:
            lock = _take(folder, identity)
            break
        except InputError:
            if out or not folder.exists():
                raise
    try:
        yield folder
    finally:
        lock.release()
