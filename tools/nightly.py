#!/usr/bin/env python3
"""`neuron-delegate nightly`, from a fresh clone."""

import _bootstrap

_bootstrap.command("nightly")
