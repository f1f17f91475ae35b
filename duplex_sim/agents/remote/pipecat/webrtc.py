"""Pipecat's SmallWebRTC transport: Opus audio, with RTVI messages on the data channel."""

import json

from duplex_sim.agents.interface import Text
from duplex_sim.agents.remote.failures import quote, with_advice
from duplex_sim.agents.remote.limits import read_json
from duplex_sim.agents.remote.pipecat import RtviConversation, rtvi_message
from duplex_sim.agents.remote.webrtc import WebRtcConversation
from duplex_sim.errors import AgentError, Unreachable

_JSON = {"Content-Type": "application/json"}
_WRONG_SERVER = (
    "transport=webrtc needs Pipecat's runner, or a server that takes offers as it does. "
    "For a bot with a WebSocket transport, leave that option out."
)


class PipecatOverWebRtc(RtviConversation, WebRtcConversation):
    channel_label = "chat"

    def explain_start(self, error: AgentError) -> AgentError:
        if not self.reached:
            return error
        return AgentError(
            f"{error} The runner took the call, but no bot said bot-ready: check that it has a 'webrtc' "
            "transport and, if it has RTVI turned off, give rtvi=false."
        )

    async def exchange(self, offer: str) -> str:
        body = json.dumps({"type": "offer", "sdp": offer})
        with with_advice(_WRONG_SERVER):
            answer = await self.agent.fetch(self.agent.offer_address(), body, _JSON)
        try:
            return str(read_json(answer)["sdp"])
        except (ValueError, TypeError, KeyError):
            raise Unreachable(f"No WebRTC answer came ({quote(answer)}). {_WRONG_SERVER}") from None

    async def probe(self) -> None:
        """RTVI has no ping, but a bot answers that it does not know this message."""
        await self.send(rtvi_message("duplex-sim-probe", "probe", {}))

    def on_message(self, message: str | bytes) -> None:
        self.on_json(read_json(message))

    def on_words(self, words: str) -> None:
        self.line.send(Text(f" {words}"))

    def on_audio(self, length_s: float, loud: bool) -> None:
        if loud:
            self.words.on_sound(length_s)
