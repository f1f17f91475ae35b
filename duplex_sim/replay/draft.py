"""Turns recordings, or a two-channel call, into a scenario file and the user's clips beside it."""

import asyncio
import itertools
import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from duplex_sim.audio.files import encode_flac
from duplex_sim.coercion import MAX_SECONDS
from duplex_sim.errors import InputError
from duplex_sim.floor.events import Track, find_events
from duplex_sim.floor.spans import Span, first_from
from duplex_sim.models.recognition import DEFAULT_RECOGNISER
from duplex_sim.recording.recording import USER, Recording
from duplex_sim.recording.store import is_stored_call
from duplex_sim.recording.windows import cue
from duplex_sim.replay.steps import Drafted, Fields, draft_steps, utterances
from duplex_sim.scenario.schema import DEFAULT_VOICE, Label, MomentKind, MomentThresholds, Step
from duplex_sim.scoring import measure
from duplex_sim.scoring.case import Scorer
from duplex_sim.scoring.findings import read_call
from duplex_sim.scoring.results import MomentResult
from duplex_sim.scoring.sources import find_sources
from duplex_sim.scoring.words import Transcriber
from duplex_sim.timebase import from_ms, from_s, to_s

_LEAD_IN = from_ms(500)
_NEAR_S = 2.1  # the report plays a moment from 2 s before it
_WHILE_REPLYING: tuple[MomentKind, ...] = ("dead_air", "ignored_barge_in", "false_stop")


@dataclass(frozen=True)
class Excerpt:
    span: Span
    moment: MomentResult | None

    def of(self, track: Track) -> Track:
        """Its positions count from the excerpt's start. What began before the first turn is dropped."""
        start, end = self.span
        first = start + _LEAD_IN if start else 0
        speech = [Span(span.start, min(span.end, end)) for span in track.speech if first <= span.start < end]
        return Track(
            [span.shifted(-start) for span in speech],
            end - start,
            [cut - start for cut in track.cuts if start <= cut < end],
            natural_ends={position - start for position in track.natural_ends},
        )


def moments_in(recording: Recording, source: Path) -> tuple[list[MomentResult], dict[str, float]]:
    """As its report shows them, and the thresholds that found them, where those are not the defaults."""
    if is_stored_call(source):
        found, case = read_call(source)
        return case.moments, found.moments
    scorer = Scorer("strict", None, Transcriber(DEFAULT_RECOGNISER, stored_only=True))
    thresholds = recording.manifest.case.moments.model_dump(exclude_defaults=True)
    return asyncio.run(scorer.score(recording)).moments, thresholds


def excerpt_at(at_s: float, moments: Sequence[MomentResult], user: Track, agent: Track) -> Excerpt:
    """From the user's turn that drew the agent's reply, until the user next speaks after the moment."""
    near = (moment for moment in moments if moment.start_s - _NEAR_S <= at_s <= moment.end_s)
    moment = min(near, key=lambda moment: abs(moment.start_s - at_s), default=None)
    start, end = map(from_s, (moment.start_s, moment.end_s) if moment else (at_s, at_s))
    turns = [event for event in find_events(user, agent) if event.kind in ("take_turn", "interrupt")]

    def turn_before(position: int, speaker: str) -> int:
        return max(
            (e.span.start for e in turns if e.speaker == speaker and e.span.start < position), default=0
        )

    if moment and moment.kind in _WHILE_REPLYING:
        start = turn_before(start, "agent")
    following = first_from(user.speech, end - from_ms(1))  # times in seconds are rounded
    begin = max(0, turn_before(start, "user") - _LEAD_IN)
    return Excerpt(Span(begin, following.start if following else user.length), moment)


# The script and limits for one moment. They ask for the right behaviour, not for what the agent did.
#
# What a check asks for is never counted as a moment, so the checks of an ordinary draft would hide it.

_SAME_START = from_ms(50)  # a moment's times are rounded


def moment_steps(
    kind: MomentKind,
    span: Span,
    thresholds: MomentThresholds,
    scripted: Sequence[Span],
    labels: Mapping[Span, Label],
    user: Track,
    agent: Track,
) -> list[Drafted]:
    """`scripted` is the user's speech by clip, or empty for a call that had no script."""
    if kind == "cut_off":  # or the user would wait to be cut off before going on
        agent = replace(agent, speech=[speech for speech in agent.speech if not speech.overlap(span)])
    spoken = scripted or utterances(user, agent)
    cause = next((speech for speech in spoken if abs(speech.start - span.start) <= _SAME_START), None)
    if cause and kind == "false_stop":
        labels = {cause: "backchannel", **labels}
    steps = draft_steps(spoken, labels, user, agent)
    for step in steps:
        step.fields.pop("expect", None)
        if step.speech != [cause]:
            continue
        if kind == "ignored_barge_in":
            within_ms = round(1000 * thresholds.ignored_barge_in_s)
            step.fields["expect"] = [{"action": "yield", "within_ms": within_ms}]
        elif kind == "false_stop" and cause != spoken[0]:  # `continue` needs a turn that was answered
            step.fields["expect"] = [{"action": "continue"}]
    return steps


