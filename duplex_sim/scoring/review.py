"""A review: a run whose cases are imported calls. This makes one, brings one up to date, and reads one."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from duplex_sim import storage
from duplex_sim.errors import InputError
from duplex_sim.floor.events import OTHER
from duplex_sim.models.recognition import DEFAULT_RECOGNISER, WHISPER, Recogniser, downloaded_revision
from duplex_sim.progress import Progress, counter
from duplex_sim.recording import store
from duplex_sim.recording.calls import CallFiles, as_text, audio_digest
from duplex_sim.recording.format import VERSION, Findings
from duplex_sim.recording.run import Planned, Run, safe_name
from duplex_sim.scenario.schema import MomentThresholds
from duplex_sim.scoring import findings, measure, outcomes
from duplex_sim.scoring.batch import CallTask, Scored, StoredCallTask
from duplex_sim.scoring.case import Scorer, Transcript
from duplex_sim.scoring.roles import Signs, setting_shown, settle_roles, signs_in
from duplex_sim.speech import model_digests
from duplex_sim.storage import digest

_SCORED = "scored"  # the folder that holds a folder for each call
_EARLY_CALLS = 100


def place_of(call: CallFiles) -> str:
    return f"{_SCORED}/{safe_name(call.id)}"


@dataclass
class Update:
    """Scores calls into drafts beside the folder's review, which stays whole until `commit`."""

    run: Run
    old: Run | None
    scorer: Scorer
    recogniser: str | None  # None asks for no new transcripts
    replaces_transcripts: bool  # those that another recogniser made, or in another language
    is_kept: bool  # the user named the folder. A temporary one needs no audio, and is never reused
    _signs: dict[str, Signs] = field(default_factory=dict)  # by place
    _calls: dict[str, CallFiles] = field(default_factory=dict)  # by place
    _drafted: set[str] = field(default_factory=set)  # the places that have a finished draft
    _described_anew: list[str] = field(default_factory=list)  # the reused places whose tags have changed

    def plan(self, calls: Sequence[CallFiles], progress: Progress | None) -> dict[str, CallTask]:
        """Fills in the run's plan, and returns a task for each place that has no result which still holds."""
        self._calls = {place_of(call): self._with_roles(call) for call in calls}
        self.run.plan.recordings, self._drafted, self._described_anew, self._signs = {}, set(), [], {}
        checked, tasks = counter(progress if self.old else None, "Looking for changes", len(calls)), {}
        for place, call in self._calls.items():
            if self.is_kept:
                call.audio_version = _audio_version(call)
            words_version, transcript = self._earlier_transcript(place)
            self.run.plan.recordings[place] = self._planned(call, words_version)
            if not self._reuse(place):
                draft, language = self.run.new_draft(place), self.run.plan.language
                tasks[place] = CallTask(
                    draft, self.scorer, call, self.is_kept, self.recogniser, language, transcript
                )
            checked()
        if not self.old:  # with no review to protect, the folder can show at once that this one is unfinished
            self.run.save_plan()
        return tasks

    def _with_roles(self, call: CallFiles) -> CallFiles:
        """A copy, with the roles that the folder has taken where none were stated.

        Only its audio shows that a call is mono. Until that is read again, the last result's word is taken.
        """
        plan, place = self.run.plan, place_of(call)
        call = replace(call, mono=place in self._calls and self._calls[place].mono)
        for folder in () if place in self._calls else (self.run.folder / place, self.run.draft(place)):
            with contextlib.suppress(InputError):  # absent or damaged
                call.mono = bool(store.read_findings(folder).found.get("mono"))
        if not call.channel_stated:
            call.swapped = plan.channel_taken == "left"
        if not call.first_stated:
            call.first_speaker = plan.first_taken or "agent"
        return call

    def keep(self, place: str, scored: Scored) -> None:
        """Completes a place's draft."""
        call, draft = self._calls[place], self.run.draft(place)
        if call.mono != scored.result.mono:
            call.mono = scored.result.mono
            if self.is_kept:
                call.audio_version = self.run.plan.recordings[place].audio_version = _audio_version(call)
        if not scored.audio:
            storage.remove_own(draft)
        elif not (draft / scored.audio).exists():
            storage.copy_own(call.files[0], draft / scored.audio)
        found = findings.findings_of(scored.result, self.scorer)
        found.audio = scored.audio
        found.fingerprint = self.run.plan.recordings[place].fingerprint if scored.is_final else None
        store.write_findings(draft, _described(found, call))
        self._drafted.add(place)
        self._signs[place] = scored.signs
        # The judge's decisions are filed by the words that it read, so they hold for any scoring of the call.
        if (decisions := self.run.folder / place / outcomes.FILE).is_file():
            storage.copy_own(decisions, draft / outcomes.FILE)

    def is_reversed(self) -> bool:
        """Whether the calls scored so far show that the wrong speaker was taken for the agent."""
        return self._is_reversed(mono=False) or self._is_reversed(mono=True)

    def reverse(self) -> None:
        """Takes the other speaker for the agent, in each kind of call that shows it."""
        plan = self.run.plan
        if self._is_reversed(mono=False):
            plan.channel_taken = "right" if plan.channel_taken == "left" else "left"
        if self._is_reversed(mono=True):
            plan.first_taken = OTHER[plan.first_taken or "agent"]

    def _is_reversed(self, mono: bool) -> bool:
        calls = ((self._calls[place], own) for place, own in self._signs.items())
        signs = [own for call, own in calls if call.mono == mono and not call.roles_stated]
        taken = (self.run.plan.first_taken or "agent") if mono else (self.run.plan.channel_taken or "right")
        return setting_shown(signs, taken)[0] not in (None, taken)

    def is_reversed_early(self) -> bool:
        """Cheap enough to ask after every call."""
        return len(self._signs) <= _EARLY_CALLS and self.is_reversed()

    def commit(self) -> None:
        self.run.drop_drafts(keeping=self._drafted)
        self.run.take_over(self.old, resume=lambda _: False)
        for place in self._drafted:
            self.run.keep_draft(place)
        for place in self._described_anew:
            folder = self.run.folder / place
            store.write_findings(folder, _described(store.read_findings(folder), self._calls[place]))

    def _planned(self, call: CallFiles, earlier_words: str | None) -> Planned:
        """The audio is read for its digest, since a file's size and date can stay the same."""
        detector = self.scorer.detector or "silero"
        method = digest(VERSION, measure.METHOD, model_digests(detector), findings.RULES)
        return Planned(
            case=call.id,
            case_version=digest(detector, dict(self.scorer.moments)),
            audio_version=call.audio_version,
            agent_version=call.audio_version and method,
            words_version=earlier_words or self._words_version,
        )

    @functools.cached_property
    def _words_version(self) -> str | None:
        """It changes with the recogniser's weights, so a model swapped under its name transcribes again."""
        if not self.recogniser:
            return None
        if not downloaded_revision(self.recogniser):
            with contextlib.suppress(InputError):  # The first call that needs the model will report this.
                Recogniser(self.recogniser).load()
        return digest(
            self.scorer.transcriber.model, downloaded_revision(self.recogniser), self.run.plan.language
        )

    def _reuse(self, place: str) -> bool:
        """Whether the old review, or a draft of a command that was stopped, holds this very result."""
        planned, draft = self.run.plan.recordings[place], self.run.draft(place)
        is_unchanged = self.old and self.old.plan.recordings.get(place) == planned
        for folder in [self.run.folder / place] * bool(is_unchanged) + [draft]:
            with contextlib.suppress(InputError):  # absent or damaged
                found, case = findings.read_call(folder)
                is_whole = not found.audio or (folder / found.audio).is_file()
                if is_whole and found.fingerprint and found.fingerprint == planned.fingerprint:
                    self._drafted |= {place} if folder == draft else set()
                    self._described_anew += [place] * (_described(found, self._calls[place]) != found)
                    self._signs[place] = signs_in(case)
                    return True
        return False

    def _earlier_transcript(self, place: str) -> tuple[str | None, Transcript | None]:
        """The version and words of the old review's transcript, if it is of this audio and still wanted."""
        before = self.old and self.old.plan.recordings.get(place)
        audio = self._calls[place].audio_version
        if not (before and audio) or (before.audio_version and not before.words_version):
            return None, None
        with contextlib.suppress(InputError):  # absent or damaged
            found, case = findings.read_call(self.run.folder / place)
            version = before.words_version if before.audio_version == audio else None
            if found.fingerprint == _transcribed_in_format_2(found, audio):
                version = digest(WHISPER)
            # The words of that format's default recogniser are as good as those of today's default.
            if version == digest(WHISPER) and self.recogniser in (DEFAULT_RECOGNISER, WHISPER):
                version = version if self.run.plan.language else self._words_version
            if version and (version == self._words_version or not self.replaces_transcripts):
                return version, (case.user_words, case.words)
        return None, None


