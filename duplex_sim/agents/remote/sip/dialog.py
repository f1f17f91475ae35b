"""The caller's side of one SIP dialog (RFC 3261), on aiosipua's messages, dialog state and digests.

aiosipua's own client is not used. It sends nothing twice over UDP, acknowledges no refusal, and ignores the
route that a proxy asks for.
"""

import asyncio
import contextlib
import re
import socket
import sys
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from aiosipua import Dialog, DialogState, SipDigestAuth, SipMessage, SipRequest, SipResponse
from aiosipua.auth import answer_challenge
from aiosipua.utils import format_addr

from duplex_sim.agents.remote.failures import LOST, quote
from duplex_sim.errors import AgentError, Unreachable

_LONGEST_MESSAGE = 2**16
_RECEIVE_ERRORS = {socket.AF_INET: (socket.IPPROTO_IP, 11), socket.AF_INET6: (41, 25)}  # IP_RECVERR on Linux
_FIRST_LINE = re.compile(rb"SIP/2\.0 \d{3}|[A-Z]+ \S+ SIP/2\.0")
_CONTENT_LENGTH = re.compile(rb"^(?:content-length|l)[ \t]*:[ \t]*(\d{1,9})", re.IGNORECASE | re.MULTILINE)


class SipLink(asyncio.Protocol, asyncio.DatagramProtocol):
    """Over UDP, a request within the call may come from another port or host, and is answered there."""

    def __init__(
        self,
        call_id: str,
        on_message: Callable[[SipRequest | SipResponse, Any], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        self._call_id, self._on_message, self._on_error = call_id.encode(), on_message, on_error
        self._transport: Any = None
        self._server: Any = None  # its UDP address
        self._unread = b""
        self.host, self.port = "", 0  # our own
        self.over_tcp = self._reports_closed_ports = False

    async def open(self, host: str, port: int, over_tcp: bool) -> None:
        """Our own address is the one on the route to the server, so loopback for loopback."""
        loop, self.over_tcp = asyncio.get_running_loop(), over_tcp
        if over_tcp:
            self._transport, _ = await loop.create_connection(lambda: self, host, port)
        else:
            # UDP cannot try each address in turn, and most SIP servers listen on IPv4 only.
            family, *_, self._server = min(await loop.getaddrinfo(host, port), key=lambda each: each[0])
            with socket.socket(family, socket.SOCK_DGRAM) as route:
                route.connect(self._server)  # this sends nothing, and only picks our address
                own = (route.getsockname()[0], 0)
            self._transport, _ = await loop.create_datagram_endpoint(lambda: self, own)
            self.report_closed_ports(True)
        self.host, self.port, *_ = self._transport.get_extra_info("sockname")

    def report_closed_ports(self, wanted: bool) -> None:
        """While we dial, a closed port should be reported at once. Linux does that only when asked."""
        self._reports_closed_ports = wanted
        if sys.platform == "linux" and self._transport and not self.over_tcp:
            own = self._transport.get_extra_info("socket")
            own.setsockopt(*_RECEIVE_ERRORS[own.family], wanted)

    def send(self, message: SipMessage, address: Any = None) -> None:
        if self._transport and self.over_tcp:
            self._transport.write(bytes(message))
        elif self._transport:
            self._transport.sendto(bytes(message), address or self._server)

    def close(self) -> None:
        transport, self._transport = self._transport, None
        if transport:
            transport.close()

    def datagram_received(self, data: bytes, address: Any) -> None:
        if address[:2] == self._server[:2]:
            if data.strip(b"\0\r\n "):  # else it only keeps a NAT's port open
                self._take(data, address)
        elif self._call_id in data:  # anyone can send to this port, but only the far end knows the call's id
            self._take(data, address)

    def data_received(self, data: bytes) -> None:
        self._unread += data
        while self._transport:
            self._unread = self._unread.lstrip(b"\r\n")
            head, blank, _ = self._unread.partition(b"\r\n\r\n")
            body = _CONTENT_LENGTH.search(head)
            length = len(head) + len(blank) + (int(body[1]) if body else 0)
            if length > _LONGEST_MESSAGE or (b"\n" in head and not _FIRST_LINE.match(head)):
                return self._on_error(_not_sip(head))
            if not blank or len(self._unread) < length:
                return
            message, self._unread = self._unread[:length], self._unread[length:]
            self._take(message)

    def error_received(self, error: Exception) -> None:
        if self._reports_closed_ports:
            self._on_error(error)

    def connection_lost(self, error: Exception | None) -> None:
        if self._transport:
            self._on_error(error or ConnectionResetError("the server closed the connection"))

    def _take(self, data: bytes, address: Any = None) -> None:
        try:
            if not _FIRST_LINE.match(data):
                raise _not_sip(data)
            self._on_message(SipMessage.parse(data), address)
        except Exception as error:
            self._on_error(error)


def _not_sip(data: bytes) -> AgentError:
    cure = "It speaks HTTP: try the twilio adapter." if data.startswith(b"HTTP/") else "Check the port."
    first_line = quote(repr(data.splitlines()[0][:80])[1:])
    return AgentError(f"The server sent a malformed message, which is not SIP ({first_line}). {cure}")


_FIRST_RESEND_S, _LONGEST_RESEND_S = 0.5, 4  # RFC 3261's T1 and T2
_GOODBYE_S = 1.2  # time to send a BYE or a CANCEL twice
_MOST_CHALLENGES = 2  # a proxy's, and then the server's
_ALLOWED = ("INVITE", "ACK", "BYE", "CANCEL", "OPTIONS", "UPDATE", "INFO", "NOTIFY", "REFER")
_TRANSFER_DONE = {"Event": "refer", "Subscription-State": "terminated;reason=noresource"}  # RFC 3515
_FAILURE_CAUSE = re.compile(r"Q\.850\s*;\s*cause\s*=\s*(?!(16|31)\b)\d+", re.IGNORECASE)  # 16, 31: normal


class CallerDialog:
    """`on_offer` takes the far end's new SDP, if any, and returns ours. It raises if it is unusable."""

    def __init__(
        self,
        on_offer: Callable[[str], str],
        on_bye: Callable[[], None],
        on_refer: Callable[[str], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        self.rang = False
        self._was_referred = False
        self._on_offer, self._on_bye, self._on_refer = on_offer, on_bye, on_refer
        self._state = Dialog(call_id=uuid.uuid4().hex, local_tag=uuid.uuid4().hex[:12])
        self.link = SipLink(self._state.call_id, self._take, on_error)
        self._login: SipDigestAuth | None = None
        self._invite: SipRequest | None = None  # the latest, until it has its final response
        self._pending: dict[tuple[int, str], asyncio.Future[SipResponse]] = {}  # by CSeq
        self._proceeding: set[tuple[int, str]] = set()  # these have a provisional response
        self._acks: dict[int, SipRequest] = {}  # by CSeq number, for a response that comes again

    async def invite(
        self, uri: str, caller: str, offer: str, headers: Mapping[str, str], login: SipDigestAuth | None
    ) -> SipResponse:
        """The final response, after answering any challenge that the login can."""
        self._state.local_uri, self._state.remote_uri, self._login = caller, uri, login
        response = await self.request("INVITE", {**headers, "Allow": ", ".join(_ALLOWED)}, offer)
        self.link.report_closed_ports(False)
        return response

    async def close(self) -> None:
        """Ends the call, or stops it ringing."""
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_GOODBYE_S):
                    if (invite := self._invite) and _key(invite) in self._proceeding:
                        await self._transact(_in_transaction_of(invite, "CANCEL", invite))
                        await self._pending[_key(invite)]
                    if self._was_referred and self._state.state == DialogState.CONFIRMED:
                        await self.request("NOTIFY", _TRANSFER_DONE, "SIP/2.0 200 OK\r\n")
                    if self._state.state == DialogState.CONFIRMED:  # it may have picked up just then
                        await self.request("BYE", {})
        finally:
            self._state.terminate()
            self.link.close()

    async def request(self, method: str, headers: dict[str, str], body: str = "") -> SipResponse:
        for _ in range(_MOST_CHALLENGES + 1):
            request = self._new_request(method)
            for name, value in headers.items():
                request.set_header(name, value)
            if body:
                request.content_type = "application/sdp" if method == "INVITE" else "message/sipfrag"
                request.text = body
            if method == "INVITE":
                self._invite = request
            response = await self._transact(request)
            if not (self._login and response.status_code in (401, 407)):
                break
            answer = answer_challenge(self._login, response, response.status_code, method, request.uri)
            if not answer or answer[0] in headers:  # trying a wrong password again could lock the account
                break
            headers = headers | {answer[0]: answer[1]}
        return response

    def _new_request(self, method: str) -> SipRequest:
        link, transport = self.link, "TCP" if self.link.over_tcp else "UDP"
        request = self._state.create_request(
            method, via_host=link.host, via_port=link.port, via_transport=transport
        )
        request.set_header("User-Agent", "duplex-sim")
        if method in ("INVITE", "NOTIFY"):
            request.set_header("Contact", self._contact())
        return request

    def _contact(self) -> str:
        address = format_addr(self.link.host, self.link.port)
        return f"<sip:duplex-sim@{address}{';transport=tcp' * self.link.over_tcp}>"

    async def _transact(self, request: SipRequest) -> SipResponse:
        """The caller sets the timeout."""
        final = self._pending[_key(request)] = asyncio.Future[SipResponse]()
        self.link.send(request)
        wait_s = _FIRST_RESEND_S
        while not (await asyncio.wait([final], timeout=wait_s))[0]:
            if not (self.link.over_tcp or _key(request) in self._proceeding):
                self.link.send(request)
            wait_s = min(2 * wait_s, _LONGEST_RESEND_S)
        return final.result()

    def _take(self, message: SipRequest | SipResponse, address: Any) -> None:
        if isinstance(message, SipRequest):
            self._serve(message, address)
        elif message.call_id == self._state.call_id and (final := self._pending.get(key := _key(message))):
            if message.status_code < 200:
                self._proceeding.add(key)
                self.rang |= message.status_code > 100
                return
            if key[1] == "INVITE":
                self._acknowledge(message, key[0])
            if not final.done():
                final.set_result(message)

    def _acknowledge(self, response: SipResponse, number: int) -> None:
        if number not in self._acks and self._invite:
            invite, self._invite = self._invite, None
            if response.status_code >= 300:
                self._acks[number] = _in_transaction_of(invite, "ACK", response)
            else:
                state, to = self._state, response.to_addr
                state.remote_tag = (to and to.tag) or ""
                state.remote_target = _target(response) or state.remote_uri
                state.route_set = response.get_header_values("Record-Route")[::-1]
                state.confirm()
                state.local_cseq = number - 1  # an ACK has its INVITE's number
                self._acks[number] = self._new_request("ACK")
        self.link.send(self._acks[number])

    def _serve(self, request: SipRequest, address: Any) -> None:
        ours = request.call_id == self._state.call_id
        status = 481 if not ours else 200 if request.method in _ALLOWED else 405
        refer_to = _address_in(request.get_header("Refer-To") or request.get_header("r"))
        sdp = None
        if ours and request.method == "REFER":
            status = 202 if refer_to else 400
        elif ours and request.method in ("INVITE", "UPDATE", "ACK"):
            self._state.remote_target = _target(request) or self._state.remote_target
            if (has_sdp := "sdp" in (request.content_type or "")) or request.method == "INVITE":
                try:
                    sdp = self._on_offer(request.text if has_sdp else "")
                except Unreachable:
                    status = 488  # after a refused offer, the session goes on as it was (RFC 3261, 14.1)
        response = self._state.create_response(request, status)
        response.set_header("Contact", self._contact())
        if status == 405:
            response.set_header("Allow", ", ".join(_ALLOWED))
        if sdp:
            response.content_type, response.text = "application/sdp", sdp
        if request.method != "ACK":
            self.link.send(response, address)
        if status == 202 and refer_to:
            self._was_referred = True
            self._on_refer(refer_to)
        if ours and request.method == "BYE":
            self._state.terminate()
            if _FAILURE_CAUSE.search(reason := request.get_header("Reason") or ""):
                raise AgentError(f"{LOST} ({quote(reason)}).")
            self._on_bye()


def _key(message: SipRequest | SipResponse) -> tuple[int, str]:
    if not message.cseq:
        raise ValueError("it has no CSeq")
    return message.cseq.seq, message.cseq.method.upper()


def _target(message: SipRequest | SipResponse) -> str | None:
    """The Contact's address just as it was written, since a server may keep its state in it."""
    return _address_in(message.get_header("Contact"))


def _address_in(header: str | None) -> str | None:
    match = re.search(r"<(.*?)>|^((?:sips?|tel):[^;\s]+)", header or "")
    return match[1] or match[2] if match else None


def _in_transaction_of(invite: SipRequest, method: str, to: SipRequest | SipResponse) -> SipRequest:
    """A CANCEL, or the ACK of a refusal, which belong to the INVITE's own transaction."""
    request = SipRequest(method=method, uri=invite.uri)
    for name in ("Via", "From", "To", "Call-ID", "Max-Forwards"):
        request.set_header(name, (to if name == "To" else invite).get_header(name) or "")
    request.set_header("CSeq", f"{_key(invite)[0]} {method}")
    return request