def moment_limits(kind: MomentKind, steps: Sequence[Drafted]) -> dict[str, int]:
    """An agent must not avoid the moment by saying nothing, or by being silent when the user comes in."""
    limits = {f"max_{kind}": 0, "max_unanswered": 0}
    return limits | {"min_ias": 100} if any("expect" in step.fields for step in steps) else limits


_LONGEST_ID = 190  # leaves room for a number
_HEADER = "# Drafted by `duplex-sim draft`. Times in comments are positions in the source."
_AS_IT_WAS = "# Each `expect` says what the agent did. Change those that it got wrong.\n"


@dataclass
class _SourceCall:
    recording: Recording
    user: Track
    agent: Track
    scripted: dict[Span, Step] = field(default_factory=dict)  # by each clip's speech
    excerpt: Excerpt | None = None  # when only that is drafted; the tracks then count from its start
    thresholds: MomentThresholds = field(default_factory=MomentThresholds)

    @cached_property
    def steps(self) -> list[Drafted]:
        scripted, user, agent = list(self.scripted), self.user, self.agent
        labels = {speech: step.sound for speech, step in self.scripted.items() if step.sound}
        if self.excerpt and (moment := self.excerpt.moment):
            span = Span(from_s(moment.start_s), from_s(moment.end_s)).shifted(-self.excerpt.span.start)
            return moment_steps(moment.kind, span, self.thresholds, scripted, labels, user, agent)
        return draft_steps(scripted or utterances(user, agent), labels, user, agent)


def draft(source: Path, out: Path, swap_channels: bool = False, at_s: float | None = None) -> list[str]:
    """Writes `out` and a folder of clips, neither of which may exist. Returns notes on what was left out.

    With `at_s`, only the moment at that time is drafted.
    """
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{out}: give --out the name of a .yaml file.")
    clips = out.with_name(f"{out.stem}-clips")
    if taken := [path for path in (out, clips) if path.exists() or path.is_symlink()]:
        raise InputError(f"{taken[0]}: this already exists. Delete it, or choose another --out.")
    sources = find_sources([source], swap_channels)
    if at_s is not None and len(sources.paths) + len(sources.calls) > 1:
        raise InputError(f"{source}: --at needs one call, and this holds several. Give one's file or folder.")

    settings = _AS_IT_WAS
    lines: list[str] = []
    notes: list[str] = []
    names: set[str] = set()
    try:
        for recording in sources.recordings():
            call, is_whole_call = _call_of(recording), at_s is None and needs_whole_call(recording)
            if at_s is not None:
                call, settings = _one_moment(call, source, at_s)
            if not (call.user.speech or is_whole_call):
                notes.append(f"{recording.path}: no speech was found on the user's channel.")
                continue
            name = stem = recording.manifest.case.id[:_LONGEST_ID].strip() or "call"
            numbers = itertools.count(2)
            while name in names:  # the same case, of another agent or repeat
                name = f"{stem}-{next(numbers)}"
            names.add(name)
            lines += (
                whole_call_lines(recording, name, clips, len(names))
                if is_whole_call
                else _case(call, name, clips, len(names))
            )
        if not names:
            raise InputError(" ".join(notes[:3]) or f"{source}: this run holds no recording yet.")
        with out.open("x", encoding="utf-8") as file:
            file.write("\n".join([_HEADER, f"{settings}cases:", *lines]) + "\n")
    except BaseException:  # remove a partial draft, which would block the next try
        shutil.rmtree(clips, ignore_errors=True)
        raise
    return notes


def _call_of(recording: Recording) -> _SourceCall:
    manifest = recording.manifest
    if recording.derived is None:  # a draft writes nothing into its source
        recording.derived = {measure.FILE: None}
    user, agent = measure.tracks(recording, measure.measure(recording, manifest.detector))
    scripted = {
        cue(played): step
        for step, played in zip(manifest.case.steps, recording.steps, strict=False)
        if played.speech and cue(played).end <= manifest.length  # a failure may have cut it off
    }
    if recording.steps and not scripted:
        user = Track([], manifest.length)
    return _SourceCall(recording, user, agent, scripted)


