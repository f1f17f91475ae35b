"""An OpenAI-compatible server, for chat or for transcription: its address, its key, its errors in words."""

import os
import re
import ssl
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from duplex_sim.credentials import WHERE_KEYS_GO, key_for, read_key
from duplex_sim.errors import InputError, describe
from duplex_sim.models.failures import Blame, ModelError
from duplex_sim.proxies import proxy_for
from duplex_sim.spec import redact

OPENAI_HOST = "api.openai.com"
_DATED_SNAPSHOT = re.compile(r"-\d{4}-\d\d-\d\d$")
_KEY = "OPENAI_API_KEY"
_QUOTED_CHARACTERS = 300  # of a server's answer, in an error


class ModelServer:
    """Timeouts, lost connections, rate limits and server errors are tried again `retries` times.

    `pin` is the `revision` option: the user's promise that the model stays the same while this text does.
    """

    def __init__(self, model: str, url: str | None, timeout_s: float, retries: int, pin: str = "") -> None:
        self._url = url or os.environ.get("OPENAI_BASE_URL") or f"https://{OPENAI_HOST}/v1"
        self.host = _host(self._url)
        # An address from the environment is trusted with the key, since the user set both.
        self._key = key_for(url, _KEY, vendor_host=OPENAI_HOST) if url else read_key(_KEY)
        if self.host == OPENAI_HOST and not self._key:
            raise InputError(f"{OPENAI_HOST} needs a key. Set {_KEY}, or give the url of another endpoint.")
        if not model:
            raise InputError("The model's name is empty. Give the name that the endpoint knows it by.")
        if not (timeout_s > 0 and retries >= 0):
            raise InputError("timeout_s must be above 0, and retries 0 or more.")
        self.name, self.url = model, redact(self._url)
        self._proxy = proxy_for(self._url)
        self._where = self.url
        if self._proxy:
            self._where += f", through the proxy {redact(self._proxy)} (NO_PROXY={self.host} goes direct),"
        self.identity = f"{model}{f'@{pin}' if pin else ''} at {self.url.rstrip('/')}"
        # A server can swap its model without changing the name, so only these are taken to be fixed.
        self.is_pinned = bool(pin or (self.host == OPENAI_HOST and _DATED_SNAPSHOT.search(model)))
        self.revision: str | None = None
        self._timeout_s, self._retries = timeout_s, retries

    def client_options(self, route: str, http_client: Callable[..., object]) -> dict[str, Any]:
        """For the openai package's client. People often give the address with the `route` on its end."""
        parts = urlsplit(self._url)
        # The client's own reading of the environment would send even loopback to a proxy.
        own_certificates = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
        verify = ssl.create_default_context() if own_certificates else True
        try:
            http = http_client(proxy=self._proxy, trust_env=False, verify=verify)
        except (ImportError, ValueError) as error:
            cause = (
                "A SOCKS proxy needs the socksio package" if isinstance(error, ImportError) else str(error)
            )
            raise self.failure("could not be reached", cause, "setting") from None
        return {
            "http_client": http,
            "api_key": self._key or "none",  # the package insists on one
            "base_url": parts._replace(path=parts.path.rstrip("/").removesuffix(route), query="").geturl(),
            "default_query": dict(parse_qsl(parts.query)),
            "timeout": self._timeout_s,
            "max_retries": self._retries,
        }

    def explain(self, error: Exception) -> ModelError:
        """One of the openai package's errors, or a TimeoutError."""
        import openai

        if isinstance(error, openai.APITimeoutError | TimeoutError):
            return self.failure(f"did not answer within {self._timeout_s:g} s", blame="server")
        if not isinstance(error, openai.APIStatusError):
            cause = describe(error.__cause__ or error)
            never_connected = cause.startswith("ConnectError")  # the HTTP client varies with the version
            return self.failure("could not be reached", cause, "setting" if never_connected else "server")
        status, what = error.status_code, f"answered HTTP {error.status_code}"
        if status in (401, 403) and not self._key:
            what += f", and was sent no key. {WHERE_KEYS_GO} It said"
        blame: Blame = "server" if status in (408, 429) or status >= 500 else "request"
        if status in (401, 402, 404, 405) or error.code in ("insufficient_quota", "model_not_found"):
            blame = "setting"
        return self.failure(what, error.response.text, blame)

    def failure(self, what: str, quote: str = "", blame: Blame = "request") -> ModelError:
        # Redact first, since a truncated key would not be found.
        quote = " ".join(redact(quote).split())[:_QUOTED_CHARACTERS]
        return ModelError(f"{self._where} {what}: {quote}".removesuffix(": "), blame)


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return parts.hostname
    except ValueError:
        pass  # a port that is no number, or a broken IPv6 address
    raise InputError(f"'{redact(url)}' is not an HTTP address. Write it like http://127.0.0.1:8000/v1.")
