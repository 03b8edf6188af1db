"""A real slowdown in a copy of the delegate's source, from the alarm to its commit."""

import shutil
import subprocess
import sys

import pytest

from neuron_delegate.paths import ROOT
from tests.support.cli import cli, cli_json

DELEGATE = "neuron_delegate/native/delegate/delegate.cc"
INVOKE = "TfLiteStatus InvokeKernel(TfLiteContext* context, TfLiteNode* node) {\n"
WASTE = "  for (volatile int i = 0; i < 30000000; i = i + 1) continue;\n"


@pytest.fixture
def checkout(build, tmp_path, monkeypatch):
    """A copy of the project, which commands run from."""
    folder = tmp_path / "a checkout"
    for name in ("neuron_delegate", "bazel", "tuning"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in (".bazelrc", ".bazelversion", ".gitignore", "BUILD", "WORKSPACE"):
        shutil.copy(ROOT / name, folder)
    monkeypatch.chdir(folder)
    yield folder
    bazel = "import subprocess as s, neuron_delegate.toolchain.bazel as b; s.run([*b.startup(), "
    subprocess.run([sys.executable, "-c", bazel + "'clean', '--expunge'])"], check=True)


def git(*words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", *identity, *words], text=True).strip()


def commit(message):
    git("add", "--all")
    git("commit", "--allow-empty", "--no-gpg-sign", "--message", message)
    return git("rev-parse", "HEAD")


def test_a_real_slowdown_is_tied_to_its_commit(checkout, tmp_path):
    # With the phone's modelled times scaled away, what is timed is the host's real work.
    (tmp_path / "phone.yaml").write_text("extends: d1300\ntiming: {scale: 0.001}")
    (tmp_path / "lab.yaml").write_text("""
        phones: {name: "Lab's $phone", device: virtual:phone.yaml}
        effort: {runs: 3, inferences: 9, cool_down_s: 0}
        thresholds: {latency: 300, startup: 1000}  # The host may be busy.
    """)
    out, source = tmp_path / "out", checkout / DELEGATE
    night = ["nightly", "--config", tmp_path / "lab.yaml", "--out", out]
    git("init", "--quiet")
    good = commit("Start")
    cli(*night)

    sound = source.read_text()
    assert INVOKE in sound
    source.write_text(sound + "#error unfinished\n")
    broken = commit("Break the build")
    assert cli_json(*night, status=1)["counts"] == {"build failed": 1}
    source.write_text(sound)
    commit("Mend the build")
    source.write_text(sound.replace(INVOKE, INVOKE + WASTE))
    culprit = commit("Waste time")
    bad = commit("Go on")

    (cell,) = cli_json(*night, status=1)["cells"]
    assert (cell["verdict"], cell["alternated"]) == ("slower", True)
    assert (cell["blame"]["last_good"], cell["blame"]["first_bad"]) == (good, bad)

    history = (out / "history.db").read_bytes()
    (tmp_path / "lab.yaml").unlink()
    said = subprocess.check_output(cell["commands"]["bisect"], shell=True, text=True)
    assert f"{culprit} is the first bad commit" in said
    git("checkout", "--quiet", broken)
    assert subprocess.run(cell["commands"]["check"], shell=True).returncode == 125
    assert (out / "history.db").read_bytes() == history
