"""ElevenLabs Agents: an agent that is set up in ElevenLabs' dashboard, reached over its WebSocket."""

import json
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlencode, urlsplit

from pydantic import Field
from websockets.asyncio.client import ClientConnection

from duplex_sim.agents.interface import (
    AgentView,
    Conversation,
    Line,
    StageTime,
    ToolCall,
    ToolFinished,
    Transfer,
)
from duplex_sim.agents.remote.agent import RemoteAgent, read_pairs
from duplex_sim.agents.remote.connect import as_malformed, check_url, fetch, open_socket, quote
from duplex_sim.agents.remote.encoding import AudioFormat, Transcoder, from_base64, to_base64
from duplex_sim.agents.remote.hosted import HostedConversation, filtered, json_or_text
from duplex_sim.agents.remote.limits import read_json
from duplex_sim.agents.remote.playback import Playback
from duplex_sim.audio.samples import Samples
from duplex_sim.credentials import key_for
from duplex_sim.errors import AgentError, Unreachable
from duplex_sim.timebase import RATE

HOST = "api.elevenlabs.io"

_PATH = "/v1/convai/conversation"
_DEFAULT_FORMAT = "pcm_16000"


@dataclass(kw_only=True)
class ElevenLabs(RemoteAgent):
    """An agent on the ElevenLabs Agents platform.

    agent_id: the agent's id, from its dashboard.
    send_prompt: true to replace the agent's prompt with the case's. The agent must allow that override.
    variables: the agent's dynamic variables, as NAME=VALUE&NAME=VALUE.
    Needs: ELEVENLABS_API_KEY, unless the agent is public.
    """

    agent_id: Annotated[str, Field(min_length=1)]
    url: str = f"wss://{HOST}{_PATH}"
    send_prompt: bool = False
    variables: str = ""

    reports_tools = reports_hang_up = reports_transfer = takes_keys = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.takes_prompt, self.dynamic_variables = self.send_prompt, read_pairs("variables", self.variables)
        self.note = "Its times include the network."
        if not self.send_prompt:
            self.note += " The agent follows its own prompt, not the case's."

    def open(self, line: Line) -> Conversation:
        return _ElevenLabsConversation(line, self)