def _one_moment(call: _SourceCall, source: Path, at_s: float) -> tuple[_SourceCall, str]:
    """That part of the call, and the scenario's settings that fail an agent which repeats the moment."""
    if not at_s < (length_s := to_s(call.user.length)):
        raise InputError(f"{source}: this call lasts only {length_s:.1f} s. Give --at a time within it.")
    moments, thresholds = moments_in(call.recording, source)
    part = excerpt_at(at_s, moments, call.user, call.agent)
    scripted = {
        speech.shifted(-part.span.start): step
        for speech, step in call.scripted.items()
        if part.span.holds(speech.start)
    }
    user, agent = part.of(call.user), part.of(call.agent)
    call = _SourceCall(call.recording, user, agent, scripted, part, MomentThresholds(**thresholds))
    settings: dict[str, object] = (
        {"limits": moment_limits(part.moment.kind, call.steps)} if part.moment else {}
    )
    settings |= {"moments": thresholds} if thresholds else {}
    text = "".join(
        f"{name}: {yaml.safe_dump(value, default_flow_style=True)}" for name, value in settings.items()
    )
    return call, text if part.moment else _AS_IT_WAS + text


def _case(call: _SourceCall, name: str, clips: Path, number: int) -> Iterator[str]:
    yield f"  - id: {_quoted(name)}"
    yield f"    prompt: {_quoted(call.recording.manifest.case.prompt)}"
    yield "    user:"
    clips.mkdir(parents=True, exist_ok=True)
    steps = call.steps
    numbers, offset = itertools.count(1), call.excerpt.span.start if call.excerpt else 0
    sounds = call.recording.clips(USER, (step.span.shifted(offset) for step in steps if step.speech))
    if offset:
        yield "      - wait: greeting"
    if any("wait" in step.fields for step in itertools.takewhile(lambda step: not step.speech, steps)):
        yield "      # The agent spoke first. For one that does not, begin with a `say` that it will answer."
    for step in steps:
        if step.speech:
            file = clips / f"{number}-{next(numbers):02}.flac"
            file.write_bytes(encode_flac(next(sounds)))
            at_s = to_s(offset + step.span.start)
            yield f"      - play: {_quoted(f'{clips.name}/{file.name}')} # {at_s:.2f} s"
            source = call.scripted.get(step.speech[0])
            if source and (words := source.say or source.transcript):
                yield f"        transcript: {_quoted(words)}"
        yield from _other_fields(step)
    if call.excerpt and (moment := call.excerpt.moment) and moment.kind == "unanswered":
        yield "      - wait: agent_finishes"
        yield f"        timeout_s: {min(MAX_SECONDS, math.ceil(moment.end_s - moment.start_s) + 1)}"


def _other_fields(step: Drafted) -> Iterator[str]:
    for key, value in step.fields.items():
        if key == "expect":
            checks = ", ".join(map(_check, value))
            yield f"        expect: {f'[{checks}]' if len(value) > 1 else checks}"
        elif key != "play":
            yield f"      {'-' if key in ('pause', 'wait') else ' '} {key}: {value}"


def _check(fields: Fields) -> str:
    pairs = ", ".join(f"{key}: {value}" for key, value in fields.items())
    return f"{{{pairs}}}" if len(fields) > 1 else str(fields["action"])


def _quoted(text: str) -> str:
    text = text.encode(errors="replace").decode()  # a file's name need not be Unicode
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=math.inf).strip()


def needs_whole_call(recording: Recording) -> bool:
    case = recording.manifest.case
    has_keys = any(step.press for step in case.steps)
    return bool(recording.manifest.planned_steps or case.tools or case.outcome_checks or has_keys)


def whole_call_lines(recording: Recording, name: str, clips: Path, number: int) -> list[str]:
    """Its checks are the scenario's own, so a call that failed them goes on failing until it is mended."""
    case = recording.manifest.case
    steps = [step.model_dump(mode="json", exclude_defaults=True) for step in case.steps]
    played = {each.index: each for each in recording.steps if each.speech}
    if files := [index for index, step in enumerate(steps) if "play" in step]:
        clips.mkdir(parents=True, exist_ok=True)
        spans = {index: Span(played[index].at, played[index].end) for index in files if index in played}
        for index, audio in zip(spans, recording.clips(USER, spans.values()), strict=True):
            file = clips / f"{number}-{index + 1:02}.flac"
            file.write_bytes(encode_flac(audio))
            steps[index]["play"] = f"{clips.name}/{file.name}"
    fields: dict[str, Any] = {"id": name, "prompt": case.prompt}
    if case.voice != DEFAULT_VOICE and not case.voice.endswith(".onnx"):  # that file is not in the recording
        fields["voice"] = case.voice
    if case.tools:
        fields["tools"] = [tool.model_dump(mode="json", exclude_defaults=True) for tool in case.tools]
    fields["user"] = [step for index, step in enumerate(steps) if index in played or index not in files]
    text = yaml.safe_dump([fields], sort_keys=False, allow_unicode=True, width=math.inf)
    return [f"  {line}" for line in text.split("\n")[:-1]]
