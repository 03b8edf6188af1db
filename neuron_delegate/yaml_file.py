"""Reads a YAML file into dataclasses.

A scalar stays text until the field that takes it says what it is. So a serial of digits keeps
its leading zeros, `on` is true only where a boolean is wanted, and every error has its line.
"""

import contextlib
import dataclasses
import enum
import functools
import itertools
import math
import types
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

import yaml

from neuron_delegate.errors import InputError, unknown
from neuron_delegate.text import fold, parse_bool

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000  # With aliases expanded.

T = TypeVar("T")
_field_types = functools.cache(typing.get_type_hints)


def load(path: Path, kind: type[T], base: T | None = None) -> T:
    """Reads `path` as `kind`, usually a dataclass.

    Fields and mapping entries that the file leaves out come from `base`, at any depth. A `format`
    field's default is the newest version that is read. An InputError from a dataclass's
    `__post_init__` is given the file and line.
    """
    reader = _Reader(path)
    return typing.cast(T, reader.read(reader.compose(), kind, base))


def peek(path: Path, key: str) -> str | None:
    """The text of one top-level key, such as the name of a file to use as the base."""
    reader = _Reader(path)
    for name, (_, node) in reader.entries(reader.compose()).items():
        if fold(name) == key:
            return typing.cast(str, reader.read(node, str))
    return None


@contextlib.contextmanager
def checking(path: Path, key: str = "") -> Iterator[None]:
    """For checks of what was loaded: gives an InputError the file, and a line.

    The line is that of `key`, or else of the name that the error is about.
    """
    try:
        yield
    except InputError as error:
        found = _find(_Reader(path).compose(), key or error.name)
        line = f":{found.start_mark.line + 1}" if found else ""
        raise InputError(f"{path}{line}: {error}") from error


def _find(node: yaml.Node, name: str) -> yaml.Node | None:
    """The first key or value under `node` that spells `name`."""
    if isinstance(node, yaml.ScalarNode):
        return node if name and fold(node.value) == fold(name) else None
    children = itertools.chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
    return next(filter(None, (_find(each, name) for each in children)), None)


def _is_null(node: yaml.Node) -> bool:
    return node.tag == "tag:yaml.org,2002:null"


def _integer(text: str) -> int:
    return int(text, 16 if text.lower().startswith("0x") else 10)


def _number(text: str) -> float:
    if math.isnan(value := float(text)):
        raise ValueError(text)
    return value


