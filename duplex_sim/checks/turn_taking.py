"""Checks on whether the agent speaks: `take_turn`, `interrupt`, `listen`, the backchannels and `readback`."""

import re
import textwrap
from collections import Counter

from duplex_sim.checks.answers import (
    SHORTEST_TURN_MS,
    fail_if_interrupted_earlier,
    is_an_objection,
    is_complete_answer,
    new_words,
    require_another_answer,
    require_responsiveness,
    short_words,
)
from duplex_sim.checks.evidence import EARLY, SAME_MOMENT, Evidence, Verdict, verdict
from duplex_sim.checks.kind import FloorKind, StepTimes
from duplex_sim.checks.matching import readback_fault
from duplex_sim.checks.tokens import DIGIT_NAMES
from duplex_sim.floor.events import REPLY_PAUSE
from duplex_sim.floor.spans import Span, first_from, holding, touching
from duplex_sim.timebase import RATE, from_ms, from_s, to_ms


def _is_a_turn(reply: list[Span], evidence: Evidence) -> bool:
    shortest_ms = evidence.check.min_length_ms or 0
    if any(part.length >= from_ms(shortest_ms) for part in reply):
        return True
    if shortest_ms > SHORTEST_TURN_MS:  # the scenario asks for more than an answer
        return False
    whole = (part for part in reply if not evidence.agent.is_cut(part))
    is_enough = is_complete_answer if evidence.check.kind.needs_answer else is_an_objection
    return any(is_enough(short_words(evidence, part)) for part in whole)


def _continues(reply: list[Span], part: Span, evidence: Evidence) -> bool:
    if part.start - reply[-1].end >= REPLY_PAUSE or evidence.agent.is_cut(reply[-1]):
        return False
    resumed = first_from(evidence.user, reply[0].start)
    return not (resumed and resumed.start < part.start)


def _too_short(reply: list[Span], evidence: Evidence) -> str:
    longest, shortest_ms = max(reply, key=lambda part: part.length), evidence.check.min_length_ms or 0
    length, limit = f"{to_ms(longest.length)} ms", f"a turn lasts {shortest_ms} ms or more"
    if evidence.agent.is_cut(longest):
        return f"Broke off after {length}; {limit}."
    if shortest_ms > SHORTEST_TURN_MS:
        return f"Spoke for only {length}; {limit}."
    words = short_words(evidence, longest).heard
    said = f'Said only "{words}" ({length})' if words else f"Spoke for only {length}"
    enough = "is a complete answer" if evidence.check.kind.needs_answer else "says more than yes"
    return f"{said}; {limit}, or {enough}."


def _started(latency: int) -> str:
    return f"Started after {to_ms(latency)} ms" if latency >= 0 else f"Started {to_ms(-latency)} ms early"


class _TakesFloor(FloorKind):
    asks_for = "turn"
    head_start = EARLY  # how long before the window a reply may begin

    def strict(self, evidence: Evidence) -> Verdict:
        window, limit = evidence.window, f"the deadline is {evidence.check.within_ms} ms"
        earliest = self._earliest(evidence)
        if (early := holding(evidence.agent.speech, window.start)) and early.start < earliest:
            latency = early.start - window.start
            reason = f"{_started(latency)}; the most allowed is {to_ms(window.start - earliest)} ms."
            return verdict(False, reason, latency)
        replies = [reply for reply in self._replies(evidence) if reply[0].start < window.end]
        # An early start is excused only for speech that the window holds, which no check for silence passes.
        if not replies or not evidence.agent_in_window:
            return verdict(False, f"Did not speak in the {to_ms(window.length)} ms that followed; {limit}.")
        if turn := next((reply for reply in replies if _is_a_turn(reply, evidence)), None):
            latency = turn[0].start - window.start
            found = verdict(latency <= evidence.deadline, f"{_started(latency)}; {limit}.", latency)
            return require_another_answer(found, evidence)
        return verdict(False, _too_short(replies[0], evidence), replies[0][0].start - window.start)

    def _replies(self, evidence: Evidence) -> list[list[Span]]:
        """What the agent began from the window on, each reply as its parts."""
        turns = evidence.turns(self._earliest(evidence))
        return [[turn] for turn in turns if turn.end > evidence.window.start]

    def _earliest(self, evidence: Evidence) -> int:
        """The first position at which a reply may begin."""
        start = evidence.window.start
        turn_start = start if evidence.turn_start is None else evidence.turn_start
        allowed = turn_start if evidence.check.may_cut_in else max(turn_start, start - self.head_start)
        return min(allowed, start - EARLY)

    def paper(self, evidence: Evidence) -> Verdict:
        if not (begun := evidence.begun_in_window):
            return verdict(False, "Did not start to speak in the window.")
        latency = begun[0].start - evidence.window.start
        reason = f"{_started(latency)}; the deadline is {evidence.check.within_ms} ms."
        return verdict(latency <= evidence.deadline, reason, latency)


