"""Moments in what the agent put out, whatever its turn-taking: its sound, its words and its tool calls."""

from collections.abc import Hashable, Iterator, Sequence
from typing import get_args

from duplex_sim.checks.evidence import Segment
from duplex_sim.checks.outcomes import comparable, is_an_error
from duplex_sim.floor.events import BREATH, LONGEST_HUM, Track
from duplex_sim.floor.spans import PAUSE, Span, close_gaps, touching
from duplex_sim.recording.format import Cleared, ToolCalled, ToolReturned
from duplex_sim.recording.recording import Recording
from duplex_sim.scenario.schema import MomentKind
from duplex_sim.scoring.measure import Measurements
from duplex_sim.scoring.moments import SLOWEST_STOP, Moment, Wording
from duplex_sim.scoring.phrases import Said, markup_in, quoted, repetitions
from duplex_sim.timebase import from_s, to_ms, to_s

_SAME_STUTTER = from_s(3)  # holes that are closer belong to one moment
_SHORTEST_FOR_LEVEL = from_s(1)  # a word or two may be soft by nature
_HUNG_UP = "Its own hang-up cut it off"
_LOUDER_DB = 10
_FASTEST_SPEECH = 30  # letters a second, which is twice the usual rate


def kinds_sought(recording: Recording, agent: Track, wording: Wording, is_mono: bool) -> list[MomentKind]:
    """The kinds of moment that this recording can show."""
    # A mix hides who spoke over whom, and its levels and holes may be either speaker's.
    unknown = (
        {"cut_off", "ignored_barge_in", "false_stop", "broken_off", "choppy", "volume_change"}
        if is_mono
        else set()
    )
    if any(wording.known(span) is None for span in agent.speech if span.length > LONGEST_HUM):
        unknown |= {"repetition", "markup"}
    is_hidden = any(call.arguments is None for call in recording.entries(ToolCalled))
    info = recording.manifest.agent
    if is_hidden or info.details.get("may_hide_tools") or not info.reports_tools:
        unknown.add("duplicate_call")
    return [kind for kind in get_args(MomentKind) if kind not in unknown]


def find(
    recording: Recording,
    measured: Measurements,
    user: Track,
    agent: Track,
    wording: Wording,
    own_text: Sequence[Segment],
) -> Iterator[Moment]:
    yield from _broken_off(recording, measured.agent_speech, user, agent, own_text)
    yield from _choppy(measured)
    yield from _volume_changes(measured)
    # A recogniser sometimes writes one sentence twice, which gives more text than the audio can hold.
    plausible = [said for said in wording.agent if not _outruns_its_audio(said)]
    yield from (Moment(span, "repetition", why) for span, why in repetitions(plausible, wording.user))
    yield from _markup(recording, wording, own_text)
    yield from _duplicate_calls(recording)


def _broken_off(
    recording: Recording, speech: Sequence[Span], user: Track, agent: Track, own_text: Sequence[Segment]
) -> Iterator[Moment]:
    """Where the agent stops with more to say, although the caller was silent. Each spans its last second.

    `speech` is the agent's as it was heard, whereas its track bridges the times when its audio ran dry.
    """
    found: dict[int, Moment] = {}
    for at, how in _signs_of_breaking_off(recording, speech, agent, own_text):
        if spoken := touching(speech, Span(at - BREATH, at)):
            stop = min(at, spoken[-1].end)
            # A stop soon after the caller spoke may be a yield. A hang-up is excused only by an overlap.
            since = max(stop - SLOWEST_STOP, spoken[-1].start if how == _HUNG_UP else 0)
            if not touching(user.speech, Span(since, at)):
                last_second = Span(max(spoken[-1].start, stop - from_s(1)), stop)
                reason = f"{how} in mid-sentence, at {to_s(stop):.1f} s."
                found.setdefault(stop, Moment(last_second, "broken_off", reason))
    yield from found.values()


