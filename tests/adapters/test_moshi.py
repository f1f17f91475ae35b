"""The traps of Moshi's protocol and its dialects."""

import asyncio
import json

import numpy as np
import pytest
import soundfile

import duplex_sim
from duplex_sim.agents.registry import resolve
from duplex_sim.agents.remote import opus
from duplex_sim.timebase import RATE, from_ms, from_s
from tests.adapters.peer import REPLY_S, Server
from tests.adapters.peers.moshi import PACKET, STEP, MoshiPeer, PersonaPlexPeer
from tests.sounds import answer, noise

CODEC = from_ms(opus.CODEC_DELAY_MS)
PHASE = 4  # samples; Opus does not keep the exact phase of speech


@pytest.fixture
def call(scenario, tmp_path):
    def run(spec, prompt="", length_s=3.4, **settings):
        path = scenario(json.dumps({"cases": [{"id": "a", "prompt": prompt, "user": [{"pause": length_s}]}]}))
        return duplex_sim.run(path, spec, out=tmp_path / "run", **settings).cases

    return run


def shift(sound, within):
    size = len(sound) + len(within)
    return int(np.fft.irfft(np.fft.rfft(within, size) * np.fft.rfft(sound, size).conj(), size).argmax())


def lateness(folder):
    """For each recording, how many samples after its place in the server's own stream the reply sounded."""
    tracks = [soundfile.read(path)[0][:, 1] for path in sorted(folder.rglob("audio.flac"))]
    return [shift(answer(REPLY_S), track) - from_s(MoshiPeer.reply_at_s) for track in tracks]


def test_the_codec_delays_by_what_we_record_however_its_stream_is_cut():
    sound = noise(10 * PACKET, 0.1)
    stream, decoder = opus.Encoder().encode(sound), opus.Decoder()
    decoded = np.concatenate([decoder.decode(stream[at : at + 7]) for at in range(0, len(stream), 7)])
    assert (len(decoded), shift(sound, decoded)) == (len(sound), CODEC)


def test_one_message_may_hold_a_long_reply():
    stream = opus.Encoder().encode(np.zeros(30 * RATE, np.float32))
    assert len(opus.Decoder().decode(stream)) == 30 * RATE


@pytest.mark.parametrize(("skipped", "kept"), [(0, 0), (STEP, 0), (0, PACKET), (STEP, STEP)])
def test_lockstep_waits_for_all_that_a_server_gives_and_no_more(skipped, kept, call, tmp_path):
    with Server(type("Behind", (MoshiPeer,), {"skipped": skipped, "kept": kept})) as server:
        cases = call(server.spec, repeat=2)
    assert [case.status for case in cases] == ["ok", "ok"]
    assert lateness(tmp_path) == pytest.approx([STEP + kept + CODEC] * 2, abs=PHASE)


def test_a_slow_first_step_does_not_delay_the_rest(call, tmp_path):
    class WarmsUp(PersonaPlexPeer):
        async def listen(self):
            steps = super().listen()
            first, second = await anext(steps), await anext(steps)  # it answers once we gave up waiting
            yield first
            await asyncio.sleep(0.05)
            yield second
            async for step in steps:
                yield step

    with Server(WarmsUp) as server:
        call(server.spec)
    assert lateness(tmp_path) == pytest.approx([STEP + CODEC], abs=PHASE)


def test_a_server_that_never_answers_is_an_error(call):
    with Server(type("Deaf", (MoshiPeer,), {"skipped": 60 * RATE})) as server:
        (case,) = call(f"{server.spec},silence_timeout_s=0.2")
    assert (case.status, "went quiet" in case.reason) == ("error", True)


def test_byte_pieces_make_characters_and_unknown_messages_are_passed_over(call):
    class Spells(PersonaPlexPeer):
        async def send_text(self, text):
            for piece in (b"<s>", b" caf", b"<0xC3>", b"<0xA9>", b"\n", b"open"):
                await self.socket.send(b"\x02" + piece)
            await self.socket.send(b"\x04{}")

    with Server(Spells) as server:
        (case,) = call(server.spec)
    assert [said.heard for said in case.words] == ["café open"]


@pytest.mark.parametrize(
    ("prompt", "sent"), [("", "<system> <system>"), ("a+b&seed=1 #2\n100% é", "a+b&seed=1 #2\n100% é")]
)
def test_personaplex_gets_any_prompt_and_a_voice_file(prompt, sent, call):
    with Server(PersonaPlexPeer) as server:
        (case,) = call(f"{server.spec},voice=NATM1", prompt, length_s=0.2)
    assert case.status == "ok"
    assert server.peers[0].query == {"text_prompt": [sent], "voice_prompt": ["NATM1.pt"]}


def test_a_prompt_too_long_for_a_url_is_named(call):
    with Server(PersonaPlexPeer) as server:
        (case,) = call(server.spec, "é" * 1500)
    assert (case.status, "Shorten the prompt" in case.reason, server.attempts) == ("error", True, 0)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("personaplex:url=ws://127.0.0.1:1/api/chat?seed=1", "seed"),
        ("moshi:max_conversations=2", "no option"),
    ],
)
def test_settings_that_would_break_the_server_are_refused(spec, cause):
    with pytest.raises(duplex_sim.InputError, match=cause):
        resolve(spec, {})


@pytest.mark.parametrize("name", ["personaplex", "moshi", "flm-audio", "fun-audio-chat"])
def test_the_wrong_sphn_is_named_at_start_up(name, monkeypatch):
    monkeypatch.setattr(opus, "_SPHN", "0.1.12")
    with pytest.raises(duplex_sim.InputError, match=r"sphn 0\.1\.12 is installed"):
        resolve(name, {})
