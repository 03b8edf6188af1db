#!/usr/bin/env python3
"""Runs the pinned Bazel with the pinned TensorFlow Lite: tools/bazel.py build //..."""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from neuron_delegate.toolchain import bazel

words = [*bazel.command(sys.argv[1]), *sys.argv[2:]]
os.execv(words[0], words)
