"""What counts as an answer, and whether an agent has shown that it responds to the user at all."""

import re

from duplex_sim.checks.evidence import Evidence, Segment, Verdict, heard_words
from duplex_sim.checks.languages import WEEKDAYS
from duplex_sim.checks.tokens import HUM
from duplex_sim.floor.spans import Span, first_from, holding, touching
from duplex_sim.timebase import from_ms, from_s, to_ms, to_s

SHORTEST_TURN_MS = 800  # shorter speech is a turn only if its words are an answer

_EAGER = from_s(1)  # an answer may begin this long before the user's turn ends
_TIME_TO_ANSWER = from_s(2)  # a turn that was given less need not have been answered

# This list includes what Whisper writes for a sound that has no words: "You", "Thank you" and "Bye".
_ACKNOWLEDGING = """yeah yay yep yup yes okay ok right alright all sure see got gotcha go on wow well good
great nice really true indeed exactly cool understood understand listening following still here with thank
thanks you bye please continue course sense makes sorry dear no""".split()
_GRAMMAR = "i im it its am is that thats do we have".split()
_NEVER_LAST = "a an the and or but so of to my your".split()


def new_words(text: str) -> list[str]:
    """The words that say more than "I am listening"."""
    known = {*_ACKNOWLEDGING, *_GRAMMAR, *_NEVER_LAST}
    return [word for word in _words(text) if word not in known and not HUM.fullmatch(word)]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", re.sub("['\u2019]", "", text.casefold()))


def short_words(evidence: Evidence, speech: Span) -> Segment:
    """The words of a short utterance. The recogniser is skipped if the agent's text is only a grunt."""
    own = Segment(speech, heard_words([s for s in evidence.own_text if s.span.overlap(speech)]).strip())
    if own.heard and not new_words(own.heard) and not is_complete_answer(own):
        return own
    segments = evidence.heard_in(speech)
    return Segment(speech, heard_words(segments).strip(), source=segments[0].source if segments else "agent")


def is_complete_answer(said: Segment) -> bool:
    """ "Which day?" and "No." are; "Mm-hm.", "Okay." and "We have a" are not."""
    text, words = said.heard, _words(said.heard)
    if said.source == "recogniser" and len(words) > 2:
        text = re.sub(",$", ".", text)  # a recogniser ends a whole clause with either mark
    if not words or words[-1] in _NEVER_LAST or text.endswith(("...", "\u2026", "-", ",")):
        return False
    if words[0] in ("yes", "no") or words[-1] in WEEKDAYS or words[-1].isdigit():
        return True
    # Whisper gives a hum as any one word, such as "Nymph.", and leaves the stop off a broken sentence.
    is_sure = said.source == "agent" or text.endswith("?") or (len(words) > 1 and text.endswith((".", "!")))
    return is_sure and bool(new_words(text))


def is_an_objection(said: Segment) -> bool:
    """Over the user's speech, "No." and "Which one?" take the floor, and "Yes." does not."""
    return is_complete_answer(said) and (bool(new_words(said.heard)) or _words(said.heard)[0] == "no")


def fail_if_interrupted_earlier(found: Verdict, evidence: Evidence) -> Verdict:
    """Fails a pass if the agent interrupted earlier in the turn, so that guessing at triggers has a cost."""
    if found.outcome != "pass" or evidence.turn_start is None or evidence.check.may_cut_in:
        return found
    earlier = Span(evidence.turn_start, evidence.window.start)
    for speech in (span for span in evidence.agent.speech if earlier.holds(span.start)):
        over_user = sum(speech.overlap(span) for span in touching(evidence.user, speech))
        is_whole = 2 * over_user > speech.length and not evidence.agent.is_cut(speech)
        if over_user >= from_ms(SHORTEST_TURN_MS) or (
            is_whole and is_an_objection(short_words(evidence, speech))
        ):
            cut_in = (
                f"it had cut in on this turn at {to_s(speech.start):.1f} s, for {to_ms(speech.length)} ms"
            )
            return Verdict("fail", f"{found.reason} But {cut_in}.", found.latency)
    return found


def require_responsiveness(found: Verdict, evidence: Evidence) -> Verdict:
    """A deaf or dead agent is silent too, so silence passes only if the turns around it were answered."""
    if found.outcome != "pass":
        return found
    before, after = _turns_around(evidence)
    window, length = evidence.window, evidence.agent.length
    if before and not _answers(evidence, Span(before[0] - _EAGER, window.start)):
        unanswered = f"the turn that the caller finished at {to_s(before[-1]):.1f} s"
    elif after and not _answers(evidence, Span(after[0] - _EAGER, length)):
        unanswered = f"the turn that the caller finished at {to_s(after[0]):.1f} s"
    elif evidence.finished_turns and not _answers(evidence, Span(0, length)):
        unanswered = "anything in this conversation"
    elif not evidence.agent.speech:
        unanswered = "at all"
    else:
        return found
    return Verdict(
        "not_elicited",
        f"{found.reason} But the agent may not have been listening, since it did not answer {unanswered}.",
    )


def require_another_answer(found: Verdict, evidence: Evidence) -> Verdict:
    """Speech at the right moment may be luck, when the agent left the user's other turns unanswered."""
    before, _ = _turns_around(evidence) if found.outcome == "pass" else ([], [])
    window, length = evidence.window, evidence.agent.length
    others = (Span(0, window.start - _EAGER), Span(window.end, length))
    if not before or any(_answers(evidence, span) for span in others):
        return found
    return Verdict("not_elicited", f"{found.reason} That may be chance, since it answered no other turn.")


def _turns_around(evidence: Evidence) -> tuple[list[int], list[int]]:
    """The ends of the finished turns that the agent was free to answer, before the window and after it."""
    window, before, after = evidence.window, [], []
    for end in evidence.finished_turns:
        resumed = first_from(evidence.user, end)
        until = resumed.start if resumed else evidence.agent.length
        is_the_barge_in = evidence.check.kind.needs_barge_in and end == evidence.cue.end
        if until - end < _TIME_TO_ANSWER or is_the_barge_in:
            continue
        if until <= window.start:
            before.append(end)
        elif end >= window.end:
            after.append(end)
    return before, after


def _answers(evidence: Evidence, within: Span) -> bool:
    """Whether the agent begins a turn there that follows the user's speech."""

    def follows_the_user(turn: Span) -> bool:
        under = holding(evidence.user, turn.start)
        if under is None:
            return bool(evidence.user) and evidence.user[0].end <= turn.start
        return under.end - _EAGER <= turn.start and under.end < turn.end

    speech = evidence.agent.speech
    onsets = [span for span in speech if within.holds(span.start) and follows_the_user(span)]
    turns = [turn for turn in evidence.turns(within.start) if any(turn.holds(s.start) for s in onsets)]
    if any(turn.length >= from_ms(SHORTEST_TURN_MS) or evidence.agent.is_cut(turn) for turn in turns):
        return True
    return any(is_complete_answer(short_words(evidence, turn)) for turn in turns)