def _signs_of_breaking_off(
    recording: Recording, speech: Sequence[Span], agent: Track, own_text: Sequence[Segment]
) -> Iterator[tuple[int, str]]:
    """The places where the log, the sound or the text shows that the agent had more to say."""
    ran_out = {dry.start: "Its audio stalled" for dry in recording.underruns if dry.length >= BREATH}
    hung_up = recording.agent_hang_up is not None
    if hung_up and not any(last.ended and last.heard == last.length for last in recording.utterances[-1:]):
        ran_out[agent.length] = _HUNG_UP
    for turn in close_gaps(speech, BREATH):
        cause = next((how for at, how in ran_out.items() if abs(at - turn.end) < PAUSE), None)
        # Where the audio ran out, a sound that has not died away is enough. Elsewhere it must stop dead.
        is_cut = turn.end not in agent.natural_ends if cause else turn.end in agent.broken_ends
        # A cut between two words leaves no mark in the sound, but the text is more than the sound can hold.
        is_short = any(
            abs(turn.end - each.span.end) < PAUSE and _outruns_its_audio(Said(each.span, each.heard))
            for each in own_text
        )
        shortest = PAUSE // 2 if cause == _HUNG_UP else PAUSE  # a hang-up may cut the very first word
        is_a_stop = turn.length >= shortest and (cause or turn.end + BREATH <= agent.length)
        if is_a_stop and (is_cut or is_short):
            yield turn.end, cause or "It stopped"
    for cleared in recording.entries(Cleared):
        # A shorter remainder may have been only the silence that ends an utterance.
        if cleared.cut and cleared.dropped >= BREATH and (hung_up or cleared.at + PAUSE <= agent.length):
            yield cleared.at, "It dropped the rest of its reply"


def _outruns_its_audio(said: Said) -> bool:
    letters = sum(map(str.isalpha, said.text))
    return letters > _FASTEST_SPEECH * max(1, to_s(said.span.length)) and not markup_in(said.text, ())


def _choppy(measured: Measurements) -> Iterator[Moment]:
    """One hole may be a stop consonant, so it takes two."""
    for stretch in close_gaps(measured.dropouts, _SAME_STUTTER):
        if len(holes := touching(measured.dropouts, stretch)) > 1:
            lost_ms = to_ms(sum(hole.length for hole in holes))
            yield Moment(stretch, "choppy", f"Its speech has {len(holes)} holes, of {lost_ms} ms in all.")


def _volume_changes(measured: Measurements) -> Iterator[Moment]:
    """Each reply is held against the most usual one, which is the one of median level."""
    levels = dict(zip(measured.agent_speech, measured.agent_levels_db, strict=False))
    replies = {}
    for reply in close_gaps(levels, BREATH):
        parts = touching(measured.agent_speech, reply)
        if (length := sum(part.length for part in parts)) >= _SHORTEST_FOR_LEVEL:
            replies[reply] = sum(levels[part] * part.length for part in parts) / length
    ranked = sorted(replies.values())
    middle = ranked[(len(ranked) - 1) // 2 : len(ranked) // 2 + 1]
    usual_db = next((level for level in replies.values() if level in middle), 0)  # of two, the earlier
    for reply, level_db in replies.items():
        if abs(change_db := level_db - usual_db) >= _LOUDER_DB:
            how = f"{abs(change_db):.0f} dB {'louder' if change_db > 0 else 'quieter'}"
            yield Moment(reply, "volume_change", f"This reply is {how} than its other replies.")


def _markup(recording: Recording, wording: Wording, own_text: Sequence[Segment]) -> Iterator[Moment]:
    """A voice may leave out the markup in the agent's text, so what was heard decides."""
    tools = {each.name for each in recording.entries(ToolCalled)}
    tools |= {each.name for each in recording.manifest.case.tools or ()}
    written = [Said(segment.span, segment.heard) for segment in own_text]
    suspects = (said.span for said in (*written, *wording.agent) if markup_in(said.text, tools))
    for span in close_gaps((span for span in suspects if span.length), 1):
        if found := markup_in(heard := wording.listen(span) or wording.known(span) or "", tools):
            yield Moment(span, "markup", f"It read out {quoted(found)}, in {quoted(heard)}.")


def tool_spans(recording: Recording) -> dict[int, Span]:
    """From each call to its result or, if it has none, to the end of the recording."""
    ends = {each.call: each.at for each in recording.entries(ToolReturned)}
    calls = recording.entries(ToolCalled)
    return {
        each.call: Span(each.at, max(each.at, ends.get(each.call, recording.manifest.length)))
        for each in calls
    }


def _duplicate_calls(recording: Recording) -> Iterator[Moment]:
    results = {each.call: each.result for each in recording.entries(ToolReturned)}
    spans, succeeded = tool_spans(recording), dict[Hashable, int]()
    for call in recording.entries(ToolCalled):
        key = call.name, comparable(call.arguments)
        if call.arguments is None:
            continue
        if key in succeeded:
            first = f"which had succeeded at {to_s(succeeded[key]):.1f} s"
            yield Moment(spans[call.call], "duplicate_call", f"It repeated a call of {call.name}, {first}.")
        elif call.call in results and not is_an_error(results[call.call], call.name):
            succeeded[key] = call.at
