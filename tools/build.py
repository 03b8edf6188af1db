#!/usr/bin/env python3
"""`neuron-delegate build`, from a fresh clone."""

import _bootstrap

_bootstrap.command("build")
