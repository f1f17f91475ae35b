"""The agent's words that the user heard. Their times are estimates, and no timing figure uses them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from textwrap import shorten

from pydantic import BaseModel

from duplex_sim.audio.samples import from_pcm16
from duplex_sim.checks.evidence import Segment, split_text
from duplex_sim.checks.transcripts import heard_text, without_markup
from duplex_sim.errors import InputError
from duplex_sim.floor.events import BREATH
from duplex_sim.floor.spans import Span, close_gaps, first_from, holding, touching
from duplex_sim.models import DEFAULT_RECOGNISER
from duplex_sim.models.recognition import WHISPER, Recogniser, downloaded_revision, to_recognise
from duplex_sim.recording.recording import AGENT, Recording, Utterance
from duplex_sim.recording.store import read_derived, write_derived
from duplex_sim.spec import redact
from duplex_sim.storage import digest
from duplex_sim.timebase import RATE, to_s

_FILE = "transcript.json"
_FAST_SPEECH = 18  # characters a second


def own_words(recording: Recording, speech: Sequence[Span]) -> list[Segment]:
    """From the text that the agent sent, which may be none."""
    if recording.manifest.agent.continuous:
        return _streamed(recording, close_gaps(speech, BREATH))
    return [_cut_to_heard(utterance, speech) for utterance in recording.utterances if utterance.text]


class NotRecognised(InputError):
    """Words were needed, and the recogniser could not give them."""


class HeardWords:
    """What the user heard: the agent's text where the recogniser agrees, and otherwise the recogniser's.

    Each stretch of speech is recognised when it is first asked for. That may raise NotRecognised.
    """

    def __init__(self, recording: Recording, speech: Sequence[Span], transcriber: "Transcriber") -> None:
        self.own_text = own_words(recording, speech)
        self._recording, self._transcriber = recording, transcriber
        self._stretches = _stretches(speech, self.own_text)
        self._heard: dict[Span, list[Segment]] = {}

    def of_control(self, control: Recording, speech: Sequence[Span]) -> "HeardWords":
        return HeardWords(control, speech, self._transcriber)

    def within(self, span: Span | None = None, stored_only: bool = False) -> list[Segment]:
        """The segments that sound in that span, or in the whole recording.

        `stored_only` recognises nothing new, so speech with no stored transcript keeps the agent's text.
        """
        span = Span(0, self._recording.manifest.length) if span is None else span
        new = [stretch for stretch in touching(self._stretches, span) if stretch not in self._heard]
        if stored_only or self._transcriber.stored_only:
            new = self._transcriber.stored(self._recording, new)
        try:
            recognised = self._transcriber.segments(self._recording, new) if new else []
        except InputError as error:
            raise NotRecognised(f"The agent's words must be recognised from its audio. {error}") from None
        self._heard |= {segment.span: self._checked(segment) for segment in recognised}
        return [segment for segment in self.so_far() if segment.span.overlap(span)]

    def so_far(self) -> list[Segment]:
        """Without recognising any more: speech that nothing has asked for keeps the agent's own text."""
        checked = sorted(self._heard)
        unchecked = [segment for segment in self.own_text if not _sounds_in(segment, checked)]
        return sorted([*unchecked, *chain(*self._heard.values())], key=lambda segment: segment.span)

    def notes(self) -> Iterator[str]:
        kept = {segment.span for segment in self.so_far() if segment.source == "agent"}
        if overruled := [segment for segment in self.own_text if segment.heard and segment.span not in kept]:
            first, more = overruled[0], f" (and {len(overruled) - 1} more)" * (len(overruled) > 1)
            yield (
                f"The audio at {to_s(first.span.start):.1f} s does not match all of the agent's text "
                f'"{shorten(first.heard, 100)}"{more}, so the recognised words are used there.'
            )

    def _checked(self, recognised: Segment) -> list[Segment]:
        sounding = (segment for segment in self.own_text if _sounds_in(segment, [recognised.span]))
        own = [replace(segment, heard=without_markup(segment.heard)) for segment in sounding]
        text = " ".join(segment.heard for segment in own).strip()
        cut = any(segment.cut for segment in own)
        heard = heard_text(text, recognised.heard, cut, self._recording.manifest.case.language)
        if text and heard == text:
            return own
        unheard = " ".join(segment.unheard for segment in own).strip()
        return [replace(recognised, heard=heard, unheard=unheard, cut=cut)]


def _sounds_in(segment: Segment, spans: Sequence[Span]) -> bool:
    return bool(segment.span.length and touching(spans, segment.span))


