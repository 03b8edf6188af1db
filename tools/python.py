#!/usr/bin/env python3
"""The Python of the checkout's .venv, which is made first if need be."""

import sys

import _bootstrap

_bootstrap.run(*sys.argv[1:])
