"""Who is sent a key. Only the headers are made: nothing here connects."""

import pytest

from duplex_sim.agents.registry import resolve
from duplex_sim.errors import AgentError

KEY = "not-a-real-key-0123"
VARIABLES = {
    "openai-realtime": "OPENAI_API_KEY",
    "openai-live": "OPENAI_API_KEY",
    "gemini-live": "GEMINI_API_KEY",
    "deepgram": "DEEPGRAM_API_KEY",
    "pcm": "DUPLEX_SIM_TOKEN",
}


def sends_key(spec):
    return KEY in str(resolve(spec, {}).agent.http_headers())


@pytest.mark.parametrize("name", VARIABLES)
def test_a_key_goes_to_loopback_and_to_listed_hosts_only(name, monkeypatch):
    monkeypatch.setenv(VARIABLES[name], KEY)
    monkeypatch.setenv("DUPLEX_SIM_KEY_HOSTS", "gpu.invalid, Proxy.invalid")
    for host in ("127.0.0.1:9", "localhost", "[::1]", "proxy.invalid:8443", "GPU.invalid"):
        assert sends_key(f"{name}:url=ws://{host}/")
    for host in ("other.invalid", "api.openai.com.invalid", "a.proxy.invalid", "localhost@other.invalid"):
        assert not sends_key(f"{name}:url=ws://{host}/")


@pytest.mark.parametrize("name", ["openai-realtime", "openai-live", "gemini-live", "deepgram"])
def test_the_vendors_host_needs_its_key_and_gets_it_over_tls_only(name, monkeypatch):
    with pytest.raises(AgentError, match=f"Set {VARIABLES[name]}"):
        sends_key(name)
    monkeypatch.setenv(VARIABLES[name], KEY)
    assert sends_key(name)
    with pytest.raises(AgentError, match="over wss"):
        sends_key(f"{name}:url={resolve(name, {}).agent.url.replace('wss:', 'ws:')}")
