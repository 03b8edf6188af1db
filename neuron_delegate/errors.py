"""Failures that users are told about in one message, each with its exit status."""

import difflib
from collections.abc import Iterable


class Error(Exception):
    """A check failed, or a build did."""

    exit_status = 1


class InputError(Error):
    """Something that the user typed or supplied is wrong."""

    exit_status = 2
    name = ""  # The one at fault, if any, by which its line in a file is found.


class DeviceError(Error):
    """A device or the lab around it failed."""

    exit_status = 3


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """A complaint about a name, with the nearest known one or else all of them."""
    names = list(known)
    by_folded = {each.casefold(): each for each in names}
    advice = f"known: {', '.join(names) or 'none'}"
    if close := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        advice = f"did you mean {by_folded[close[0]]!r}?"
    error = InputError(f"unknown {kind} {name!r}; {advice}")
    error.name = name
    return error
