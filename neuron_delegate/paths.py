"""Where the project's own files and the user's cache are."""

import os
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).resolve().parent
# Holds WORKSPACE, bazel/ and tuning/: the checkout, or the copy that a wheel carries.
ROOT = PACKAGE / "_root" if (PACKAGE / "_root").is_dir() else PACKAGE.parent
TUNING = ROOT / "tuning"


def cache_dir() -> Path:
    """The one folder, besides a command's output folder, that is ever written to."""
    chosen = os.environ.get("NEURON_DELEGATE_CACHE")
    return Path(chosen).resolve() if chosen else platformdirs.user_cache_path("neuron-delegate")
