"""Names and booleans as people type them."""

_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}


def fold(name: str) -> str:
    """The form in which names are compared: `Turbo-Boost` is `turbo_boost`."""
    return name.strip().casefold().replace("-", "_")


def parse_bool(text: str) -> bool:
    if fold(text) not in _BOOLEANS:
        raise ValueError(text)
    return _BOOLEANS[fold(text)]
