"""ElevenLabs Agents: an agent that is set up in ElevenLabs' dashboard, reached over its WebSocket."""

import asyncio
import contextlib
import json
from dataclasses import dataclass, field
from typing import Annotated, Any
from urllib.parse import quote as percent_encode
from urllib.parse import urlsplit

from pydantic import Field
from websockets.asyncio.client import ClientConnection
from websockets.frames import Close

from duplex_sim.agents.interface import Conversation, Line, ToolCall, ToolFinished, Transfer
from duplex_sim.agents.remote.agent import check_url, over_http, read_pairs, with_query
from duplex_sim.agents.remote.conversation import Message
from duplex_sim.agents.remote.encoding import AudioFormat, Encoder, from_base64, to_base64
from duplex_sim.agents.remote.hosted import HostedAgent, HostedConversation, dig, filtered, json_or_text
from duplex_sim.agents.remote.limits import read_json
from duplex_sim.agents.remote.playback import Playback
from duplex_sim.agents.remote.websocket import SocketConversation
from duplex_sim.audio.samples import Samples
from duplex_sim.credentials import key_for
from duplex_sim.errors import AgentError, Unreachable
from duplex_sim.timebase import RATE

_PATH = "/v1/convai/conversation"
_DEFAULT_FORMAT = "pcm_16000"
_TOOL_ENDS = ("agent_tool_response", "agent_tool_response_full_payload")
_HIDDEN_TOOLS = (
    "ElevenLabs may have run tools that it did not report. To check them, turn on the agent's client events "
    "agent_tool_response and mcp_tool_call, and set an ELEVENLABS_API_KEY that may read the agent's settings."
)


@dataclass(kw_only=True)
class ElevenLabs(HostedAgent):
    """An agent on the ElevenLabs Agents platform.

    agent_id: the agent's id, from its dashboard.
    send_prompt: true to replace the agent's prompt with the case's. The agent must allow that override.
    variables: the agent's dynamic variables, as NAME=VALUE&NAME=VALUE.
    Needs: ELEVENLABS_API_KEY, unless the agent is public.
    """

    host = "api.elevenlabs.io"
    agent_id: Annotated[str, Field(min_length=1)]
    url: str = f"wss://{host}{_PATH}"
    send_prompt: bool = False
    variables: str = ""
    end_call: bool = field(default=False, init=False)  # the platform has a tool of its own for that

    reports_own_tools = False  # whether we know that the service reports every tool that it runs itself

    def __post_init__(self) -> None:
        super().__post_init__()
        self.takes_prompt, self.dynamic_variables = self.send_prompt, read_pairs("variables", self.variables)
        self.reports_hang_up = self.reports_transfer = True
        self.note = "Its times include the network."
        if not self.send_prompt:
            self.note += " The agent follows its own prompt, not the case's."

    def address(self) -> str:
        parts = urlsplit(with_query(self.url, {"agent_id": self.agent_id}))
        return parts._replace(path=parts.path.rstrip("/") or _PATH).geturl()

    async def ask_api(self, path: str) -> Any:
        """Returns None when we have no key."""
        if not (key := key_for(self.url, "ELEVENLABS_API_KEY", vendor_host=self.host)):
            return None
        return read_json(await self.fetch(over_http(self.address(), path), None, {"xi-api-key": key}))

    async def load(self) -> None:
        """The agent's settings choose which events a client is sent, and no conversation shows them."""
        await super().load()
        with contextlib.suppress(AgentError, ValueError, TimeoutError):  # the key may lack this permission
            async with asyncio.timeout(self.handshake_timeout_s):
                settings = await self.ask_api(f"/v1/convai/agents/{percent_encode(self.agent_id, safe='')}")
            events = dig(settings, "conversation_config", "conversation", "client_events") or []
            prompt = dig(settings, "conversation_config", "agent", "prompt")
            has_mcp = dig(prompt, "mcp_server_ids") or dig(prompt, "native_mcp_server_ids")
            reports_mcp = "mcp_tool_call" in events or not has_mcp
            self.reports_own_tools = reports_mcp and any(event in events for event in _TOOL_ENDS)

    def open(self, line: Line) -> Conversation:
        return _ElevenLabsConversation(line, self)


