"""The words of replies whose audio comes as one endless stream."""

from duplex_sim.agents.interface import Line, Text
from duplex_sim.agents.remote.openai_realtime.session import Event, Session

_CHARACTERS_PER_S = 18  # of sound, pauses left out
_OVER_AFTER_S = 0.4  # of silence, for a server that does not say when its audio stops


class Captions:
    """The transcript runs far ahead of the sound. Handing it on at speaking pace leaves unheard words out."""

    def __init__(self, line: Line, session: Session) -> None:
        self.speaking = self.marks_replies = False  # by the server's output_audio_buffer events
        self._line, self._session = line, session
        self._waiting, self._due, self._quiet_s = "", 0.0, _OVER_AFTER_S
        self._has_text = self._cut = False

    def take(self, event: Event) -> None:
        match event["type"]:
            case "response.created" | "input_audio_buffer.speech_stopped":
                self._cut = self._has_text = False
            case "response.output_audio_transcript.delta" if not self._cut:
                self._waiting, self._has_text = self._waiting + event["delta"], True
            case "response.output_audio_transcript.done" if not self._cut:
                self._waiting += " " if self._has_text else f"{event.get('transcript') or ''} "
                self._has_text = False
            case "output_audio_buffer.started":
                self.speaking = self.marks_replies = True
            case "output_audio_buffer.stopped":
                self.speaking = False
                self._release(len(self._waiting))
            case "output_audio_buffer.cleared":
                self._drop()
            case "input_audio_buffer.speech_started" if self._session.interrupts and not self.marks_replies:
                self._drop()

    def advance(self, seconds: float, loud: bool) -> None:
        """Called with each packet that arrives."""
        before_s, self._quiet_s = self._quiet_s, 0 if loud else self._quiet_s + seconds
        if loud:
            self._due = min(self._due + seconds * _CHARACTERS_PER_S, len(self._waiting))
            self._release(max(0, self._waiting.rfind(" ", 0, int(self._due) + 1)))
        elif not self.marks_replies and before_s < _OVER_AFTER_S <= self._quiet_s:
            self._release(len(self._waiting))

    def _drop(self) -> None:
        self.speaking, self._cut, self._waiting, self._due = False, True, "", 0

    def _release(self, count: int) -> None:
        if count:
            self._line.send(Text(self._waiting[:count]))
            self._waiting, self._due = self._waiting[count:], max(0, self._due - count)
