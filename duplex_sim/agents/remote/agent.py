"""The options that every adapter over a network has, and how it reaches its server."""

import asyncio
import ssl
import urllib.parse
import urllib.request
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from http.client import HTTPException, HTTPResponse
from http.cookiejar import CookieJar
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote, urlencode, urlsplit

from pydantic import Field
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidMessage, InvalidStatus, WebSocketException

from duplex_sim.agents.interface import Agent
from duplex_sim.agents.remote.encoding import PHONE_RATE
from duplex_sim.agents.remote.failures import quote, refusal, untrusted
from duplex_sim.agents.remote.limits import MAX_MESSAGE
from duplex_sim.errors import AgentError, InputError, RateLimited, Unreachable, describe
from duplex_sim.proxies import proxy_for
from duplex_sim.spec import redact

Seconds = Annotated[float, Field(gt=0, le=3600)]
Milliseconds = Annotated[int, Field(ge=0, le=60_000)]
Count = Annotated[int, Field(ge=1)]

_FIRST_BACKOFF_S, _LONGEST_BACKOFF_S = 1.0, 60.0
_NOT_READY = "The server was not ready"
_LONGEST_ANSWER = 2**20  # bytes of an HTTP response


def check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("ws", "wss") and parts.hostname and parts.port != 0:
            return
    except ValueError:
        pass  # a port that is no number, or a broken IPv6 address
    raise InputError(f"'{redact(url)}' is not a server's address. Write it like ws://HOST:PORT/PATH.")


def with_query(url: str, fields: Mapping[str, str]) -> str:
    """Adds the fields to the address's own query."""
    parts, added = urlsplit(url), urlencode(fields, quote_via=urllib.parse.quote)
    return parts._replace(query="&".join(filter(None, [parts.query, added]))).geturl()


def over_http(url: str, path: str) -> str:
    """The HTTP address of that path on a WebSocket's server."""
    parts = urlsplit(url)
    return parts._replace(scheme=parts.scheme.replace("ws", "http"), path=path).geturl()


class Redirected(Unreachable):
    """We never follow a redirect unasked, since a key or a signature must not go with it."""

    def __init__(self, where: str, status: int, location: str) -> None:
        super().__init__(f"{where} redirects to '{quote(location)}'. Give that address instead.")
        self.location, self.keeps_method = location, status in (307, 308)


class _AnyStatus(urllib.request.HTTPErrorProcessor):
    """Returns every response as it is. The default would follow redirects, and raise on errors."""

    def http_response(self, request: object, response: HTTPResponse) -> HTTPResponse:
        return response

    https_response = http_response


