"""A YAML file as plain data that remembers its lines. Every value stays the text that was typed."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from duplex_sim.errors import InputError

Location = Sequence[str | int]

MAX_BYTES = 10_000_000
MAX_DEPTH = 30
MAX_VALUES = 500_000  # with aliases expanded
MAX_CHARACTERS = 100_000_000  # likewise

_NOTHING = ("", "~", "null", "Null", "NULL")
_CORE_TAGS = [f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "seq", "map")]
_QUOTE_IT = (
    "Check the indentation (spaces, not tabs), and put quotes around text "
    "that holds a colon or begins with a symbol."
)


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        if path.stat().st_size > MAX_BYTES:
            raise InputError(
                f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB. Split it into a folder."
            )
        self._source = path.read_bytes()
        self._lines = self._source.splitlines()
        self._values_left, self._characters_left = MAX_VALUES, MAX_CHARACTERS
        self._root = self._compose()
        self.data = self._plain(self._root, ())

    def error(self, location: Location, message: str) -> InputError:
        """Names the file, and the line and field of the deepest part of `location` that is there."""
        node, line, field = self._root, self._root.start_mark.line, ""
        for part in location:
            if isinstance(node, yaml.SequenceNode) and isinstance(part, int):
                node = node.value[part]
                line, field = node.start_mark.line, f"{field}[{part}]"
            elif isinstance(node, yaml.MappingNode):
                for key, value in node.value:
                    if _fold(key.value) == _fold(part):
                        node, line, field = value, key.start_mark.line, f"{field}.{key.value}"
                        break
        place = f"{field.removeprefix('.')}: " if field else ""
        return InputError(f"{self.path}:{line + 1}: {place}{message}")

    def _compose(self) -> yaml.Node:
        try:
            self._screen()
            root: yaml.Node | None = yaml.compose(self._source, yaml.CBaseLoader)
        except yaml.MarkedYAMLError as error:
            # The scanner notices an unclosed quote or a missing colon only on some later line.
            begun = error.context_mark if isinstance(error, yaml.scanner.ScannerError) else None
            line = mark.line + 1 if (mark := begun or error.problem_mark) else 1
            cause = " ".join(filter(None, [error.context, error.problem]))
            raise InputError(f"{self.path}:{line}: not valid YAML ({cause}). {_QUOTE_IT}") from None
        except yaml.reader.ReaderError as error:
            line = self._source.count(b"\n", 0, error.position) + 1
            raise InputError(
                f"{self.path}:{line}: not text ({error.reason}). Save the file as UTF-8."
            ) from None
        if root is None:
            raise InputError(f"{self.path}: the file is empty. A scenario needs a list of cases.")
        return root

    def _screen(self) -> None:
        """Composing recurses in C and holds everything, so the flat stream of events is checked first."""
        depth = values = documents = 0
        for event in yaml.parse(self._source, yaml.CBaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            values += isinstance(event, yaml.NodeEvent)
            documents += isinstance(event, yaml.DocumentStartEvent)
            if depth > MAX_DEPTH:
                fault = f"nested deeper than the limit of {MAX_DEPTH} levels."
            elif values > MAX_VALUES:
                fault = f"this file passes the limit of {MAX_VALUES:,} values. Split it into a folder."
            elif documents > 1:
                fault = "--- begins a second document. Remove it, or give each scenario its own file."
            elif (tag := getattr(event, "tag", None)) and tag not in _CORE_TAGS:
                fault = (
                    "YAML takes a word that begins with ! for a tag, and drops it. Put the text in quotes."
                )
            else:
                continue
            raise InputError(f"{self.path}:{event.start_mark.line + 1 if event.start_mark else 1}: {fault}")

    def _plain(self, node: yaml.Node, location: Location) -> Any:
        self._values_left -= 1
        self._characters_left -= len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if min(self._values_left, self._characters_left) < 0 or len(location) > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values, {MAX_CHARACTERS:,} characters or {MAX_DEPTH} levels"
            raise self.error(
                location[:1], f"With its aliases expanded, this file passes the limit of {limits}."
            )
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*location, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, location)
        return node.value

    def _mapping(self, node: yaml.MappingNode, location: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(location, f"A key here is not a plain word. {_QUOTE_IT}")
            content = self._plain(value, (*location, key.value))
            if node.flow_style and content == "" and not value.style:
                raise self.error(
                    location,
                    f"'{key.value}' has no value. Inside {{ }} a comma ends the value and a colon needs a "
                    "space after it, so put text in quotes, and write 1200 for 1,200.",
                )
            if key.value == "<<":
                for base in content if isinstance(content, list) else [content]:
                    if not isinstance(base, dict):
                        raise self.error((*location, "<<"), "Only a mapping can be merged in.")
                    merged = base | merged
            elif key.value in own:
                line = key.start_mark.line + 1
                raise InputError(
                    f"{self.path}:{line}: {key.value}: This field is given twice. "
                    "Keep one, or begin a new list item with a dash."
                )
            elif not self._is_absent(key, value):
                own[key.value] = content
        return merged | own

    def _is_absent(self, key: yaml.Node, value: yaml.Node) -> bool:
        if not isinstance(value, yaml.ScalarNode) or value.style:
            return False
        self._refuse_lost_words(key, value)
        return value.value == "" or (value.value in _NOTHING and _fold(key.value) not in ("say", "id"))

    def _refuse_lost_words(self, key: yaml.Node, value: yaml.ScalarNode) -> None:
        """In `say: Room #4`, YAML takes `#4` for a comment, which was hardly meant."""
        line = b"".join(self._lines[value.end_mark.line : value.end_mark.line + 1]).decode(errors="replace")
        if re.match(r" ?#\d", line[value.end_mark.column :]):
            raise InputError(
                f"{self.path}:{value.end_mark.line + 1}: {key.value}: YAML drops everything from the # on. "
                "Put the text in quotes or, for a comment, put a space after the #."
            )


def _fold(key: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(key).lower())
