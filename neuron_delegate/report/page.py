"""Renders the templates beside this file. Every value is escaped unless it is Markup."""

from functools import cache

import jinja2


def duration(microseconds: float) -> str:
    """Three significant digits, in the unit that suits."""
    units = (("s", 1e6), ("ms", 1e3))
    unit, size = next((each for each in units if microseconds >= 0.9995 * each[1]), ("µs", 1))
    value = microseconds / size
    return f"{value:.{2 if value < 9.995 else 1 if value < 99.95 else 0}f} {unit}"


def change(ratio: float) -> str:
    """A ratio as a signed percentage: 0.9 is -10.0%."""
    return f"{ratio - 1:+.1%}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("neuron_delegate.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(duration=duration, change=change)
    return environment


def render(template: str, **values: object) -> str:
    """A template that extends base.html gives one file, with no script and nothing to fetch."""
    return _environment().get_template(template).render(values)
