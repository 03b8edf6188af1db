"""The option parser, and that C++, Python and the docs say the same."""

import random

import pytest

from neuron_delegate.backends.delegate_options import OPTIONS, UNSAFE_COMPILE_OPTIONS
from neuron_delegate.backends.options import Choice, Integer, ListOf
from neuron_delegate.errors import InputError
from tests.delegate import options_page

PIECES = [
    *("", " ", ",", "-", "=", '"', "\\", "\n", "é", "x" * 300, "0", "7", "10", "-1", "9" * 12),
    *("true", "Off", "turbo", "Low-Power", "batch", "nnapi", "--opt", "--arch", "SOFTMAX"),
]


@pytest.fixture
def app(start):
    return start(None)


def in_cpp(app, name, text):
    """The value as the delegate holds it, or None if it refuses it."""
    error = app.configure(**{name: text})
    assert error is None or error.startswith(f"option {name} takes ")
    return None if error else app.report()["options"][name]


def in_python(option, text):
    try:
        return option.canonical(text)
    except InputError:
        return None


def test_names_and_defaults_are_the_same_in_cpp_and_python(app):
    app.configure()
    assert list(app.report()["options"].items()) == [(o.name, o.default) for o in OPTIONS]


def test_choices_and_limits_are_the_same(app):
    for option in OPTIONS:
        kind = option.kind.item if isinstance(option.kind, ListOf) else option.kind
        if isinstance(kind, Choice):
            assert ", ".join(kind.names) + ", not" in app.configure(**{option.name: "?"})
            assert [in_cpp(app, option.name, name) for name in kind.names] == list(kind.names)
        elif isinstance(kind, Integer):
            assert f"from {kind.low} to {kind.high}," in app.configure(**{option.name: "?"})
        elif most := getattr(kind, "max_bytes", None):
            assert in_cpp(app, option.name, "-" * most) == "-" * most
            assert in_cpp(app, option.name, "-" * (most + 1)) is None


@pytest.mark.parametrize("text", [*UNSAFE_COMPILE_OPTIONS, "--arch=mdla2.0", '--a "b', "opt 3"])
def test_compile_options_that_are_unsafe_are_refused(app, text):
    (option,) = (each for each in OPTIONS if each.name == "compile_options")
    assert in_cpp(app, option.name, text) is in_python(option, text) is None


def test_cpp_and_python_read_random_text_alike(app):
    draw = random.Random(0)
    accepted = 0
    for _ in range(3000):
        option = draw.choice(OPTIONS)
        text = "".join(draw.choices(PIECES, k=draw.randint(1, 3)))
        held, checked = in_cpp(app, option.name, text), in_python(option, text)
        assert (held is None) == (checked is None), (option.name, text)
        if held is not None:
            accepted += 1
            assert in_cpp(app, option.name, checked) == held == in_python(option, held)
    assert 500 < accepted < 2500


def test_random_bytes_get_an_error_or_a_readable_report(app):
    draw = random.Random(1)
    names = [option.name.encode() for option in OPTIONS]
    outcomes = set()
    for _ in range(2000):
        noise = (draw.randbytes(draw.choice((0, 1, 3, 40, 2000))) for _ in range(4))
        options = [(draw.choice([*names, next(noise)]), next(noise)) for _ in range(2)]
        error = app.create(options)
        assert "option " in error if error else len(app.report()["options"]) == len(names)
        outcomes.add(error is None)
    assert outcomes == {True, False}


def test_a_mistake_is_named(app):
    assert app.configure(alow_fp16=True).startswith("unknown option 'alow_fp16'; the options are ")
    assert app.configure(strict=1, STRICT=1) == "option strict is given twice"
    assert app.create([(b"strict", None)]) == "option strict has no value"


def test_the_docs_are_current():
    assert options_page.PATH.read_text() == options_page.page(), options_page.__doc__
