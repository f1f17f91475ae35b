"""What every chat model offers."""

import re
from typing import Literal, Protocol, TypedDict, TypeVar

from pydantic import BaseModel

Form = TypeVar("Form", bound=BaseModel)

OUT_OF_TOKENS = "reached its token limit before it began to answer, as reasoning models do. Raise max_tokens"

# Some chat templates write the opening tag themselves, and a token limit may cut off the closing one.
_REASONING = re.compile(r"\A.*</think(?:ing)?>\s*|<think(?:ing)?>.*", re.DOTALL)


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


def without_reasoning(text: str) -> str:
    """What is left for the listener when a reasoning model's thoughts come in the same text."""
    return _REASONING.sub("", text)


class ChatModel(Protocol):
    name: str
    revision: str | None
    """The hub revision once loaded or, for an endpoint, the model that it last said had answered."""

    @property
    def identity(self) -> str:
        """What its answers are stored under."""

    @property
    def is_pinned(self) -> bool:
        """Whether `identity` names weights that cannot change, so that other commands may reuse an answer."""

    async def load(self) -> None:
        """Do the slow preparation now, not in the first reply. Raises ModelUnavailable."""

    async def reply(self, messages: list[Message], max_tokens: int) -> str:
        """The assistant's next message, without sampling and without its reasoning. Raises ModelError."""

    async def fill(self, task: str, material: str, form: type[Form]) -> Form:
        """An answer to each field of the form. Raises ModelError.

        A field's description is its question. Its type is bool, str, a Literal of words or of numbers
        up to 10, or float, for which a local model gives the probability of yes. A field with a default
        holds reasoning, which a local model skips.
        """

    async def close(self) -> None:
        """Let go of what belongs to this event loop. The model can still be used, on any loop."""
