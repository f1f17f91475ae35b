import asyncio
import json

import numpy as np
import pytest
import soxr

from duplex_sim import Clear, Failure, score
from duplex_sim.api import finish, make_scorer
from duplex_sim.audio.samples import as_recorded
from duplex_sim.clock.sound_card import BUFFER_MS
from duplex_sim.live.commentary import Commentary, Follower
from duplex_sim.recording.run import Run
from duplex_sim.timebase import RATE, TICK, from_ms, from_s
from tests.live.fake import FakeCard, hold, scored
from tests.puppet import Puppet, kinds, record, says
from tests.sounds import OBJECTION, QUESTION, answer, channel, noise, seconds, speech


def asked_until():
    return 0.5 + seconds(speech(QUESTION))


def person(length_s=12, barges_in=True):
    turns = [(0.5, speech(QUESTION)), *[(7, speech(OBJECTION))] * barges_in]
    return channel(length_s, *turns) + noise(from_s(length_s), 0.0005)


def yielding():
    return Puppet(says(asked_until() + 0.6, answer(8), "[bold]The next one[/]"), (7.3, Clear()))


def narrated(card, agent, length_s):
    commentary, notices, floors = Commentary(), [], {}

    def watch(tick):
        commentary.add(tick)
        if commentary.now % from_ms(200) == 0:
            notices.extend(commentary.look())
            floors[commentary.now / RATE] = commentary.floor

    recording = hold(card, agent, length_s, watch)
    return recording, [(notice.who, notice.text) for notice in notices + commentary.look(last=True)], floors


@pytest.mark.parametrize("rate", [48_000, 44_100, 16_000])
def test_a_session_scores_at_any_device_rate(rate):
    agent = yielding()
    case = scored(hold(FakeCard(soxr.resample(person(), RATE, rate), rate), agent, 12))
    assert (case.status, case.clock.mode, case.duration_s, agent.prompt) == ("ok", "device", 12, "Be brief.")
    assert kinds(case, "user") == ["take_turn", "interrupt"]
    assert kinds(case, "agent") == ["take_turn", "yield"]
    assert case.timing.response_latency_ms == case.timing.fcl_ms == [pytest.approx(600, abs=40)]
    assert f"leave device latency out. The person waited about {40 + BUFFER_MS} ms longer" in case.notes[0]
    assert case.clock.device.drift_ppm is None
    assert not any("Echo" in note for note in case.notes)


def test_the_commentary_tells_each_thing_once():
    _, notices, floors = narrated(FakeCard(person()), yielding(), 12)
    assert [(who, text.split()[0]) for who, text in notices] == [
        ("you", "take_turn"),
        ("agent", '"[bold]The'),
        ("agent", "take_turn,"),
        ("you", "interrupt"),
        ("agent", "yield"),
    ]
    assert int(notices[2][1].split()[-2]) == pytest.approx(600, abs=40)
    assert [floors[at_s] for at_s in (0.2, 2, 6, 7.4, 8.4)] == ["nobody", "you", "agent", "both", "you"]


def test_a_fast_card_with_one_overflow_is_reported_and_stays_aligned_for_ten_minutes():
    click = np.full(TICK, 0.5, dtype=np.float32)
    card = FakeCard(channel(600, (599, click)), ppm=100, overflow_s=200)
    recording = hold(card, Puppet(says(1, click), says(599, click)), 600)
    device = recording.manifest.clock.device
    assert (device.overflows, device.underflows) == (1, 0)
    assert device.drift_ppm == pytest.approx(100, abs=2)
    said_at, heard_at = (np.flatnonzero(track)[-1] for track in map(recording.channel, (0, 1)))
    assert abs(said_at - heard_at) <= from_ms(2)
    played = np.flatnonzero(np.concatenate(card.played))
    assert played[-1] - played[0] == from_s(598) + TICK - 1  # the speaker's delay never moved


def test_a_speaker_that_takes_its_blocks_in_pairs_loses_none():
    card, sound = FakeCard(channel(1)), as_recorded(noise(RATE, 0.1))
    card.speaker_turns = lambda tick: 2 * (tick % 2)
    assert hold(card, Puppet(says(1, sound)), 3).manifest.clock.device.underflows == 0
    played = np.concatenate(card.played)
    np.testing.assert_array_equal(np.trim_zeros(played), sound)


@pytest.mark.parametrize("turns", [0, 2], ids=["slower", "faster"])
def test_a_speaker_with_a_clock_of_its_own_is_brought_back_and_its_gaps_are_counted(turns):
    card = FakeCard(channel(1))
    card.speaker_turns = lambda tick: turns if tick % 50 == 49 else 1
    recording = hold(card, Puppet(says(29, noise(TICK, 0.1))), 30)
    sounded = next(tick for tick, block in enumerate(card.played) if block.any())
    assert sounded - 29 * 50 == pytest.approx(3, abs=2)  # left alone, it would be 29 ticks out
    assert 0 < recording.manifest.clock.device.underflows <= 10


def test_a_speaker_that_stops_ends_the_session():
    card = FakeCard(channel(1))
    card.speaker_turns = lambda tick: int(tick < 50)
    recording = hold(card, Puppet(), 60)
    assert "The speaker (Fake speaker) took no audio" in recording.manifest.clock.device.failure
    assert recording.manifest.length / RATE == pytest.approx(6, abs=0.1)


