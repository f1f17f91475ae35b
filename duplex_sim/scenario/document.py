"""A YAML file as plain data that remembers its lines. Values stay text, except where JSON is meant."""

import json
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from duplex_sim.coercion import BACKSLASH, word
from duplex_sim.errors import InputError
from duplex_sim.scenario.schema import MAX_NAME

Location = Sequence[str | int]

MAX_MEGABYTES = 10
MAX_DEPTH = 30
MAX_VALUES = 500_000  # with aliases expanded
MAX_CHARACTERS = 100_000_000  # likewise

_NOTHING = ("~", "null", "Null", "NULL")
_CORE_TAGS = [f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "seq", "map")]
_TOO_DEEP = f"nested deeper than the maximum of {MAX_DEPTH} levels."
_QUOTE_IT = (
    "Check the indentation (spaces, not tabs), and put quotes around text "
    "that holds a colon or begins with a symbol."
)
_PROSE = ("say", "prompt", "persona", "directive", "benign_conflict", "safety_conflict", "text")
_CURLY_QUOTED = re.compile("\u201c([^\u201c\u201d]*)\u201d|\u2018([^\u2018]*)\u2019")
_LOST_NUMBER, _LOST_WORD = re.compile(r" ?#\d"), re.compile(r" ?#\w")
_SWALLOWED_STEP = re.compile(r"\s*(- |expect\b[:\s]*\w+\s*$)")
# The fields that hold JSON, by the field that they are in.
_JSON_FIELDS = {"tools": ("parameters", "returns"), "expect": ("args", "returns")}
_JSON_SCALAR = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?|[tT]rue|[fF]alse|null")
_SAY_LINES = 50  # the most that are searched, since each alias searches them again

# Lines that look right and are not. A prompt may hold any of them, so they only explain a file that failed.
_MISTYPED = {
    r"```": "This is a Markdown fence. Remove it, and the one that closes it.",
    r" *\t[ \t]*[^\s#]": "This line is indented with a tab. Use spaces.",
    r"[ -]*(\w+:)?\xa0": "This line holds a no-break space, as copied from a web page. Retype its spaces.",
    r" *[\u2013\u2014\u2022] \w+: ": "This list item begins with a long dash or a bullet. Use a plain -.",
    r" *-\w+:": "A list item needs a space after its dash.",
    r"[ -]*\w+: [\u201c\u2018].*: ": "YAML does not know curly quotes. Use straight ones.",
    r"\w[^:\n]*$": "This line is not of the form `field: value`. If it is a title, begin it with #.",
}


def read_text(path: Path, megabytes: int) -> str:
    with path.open("rb") as file:  # a pipe does not know its size
        source = file.read(megabytes * 10**6 + 1)
    if len(source) > megabytes * 10**6:
        raise InputError(f"{path}: larger than the maximum of {megabytes} MB. Split it.")
    try:
        return source.decode(json.detect_encoding(source))  # YAML allows the same encodings as JSON
    except UnicodeDecodeError as error:
        line = source.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not text ({error.reason}). Save the file as UTF-8.") from None


