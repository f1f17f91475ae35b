import asyncio
import base64
import threading

import numpy as np
import pytest
import soundfile

from duplex_sim.agents.registry import resolve
from duplex_sim.agents.remote.agent import RemoteAgent
from duplex_sim.errors import InputError
from duplex_sim.timebase import RATE
from tests.adapters.peer import Server
from tests.adapters.peers.minicpm_o import MiniCpmOPeer
from tests.adapters.short_call import short_call
from tests.sounds import answer


def two_short_turns(delay_s):
    class Kind(MiniCpmOPeer):
        async def speak(self, *_):
            if len(self.steps) > 2:
                return await self.delta("listen")
            await self.delta("text", text=f"Turn {len(self.steps)}.")
            await asyncio.sleep(delay_s)
            await super().speak(answer(0.6))
            await asyncio.sleep(delay_s)
            await self.delta("listen")

    return Kind


def test_lockstep_is_the_same_however_late_a_steps_deltas_come(tmp_path_factory):
    logs = []
    for delay_s in (0, 0.2):
        with Server(two_short_turns(delay_s)) as server:
            case, log, details = short_call(tmp_path_factory.mktemp("call"), server, length_s=4)
        del log["ticks"]
        logs.append(log)
    assert logs[0] == logs[1]
    assert [(chunk["at"], chunk["utterance"]) for chunk in log["audio"]] == [(RATE, 0), (2 * RATE, 1)]
    assert (case.underruns, [said.heard for said in case.words]) == (0, ["Turn 1.", "Turn 2."])
    assert details["usage"] == {"steps": 4, "context_tokens": 180}


def queued(until):
    class Kind(MiniCpmOPeer):
        async def admit(self):
            await self.say("session.queued", position=1)
            while not until.is_set() and self.socket.close_code is None:
                await asyncio.sleep(0.01)
            await self.say("session.queue_update", position=1)
            await super().admit()

    return Kind


def test_a_wait_in_the_queue_is_outside_the_handshakes_timeout(tmp_path, monkeypatch):
    handshake_over, with_retries = threading.Event(), RemoteAgent.with_retries

    async def watched(agent, begin):
        await with_retries(agent, begin)
        handshake_over.set()

    monkeypatch.setattr(RemoteAgent, "with_retries", watched)
    with Server(queued(until=handshake_over)) as server:
        assert short_call(tmp_path, server)[0].status == "ok"


def test_the_queue_has_a_timeout_of_its_own(tmp_path):
    with Server(queued(until=threading.Event())) as server:
        case, *_ = short_call(tmp_path, server, "queue_timeout_s=0.1")
    assert (case.status, "raise queue_timeout_s" in case.reason) == ("error", True)


def test_a_full_queue_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr("duplex_sim.engine.batch._LONGEST_WAIT_S", 0)  # or its retries would wait for 30 s

    class Full(MiniCpmOPeer):
        async def greet(self):
            await self.say("error", error={"code": "queue_full", "message": "Queue full"})

    with Server(Full) as server:
        case, *_ = short_call(tmp_path, server, "retries=0")
    assert (case.status, "queue_full" in case.reason) == ("error", True)


def test_the_session_limit_is_an_error_with_a_cure(tmp_path):
    class TimesOut(MiniCpmOPeer):
        async def speak(self, *_):
            await self.say("session.closed", reason="timeout")

    with Server(TimesOut) as server:
        case, *_ = short_call(tmp_path, server, length_s=2)
    assert (case.status, case.fault) == ("error", "ours")
    assert "600 s" in case.reason
    assert "Split the case" in case.reason


def test_a_full_context_is_an_error_with_a_cure(tmp_path):
    with Server(MiniCpmOPeer) as server:
        case, *_ = short_call(tmp_path, server, "context_limit=160", length_s=9)
    assert (case.status, case.duration_s, "raise context_limit" in case.reason) == ("error", 3, True)


def test_the_voice_the_settings_and_an_empty_prompt_are_sent(tmp_path):
    soundfile.write(tmp_path / "voice.wav", np.full((44_100, 2), 0.25), 44_100)
    with Server(MiniCpmOPeer) as server:
        short_call(tmp_path, server, f"voice={tmp_path / 'voice.wav'},decode_mode=greedy", prompt="")
    payload = server.peers[0].payload
    voice = np.frombuffer(base64.b64decode(payload["voice"]["ref_audio_base64"]), "<f4")
    assert (len(voice), payload["config"]["decode_mode"], payload["system_prompt"]) == (16_000, "greedy", "")


@pytest.mark.parametrize(
    ("option", "cause"), [("voice=absent.wav", "absent.wav"), ("url=ws://127.0.0.1/?mode=chat", "mode=audio")]
)
def test_bad_options_are_refused_before_the_run(option, cause):
    with pytest.raises(InputError, match=cause):
        resolve(f"minicpm-o:{option}", {})
