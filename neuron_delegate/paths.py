"""Where the project's own files and the user's cache are."""

import hashlib
import os
import uuid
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


def write_atomically(path: Path, content: bytes) -> None:
    """Whenever the process dies, the file is either as it was or whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def cached_file(name: str, content: bytes) -> Path:
    """A file of that name and content in the cache."""
    path = cache_dir() / "files" / hashlib.sha256(content).hexdigest()[:16] / name
    if not path.exists():
        write_atomically(path, content)
    return path
