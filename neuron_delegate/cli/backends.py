"""`backends`: what each backend says about a device."""

import argparse
from dataclasses import asdict

from neuron_delegate.cli import arguments
from neuron_delegate.cli.output import Output, table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_setup(parser)
    parser.add_argument("--options", action="store_true", help="list each backend's options too")


def run(args: argparse.Namespace, output: Output) -> int:
    from neuron_delegate.backends import registry
    from neuron_delegate.backends.choice import choose
    from neuron_delegate.errors import InputError

    backends = registry.every().values()
    with arguments.setup(args).hardware() as hardware:
        matches = {each.name: each.match(hardware) for each in backends}
        try:
            default: str | None = choose(hardware).backend
            decision = f"the default is {default}"
        except InputError as refusal:
            default, decision = None, str(refusal)
    rows = (
        (name, "yes" if match.available else "no", ", ".join(match.accelerators), match.reason)
        for name, match in matches.items()
    )
    text = [table(["backend", "available", "accelerators", "why"], rows), decision]
    options = {
        backend.name: [
            {"name": each.name, "default": each.default, "takes": str(each.kind), "doc": each.doc}
            for each in backend.options
        ]
        for backend in backends
    }
    if args.options:
        for backend in backends:
            described = (list(each.values()) for each in options[backend.name])
            text.append(f"{backend.name}: {backend.summary}")
            text.append(table(["option", "default", "takes", ""], described))
    listing = [
        {
            "name": each.name,
            "summary": each.summary,
            **asdict(matches[each.name]),
            "options": options[each.name],
        }
        for each in backends
    ]
    data = {
        "device": hardware.device.info,
        "virtual": hardware.device.virtual,
        "default": default,
        "decision": decision,
        "backends": listing,
    }
    output.result(data, "\n\n".join(text))
    return 0
