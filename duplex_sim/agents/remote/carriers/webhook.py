"""Asks a bot's webhook what to do with a call, and follows the instructions as the carrier would.

Twilio, Telnyx and Plivo read XML (TwiML and its relatives), and Vonage reads a JSON list (an NCCO).
"""

import base64
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.cookiejar import CookieJar
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import unquote, urlencode, urljoin, urlsplit
from xml.etree import ElementTree

from duplex_sim.agents.remote.connect import Redirected, check_url, with_query
from duplex_sim.agents.remote.encoding import AudioFormat
from duplex_sim.agents.remote.failures import quote
from duplex_sim.errors import InputError, RateLimited, Unreachable

if TYPE_CHECKING:
    from duplex_sim.agents.remote.carriers.stream import Carrier

_MOST_REDIRECTS = 5
_PLAYED_BY_CARRIER = ("Say", "Speak", "Play", "DTMF")
_BESIDE_THE_CALL = ("Start", "Stop", "PreAnswer")  # these do not hold up the call; a recording is one
_NO_STREAM = "We can only follow an instruction that opens a two-way audio stream."
# Why XML that has this element leads to no stream on which the bot can speak.
_CAUSES = {
    "Start/Stream": "<Start><Stream> only listens. A bot that speaks needs <Connect><Stream>.",
    "Connect/ConversationRelay": f"With ConversationRelay, the carrier does the speaking. {_NO_STREAM}",
    "Dial/Sip": "It passes the call on over SIP. Dial that address with the sip adapter.",
    "Stream": 'A bare <Stream> needs the plivo adapter, and bidirectional="true".',
    "Connect/Stream": "<Connect><Stream> needs the twilio or telnyx adapter.",
    "Gather": "If the caller must answer a menu first, give digits=KEYS.",
}


@dataclass
class Instruction:
    """One thing that the webhook tells the carrier to do."""

    kind: Literal["stream", "redirect", "transfer", "hang_up", "pause", "skipped", "unsupported"]
    target: str = ""  # an address or a number; for the last two kinds, a description
    method: str = "POST"
    parameters: dict[str, str] = field(default_factory=dict)  # for the stream, or for the next request
    audio: AudioFormat | None = None
    seconds: float = 0


class CallFlow:
    """The instructions of one call, which go on after its stream has closed."""

    def __init__(self, agent: "Carrier", call_id: str) -> None:
        self.skipped: list[str] = []  # what the carrier itself would have played
        self.paused_s = 0.0  # on the way to the latest instruction
        self._agent, self._call_id, self._url = agent, call_id, agent.url
        self._cookies = CookieJar()
        first = Instruction("redirect", agent.url, agent.webhook_method)
        self._pending = deque([first if agent.has_webhook else Instruction("stream", agent.url)])
        self._answered = False

    async def find_stream(self) -> Instruction:
        instruction = await self.advance()
        if instruction.kind != "stream":
            found = {"transfer": "a transfer", "hang_up": "nothing but a hang-up"}.get(instruction.kind)
            raise Unreachable(f"The webhook's answer holds {found or instruction.target}. {self._cause}")
        self._answered = True
        return instruction

    async def advance(self) -> Instruction:
        """Returns the next stream, transfer, hang-up or unsupported instruction."""
        requests, self.paused_s = 0, 0
        while self._pending:
            match (instruction := self._pending.popleft()).kind:
                case "redirect":
                    if (requests := requests + 1) > _MOST_REDIRECTS + 1:
                        raise Unreachable(f"The webhook redirected us more than {_MOST_REDIRECTS} times.")
                    self._pending = deque(await self._request(instruction))
                case "pause":
                    self.paused_s += instruction.seconds
                case "skipped":
                    self.skipped.append(instruction.target)
                case _:
                    return instruction
        return Instruction("hang_up")

    def stream_address(self, written: str) -> str:
        """Where to connect for the stream that the webhook named."""
        agent = self._agent
        if agent.stream_url or not agent.has_webhook:
            return agent.stream_url or written
        try:
            check_url(written)
        except InputError:
            raise Unreachable(
                f"The webhook streams to '{quote(written)}', which is not a WebSocket address. Correct "
                "that, or give stream_url=ws://HOST:PORT/PATH."
            ) from None
        parts, hook = urlsplit(agent.local_address(written)), urlsplit(self._url)
        # Bots write wss:// and the host that they were called by, even when they run without TLS.
        own = parts.scheme == "wss" and parts.hostname == hook.hostname and parts.port in (None, hook.port)
        if own and hook.scheme == "http":
            parts = parts._replace(scheme="ws", netloc=hook.netloc.rpartition("@")[2])
        return parts.geturl()

    async def _request(self, redirect: Instruction) -> list[Instruction]:
        agent = self._agent
        self._url = agent.local_address(urljoin(self._url, redirect.target))
        parts = urlsplit(self._url)
        if parts.scheme not in ("http", "https"):
            raise Unreachable(f"The webhook redirects to '{quote(self._url)}', which is not an HTTP address.")
        form = agent.webhook_fields(self._call_id, self._answered) | redirect.parameters
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        login, _, host = parts.netloc.rpartition("@")
        if login:  # Twilio leaves it out of the address that it signs
            headers["Authorization"] = "Basic " + base64.b64encode(unquote(login).encode()).decode()
        url = parts._replace(netloc=host, path=parts.path or "/", fragment="").geturl()
        if redirect.method.upper() == "GET":
            url, form = with_query(url, form), {}
        headers |= agent.signature(url, agent.public_address(url), form)
        try:
            text = await agent.fetch(url, urlencode(form) or None, headers, self._cookies)
        except Redirected as moved:
            method = redirect.method if moved.keeps_method else "GET"
            return [Instruction("redirect", moved.location, method, redirect.parameters)]
        except RateLimited:
            raise
        except Unreachable as error:
            refused = re.search(r"HTTP 40[13]", str(error))
            advice = agent.signing if refused else "If that is the bot's stream, write ws:// for http://."
            raise Unreachable(f"{error} {advice}") from None
        try:
            instructions, self._cause = agent.read_instructions(text)
        except (ValueError, TypeError, LookupError, AttributeError, ElementTree.ParseError):
            raise Unreachable(
                f"The webhook's answer is not {agent.markup} ({quote(text) or 'it is empty'}). Give the "
                "address that your phone number calls, or the bot's stream as ws://HOST:PORT/PATH."
            ) from None
        return instructions


