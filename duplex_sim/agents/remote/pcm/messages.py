"""The pcm protocol's messages, for both of its ends. Unknown fields are ignored; unknown types are not."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from duplex_sim.agents.remote.encoding import pcm_bytes, pcm_samples
from duplex_sim.agents.remote.limits import RATES
from duplex_sim.audio.samples import Samples
from duplex_sim.timebase import RATE

VERSION = 1
TOKEN_VARIABLE = "DUPLEX_SIM_TOKEN"

Rate = Annotated[int, Field(ge=RATES[0], le=RATES[-1], multiple_of=RATES.step)]
Positive = Annotated[int, Field(ge=1)]


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


# From the server.


class Hello(Message):
    type: Literal["hello"] = "hello"
    version: int
    input_rate: Rate = RATE
    output_rate: Rate = RATE
    format: Literal["pcm16", "float32"] = "pcm16"
    lockstep: bool = False
    continuous: bool = False
    decision_interval_ms: Positive | None = None
    max_conversations: Positive | None = None
    agent: str | None = None
    note: str | None = None

    def encode(self, samples: Samples) -> bytes:
        if self.format == "pcm16":
            return pcm_bytes(samples)
        return samples.astype("<f4", copy=False).tobytes()

    def decode(self, data: bytes) -> Samples:
        return pcm_samples(data) if self.format == "pcm16" else np.frombuffer(data, "<f4").astype(np.float32)


class Event(Message):
    """`audio` only labels the binary message that follows it."""

    type: Literal["audio", "text", "end_of_utterance", "clear", "error"]
    text: str | None = None
    utterance: str | None = None
    after_ms: Annotated[float, Field(ge=0)] = 0


class Done(Message):
    type: Literal["done"] = "done"
    details: dict[str, Any] | None = None


DONE = Done().model_dump_json(exclude_none=True)


# From the client.


class Start(Message):
    type: Literal["start"] = "start"
    prompt: str
    lockstep: bool


class PlayedReport(Message):
    type: Literal["played"] = "played"
    utterance: str | None
    heard_ms: int
    cut: bool


class Finish(Message):
    type: Literal["finish"] = "finish"


FROM_SERVER: TypeAdapter[Event | Done] = TypeAdapter(Annotated[Event | Done, Field(discriminator="type")])
FROM_CLIENT: TypeAdapter[PlayedReport | Finish] = TypeAdapter(
    Annotated[PlayedReport | Finish, Field(discriminator="type")]
)
