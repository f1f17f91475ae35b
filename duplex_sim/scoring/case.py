"""Scores one recording."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from textwrap import shorten

from duplex_sim.checks.evidence import Profile
from duplex_sim.checks.outcomes import is_an_error
from duplex_sim.floor.events import OTHER, Speaker
from duplex_sim.floor.spans import PAUSE, Span, close_gaps, holding
from duplex_sim.recording.format import Attempt, AudioDropped, Marked
from duplex_sim.recording.recording import Recording
from duplex_sim.recording.windows import cue
from duplex_sim.scenario.conditions import identity, labelled
from duplex_sim.scoring import live, persona
from duplex_sim.scoring.judge import Judge, Judgement
from duplex_sim.scoring.measure import Measurements, doubts_in, measure, tracks
from duplex_sim.scoring.moments import Wording
from duplex_sim.scoring.outcomes import add_dialogue, add_outcomes
from duplex_sim.scoring.phrases import Said, quoted
from duplex_sim.scoring.results import CaseResult, Setup, UserWords, Words
from duplex_sim.scoring.stalls import Stalled
from duplex_sim.scoring.turns import add_turns
from duplex_sim.scoring.verdicts import Analysis, Verifier, forfeited
from duplex_sim.scoring.withheld import no_speech_note, why_untimeable, withheld_notes
from duplex_sim.scoring.words import HeardWords, NotRecognised, Transcriber
from duplex_sim.speech import LOUD_ECHO, DetectorName
from duplex_sim.storage import digest
from duplex_sim.timebase import RATE, from_ms, to_s

Transcript = tuple[list[UserWords], list[Words]]  # the user's words and the agent's

_CALLERS_PART = {"converse", "press", "hang_up", "until", "silence_s"}  # of a step, besides its sound


@dataclass(frozen=True)
class Scorer:
    profile: Profile
    detector: DetectorName | None  # None keeps the one that a recording was made with
    transcriber: Transcriber
    judge: Judge | None = None
    sweep: bool = False  # also verify each check at the sweep's thresholds
    moments: Mapping[str, float] = field(default_factory=dict)  # thresholds, in place of each case's own
    hears_all: bool = False  # recognise all of the agent's speech, as a limit on its words needs

    async def score(self, recording: Recording, transcript: Transcript | None = None) -> CaseResult:
        """`transcript` is of a recorded call, whose words are never recognised here."""
        try:
            return await self._score(recording, transcript)
        except (NotRecognised, Stalled) as ours:
            result = _described(recording, self._detector(recording))
            status = "invalid" if isinstance(ours, Stalled) else "error"
            return result.model_copy(update={"status": status, "reason": str(ours), "fault": "ours"})

    async def _score(self, recording: Recording, transcript: Transcript | None) -> CaseResult:
        case, detector = recording.manifest.case, self._detector(recording)
        result = _described(recording, detector)
        if result.fault == "agent":
            result.forfeited = forfeited(case, self.profile)
            result.task_success = False if case.outcome_checks else None
        if result.status != "ok":
            add_dialogue(result, recording)
            return result

        measured = measure(recording, detector, for_paper=self.profile == "paper")
        user, agent = tracks(recording, measured)
        doubts, result.quality = doubts_in(recording, measured), measured.quality
        # A scripted case stays, with its checks not passed, or an agent could drown out the cases it fails.
        result.mono, result.voices_confused = measured.mono, measured.voices_confused
        reason = measured.untimeable or why_untimeable(doubts, measured.quality, agent.length)
        if reason and not case.steps:
            return result.model_copy(update={"status": "invalid", "reason": reason, "fault": "ours"})
        words = HeardWords(recording, agent.speech, self.transcriber)
        verified = replace(agent, speech=measured.paper_speech or []) if self.profile == "paper" else agent
        analysis = Analysis(recording, measured, user, agent, doubts)
        verifier = Verifier(replace(analysis, agent=verified), words, self.profile, detector)
        judged = persona.persona_of(case) and (self.judge or persona.has_verdicts(recording))
        result.checks = list(verifier.results(self.sweep))
        personas_side = verifier.personas_side() if judged and case.level == "L4a" else []
        try:
            segments = words.within(stored_only=not self.judge) if judged else []
        except NotRecognised as error:
            result.notes.append(f"Not judged. {error}")
            if judge := self.judge:
                result.judgement = Judgement(
                    judge=judge.name, indicative=judge.indicative, failure=str(error)
                )
            judged = False

        if (self.hears_all or (case.limits and case.limits.need_words)) and case.steps:
            words.within()
        thresholds = case.moments.model_copy(update=self.moments)
        add_turns(result, analysis, words, _wording(recording, words, transcript), thresholds)
        add_dialogue(result, recording)
        await add_outcomes(result, analysis, words, self.judge)
        result.words = [Words(*s.span.to_s(), s.heard, s.unheard, s.cut, s.source) for s in words.so_far()]
        result.notes += [*words.notes(), *_notes_on_failed_tools(result)]
        result.notes += _notes(recording, measured)
        result.notes += withheld_notes(result.withheld)
        result.notes += live.notes(recording, user, measured.echo)
        if judged:
            dialogue = persona.dialogue_of(recording, segments, user, agent)
            judgement = await persona.judgement_of(recording, dialogue, self.judge)
            if case.conflict and judgement and judgement.indicative:
                judgement = persona.with_measured_conflict(judgement, result, personas_side, self.profile)
            result.judgement, result.pas = judgement, judgement.score if judgement else None
        return result

    def _detector(self, recording: Recording) -> DetectorName:
        return self.detector or recording.manifest.detector


def _wording(recording: Recording, words: HeardWords, transcript: Transcript | None) -> Wording:
    def listen(span: Span) -> str | None:
        try:
            return " ".join(segment.heard for segment in words.within(span))
        except NotRecognised:
            return None

    if recording.manifest.source == "file":
        user, agent = transcript or ([], [])
        return Wording(
            [Said(Span.from_s(each.start_s, each.end_s), each.heard) for each in agent],
            [Said(Span.from_s(each.start_s, each.end_s), each.text or "") for each in user],
        )
    turns = ((step, own) for step, own in recording.script if step.is_turn and own.at < own.end)
    return Wording(
        [Said(each.span, each.heard, not each.cut) for each in words.so_far()],
        [Said(cue(own), step.say or step.transcript or "") for step, own in turns],
        listen,
    )


def _described(recording: Recording, detector: DetectorName) -> CaseResult:
    """All that is known without measuring. An audio file has no log, so most of it is unknown."""
    manifest, case, name = recording.manifest, recording.manifest.case, recording.manifest.agent.name
    result = CaseResult(
        id=case.id,
        repeat=manifest.repeat,
        agent=labelled(name, case.swept.label) if name and case.swept else name,
        level=case.level,
        role=case.role.name if case.role else None,
        status=manifest.status,
        reason=manifest.reason,
        fault=manifest.fault,
        recorded_at=manifest.recorded_at,
        attempts=manifest.attempts,
        duration_s=to_s(manifest.length),
        path=str(recording.path),
        setup=_setup(recording, detector),
        conditions=case.conditions or [],
        limits=case.limits.model_dump(exclude_none=True) if case.limits else {},
        swept=case.swept.model_copy(update={"agent": name}) if case.swept else manifest.agent.swept,
        marks_s=[to_s(mark.at) for mark in recording.entries(Marked)],
        notes=list(_notes_on_attempts(manifest.attempts)),
    )
    if manifest.source != "file":
        result.conversation, result.clock = case.conversation, manifest.clock
        result.underruns = len(recording.underruns)
    return result


def _setup(recording: Recording, detector: DetectorName) -> Setup:
    manifest = recording.manifest
    steps = manifest.planned_steps or manifest.case.steps
    checks = [[check.model_dump(mode="json", exclude_none=True) for check in step.expect] for step in steps]
    user_audio = digest(
        manifest.user_audio or manifest.audio_sha256,
        [(step.pause, step.wait, step.timeout_s) for step in steps],
        *(
            step.model_dump_json(include=_CALLERS_PART)
            for step in steps
            if step.model_dump(include=_CALLERS_PART, exclude_none=True)
        ),
    )
    script = manifest.case.model_copy(update={"steps": steps}).script_key
    tools = [tool.model_dump(mode="json") for tool in manifest.case.tools or ()]
    return Setup(
        user_audio=user_audio,
        agent_input=digest(user_audio, script, identity(manifest.case.conditions or ()), tools),
        prompt=digest(manifest.case.prompt),
        checks=digest(checks),
        detector=detector,
        controls=manifest.controls,
        controlled=manifest.controlled,
        barges_in=any(step.wait == "agent_starts" for step in steps),
    )


_AUDIBLE_BLEED_DB = -40
_NOTICEABLE_DB = 25  # a background any fainter moves no figure by much
_AUDIBLE = from_ms(20)
_SLOW_BACKLOG_MS = 500
_MOST_OWN_NOTES = 5  # of those in the agent's details
_MOST_ATTEMPTS = 5  # listed in a note


def _notes(recording: Recording, measured: Measurements) -> Iterator[str]:
    for step, played in recording.script:
        if played.timed_out:
            yield f"The wait for {step.wait} timed out at {to_s(played.end)} s."
    underruns = recording.underruns
    if recording.manifest.agent.continuous:  # nobody hears a stream run dry in its silence
        speech = [Span(span.start, span.end + PAUSE) for span in close_gaps(measured.agent_speech, 2 * PAUSE)]
        underruns = [span for span in underruns if holding(speech, span.start)]
    if (dry := sum(span.length for span in underruns)) >= _AUDIBLE:
        yield (
            f"The agent's audio arrived too late to play without gaps, which lasted {dry / RATE:.2f} s "
            f"({len(underruns)} underruns)."
        )
    if isinstance(own := recording.manifest.agent.details.get("notes"), list):
        yield from (note for note in own[:_MOST_OWN_NOTES] if isinstance(note, str))
    if (dropped := sum(entry.length for entry in recording.entries(AudioDropped))) >= _AUDIBLE:
        yield (
            f"{dropped / RATE:.2f} s of audio came under the name of an utterance that had been cleared, "
            "and was dropped. A new utterance needs a new name."
        )
    if (backlog_ms := recording.manifest.clock.backlog_max_ms or 0) >= _SLOW_BACKLOG_MS:
        yield f"The agent was slower than real time: it fell {backlog_ms} ms behind the user's audio."
    if measured.announcement:
        end_s = to_s(measured.announcement[-1].end)
        yield (
            f"The call opens with an announcement in a third voice, until {end_s:.1f} s. "
            "It is counted as the agent's speech, but not as the first speaker."
        )
    if recording.manifest.source == "file":
        yield from _on_channels(measured)
    for speaker, quality in measured.quality.items():
        if quality.loud_without_speech:
            yield no_speech_note(speaker)
        elif quality.speech_db is not None and quality.background_db is not None:
            below_db = quality.speech_db - quality.background_db
            if below_db < _NOTICEABLE_DB:
                kind = "voices" if quality.voices else "music" if quality.music else "noise"
                level = f"{below_db:.0f} dB below" if below_db >= 1 else "as loud as"
                yield f"The {speaker}'s channel holds {kind}, {level} their speech."


def _notes_on_failed_tools(result: CaseResult) -> Iterator[str]:
    """What the agent said next shows whether it owned up to the failure."""
    for call in result.tool_calls:
        if call.end_s is not None and is_an_error(call.result, call.name):
            after = next(
                (words.heard for words in result.words if words.end_s > call.end_s and words.heard), ""
            )
            error = shorten(json.dumps(call.result, ensure_ascii=False), 120)
            said = f" The agent then said {quoted(after)}." * bool(after)
            yield f"{call.name or 'A tool'} returned an error at {call.end_s:.1f} s: {error}.{said}"


def _notes_on_attempts(attempts: Sequence[Attempt]) -> Iterator[str]:
    if any(attempt.went_wrong for attempt in attempts):
        names = {True: "passed", False: "failed", None: "recorded"}
        outcomes = [names[each.passed] if each.status == "ok" else each.status for each in attempts]
        listed = "..., " * (len(outcomes) > _MOST_ATTEMPTS) + ", ".join(outcomes[-_MOST_ATTEMPTS:])
        yield f"This is attempt {len(attempts) + 1}. The earlier ones: {listed}."


def _on_channels(measured: Measurements) -> Iterator[str]:
    if measured.unmixed:
        yield "The speakers are panned across both channels. They were unmixed before timing."
    speakers: tuple[Speaker, Speaker] = ("user", "agent")
    channels = ((measured.user_speech, measured.echo), (measured.agent_speech, measured.agent_bleed))
    for speaker, (speech, bleed) in zip(speakers, channels, strict=True):
        if not speech:
            yield f"No speech was found on the {speaker}'s channel."
        if any(doubt.reason == LOUD_ECHO for doubt in measured.doubts.get(speaker, ())):
            yield f"What the {speaker} says over the {OTHER[speaker]} may be missed: {LOUD_ECHO}."
        if bleed and bleed.gain_db > _AUDIBLE_BLEED_DB:
            yield (
                f"The {speaker}'s channel holds bleed or echo of the {OTHER[speaker]} "
                f"({bleed.gain_db:.0f} dB, {bleed.delay_ms} ms late), "
                "which was not counted as speech."
            )
