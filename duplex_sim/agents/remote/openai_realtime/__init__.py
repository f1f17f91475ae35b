"""OpenAI's Realtime protocol, over WebSocket or WebRTC."""

from dataclasses import dataclass

from duplex_sim.agents.interface import Conversation, Line
from duplex_sim.agents.remote.openai_realtime.settings import Settings
from duplex_sim.agents.remote.openai_realtime.websocket import OverWebSocket


@dataclass(kw_only=True)
class OpenAIRealtime(Settings):
    """OpenAI's Realtime API, or a compatible server. The server's VAD takes the turns.

    model: the model's name.
    voice: one of the server's voices.
    vad: server to end a turn after a silence, or semantic to let a model judge.
    silence_ms: the silence that ends a turn, with vad=server.
    eagerness: low, medium or high, with vad=semantic.
    interrupt: false to let it talk on when the user speaks.
    beta: true for a server that wants the beta protocol and does not show it.
    transport: websocket or webrtc.
    Needs: OPENAI_API_KEY for OpenAI's own host, and the [webrtc] extra for transport=webrtc.
    """

    def open(self, line: Line) -> Conversation:
        return OverWebSocket(line, self)
