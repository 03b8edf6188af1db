"""The checks that tools/test.py runs. Each runs even if an earlier one failed."""

import os
import subprocess
import sys
from pathlib import Path

from neuron_delegate.paths import ROOT
from neuron_delegate.toolchain.packages import conda_env

FOLDERS = ("bazel", "benchmarks", "neuron_delegate", "tests", "tuning")


def _files(*patterns: str) -> list[str]:
    found = (ROOT.glob(f"{folder}/**/{pattern}") for folder in FOLDERS for pattern in patterns)
    return [str(path.relative_to(ROOT)) for paths in found for path in paths]


def _checks() -> dict[str, list[str]]:
    buildifier = str(conda_env(["buildifier 8.*"]) / "bin" / "buildifier")
    starlark = ["BUILD", "WORKSPACE", *_files("*BUILD", "*.bzl")]
    # Bazel 7 has the C++ rules built in; loading them would need rules_cc to be downloaded.
    native = ",".join(f"-native-cc-{rule}" for rule in ("binary", "library", "test", "toolchain"))
    return {
        "ruff check": ["ruff", "check"],
        "ruff format": ["ruff", "format", "--check"],
        "mypy": ["mypy"],
        "lint-imports": ["lint-imports", "--no-logo"],
        "clang-format": ["clang-format", "--dry-run", "--Werror", *_files("*.cc", "*.h", "*.java")],
        "buildifier": [buildifier, "-mode=check", "-lint=warn", f"-warnings={native}", *starlark],
        "pytest": ["pytest", "--numprocesses=auto", "--maxprocesses=8", "--dist=loadfile"],
    }


def main(arguments: list[str]) -> int:
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    if arguments:
        return subprocess.call(["pytest", *arguments])
    failed = []
    for name, command in _checks().items():
        print(f"== {name}", flush=True)
        if subprocess.call(command, cwd=ROOT):
            failed.append(name)
    print(f"failed: {', '.join(failed)}" if failed else "every check passed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
