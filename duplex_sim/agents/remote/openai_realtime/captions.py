"""The words of a reply whose audio comes as one endless stream."""

from duplex_sim.agents.interface import Line, Text
from duplex_sim.agents.remote.openai_realtime.session import Event

_CHARACTERS_PER_S = 18  # of sound, pauses left out


class Captions:
    """The transcript runs far ahead of the sound. Handing it on at speaking pace leaves unheard words out."""

    def __init__(self, line: Line) -> None:
        self.speaking = self.marks_replies = False  # by its output_audio_buffer events
        self._line, self._waiting, self._due = line, "", 0.0
        self._has_text = self._cut = False

    def take(self, event: Event) -> None:
        match event["type"]:
            case "response.created" | "input_audio_buffer.speech_stopped":
                self._cut = False
            case "response.output_audio_transcript.delta" if not self._cut:
                self._waiting, self._has_text = self._waiting + event["delta"], True
            case "response.output_audio_transcript.done":
                if not (self._has_text or self._cut):
                    self._waiting += event.get("transcript") or ""
                self._has_text = False
            case "output_audio_buffer.started":
                self.speaking = self.marks_replies = True
            case "output_audio_buffer.stopped":
                self.speaking = False
                self._release(len(self._waiting))
            case "output_audio_buffer.cleared":
                self.speaking, self._cut, self._waiting, self._due = False, True, "", 0

    def sound(self, seconds: float) -> None:
        if not self.marks_replies:  # nothing will say when the rest is due
            return self._release(len(self._waiting))
        self._due = min(self._due + seconds * _CHARACTERS_PER_S, len(self._waiting))
        self._release(max(0, self._waiting.rfind(" ", 0, int(self._due) + 1)))

    def _release(self, count: int) -> None:
        if count:
            self._line.send(Text(self._waiting[:count]))
            self._waiting, self._due = self._waiting[count:], max(0, self._due - count)
