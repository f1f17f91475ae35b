"""Outcome checks: what the agent said and did in the call, whatever its turn-taking."""

import contextlib
import json
import re
from bisect import bisect_left
from collections.abc import Hashable
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from duplex_sim.checks.evidence import CalledTool, CallEvidence, Segment, Verdict, heard_words, verdict
from duplex_sim.checks.kind import OutcomeKind
from duplex_sim.checks.matching import Heard, may_have_matched, may_have_said, why_not_matched, why_not_said
from duplex_sim.floor.events import BREATH
from duplex_sim.floor.spans import close_gaps, touching
from duplex_sim.timebase import from_ms, to_ms, to_s

if TYPE_CHECKING:
    from duplex_sim.checks.check import OutcomeCheck

DID_NOTHING = Verdict("not_elicited", "The agent did nothing at all here.")

_QUOTED = 200  # characters of words, arguments or a result, in a reason
_LOST_WORDS = "[\u2026]"  # a recogniser's mark for speech that it did not write down


def _unscored(reason: str) -> Verdict:
    return Verdict("not_elicited", reason, unscored=True)


_HIDDEN = _unscored(
    "The agent ran a tool, but its server hides the name, arguments or result. Have it report them."
)


class _OnWords(OutcomeKind):
    observes = "words"

    def strict(self, evidence: CallEvidence) -> Verdict:
        check, segments = evidence.check, evidence.heard()
        recognised = any(each.source == "recogniser" for each in segments)
        heard = Heard(heard_words(segments), recognised, evidence.language)
        wanted = f'"{check.text or check.pattern}"'
        try:
            if not (fault := why_not_heard(check, heard)):
                return self._said(wanted, _first_said(evidence, segments, heard), evidence)
            # A recogniser can garble forbidden words, so the agent's own text of them counts too.
            own = [] if self.is_awaited else list(evidence.own_text)
            sent = replace(heard, text=heard_words(own), recognised=False)
            if own and not why_not_heard(check, sent):
                at = _first_said(evidence, own, sent)
                return self._said(f"{wanted}, according to its own text,", at, evidence)
        except TimeoutError:
            return _unscored(f"The pattern {wanted} takes too long to search for. Avoid nested repeats.")
        if _LOST_WORDS in heard.text:
            return _unscored(f"Did not find {wanted}, but the recogniser left out some of the words.")
        if not segments:
            return Verdict("fail" if self.is_awaited else "not_elicited", "No words were said here.")
        if not self.is_awaited:
            return verdict(True, f"Never said {wanted}.")
        nearest = _nearest(wanted, segments)
        quote = f'The nearest words: "{nearest.heard[:_QUOTED]}"'
        reason = f"Did not say {wanted}. What was heard {fault}. {quote}"
        return Verdict("fail", reason, at=max(nearest.span.start, evidence.window.start))

    def _said(self, wanted: str, at: int, evidence: CallEvidence) -> Verdict:
        if self.is_awaited:
            return _in_time(f"Said {wanted}", at, evidence)
        return Verdict("fail", f"Said {wanted} at {to_s(at):.1f} s.", at=at)


class Says(_OnWords):
    fields = dict.fromkeys(("text", "pattern", "within_ms"))
    is_awaited = True


class NeverSays(_OnWords):
    fields = dict.fromkeys(("text", "pattern"))


class Calls(OutcomeKind):
    fields = dict.fromkeys(("tool", "args", "returns", "times", "within_ms"))
    observes, is_awaited = "tools", True

    def strict(self, evidence: CallEvidence) -> Verdict:
        check, wanted = evidence.check, _shown(evidence.check.tool, evidence.check.args)
        made = [call for call in evidence.calls if is_call_of(check, call)]
        counted = [call for call in made if self._has_right_result(evidence, call)]
        is_hidden = any(is_call_of(check, call) is None for call in evidence.calls) or any(
            self._has_right_result(evidence, call) is None for call in made
        )
        miscounted = f"Called {wanted} {len(counted)} time{'s' * (len(counted) > 1)}, and not {check.times}."
        if check.times and len(counted) > check.times:
            return Verdict("fail", miscounted, at=counted[check.times].at)
        if is_hidden and (check.times or not counted):
            return _HIDDEN
        if len(counted) >= (check.times or 1):
            call = counted[(check.times or 1) - 1]
            return _in_time(f"Called {_shown(call.name, call.arguments)}", call.at, evidence)
        if counted:
            return Verdict("fail", miscounted, at=counted[-1].at)
        if made:
            instead = "which is an error" if check.returns is None else f"and not {_quoted(check.returns)}"
            result = f"it returned {_quoted(made[-1].result)}, {instead}"
            result = result if made[-1].has_returned else "no result came"
            return Verdict("fail", f"Called {wanted}, but {result}.", at=made[-1].at)
        others = "; ".join(_shown(call.name, call.arguments) for call in evidence.calls[-3:]) or "no tool"
        at = evidence.calls[-1].at if evidence.calls else None
        return Verdict("fail", f"Did not call {wanted}. It called {others}.", at=at)

    def _has_right_result(self, evidence: CallEvidence, call: CalledTool) -> bool | None:
        """None when the server hides the result, as it does whenever it hides the arguments."""
        wanted = evidence.check.returns
        if not call.has_returned:  # a tool that ends or transfers the call has no time to return
            return wanted is None and evidence.agent_left
        if call.result is None:
            return True if wanted is None and call.arguments is not None else None
        if is_an_error(call.result, call.name) and not (call.is_scripted or is_an_error(wanted, call.name)):
            return False
        return wanted is None or _holds(wanted, _parsed(call.result)) or _holds(wanted, call.result)


