"""Pipecat's SmallWebRTC transport: Opus audio, with RTVI messages on the data channel."""

import json
from typing import Any

from duplex_sim.agents.interface import Line, Text
from duplex_sim.agents.remote.connect import fetch, quote, with_advice
from duplex_sim.agents.remote.limits import read_json
from duplex_sim.agents.remote.pipecat import Pipecat
from duplex_sim.agents.remote.pipecat.rtvi import RtviClient, key_message, rtvi_message
from duplex_sim.agents.remote.webrtc import WebRtcConversation
from duplex_sim.errors import AgentError, Unreachable

_JSON = {"Content-Type": "application/json"}
_WRONG_SERVER = (
    "transport=webrtc needs Pipecat's runner, or a server that takes offers as it does. "
    "For a bot with a WebSocket transport, leave that option out."
)


class PipecatOverWebRtc(WebRtcConversation):
    channel_label = "chat"

    def __init__(self, line: Line, options: Pipecat) -> None:
        super().__init__(line, options)
        self._options = options
        self._rtvi = RtviClient(line, lambda text: line.send(Text(f" {text}")))
        self._connected = False

    async def start(self) -> None:
        try:
            await super().start()
        except AgentError as error:
            if isinstance(error, Unreachable) or not self._connected:
                raise
            raise AgentError(
                f"{error} The runner took the call, but no bot said bot-ready: check that it has a 'webrtc' "
                "transport and, if it has RTVI turned off, give rtvi=false."
            ) from None

    async def exchange(self, offer: str) -> str:
        url, body = self._options.offer_address(), json.dumps({"type": "offer", "sdp": offer})
        with with_advice(_WRONG_SERVER):
            answer = await fetch(url, body, _JSON, self._options, offers="WebRTC")
        try:
            return str(read_json(answer)["sdp"])
        except (ValueError, TypeError, KeyError):
            raise Unreachable(
                f"The server gave no WebRTC answer ({quote(answer)}). {_WRONG_SERVER}"
            ) from None

    async def handshake(self) -> None:
        self._connected = True
        if self._options.rtvi:
            for message in self._rtvi.opening():
                await self.send(message)
            while self._rtvi.bot is None:
                self.on_message(await self.receive())

    async def probe(self) -> None:
        """RTVI has no ping, but a bot answers that it does not know this message."""
        await self.send(rtvi_message("duplex-sim-probe", "probe", {}))

    async def pressed(self, key: str) -> None:
        await self.send(key_message(key))

    def on_message(self, message: str | bytes) -> None:
        self._rtvi.take(read_json(message))

    def on_audio(self, length_s: float, loud: bool) -> None:
        if loud:
            self._rtvi.words.on_sound(length_s)

    def details(self) -> dict[str, Any]:
        settings = {"transport": "webrtc", "rtvi": self._options.rtvi}
        return super().details() | self._rtvi.details() | {"settings": settings}
