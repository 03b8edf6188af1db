#!/usr/bin/env python3
"""Runs the pinned Bazel as `neuron-delegate build` does: tools/bazel.py build //:dist"""

import os
import sys
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parent.parent)]
try:
    from neuron_delegate.errors import Error
    from neuron_delegate.toolchain import bazel, targets
except ModuleNotFoundError:
    import _bootstrap

    _bootstrap.run(__file__, *sys.argv[1:])

verb, *words = sys.argv[1:] or ["help"]
try:
    if verb in ("aquery", "build", "cquery", "info", "run", "test"):
        configs = {f"--config={name}": name for name in targets.TARGETS}
        target = next((configs[word] for word in words if word in configs), targets.HOST)
        words = bazel.flags(targets.find(target)) + [word for word in words if word not in configs]
    elif verb == "query":
        words += [flag for flag in bazel.flags(targets.find(targets.HOST)) if "--repo_env" in flag]
    command = [*bazel.startup(), verb, *words]
except Error as error:
    sys.exit(f"error: {error}")
os.execv(command[0], command)
