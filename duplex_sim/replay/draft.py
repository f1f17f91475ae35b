"""Turns recordings or calls into a scenario file, with the user's clips beside it."""

import asyncio
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from duplex_sim import storage
from duplex_sim.audio.files import encode_flac
from duplex_sim.coercion import MAX_SECONDS
from duplex_sim.errors import InputError
from duplex_sim.floor.events import Track
from duplex_sim.floor.spans import Span, first_from
from duplex_sim.models.recognition import DEFAULT_RECOGNISER
from duplex_sim.recording.recording import USER, Recording
from duplex_sim.recording.store import is_stored_call
from duplex_sim.recording.windows import cue
from duplex_sim.replay.steps import Drafted, Fields, draft_steps, utterances
from duplex_sim.scenario.schema import DEFAULT_VOICE, MomentThresholds, Step
from duplex_sim.scoring import measure
from duplex_sim.scoring.case import Scorer
from duplex_sim.scoring.findings import read_call
from duplex_sim.scoring.results import CaseResult, MomentResult
from duplex_sim.scoring.roles import signs_in, why_swapped
from duplex_sim.scoring.sources import find_sources
from duplex_sim.scoring.words import Transcriber
from duplex_sim.timebase import from_ms, from_s, to_s

_HEADER = "# Drafted by `duplex-sim draft`. Times in comments are positions in the source.\n"
_AS_IT_WAS = "# Each `expect` says what the agent did. Change those that it got wrong.\n"
_STATE_THE_SIDE = "Give --swap-channels or, if the agent is on the right, say so in a calls.csv beside it."
_LONGEST_ID = 190  # leaves room for a number
_NEAR_S = 2.1  # the page plays a moment from 2 s before it
_SAME_START = from_ms(50)  # a moment's times are rounded
_LATEST_SOUND_S = 2.0  # into a reply; any later, and another agent's reply may be over before it comes
_A_TURN: list[Fields] = [{"say": "Hello, can you help me?"}, {"wait": "agent_finishes"}]


@dataclass
class _Case:
    """A case as a scenario file has it."""

    fields: Fields
    steps: list[Fields]
    starts: list[int | None]  # where each step's speech began in the source


def draft(source: Path, out: Path, swap_channels: bool = False, at_s: float | None = None) -> list[str]:
    """Writes `out` and a folder of clips, neither of which may exist. Returns notes on what was left out.

    With `at_s`, it drafts the call up to the moment at that time, with limits that fail if that recurs.
    """
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{out}: give --out the name of a .yaml file.")
    storage.check_new(out, clips := out.with_name(f"{out.stem}-clips"))
    sources = find_sources([source], swap_channels)
    if at_s is not None and len(sources.paths) + len(sources.calls) > 1:
        raise InputError(
            f"{source}: --at needs one call, and this holds several. Give the file or folder of one of them."
        )

    cases: dict[str, _Case] = {}
    notes: list[str] = []
    moment, thresholds = None, dict[str, float]()
    with storage.new_folder(clips):
        is_assumed = [False] * len(sources.paths) + [not call.channel_stated for call in sources.calls]
        for recording, side_is_assumed in zip(sources.recordings(), is_assumed, strict=True):
            if recording.derived is None:  # a draft writes nothing into its source
                recording.derived = {measure.FILE: None}
            # With the wrong side, the draft would play the agent's own words to it, and test nothing.
            if side_is_assumed and (doubt := why_swapped(signs_in(_result_of(recording, source)[0]))):
                notes.append(f"{recording.path}: {doubt} {_STATE_THE_SIDE}")
                continue
            drafter = _Drafter(recording, clips, len(cases) + 1)
            if at_s is None:
                case = drafter.whole()
            else:
                result, thresholds = _result_of(recording, source)
                moment = _moment_at(at_s, result, source)
                case = drafter.until(moment, from_s(at_s), result, MomentThresholds(**thresholds))
            notes += drafter.notes
            if case:
                stem = recording.manifest.case.id[:_LONGEST_ID].strip() or "call"
                names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
                cases[next(name for name in names if name not in cases)] = case
        if not cases:
            raise InputError(" ".join(notes[:3]) or f"{source}: this run holds no recording yet.")
        settings = {"limits": _limits(list(cases.values()), moment), "moments": thresholds}
        lines = [f"{name}: {_flow(value)}" for name, value in settings.items() if value]
        lines += ["cases:", *(line for name, case in cases.items() for line in _lines(name, case))]
        storage.write_new(out, _HEADER + _AS_IT_WAS * (moment is None) + "\n".join(lines) + "\n")
    return notes


def _result_of(recording: Recording, source: Path) -> tuple[CaseResult, dict[str, float]]:
    """As its page shows it, with the moments' thresholds where those are not the defaults."""
    if is_stored_call(source):
        found, result = read_call(source)
        return result, found.moments
    scorer = Scorer("strict", None, Transcriber(DEFAULT_RECOGNISER, stored_only=True), hears_all=True)
    thresholds = recording.manifest.case.moments.model_dump(exclude_defaults=True)
    return asyncio.run(scorer.score(recording)), thresholds


