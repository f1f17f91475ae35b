"""Against Kyutai's own server loop and generator, from the `moshi` package, around a tiny random model.

Its pins clash with ours, so: pip install --no-deps moshi && pip install aiohttp einops sentencepiece
"""

import ast
import asyncio
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pytest

import duplex_sim
from tests.sounds import answer, channel

pytestmark = pytest.mark.peer

STEP, REPLY_AT_S, REPLY_S = 1920, 1.6, 1.5


@pytest.fixture
def state(monkeypatch):
    """The server's state, with a codec that plays known speech whatever the model chose."""
    monkeypatch.setenv("NO_TORCH_COMPILE", "1")
    moshi, torch = pytest.importorskip("moshi"), pytest.importorskip("torch")
    source = ast.parse(Path(moshi.__file__).with_name("server.py").read_text(encoding="utf-8"))
    # Importing the module would download the weights and start serving.
    source.body = [node for node in source.body if not isinstance(node, ast.With)]
    server = ModuleType("moshi.server")
    server.__package__ = "moshi"
    monkeypatch.setitem(sys.modules, server.__name__, server)
    exec(compile(source, "server.py", "exec"), vars(server))

    steps = iter(torch.from_numpy(channel(8, (REPLY_AT_S, answer(REPLY_S)))).reshape(-1, 1, 1, STEP))
    codec = SimpleNamespace(
        sample_rate=24000,
        frame_rate=12.5,
        streaming_forever=lambda batch: None,
        reset_streaming=lambda: None,
        encode=lambda audio: torch.zeros(1, 8, 1, dtype=torch.long),
        decode=lambda tokens: next(steps),
    )
    sizes = {"dim": 16, "num_heads": 2, "num_layers": 1}
    sizes |= {f"depformer_{name}": size for name, size in sizes.items()} | {"depformer_dim_feedforward": 32}
    model = server.LMModel(device="cpu", dtype=torch.float32, **server.loaders._lm_kwargs | sizes).eval()
    return server.ServerState("moshi", codec, SimpleNamespace(id_to_piece=lambda _: "▁la"), model, 1.0, "cpu")


async def test_known_speech_is_heard_one_unanswered_step_later(state, scenario, tmp_path):
    web, utils = pytest.importorskip("aiohttp.web"), pytest.importorskip("aiohttp.test_utils")
    app = web.Application()
    app.router.add_get("/api/chat", state.handle_chat)
    path = scenario("cases: [{id: a, user: [pause: 4]}]")
    async with utils.TestServer(app, host="127.0.0.1") as server:
        spec = f"moshi:url=ws://127.0.0.1:{server.port}/api/chat"
        (case,) = (await asyncio.to_thread(duplex_sim.run, path, spec, out=tmp_path / "run")).cases
    assert (case.status, case.clock.mode) == ("ok", "lockstep")
    ((start_s, _),) = case.speech["agent"]
    # A step to hear the user, the step that has no answer, and the codec.
    assert start_s == pytest.approx(REPLY_AT_S + 0.08 + 0.08 + 0.0065, abs=0.02)
    assert case.words[0].heard.startswith("la la")
