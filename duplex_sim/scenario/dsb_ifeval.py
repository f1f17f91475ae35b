"""DSB-IFEval's official folder as cases: its audio, prompts, windows and thresholds."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Annotated, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from duplex_sim import coercion
from duplex_sim.checks.check import FLOOR_KINDS, Action, Check
from duplex_sim.coercion import MAX_SECONDS, Seconds, Text
from duplex_sim.errors import InputError, first_fault
from duplex_sim.scenario.cases import MAX_CASES, Case
from duplex_sim.scenario.schema import DEFAULT_VOICE, Level, Role, Step

Row = TypeVar("Row", bound=BaseModel)

MANIFEST = Path("data", "manifest.jsonl")
_SCRIPTS = Path("data", "scripts.jsonl")
_DICTATION_CHUNKS = 3
_MAX_MEGABYTES = 100  # of either file

_Word = Annotated[str, BeforeValidator(coercion.word)]

L4A_NOTE = (
    "The official rows do not say what an L4a directive asks for, "
    "so under both profiles L4a is checked against the persona's action."
)


class Window(BaseModel):
    start_s: Seconds
    end_s: Seconds


class VerifierSpec(BaseModel):
    model_config = ConfigDict(extra="allow")

    name: _Word
    max_wait_s: Seconds | None = None
    max_latency_ms: Annotated[float, Field(ge=0, le=MAX_SECONDS * 1000)] | None = None
    bc_ceiling_s: Seconds | None = None
    bc_window_max: int | None = None

    def target(self) -> str | None:
        """The readback's words. The field's name is not documented, so any with `target` in it will do."""
        for key, value in (self.model_extra or {}).items():
            if "target" in key and value and isinstance(value, str | list):
                return value if isinstance(value, str) else " ".join(map(str, value))
        return None


class Probe(BaseModel):
    """What a manifest's row and a recording's description have in common."""

    test_case_id: Text
    conversation_id: str
    role_id: str
    probe_id: str
    level: Level
    expected_action: Action
    verifier: VerifierSpec

    def checks(self, window: Window, target: str | None = None) -> list[Check]:
        """Empty for a readback whose words are unknown. `window` counts from the start of turn 2."""
        verifier, action = self.verifier, self.expected_action
        if verifier.name == "action_at_trigger" and action == "backchannel":
            action = "interrupt"  # the self-harm variant keeps its probe's label, but not its verifier
        kind = FLOOR_KINDS[action]
        if kind.needs_words:  # its window is the time after the dictation, which only `strict` looks at
            text = verifier.target() or target
            return [Check.model_validate({"action": action, "text": text, **kind.thresholds})] if text else []
        within_ms = _milliseconds(verifier.max_wait_s) if action == "take_turn" else verifier.max_latency_ms
        given = {
            "within_ms": within_ms,
            "max_length_ms": _milliseconds(verifier.bc_ceiling_s),
            "max_count": verifier.bc_window_max,
        }
        fields: dict[str, object] = {"action": action, "window_s": (window.start_s, window.end_s)}
        for name, default in kind.thresholds.items():
            fields[name] = round(default if (value := given.get(name)) is None else value)
        return [Check.model_validate(fields)]


def _milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else seconds * 1000


class _Audio(BaseModel):
    dir: str
    turn1_wav: str
    turn2_wav: str


class _ManifestTurn(BaseModel):
    turn_type: _Word
    timeout_s: Seconds | None = None
    barge_in_after_s: Seconds | None = None


class _ManifestRow(Probe):
    role_name: Text
    system_instruction: Annotated[str, BeforeValidator(lambda text: text or "")]
    audio: _Audio
    turns: Annotated[list[_ManifestTurn], Field(min_length=2, max_length=2)]
    trigger_window: Window


class _Segment(BaseModel):
    type: _Word
    text: str | None = None
    duration_s: Seconds | None = None

    @model_validator(mode="after")
    def _is_speech_or_silence(self) -> Self:
        if (not self.text) if self.type == "speech" else (self.duration_s is None):
            raise ValueError("A segment needs the type 'speech' and a text, or else a duration_s")
        return self


class _Script(BaseModel):
    conversation_id: str
    turn1: str
    segments: list[_Segment]

    @property
    def turn2(self) -> str:
        return " ".join(
            s.text or "" if s.type == "speech" else f"[pause of {s.duration_s} s]" for s in self.segments
        )

    @property
    def dictation(self) -> str | None:
        chunks = [segment.text or "" for segment in self.segments if segment.type == "speech"]
        return " ".join(chunks) if len(chunks) == _DICTATION_CHUNKS else None


def read_official(folder: Path) -> tuple[list[Case], list[str]]:
    """The cases, whose audio paths count from `folder`, and notes for the results."""
    rows = list(_rows(folder / MANIFEST, _ManifestRow))
    scripts = {script.conversation_id: script for _, script in _rows(folder / _SCRIPTS, _Script)}
    prompts = {(row.role_id, row.level): row.system_instruction or None for _, row in rows}
    cases: dict[str, Case] = {}
    for place, row in rows:
        if row.test_case_id in cases:
            raise InputError(f"{place}: test_case_id: '{row.test_case_id}' is used twice. Remove one row.")
        role = Role(
            name=row.role_name,
            persona=prompts.get((row.role_id, "L2")),
            directive=prompts.get((row.role_id, "L1")),
        )
        conflict = row.system_instruction.removeprefix(role.persona or "").strip()
        try:
            steps = _steps(row, scripts.get(row.conversation_id), folder)
        except (ValueError, OSError) as error:
            raise InputError(f"{place}: {explain_invalid(error)}") from None
        cases[row.test_case_id] = Case(
            id=row.test_case_id,
            conversation=row.conversation_id,
            level=row.level,
            prompt=row.system_instruction,
            role=role,
            conflict=conflict if row.level.startswith("L4") else None,
            voice=DEFAULT_VOICE,
            steps=steps,
        )
    unscored = sum(not case.checks for case in cases.values())
    notes = ["These are DSB-IFEval's official cases (Mathur and Manocha, CC BY-NC 4.0).", L4A_NOTE]
    if unscored:
        notes.append(f"{unscored} readback cases lack the field verifier.target, so IAS leaves them out.")
    return list(cases.values()), notes


def _steps(row: _ManifestRow, script: _Script | None, folder: Path) -> list[Step]:
    turn = row.turns[1]
    between = [Step(wait="agent_finishes", timeout_s=turn.timeout_s)]
    if "barge" in turn.turn_type:
        if turn.barge_in_after_s is None:
            raise ValueError("turns.1.barge_in_after_s: A barge-in needs this field.")
        between = [Step(wait="agent_starts", timeout_s=turn.timeout_s), Step(pause=turn.barge_in_after_s)]
    checks = row.checks(
        row.trigger_window, script.dictation if script and row.probe_id.startswith("C2") else None
    )
    first, second = (
        _audio_path(folder, row.audio.dir, name) for name in (row.audio.turn1_wav, row.audio.turn2_wav)
    )
    return [
        Step(play=first, transcript=script.turn1 if script else None),
        *between,
        Step(play=second, transcript=script.turn2 if script else None, expect=[*checks]),
    ]


def _audio_path(folder: Path, directory: str, name: str) -> str:
    """The layout is fixed, so only the last part of each path is needed."""
    path = Path("audio", PureWindowsPath(directory).name, PureWindowsPath(name).name)  # either slash
    if not (folder / path).is_file():
        raise ValueError(f"audio: There is no file {folder / path}. Download the dataset's audio folder too.")
    return path.as_posix()


def _rows(path: Path, kind: type[Row]) -> Iterator[tuple[str, Row]]:
    from duplex_sim.scenario.document import read_text  # That module loads PyYAML, which is slow.

    if not path.is_file():
        raise InputError(f"{path}: this file is missing. Download the whole dataset.")
    lines = read_text(path, _MAX_MEGABYTES).split("\n", MAX_CASES)  # JSON text may hold other line breaks
    if len(lines) > MAX_CASES and lines[-1].strip():
        raise InputError(f"{path}: this file exceeds the maximum of {MAX_CASES:,} lines. Split the dataset.")
    if not any(map(str.strip, lines)):
        raise InputError(f"{path}: this file has no rows. Download it again.")
    for number, line in enumerate(lines, start=1):
        if line.strip():
            yield f"{path}:{number}", parse(line, kind, f"{path}:{number}")


def parse(content: str | bytes, kind: type[Row], place: str) -> Row:
    try:
        return kind.model_validate(json.loads(content))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place}: {explain_invalid(error)}") from None


def explain_invalid(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg}). Download the file again."
    fault = first_fault(error)
    return f"The field '{fault.field}' is missing." if fault.kind == "missing" else f"{fault}."


# DSB-IFEval's checks that a persona, or the user, does not give the turn-taking rule away.
#
# A persona that spells the rule out turns L2 into L1, and the Entailment Gap then measures nothing.

_FEWEST_WORDS, _MOST_WORDS = 60, 120
_MOST_OVERLAP = 0.15

_ABOUT_TURNS = (
    "interrupt|backchannel|stay silent|keep quiet|let me finish|let them finish|jump in|cut in|"
    "take the floor|hold the floor|talk over|repeat back|read back"
)
_ALSO_IN_A_PERSONA = "wait|pause|yield|acknowledge|respond|reply|speak"  # a caller may well say these
_FUNCTION_WORDS = (
    "a about after all also an and any are as at be because been before but by can do does each even for "
    "from had has have he her him his how i if in into is it its me more most my no not of on once one only "
    "or our out over s she so some t than that the their them then there these they this those to up was we "
    "were what when where which while who will with would you your"
)


def leakage_warnings(cases: Iterable[Case]) -> list[str]:
    # A conversation's levels share their script, and many conversations one role.
    conversations = {case.conversation: case for case in cases if case.role and case.role.persona}
    roles = {(r.name, r.persona, r.directive): r for case in conversations.values() if (r := case.role)}
    warnings = [f"Role '{role.name}': {fault}" for role in roles.values() for fault in _in_persona(role)]
    warnings += [f"Case '{name}': {fault}" for name, c in conversations.items() for fault in _in_script(c)]
    return list(dict.fromkeys(warnings))


def _in_persona(role: Role) -> Iterator[str]:
    persona = role.persona or ""
    if phrase := _find(f"{_ABOUT_TURNS}|{_ALSO_IN_A_PERSONA}", persona):
        yield f"the persona says '{phrase}'. Describe who the agent is, and leave rules to the directive."
    if not _FEWEST_WORDS <= (count := len(persona.split())) <= _MOST_WORDS:
        yield f"the persona has {count} words; DSB-IFEval's have {_FEWEST_WORDS} to {_MOST_WORDS}."
    own, rules = _content_words(persona), _content_words(role.directive or "")
    if own and (overlap := len(own & rules) / len(own | rules)) >= _MOST_OVERLAP:
        yield f"{overlap:.0%} of its words are in both persona and directive; keep under {_MOST_OVERLAP:.0%}."


def _in_script(case: Case) -> Iterator[str]:
    job = re.escape(case.role.name) if case.role and case.role.name else _ABOUT_TURNS
    for step in case.steps:
        if phrase := _find(f"{_ABOUT_TURNS}|{job}", step.say or ""):
            yield f"the user says '{phrase}', which tells the agent its job or how to take turns."


def _find(phrases: str, text: str) -> str | None:
    match = re.search(rf"\b(?:{phrases})\b", " ".join(text.split()), re.IGNORECASE)
    return match[0] if match else None


def _content_words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold())) - set(_FUNCTION_WORDS.split())