class _ElevenLabsConversation(HostedConversation):
    protocol = "elevenlabs"

    def __init__(self, line: Line, agent: ElevenLabs) -> None:
        super().__init__(line, agent)
        self._options, self._playback = agent, Playback(line, RATE)
        self._metadata: dict[str, Any] | None = None
        self._interrupted_up_to = 0  # the events with this id or a lower one belong to replies that were cut
        self._own_calls: dict[str, bool] = {}  # by id, whether each of the service's own tool calls has ended

    async def connect(self) -> ClientConnection:
        """As in the vendor's client, a key is exchanged for a signed address."""
        agent, parts = self._options, urlsplit(self._options.url)
        query = "&".join(filter(None, [parts.query, urlencode({"agent_id": agent.agent_id})]))
        parts = parts._replace(path=parts.path.rstrip("/") or _PATH, query=query)
        url = parts.geturl()
        if key := key_for(url, "ELEVENLABS_API_KEY", vendor_host=HOST):
            api = parts._replace(
                scheme=parts.scheme.replace("ws", "http"), path=f"{parts.path}/get-signed-url"
            )
            answer = await fetch(api.geturl(), None, {"xi-api-key": key}, agent, offers="ElevenLabs' API")
            with as_malformed():
                check_url(url := read_json(answer)["signed_url"])
        return await open_socket(url, {}, agent.tls)

    async def handshake(self) -> None:
        override = {"agent": {"prompt": {"prompt": self.line.prompt}}} if self._options.send_prompt else {}
        await self.send(
            {
                "type": "conversation_initiation_client_data",
                "conversation_config_override": override,
                "dynamic_variables": self._options.dynamic_variables,
            }
        )
        while self._metadata is None:
            self.on_message(await self.receive())

    async def send_audio(self, frame: Samples) -> None:
        self._playback.tick()
        await self.send({"user_audio_chunk": to_base64(self._microphone.encode(frame))})

    async def send_text(self, text: str) -> None:
        await self.send({"type": "user_message", "text": text})

    async def tool_result(self, call: ToolCall, result: Any) -> None:
        failed = isinstance(result, dict) and "error" in result
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        await self.send(
            {"type": "client_tool_result", "tool_call_id": call.id, "result": text, "is_error": failed}
        )

    def on_message(self, message: str | bytes) -> None:
        fields = read_json(message)
        match kind := fields["type"]:
            case "conversation_initiation_metadata":
                self._metadata = metadata = fields["conversation_initiation_metadata_event"]
                self._microphone, self._speaker = (
                    Transcoder(RATE, AudioFormat.named(metadata.get(name) or _DEFAULT_FORMAT))
                    for name in ("user_input_audio_format", "agent_output_audio_format")
                )
            case "ping":
                self.post({"type": "pong", "event_id": fields["ping_event"]["event_id"]})
            case "audio" if self._is_current(event := fields["audio_event"]):
                data, playback = from_base64(event["audio_base_64"]), self._playback
                self.speak(playback.queue(self._speaker.decode(data, not playback.has_open_audio)))
            case "agent_response" if self._is_current(event := fields["agent_response_event"]):
                self._playback.begin_utterance()
                self._playback.add_words(event["agent_response"].strip())
            case "interruption":
                self._interrupted_up_to = int(fields["interruption_event"]["event_id"])
                self._playback.clear()
            case "user_transcript":
                self.line.send(AgentView("turn_ended"))
                self.line.send(StageTime("endpointing"))  # no event tells the recogniser's share of it
                self.line.send(AgentView("transcript", fields["user_transcription_event"]["user_transcript"]))
            case "client_tool_call":
                call = fields[kind]
                self.line.send(
                    ToolCall(call["tool_name"], call.get("parameters") or {}, call["tool_call_id"])
                )
            case "agent_tool_request" | "agent_tool_response" | "agent_tool_response_full_payload":
                self._on_own_tool(fields[kind], ended=kind != "agent_tool_request")
            case "guardrail_triggered":
                raise filtered("a guardrail")
            case "error" | "client_error":
                said = f"The server reported an error ({quote(fields.get('error_event') or fields)})."
                raise AgentError(said) if self._metadata else Unreachable(said)

    def _is_current(self, event: dict[str, Any]) -> bool:
        return "event_id" not in event or int(event["event_id"]) > self._interrupted_up_to

    def _on_own_tool(self, call: dict[str, Any], ended: bool) -> None:
        """The service runs webhook and system tools itself, and never shows their arguments."""
        name, call_id = call["tool_name"], call["tool_call_id"]
        if (
            call.get("tool_type") == "client"
            or call.get("is_called") is False
            or self._own_calls.get(call_id)
        ):
            return
        if call_id not in self._own_calls:
            self.line.send(ToolCall(name, None, call_id, own=True))
        self._own_calls[call_id] = ended
        if not ended:
            return
        result = json_or_text(call["full_tool_result"]) if "full_tool_result" in call else None
        self.line.send(
            ToolFinished(call_id, {"error": result or "It failed."} if call["is_error"] else result)
        )
        if name == "end_call" and not call["is_error"]:
            self.hang_up()
        elif name == "transfer_to_number" and not call["is_error"]:
            self.hang_up(Transfer(str(result.get("transfer_number", "")) if isinstance(result, dict) else ""))

    def explain_close(self, code: int, reason: str, ready: bool) -> AgentError:
        """The service refuses an override or a missing variable only after it has sent its metadata."""
        if reason and not self.spoke:
            return Unreachable(
                f"The service refused the conversation (code {code}: {quote(reason)}). "
                "Check agent_id, ELEVENLABS_API_KEY, variables, and that the agent allows send_prompt."
            )
        return super().explain_close(code, reason, ready)

    def details(self) -> dict[str, Any]:
        return {"settings": self._metadata, "flush": "at the server's interruption"}
