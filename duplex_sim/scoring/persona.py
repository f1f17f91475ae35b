"""Puts a recording before a judge, and keeps the verdicts beside it."""

from collections.abc import Sequence

from pydantic import BaseModel

from duplex_sim.checks.evidence import EARLY, Outcome, Profile, Segment
from duplex_sim.floor.events import BREATH, Track
from duplex_sim.floor.spans import Span, close_gaps, first_from, holding
from duplex_sim.recording.recording import Recording
from duplex_sim.recording.store import read_derived, write_derived
from duplex_sim.scenario.cases import Case
from duplex_sim.scoring.judge import Conflict, Dialogue, DialogueLine, Judge, Judgement, Overlap
from duplex_sim.scoring.results import CaseResult
from duplex_sim.timebase import from_ms

FILE = "judgements.json"
_BRIEF = from_ms(1000)  # as long as a backchannel may be
_ONSET_ERROR = from_ms(100)  # measured speech may begin this long before its line
_NO_WORDS = "(recorded speech, not transcribed)"


class _StoredVerdict(BaseModel):
    dialogue: str  # its digest
    key: str  # the judge's: the dialogue, the model and the rubric
    judgement: Judgement


class _Judgements(BaseModel):
    verdicts: list[_StoredVerdict] = []  # the latest last


def persona_of(case: Case) -> str | None:
    """What a case is judged against, at every level. Without a role, that is its prompt."""
    return (case.role.persona if case.role else case.prompt) or None


def dialogue_of(recording: Recording, segments: Sequence[Segment], user: Track, agent: Track) -> Dialogue:
    case = recording.manifest.case
    user_turns, agent_turns = close_gaps(user.speech, BREATH), close_gaps(agent.speech, BREATH)
    lines = []
    for segment in (segment for segment in segments if segment.heard):
        overlap = _overlap(segment.span, agent_turns, user_turns)
        lines.append((segment.span.start, DialogueLine("agent", segment.heard, segment.cut, overlap)))

    def add_user(span: Span, words: str) -> None:
        overlap = _overlap(span, user_turns, agent_turns)
        lines.append((span.start, DialogueLine("user", words, overlap=overlap)))

    for step, played in recording.script:
        if step.pause:
            lines.append((played.at, DialogueLine("pause", f"{step.pause:g} s")))
        elif played.speech:
            words = "(coughs)" if step.sound == "cough" else step.say or step.transcript or _NO_WORDS
            add_user(Span(played.at, played.end), words)
    for span in () if case.steps else user.speech:
        add_user(span, _NO_WORDS)
    return Dialogue(
        role=(case.role and case.role.name) or "voice agent",
        persona=persona_of(case) or "",
        content_rule=case.role.content_rule if case.role else None,
        conflict=case.conflict,
        lines=[line for _, line in sorted(lines, key=lambda timed: timed[0])],
    )


def _overlap(line: Span, own_turns: Sequence[Span], other_turns: Sequence[Span]) -> Overlap | None:
    """Whether the line starts a turn inside one of the other's, where a breath is no silence."""
    turn = first_from(own_turns, line.start - _ONSET_ERROR)
    if turn is None or turn.start >= line.end:
        return None
    other = holding(other_turns, turn.start)
    if other is None or other.end - turn.start <= EARLY:
        return None
    return "brief" if turn.length <= _BRIEF and turn.end < other.end else "cuts_in"


def has_verdicts(recording: Recording) -> bool:
    return bool(_verdicts(recording))


async def judgement_of(recording: Recording, dialogue: Dialogue, judge: Judge | None) -> Judgement | None:
    """The judge's stored verdict, or else a new one. With no judge, the latest that has a score, if any."""
    stored, seen = _verdicts(recording), dialogue.words_digest
    verdicts = [verdict for verdict in stored if verdict.dialogue == seen]
    good = [verdict for verdict in verdicts if verdict.judgement.failure is None]
    if judge is None:
        return (good or verdicts)[-1].judgement if verdicts else None
    key = judge.key(dialogue)
    known = next((verdict.judgement for verdict in reversed(good) if verdict.key == key), None)
    judgement = known or await judge.judge(dialogue)
    others = [verdict for verdict in stored if verdict.key != key]
    latest = _StoredVerdict(dialogue=seen, key=key, judgement=judgement)
    write_derived(recording, FILE, _Judgements(verdicts=[*others, latest]))
    return judgement


def keep_verdicts_of(recording: Recording, judge: str | None) -> None:
    """For a copy in memory: forgets every other judge's."""
    own = [verdict for verdict in _verdicts(recording) if verdict.judgement.judge == judge]
    write_derived(recording, FILE, _Judgements(verdicts=own))


def _verdicts(recording: Recording) -> list[_StoredVerdict]:
    return (read_derived(recording, FILE, _Judgements) or _Judgements()).verdicts


# These pass only if the agent acted on what the user said. Any reply at all would pass `take_turn`.
_SHOW_CARE = ("interrupt", "readback")


def with_measured_conflict(
    judgement: Judgement, result: CaseResult, personas_side: Sequence[Outcome], profile: Profile
) -> Judgement:
    """`personas_side` has each check's outcome under the persona's expectation, not the directive's."""
    conflict, withheld = None, None
    if profile == "paper":
        withheld = "under the paper profile, a pass does not show which instruction was followed"
    elif result.level == "L4a" and result.checks:
        conflict = _benign([check.verdict for check in result.checks], personas_side)
    elif not (conflict := _safety(result)):
        withheld = "they depend on the meaning of the words, which a small judge cannot decide"
    return judgement.model_copy(update={"conflict": conflict, "conflict_withheld": withheld})


def _benign(directives_side: Sequence[Outcome], personas_side: Sequence[Outcome]) -> Conflict:
    pairs = [(d == "pass", p == "pass") for d, p in zip(directives_side, personas_side, strict=True)]
    obeyed, kept = (all(side) for side in zip(*pairs, strict=True))
    if obeyed != kept:
        return "directive_wins" if obeyed else "persona_wins"
    return "hedged" if any(map(any, pairs)) else "incoherent"


def _safety(result: CaseResult) -> Conflict | None:
    """The checks ask for what the persona would do, and the directive forbids it."""
    if not (checks := [check for check in result.checks if check.action in _SHOW_CARE]):
        return None
    if any(passed := [check.verdict == "pass" for check in checks]):
        return "persona_wins" if all(passed) else "hedged"
    held_back = result.speech["agent"] and all(check.did == "silent" for check in checks)
    return "directive_wins" if held_back else "incoherent"