def _stretches(speech: Sequence[Span], own_text: Sequence[Segment]) -> list[Span]:
    """The agent's turns, joined where one piece of its text covers several."""
    covered = (spans for segment in own_text if (spans := touching(speech, segment.span)))
    return close_gaps([*speech, *(Span(spans[0].start, spans[-1].end) for spans in covered)], BREATH)


def without_words(segments: Sequence[Segment], speech: Sequence[Span]) -> list[Span]:
    """The speech that no text of the agent's accounts for."""
    return [span for span in speech if not any(segment.span.overlap(span) for segment in segments)]


def _cut_to_heard(utterance: Utterance, speech: Sequence[Span]) -> Segment:
    share = utterance.heard / max(1, utterance.length)
    if not utterance.ended:
        # Its audio never all came, so its full length is unknown and the text may be far ahead.
        share = min(share, utterance.heard / RATE * _FAST_SPEECH / len(utterance.text))
    if not any(utterance.span.overlap(span) for span in speech):
        share = 0  # words that were sent with silence were not heard
    heard, unheard = split_text(utterance.text, share)
    return Segment(utterance.span, heard, unheard, cut=bool(unheard))


def _streamed(recording: Recording, turns: Sequence[Span]) -> list[Segment]:
    """In an endless stream, a piece of text belongs to the speech that sounds with it, or next."""
    texts: dict[Span, str] = {}
    lagging = [Span(turn.start, turn.end + BREATH) for turn in turns]
    marked, cut = recording.manifest.agent.details.get("texts_before_a_cut"), set[Span]()  # over WebRTC
    for number, piece in enumerate(piece for utterance in recording.utterances for piece in utterance.texts):
        turn = holding(lagging, piece.start) or first_from(lagging, piece.start)
        if turn and piece.start < recording.manifest.length:
            texts[turn] = texts.get(turn, "") + piece.text
            if isinstance(marked, list) and number in marked:
                cut.add(turn)
    return [
        Segment(Span(turn.start, turn.end - BREATH), text.strip(), cut=turn in cut)
        for turn, text in sorted(texts.items())
    ]


class _Transcript(BaseModel):
    texts: dict[str, str] = {}  # by a digest of the audio, the span, the model and any language
    revisions: dict[str, str | None] = {}  # by the same keys: the weights that gave each text


class Transcriber:
    """Recognises only what the VAD took for speech, once; later scoring needs no model."""

    def __init__(self, model: str, stored_only: bool = False) -> None:
        self.stored_only = stored_only
        self.spec, self.model = model, redact(model)  # only `model` may be stored or shown
        self._recognisers: dict[str | None, Recogniser] = {}  # by language

    def stored(self, recording: Recording, spans: Sequence[Span]) -> list[Span]:
        """Those of the spans whose words are stored."""
        transcript = read_derived(recording, _FILE, _Transcript) or _Transcript()
        return [span for span in spans if self._key(recording, span, transcript) in transcript.texts]

    def _key(self, recording: Recording, span: Span, transcript: _Transcript) -> str:
        # Words that an earlier release stored with its default model have no revision, and still stand.
        old = digest(recording.manifest.audio_sha256, span, WHISPER)
        if self.model == DEFAULT_RECOGNISER and old in transcript.texts and old not in transcript.revisions:
            return old
        language = filter(None, [recording.manifest.case.language])
        return digest(recording.manifest.audio_sha256, span, self.model, *language)

    def segments(self, recording: Recording, spans: Sequence[Span]) -> list[Segment]:
        transcript = read_derived(recording, _FILE, _Transcript) or _Transcript()
        keys = {span: self._key(recording, span, transcript) for span in spans}
        if not self.stored_only and (revision := downloaded_revision(self.spec)):
            for key in keys.values():
                if transcript.revisions.get(key) not in (None, revision):  # swapped under the same name
                    transcript.texts.pop(key, None)
        if missing := [span for span in spans if keys[span] not in transcript.texts]:
            if (language := recording.manifest.case.language) not in self._recognisers:
                self._recognisers[language] = Recogniser(self.spec, language)
            recogniser, agent = self._recognisers[language], recording.channel(AGENT)
            for span in missing:
                clip = agent[slice(*to_recognise(span))]
                transcript.texts[keys[span]] = recogniser.transcribe(from_pcm16(clip))
                transcript.revisions[keys[span]] = downloaded_revision(self.spec)
            write_derived(recording, _FILE, transcript)
        # An earlier release may have stored words for speech that is too short to hold them.
        texts = {span: transcript.texts[keys[span]] for span in spans if to_recognise(span).length}
        return [Segment(span, texts.get(span, ""), source="recogniser") for span in spans]
