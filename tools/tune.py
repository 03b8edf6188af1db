#!/usr/bin/env python3
"""`neuron-delegate tune`, from a fresh clone."""

import _bootstrap

_bootstrap.command("tune")