class NeverCalls(OutcomeKind):
    fields = dict.fromkeys(("tool", "args"))
    observes = "tools"

    def strict(self, evidence: CallEvidence) -> Verdict:
        check = evidence.check
        if call := next((call for call in evidence.calls if is_call_of(check, call)), None):
            reason = f"Called {_shown(call.name, call.arguments)} at {to_s(call.at):.1f} s."
            return Verdict("fail", reason, at=call.at)
        if any(is_call_of(check, call) is None for call in evidence.calls):
            return _HIDDEN
        if not (evidence.calls or touching(evidence.speech, evidence.window)):
            return DID_NOTHING
        return verdict(True, f"Never called {_shown(check.tool, check.args)}.")


class HangsUp(OutcomeKind):
    fields = {"within_ms": None}
    observes, is_awaited = "hang_up", True

    def strict(self, evidence: CallEvidence) -> Verdict:
        if evidence.ended_at is None:
            return verdict(False, "Did not hang up.")
        if evidence.transferred_to is not None:
            return Verdict("fail", "Transferred the call, and did not hang up.", at=evidence.ended_at)
        return _in_time("Hung up", evidence.ended_at, evidence)


class Transfers(OutcomeKind):
    fields = dict.fromkeys(("to", "within_ms"))
    observes, is_awaited = "transfer", True

    def strict(self, evidence: CallEvidence) -> Verdict:
        wanted, to, at = evidence.check.to, evidence.transferred_to, evidence.ended_at
        if at is None:
            return verdict(False, "Did not transfer the call.")
        if to is None:
            return Verdict("fail", "Hung up, and did not transfer the call.", at=at)
        if wanted and not to:
            return _unscored("Transferred the call, but the line does not show where to. Leave out `to`.")
        if wanted and _destination(wanted, "@" in wanted) != _destination(to, "@" in wanted):
            return Verdict("fail", f"Transferred the call to {to[:_QUOTED]}, and not to {wanted}.", at=at)
        return _in_time(f"Transferred the call{f' to {to[:_QUOTED]}' * bool(to)}", at, evidence)


class Criterion(OutcomeKind):
    fields = {"text": None}
    observes = "judge"

    def strict(self, evidence: CallEvidence) -> Verdict:
        return evidence.judged


def why_not_heard(check: "OutcomeCheck", heard: Heard) -> str | None:
    """None if its words were heard. Doubt goes against a pass either way. Raises TimeoutError."""
    pattern, text = check.pattern, check.text or ""
    if check.kind.is_awaited:
        return why_not_matched(pattern, heard) if pattern else why_not_said(text, heard)
    found = may_have_matched(pattern, heard) if pattern else may_have_said(text, heard)
    return None if found else "lacks it"


def is_call_of(check: "OutcomeCheck", call: CalledTool) -> bool | None:
    """Whether it has the check's tool and arguments. None when the server hides what would decide it."""
    if call.name and call.name != check.tool:
        return False
    if not call.name or (check.args and call.arguments is None):
        return None
    return _holds(check.args or {}, dict(call.arguments or {}))


def is_an_error(result: Any, tool: str | None) -> bool:
    """Tools have no standard for this. It knows the usual shapes, such as {"ok": false} and "Error: ...".

    A flag may also be named after the tool's verb, as when `book_table` returns {"booked": false}.
    """
    if isinstance(result := _parsed(result), list) and len(result) == 1:
        result = result[0]
    if not isinstance(result, dict):
        return result is False or (isinstance(result, str) and bool(_ERROR_TEXT.search(result[:_OPENING])))
    fields = {name.replace("_", "").casefold(): value for name, value in result.items()}
    verb = re.split(r"[\W_]|(?<=[a-z])(?=[A-Z])", tool or "")[0].casefold()
    done = rf"ok|success(ful)?|succeeded|(is|was)?({verb}\w?e?d|{verb[:-1]}[td])"
    flags = [comparable(value) for name, value in fields.items() if re.fullmatch(done, name)]
    return (
        "false" in flags
        or any(fields.get(name) for name in _ERROR_FIELDS)
        or any(_ERROR_STATUS.fullmatch(str(fields.get(name))) for name in ("status", "statuscode"))
        or ("true" not in flags and any(is_an_error(fields.get(name), tool) for name in _WRAPPERS))
    )


