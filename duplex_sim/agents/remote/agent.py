"""The options that every adapter over a network has, and how it tries to open a conversation."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from http.cookiejar import CookieJar
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote, urlsplit
from urllib.request import Request

from pydantic import Field

from duplex_sim.agents.interface import Agent
from duplex_sim.agents.remote.connect import check_url, fetch
from duplex_sim.agents.remote.encoding import PHONE_RATE
from duplex_sim.errors import AgentError, InputError, RateLimited, describe
from duplex_sim.proxies import proxy_for
from duplex_sim.spec import redact

Seconds = Annotated[float, Field(gt=0, le=3600)]
Milliseconds = Annotated[int, Field(ge=0, le=60_000)]
Count = Annotated[int, Field(ge=1)]

_FIRST_BACKOFF_S, _LONGEST_BACKOFF_S = 1.0, 60.0
_NOT_READY = "The server was not ready"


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

    async def fetch(
        self, url: str, body: str | None, headers: Mapping[str, str], cookies: CookieJar | None = None
    ) -> str:
        """POSTs the body, or GETs without one. The caller sets the timeout; ours only ends the thread."""
        request = Request(url, None if body is None else body.encode(), dict(headers))
        return await asyncio.to_thread(fetch, request, self.tls, self.handshake_timeout_s + 1, cookies)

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
