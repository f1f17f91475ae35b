"""Opens WebSockets and makes HTTP requests, and turns each failure into a cause and a cure."""

import asyncio
import contextlib
import re
import ssl
import urllib.request
from collections.abc import Iterator, Mapping
from http.client import HTTPException
from http.cookiejar import CookieJar
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.error import HTTPError
from urllib.parse import urlsplit

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidMessage, InvalidStatus, WebSocketException
from websockets.frames import CloseCode

from duplex_sim.agents.remote.limits import MAX_MESSAGE, TOO_BIG
from duplex_sim.credentials import WHERE_KEYS_GO, key_for
from duplex_sim.errors import AgentError, InputError, RateLimited, Unreachable, describe
from duplex_sim.proxies import proxy_for
from duplex_sim.spec import redact

if TYPE_CHECKING:
    from duplex_sim.agents.remote.agent import RemoteAgent

_BUSY_STATUSES = (429, 503)
_QUOTED = 300  # characters of a server's own words, in an error


def check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("ws", "wss") and parts.hostname and parts.port != 0:
            return
    except ValueError:
        pass  # a port that is no number, or a broken IPv6 address
    raise InputError(f"'{redact(url)}' is not a server's address. Write it like ws://HOST:PORT/PATH.")


def vendor_key(url: str, host: str, *variables: str) -> str | None:
    """The API key for this address. It is required only at the vendor's own host."""
    key = key_for(url, *variables, vendor_host=host)
    if key is None and urlsplit(url).hostname == host:
        raise Unreachable(f"{host} needs a key, over wss. Set {variables[0]}, or give another server's url.")
    return key


def tls_context(ca_file: Path | None, insecure: bool) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InputError(f"{ca_file}: not a PEM certificate that can be read ({describe(error)}).") from None
    if insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def quote(words: object) -> str:
    """A server's own words, on one line. Keys are redacted before the text is shortened."""
    return " ".join(redact(str(words)).split())[:_QUOTED]


def refusal(where: str, status: int, body: str, retry_after: str | None) -> AgentError:
    said = f"{where} answered HTTP {status}" + (f" ({quote(body)})" if body.strip() else "")
    if status in _BUSY_STATUSES:
        wait_s = float(retry_after) if retry_after and retry_after.isdecimal() else None
        return RateLimited(f"{said}. It is busy or over its quota: run fewer at once, or try later.", wait_s)
    if status in (401, 403):
        # FastAPI, which many agents are served by, answers 403 for a WebSocket path that it lacks.
        path = " Or it has no WebSocket at this path." if status == 403 and not body.strip() else ""
        return Unreachable(
            f"{said}. It refused our key or token, or got none: check the environment. {WHERE_KEYS_GO}{path}"
        )
    return Unreachable(f"{said}. Check the url's path, the model's name, and that the server has started.")


def check_size(closed: ConnectionClosed) -> None:
    """Raises if it was we who hung up, on a message that was too big."""
    if closed.sent and closed.sent.code == CloseCode.MESSAGE_TOO_BIG and not closed.rcvd_then_sent:
        raise AgentError(TOO_BIG) from None


def untrusted(where: str, error: ssl.SSLCertVerificationError) -> AgentError:
    return Unreachable(
        f"{where} has a certificate that we cannot trust ({error.verify_message}). "
        "Give ca_file=FILE or, to accept a self-signed one, insecure=true."
    )


