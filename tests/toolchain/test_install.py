"""The product as it is installed, away from the checkout and with no network."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from neuron_delegate.paths import ROOT
from tests.support.needs import need

# With a process namespace too, so that the Bazel server ends with the command.
OFFLINE = [
    *("unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'ip link set lo up && "$@"', "sh"),
]


def uv(*words):
    subprocess.run([find_uv_bin(), "--quiet", *words], check=True)


def listing(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_builds_and_tunes(source, build, own_cache, tmp_path):
    offline = shutil.which("unshare") and not subprocess.call([*OFFLINE, "true"])
    need(offline, "unshare and ip cannot make a private network here")
    if source == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
        commit = ""
    else:
        need((ROOT / ".git").exists(), "this is not a git checkout")
        package = f"git+{ROOT.as_uri()}"
        commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    venv, home, work = (tmp_path / name for name in ("venv", "home", "work"))
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, package)
    home.mkdir()
    work.mkdir()
    installed = listing(venv)

    def run(*words):
        env = {
            "HOME": str(home),
            "NEURON_DELEGATE_CACHE": str(own_cache),
            "PATH": os.environ["PATH"],
            "PYTHONPYCACHEPREFIX": str(tmp_path / "bytecode"),
        }
        command = [*OFFLINE, venv / "bin" / "neuron-delegate", *words, "--json"]
        return json.loads(subprocess.check_output(command, cwd=work, env=env))

    (built,) = run("build", "--target", "host")["builds"]
    assert built["revision"] == commit
    if source == "wheel":
        assert (built["id"], built["files"]) == (build.id, build.files)
    tuned = run("tune", "--soc", "d1300", "--device", "virtual", "--trials", "3", "--out", "tuned")
    assert tuned["best"]["backend"] == "neuron"
    assert tuned["best"]["accuracy"]["passed"]

    assert sorted(path.name for path in work.iterdir()) == ["out", "tuned"]
    assert listing(home) == {}
    assert listing(venv) == installed
