"""Writes docs/options.md: python -m tests.delegate.options_page"""

from neuron_delegate.backends.delegate_options import OPTIONS
from neuron_delegate.paths import ROOT

PATH = ROOT / "docs" / "options.md"
INTRODUCTION = """\
# Delegate options

<!-- Generated from backends/delegate_options.py by `python -m tests.delegate.options_page`. -->

Each name is a field of `NeuronDelegateOptions`, and a key of `--option`, of `tuned.yaml`, of Java's
`Options.set` and of `tflite_plugin_create_delegate`. An unknown, repeated or malformed option is
refused by name, and no delegate is made.

Names and choices ignore letter case. A boolean can also be `yes`, `no`, `on`, `off`, `1` or `0`.
The delegate itself also takes `+` between the items of a list, for tools that split at commas.

| Option | Default | Takes | Meaning |
|---|---|---|---|
"""


def page():
    return INTRODUCTION + "".join(
        f"| `{each.name}` | {each.default and f'`{each.default}`'} | {each.kind} | {each.doc} |\n"
        for each in OPTIONS
    )


if __name__ == "__main__":
    PATH.write_text(page())
