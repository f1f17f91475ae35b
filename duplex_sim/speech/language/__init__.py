"""Chat models, in this process or behind an OpenAI-compatible endpoint."""

from duplex_sim.speech.language.chat import ChatError, ChatModel, Message
from duplex_sim.speech.language.endpoint import EndpointChat
from duplex_sim.speech.language.local import LocalChat

__all__ = ["ChatError", "ChatModel", "EndpointChat", "LocalChat", "Message"]