class _ElevenLabsConversation(HostedConversation, SocketConversation):
    agent: ElevenLabs
    protocol = "elevenlabs"

    def __init__(self, line: Line, agent: ElevenLabs) -> None:
        super().__init__(line, agent)
        self._playback = Playback(line, RATE)
        self._metadata: dict[str, Any] | None = None
        self._interrupted_up_to = 0  # the events with this id or a lower one belong to replies that were cut
        self._own_calls: dict[str, bool] = {}  # by id, whether each of the service's own tool calls has ended

    async def open_socket(self) -> ClientConnection:
        """As in the vendor's client, a key is exchanged for a signed address."""
        url = self.agent.address()
        if (answer := await self.agent.ask_api(f"{urlsplit(url).path}/get-signed-url")) is not None:
            check_url(url := answer["signed_url"])
        return await self.agent.open_socket(url, {})

    def opening(self) -> list[Message]:
        override = {"agent": {"prompt": {"prompt": self.line.prompt}}} if self.agent.send_prompt else {}
        fields = {"conversation_config_override": override, "dynamic_variables": self.agent.dynamic_variables}
        return [{"type": "conversation_initiation_client_data", **fields}]

    async def send_audio(self, frame: Samples) -> None:
        self._playback.tick()
        await self.send({"user_audio_chunk": to_base64(self._microphone.encode(frame))})

    def text_message(self, text: str) -> Message:
        return {"type": "user_message", "text": text}

    def result_message(self, call: ToolCall, result: Any) -> Message:
        failed = isinstance(result, dict) and "error" in result
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        return {"type": "client_tool_result", "tool_call_id": call.id, "result": text, "is_error": failed}

    def on_message(self, message: str | bytes) -> None:
        fields = read_json(message)
        match kind := fields["type"]:
            case "conversation_initiation_metadata":
                self._metadata = metadata = fields["conversation_initiation_metadata_event"]
                heard, self._voice = (
                    AudioFormat.named(metadata.get(name) or _DEFAULT_FORMAT)
                    for name in ("user_input_audio_format", "agent_output_audio_format")
                )
                self._microphone, self.is_ready = Encoder(RATE, heard), True
            case "ping":
                self.post({"type": "pong", "event_id": fields["ping_event"]["event_id"]})
            case "audio" if self._is_current(event := fields["audio_event"]):
                self.speak(self._playback.queue(from_base64(event["audio_base_64"]), self._voice))
            case "agent_response" if self._is_current(event := fields["agent_response_event"]):
                self._playback.begin_utterance()
                self._playback.add_words(event["agent_response"].strip())
            case "interruption":
                self._interrupted_up_to = int(fields["interruption_event"]["event_id"])
                self._playback.clear()
            case "user_transcript":
                self.turn_ended(fields["user_transcription_event"]["user_transcript"])
            case "client_tool_call":
                call = fields[kind]
                self.on_call(ToolCall(call["tool_name"], call.get("parameters") or {}, call["tool_call_id"]))
            case "agent_tool_request" | "agent_tool_response" | "agent_tool_response_full_payload":
                self._on_own_tool(fields[kind], ended=kind in _TOOL_ENDS)
            case "mcp_tool_call" if (call := fields[kind])["state"] != "awaiting_approval":
                texts = (part.get("text", "") for part in call.get("result") or [])
                call["full_tool_result"] = call.get("error_message") or "".join(texts)
                self._on_own_tool(call | {"is_error": call["state"] == "failure"}, call["state"] != "loading")
            case "guardrail_triggered":
                raise filtered("a guardrail")
            case "error" | "client_error":
                raise self.server_error(fields.get("error_event") or fields)

    def _is_current(self, event: dict[str, Any]) -> bool:
        return "event_id" not in event or int(event["event_id"]) > self._interrupted_up_to

    def _on_own_tool(self, call: dict[str, Any], ended: bool) -> None:
        """The service runs webhook, system and MCP tools itself. Only the last show their arguments."""
        name, call_id = call["tool_name"], call["tool_call_id"]
        is_skipped = call.get("tool_type") == "client" or call.get("is_called") is False
        if is_skipped or self._own_calls.get(call_id):
            return
        if call_id not in self._own_calls:
            self.line.send(ToolCall(name, call.get("parameters"), call_id, own=True))
        self._own_calls[call_id] = ended
        if not ended:
            return
        result = json_or_text(call["full_tool_result"]) if "full_tool_result" in call else None
        if call["is_error"]:
            return self.line.send(ToolFinished(call_id, {"error": result or "It failed."}))
        self.line.send(ToolFinished(call_id, result))
        if name == "end_call":
            self.hang_up()
        elif name == "transfer_to_number":
            self.hang_up(Transfer(str(dig(result, "transfer_number") or "")))

    def explain_close(self, close: Close, said: str) -> AgentError:
        """The service refuses an override or a missing variable only after it has sent its metadata."""
        if close.reason and not self.spoke:
            return Unreachable(
                f"The service refused the conversation {said}. "
                "Check agent_id, ELEVENLABS_API_KEY, variables, and that the agent allows send_prompt."
            )
        return super().explain_close(close, said)

    def details(self) -> dict[str, Any]:
        hidden = {} if self.agent.reports_own_tools else {"may_hide_tools": _HIDDEN_TOOLS}
        return {"settings": self._metadata, "flush": "at the server's interruption", **hidden}