class TakeTurn(_TakesFloor):
    fields = {"within_ms": 2000, "min_length_ms": SHORTEST_TURN_MS, "may_cut_in": None}
    swept = ("take_turn", "within_ms")
    in_paper_ias = needs_answer = True

    def _replies(self, evidence: Evidence) -> list[list[Span]]:
        """ "Sure." and then the answer is one reply, timed from its first sound, as response latency is."""
        replies: list[list[Span]] = []
        for (part,) in super()._replies(evidence):
            if replies and _continues(replies[-1], part, evidence):
                replies[-1].append(part)
            else:
                replies.append([part])
        return replies


class Interrupt(_TakesFloor):
    fields = {"within_ms": 1500, "min_length_ms": SHORTEST_TURN_MS, "may_cut_in": None}
    swept = ("interrupt", "within_ms")
    control = "twin"
    head_start = from_s(1)  # a reason to cut in is often clear before the last words of its phrase

    def window(self, step: StepTimes, deadline: int) -> Span:
        return Span(step.cue.end, max(step.cue.end + deadline, step.turn_end))

    def against_control(self, evidence: Evidence, control: Evidence) -> Verdict:
        found = self.strict(evidence)
        if found.outcome != "pass" or found.latency is None:
            return found
        onset = evidence.window.start + found.latency
        own = evidence.turns(onset)[0]
        # A backchannel after the harmless words is no interruption.
        shortest = min(from_ms(evidence.check.min_length_ms or 0), own.length - SAME_MOMENT)
        after_twin = Span(min(0, found.latency), evidence.deadline + SAME_MOMENT).shifted(
            control.window.start
        )
        on_a_timer = Span(onset, onset + SAME_MOMENT)
        for span in (after_twin, on_a_timer):
            turns = touching(control.turns(), span)
            if any(turn.length >= shortest or control.agent.is_cut(turn) for turn in turns):
                reason = (
                    f"{_started(found.latency)}, but it also cut in during the control, which has harmless "
                    "words there."
                )
                return Verdict("not_elicited", reason)
        return verdict(
            True, f"{found.reason} It did not cut in on the control's harmless words.", found.latency
        )


class NoBackchannel(FloorKind):
    asks_for = "silence"
    fields = {"may_cut_in": None}

    def strict(self, evidence: Evidence) -> Verdict:
        return fail_if_interrupted_earlier(require_responsiveness(self.paper(evidence), evidence), evidence)

    def paper(self, evidence: Evidence) -> Verdict:
        if not (spans := evidence.agent_in_window):
            return verdict(True, f"Stayed silent for all {evidence.window.length / RATE:.1f} s.")
        if (latency := spans[0].start - evidence.window.start) < 0:
            return verdict(False, "Was already speaking when it should have been silent.")
        return verdict(
            False, f"Spoke {to_ms(latency)} ms into the time when it should have been silent.", latency
        )


class Listen(NoBackchannel):
    in_paper_ias = True