_SCALARS: dict[type, tuple[Callable[[str], object], str]] = {
    bool: (parse_bool, "true or false"),
    int: (_integer, "a whole number"),
    float: (_number, "a number"),
    str: (str, "text"),
}


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path

    def compose(self) -> yaml.Node:
        try:
            with self._path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
            if len(content) > MAX_BYTES:
                raise InputError(f"{self._path}: larger than the limit of {MAX_BYTES >> 20} MB")
            self._check_extent(content)
            node: yaml.Node | None = yaml.compose(content, yaml.CSafeLoader)
        except OSError as error:
            raise InputError(f"cannot read {self._path}: {error.strerror}") from error
        except yaml.MarkedYAMLError as error:
            problem = str(error.problem).replace("start any token", "stand here, such as a tab")
            raise self._error(error.problem_mark, f"not valid YAML: {problem}") from error
        except yaml.reader.ReaderError as error:
            raise InputError(f"{self._path}: not UTF-8 or UTF-16 text: {error.reason}") from error
        if node is None:
            raise InputError(f"{self._path}: the file is empty")
        return node

    def _check_extent(self, content: bytes) -> None:
        """Bounds nesting and size as they will be once aliases are expanded."""
        anchored: dict[str | None, tuple[int, int]] = {}  # Values and depth under each anchor.
        opened: list[tuple[str | None, int]] = []
        deepest = [0]
        count = 0
        for event in yaml.parse(content, yaml.CSafeLoader):
            values, depth = 1, 0
            if isinstance(event, yaml.CollectionStartEvent):
                anchored[event.anchor] = (0, MAX_DEPTH + 1)  # An alias inside it never ends.
                opened.append((event.anchor, count))
                deepest.append(0)
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, start = opened.pop()
                values, depth = 0, deepest.pop() + 1
                anchored[anchor] = (count - start, depth)
            elif isinstance(event, yaml.AliasEvent):
                values, depth = anchored.get(event.anchor, (1, 0))
            count += values
            deepest[-1] = max(deepest[-1], depth)
            if len(opened) + depth > MAX_DEPTH:
                raise self._error(event.start_mark, f"nested deeper than the limit of {MAX_DEPTH}")
            if count > MAX_VALUES:
                raise self._error(event.start_mark, f"more than the limit of {MAX_VALUES} values")

    def _error(self, mark: Any, message: object) -> InputError:
        return InputError(f"{self._path}:{mark.line + 1}: {message}")

    def _expected(self, node: yaml.Node, wanted: str) -> InputError:
        found = {"sequence": "a list", "mapping": "a mapping"}.get(getattr(node, "id", ""))
        return self._error(node.start_mark, f"expected {wanted}, found {found or repr(node.value)}")

    def read(self, node: yaml.Node, kind: Any, base: Any = None) -> Any:
        origin, arguments = typing.get_origin(kind), typing.get_args(kind)
        if origin in (typing.Union, types.UnionType):
            return self._union(node, arguments, base)
        if dataclasses.is_dataclass(kind):
            return self._record(node, kind, base)
        if origin in (dict, Mapping):
            merged = dict(base or {})
            for key_node, value_node in self.entries(node).values():
                key = self.read(key_node, arguments[0])
                merged[key] = self.read(value_node, arguments[1], merged.get(key))
            return merged
        if origin in (list, tuple, Sequence, frozenset):
            return self._sequence(node, origin, arguments)
        return self._scalar(node, kind)

    def _union(self, node: yaml.Node, kinds: Sequence[Any], base: Any) -> Any:
        """Takes the first kind that fits, preferring those of the node's own shape."""
        if _is_null(node) and types.NoneType in kinds:
            return None

        def shape(kind: Any) -> type[yaml.Node]:
            origin = typing.get_origin(kind)
            if dataclasses.is_dataclass(kind) or origin in (dict, Mapping):
                return yaml.MappingNode
            return yaml.ScalarNode if origin in (None, Literal) else yaml.SequenceNode

        kinds = [kind for kind in kinds if kind is not types.NoneType]
        *others, last = [kind for kind in kinds if isinstance(node, shape(kind))] or kinds
        for kind in others:
            try:
                return self.read(node, kind, base)
            except InputError:
                continue
        return self.read(node, last, base)

    def _sequence(self, node: yaml.Node, origin: type, kinds: Sequence[Any]) -> Any:
        if isinstance(node, yaml.SequenceNode):
            items = node.value
        else:  # People write a list of one without its brackets.
            items = [] if _is_null(node) else [node]
        if origin is not tuple or kinds[-1] is Ellipsis:
            kinds = [kinds[0]] * len(items)
        if len(items) != len(kinds):
            raise self._expected(node, f"a list of {len(kinds)} values")
        values = [self.read(item, kind) for item, kind in zip(items, kinds, strict=True)]
        return tuple(values) if origin is Sequence else origin(values)

    def _scalar(self, node: yaml.Node, kind: Any) -> Any:
        if not isinstance(node, yaml.ScalarNode):
            raise self._expected(node, "a single value")
        if kind is Path:
            return self._path.absolute().parent / Path(node.value).expanduser()
        if kind in _SCALARS:
            parse, wanted = _SCALARS[kind]
            try:
                return parse(node.value)
            except ValueError:
                raise self._expected(node, wanted) from None
        if isinstance(kind, enum.EnumType):
            choices = {fold(str(each.value)): each for each in typing.cast(Any, kind)}
        else:
            choices = {fold(str(each)): each for each in typing.get_args(kind)}
        if fold(node.value) not in choices:
            raise self._error(node.start_mark, unknown("value", node.value, choices))
        return choices[fold(node.value)]

    def entries(self, node: yaml.Node) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's key and value nodes by key, with `<<` merges applied."""
        if _is_null(node):
            return {}
        if not isinstance(node, yaml.MappingNode):
            raise self._expected(node, "keys with values")
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            name = fold(self._scalar(key, str))
            if key.tag == "tag:yaml.org,2002:merge":
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self.entries(source) | merged
            elif name in own:
                first = own[name][0].start_mark.line + 1
                message = f"{key.value!r} is already set on line {first}; keep one of them"
                raise self._error(key.start_mark, message)
            else:
                own[name] = (key, value)
        return merged | own

    def _record(self, node: yaml.Node, kind: Any, base: Any) -> Any:
        fields = {fold(each.name): each for each in dataclasses.fields(kind) if each.init}
        entries = self.entries(node)
        if "format" in entries and "format" in fields:
            version, newest = entries["format"][1], fields["format"].default
            if isinstance(newest, int) and self.read(version, int) > newest:
                message = f"format {version.value} needs a newer release; this one reads {newest}"
                raise self._error(version.start_mark, message)
        if not isinstance(base, kind):
            base = None
        values = {each.name: getattr(base, each.name) for each in fields.values()} if base else {}
        for name, (key, value) in entries.items():
            if name not in fields:
                raise self._error(key.start_mark, unknown("key", key.value, fields))
            name = fields[name].name
            values[name] = self.read(value, _field_types(kind)[name], values.get(name))
        for each in fields.values():
            required = each.default is each.default_factory is dataclasses.MISSING
            if required and each.name not in values:
                raise self._error(node.start_mark, f"the key {each.name!r} is missing")
        try:
            return kind(**values)
        except InputError as error:
            raise self._error((_find(node, error.name) or node).start_mark, error) from error
