"""One call to a SIP address."""

import asyncio
from typing import Any
from urllib.parse import quote as percent_encode

from aiosipua import SipDigestAuth, SipResponse

from duplex_sim.agents.interface import Line, Transfer
from duplex_sim.agents.remote.agent import is_timeout
from duplex_sim.agents.remote.failures import NETWORK_LOST, busy, quote
from duplex_sim.agents.remote.rtp import PacedConversation, RtpPacket
from duplex_sim.agents.remote.sip import Sip, media
from duplex_sim.agents.remote.sip.dialog import CallerDialog
from duplex_sim.audio.samples import Samples
from duplex_sim.credentials import WHERE_KEYS_GO, key_for
from duplex_sim.errors import AgentError, Unreachable, describe

_PASSWORD = "SIP_PASSWORD"
_BUSY = (486, 503, 600)
_GONE = (408, 481)  # in answer to a request within a call, these mean that the far end has lost it
_COMFORT_NOISE = 13  # the payload type with which a sender begins to suppress silence
_BYE_WAITS_S = 0.005  # for the last audio, which comes on another socket
_LOG_IN = f"Give user=NAME, and check {_PASSWORD}. {WHERE_KEYS_GO}"
_CURES = {
    **dict.fromkeys((401, 407), _LOG_IN),
    403: f"It may not take calls from this machine or this caller. {_LOG_IN}",
    **dict.fromkeys((404, 484, 604), "Check the name or number before the @."),
    **dict.fromkeys((408, 480), "Check that the agent is running, and registered there."),
    **dict.fromkeys((415, 488, 606), "Let it accept PCMU or PCMA, without SRTP."),
}


class SipCall(PacedConversation):
    agent: Sip

    def __init__(self, line: Line, agent: Sip) -> None:
        super().__init__(line, agent)
        self._where = agent.url.removeprefix("sip://")
        self._media = media.RtpSocket(self._on_packet)
        self._dialog: CallerDialog | None = None
        self._early_error: asyncio.Future[Exception] | None = None  # only until the call is answered
        self._probe: asyncio.Task[None] | None = None
        self._server: str | None = None
        self._said_bye = False

    def explain_start(self, error: AgentError) -> AgentError:
        if not (is_timeout(error) and self._dialog):
            return error
        waited = f"within {self.agent.handshake_timeout_s:g} s"
        cure = "To wait longer, raise handshake_timeout_s."
        if self._dialog.rang:
            return AgentError(f"The call rang, but nobody picked up {waited}. {cure}")
        return Unreachable(
            f"{self._where} did not put the call through {waited}. Check that it is a SIP server, "
            f"that no firewall is in the way, and whether it wants ;transport=tcp. {cure}"
        )

    async def connect(self) -> None:
        self._early_error = failed = asyncio.get_running_loop().create_future()
        dialling = asyncio.create_task(self._dial())
        try:
            await asyncio.wait([dialling, failed], return_when=asyncio.FIRST_COMPLETED)
            if not dialling.done():
                raise failed.result()
            dialling.result()
        except OSError as error:
            raise Unreachable(
                f"Could not reach {self._where} ({quote(describe(error))}). Check that the server is running "
                "there, and whether it wants UDP or ;transport=tcp. If it speaks HTTP, try twilio."
            ) from None
        finally:
            dialling.cancel()

    async def _dial(self) -> None:
        options = self.agent
        self._media = media.RtpSocket(self._on_packet)
        self._dialog = dialog = CallerDialog(self._on_offer, self._on_bye, self._on_refer, self._on_error)
        await dialog.link.open(options.host, options.port, options.over_tcp)
        await self._media.open(dialog.link.host)
        headers = dict(options.extra_headers)
        if options.prompt_header:
            headers[options.prompt_header] = percent_encode(self.line.prompt)
        password = key_for(options.url, _PASSWORD)  # a digest lets its reader guess at the password
        login = SipDigestAuth(options.user or options.caller, password) if password else None
        caller = f"sip:{options.caller}@{self._where.rpartition(':')[0]}"
        response = await dialog.invite(options.uri, caller, self._media.describe(), headers, login)
        if response.status_code >= 300:
            raise self._refusal(response)
        self._server = response.get_header("Server") or response.get_header("User-Agent")
        self._media.follow(response.text)
        self._early_error, self.reached = None, True

    def _refusal(self, response: SipResponse) -> Unreachable:
        status = response.status_code
        said = f"{self._where} answered SIP {status} ({quote(response.reason_phrase)})"
        if status in _BUSY:
            return busy(said, response.get_header("Retry-After"))
        if status < 400:
            return Unreachable(f"{said}. Dial {quote(response.get_header('Contact'))} instead.")
        return Unreachable(f"{said}. {_CURES.get(status, 'Check its log.')}")

    async def disconnect(self) -> None:
        if self._probe:
            self._probe.cancel()
        self._media.close()
        if self._dialog:
            await self._dialog.close()

    def send_packet(self, samples: Samples) -> None:
        self._media.send(samples)

    def decode(self, packet: RtpPacket) -> Samples | None:
        if packet.payload_type == _COMFORT_NOISE:
            self.receiver.end_utterance()
        return media.decode(packet)

    async def pressed(self, key: str) -> None:
        if self._media.key_type is None:
            raise Unreachable(
                "The server does not accept key presses. Let it accept telephone-event (RFC 4733)."
            )
        self._media.keys.append(key)

    async def probe(self) -> None:
        async def ask(dialog: CallerDialog) -> None:
            if (await dialog.request("OPTIONS", {})).status_code in _GONE:
                self.fail(AgentError(NETWORK_LOST))
            self.answered()

        if self._dialog:
            self._probe = asyncio.create_task(ask(self._dialog))

    def owes_packets(self) -> bool:
        return super().owes_packets() and not self._media.on_hold

    async def finish(self) -> None:
        await super().finish()
        if not self.receiver.packets:
            raise Unreachable(
                "The call was answered, but no audio came, not even silence. Check that a firewall or NAT "
                f"lets RTP through, that {self._media.described[0]} in the server's SDP can be reached from "
                "here, and the agent's log."
            )

    def details(self) -> dict[str, Any]:
        notes = []
        if self._media.source not in (None, self._media.described):
            notes.append(
                "The server's audio came from another address than its SDP names, so we sent ours to both. "
                "If the agent heard nothing, set the address that the server announces."
            )
        return super().details() | {
            "server": self._server,
            "codec": media.NAMES[self._media.payload_type] if self.reached else None,
            "notes": notes,
        }

    def _on_packet(self, packet: RtpPacket) -> None:
        if self.reached and not self.ended:  # what comes before the answer is a ringing tone
            self.receiver.take(packet)

    def _on_offer(self, sdp: str) -> str:
        if sdp:
            self._media.follow(sdp)
        return self._media.describe()

    def _on_bye(self) -> None:
        self._said_bye = True
        asyncio.get_running_loop().call_later(_BYE_WAITS_S, self.hang_up)

    def _on_refer(self, target: str) -> None:
        asyncio.get_running_loop().call_later(_BYE_WAITS_S, self.hang_up, Transfer(target))

    def _on_error(self, error: Exception) -> None:
        if self._said_bye:
            return  # the server may close its socket at once
        if not self._early_error:
            self.fail(AgentError(NETWORK_LOST) if isinstance(error, OSError) else error)
        elif not self._early_error.done():
            self._early_error.set_result(error)
