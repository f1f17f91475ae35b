"""F-Actor's stepping loop, with a stand-in model and codec whose timing is known."""

import asyncio
import importlib.util
import json
import subprocess
import sys
import threading

import numpy as np
import pytest

from duplex_sim.agents.builtin.f_actor import (
    CODES,
    DECODER_CONTEXT,
    DELAY_ID,
    ENCODER_CONTEXT,
    END_ID,
    FRAME,
    DialogueDecoder,
    FActor,
    Logits,
    WindowedDecoder,
    WindowedEncoder,
)
from duplex_sim.agents.registry import resolve
from duplex_sim.clock.drivers import LockstepClock
from duplex_sim.engine.agent_driver import AgentDriver
from duplex_sim.errors import InputError
from duplex_sim.recording.format import AudioArrived, TextArrived, Underrun
from duplex_sim.recording.journal import EventLog
from duplex_sim.scenario.cases import Case
from duplex_sim.timebase import TICK, to_ms
from tests.puppet import perform

QUIET = 7  # as in the real codec, code 0 is not silence
MARKERS = ["[SILENCE_PAD]", "[WORD_PAD]", "[BC]", "[INTERRUPT2]"]
PIECES = [*(m.encode() for m in MARKERS), b"hel", b"lo", b" there", b"yes", b" caf", b"\xc3", b"\xa9"]


class LevelCodec:
    """A frame's code is its mean level in thousandths."""

    def encode(self, audio):
        levels = np.abs(audio).reshape(-1, FRAME).mean(axis=1)
        return np.tile(np.rint(levels * 1000).astype(np.int64) + QUIET, (4, 1))

    def decode(self, codes):
        assert codes.max() < CODES
        return np.repeat((codes[0] - QUIET) / 1000, FRAME).astype(np.float32)


class Echo:
    """Says next the frame that it last heard. `text` and `audio` script what it chooses at given steps."""

    markers = MARKERS

    def __init__(self, text=(), audio=None):
        self.text, self.audio, self.fed, self.threads = text, audio or {}, [], set()

    def begin(self, prompt, voice):
        self.fed = []
        return self._logits(QUIET), None

    def step(self, cache, own, user, token):
        self.threads.add(threading.current_thread())
        self.fed.append((own.tolist(), user.tolist(), token))
        return self._logits(QUIET if user[0] == DELAY_ID else user[0])

    def spell(self, tokens):
        return b"".join(PIECES[token] for token in tokens).decode(errors="replace")

    def _logits(self, code):
        step = len(self.fed)
        audio, text = np.zeros((4, CODES + 2), np.float32), np.zeros(50, np.float32)
        audio[:, code] = 100
        if step in self.audio:
            head, chosen, logit = self.audio[step]
            audio[head, chosen] = logit
        text[PIECES.index(self.text[step]) if step < len(self.text) else 0] = 100
        return Logits(audio, text)


@pytest.fixture
def checkout(tmp_path):
    files = {
        "modeling_dsu.py": "",
        "load_dsu_model.py": "",
        "special_tokens.py": "",
        "dialogue_creation/get_prompt.py": "def build_prompt(d, *_, speech): return f'<{d[\"narrative\"]}>'",
        "example_speakers/speaker_embeddings.json": json.dumps({"rebeka": [0.1] * 192, "short": [1]}),
    }
    for name, text in files.items():
        path = tmp_path / "upstream" / "training" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return str(tmp_path / "upstream")


@pytest.fixture
def actor(checkout):
    def build(model, codec=None, **options):
        agent = FActor(checkout, **options)
        agent._load_parts = lambda: (model, codec or LevelCodec(), "revision")
        return agent

    return build