def _transcribed_in_format_2(found: Findings, audio: str) -> str:
    """The key that format 2 gave to this audio when it was transcribed with the default recogniser."""
    settings = {"detector": found.detector, "moments": found.moments, "recogniser": WHISPER}
    return digest(audio, settings, "0.1.0", 11, 3)


def _audio_version(call: CallFiles) -> str | None:
    with contextlib.suppress(OSError):  # scoring will say why it cannot be read
        if not call.fault and all(file.is_file() for file in call.files):
            return audio_digest(call)
    return None


def _described(found: Findings, call: CallFiles) -> Findings:
    """With what the command line and the sheets say of the call, which can change without its audio."""
    said = {
        "id": call.id,
        "path": as_text(call.files[0]),
        "tags": call.tags,
        "date": call.date,
        "agent_channel": call.agent_channel,
        "channel_stated": call.roles_stated,
        "first_speaker": call.mono and call.first_speaker,
    }
    rest = {name: value for name, value in found.found.items() if name not in said}
    return found.model_copy(update={"found": rest | {name: value for name, value in said.items() if value}})


def stored_calls(run: Run, scorer: Scorer) -> dict[Path, StoredCallTask]:
    """A review that is being made keeps its rules' verdicts. A finished one is only read."""
    plan, folders = run.plan, [run.folder / place for place in run.plan.recordings]
    return {
        f: StoredCallTask(f, scorer, plan.rules or (), plan.language, not plan.finished_at) for f in folders
    }


def settings_of(run: Run) -> dict[str, str | float]:
    """The detector and the moments' thresholds, which are the same for all of a review's calls."""
    if not run.plan.recordings:
        return {}
    first = store.read_findings(run.folder / next(iter(run.plan.recordings)))
    return {"detector": first.detector, **MomentThresholds().model_dump(), **first.moments}


def notes_on(calls: Sequence[Scored]) -> Iterator[str]:
    """Also marks the calls in which nobody knows who the agent is."""
    cases = [each.result for each in calls]
    yield from settle_roles(cases, [each.signs for each in calls])
    first_by_audio: dict[str, str] = {}
    copies = [
        f"{case.id} of {first}"
        for case in cases
        if case.setup and (first := first_by_audio.setdefault(case.setup.user_audio, case.id)) != case.id
    ]
    if copies:
        yield (
            f"Files that are copies of others: {len(copies)}, such as {copies[0]}. "
            "Each counts as a call, which makes the intervals too narrow."
        )
