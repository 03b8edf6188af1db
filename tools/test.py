#!/usr/bin/env python3
"""Runs every check, from a fresh clone. Given arguments, it runs pytest alone with them."""

import sys

import _bootstrap

_bootstrap.run(str(_bootstrap.ROOT / "tools" / "_checks.py"), *sys.argv[1:], extra="dev")
