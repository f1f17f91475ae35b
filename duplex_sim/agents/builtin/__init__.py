"""The agents that run in this process and ship with duplex-sim."""

from duplex_sim.agents.interface import Audio, EndOfUtterance, Line, Text
from duplex_sim.audio.samples import Samples


def send_whole(line: Line, text: str, sound: Samples, after_ms: float = 0, name: str | None = None) -> None:
    """Sends one complete utterance: its words, its audio and its end."""
    for event in (Text(text, name), Audio(sound, name), EndOfUtterance(name)):
        line.send(event, after_ms)
