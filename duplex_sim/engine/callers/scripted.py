"""The scripted caller: performs a case's steps sample by sample, and logs them as they were performed."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from duplex_sim.audio.samples import Samples, silence
from duplex_sim.checks.answers import SHORTEST_TURN_MS
from duplex_sim.checks.check import Check, OutcomeCheck
from duplex_sim.checks.kind import ANSWER_WINDOW
from duplex_sim.checks.matching import readback_fault, why_not_said
from duplex_sim.checks.outcomes import is_call_of, why_not_heard
from duplex_sim.engine.agent_driver import AgentDriver
from duplex_sim.engine.callers.interface import Caller
from duplex_sim.engine.callers.reacting import Answerer, FixedReplies, ModelCaller, converse
from duplex_sim.engine.callers.waiting import FINISHED, CallerFailure, CallerHearing, Sounding, Waiter
from duplex_sim.engine.impaired_line import ImpairedLine
from duplex_sim.engine.script import Clip, Script
from duplex_sim.engine.settings import Settings
from duplex_sim.engine.workers.pool import Worker
from duplex_sim.floor.events import REPLY_PAUSE
from duplex_sim.floor.spans import Span
from duplex_sim.recording.format import HungUp, Manifest, StepPlayed
from duplex_sim.recording.journal import EventLog
from duplex_sim.recording.windows import step_times
from duplex_sim.scenario.schema import Converse, Step
from duplex_sim.spec import redact
from duplex_sim.speech import SpeechTracker
from duplex_sim.timebase import TICK, ClockMode, from_ms, from_s, to_ms


@dataclass(frozen=True)
class _Open:
    check: Check | OutcomeCheck
    since: int  # where its step began
    last_step: int  # that it covers


class OpenChecks:
    def __init__(self, steps: Sequence[Step], waiter: Waiter, hearing: CallerHearing) -> None:
        self._steps, self._waiter, self._hearing = steps, waiter, hearing
        self._open: list[_Open] = []
        self._index = 0

    def reach(self, index: int) -> None:
        """The user's next turn closes each check that does not cover it."""
        step, self._index = self._steps[index], index
        if step.is_turn:
            self._open = [each for each in self._open if each.last_step >= index]
        for check in step.outcome_checks:
            if check.kind.is_awaited:
                last = len(self._steps) if check.covers == "call" else index + check.covers
                self._open.append(_Open(check, self._waiter.at, last))
        self._open += [
            _Open(c, self._waiter.at, index) for c in step.floor_checks if c.asked.kind.needs_words
        ]

    def give_up(self) -> None:
        self._open = [each for each in self._open if each.last_step > self._index]

    def wait(self, end_by: int, quiet: int, until: str | None = None) -> Sounding[bool]:
        """Called when the agent seems to have finished. Returns whether it has said `until`."""
        waiter = self._waiter
        while (start_by := (yield from self._awaited_until(end_by, until))) > waiter.at:
            if not (yield from waiter.for_finish(start_by, max(start_by, end_by), quiet, since=waiter.at)):
                break
        self.give_up()
        return until is None or (yield from self._has_said(until))

    def _awaited_until(self, end_by: int, until: str | None) -> Sounding[int]:
        """By when the agent must speak again; 0 when nothing is awaited."""
        waiter, latest = self._waiter, 0
        if until and not (yield from self._has_said(until)):
            return end_by
        later = range(self._index + 1, len(self._steps))
        next_turn = next((index for index in later if self._steps[index].is_turn), len(self._steps) + 1)
        for each in [each for each in self._open if each.last_step < next_turn]:
            if (yield from self._is_met(each)):
                self._open.remove(each)
            elif isinstance(each.check, Check):  # a readback must begin in its window
                latest = max(latest, waiter.spoke_until + ANSWER_WINDOW)
            else:
                deadline = waiter.spoke_until + from_ms(each.check.within_ms or 0)
                latest = max(latest, deadline, min(end_by, waiter.at + ANSWER_WINDOW))
        return latest

    def _is_met(self, each: _Open) -> Sounding[bool]:
        check, since = each.check, max(each.since, self._waiter.spoke_until)
        if isinstance(check, Check):  # scoring may recognise its words, but it is not worth the wait here
            return not (text := self._hearing.own_text(since)) or not readback_fault(
                check.asked.text or "", text
            )
        if check.tool:
            calls = (call for call in self._hearing.calls if call.at >= each.since)
            return sum(is_call_of(check, call) is not False for call in calls) >= (check.times or 1)
        if check.kind.observes != "words":
            return False
        words = yield from self._hearing.words(since)
        try:
            return not why_not_heard(check, words)
        except TimeoutError:  # scoring will report the pattern
            return True

    def _has_said(self, text: str) -> Sounding[bool]:
        words = yield from self._hearing.words(self._waiter.spoke_until)
        return not why_not_said(text, words)


