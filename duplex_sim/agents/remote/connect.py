"""Opens WebSockets and makes HTTP requests."""

import asyncio
import ssl
import urllib.parse
import urllib.request
from collections.abc import Mapping
from http.client import HTTPException
from http.cookiejar import CookieJar
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidMessage, InvalidStatus, WebSocketException

from duplex_sim.agents.remote.failures import quote, refusal, untrusted
from duplex_sim.agents.remote.limits import MAX_MESSAGE
from duplex_sim.errors import InputError, Unreachable, describe
from duplex_sim.proxies import proxy_for
from duplex_sim.spec import redact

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
            ssl=tls if parts.scheme == "wss" else None,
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


class Redirected(Unreachable):
    """We never follow a redirect unasked, since a key or a signature must not go with it."""

    def __init__(self, where: str, status: int, location: str) -> None:
        super().__init__(f"{where} redirects to '{quote(location)}'. Give that address instead.")
        self.location, self.keeps_method = location, status in (307, 308)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def fetch(
    request: urllib.request.Request, tls: ssl.SSLContext | None, timeout_s: float, cookies: CookieJar | None
) -> str:
    """Returns the response's text. This blocks, so run it on a thread."""
    parts = urlsplit(request.full_url)
    where = redact(parts._replace(query="").geturl())
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({parts.scheme: proxy} if (proxy := proxy_for(request.full_url)) else {}),
        urllib.request.HTTPSHandler(context=tls),
        urllib.request.HTTPCookieProcessor(cookies),
        _NoRedirects(),
    )
    try:
        try:
            with opener.open(request, timeout=timeout_s) as response:
                return str(response.read(_LONGEST_ANSWER).decode(errors="replace"))
        except HTTPError as error:
            if 300 <= error.code < 400 and (location := error.headers.get("Location")):
                raise Redirected(where, error.code, location) from None
            said = error.read(_LONGEST_ANSWER).decode(errors="replace")
            raise refusal(where, error.code, said, error.headers.get("Retry-After")) from None
    except (OSError, HTTPException) as error:
        if isinstance(cause := getattr(error, "reason", None), ssl.SSLCertVerificationError):
            raise untrusted(where, cause) from None
        raise Unreachable(
            f"Could not connect to {where} ({quote(describe(error))}). "
            "Check that the server is running there, and that it answers HTTP at this address."
        ) from None
