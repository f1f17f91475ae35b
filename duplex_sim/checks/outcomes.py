"""Outcome checks: what the agent said and did in the call, whatever its turn-taking. None counts in IAS."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, field_validator, model_validator

from duplex_sim import coercion
from duplex_sim.checks.evidence import Segment, Verdict, verdict
from duplex_sim.checks.matching import holds
from duplex_sim.coercion import FieldError, Milliseconds, Section, Text
from duplex_sim.floor.events import BREATH
from duplex_sim.floor.spans import Span, close_gaps, touching
from duplex_sim.timebase import from_ms, to_ms, to_s

OutcomeName = Literal["says", "never_says", "calls", "never_calls", "hangs_up", "criterion"]

_QUOTED = 200  # characters of the agent's words or arguments, in a reason
_FIELDS: dict[OutcomeName, tuple[str, ...]] = {
    "says": ("text", "pattern", "within_ms"),
    "never_says": ("text", "pattern"),
    "calls": ("tool", "args", "within_ms"),
    "never_calls": ("tool", "args"),
    "hangs_up": ("within_ms",),
    "criterion": ("text",),
}


@dataclass(frozen=True)
class CalledTool:
    at: int
    name: str  # empty, as `arguments` is None, where the agent's server hides it
    arguments: Mapping[str, Any] | None


@dataclass(frozen=True)
class CallEvidence:
    """What happened in one outcome check's window. Positions are samples."""

    window: Span
    user_ends: Sequence[int]  # where each of the user's turns ended, in the whole call
    speech: Sequence[Span]  # the agent's
    heard: Callable[[], Sequence[Segment]]  # slow: it may run the recogniser
    calls: Sequence[CalledTool]
    hung_up_at: int | None  # by the agent


