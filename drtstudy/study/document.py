"""A study file as a tree that remembers where each entry came from.

Scalars stay text until a setting says what type it wants. So `1e-4` can be a number, and a
method can be called `no`, whatever YAML 1.1 thinks of them.
"""

import itertools
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from drtstudy.errors import InputError
from drtstudy.messages import quoted
from drtstudy.methods.estimator_text import is_estimator_or_splitter, text_of
from drtstudy.text import read_text

MAX_FILE_KIB = 256
MAX_ENTRIES = 100_000  # after aliases are expanded
MAX_DEPTH = 20
MAX_SHOWN_PATH = 160

_YAML = "tag:yaml.org,2002:"
_PLAIN_TAGS = {"map", "seq", "str", "int", "float", "bool", "null", "timestamp", "value"}


@dataclass
class Node:
    value: "dict[str, Node] | list[Node] | str | None"
    place: str  # such as "study.yaml:14"
    path: str = ""  # such as "methods.drt.kappa"
    default: bool = False  # the file leaves it out

    def error(self, problem: str) -> InputError:
        shown = quoted(self.path or "the study", MAX_SHOWN_PATH)[1:-1]
        return InputError(f"{self.place}: {shown} {problem}")

    def describe(self) -> str:
        if isinstance(self.value, str):
            return quoted(self.value)
        if self.value is None:
            return "empty"
        return "a list" if isinstance(self.value, list) else "a mapping"

    def entries(self) -> dict[str, "Node"]:
        """The entries of a mapping. An empty node counts as one without any."""
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            raise self.error(f"must hold `key: value` entries, but is {self.describe()}.")
        return self.value

    def child_path(self, key: str) -> str:
        return f"{self.path}.{key}" if self.path else key

    def section(self, key: str) -> "Node":
        return self.entries().get(key) or Node(None, self.place, self.child_path(key))

    def scalars(self) -> Iterator["Node"]:
        """All that hold a text, at any depth."""
        if isinstance(self.value, str):
            yield self
        elif self.value:
            for inner in self.value.values() if isinstance(self.value, dict) else self.value:
                yield from inner.scalars()


def read_file(path: Path) -> Node:
    return from_text(_without_tabs(read_text(path, "study file", MAX_FILE_KIB)), str(path))


def from_text(text: str, origin: str, path: str = "", numbered: bool = True) -> Node:
    def place(mark: Any) -> str:
        return f"{origin}:{mark.line + 1}" if numbered and mark else origin

    try:
        found = [d for d in yaml.compose_all(text, yaml.SafeLoader) if d.tag != _YAML + "null"]
    except yaml.MarkedYAMLError as error:
        problem = error.problem or ""
        if "'\\t'" in problem:
            problem = "tabs and spaces are mixed in the indentation"
        elif "mapping values are not allowed" in problem:
            problem = "check the indentation, and that a space follows each colon, here and above"
        elif error.context_mark and error.context and numbered:
            problem += f" ({error.context} from line {error.context_mark.line + 1})"
        raise InputError(f"{place(error.problem_mark)}: not valid YAML: {problem}.") from None
    except yaml.YAMLError:
        raise InputError(f"{origin}: not a text file: it holds control characters.") from None
    except RecursionError:
        raise InputError(f"{origin}: nested more than {MAX_DEPTH} levels deep.") from None
    if len(found) > 1:
        raise InputError(f"{place(found[1].start_mark)}: a second study starts here. Keep one.")
    if not found:
        return Node(None, origin, path)
    return _Builder(place).build(found[0], Node(None, place(found[0].start_mark), path), 0)


def from_python(value: object, node: Node | None = None, depth: int = 0) -> Node:
    node = node or Node(None, "study")
    if depth > MAX_DEPTH:
        raise node.error(f"is nested more than {MAX_DEPTH} levels deep.")
    if node.path.startswith(("methods.", "sweeps.")) and _is_for_an_estimator(value):
        try:
            value = text_of(value)
        except ValueError as error:
            raise node.error(str(error)) from None
    if hasattr(value, "tolist"):  # numpy's arrays and scalars
        value = value.tolist()
    if isinstance(value, Mapping):
        node.value = {
            str(key): from_python(
                item, Node(None, node.place, node.child_path(str(key))), depth + 1
            )
            for key, item in value.items()
        }
    elif isinstance(value, list | tuple | range):
        node.value = [
            from_python(item, Node(None, node.place, node.path), depth + 1) for item in value
        ]
    elif isinstance(value, str | int | float | os.PathLike):
        node.value = str(value)
    elif value is not None:
        raise node.error(f"is a {type(value).__name__}, which a study cannot hold.")
    return node


def _is_for_an_estimator(value: object) -> bool:
    return callable(value) or is_estimator_or_splitter(value)


class _Builder:
    """Copies YAML's graph into a tree, so aliases and `<<` merges are expanded under a limit."""

    def __init__(self, place: Any) -> None:
        self.place = place
        self.count = itertools.count()

    def build(self, source: yaml.Node, node: Node, depth: int) -> Node:
        self._spend(node, depth)
        if source.tag.removeprefix(_YAML) not in _PLAIN_TAGS:
            raise node.error(f"has the tag {source.tag}. A study file takes plain values only.")
        if isinstance(source, yaml.MappingNode):
            node.value = dict(self._entries(source, node, depth))
        elif isinstance(source, yaml.SequenceNode):
            node.value = [
                self.build(item, Node(None, self.place(item.start_mark), node.path), depth + 1)
                for item in source.value
            ]
        elif source.tag != _YAML + "null":
            node.value = _unquoted(source)
        return node

    def _entries(self, source: yaml.Node, node: Node, depth: int) -> Iterator[tuple[str, Node]]:
        own: dict[str, Node] = {}
        for key, value in source.value:
            here = Node(None, self.place(key.start_mark), node.path)
            if key.tag == _YAML + "merge":
                merged = self.build(value, here, depth + 1)
                for part in reversed(merged.value) if isinstance(merged.value, list) else [merged]:
                    yield from part.entries().items()
                continue
            if not isinstance(key, yaml.ScalarNode):
                raise here.error("has a key that is not plain text.")
            name = _unquoted(key)
            here.path = node.child_path(name)
            if name in own:
                raise here.error(f"is repeated: it also stands at {own[name].place}. Keep one.")
            own[name] = self.build(value, here, depth + 1)
        yield from own.items()  # last, so that they override what was merged

    def _spend(self, node: Node, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise InputError(f"{node.place}: nested more than {MAX_DEPTH} levels deep.")
        if next(self.count) > MAX_ENTRIES:
            raise InputError(f"{node.place}: aliases expand to over {MAX_ENTRIES:,} entries.")


def _without_tabs(text: str) -> str:
    lines = []
    for line in text.split("\n"):
        body = line.lstrip(" \t")
        indent = line[: len(line) - len(body)] if body and not body.startswith("#") else ""
        lines.append((indent, body.replace("\t", " ")))
    only_tabs = not any(" " in indent for indent, _ in lines)  # else a tab's width is a guess
    return "\n".join(
        (indent.expandtabs(4) if only_tabs else indent) + body for indent, body in lines
    )


def _unquoted(scalar: Any) -> str:
    """A word processor curls quotes. Inside straight ones, curly ones are part of the text."""
    text = scalar.value
    return text[1:-1] if not scalar.style and text[:1] + text[-1:] in ("“”", "‘’") else text
