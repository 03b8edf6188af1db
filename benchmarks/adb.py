#!/usr/bin/env -S sh -c 'exec "${0%/*}/../tools/python.py" "$0" "$@"'
"""Times our calls over adb beside the adb program's, on a real adbd with a virtual phone."""

import argparse
import importlib
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from neuron_delegate.device.select import open_devices
from neuron_delegate.measure.compare import alternate
from neuron_delegate.toolchain.build import ensure_built
from neuron_delegate.virtual.phone import VirtualPhone
from neuron_delegate.virtual.profile import load_profile


def timed_ms(*calls: Callable[[], object]) -> Callable[[], float]:
    def run() -> float:
        start = time.perf_counter()
        for call in calls:
            call()
        return 1e3 * (time.perf_counter() - start)

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=300, help="of the file that is pushed")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    adbd = importlib.import_module("tests.support.adbd")
    with (
        VirtualPhone(load_profile("d1300"), ensure_built().virtual_libraries) as virtual,
        adbd.AdbPhone(virtual.env) as phone,
        tempfile.TemporaryDirectory() as folder,
    ):
        model = Path(folder, "model")
        model.write_bytes(os.urandom(args.megabytes << 20))
        os.environ.update(phone.env)
        with open_devices([phone.serial], None) as (device,), device.reserve():
            push = timed_ms(lambda: device.push({"model": model}))
            peer_push = timed_ms(lambda: phone.adb("push", "--sync", model, "/var/tmp/peer"))
            figures = {"first_push_ms": push(), "peer_first_push_ms": peer_push()}
            repeated = {
                "unchanged_push_ms": push,
                "peer_unchanged_push_ms": peer_push,
                "run_and_sensors_ms": timed_ms(
                    lambda: device.run(["true"], timeout_s=60), device.sensors
                ),
                "peer_run_and_sensors_ms": timed_ms(
                    lambda: phone.adb("shell", "true"),
                    lambda: phone.adb("shell", "dumpsys thermalservice; dumpsys battery"),
                ),
            }
            rounds = alternate(repeated, 30)
    figures |= {name: statistics.median(times) for name, times in rounds.items()}
    text = "\n".join(f"{name:<26}{value:9.1f}" for name, value in figures.items())
    print(json.dumps(figures) if args.json else text)


if __name__ == "__main__":
    main()