class OutcomeCheck(Section):
    action: Annotated[OutcomeName, BeforeValidator(coercion.word)]
    """What the agent should say or do, from the start of this step until the user's next turn."""
    text: Text | None = None
    """Words to be heard in order or, for a criterion, what the judge should find true."""
    pattern: Text | None = None
    """A regular expression, in place of text. Letter case is ignored."""
    tool: Text | None = None
    """The tool's name."""
    args: dict[str, JsonValue] | None = None
    """Arguments that the call must have, whatever others it has."""
    within_ms: Milliseconds | None = None
    """The deadline, from the end of the user's latest turn."""
    covers: Annotated[int, Field(ge=0)] | Literal["call"] = 0
    """How many of the following steps it also covers, or `call` for all of them."""

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"This is no regular expression ({error}). For plain words, use text.") from None
        return pattern

    @model_validator(mode="after")
    def _fits_action(self) -> Self:
        takes = _FIELDS[self.action]
        for name in ("text", "pattern", "tool", "args", "within_ms"):
            if getattr(self, name) is not None and name not in takes:
                raise FieldError(
                    name, f"{name} means nothing for {self.action}, which takes {', '.join(takes)}."
                )
        if "tool" in takes and self.tool is None:
            raise FieldError("action", f"Name the tool, as in {{action: {self.action}, tool: book}}.")
        if self.text is not None and self.pattern is not None:
            raise FieldError("pattern", "Give text or pattern, not both.")
        if "text" in takes and not (self.pattern or any(c.isalnum() for c in self.text or "")):
            raise FieldError("action", f"Give the words, as in {{action: {self.action}, text: ...}}.")
        return self

    @property
    def is_awaited(self) -> bool:
        """Whether it asks for something that the caller can tell has not happened yet."""
        return self.action in ("says", "calls", "hangs_up")

    def is_said_in(self, words: str, recognised: bool) -> bool:
        if self.pattern:
            return re.search(self.pattern, words, re.IGNORECASE) is not None
        return holds(self.text or "", words, recognised, affirmed=self.action == "says")

    def is_called_by(self, call: CalledTool) -> bool | None:
        """None when the server hides what would decide it."""
        if call.name and call.name != self.tool:
            return False
        if not call.name or (self.args and call.arguments is None):
            return None
        given = call.arguments or {}
        return all(
            name in given and _is_equal(value, given[name]) for name, value in (self.args or {}).items()
        )

    def verify(self, evidence: CallEvidence) -> Verdict:
        """For all but a criterion, which a judge decides."""
        if self.action == "hangs_up":
            return self._hangs_up(evidence)
        return self._on_calls(evidence) if self.tool else self._on_words(evidence)

    def _hangs_up(self, evidence: CallEvidence) -> Verdict:
        if evidence.hung_up_at is None:
            return verdict(False, "Did not hang up.")
        return self._in_time("Hung up", evidence.hung_up_at, evidence)

    def _on_words(self, evidence: CallEvidence) -> Verdict:
        segments, wanted = [each for each in evidence.heard() if each.heard], f'"{self.text or self.pattern}"'
        at = self._first_said(segments, evidence.speech)
        if self.action == "says" and at is not None:
            return self._in_time(f"Said {wanted}", at, evidence)
        if at is not None:
            return verdict(False, f"Said {wanted} at {to_s(at):.1f} s.")
        if not segments:
            return Verdict(
                "fail" if self.action == "says" else "not_elicited", "The agent said no words here."
            )
        if self.action == "never_says":
            return verdict(True, f"Never said {wanted}.")
        last = " ".join(each.heard for each in segments)[-_QUOTED:]
        return verdict(False, f'Did not say {wanted}. The last that the user heard: "{last}"')

    def _first_said(self, segments: Sequence[Segment], speech: Sequence[Span]) -> int | None:
        """The start of the stretch of speech that completes the words."""
        words = [(each, word) for each in segments for word in re.finditer(r"\S+", each.heard)]
        recognised = any(each.source == "recogniser" for each in segments)

        def is_said(count: int) -> bool:
            return self.is_said_in(" ".join(word[0] for _, word in words[:count]), recognised)

        if not words or not is_said(len(words)):
            return None
        segment, word = words[bisect_left(range(1, len(words)), True, key=is_said)]
        # One utterance may hold a long silence, as after "one moment", so its text is spread over its speech.
        turns = close_gaps(touching(speech, segment.span), BREATH) or [segment.span]
        left = sum(turn.length for turn in turns) * (word.start() + word.end()) / 2 / len(segment.heard)
        return next((turn for turn in turns if (left := left - turn.length) < 0), turns[-1]).start

    def _on_calls(self, evidence: CallEvidence) -> Verdict:
        matches = [self.is_called_by(call) for call in evidence.calls]
        if True in matches:
            call = evidence.calls[matches.index(True)]
            if self.action == "calls":
                return self._in_time(f"Called {_shown(call)}", call.at, evidence)
            return verdict(False, f"Called {_shown(call)} at {to_s(call.at):.1f} s.")
        if None in matches:
            hidden = (
                "The agent ran a tool, but its server hides the name or the arguments. Have it report them."
            )
            return Verdict("not_elicited", hidden, unscored=True)
        wanted = _shown(CalledTool(0, self.tool or "", self.args))
        if self.action == "calls":
            others = "; ".join(map(_shown, evidence.calls[-3:])) or "no tool"
            return verdict(False, f"Did not call {wanted}. It called {others}.")
        if not (evidence.calls or touching(evidence.speech, evidence.window)):
            return Verdict("not_elicited", "The agent did nothing at all here.")
        return verdict(True, f"Never called {wanted}.")

    def _in_time(self, what: str, at: int, evidence: CallEvidence) -> Verdict:
        ends = [end for end in evidence.user_ends if evidence.window.start <= end <= at]
        latency = at - (since := max(ends, default=evidence.window.start))
        if self.within_ms is None:
            return Verdict("pass", f"{what} at {to_s(at):.1f} s.", latency, since)
        reason = f"{what} after {to_ms(latency)} ms; the limit is {self.within_ms} ms."
        return Verdict("pass" if latency <= from_ms(self.within_ms) else "fail", reason, latency, since)


def _shown(call: CalledTool) -> str:
    arguments = json.dumps(call.arguments, ensure_ascii=False)[:_QUOTED] if call.arguments else ""
    return f"{call.name or 'a hidden tool'} {arguments}".strip()


def _is_equal(wanted: Any, given: Any) -> bool:
    """Letter case does not count, nor whether a number came as text."""
    if isinstance(wanted, dict) and isinstance(given, dict):
        return wanted.keys() == given.keys() and all(_is_equal(wanted[key], given[key]) for key in wanted)
    if isinstance(wanted, list) and isinstance(given, list):
        return len(wanted) == len(given) and all(map(_is_equal, wanted, given))
    return _as_text(wanted) == _as_text(given)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip().casefold()
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