@dataclass(kw_only=True)
class RemoteAgent(Agent):
    """
    url: the server's address.
    ca_file: a PEM file with the certificate that signed the server's.
    insecure: true to accept any certificate, such as a self-signed one.
    handshake_timeout_s: how long the server may take to be ready.
    silence_timeout_s: how long the server may owe us an answer.
    retries: how often to try again when the server is busy before a conversation starts.
    max_conversations: how many conversations the server takes at once.
    """

    url: str
    ca_file: Path | None = None
    insecure: bool = False
    handshake_timeout_s: Seconds = 10
    silence_timeout_s: Seconds = 10
    retries: Annotated[int, Field(ge=0, le=20)] = 4
    max_conversations: Count | None = None

    reports_transfer = False
    reports_tools = reports_hang_up = takes_keys = False  # until an adapter says that its protocol has them

    def __post_init__(self) -> None:
        self.check_address()
        # A TLS context takes tens of milliseconds to make, so it is made before any clock runs.
        self.tls = self.tls_context() if urlsplit(self.url).scheme in ("wss", "https") else None
        # Our own timeouts say more about the cause, so the engine's must never come first.
        tries = (self.retries + 1) * (self.handshake_timeout_s + _LONGEST_BACKOFF_S)
        self.timeout_s = tries + 60 * self.silence_timeout_s

    def check_address(self) -> None:
        check_url(self.url)

    def tls_context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise InputError(f"{self.ca_file}: not a readable PEM certificate ({describe(error)}).") from None
        if self.insecure:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context

    def address(self) -> str:
        return self.url

    def http_headers(self) -> dict[str, str]:
        return {}

    async def open_socket(self, url: str, headers: Mapping[str, str]) -> ClientConnection:
        """The caller sets the timeout."""
        parts = urlsplit(url)
        where = redact(parts._replace(query="").geturl())
        if proxy := proxy_for(url):
            where += f" through the proxy {redact(proxy)} (to go direct, add {parts.hostname} to NO_PROXY)"
        try:
            return await connect(
                url,
                additional_headers=headers,
                ssl=self.tls if parts.scheme == "wss" else None,
                proxy=proxy,
                compression=None,  # deflating audio costs the clock tens of milliseconds
                max_size=MAX_MESSAGE,
                ping_interval=None,  # a server that is busy with its model answers no pings
                open_timeout=None,
                close_timeout=1,
            )
        except InvalidStatus as error:
            response = error.response
            body = bytes(response.body).decode(errors="replace")
            raise refusal(where, response.status_code, body, response.headers.get("Retry-After")) from None
        except ssl.SSLCertVerificationError as error:
            raise untrusted(where, error) from None
        except ImportError:
            raise Unreachable(f"Could not connect to {where}. A SOCKS proxy needs python-socks.") from None
        except (OSError, WebSocketException, asyncio.IncompleteReadError) as error:
            cure = "Check that the server is running there, and whether it wants ws:// or wss://."
            if parts.scheme == "ws" and isinstance(error, InvalidMessage | ConnectionResetError):
                cure = (
                    "Something listens there, but not for a plain WebSocket. It may speak only TLS, as "
                    "Moshi's Rust server does: try wss://, with insecure=true for a self-signed certificate."
                )
            raise Unreachable(f"Could not connect to {where} ({quote(describe(error))}). {cure}") from None

    async def fetch(
        self, url: str, body: str | None, headers: Mapping[str, str], cookies: CookieJar | None = None
    ) -> str:
        """POSTs the body, or GETs without one. The caller sets the timeout; ours only ends the thread."""
        parts = urlsplit(url)
        where = redact(parts._replace(query="").geturl())
        request = urllib.request.Request(url, None if body is None else body.encode(), dict(headers))
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({parts.scheme: proxy} if (proxy := proxy_for(url)) else {}),
            urllib.request.HTTPSHandler(context=self.tls),
            urllib.request.HTTPCookieProcessor(cookies),
            _AnyStatus(),
        )

        def exchange() -> str:
            with opener.open(request, timeout=self.handshake_timeout_s + 1) as response:
                text: str = response.read(_LONGEST_ANSWER).decode(errors="replace")
            if 300 <= response.status < 400 and (location := response.getheader("Location")):
                raise Redirected(where, response.status, location)
            if response.status >= 300:
                raise refusal(where, response.status, text, response.getheader("Retry-After"))
            return text

        try:
            return await asyncio.to_thread(exchange)
        except (OSError, HTTPException) as error:
            if isinstance(cause := getattr(error, "reason", None), ssl.SSLCertVerificationError):
                raise untrusted(where, cause) from None
            raise Unreachable(
                f"Could not connect to {where} ({quote(describe(error))}). "
                "Check that the server is running there, and that it answers HTTP at this address."
            ) from None

    async def load(self) -> None:
        if proxy := proxy_for(self.url):
            self.note = f"{self.note or ''} Its times include the proxy {redact(proxy)}.".strip()

    def went_quiet(self, symptom: str) -> AgentError:
        return AgentError(
            f"The server went quiet: it {symptom} for {self.silence_timeout_s:g} s. "
            "Check its log or, if it is only slow, raise silence_timeout_s."
        )

    async def with_retries(self, begin: Callable[[], Awaitable[None]]) -> None:
        """Runs an opening under the handshake timeout, and backs off while the server is busy."""
        for attempt in range(self.retries + 1):
            try:
                async with asyncio.timeout(self.handshake_timeout_s):
                    return await begin()
            except TimeoutError:
                raise AgentError(
                    f"{_NOT_READY} within {self.handshake_timeout_s:g} s. It may be loading, "
                    "serving someone else, or speak another protocol. "
                    "To wait longer, raise handshake_timeout_s."
                ) from None
            except RateLimited as busy:
                if attempt == self.retries:
                    raise
                wait_s = _FIRST_BACKOFF_S * 2**attempt if busy.retry_after_s is None else busy.retry_after_s
                await asyncio.sleep(min(wait_s, _LONGEST_BACKOFF_S))


@dataclass(kw_only=True)
class PhoneAgent(RemoteAgent):
    """A telephone line carries audio, key presses and the hang-up, but no text and no tool calls.

    caller: the number that we call from.
    """

    caller: str = "+12025550100"  # a fictional number, so a bot that calls back reaches nobody

    input_rate = output_rate = PHONE_RATE
    continuous = reports_hang_up = takes_keys = True


def is_timeout(error: AgentError) -> bool:
    """Whether `with_retries` gave up waiting."""
    return str(error).startswith(_NOT_READY)


def read_pairs(option: str, text: str) -> dict[str, str]:
    """An option written NAME=VALUE&NAME=VALUE. Unlike in a query string, the + of a number stays."""
    pairs = [pair.partition("=") for pair in text.split("&") if pair.strip()]
    if not all(name.strip() and equals for name, equals, _ in pairs):
        raise InputError(f"Write {option} like {option}=NAME=VALUE&NAME=VALUE, in quotes for the shell.")
    return {unquote(name.strip()): unquote(value.strip()) for name, _, value in pairs}
