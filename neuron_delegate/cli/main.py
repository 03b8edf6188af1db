"""The entry point: finds the command, and turns errors into a message and an exit status."""

import argparse
import atexit
import gc
import importlib
import io
import logging
import signal
import sys
from collections.abc import Sequence
from typing import cast

from neuron_delegate.cli.output import Output
from neuron_delegate.errors import DeviceError, Error

# Each is a module here with add_arguments(parser) and run(args, output) -> exit status.
COMMANDS = {
    "build": "build the delegate against a pinned TensorFlow",
    "devices": "list phones with their SoC and state",
    "backends": "list the ways that a device can run a model",
    "doctor": "check this machine and a phone",
    "inspect": "say which nodes of a model would run where, with no phone",
    "bench": "measure one configuration, or compare backends",
    "compare": "alternate two models, configurations or builds",
    "evaluate": "measure accuracy on labelled data, or against a float model",
    "diagnose": "find the layer that is wrong, and where the time goes",
    "tune": "search for a model's best options",
    "export": "merge tuned.yaml files into one file for an app",
    "nightly": "judge reference phones against their baselines",
}
INTERRUPTED = 128 + signal.SIGINT


def _parser(words: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="neuron-delegate", description="TensorFlow Lite on MediaTek's APU."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in words[:1]:  # Importing the other commands would only slow this one.
            module = importlib.import_module(f"neuron_delegate.cli.{name}")
            module.add_arguments(command)
            command.add_argument("--json", action="store_true", help="print one JSON object")
            command.add_argument("-v", "--verbose", action="store_true", help="log every step")
            command.set_defaults(run=module.run)
    return parser


def _run(args: argparse.Namespace, output: Output) -> int:
    named = getattr(args, "device", None) or getattr(args, "default_device", "")
    if not (named if isinstance(named, str) else named[0]).startswith("virtual"):
        return int(args.run(args, output))
    from neuron_delegate.virtual.process import head_start

    with head_start():
        return int(args.run(args, output))


def main(argv: Sequence[str] | None = None) -> int:
    # Nearly all objects come from imports and last to the end, so few collections free anything.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    cast(io.TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8", errors="backslashreplace")
    words = sys.argv[1:] if argv is None else argv
    args = _parser(words).parse_args(words)
    output = Output(json=args.json)
    output.start_logging(logging.DEBUG if args.verbose else logging.INFO)
    # A scheduler's stop or a closed terminal unwinds as Ctrl-C does, so that no run is left going.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:  # As nohup leaves it.
            signal.signal(ending, signal.default_int_handler)
    try:
        return _run(args, output)
    except Error as error:
        return output.fail(str(error), error.exit_status)
    except OSError as error:
        logging.getLogger(__name__).debug("the system refused a call", exc_info=True)
        return output.fail(str(error), DeviceError.exit_status)
    except KeyboardInterrupt:
        return output.fail("interrupted", INTERRUPTED)
    except MemoryError:
        return output.fail("this machine has run out of memory", DeviceError.exit_status)
    except Exception as error:  # Python's own status for it is 1, which means a regression here.
        logging.getLogger(__name__).debug("where it happened", exc_info=True)
        message = f"a fault in neuron-delegate itself: {error!r}; -v shows where, for a bug report"
        return output.fail(message, DeviceError.exit_status)