async def talk(agent, ms, loud_from_ms=0, prompt=""):
    """Plays silence and then a steady level through the engine's own resamplers and playout."""
    await agent.load()
    clock = LockstepClock()
    driver, heard = AgentDriver(agent, Case.unscripted("a", prompt), clock, EventLog(), 30), []
    await driver.start()
    clock.start()
    for tick in range(ms // 20):
        await clock.reach((tick + 1) * TICK)
        heard.append(driver.line.play())
        await driver.feed(np.full(TICK, 0.5 * (tick * 20 >= loud_from_ms), np.float32))
    await driver.close()
    return driver, np.concatenate(heard)


def logged(driver, kind):
    return [entry for entry in driver.log.news if isinstance(entry, kind)]


@pytest.mark.parametrize("lookahead_ms", [0, 80, 240])
async def test_a_reaction_takes_one_frame_plus_the_look_ahead(actor, lookahead_ms):
    agent = actor(Echo(), lookahead_ms=lookahead_ms)
    driver, heard = await talk(agent, 1200, loud_from_ms=400)
    assert to_ms(int(np.argmax(heard > 0.25))) == pytest.approx(400 + 80 + lookahead_ms + 1, abs=0.2)
    assert [to_ms(chunk.at) for chunk in logged(driver, AudioArrived)] == list(range(0, 1201, 80))
    assert not logged(driver, Underrun)
    assert driver.details["lookahead_ms"] == lookahead_ms
    assert f"with {lookahead_ms} ms of look-ahead" in agent.note


def test_two_delay_steps_come_first_and_then_the_real_user_is_fed_back():
    model = Echo(text=[b"hel", b"lo", b" there", b"yes"])
    dialogue = DialogueDecoder(model, LevelCodec(), lookahead=0, seed=0)
    dialogue.begin("", [])
    for level in (0.1, 0):
        dialogue.step(np.full(FRAME, level, np.float32))
    assert model.fed == [
        ([DELAY_ID] * 4, [DELAY_ID] * 4, 4),
        ([DELAY_ID] * 4, [DELAY_ID] * 4, 5),
        ([QUIET] * 4, [QUIET + 100] * 4, 6),
        ([QUIET + 100] * 4, [QUIET] * 4, 7),
    ]


class Reaching:
    """Each output depends on every frame within its reach, as a stack of convolutions does."""

    def __init__(self, ahead=0):
        self.ahead, self.sizes = ahead, []

    def encode(self, audio):
        levels = audio[::FRAME].astype(np.int64)
        self.sizes.append(len(levels))
        sums = [levels[max(0, n - ENCODER_CONTEXT) : n + 1 + self.ahead].sum() for n in range(len(levels))]
        return np.tile(sums, (4, 1))

    def decode(self, codes):
        self.sizes.append(codes.shape[1])
        return np.repeat(
            [codes[0, max(0, n - DECODER_CONTEXT) : n + 1].sum() for n in range(self.sizes[-1])], FRAME
        )


@pytest.mark.parametrize(("lookahead", "exact"), [(0, False), (1, False), (2, True), (3, True)])
def test_windows_give_a_whole_clips_codes_once_the_look_ahead_covers_the_encoder(lookahead, exact):
    frames = [np.full(FRAME, level, np.float32) for level in range(1, 61)]
    whole = Reaching(ahead=2).encode(np.concatenate(frames))[0].tolist()
    encoder = WindowedEncoder(codec := Reaching(ahead=2), lookahead)
    streamed = [encoder.push(frame)[0] for frame in frames][lookahead:]
    assert (streamed == whole[: len(streamed)]) == exact
    assert set(codec.sizes) == {ENCODER_CONTEXT + 1 + lookahead}


def test_windows_give_a_whole_clips_samples_at_a_bounded_cost():
    codes = np.tile(np.arange(1, 81), (4, 1))
    decoder = WindowedDecoder(codec := Reaching())
    assert np.array_equal(
        np.concatenate([decoder.push(frame) for frame in codes.T]), Reaching().decode(codes)
    )
    assert max(codec.sizes) == DECODER_CONTEXT + 1


async def test_text_loses_its_markers_and_waits_for_its_audio(actor):
    text = [
        b"hel",
        b"lo",
        b"[WORD_PAD]",
        b" there",
        b"[SILENCE_PAD]",
        b"[BC]",
        b"yes",
        b" caf",
        b"\xc3",
        b"\xa9",
    ]
    driver, _ = await talk(actor(Echo([*text, b"[INTERRUPT2]"])), 1000)
    assert [(to_ms(piece.at), piece.text) for piece in logged(driver, TextArrived)] == [
        (0, "hel"),
        (80, "lo"),
        (240, " there"),
        (480, " yes"),
        (560, " caf"),
        (720, "é"),
    ]
    assert driver.details["announced"] == [
        {"at_ms": 400, "marker": "[BC]"},
        {"at_ms": 800, "marker": "[INTERRUPT2]"},
    ]


@pytest.mark.parametrize("head", [0, 3])
async def test_after_a_hang_up_it_streams_silence_and_the_model_rests(actor, head):
    model = Echo(audio={7: (head, END_ID, 200)})
    driver, heard = await talk(actor(model), 1000)
    assert (driver.line.failure, driver.details["hung_up_ms"], len(model.fed)) == (None, 400, 7)
    assert to_ms(int(np.flatnonzero(heard > 0.25)[-1])) == pytest.approx(401, abs=0.2)
    assert not logged(driver, Underrun)


async def test_neither_an_early_end_nor_a_late_delay_id_reaches_the_codec(actor):
    driver, heard = await talk(actor(Echo(audio={1: (0, END_ID, 200), 6: (0, DELAY_ID, 200)})), 600)
    assert (driver.line.failure, driver.details["hung_up_ms"]) == (None, None)
    assert heard[-12 * TICK :].min() > 0.4


async def test_logits_that_are_not_numbers_are_an_error_and_not_silence(actor):
    driver, _ = await talk(actor(Echo(audio={6: (2, 5, np.nan)})), 600)
    assert "logits are not finite" in str(driver.line.failure)


async def test_a_recorded_seed_repeats_a_conversation_and_by_default_repeats_differ(actor):
    class Undecided(Echo):
        def _logits(self, code):
            logits = super()._logits(code)
            logits.audio[:, 100:140] = 200
            return logits

    agent = actor(Undecided())
    (first, one), (_, other) = await talk(agent, 800), await talk(agent, 800)
    _, again = await talk(actor(Undecided(), seed=first.details["seed"]), 800)
    assert np.array_equal(one, again)
    assert not np.array_equal(one, other)


async def test_the_checkout_words_the_prompt_and_steps_leave_the_loop_free(actor):
    driver, _ = await talk(actor(model := Echo()), 200, prompt="Be brief.\n\nBe kind.\n")
    assert driver.details["prompt"] == "<Be brief. Be kind.>"
    assert model.threads
    assert threading.current_thread() not in model.threads


@pytest.mark.parametrize("wall", [False, True])
def test_a_case_runs_on_either_clock(actor, tmp_path, monkeypatch, wall):
    async def at_once(work, *arguments):  # virtual time does not wait for threads
        return work(*arguments)

    agent = actor(Echo(text=[b"hel", b"lo"]))
    asyncio.run(agent.load())
    monkeypatch.setattr(asyncio, "to_thread", at_once)
    case = perform(tmp_path, [{"pause": 2}], agent, wall)
    assert case.status == "ok"
    details = json.loads(next(tmp_path.rglob("manifest.json")).read_text())["agent"]["details"]
    assert details["frames"] > 25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("/training", "top folder of a clone"),
        (",voice=rebecca", "Did you mean 'rebeka'"),
        (",voice=short", "has 1 numbers"),
        (",lookahead_ms=100", "multiple of 80"),
        (",backchannels=-1", "backchannels=-1 is not valid"),
        (",seed=-1", "seed=-1 is not valid"),
    ],
)
def test_bad_options_name_the_cure(checkout, options, message):
    with pytest.raises(InputError, match=message):
        resolve(f"f-actor:checkout={checkout}{options}", {})


async def test_a_missing_package_gets_one_line_with_the_cure(checkout, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "nemo" else object())
    with pytest.raises(InputError, match=r"^f-actor needs nemo\. .*pip install .*nemo-toolkit\S+$"):
        await FActor(checkout).load()


def test_the_constructor_imports_nothing_heavy(checkout):
    code = (
        "import sys; from duplex_sim.agents.builtin.f_actor import FActor; FActor(sys.argv[1]);"
        "print({'torch', 'transformers', 'nemo'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, checkout], text=True).strip() == "set()"