async def open_socket(url: str, headers: Mapping[str, str], tls: ssl.SSLContext | None) -> ClientConnection:
    """The caller sets the timeout."""
    parts = urlsplit(url)
    where = redact(parts._replace(query="").geturl())
    if proxy := proxy_for(url):
        where += f" through the proxy {redact(proxy)} (to go direct, add {parts.hostname} to NO_PROXY)"
    try:
        return await connect(
            url,
            additional_headers=headers,
            ssl=tls,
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
        raise Unreachable(
            f"Could not connect to {where}. A SOCKS proxy needs python-socks installed."
        ) from None
    except (OSError, WebSocketException, asyncio.IncompleteReadError) as error:
        cure = "Check that the server is running there, and whether it wants ws:// or wss://."
        if parts.scheme == "ws" and isinstance(error, InvalidMessage | ConnectionResetError):
            cure = (
                "Something listens there, but not for a plain WebSocket. It may speak only TLS, as Moshi's "
                "Rust server does: try wss://, with insecure=true if its certificate is self-signed."
            )
        raise Unreachable(f"Could not connect to {where} ({quote(describe(error))}). {cure}") from None


_LONGEST_ANSWER = 2**20  # bytes


class Redirected(Unreachable):
    """We never follow a redirect unasked, since a key or a signature must not go with it."""

    def __init__(self, where: str, status: int, location: str) -> None:
        super().__init__(f"{where} redirects to '{quote(location)}'. Give that address instead.")
        self.location, self.keeps_method = location, status in (307, 308)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        return None


async def fetch(
    url: str,
    body: str | None,
    headers: Mapping[str, str],
    agent: "RemoteAgent",
    offers: str,
    cookies: CookieJar | None = None,
) -> str:
    """POSTs the body, or GETs without one. `offers` ends the advice "check that it offers ..."."""
    parts = urlsplit(url)
    where = redact(parts._replace(query="").geturl())
    request = urllib.request.Request(url, None if body is None else body.encode(), dict(headers))
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({parts.scheme: proxy} if (proxy := proxy_for(url)) else {}),
        urllib.request.HTTPSHandler(context=agent.tls),
        urllib.request.HTTPCookieProcessor(cookies),
        _NoRedirects(),
    )

    def exchange() -> str:
        try:
            # The caller's timeout comes first. This one only ends the thread.
            with opener.open(request, timeout=agent.handshake_timeout_s + 1) as response:
                return str(response.read(_LONGEST_ANSWER).decode(errors="replace"))
        except HTTPError as error:
            if 300 <= error.code < 400 and (location := error.headers.get("Location")):
                raise Redirected(where, error.code, location) from None
            said = error.read(_LONGEST_ANSWER).decode(errors="replace")
            raise refusal(where, error.code, said, error.headers.get("Retry-After")) from None

    try:
        return await asyncio.to_thread(exchange)
    except (OSError, HTTPException) as error:
        if isinstance(cause := getattr(error, "reason", None), ssl.SSLCertVerificationError):
            raise untrusted(where, cause) from None
        raise Unreachable(
            f"Could not connect to {where} ({quote(describe(error))}). "
            f"Check that the server is running there, and that it offers {offers}."
        ) from None


_LOOKED_AT = 4096  # bytes
_FIRST_MESSAGES = {
    "pcm": rb'"type":\s*"hello"',
    "openai-realtime": rb'"type":\s*"session\.created"',
    "twilio": rb'"streamSid":',
    "exotel": rb'"(stream_sid|streamSid)":',  # older bots for it use Twilio's spelling
    "plivo": rb'"event":\s*"(playAudio|clearAudio)"',
    "deepgram": rb'"type":\s*"Welcome"',
    "elevenlabs": rb'"conversation_initiation_metadata_event":',
    "pipecat": rb'"label":\s*"rtvi-ai"',
    "moshi": rb"\A\x00\Z",
}


def refuse_other_protocol(first_message: str | bytes, own: str) -> None:
    start = first_message[:_LOOKED_AT]
    data = start.encode() if isinstance(start, str) else start
    fitting = [adapter for adapter, pattern in _FIRST_MESSAGES.items() if re.search(pattern, data)]
    if fitting and own not in fitting:
        raise Unreachable(
            f"The server does not speak the {own} adapter's protocol. "
            f"It looks like a server for the {fitting[0]} adapter."
        )


def malformed(error: Exception) -> AgentError:
    return AgentError(
        f"The server sent a malformed message ({quote(describe(error))}). "
        "Check that it speaks this adapter's protocol, in the version that docs/adapters.md names."
    )


@contextlib.contextmanager
def as_malformed() -> Iterator[None]:
    """Reports any exception that is not an AgentError as a malformed message from the server."""
    try:
        yield
    except AgentError:
        raise
    except Exception as error:
        raise malformed(error) from error


@contextlib.contextmanager
def with_advice(advice: str) -> Iterator[None]:
    """Adds advice to a failure to connect, unless the server was only busy."""
    try:
        yield
    except RateLimited:
        raise
    except Unreachable as error:
        raise Unreachable(f"{error} {advice}".strip()) from None