def _holds_json(location: Location) -> bool:
    """Whether an unquoted 12 or true at this location is a number or a boolean, as in JSON."""
    fields = [word(part) for part in location if isinstance(part, str)]
    return any(inner in _JSON_FIELDS.get(outer, ()) for outer, inner in pairwise(fields))


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._source = read_text(path, MAX_MEGABYTES)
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
                    if word(key.value) == word(part):
                        node, line, field = value, key.start_mark.line, f"{field}.{key.value}"
                        break
        place = f"{field.removeprefix('.')}: " if field else ""
        return InputError(f"{self.path}:{line + 1}: {place}{message}")

    def mistyped(self) -> InputError | None:
        """A line that may be why this file cannot be read."""
        text = "\n".join(self._lines)
        for pattern, cure in _MISTYPED.items():
            if match := re.search(f"^{pattern}", text, re.MULTILINE):
                line = text.count("\n", 0, match.start()) + 1
                return InputError(f"{self.path}:{line}: {cure}")
        return None

    def _compose(self) -> yaml.Node:
        try:
            self._screen()
            root: yaml.Node | None = yaml.compose(self._source, yaml.CBaseLoader)
        except yaml.MarkedYAMLError as error:
            # The scanner notices an unclosed quote or a missing colon only on some later line.
            begun = error.context_mark if isinstance(error, yaml.scanner.ScannerError) else None
            line = mark.line + 1 if (mark := begun or error.problem_mark) else 1
            cause = " ".join(filter(None, [error.context, error.problem]))
            faults = [self.mistyped(), f"{self.path}:{line}: not valid YAML ({cause}). {_QUOTE_IT}"]
            if "nesting depth" in cause:  # the parser reads ahead, and meets its own limit first
                faults = [f"{self.path}:{line}: {_TOO_DEEP}"]
            elif "quoted scalar" in cause and re.search("escape|hex", cause):
                faults = [f"{self.path}:{line}: {BACKSLASH}"]
            raise InputError("\n".join(str(fault) for fault in faults if fault)) from None
        except yaml.reader.ReaderError as error:
            line = self._source.encode().count(b"\n", 0, error.position) + 1
            raise InputError(f"{self.path}:{line}: this line holds a control character. Remove it.") from None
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
                fault = _TOO_DEEP
            elif values > MAX_VALUES:
                fault = f"this file exceeds the maximum of {MAX_VALUES:,} values. Split it into a folder."
            elif documents > 1:
                fault = "--- begins a second document. Remove it, or give each scenario its own file."
            elif (tag := getattr(event, "tag", None)) and tag not in _CORE_TAGS:
                fault = (
                    "YAML takes a word that begins with ! for a tag, and drops it. Put the text in quotes. "
                    "There is no !include: give a folder of files instead."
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
                location[:1], f"With its aliases expanded, this file exceeds the maximum of {limits}."
            )
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*location, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, location)
        assert isinstance(node, yaml.ScalarNode)
        if not node.style and (quoted := _CURLY_QUOTED.fullmatch(node.value)):  # from a word processor
            return quoted[1] or quoted[2] or ""
        if not node.style and _holds_json(location) and _JSON_SCALAR.fullmatch(node.value):
            return json.loads(node.value.lower())
        return node.value

    def _mapping(self, node: yaml.MappingNode, location: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(location, f"A key here is not a plain word. {_QUOTE_IT}")
            if len(key.value) > MAX_NAME:
                raise self.error(location, f"A name here exceeds the maximum of {MAX_NAME} characters.")
            if (name := key.value.strip()) in own:
                raise InputError(
                    f"{self.path}:{key.start_mark.line + 1}: {name}: This field is given twice. "
                    "Keep one, or begin a new list item with a dash."
                )
            own[name] = self._plain(value, (*location, name))
            if isinstance(value, yaml.ScalarNode) and not value.style:
                if node.flow_style and not value.value:
                    raise self.error(
                        location,
                        f"'{name}' has no value. Inside {{ }} a comma ends the value and a colon needs a "
                        "space after it, so put text in quotes, and write 1200 for 1,200.",
                    )
                if fault := self._lost_meaning(word(name), value, location):
                    raise self.error((*location, name), fault)
                if _holds_json(location):
                    continue
                if not value.value or (value.value in _NOTHING and word(name) not in ("say", "id")):
                    own[name] = None
        bases, merged = own.pop("<<", None) or [], {}
        for base in reversed(bases if isinstance(bases, list) else [bases]):  # the first one wins
            if not isinstance(base, dict):
                raise self.error((*location, "<<"), "Only a mapping can be merged in.")
            merged.update(base)
        return {
            name: content
            for name, content in (merged | own).items()
            if content is not None or _holds_json(location)
        }

    def _lost_meaning(self, key: str, value: yaml.ScalarNode, location: Location) -> str | None:
        """Finds an unquoted value that YAML would silently read otherwise than its author meant."""
        first, last = value.start_mark.line, value.end_mark.line
        lost = _LOST_WORD if key in _PROSE else _LOST_NUMBER  # `say: Press the #key`, `id: Room #4`
        if lost.match("".join(self._lines[last : last + 1]), value.end_mark.column):
            return (
                "YAML drops everything from the # on. "
                "Put the text in quotes or, for a comment, put a space after the #."
            )
        continued = self._lines[first + 1 : min(last, first + _SAY_LINES) + 1]
        if key == "say" and any(map(_SWALLOWED_STEP.match, continued)):
            return "A line below is indented so far that it would be spoken. Align it, or quote the text."
        if not value.value and (key == "expect" or [*map(word, location[-1:])] == ["limits"]):
            return "This is empty, so nothing would be checked. Give it a value, or remove it."
        return None
