import shutil
import subprocess

import pytest

from neuron_delegate.paths import cache_dir
from neuron_delegate.toolchain import bazel


@pytest.fixture(autouse=True)
def no_ndk_of_the_users(request, monkeypatch):
    if "real_ndk" not in request.fixturenames:
        monkeypatch.delenv("ANDROID_NDK_HOME", raising=False)
        monkeypatch.delenv("ANDROID_HOME", raising=False)


@pytest.fixture
def own_cache(tmp_path, monkeypatch, build):
    """A cache with the downloads and compiled objects of the real one, but no build and no NDK."""
    folder = tmp_path / "own cache"
    folder.mkdir()
    for name in ("actions", "conda", "packages"):
        (cache_dir() / name).mkdir(exist_ok=True)
        (folder / name).symlink_to(cache_dir() / name)
    start = bazel.startup()[:-1]
    monkeypatch.setenv("NEURON_DELEGATE_CACHE", str(folder))
    yield folder
    for base in folder.glob("trees/*/bazel"):
        stop = [*start, f"--output_base={base}", "shutdown"]
        subprocess.run(stop, cwd=bazel.workspace(), capture_output=True)
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def script(tmp_path):
    """Writes a shell script under the test's folder."""

    def write(name, body):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    return write