def _moment_at(at_s: float, result: CaseResult, source: Path) -> MomentResult | None:
    if not at_s <= result.duration_s:
        raise InputError(f"{source}: this call lasts only {result.duration_s:.1f} s. Give --at a time in it.")
    near = (moment for moment in result.moments if moment.start_s - _NEAR_S <= at_s <= moment.end_s)
    return min(near, key=lambda moment: abs(moment.start_s - at_s), default=None)


def _limits(cases: Sequence[_Case], moment: MomentResult | None) -> dict[str, int]:
    """A draft always has a limit that fails when the agent says nothing, or is never put to the test."""
    steps = [Step.model_validate(step) for case in cases for step in case.steps]
    checked = {"min_ias": 100} if any(step.floor_checks for step in steps) else {}
    tasks = {"min_task_success": 100} if any(step.outcome_checks for step in steps) else {}
    if moment is None:
        return (checked | tasks) or {"min_answered": 100}
    elicited = {"ignored_barge_in": checked, "false_stop": checked, "duplicate_call": tasks}
    return {f"max_{moment.kind}": 0, "min_answered": 100, **elicited.get(moment.kind, {})}


class _Drafter:
    """Makes a case from one recording, and writes its clips."""

    def __init__(self, recording: Recording, clips: Path, number: int) -> None:
        self.notes: list[str] = []
        self._recording, self._clips, self._number = recording, clips, number
        self._case = recording.manifest.case

    def whole(self) -> _Case | None:
        """A call with tools, keys or outcome checks keeps its own. Any other expects what the agent did."""
        case, has_keys = self._case, any(step.press for step in self._case.steps)
        if self._recording.manifest.planned_steps or case.tools or case.outcome_checks or has_keys:
            return self._from_script(len(case.steps))
        return self._from_audio(self._recording.manifest.length)

    def until(
        self, moment: MomentResult | None, at: int, result: CaseResult, thresholds: MomentThresholds
    ) -> _Case | None:
        """Every turn that led to the moment is played again, since any of them may be its cause."""
        end = from_s(moment.end_s) if moment else at
        if moment and moment.kind == "volume_change":  # it is measured against all the other replies
            end = self._recording.manifest.length
        if moment and self._recording.steps:
            steps, begun = self._case.steps, max(own.index for own in self._recording.steps if own.at <= end)
            waits = (index for index in range(begun, len(steps)) if steps[index].wait == "agent_finishes")
            case: _Case | None = self._from_script(1 + next(waits, len(steps) - 1))
        else:
            case = self._from_audio(end, moment, result)
        if case and moment:
            _ask_for_right_behaviour(case, moment, result, thresholds)
        return case

    def _from_script(self, count: int) -> _Case:
        """The first steps, as they were performed."""
        case, played = self._case, {own.index: own for own in self._recording.steps if own.speech}
        kept = {
            index: step for index, step in enumerate(case.steps[:count]) if index in played or not step.play
        }
        files = {index: Span(played[index].at, played[index].end) for index in kept if kept[index].play}
        clips = dict(zip(files, self._write_clips(list(files.values())), strict=True))
        steps = []
        for place, (index, step) in enumerate(kept.items()):
            steps.append(fields := step.model_dump(mode="json", exclude_defaults=True))
            fields |= {"play": clips[index]} if step.play else {}
            for check in fields.get("expect", ()):
                if isinstance(check.get("covers"), int):
                    check["covers"] = min(check["covers"], len(kept) - 1 - place)
        settings = case.model_dump(
            mode="json", include={"prompt", "speed", "language", "tools"}, exclude_defaults=True
        )
        if case.voice != DEFAULT_VOICE and not case.voice.endswith(".onnx"):  # that file is not stored
            settings["voice"] = case.voice
        for condition in case.conditions or ():
            if getattr(condition, "file", None):
                self.notes.append(f"{condition}: add this line condition with its file.")
            else:
                settings.setdefault("conditions", []).append(str(condition))
        return _Case(
            settings, steps, [cue(played[index]).start if index in played else None for index in kept]
        )

    def _from_audio(
        self, end: int, moment: MomentResult | None = None, result: CaseResult | None = None
    ) -> _Case | None:
        """The user's side until they next speak after `end`, with waits that follow the agent."""
        recording = self._recording
        user, agent = measure.tracks(recording, measure.measure(recording, recording.manifest.detector))
        following = first_from(user.speech, end - from_ms(1))  # times in seconds are rounded
        user, agent = (_before(following.start if following else user.length, each) for each in (user, agent))
        scripted = {
            cue(played): step
            for step, played in zip(self._case.steps, recording.steps, strict=False)
            if played.speech and cue(played).end <= user.length  # a failure may have cut it off
        }
        labels = {speech: step.sound for speech, step in scripted.items() if step.sound}
        span = Span(from_s(moment.start_s), from_s(moment.end_s)) if moment else Span(0, 0)
        if moment and moment.kind == "cut_off":  # or the user would wait to be cut off before going on
            agent = replace(agent, speech=[speech for speech in agent.speech if not speech.overlap(span)])
        spoken = list(scripted) if recording.steps else utterances(user, agent)
        if not (spoken or moment):
            self.notes.append(f"{recording.path}: no speech was found on the user's channel.")
            return None
        if moment and moment.kind == "false_stop":
            labels |= {own: "backchannel" for own in spoken if abs(own.start - span.start) <= _SAME_START}
        drafted = draft_steps(spoken, labels, user, agent)
        clips = iter(self._write_clips([step.span for step in drafted if step.speech]))
        for step in drafted:
            if moment:  # what a check asks for is never a moment, so these checks would hide it
                step.fields.pop("expect", None)
            if step.speech:
                step.fields["play"] = next(clips)
                source = scripted.get(step.speech[0])
                if words := (source.say or source.transcript) if source else _words_in(step, result):
                    step.fields["transcript"] = words
        if moment and moment.kind in ("unanswered", "dead_air"):  # the user stays until the silence is over
            seconds = math.ceil(to_s(span.end - (drafted[-1].span.end if drafted else 0)))
            drafted += [Drafted({"pause": min(MAX_SECONDS, seconds)}, span)] * (seconds > 0)
        starts = [step.speech[0].start if step.speech else None for step in drafted]
        return _Case({"prompt": self._case.prompt}, [step.fields for step in drafted], starts)

    def _write_clips(self, spans: Sequence[Span]) -> list[str]:
        """Returns each one's path from the scenario file."""
        names = [f"{self._number}-{count:02}.flac" for count in range(1, len(spans) + 1)]
        for name, audio in zip(names, self._recording.clips(USER, spans), strict=True):
            storage.write_new(self._clips / name, encode_flac(audio))
        return [f"{self._clips.name}/{name}" for name in names]