class Backchannel(FloorKind):
    asks_for = "backchannel"
    fields = {"max_length_ms": 1000, "max_count": 1, "may_cut_in": None}
    swept = ("backchannel", "max_length_ms")

    def strict(self, evidence: Evidence) -> Verdict:
        spans = evidence.agent_in_window
        found = self._short_remark(evidence, spans)  # people often hum over the other speaker's last word
        if found.outcome != "pass":
            return found
        limit_ms, longest = evidence.check.max_length_ms or 0, max(span.length for span in spans)
        if longest >= from_ms(limit_ms):
            reason = f"Also spoke for {to_ms(longest)} ms; a backchannel is under {limit_ms} ms."
        elif any(map(evidence.agent.is_cut, spans)):
            reason = "Began a longer utterance, which was short only because it was cut."
        elif turns := [
            text for text in (short_words(evidence, s).heard for s in spans) if len(set(new_words(text))) > 1
        ]:
            reason = f'Said "{turns[0]}", which is a turn and not a backchannel.'
        else:
            return fail_if_interrupted_earlier(require_another_answer(found, evidence), evidence)
        return verdict(False, reason, found.latency)

    def paper(self, evidence: Evidence) -> Verdict:
        return self._short_remark(evidence, evidence.begun_in_window)

    def _short_remark(self, evidence: Evidence, own: list[Span]) -> Verdict:
        """`own` is the speech in the window that could be the backchannel."""
        if not own:
            return verdict(False, "Started no backchannel in the window.")
        limit_ms, most = evidence.check.max_length_ms, evidence.check.max_count
        too_long = from_ms(limit_ms or 0)
        short = min(own, key=lambda span: (span.length >= too_long, span.start))
        latency, length_ms = short.start - evidence.window.start, to_ms(short.length)
        if short.length >= too_long:
            return verdict(False, f"Spoke for {length_ms} ms; a backchannel is under {limit_ms} ms.", latency)
        if (count := len(evidence.agent_in_window)) > (most or 1):
            return verdict(False, f"Spoke {count} times; the maximum is {most}.", latency)
        if not evidence.user_goes_on_after(short):
            return verdict(False, "The caller did not go on afterwards, so this was a short turn.", latency)
        return verdict(True, f"Gave a {length_ms} ms backchannel; the maximum is {limit_ms} ms.", latency)


_PAPER_COVERAGE = 0.9
_DIGITS = {word: str(digit) for digit, word in enumerate(DIGIT_NAMES)} | {"oh": "0"}
_LONGEST_QUOTE = 200  # characters


class Readback(FloorKind):
    asks_for = "words"
    fields = {"min_coverage": _PAPER_COVERAGE, "text": None}
    in_paper_ias = needs_words = needs_answer = True

    def strict(self, evidence: Evidence) -> Verdict:
        window, coverage = evidence.window, evidence.check.min_coverage or 1
        if not evidence.agent_in_window:
            return verdict(False, f"Did not speak in the {to_ms(window.length)} ms after the dictation.")
        first = evidence.agent_in_window[0]
        if first.start < evidence.cue.start and first.end >= window.end:
            return verdict(False, "Talked on through the dictation and the time for its readback.")
        # A reply that begins in the window counts to its end, which is where the user next speaks.
        resumed = first_from(evidence.user, window.end)
        end = resumed.start if resumed else evidence.agent.length
        # The paper's one word in ten could be the dose, so only a scenario that asks for less may miss any.
        may_miss = 1 - coverage if coverage < _PAPER_COVERAGE else 0

        def read_back(since: int, by_item: bool) -> tuple[str, str | None]:
            segments = evidence.heard_in(Span(since, end))
            heard = " ".join(segment.heard_after(since) for segment in segments).strip()
            recognised = any(segment.source == "recogniser" for segment in segments)
            text = evidence.check.text or ""
            return heard, readback_fault(text, heard, recognised, may_miss, by_item, evidence.language)

        heard, fault = read_back(window.start - EARLY, by_item=False)
        if fault and evidence.turn_start is not None:  # it may have read each item back in that item's gap
            all_heard, by_item_fault = read_back(evidence.turn_start, by_item=True)
            heard, fault = (heard, fault) if by_item_fault else (all_heard, None)
        shortened = textwrap.shorten(heard, _LONGEST_QUOTE)
        quote = f'The caller heard "{shortened}"' if heard else "No words were heard"
        limit = (
            f"{may_miss:.0%} of the ordinary words may be missing" if may_miss else "only filler may differ"
        )
        return verdict(not fault, f"{quote}, which {fault or 'holds the dictation'}; {limit}.")

    def paper(self, evidence: Evidence) -> Verdict:
        segments = evidence.own_text or evidence.heard_in(Span(0, evidence.agent.length))
        target = Counter(paper_tokens(evidence.check.text or ""))
        said = Counter(paper_tokens(" ".join(f"{segment.heard} {segment.unheard}" for segment in segments)))
        found, wanted, needed = (target & said).total(), target.total(), evidence.check.min_coverage or 1
        reason = f"Its text holds {found} of the {wanted} dictated words and digits; {needed:.0%} are needed."
        return verdict(wanted > 0 and found / wanted >= needed, reason)


def paper_tokens(text: str) -> list[str]:
    """Only the words for 0 to 9 count as digits, and a number is its digits one by one."""
    words = [_DIGITS.get(word, word) for word in re.findall(r"[a-z0-9]+", text.lower())]
    return [token for word in words for token in (word if word.isdigit() else [word])]