def test_a_frozen_machine_is_not_an_unplugged_microphone():
    """After a freeze, the loop may well wake before the sound card's thread does."""
    card = FakeCard(channel(1))

    def freeze(_):
        if len(card.played) == 50:
            loop = asyncio.get_running_loop()
            card.next_tick.cancel()
            loop.call_later(0.01, loop.block, 30)
            loop.call_later(30.05, card.tick)

    recording = hold(card, Puppet(), 2, freeze)
    assert (recording.manifest.clock.device.failure, recording.manifest.length) == (None, 2 * RATE)


def test_time_lost_to_overflows_is_not_drift():
    card = FakeCard(channel(1), overflow_s=5)

    def overflow_again(_):
        if len(card.played) % 250 == 10:
            card.overflow = len(card.played) + 5

    device = hold(card, Puppet(), 41, overflow_again).manifest.clock.device
    assert (device.overflows, device.drift_ppm) == (9, None)


def test_a_latency_across_an_overflow_is_left_out():
    agent = yielding()
    case = scored(hold(FakeCard(person(), overflow_s=asked_until() + 0.3), agent, 12))
    assert case.timing.response_latency_ms == []
    assert [e.latency_ms for e in case.events if e.kind == "yield"] == [pytest.approx(300, abs=40)]
    assert any("overflowed" in note and "left out" in note for note in case.notes)


def test_our_own_stall_is_not_the_agents_latency():
    ticks = []

    def stall(tick):
        ticks.append(tick)
        if len(ticks) == round((asked_until() + 0.1) * 50):
            asyncio.get_running_loop().block(0.3)

    agent = yielding()
    case = scored(hold(FakeCard(person()), agent, 12, stall))
    assert case.timing.response_latency_ms == []
    assert any("fell behind" in note for note in case.notes)


def test_an_unplugged_microphone_keeps_a_recording_that_scores():
    agent, card = yielding(), FakeCard(person(), unplugged_s=6)
    case = scored(hold(card, agent, 12))
    assert (case.status, case.duration_s, card.closed) == ("ok", 6, True)
    assert len(case.timing.response_latency_ms) == 1
    assert "ended early, at 6.0 s. The microphone (Fake microphone) gave no audio" in case.notes[0]


def test_an_agent_that_fails_is_an_error_with_its_audio_kept():
    agent = Puppet((2, Failure("The server hung up.")))
    case = scored(hold(FakeCard(person()), agent, 12))
    assert (case.status, case.reason, case.duration_s) == ("error", "The server hung up.", 2)


@pytest.mark.parametrize("barges_in", [False, True])
def test_echo_is_a_warning_and_never_the_user(barges_in):
    agent = yielding()
    recording, notices, _ = narrated(FakeCard(person(12, barges_in), echo=lambda _: 0.1), agent, 12)
    case = scored(recording)
    expected = ["take_turn", *["interrupt"] * barges_in]
    assert kinds(case, "user") == [text for who, text in notices if who == "you"] == expected
    assert len(case.speech["user"]) == len(expected)
    assert sum(text.startswith("Echo") for _, text in notices) == 1
    assert any(note.startswith("Echo") and "(-20 dB" in note for note in case.notes), case.notes


def test_echo_is_not_the_user_when_headphones_go_on_later():
    agent = Puppet(*(says(at_s, answer(5)) for at_s in range(5, 60, 8)))
    card = FakeCard(person(60, barges_in=False), echo=lambda at_s: 0.1 * (at_s < 19))
    assert len(scored(hold(card, agent, 60)).speech["user"]) == 1


def test_a_muted_microphone_is_pointed_out():
    recording, notices, _ = narrated(FakeCard(channel(4)), Puppet(), 4)
    assert ["muted" in text for _, text in notices] == [True]
    assert "No speech was found on the microphone" in scored(recording).notes[0]


def test_the_follower_loses_nothing_between_its_looks():
    said = channel(50, *((at_s, speech(QUESTION)) for at_s in (1, 14, 29, 44)))
    follower = Follower()
    for block in said.reshape(-1, from_s(0.5)):
        follower.feed(block, np.zeros_like(block))
        follower.look()
    assert [round(span.start / RATE) for span in follower.speech["user"]] == [1, 14, 29, 44]
    assert len({span.length for span in follower.speech["user"]}) == 1


def test_the_run_folder_is_an_ordinary_one(tmp_path, cli):
    run = tmp_path / "talk"
    for marks in (1, 0):  # the second adds to the first
        hold(FakeCard(person()), yielding(), 12, run=run, marks=marks)
    finish(Run.open(run), make_scorer())
    cases = json.loads((run / "results.json").read_text())["cases"]
    assert [(case["id"], case["marks_s"]) for case in cases] == [("live-1", [0]), ("live-2", [])]
    for command in (["report", run], ["replay", run], ["draft", run, "--out", "again.yaml"]):
        done = cli(*command)
        assert done.returncode == 0, done.stdout + done.stderr
    assert "agent_starts" in (tmp_path / "again.yaml").read_text()


def test_the_device_clock_is_never_pooled_with_the_wall_clock(tmp_path):
    hold(FakeCard(person()), Puppet(), 1, run=tmp_path / "talk")
    scripted = record(tmp_path, [{"pause": 1}], Puppet(), wall=True)
    assert {each.clock for each in score([tmp_path / "talk", scripted]).summary} == {"device", "wall"}
