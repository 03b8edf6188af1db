"""Says which nodes of a model would run where, by asking the delegate on a virtual phone."""

import argparse
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from neuron_delegate.cli import arguments
from neuron_delegate.cli.output import Output, table
from neuron_delegate.errors import Error, InputError
from neuron_delegate.measure.record import Measurement, Outcome
from neuron_delegate.text import fold
from neuron_delegate.toolchain.pins import DEFAULT_TENSORFLOW

MODELLED = (
    "The delegate's own code decided this. The hardware's limits are modelled, so a real phone "
    "can refuse more or less: `bench` on one gives its answer."
)
_MOST_LISTED = 8  # Node numbers in one row of the text.


@dataclass(frozen=True)
class Node:
    index: int
    op: str
    runs_on: str
    kind: str = ""  # Of the refusal, if it runs on the CPU.
    reason: str = ""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a .tflite file, a SavedModel or a Keras file")
    parser.add_argument("--soc", required=True, help="the chip to model, such as d1300")
    parser.add_argument(
        "--backend",
        type=fold,
        choices=("neuron", "nnapi"),
        default="neuron",
        help="the runtime to try first (default: %(default)s)",
    )
    arguments.add_options(parser)
    parser.add_argument(
        "--tf", default=DEFAULT_TENSORFLOW, help="the TensorFlow pin to read it with"
    )
    parser.add_argument("--nodes", action="store_true", help="list every node, not only every op")


def run(args: argparse.Namespace, output: Output) -> int:
    from neuron_delegate.backends.choice import check_request, choose
    from neuron_delegate.measure.setup import Setup
    from neuron_delegate.measure.workload import Workload

    options = arguments.options(args)
    check_request(args.backend, None, options)
    workload = Workload.load(args.model)
    with Setup(["virtual"], args.soc, args.tf).rig(workload) as rig:
        result = rig.prepare(choose(rig.hardware, args.backend, ("nnapi", "cpu"), options))
    if result.outcome is not Outcome.OK:
        failure = InputError if result.outcome is Outcome.REFUSED else Error
        raise failure(f"cannot prepare {args.model}: {result.error}")
    nodes = _nodes(workload.model.ops, result)
    data = {
        "model": result.model,
        "soc": args.soc,
        "virtual": True,
        "caveat": MODELLED,
        "backend": result.backend,
        "fallback": result.fallback,
        "notes": result.notes,
        "accelerators": result.accelerators,
        "nodes_total": len(nodes),
        "nodes_on_cpu": sum(node.runs_on == "cpu" for node in nodes),
        "partitions": result.partitions,
        "nodes": nodes,
    }
    output.result(data, _text(result, nodes, args))
    return 0


def _nodes(ops: tuple[str, ...], result: Measurement) -> list[Node]:
    refusals = {each.node: each for each in result.refusals if each.subgraph == 0}
    return [
        Node(index, op, "cpu", refusal.kind, refusal.reason)
        if (refusal := refusals.get(index))
        else Node(index, op, result.backend)
        for index, op in enumerate(ops)
    ]


def _listed(indices: list[int]) -> str:
    more = len(indices) - _MOST_LISTED
    return ", ".join(map(str, indices[:_MOST_LISTED])) + (f" and {more} more" if more > 0 else "")


def _text(result: Measurement, nodes: list[Node], args: argparse.Namespace) -> str:
    on_cpu = Counter(node.op for node in nodes if node.runs_on == "cpu")
    summary = f"all {len(nodes)} nodes on the CPU"
    if result.backend != "cpu":
        summary = (
            f"{len(nodes) - on_cpu.total()} of {len(nodes)} nodes on {result.backend} "
            f"({', '.join(result.accelerators)}), in {result.partitions} "
            f"partition{'s' * (result.partitions != 1)}"
        )
    heading = [
        f"{result.model.name} on {args.soc}: {summary}",
        *(f"fallback: {reason}" for reason in result.fallback),
        *(f"note: {note}" for note in result.notes),
    ]
    if args.nodes:
        rows = ((node.index, node.op, node.runs_on, node.reason) for node in nodes)
        tables = [table(["node", "op", "runs on", "why"], rows)]
    else:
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
    return "\n\n".join(["\n".join(heading), *tables, MODELLED])