def read_xml(text: str, agent: "Carrier") -> tuple[list[Instruction], str]:
    """Returns the instructions, and the likely cause if they lead to no stream."""
    if "<!DOCTYPE" in text:  # only a document type could declare entities
        raise ValueError("a document type")
    root = ElementTree.fromstring(text.lstrip("\ufeff \t\r\n"))
    if root.tag != "Response":
        raise ValueError(root.tag)
    cause = next((cause for path, cause in _CAUSES.items() if root.find(path) is not None), _NO_STREAM)
    return [instruction for verb in root for instruction in _read_verb(verb, agent)], cause


def _read_verb(verb: ElementTree.Element, agent: "Carrier") -> Iterator[Instruction]:
    action, method = verb.get("action"), verb.get("method", "POST")
    content = next(filter(None, map(str.strip, verb.itertext())), "")
    if stream := agent.read_stream(verb):
        yield stream
        if action:  # the carrier asks there when the stream ends, and never reaches the later verbs
            yield Instruction("redirect", action, method)
    elif verb.tag == "Redirect":
        yield Instruction("redirect", content, method)
    elif verb.tag in ("Dial", "Refer", "Enqueue", "Conference"):
        yield Instruction("transfer", content)
    elif verb.tag in ("Pause", "Wait"):
        yield Instruction("pause", seconds=max(0, int(verb.get("length", "1"))))
    elif verb.tag in ("Gather", "GetDigits", "GetInput"):  # without an answer, the call goes on after a menu
        yield Instruction("skipped", f"<{verb.tag}>")
        if agent.digits or verb.get("actionOnEmptyResult") == "true":
            yield Instruction("redirect", action or "", method, {"Digits": agent.digits})
    elif verb.tag == "Reject" and verb.get("reason") == "busy":
        raise RateLimited("The webhook rejected the call as busy. Run fewer at once, or try later.")
    elif verb.tag in ("Hangup", "Reject"):
        yield Instruction("hang_up")
    elif verb.tag in _PLAYED_BY_CARRIER:
        yield Instruction("skipped", f"<{verb.tag}>")
    elif verb.tag not in _BESIDE_THE_CALL and verb.get("recordSession") != "true":
        yield Instruction("unsupported", f"<{quote(verb.tag)}>")


def read_ncco(actions: list[dict[str, Any]]) -> tuple[list[Instruction], str]:
    instructions = []
    for action in actions:
        name, (endpoint, *_) = action["action"], action.get("endpoint") or [{}]
        if name == "connect" and endpoint["type"] == "websocket":
            audio = AudioFormat.named(endpoint.get("content-type", "audio/l16;rate=16000"))
            headers = dict(endpoint.get("headers") or {})
            instructions.append(Instruction("stream", endpoint["uri"], parameters=headers, audio=audio))
        elif name == "connect":
            target = endpoint.get("number") or endpoint.get("uri") or endpoint.get("user", "")
            instructions.append(Instruction("transfer", str(target)))
        elif name not in ("record", "notify"):  # these do not hold up the call
            target, is_played = f"the action '{quote(name)}'", name in ("talk", "stream")
            instructions.append(Instruction("skipped" if is_played else "unsupported", target))
    return instructions, _NO_STREAM
