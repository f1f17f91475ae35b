"""An agent behind a SIP address. Only this module can be imported without the [sip] extra."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from duplex_sim.agents.interface import Conversation, Line
from duplex_sim.agents.remote.agent import PhoneAgent, Seconds, read_pairs
from duplex_sim.errors import InputError, require

# These go into headers, so each pattern admits nothing that could end one.
_USER = r"[\w.!~*'()&=+$%#-]+"
_URI = re.compile(
    rf"sip:(?:{_USER}(?:;{_USER})*@)?(?P<host>[\w.-]+|\[[\da-f:.]+\])(?::(?P<port>\d{{1,5}}))?(?:;{_USER})*",
    re.ASCII | re.IGNORECASE,
)
_HEADER_NAME = re.compile(r"(X|P)-[\w.-]+|User-to-User|Diversion|Subject", re.ASCII | re.IGNORECASE)
_DEFAULT_PORT = 5060


@dataclass(kw_only=True)
class Sip(PhoneAgent):
    """An agent that answers a SIP call, with G.711 audio.

    uri: the address to dial, like sip:bot@HOST:5060. Add ;transport=tcp for TCP.
    user: the name to log in with, when the server asks. By default it is the caller's number.
    headers: more headers for the INVITE, as X-NAME=VALUE&X-NAME=VALUE.
    prompt_header: the name of a header that is to hold the case's prompt, percent-encoded.
    handshake_timeout_s: how long the call may ring.
    Needs: the [sip] extra, and SIP_PASSWORD if the server asks for one.
    """

    uri: str
    user: str | None = None
    headers: str = ""
    prompt_header: str | None = None
    handshake_timeout_s: Seconds = 30
    url: str = field(default="", init=False)  # the server alone, as `key_for` takes it
    ca_file: Path | None = field(default=None, init=False)
    insecure: bool = field(default=False, init=False)

    reports_transfer = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for module in ("aiosipua", "aiortp"):
            require(module, "sip", "The sip adapter")
        self.extra_headers = read_pairs("headers", self.headers)
        for name in filter(None, [*self.extra_headers, self.prompt_header]):
            if not (_HEADER_NAME.fullmatch(name) and self.extra_headers.get(name, "").isprintable()):
                raise InputError(
                    f"sip: cannot send the header {name!r}. Name it X-..., with one line of text."
                )
        for option, value in (("caller", self.caller), ("user", self.user or self.caller)):
            if not re.fullmatch(rf"{_USER}(@[\w.-]+)?" if option == "user" else _USER, value, re.ASCII):
                raise InputError(f"sip: write {option} with no spaces or quotes, like +12025550100 or alice.")
        self.takes_prompt = bool(self.prompt_header)
        self.note = None if self.takes_prompt else "The prompt does not reach the agent."

    def check_address(self) -> None:
        """Never quotes the address, which may hold a password."""
        if re.match(r"sips?:[^@]*:[^@]*@", self.uri):
            raise InputError("sip: take the password out of the uri. Give user=NAME, and set SIP_PASSWORD.")
        transport = next(iter(re.findall(r";transport=(\w+)", self.uri.lower())), "udp")
        if self.uri.lower().startswith("sips:") or transport not in ("udp", "tcp"):
            raise InputError("sip: only UDP and TCP are supported. Give a sip: address that takes either.")
        if not (match := _URI.fullmatch(self.uri)) or not 0 < int(match["port"] or _DEFAULT_PORT) < 2**16:
            raise InputError(
                "sip: write the uri like sip:bot@HOST:5060. For a ws:// or http:// address, "
                "use the twilio adapter."
            )
        self.host, self.port = match["host"].strip("[]"), int(match["port"] or _DEFAULT_PORT)
        self.over_tcp, self.url = transport == "tcp", f"sip://{match['host']}:{self.port}"

    def open(self, line: Line) -> Conversation:
        from duplex_sim.agents.remote.sip.call import SipCall

        return SipCall(line, self)

    async def load(self) -> None:
        """Imports the libraries now, since that would stall the clock of a call that is under way."""
        import duplex_sim.agents.remote.sip.call  # noqa: F401