def _before(end: int, track: Track) -> Track:
    speech = [Span(span.start, min(span.end, end)) for span in track.speech if span.start < end]
    return replace(track, speech=speech, length=end)


def _words_in(step: Drafted, result: CaseResult | None) -> str:
    said = result.user_words if result else ()
    return " ".join(each.text for each in said if each.text and step.span.holds(from_s(each.start_s)))


def _ask_for_right_behaviour(
    case: _Case, moment: MomentResult, result: CaseResult, thresholds: MomentThresholds
) -> None:
    """Adds a check that is not elicited, and so not passed, if the agent is never put to the test."""
    checks: dict[str, Fields] = {
        "ignored_barge_in": {"action": "yield", "within_ms": round(1000 * thresholds.ignored_barge_in_s)},
        "false_stop": {"action": "continue"},
    }
    is_gated = moment.kind in (*checks, "duplicate_call")
    for step in case.steps:  # only these checks are gated, and a criterion would need a judge
        kept = [each for each in step.pop("expect", ()) if each["action"] != "criterion"]
        if kept and not is_gated:
            step["expect"] = kept
    if moment.kind in checks:
        spoken = (index for index, start in enumerate(case.starts) if start is not None)
        cause = min(spoken, key=lambda index: abs((case.starts[index] or 0) - from_s(moment.start_s)))
        case.steps[cause]["expect"] = [checks[moment.kind]]
        # An agent may treat its first reply differently, so only a later one gets the sound sooner.
        *earlier, wait, pause = [Fields(), Fields(), *case.steps[:cause]]
        if (
            wait.get("wait") == "agent_starts"
            and "pause" in pause
            and any("wait" in each for each in earlier)
        ):
            pause["pause"] = min(pause["pause"], _LATEST_SOUND_S)
    elif moment.kind == "duplicate_call":
        tool = min(result.tool_calls, key=lambda call: abs(call.start_s - moment.start_s)).name
        case.steps[0]["expect"] = [{"action": "calls", "tool": tool, "covers": "call"}]
    if not any(Step.model_validate(step).is_turn for step in case.steps):
        at = len(case.steps) - any("hang_up" in step for step in case.steps)
        case.steps[at:at], case.starts[at:at] = _A_TURN, [None] * len(_A_TURN)


def _lines(name: str, case: _Case) -> Iterator[str]:
    yield f"  - id: {_flow(name)}"
    yield from (f"    {key}: {_flow(value)}" for key, value in case.fields.items())
    yield "    user:"
    if case.steps[0].get("wait") in ("agent_starts", "agent_finishes"):
        yield "      # The agent spoke first. For one that does not, begin with a `say` that it will answer."
    for step, start in zip(case.steps, case.starts, strict=True):
        for index, (key, value) in enumerate(step.items()):
            comment = f" # {to_s(start):.2f} s" if start is not None and not index else ""
            yield f"      {' ' if index else '-'} {key}: {_flow(value)}{comment}"


def _flow(value: Any) -> str:
    """One line of YAML. Text is quoted unless it is a plain word."""
    if isinstance(value, str) and not (value.isascii() and value.isidentifier()):
        text = value.encode(errors="replace").decode()  # a file's name need not be Unicode
        return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=math.inf).strip()
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_flow(key)}: {_flow(each)}' for key, each in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    return yaml.safe_dump([value], default_flow_style=True).strip()[1:-1]
