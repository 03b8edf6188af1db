"""The flags that several commands share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from neuron_delegate.errors import InputError
from neuron_delegate.text import fold
from neuron_delegate.toolchain.pins import DEFAULT_TENSORFLOW

if TYPE_CHECKING:
    from neuron_delegate.measure.setup import Setup

N = TypeVar("N", int, float)


def positive(kind: type[N]) -> Callable[[str], N]:
    def parse(text: str) -> N:
        if not 0 < (value := kind(text)) < math.inf:
            raise ValueError(text)
        return value

    parse.__name__ = f"positive {kind.__name__}"  # argparse words its error from this.
    return parse


def add_setup(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        action="append",
        default=[],
        help="an adb serial, local, virtual or virtual:PROFILE (default: attached phones)",
    )
    parser.add_argument("--soc", help="the chip that the device must have, such as d1300")
    parser.add_argument(
        "--tf", default=DEFAULT_TENSORFLOW, help="TensorFlow pin (default: %(default)s)"
    )
    parser.add_argument("--build", type=Path, metavar="DIR", help="use what `build` wrote there")


def setup(args: argparse.Namespace) -> "Setup":
    from neuron_delegate.measure.setup import Setup

    return Setup(args.device, args.soc, args.tf, args.build)


def _backend_list(text: str) -> list[str]:
    return [] if fold(text) == "none" else [fold(each) for each in text.split(",")]


def add_backend(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backend", type=fold, help="one that `backends` lists, or all (default: by the chip)"
    )
    parser.add_argument(
        "--fallback",
        type=_backend_list,
        metavar="LIST",
        help="the backends to fall back to, in order and separated by commas; none forbids it",
    )
    add_options(parser)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--option",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="an option of the backend; may be repeated",
    )


def options(args: argparse.Namespace) -> dict[str, str]:
    result: dict[str, str] = {}
    for text in args.option:
        key, equals, value = text.partition("=")
        if not (key and equals):
            raise InputError(f"--option takes KEY=VALUE, not {text!r}")
        if result.setdefault(key.strip(), value) != value:
            raise InputError(f"option {key} is given twice")
    return result


def add_workload(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--inputs",
        type=Path,
        metavar="FILE",
        help="your own inputs, as npy or npz (default: seeded)",
    )
    parser.add_argument(
        "--tolerance",
        type=float,
        metavar="SHARE",
        help="the allowed difference from the CPU, as a share of each output's largest value",
    )
