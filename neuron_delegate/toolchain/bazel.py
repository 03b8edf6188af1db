"""Finds or installs the pinned Bazel, and runs it on the project's workspace."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlparse

from neuron_delegate.errors import Error
from neuron_delegate.paths import PACKAGE, ROOT, cache_dir
from neuron_delegate.toolchain import process
from neuron_delegate.toolchain.cache import locked, once, short_hash
from neuron_delegate.toolchain.packages import conda_env, maven_aar
from neuron_delegate.toolchain.pins import DEFAULT_TENSORFLOW, pins

BUILD_TIMEOUT_S = 3600


def tree_folder() -> Path:
    """Where Bazel works on this source tree."""
    return cache_dir() / "bazel" / short_hash(ROOT)


def workspace() -> Path:
    return ROOT


@cache
def _program() -> list[str]:
    version = (ROOT / ".bazelversion").read_text().strip()
    prefix = conda_env([f"bazel =={version}"])
    # The package's wrapper splits arguments at spaces, so this does its work instead.
    return [
        str(prefix / "bin" / "bazel-real"),
        f"--output_user_root={prefix / 'share' / 'bazel'}",
        f"--server_javabase={prefix / 'lib' / 'jvm'}",
    ]


def command(verb: str, tf: str = DEFAULT_TENSORFLOW) -> list[str]:
    """The start of a Bazel command line, to be run in `workspace()`."""
    tflite = maven_aar("org.tensorflow", "tensorflow-lite", tf, pins().for_tensorflow(tf).runtime)
    words = [*_program(), f"--output_base={tree_folder()}", verb]
    if verb in ("build", "test", "run", "cquery", "aquery", "query", "info"):
        words += [
            f"--repo_env=NEURON_TFLITE_HOME={tflite}",
            f"--disk_cache={cache_dir() / 'bazel' / 'actions'}",
        ]
    return words


def build_labels(labels: Sequence[str], config: str | None = None) -> list[Path]:
    """Builds for this machine, and returns each label's files in turn."""
    flags = [f"--config={config}"] if config else []
    with locked(tree_folder()):
        process.run(
            [*command("build"), *flags, *labels], cwd=workspace(), timeout_s=BUILD_TIMEOUT_S
        )
        return [
            tree_folder() / "execroot" / "neuron_delegate" / line
            for label in labels
            for line in process.run(
                [*command("cquery"), *flags, "--output=files", label],
                cwd=workspace(),
                timeout_s=BUILD_TIMEOUT_S,
            ).splitlines()
        ]
