"""`devices`: every phone that adb lists, ready or not."""

import argparse
from dataclasses import asdict
from typing import Any

from neuron_delegate.cli.output import Output, table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", action="append", default=[], help="list only this one; it may be virtual"
    )


def run(args: argparse.Namespace, output: Output) -> int:
    from neuron_delegate.device.select import list_devices
    from neuron_delegate.device.socs import identify

    listing: list[dict[str, Any]] = []
    for each in list_devices(args.device):
        listing.append({"name": each.name, "state": each.state, "advice": each.advice})
        if device := each.device:
            chip = identify(device.properties)
            listing[-1] |= asdict(device.info) | {
                "virtual": device.virtual,
                "chip": chip.name,
                "socs": [soc.key for soc in chip.socs],
                "apu": chip.socs[0].apu if chip.socs else "",
                "evidence": chip.evidence,
            }
    columns = ["name", "state", "model", "chip", "apu", "target"]
    lines = [table(columns, ([row.get(key) or None for key in columns] for row in listing))]
    for row in listing:
        if remark := row["advice"] or ", ".join(row.get("evidence", ())):
            lines.append(f"{row['name']}: {'virtual; ' * row.get('virtual', False)}{remark}")
    nothing = "No phone is attached. --device virtual gives any command a simulated one."
    output.result({"devices": listing}, "\n".join(lines) if listing else nothing)
    return 0
