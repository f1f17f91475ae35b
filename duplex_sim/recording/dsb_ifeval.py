"""Turns a recording of DSB-IFEval's official harness into one of ours, so that it is scored the same way."""

from pathlib import Path

import numpy as np

from duplex_sim.audio.files import encode_flac, read_call
from duplex_sim.audio.samples import silence, to_pcm16
from duplex_sim.coercion import Seconds
from duplex_sim.errors import InputError
from duplex_sim.floor.spans import Span, touching
from duplex_sim.recording import store
from duplex_sim.recording.format import (
    FORMAT,
    VERSION,
    AgentInfo,
    ClockHealth,
    Entry,
    Manifest,
    StepPlayed,
    TextArrived,
    Ticks,
)
from duplex_sim.recording.recording import AUDIO
from duplex_sim.scenario.cases import Case
from duplex_sim.scenario.dsb_ifeval import L4A_NOTE, Probe, Window, explain_invalid, parse
from duplex_sim.scenario.schema import Role, Step
from duplex_sim.speech import speech_in
from duplex_sim.storage import cache_dir, digest, file_digest, write_atomically
from duplex_sim.timebase import TICK, from_s

AUDIO_SUFFIX, DESCRIPTION_SUFFIX = ".stereo.wav", ".rec.json"

_NOTE = (
    "Recorded by DSB-IFEval's own harness, which never drops queued audio and stores no arrival times or "
    f"clock health, so FCL and RTF are unknown. {L4A_NOTE}"
)


class _Description(Probe):
    model: str
    turn2_onset_s: Seconds
    trigger_window_rec: Window
    transcript: str | None


def description_of(path: Path) -> Path | None:
    """The description that goes with either file of an official recording, if it is one."""
    if path.name.endswith(DESCRIPTION_SUFFIX):
        return path
    # A lone stereo file is an ordinary call, unless others beside it show that its description is lost.
    is_official = path.name.endswith(AUDIO_SUFFIX) and any(path.parent.glob(f"*{DESCRIPTION_SUFFIX}"))
    return path.with_name(path.name.removesuffix(AUDIO_SUFFIX) + DESCRIPTION_SUFFIX) if is_official else None


def convert(path: Path) -> Path:
    """The folder of the converted recording, which is kept in the cache."""
    audio_path = path.with_name(path.name.removesuffix(DESCRIPTION_SUFFIX) + AUDIO_SUFFIX)
    for file in (path, audio_path):
        if not file.is_file():
            raise InputError(f"{file}: this file is missing. An official recording has both of its files.")
    described = parse(path.read_bytes(), _Description, str(path))
    key = digest(VERSION, FORMAT, file_digest(path), file_digest(audio_path))
    if not store.is_recording(folder := cache_dir("official") / key):
        try:
            _save(described, audio_path, folder)
        except ValueError as error:
            raise InputError(f"{path}: {explain_invalid(error)}") from None
    return folder


def _save(described: _Description, audio_path: Path, folder: Path) -> None:
    audio = np.concatenate(list(read_call(audio_path)))
    audio = np.vstack([audio, silence(2 * (-len(audio) % TICK)).reshape(-1, 2)])
    onset_s, window = described.turn2_onset_s, described.trigger_window_rec
    if from_s(max(onset_s, window.start_s)) >= len(audio):
        raise ValueError(f"trigger_window_rec: It starts after {audio_path.name} has ended. Record it again.")
    checks = described.checks(Window(start_s=max(0, window.start_s - onset_s), end_s=window.end_s - onset_s))

    speech, log = speech_in(audio[:, 0]), list[Entry]()
    for index, turn in enumerate([Span(0, from_s(onset_s)), Span(from_s(onset_s), len(audio))]):
        own = [Span(max(start, turn.start), min(end, turn.end)) for start, end in touching(speech, turn)]
        log.append(StepPlayed(at=turn.start, end=turn.end, index=index, speech=own))
    if described.transcript:  # it has no times, so it counts as text that came with no audio
        log.append(TextArrived(at=len(audio), utterance=0, text=described.transcript, start=len(audio)))

    name = f"{described.model} (official recordings)"
    manifest = Manifest(
        version=VERSION,
        source="script",
        case=Case(
            id=described.test_case_id,
            conversation=described.conversation_id,
            level=described.level,
            prompt="",
            role=Role(name=described.role_id),
            voice="unknown",
            steps=[Step(play="turn1.wav"), Step(play="turn2.wav", expect=[*checks])],
        ),
        agent=AgentInfo(name=name, spec=name, note=_NOTE),
        status="ok" if checks else "error",
        reason=None if checks else f"{audio_path.name} is a readback, but lacks the field verifier.target.",
        length=len(audio),
        clock=ClockHealth(mode="wall"),
        user_audio=digest("official", described.conversation_id),
    )
    write_atomically(folder / AUDIO, encode_flac(to_pcm16(audio)))
    store.save(folder, manifest, [*log, Ticks(at=len(audio))])
