"""Against Hugging Face's `speech-to-speech`, a Realtime server that we did not write.

Its protocol, VAD and pipeline are real. Its recogniser, language model and voice are endpoints of ours.
It pins other versions than we do, so DUPLEX_SIM_SPEECH_TO_SPEECH may name the Python of another
environment. That needs speech-to-speech[webrtc], silero-vad and, for its older aiortc, cryptography<47.
"""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import duplex_sim
from duplex_sim.agents.remote.encoding import pcm_bytes
from tests.sounds import ANSWER, OBJECTION, QUESTION, answer, seconds

pytestmark = pytest.mark.peer

PYTHON = os.environ.get("DUPLEX_SIM_SPEECH_TO_SPEECH", sys.executable)
PROMPT = "You work at the station."

# Left alone, it would download NLTK's data and Silero, and offer every network interface.
OFFLINE_MAIN = """
import aioice.ice, nltk, silero_vad, torch
aioice.ice.get_host_addresses = lambda use_ipv4, use_ipv6: ["127.0.0.1"]
nltk.download = lambda *_, **__: False
nltk.sent_tokenize = lambda text, *_, **__: [text]
torch.hub.load = lambda *_, **__: (silero_vad.load_silero_vad(), None)
from speech_to_speech.cli import main
main()
"""

WARM_UP = f"cases: [{{id: warm, user: [say: '{QUESTION}', {{wait: agent_starts, timeout_s: 90}}]}}]"
SCENARIO = f"""
cases:
  - id: barge_in
    prompt: {PROMPT}
    user:
      - {{say: "{QUESTION}", expect: take_turn}}
      - wait: agent_starts
      - pause: 1.0
      - {{say: "{OBJECTION}", expect: yield}}
      - wait: agent_starts
      - wait: agent_finishes
"""


class StandIns(BaseHTTPRequestHandler):
    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"]))
        kind, body = "application/json", json.dumps({"text": QUESTION}).encode()
        if self.path.endswith("/speech"):
            kind, body = "audio/pcm", pcm_bytes(answer())
        elif self.path.endswith("/completions"):
            self.server.chats.append(request.decode())
            message = {"role": "assistant", "content": ANSWER}
            choice = {"index": 0, "message": message, "delta": message, "finish_reason": "stop"}
            body = json.dumps({"id": "chat", "created": 0, "model": "x", "choices": [choice]}).encode()
            if json.loads(request).get("stream"):
                kind, body = "text/event-stream", b"data: " + body + b"\n\ndata: [DONE]\n\n"
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if subprocess.run([PYTHON, "-c", "import speech_to_speech"], capture_output=True).returncode:
        pytest.skip("speech-to-speech is not installed")
    models = ThreadingHTTPServer(("127.0.0.1", 0), StandIns)
    models.chats, base = [], f"http://127.0.0.1:{models.server_port}/v1"
    threading.Thread(target=models.serve_forever, daemon=True).start()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = (
        f"serve --host 127.0.0.1 --port {port} --device cpu --smart_turn false --min_silence_ms 400 "
        f"--enable_live_transcription false --stt openai --openai_stt_base_url {base} "
        f"--llm_backend chat-completions --model_name x --responses_api_base_url {base} "
        f"--responses_api_api_key none --tts openai --openai_tts_base_url {base}"
    )
    offline = {"HF_HUB_OFFLINE": "1", "SPEECH_TO_SPEECH_ICE_SERVERS": "[]", "OMP_NUM_THREADS": "1"}
    log = tmp_path_factory.mktemp("speech_to_speech") / "log"
    with log.open("w") as output:
        command = [PYTHON, "-c", OFFLINE_MAIN, *arguments.split()]
        process = subprocess.Popen(
            command, env=os.environ | offline, cwd=log.parent, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + 180
        while not is_listening(port):
            assert (process.poll(), time.monotonic() < deadline) == (None, True), log.read_text()[-3000:]
            time.sleep(0.2)
        url = f"ws://127.0.0.1:{port}/v1/realtime"
        (log.parent / "warm.yaml").write_text(WARM_UP)  # it loads more at its first reply
        duplex_sim.run(log.parent / "warm.yaml", f"openai-realtime:url={url}", out=log.parent / "run")
        yield url, models.chats
    finally:
        process.kill()
        process.wait()
        models.shutdown()


@pytest.mark.parametrize("transport", ["websocket", "webrtc"])
def test_it_answers_yields_to_a_barge_in_and_answers_again(
    transport, server, scenario, tmp_path, monkeypatch
):
    monkeypatch.setattr("aioice.ice.get_host_addresses", lambda use_ipv4, use_ipv6: ["127.0.0.1"])
    url, chats = server
    chats.clear()
    spec = f"openai-realtime:url={url},transport={transport}"
    (case,) = duplex_sim.run(scenario(SCENARIO), spec, out=tmp_path / "run", max_lateness_ms=60_000).cases
    assert (case.status, case.reason) == ("ok", None)
    assert PROMPT in chats[0]
    assert [event.kind for event in case.events].count("yield") == 1
    cut, whole = case.words
    first, *rest = case.speech["agent"]
    assert 1 < first[1] - first[0] < seconds(answer()) / 2
    assert rest[-1][1] - rest[0][0] == pytest.approx(seconds(answer()), abs=0.5)
    assert (whole.heard, ANSWER.startswith(cut.heard)) == (ANSWER, True)
    assert 0 < len(cut.heard) < len(ANSWER) / 2