class Performed:
    def __init__(self, planned: Sequence[Step]) -> None:
        self.steps: list[Step] = []
        self.played: list[StepPlayed] = []
        self.log = EventLog()
        self.on_step: Callable[[int, int], None] | None = None  # told each planned step's index and position
        self._planned = planned
        self._firsts: list[int] = []  # for each planned step that was reached, its first performed one
        self._numbers: list[int] = []  # in the log
        self._is_under_way = False

    def reach(self, planned_index: int, at: int) -> None:
        self._firsts.append(len(self.steps))
        if self.on_step:
            self.on_step(planned_index, at)

    def begin(self, step: Step, at: int, speech: Sequence[Span] = ()) -> StepPlayed:
        """`speech` counts from the step's start."""
        played = StepPlayed(
            at=at, end=at, index=len(self.steps), speech=[span.shifted(at) for span in speech]
        )
        self.steps.append(step)
        self.played.append(played)
        self._numbers.append(self.log.add(played))
        self._is_under_way = True
        return played

    def end(self, at: int) -> None:
        self.played[-1].end, self._is_under_way = at, False
        self.log.amend(self._numbers[-1], self.played[-1])

    def end_converse(self, stuck: str | None) -> None:
        """Its last wait runs out when the call is simply over, which deserves no note."""
        self.played[-1].timed_out, self.played[-1].stuck = False, stuck
        self.log.amend(self._numbers[-1], self.played[-1])

    def cut_short(self, length: int) -> None:
        """After a hang-up the case is still measured, so every step is logged, as far as it got."""
        if self._is_under_way:
            last = self.played[-1]
            last.at, last.cut_short = min(last.at, length), True
            last.speech = [Span(start, min(end, length)) for start, end in last.speech if start < length]
            self.end(length)
        at = max([length, *(played.end for played in self.played[-1:])])
        for step in self._planned[len(self._firsts) :]:
            self._firsts.append(len(self.steps))
            self.begin(_fixed(step), at).cut_short = True
        self._is_under_way = False

    def as_script(self) -> list[Step]:
        """What was performed, and then what was never reached. Each check covers what it was meant to."""
        rest = self._planned[len(self._firsts) :]
        steps = [*self.steps, *map(_fixed, rest)]
        firsts = [*self._firsts, *range(len(self.steps), len(steps) + 1)]
        for index, planned in enumerate(self._planned):
            checks = list(planned.expect)
            for place, check in enumerate(checks):
                if isinstance(check, OutcomeCheck) and check.covers != "call":
                    after = firsts[min(index + check.covers + 1, len(self._planned))]
                    checks[place] = check.model_copy(update={"covers": after - 1 - firsts[index]})
            steps[firsts[index]] = steps[firsts[index]].model_copy(update={"expect": checks})
        return steps


def _fixed(step: Step) -> Step:
    return Step(wait="agent_finishes") if step.converse else step


# How much audio is analysed at once. The wall clock has no time for long batches.
BATCH = {"wall": 48 * TICK, "lockstep": 6000 * TICK}
_MOST_BATCHES = 2  # that are put off while ticks are late

_START_TIMEOUT_S = 15
_FINISH_TIMEOUT_S = 60
_GREETING_TIMEOUT_S = 3
_LONGEST_GREETING = from_s(20)  # then the user speaks over an agent that never stops
_LAST_REPLY = from_s(30)  # the most that is recorded of a reply that the script does not wait for
_REACTION = from_s(3)  # recorded after a cough or an aside, to show whether the agent answers it
_TURN = from_ms(SHORTEST_TURN_MS)
_SECOND_LOOK = from_ms(100)  # before a barge-in, the onset is found again with more of the speech in view
_TIME_TO_NOTICE = from_ms(300)  # from the start of speech until the tracker reports it
_LATEST_CUE = from_ms(50)
_KEY = from_ms(200)  # from one key to the next


