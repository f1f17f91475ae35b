"""Turns what went wrong with a server into a message with the cause and the cure."""

import contextlib
import re
import ssl
from collections.abc import Iterator

from duplex_sim.credentials import WHERE_KEYS_GO
from duplex_sim.errors import AgentError, InputError, RateLimited, Unreachable, describe
from duplex_sim.spec import redact

LOST = "The connection was lost in mid-conversation"
NETWORK_LOST = f"{LOST}. Check the network, and the server's log."

_QUOTED = 300  # characters of a server's own words, in an error


def quote(words: object) -> str:
    """A server's own words, on one line. Keys are redacted before the text is shortened."""
    return " ".join(redact(str(words)).split())[:_QUOTED]


def busy(said: str, retry_after: str | None = None) -> RateLimited:
    """`retry_after` is the header of that name, in HTTP or SIP."""
    seconds = (retry_after or "").partition(";")[0].strip()
    advice = "It is busy or over its quota: run fewer at once, or try later."
    return RateLimited(f"{said}. {advice}", float(seconds) if seconds.isdecimal() else None)


def refusal(where: str, status: int, body: str, retry_after: str | None) -> AgentError:
    said = f"{where} answered HTTP {status}" + (f" ({quote(body)})" if body.strip() else "")
    if status in (429, 503):
        return busy(said, retry_after)
    if status in (401, 403):
        # FastAPI, which many agents are served by, answers 403 for a WebSocket path that it lacks.
        path = " Or it has no WebSocket at this path." if status == 403 and not body.strip() else ""
        return Unreachable(
            f"{said}. It refused our key or token, or got none: check the environment. {WHERE_KEYS_GO}{path}"
        )
    return Unreachable(f"{said}. Check the url's path, the model's name, and that the server has started.")


def untrusted(where: str, error: ssl.SSLCertVerificationError) -> AgentError:
    return Unreachable(
        f"{where} has a certificate that we cannot trust ({error.verify_message}). "
        "Give ca_file=FILE or, to accept a self-signed one, insecure=true."
    )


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
        "Check that it speaks this adapter's protocol, in the version that docs/validation.md names."
    )


@contextlib.contextmanager
def as_malformed() -> Iterator[None]:
    """Reports any exception that is not one of our own as a malformed message from the server."""
    try:
        yield
    except (AgentError, InputError):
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
