"""How much a server may send, and how much that may grow to. docs/agents.md states each limit."""

import json
from typing import Any

from duplex_sim.errors import AgentError

MB = 2**20
MAX_MESSAGE = 16 * MB
MAX_BURST = 128 * MB  # more than the engine lets an agent queue, at 48 kHz in float32

_BURST_MESSAGES = 10_000
_MESSAGES_PER_FRAME, _BYTES_PER_FRAME = 20, MB // 50

_MAX_JSON_VALUES, _MAX_JSON_DEPTH = 100_000, 50
_MAX_USAGE = 4 * MB  # in one conversation; all of it goes into the manifest

# The engine holds what it is sent to the same two limits. These cover what an adapter holds before that.
_MAX_AUDIO_S, _MAX_TEXT = 600, 1_000_000

RATES = range(4000, 192_001, 25)  # every usual rate; others would need a huge resampling filter
USUAL_RATES = "The rate must be from 4000 to 192000 Hz, in steps of 25. Use a rate such as 16000 or 24000."

TOO_BIG = f"The agent sent a message over the maximum of {MAX_MESSAGE // MB} MB. Send smaller ones."

MOST_AHEAD_S = 10  # by which a streaming server's audio may run ahead of the caller's
TOO_FAR_AHEAD = f"The server's audio is more than the maximum of {MOST_AHEAD_S} s ahead of real time."


class Allowance:
    """What is left for one conversation's server to send. Each frame of the user adds to it."""

    def __init__(self) -> None:
        self._messages, self._bytes, self._usage = _BURST_MESSAGES, MAX_BURST, _MAX_USAGE

    def add_frame(self) -> None:
        self._messages += _MESSAGES_PER_FRAME
        self._bytes += _BYTES_PER_FRAME

    def take(self, message: str | bytes) -> None:
        if len(message) > MAX_MESSAGE:
            raise AgentError(TOO_BIG)
        self._messages -= 1
        self._bytes -= len(message)
        if self._messages < 0:
            raise _flood(f"{_BURST_MESSAGES:,} messages and 1,000")
        if self._bytes < 0:
            raise _flood(f"{MAX_BURST // MB} MB and 1 MB")

    def take_usage(self, report: object) -> None:
        self._usage -= len(str(report))
        if self._usage < 0:
            raise AgentError(f"The server passed the maximum of {_MAX_USAGE // MB} MB of usage reports.")


def _flood(limit: str) -> AgentError:
    return AgentError(
        f"The server sent too much: the maximum is {limit} more for each second of the conversation. Check "
        "its log, and its protocol."
    )


def read_json(message: str | bytes) -> Any:
    """Parsed values take up to 30 times their text's memory, and deep ones cannot be stored."""
    text = message if isinstance(message, str) else message.decode()
    containers = text.count("[") + text.count("{")  # those within strings count too, which does no harm
    if containers + text.count(",") > _MAX_JSON_VALUES:
        raise AgentError(f"The server sent JSON with more than the maximum of {_MAX_JSON_VALUES:,} values.")
    try:
        value = json.loads(text)
        if containers <= _MAX_JSON_DEPTH or _depth(value) <= _MAX_JSON_DEPTH:
            return value
    except RecursionError:
        pass
    raise AgentError(f"The server sent JSON that is nested past the maximum of {_MAX_JSON_DEPTH} levels.")


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def check_audio(samples: int, rate: int) -> None:
    if samples > _MAX_AUDIO_S * rate:
        raise AgentError(f"The server sent more than the maximum of {_MAX_AUDIO_S} s of audio at once.")


def checked_text(text: str) -> str:
    if len(text) > _MAX_TEXT:
        raise AgentError(f"The server sent more than the maximum of {_MAX_TEXT:,} characters of text.")
    return text