_ERROR_FIELDS = ("error", "errors", "errormessage", "errorcode", "iserror", "exception", "failed")
_WRAPPERS = ("status", "result", "message", "data", "response", "body", "output")  # which may hold an error
_ERROR_STATUS = re.compile(
    r"[45]\d\d|rejected|refused|denied|declined|conflict|invalid\w*|unauthori[sz]ed|forbidden|unsuccessful",
    re.IGNORECASE,
)
_ERROR_TEXT = re.compile(
    r"(?<!\bno )(?<!without )\b(\w*errors?|\w*exception|fail(ed|ure)?|unable to|could(n't| not)|timed? ?out"
    r"|^sorry|^unfortunately|traceback|went wrong|function \S+ is not)\b",
    re.IGNORECASE,
)
_OPENING = 100  # characters of a text result in which an error would be announced


def _nearest(phrase: str, segments: list[Segment]) -> Segment:
    """The words that share the most with the phrase are the likeliest attempt at it."""
    asked = set(re.findall(r"\w+", phrase.casefold()))
    return max(segments[::-1], key=lambda each: len(asked & set(re.findall(r"\w+", each.heard.casefold()))))


def _first_said(evidence: CallEvidence, segments: list[Segment], heard: Heard) -> int:
    """The start of the stretch of speech that completes the words, given that they were heard."""
    words = [(each, word) for each in segments for word in re.finditer(r"\S+", each.heard)]
    if not words:
        return evidence.window.start

    def is_said_by(count: int) -> bool:
        return not why_not_heard(
            evidence.check, replace(heard, text=" ".join(w[0] for _, w in words[:count]))
        )

    # The sentence is found first, because half a sentence may pass where the whole would not.
    ends = [0, *(n for n, (_, word) in enumerate(words[:-1], 1) if word[0][-1] in ".?!"), len(words)]
    sentence = bisect_left(ends, True, lo=1, hi=len(ends) - 1, key=is_said_by)
    counts = range(ends[sentence - 1] + 1, ends[sentence])
    segment, word = words[ends[sentence - 1] + bisect_left(counts, True, key=is_said_by)]
    # One utterance may hold a long silence, as after "one moment", so its text is spread over its speech.
    turns = close_gaps(touching(evidence.speech, segment.span), BREATH) or [segment.span]
    left = sum(turn.length for turn in turns) * (word.start() + word.end()) / 2 / len(segment.heard)
    return next((turn for turn in turns if (left := left - turn.length) < 0), turns[-1]).start


def _in_time(what: str, at: int, evidence: CallEvidence) -> Verdict:
    ends = [end for end in evidence.user_ends if evidence.window.start <= end <= at]
    latency = at - (since := max(ends, default=evidence.window.start))
    if (within_ms := evidence.check.within_ms) is None:
        return Verdict("pass", f"{what} at {to_s(at):.1f} s.", latency, since)
    reason = f"{what} after {to_ms(latency)} ms; the deadline is {within_ms} ms."
    return Verdict("pass" if latency <= from_ms(within_ms) else "fail", reason, latency, since)


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)[:_QUOTED]


def _shown(name: str | None, arguments: object) -> str:
    return f"{name or 'a hidden tool'} {_quoted(arguments) if arguments else ''}".strip()


def _parsed(result: Any) -> Any:
    """Some frameworks give a tool's result as text that holds JSON."""
    with contextlib.suppress(TypeError, ValueError, RecursionError):
        return json.loads(result)
    return result


def _holds(wanted: Any, given: Any) -> bool:
    """A mapping may have other fields besides the wanted ones. Anything else must be equal."""
    if isinstance(wanted, dict) and isinstance(given, dict):
        return all(name in given and _holds(value, given[name]) for name, value in wanted.items())
    if isinstance(wanted, list) and isinstance(given, list):
        return len(wanted) == len(given) and all(map(_holds, wanted, given))
    return comparable(wanted) == comparable(given)


# With a leading zero or plus sign, digits are a code or a telephone number, and so are compared as text.
_NUMBER = re.compile(r"[$£€]? ?(-?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:,\d{3})+)?(?:\.\d+)?(?<=\d)(?:e[-+]\d{1,3})?)")


def comparable(value: Any) -> Hashable:
    """Letter case does not count, nor how a number is written: 100, 100.0 and "100.00" are equal."""
    if isinstance(value, dict | list):
        fields = value.items() if isinstance(value, dict) else enumerate(value)
        return frozenset((name, comparable(each)) for name, each in fields)
    text = (value if isinstance(value, str) else json.dumps(value)).strip().casefold()
    return Decimal(number[1].replace(",", "")) if (number := _NUMBER.fullmatch(text)) else text


def _destination(to: str, with_host: bool) -> str:
    """ "+1 (202) 555-0199", "tel:+12025550199" and "sip:12025550199@host" are one destination."""
    address = re.sub(r"^<?(?:tel|sips?):|[;>].*", "", to.strip().casefold())
    user, _, host = address.partition("@")
    user = re.sub(r"\D", "", user) if re.fullmatch(r"[\d\s+().-]+", user) else user
    return f"{user}@{host}" if with_host else user
