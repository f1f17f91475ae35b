"""A responder gives one response to one request. This is its public interface to the benchmarks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from duplex_sim.audio.samples import Samples
from duplex_sim.models.chat.interface import Message
from duplex_sim.timebase import RATE

Input = Literal["audio", "instruction", "text_alone", "history", "system", "voice_sample"]
Output = Literal["text", "speech"]


@dataclass(frozen=True)
class Request:
    """Audio is mono float32 at 24 kHz."""

    audio: Samples | None = None
    instruction: str = ""
    history: Sequence[Message] = ()  # earlier turns, as text
    system: str = ""
    voice_sample: Samples | None = None  # a voice to imitate
    voice_text: str = ""  # the words in that sample
    wants_speech: bool = False


@dataclass(frozen=True)
class Response:
    """None means "not given", while empty text or speech is an empty answer. An error is not scored."""

    text: str | None = None
    speech: Samples | None = None  # mono: floats between -1 and 1, or int16
    rate: int = RATE
    fcl_ms: float | None = None  # from the end of the request to the first audio
    rtf: float | None = None  # time spent for each second of speech
    error: str | None = None
    caveat: str | None = None  # what a reader should know of this response, such as that it was cut off


class Responder(ABC):
    """The constructor's parameters are its options."""

    takes: Sequence[Input] = ("audio", "instruction", "system")
    """`instruction` is text that comes with audio, and `text_alone` a request without audio."""
    gives: Sequence[Output] = ("text",)
    concurrency: int = 1
    """How many requests it can work on at once in one process."""
    max_workers: int | None = None
    """How many processes may use it at once; None for any number."""
    note: str | None = None
    """What a reader of its results must know."""

    async def load(self) -> None:  # noqa: B027 - optional
        """Load models. Called once, before the first request."""

    @abstractmethod
    async def respond(self, request: Request) -> Response:
        """An exception fails this item only, and --resume tries it again."""

    async def close(self) -> None:  # noqa: B027 - optional
        pass
