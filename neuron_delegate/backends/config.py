"""A backend with its options."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Config:
    """One way of running a model. Options are text, as `--option` takes them."""

    backend: str
    options: Mapping[str, str] = field(default_factory=dict)
    fallback: tuple[str, ...] = ()  # Why this backend stands in for the one that was wanted.
