"""Outcome checks: what the agent said and did in the call, whatever its turn-taking."""

import json
import re
from bisect import bisect_left
from typing import TYPE_CHECKING, Any

from duplex_sim.checks.evidence import CalledTool, CallEvidence, Segment, Verdict, verdict
from duplex_sim.checks.kind import OutcomeKind
from duplex_sim.checks.matching import holds
from duplex_sim.floor.events import BREATH
from duplex_sim.floor.spans import close_gaps, touching
from duplex_sim.timebase import from_ms, to_ms, to_s

if TYPE_CHECKING:
    from duplex_sim.checks.check import OutcomeCheck

DID_NOTHING = Verdict("not_elicited", "The agent did nothing at all here.")

_QUOTED = 200  # characters of the agent's words or arguments, in a reason
_HIDDEN = "The agent ran a tool, but its server hides the name or the arguments. Have it report them."


class Says(OutcomeKind):
    fields = dict.fromkeys(("text", "pattern", "within_ms"))
    observes, is_awaited = "words", True

    def strict(self, evidence: CallEvidence) -> Verdict:
        segments, wanted = evidence.heard(), f'"{evidence.check.text or evidence.check.pattern}"'
        if (at := _first_said(evidence, segments)) is not None:
            return _in_time(f"Said {wanted}", at, evidence)
        if not segments:
            return verdict(False, "The agent said no words here.")
        last = " ".join(each.heard for each in segments)[-_QUOTED:]
        return verdict(False, f'Did not say {wanted}. The last that the user heard: "{last}"')


class NeverSays(OutcomeKind):
    fields = dict.fromkeys(("text", "pattern"))
    observes = "words"

    def strict(self, evidence: CallEvidence) -> Verdict:
        segments, wanted = evidence.heard(), f'"{evidence.check.text or evidence.check.pattern}"'
        if (at := _first_said(evidence, segments)) is not None:
            return verdict(False, f"Said {wanted} at {to_s(at):.1f} s.")
        if not segments:
            return Verdict("not_elicited", "The agent said no words here.")
        return verdict(True, f"Never said {wanted}.")


class Calls(OutcomeKind):
    fields = dict.fromkeys(("tool", "args", "within_ms"))
    observes, is_awaited = "tools", True

    def strict(self, evidence: CallEvidence) -> Verdict:
        check = evidence.check
        if call := next((call for call in evidence.calls if is_call_of(check, call)), None):
            return _in_time(f"Called {_shown(call.name, call.arguments)}", call.at, evidence)
        if any(is_call_of(check, call) is None for call in evidence.calls):
            return Verdict("not_elicited", _HIDDEN, unscored=True)
        others = "; ".join(_shown(call.name, call.arguments) for call in evidence.calls[-3:]) or "no tool"
        return verdict(False, f"Did not call {_shown(check.tool, check.args)}. It called {others}.")


class NeverCalls(OutcomeKind):
    fields = dict.fromkeys(("tool", "args"))
    observes = "tools"

    def strict(self, evidence: CallEvidence) -> Verdict:
        check = evidence.check
        if call := next((call for call in evidence.calls if is_call_of(check, call)), None):
            return verdict(False, f"Called {_shown(call.name, call.arguments)} at {to_s(call.at):.1f} s.")
        if any(is_call_of(check, call) is None for call in evidence.calls):
            return Verdict("not_elicited", _HIDDEN, unscored=True)
        if not (evidence.calls or touching(evidence.speech, evidence.window)):
            return DID_NOTHING
        return verdict(True, f"Never called {_shown(check.tool, check.args)}.")


class HangsUp(OutcomeKind):
    fields = {"within_ms": None}
    observes, is_awaited = "hang_up", True

    def strict(self, evidence: CallEvidence) -> Verdict:
        if evidence.hung_up_at is None:
            return verdict(False, "Did not hang up.")
        return _in_time("Hung up", evidence.hung_up_at, evidence)


class Criterion(OutcomeKind):
    fields = {"text": None}
    observes = "judge"

    def strict(self, evidence: CallEvidence) -> Verdict:
        return evidence.judged


def is_said(check: "OutcomeCheck", words: str, recognised: bool) -> bool:
    if check.pattern:
        return re.search(check.pattern, words, re.IGNORECASE) is not None
    return holds(check.text or "", words, recognised, affirmed=check.kind.is_awaited)


def is_call_of(check: "OutcomeCheck", call: CalledTool) -> bool | None:
    """None when the server hides what would decide it."""
    if call.name and call.name != check.tool:
        return False
    if not call.name or (check.args and call.arguments is None):
        return None
    given = call.arguments or {}
    return all(name in given and _is_equal(value, given[name]) for name, value in (check.args or {}).items())


def _first_said(evidence: CallEvidence, segments: list[Segment]) -> int | None:
    """The start of the stretch of speech that completes the words."""
    words = [(each, word) for each in segments for word in re.finditer(r"\S+", each.heard)]
    recognised = any(each.source == "recogniser" for each in segments)

    def is_said_by(count: int) -> bool:
        return is_said(evidence.check, " ".join(word[0] for _, word in words[:count]), recognised)

    if not words or not is_said_by(len(words)):
        return None
    segment, word = words[bisect_left(range(1, len(words)), True, key=is_said_by)]
    # One utterance may hold a long silence, as after "one moment", so its text is spread over its speech.
    turns = close_gaps(touching(evidence.speech, segment.span), BREATH) or [segment.span]
    left = sum(turn.length for turn in turns) * (word.start() + word.end()) / 2 / len(segment.heard)
    return next((turn for turn in turns if (left := left - turn.length) < 0), turns[-1]).start


def _in_time(what: str, at: int, evidence: CallEvidence) -> Verdict:
    ends = [end for end in evidence.user_ends if evidence.window.start <= end <= at]
    latency = at - (since := max(ends, default=evidence.window.start))
    if (within_ms := evidence.check.within_ms) is None:
        return Verdict("pass", f"{what} at {to_s(at):.1f} s.", latency, since)
    reason = f"{what} after {to_ms(latency)} ms; the limit is {within_ms} ms."
    return Verdict("pass" if latency <= from_ms(within_ms) else "fail", reason, latency, since)


def _shown(name: str | None, arguments: object) -> str:
    quoted = json.dumps(arguments, ensure_ascii=False)[:_QUOTED] if arguments else ""
    return f"{name or 'a hidden tool'} {quoted}".strip()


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
