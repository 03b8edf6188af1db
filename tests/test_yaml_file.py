import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import pytest

from neuron_delegate import yaml_file
from neuron_delegate.errors import InputError


@dataclass(frozen=True)
class Phone:
    serial: str
    awake: bool = False
    runs: int = 5

    def __post_init__(self):
        if self.runs < 1:
            raise InputError("runs must be positive")


@dataclass(frozen=True)
class Lab:
    format: int = 1
    phones: tuple[Phone, ...] = ()
    spare: Phone | str | None = None
    model: Path | None = None
    goal: Literal["latency", "cold_start"] = "latency"
    options: Mapping[str, str] = field(default_factory=dict)


CLEAN = "phones:\n  - serial: '0123'\n    awake: true\ngoal: cold_start\n"


@pytest.fixture
def load(tmp_path):
    def load(content, base=None):
        path = tmp_path / "lab.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return yaml_file.load(path, Lab, base)

    return load


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("'", ""),
        CLEAN.replace("true", "On"),
        CLEAN.replace("true", "YES"),
        CLEAN.replace("cold_start", "Cold-Start").replace("phones", "Phones"),
        CLEAN.replace("  - ", "    "),
        "---\n" + CLEAN + "options:\n",
        "goal: cold_start\nphones: [{<<: {serial: x, awake: yes}, serial: 0123}]",
    ],
)
def test_a_file_as_people_write_it_reads_like_a_clean_one(load, content):
    assert load(content) == Lab(phones=(Phone("0123", awake=True),), goal="cold_start")


def test_text_stays_as_typed(load):
    typed = {"tf": "2.10", "a": "on", "serial": "1e5", "t": "12:30"}
    text = "options:\n" + "".join(f"  {key}: {value}\n" for key, value in typed.items())
    assert load(text).options == typed


def test_a_relative_path_starts_from_the_file(load, tmp_path):
    assert load("model: models/a.tflite").model == tmp_path / "models" / "a.tflite"


def test_a_union_goes_by_shape(load):
    assert load("spare: x").spare == "x"
    assert load("spare: {serial: x}").spare == Phone("x")
    assert load("spare:").spare is None


def test_a_base_fills_in_at_any_depth(load):
    base = Lab(spare=Phone("x", runs=9), options={"a": "1"})
    found = load("spare: {awake: on}\noptions: {b: 2}", base)
    assert found == Lab(spare=Phone("x", True, 9), options={"a": "1", "b": "2"})


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(25))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("goal: latency\nphnes: []", "lab.yaml:2: unknown key 'phnes'; did you mean 'phones'?"),
        ("goal: latency\n\nGoal: latency", "lab.yaml:3: 'Goal' is already set on line 1"),
        ("goal: latncy", "lab.yaml:1: unknown value 'latncy'; did you mean 'latency'?"),
        ("phones:\n- serial: a\n  runs: many", "lab.yaml:3: expected a whole number, found 'many'"),
        ("phones:\n- serial: a\n  runs: 0", "lab.yaml:2: runs must be positive"),
        ("phones:\n- awake: no", "lab.yaml:2: the key 'serial' is missing"),
        ("phones:\n\t- a", "lab.yaml:2: not valid YAML: found character that cannot stand here"),
        ("new_key: 1\nformat: 2", "lab.yaml:2: format 2 needs a newer release"),
        ("- a", "expected keys with values, found a list"),
        ("# nothing", "the file is empty"),
        (b"goal: \xff\xfe\xfa", "not UTF-8"),
        ("[" * 33 + "]" * 33, "nested deeper than the limit of 32"),
        ("[" * 100_000, "lab.yaml:1: "),
        ("phones: &loop [*loop]", "nested deeper than the limit of 32"),
        (BOMB, "more than the limit of 200000 values"),
        ("#" * (1 << 21), "larger than the limit of 1 MB"),
    ],
    ids=lambda each: each[:30],
)
def test_a_mistake_is_named_with_its_line(load, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(content)
