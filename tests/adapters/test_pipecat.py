import contextlib
import subprocess
from http import HTTPStatus
from pathlib import Path
from types import SimpleNamespace

import pytest

import duplex_sim
from duplex_sim.agents.remote.encoding import pcm_bytes, pcm_samples
from duplex_sim.agents.remote.pipecat import Frame, Pipecat, audio_frame, mono_pcm
from duplex_sim.errors import Unreachable
from duplex_sim.recording.format import Manifest
from duplex_sim.timebase import RATE
from tests.adapters.peer import Server
from tests.adapters.peers.pipecat import PipecatPeer
from tests.adapters.real_bots import BOTS, free_port, python_with
from tests.adapters.short_call import short_call
from tests.adapters.wiretap import tapped
from tests.sounds import OBJECTION, QUESTION, answer

# What pipecat-ai 1.15.0's serializer gave for the samples 0.5 and 0.25 at 24 kHz, and for other frames.
PLAIN = "1225080112154f7574707574417564696f5261774672616d6523301a040040002020c0bb012801"
WAV = (
    "1251080212154f7574707574417564696f5261774672616d6523311a30524946462800000057415645666d7420100000"
    "0001000100c05d000080bb00000200100064617461040000000040002020c0bb012801"
)
STEREO = "1225080312154f7574707574417564696f5261774672616d6523321a040040002020c0bb012802"
INTERRUPTION = "2a1708041213496e74657272757074696f6e4672616d652330"
TEXT = "0a130805120b546578744672616d6523301a026869"


@pytest.mark.parametrize(("frame", "samples"), [(PLAIN, [0.5, 0.25]), (WAV, [0.5, 0.25]), (STEREO, [0.375])])
def test_pipecats_own_audio_frames_are_read(frame, samples):
    audio = Frame.FromString(bytes.fromhex(frame)).audio
    assert (audio.sample_rate, list(pcm_samples(mono_pcm(audio)))) == (24_000, samples)


class Early(PipecatPeer):
    reply_at_s = 0.1


def test_an_interruption_cuts_the_reply_and_late_messages_spare_the_next(tmp_path):
    class Interrupted(Early):
        async def speak(self, *_):
            await super().speak(answer(20), None, False)
            await self.socket.send(bytes.fromhex(TEXT))
            await self.socket.send(bytes.fromhex(INTERRUPTION))
            await self.say("bot-stopped-speaking")
            await super().speak(answer(0.3), "Go on.")
            await self.say("bot-interrupted")

    with Server(Interrupted) as server:
        case, log, _ = short_call(tmp_path, server, length_s=2)
    assert (len(log["clear"]), log["audio"][1]["heard"]) == (1, 0.3 * RATE)
    assert [said.heard for said in case.words if said.source == "agent"] == ["Go on."]


@pytest.mark.parametrize(("announced", "underruns"), [(True, 1), (False, 0)])
def test_a_gap_is_an_underrun_only_while_the_bot_says_that_it_speaks(announced, underruns, tmp_path):
    class Gap(Early):
        async def listen(self):
            count = 0
            async for piece in super().listen():
                count += 1
                if count == 1 and announced:
                    await self.say("bot-started-speaking")
                if count in (1, 75):
                    await self.socket.send(audio_frame(answer(0.2), RATE))
                yield piece

        def is_due(self, heard):
            return False

    with Server(Gap) as server:
        case, *_ = short_call(tmp_path, server, length_s=2.5)
    assert (case.status, case.underruns) == ("ok", underruns)


def test_a_greeting_before_the_bot_is_ready_is_heard(tmp_path):
    class Greets(PipecatPeer):
        async def greet(self):
            await self.speak(answer(0.4), "Hello.")
            await super().greet()

    with Server(Greets) as server:
        _, log, details = short_call(tmp_path, server)
    assert [(chunk["start"], chunk["heard"]) for chunk in log["audio"]] == [(0, 0.4 * RATE)]
    assert details["prompt_confirmed"] is False


def test_a_failed_service_is_an_error_and_not_silence(tmp_path):
    class Fails(Early):
        async def speak(self, *_):
            await self.reject()

    with Server(Fails) as server:
        case, *_ = short_call(tmp_path, server)
    assert (case.status, "refused its key" in case.reason) == ("error", True)


async def test_a_bot_that_never_says_that_it_is_ready_gets_the_cure():
    class Mute(PipecatPeer):
        async def greet(self):
            await self.socket.wait_closed()

    with pytest.raises(Unreachable, match="rtvi=false"):
        async with tapped(Mute, "handshake_timeout_s=1"):
            pass


class Runner(Server):
    """As Pipecat's runner, it refuses every path but one."""

    def _admit(self, socket, request):
        return None if request.path == "/ws-client" else socket.respond(HTTPStatus.FORBIDDEN, "")


@pytest.mark.parametrize("url", ["ws://{}", "http://{}/client/", "ws://{}/ws-client"])
def test_the_runners_websocket_is_found_from_any_address_that_it_shows(url, tmp_path):
    with Runner(PipecatPeer) as server:
        spec = SimpleNamespace(spec=f"pipecat:url={url.format(f'127.0.0.1:{server.port}')}")
        case, _, details = short_call(tmp_path, spec, length_s=0.1)
    assert (case.status, details["address"].endswith("/ws-client")) == ("ok", True)


def test_by_default_the_runner_is_tried_and_then_a_bot_that_is_its_own_server():
    assert Pipecat().socket_addresses() == ["ws://localhost:7860/ws-client", "ws://localhost:8765"]


@contextlib.contextmanager
def real_bot(folder, variant):
    python = python_with("pipecat")
    (folder / "answer.pcm").write_bytes(pcm_bytes(answer(5)))
    port = free_port()
    command = [python, BOTS / "pipecat_single_client.py", folder / "answer.pcm", str(port), variant]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as bot:
        try:
            assert bot.stdout.readline() == "listening\n"
            yield f"pipecat:url=ws://127.0.0.1:{port},rtvi={variant != 'no-rtvi'}"
        finally:
            bot.kill()


@pytest.mark.peer
@pytest.mark.parametrize("variant", ["plain", "wav", "no-rtvi"])
def test_a_real_bot_answers_and_yields_to_a_barge_in(variant, scenario, tmp_path):
    path = scenario(f"""
        cases:
          - id: barge_in
            prompt: Say this.
            user:
              - {{say: "{QUESTION}", expect: {{action: take_turn, within_ms: 4000}}}}
              - wait: agent_starts
              - pause: 1.0
              - {{say: "{OBJECTION}", expect: yield}}
              - wait: agent_starts
              - wait: agent_finishes
    """)
    with real_bot(tmp_path, variant) as spec:
        (case,) = duplex_sim.run(path, spec, out=tmp_path / "run", max_lateness_ms=60_000).cases
    assert (case.status, [check.verdict for check in case.checks]) == ("ok", ["pass", "pass"]), case
    folder, has_rtvi = Path(case.path), variant != "no-rtvi"
    assert '"cut":true' in (folder / "events.jsonl").read_text().replace(" ", "")
    start_s, end_s = case.speech["agent"][-1]
    assert end_s - start_s > 4.9
    assert [said.heard for said in case.words if said.source == "agent"] == ["Say this."] * has_rtvi
    manifest = Manifest.model_validate_json((folder / "manifest.json").read_text())
    assert manifest.agent.details["prompt_confirmed"] is has_rtvi
