"""One binary in Google's Python runtimes, from the oldest pinned release to the newest."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from neuron_delegate.model.sample import sample_model
from neuron_delegate.paths import cache_dir
from neuron_delegate.toolchain.cache import once
from neuron_delegate.toolchain.packages import conda_env
from tests.delegate import models

WHEELS = {  # tflite-runtime for Python 3.9 on x86-64 Linux
    "2.8.0": "cb3846d3deb6bee806e6435e0e2e448c5a5cb5c8e7c1e0a302f5797a4bf985ba",
    "2.14.0": "4aa740210a0fd9e4db4a46e9778914846b136e161525681b41575ca4896158fb",
}


def old_runtime(version):
    """A Python that can run it, and the folder that it is installed in."""

    def install(folder):
        requirement = folder / "requirement.txt"
        requirement.write_text(f"tflite-runtime=={version} --hash=sha256:{WHEELS[version]}")
        pip = [python, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
        subprocess.run([*pip, "--requirement", requirement], check=True)

    python = conda_env(["python 3.9.*", "numpy <2", "pip"]) / "bin" / "python"
    return python, once(cache_dir() / "packages" / f"tflite-runtime-{version}", install)


@pytest.mark.parametrize("use_ahwb", [False, True])
@pytest.mark.parametrize("version", [*WHEELS, "ai_edge_litert"])
def test_load_delegate(build, start, tmp_path, version, use_ahwb):
    phone = start("permissive").phone
    python, module, env = sys.executable, version, {**os.environ, **phone.env}
    if version in WHEELS:
        python, env["PYTHONPATH"] = old_runtime(version)
        module = "tflite_runtime"
    cases = {  # How many nodes are left on the CPU, and how far an output may be off.
        sample_model(): (0, 2),
        models.chain(tmp_path, "FULLY_CONNECTED", "TANH", "SOFTMAX"): (0, 1e-4),
        models.half_weights(tmp_path): (0, 1e-4),
        models.recurrent(tmp_path): (0, 1e-4),
        models.dynamic(tmp_path): (3, 1e-4),
        models.loop(tmp_path, turns=3): (1, 1e-4),
    }
    script = Path(__file__).with_name("python_app.py")
    command = [python, script, module, build.delegate, str(use_ahwb), *cases]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for report, (on_cpu, tolerance) in zip(json.loads(done.stdout), cases.values(), strict=True):
        assert (report["backend"], report["nodes_on_cpu"]) == ("neuron", on_cpu)
        assert report["error"] <= tolerance
    assert len(phone.calls("Execution_compute")) > len(cases)
    assert phone.live() == {}
