"""Says which nodes of a model would run where, by asking the delegate on a device."""

from __future__ import annotations

import argparse
from collections import Counter, defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from neuron_delegate.cli import arguments
from neuron_delegate.cli.output import Output, table
from neuron_delegate.errors import InputError
from neuron_delegate.text import fold

if TYPE_CHECKING:
    from neuron_delegate.measure.inspection import Inspection, SignaturePlacement

_MOST_LISTED = 8  # Node numbers in one row of the text.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", type=Path, help="a .tflite file, a .task bundle, a SavedModel or a Keras file"
    )
    parser.add_argument("--soc", help="the chip to model, such as d1300")
    parser.add_argument(
        "--device", help="virtual:PROFILE or an adb serial (default: the virtual phone of --soc)"
    )
    parser.set_defaults(default_device="virtual")
    parser.add_argument(
        "--backend",
        type=fold,
        choices=("neuron", "nnapi"),
        default="neuron",
        help="the runtime to try first (default: %(default)s)",
    )
    arguments.add_options(parser)
    arguments.add_pin(parser)
    arguments.add_signature_and_shape(parser)
    parser.add_argument("--nodes", action="store_true", help="list every node, not only every op")


def run(args: argparse.Namespace, output: Output) -> int:
    from neuron_delegate.backends.choice import check_request, choose
    from neuron_delegate.measure.inspection import inspect
    from neuron_delegate.measure.setup import Setup
    from neuron_delegate.measure.workload import Workload

    if not (args.soc or args.device):
        raise InputError("name a chip with --soc, such as d1300, or a device with --device")
    options = arguments.options(args)
    check_request(args.backend, None, options)
    workload = Workload.load(args.model, signature=args.signature, shapes=args.shape)
    with Setup([args.device or args.default_device], args.soc, args.tf).rig(workload) as rig:
        found = inspect(rig, choose(rig.hardware, args.backend, ("nnapi", "cpu"), options))
    # The chosen signature's fields are at the top level too.
    data = {**vars(found), "soc": args.soc or found.soc, **vars(found.signatures[0])}
    shown = found.signatures[: 1 if args.signature else None]
    parts = [_text(found, each, args) for each in shown]
    output.result(data, "\n\n".join(filter(None, [*parts, _remarks(found), found.caveat])))
    return 0


def _listed(indices: list[int]) -> str:
    more = len(indices) - _MOST_LISTED
    return ", ".join(map(str, indices[:_MOST_LISTED])) + (f" and {more} more" if more > 0 else "")


def _remarks(found: Inspection) -> str:
    lines = [f"fallback: {reason}" for reason in found.fallback]
    return "\n".join(lines + [f"note: {note}" for note in found.notes])


def _heading(found: Inspection, placed: SignaturePlacement, where: str) -> str:
    name, total = found.model.name, placed.nodes_total
    if len(found.signatures) > 1:
        name += f", signature {placed.signature},"
    if placed.backend == "cpu":
        return f"{name} on {where}: all {total} nodes on the CPU"
    heading = (
        f"{name} on {where}: {total - placed.nodes_on_cpu} of {total} nodes on {placed.backend} "
        f"({', '.join(found.accelerators)}), in {placed.partitions} "
        f"partition{'s' * (placed.partitions != 1)}"
    )
    if placed.work_on_apu is not None:
        heading += f"\n{placed.work_on_apu:.0%} of the multiply-adds run on the APU"
    return heading


def _text(found: Inspection, placed: SignaturePlacement, args: argparse.Namespace) -> str:
    nodes = placed.nodes
    if args.nodes:
        rows = ((x.index, x.op, x.runs_on, x.accelerator, x.reason) for x in nodes)
        tables = [table(["node", "op", "runs on", "accelerator", "why"], rows)]
    else:
        on_cpu = Counter(node.op for node in nodes if node.runs_on == "cpu")
        counts = Counter(node.op for node in nodes).most_common()
        by_op = ((op, count - on_cpu[op], on_cpu[op]) for op, count in counts)
        tables = [table(["op", "delegated", "on the CPU"], by_op)]
        refused = defaultdict(list)
        for node in nodes:
            if node.reason:
                refused[node.op, node.reason].append(node.index)
        if refused:
            reasons = ((_listed(indices), *why) for why, indices in refused.items())
            tables.append(table(["nodes", "op", "why it stays on the CPU"], reasons))
    return "\n\n".join([_heading(found, placed, args.device or args.soc), *tables])