class ScriptedCaller(Caller):
    source = "script"

    def __init__(
        self, script: Script, settings: Settings, mode: ClockMode, models: Worker, repeat: int = 1
    ) -> None:
        self.case, self._script, self._settings = script.case, script, settings
        self._followed = script.pooled or script.case
        self.line = ImpairedLine(script.case, script.materials, repeat) if script.materials else None
        self.agent_speech = SpeechTracker(settings.detector, lockstep=mode == "lockstep")
        self.performed = Performed(script.case.steps)
        self._models, self._mode, self._repeat, self._user_audio = models, mode, repeat, script.digest
        self._invalid: str | None = None
        self._awaited: Span | None = None  # the speech that the step before waited for
        self._held = silence(0)

    def start(self, driver: AgentDriver) -> None:
        self._driver, self.performed.log = driver, driver.log
        self.waiter = Waiter(self.agent_speech, driver.line)
        self.hearing = CallerHearing(
            self.waiter, driver.agent.continuous, self._models, self._settings.recogniser, self.case.language
        )
        self.on_tick = self.hearing.notice if self._followed.needs_hearing else None
        self._open = OpenChecks(self._followed.steps, self.waiter, self.hearing)
        self._sounds = self._perform_all()

    async def goes_on(self) -> bool:
        batches = self.agent_speech.backlog // BATCH[self._mode]
        if self._mode == "wall" and (batches or len(self._held) < TICK):
            await asyncio.sleep(0)  # the last frame leaves before any slow work
        if batches >= (_MOST_BATCHES if self._driver.line.is_behind else 1):
            self.agent_speech.catch_up()
        while len(self._held) < TICK:
            if isinstance(sound := next(self._sounds, None), asyncio.Task):
                await asyncio.wait([sound])
            elif sound is None and not len(self._held):
                return False
            else:
                sound = silence(TICK - len(self._held)) if sound is None else sound
                self._held = np.concatenate([self._held, sound]) if len(self._held) else sound
        return True

    def exchange(self, heard: Samples) -> Samples:
        frame, self._held = self._held[:TICK], self._held[TICK:]
        self.agent_speech.feed(heard, frame)
        return frame

    def stop(self, length: int) -> None:
        self._sounds.close()
        if not self._driver.line.failure:
            self.performed.cut_short(length)

    def describe(self, manifest: Manifest) -> None:
        manifest.repeat, manifest.user_audio = self._repeat, self._user_audio
        manifest.models |= self._script.models
        if any(step.converse for step in self.case.steps):
            manifest.planned_steps = self.case.steps
            manifest.case = self.case.model_copy(update={"steps": self.performed.as_script()})
        if self._invalid:
            manifest.fail("invalid", self._invalid, "ours")

    def perform(self, step: Step, clip: Clip | None = None, since: int | None = None) -> Sounding[bool]:
        """Whether the step did not time out. `since` moves the start of the speech that a wait is for."""
        waiter = self.waiter
        played = self.performed.begin(step, waiter.at, clip.speech if clip else [])
        anchor, self._awaited = self._awaited, None
        if step.wait:
            played.timed_out = not (yield from self._wait(step, since))
        elif step.press:
            for key in step.press:
                self._driver.press(key, waiter.at)
                yield from waiter.until(waiter.at + _KEY)
            waiter.spoke_until = waiter.at
        elif step.hang_up:
            self._driver.log.add(HungUp(at=waiter.at, by="user"))
        elif clip:
            waiter.spoke_until = waiter.spoke_until if step.sound else played.speech[-1].end
            waiter.at += len(clip.samples)
            yield clip.samples
        elif anchor:
            yield from self._pause_from(anchor, from_s(step.pause or 0))
        else:
            yield from waiter.until(waiter.at + from_s(step.pause or 0))
        self.performed.end(waiter.at)
        return not played.timed_out

    def _perform_all(self) -> Sounding[None]:
        try:
            for index, step in enumerate(self._followed.steps):
                self.performed.reach(index, self.waiter.at)
                self._open.reach(index)
                if step.converse:
                    yield from self._converse(step.converse, self.case.steps[index + 1 : index + 2])
                else:
                    yield from self.perform(step, self._script.clips.get(index))
            if not self.case.steps[-1].hang_up:
                yield from self._hear_out()
        except CallerFailure as failure:
            self._invalid = redact(f"The caller failed. {failure}")

    def _converse(self, spec: Converse, following: list[Step]) -> Sounding[None]:
        answerer: Answerer = FixedReplies(spec.replies, self._script.replies)
        if spec.goal:
            said = [words for step in self.performed.steps if (words := step.say or step.transcript)]
            answerer = ModelCaller(spec, said, self._script, self.waiter, self._models, self._settings.caller)
        stuck = yield from converse(spec, self, answerer)
        if self.performed.played[-1].timed_out:  # the agent has had its time
            self._open.give_up()
        # Keys that come next are the answer to whatever was asked.
        self.performed.end_converse(None if any(step.press for step in following) else stuck)

    def _wait(self, step: Step, since: int | None) -> Sounding[bool]:
        waiter, quiet = self.waiter, from_s(step.silence_s) if step.silence_s else FINISHED

        def deadline(default_s: float) -> int:
            return waiter.at + from_s(default_s if step.timeout_s is None else step.timeout_s)

        if step.wait == "agent_starts":
            speech = yield from waiter.for_speech(
                waiter.at if since is None else since, deadline(_START_TIMEOUT_S)
            )
            self._awaited = speech[0] if speech else None
            return bool(speech)
        if step.wait == "greeting":
            yield from waiter.for_finish(
                start_by := deadline(_GREETING_TIMEOUT_S), start_by + _LONGEST_GREETING, quiet
            )
            return True
        end_by = deadline(_FINISH_TIMEOUT_S)
        finished = yield from waiter.for_finish(deadline(_START_TIMEOUT_S), end_by, quiet, since or 0)
        if since is not None or not finished:  # `converse` does its own waiting for words
            return finished
        if not step.silence_s:
            yield from self._wait_after_an_opener(end_by)
        return (yield from self._open.wait(end_by, quiet, step.until))

    def _wait_after_an_opener(self, end_by: int) -> Sounding[None]:
        """A hum or "Sure." may open a reply that goes on after some thought, which scoring allows for."""
        speech = self.agent_speech.speech(self.waiter.spoke_until)
        if speech and all(span.length < _TURN for span in speech):
            start_by = speech[-1].end + REPLY_PAUSE + _TIME_TO_NOTICE
            yield from self.waiter.for_finish(start_by, end_by, since=self.waiter.at)

    def _pause_from(self, speech: Span, length: int) -> Sounding[None]:
        waiter, waited_from = self.waiter, self.performed.played[-2].at
        yield from waiter.until(speech.start + length - _SECOND_LOOK)
        onset = [*self.agent_speech.speech(speech.start), speech][0].start
        late = waiter.at - (onset + length)
        # If the agent was speaking before the wait began, there is no onset to time from, so we are not late.
        if length and onset >= waited_from and late > _LATEST_CUE:
            self._invalid = (
                f"The caller came in {to_ms(late)} ms late, because the agent's onset was found only "
                f"{to_ms(waiter.at - onset)} ms after it. Make the pause after agent_starts longer."
            )
        yield from waiter.until(onset + length)

    def _hear_out(self) -> Sounding[None]:
        """Records the reply that is still to come, and goes on until every check is decided."""
        waiter, steps, played = self.waiter, self.performed.steps, self.performed.played
        checks = [
            (c, step_times(steps, played, i)) for i, step in enumerate(steps) for c in step.floor_checks
        ]
        answer_by = [check.window(times).end for check, times in checks if check.kind.needs_answer]
        # These pass only for an agent that answers the last turn, so it gets as long as at a wait.
        must_answer = any(check.asked.kind.asks_for in ("silence", "going_on") for check, _ in checks)
        if steps[-1].wait is None and (steps[-1].pause is None or steps[-1].expect):
            answer_by.append(waiter.at + (from_s(_START_TIMEOUT_S) if must_answer else ANSWER_WINDOW))
        for step, own in zip(steps, played, strict=True):
            if step.sound:
                yield from waiter.until(own.end + _REACTION)
        start_by, since = max(answer_by, default=0), waiter.spoke_until
        while start_by > waiter.at:
            yield from waiter.for_finish(start_by, start_by + _LAST_REPLY - ANSWER_WINDOW, since=since)
            if not must_answer or any(span.length >= _TURN for span in self.agent_speech.speech(since)):
                break
            since = waiter.at  # that may have been a backchannel, with the answer still to come
        yield from self._open.wait(waiter.at + from_s(_FINISH_TIMEOUT_S), FINISHED)
        yield from waiter.until(max([TICK, *(check.decided_by(times) for check, times in checks)]))
