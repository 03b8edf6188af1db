#!/usr/bin/env python3
"""Runs every check, from a fresh clone. Given arguments, it runs pytest alone with them."""

import os
import sys

import _bootstrap

# TensorFlow is large, so elsewhere the few tests that need it are skipped.
extras = ("dev", "tensorflow") if os.environ.get("CI") else ("dev",)
_bootstrap.run(str(_bootstrap.ROOT / "tools" / "_checks.py"), *sys.argv[1:], extras=extras)
