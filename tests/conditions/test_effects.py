"""Each effect, measured from the audio that the agent would be given."""

import io
from pathlib import Path

import numpy as np
import pytest
import soundfile

from duplex_sim.audio import conditions as effects
from duplex_sim.audio.samples import silence, to_pcm16
from duplex_sim.engine.impaired_line import ImpairedLine, Materials
from duplex_sim.scenario.cases import Case
from duplex_sim.scenario.conditions import combined, parse
from duplex_sim.timebase import RATE, TICK

SPEECH = (np.random.default_rng(1).laplace(size=2 * RATE) * 0.04).astype(np.float32)


def channel(*specs, conversation="call", repeat=1, noise=None, speech=SPEECH):
    conditions = combined(parse(spec, Path()) for spec in specs)
    case = Case(id="a", conversation=conversation, prompt="", voice="", steps=[], conditions=conditions)
    return ImpairedLine(case, Materials(speech, noise), repeat)


def through(line, said, played=None, chunks=(RATE,)):
    played, at, sizes = silence(len(said)) if played is None else played, 0, list(chunks)
    delivered = []
    while at < len(said):
        sizes.append(size := sizes.pop(0))
        delivered += line.send(said[at : at + size], played[at : at + size], at := at + size)
    return np.concatenate(delivered).astype(float)


def db(samples, against):
    return 10 * np.log10(np.mean(np.square(samples)) / np.mean(np.square(against)))


def tone(hertz, level=0.3):
    return (level * np.sin(2 * np.pi * hertz * np.arange(RATE) / RATE)).astype(np.float32)


def band_db(samples, low, high):
    power, hertz = np.abs(np.fft.rfft(samples)) ** 2, np.fft.rfftfreq(len(samples), 1 / RATE)
    return 10 * np.log10(power[(low <= hertz) & (hertz < high)].sum() / power.sum())


def gain_db(spec, hertz):
    return db(through(channel(spec), tone(hertz))[RATE // 2 :] + 1e-9, tone(hertz))


def click():
    return np.concatenate([np.float32([0.99]), silence(4 * RATE - 1)])


def runs(flags):
    edges = np.flatnonzero(np.diff(np.concatenate([[0], flags, [0]]).astype(int)))
    return edges[1::2] - edges[::2]


@pytest.mark.parametrize("kind", ["pink", "white"])
@pytest.mark.parametrize("snr_db", [-5, 10, 30])
def test_noise_has_its_snr_against_the_speech(kind, snr_db):
    said = np.concatenate([SPEECH, silence(18 * RATE)])  # pauses must not lower the speech level
    noise = through(channel(f"noise:snr_db={snr_db},kind={kind}"), said) - said
    assert db(SPEECH, noise) == pytest.approx(snr_db, abs=0.15)
    rise_db = band_db(noise, 4000, 8000) - band_db(noise, 500, 1000)
    assert rise_db == pytest.approx({"pink": 0, "white": 9}[kind], abs=0.3)


def test_recorded_noise_is_looped_at_its_snr():
    noise = through(channel("noise:snr_db=6", noise=to_pcm16(tone(440, 0.01))), silence(5 * RATE))
    assert db(SPEECH, noise) == pytest.approx(6, abs=0.02)
    assert band_db(noise, 435, 445) > -0.01


def test_bursts_have_their_rate_length_and_level():
    heard = through(channel("bursts:snr_db=3,per_minute=60,length_ms=200"), silence(300 * RATE))
    frames = heard.reshape(-1, 48)
    sounding = frames.any(axis=1)
    assert len(runs(sounding)) / 5 == pytest.approx(60, rel=0.15)
    assert np.median(runs(sounding)) * 2 == pytest.approx(205, abs=3)  # with its 5 ms fade
    assert db(SPEECH, frames[sounding]) == pytest.approx(3, abs=0.4)


@pytest.mark.parametrize("cutoff", [100, 400, 1500])
def test_muffling_has_its_cutoff_and_slope(cutoff):
    spec = f"muffle:cutoff_hz={cutoff}"
    assert gain_db(spec, cutoff // 4) == pytest.approx(0, abs=0.1)
    assert gain_db(spec, cutoff) == pytest.approx(-3, abs=0.1)
    assert gain_db(spec, 2 * cutoff) == pytest.approx(-24.5, abs=1.1)
    assert through(channel(spec), click()).argmax() / RATE < 0.5 / cutoff


@pytest.mark.parametrize("rt60_s", [0.2, 0.8, 3])
def test_reverberation_has_its_rt60_and_keeps_the_level(rt60_s):
    response = through(channel(f"reverb:rt60_s={rt60_s},direct_db=-5"), click())
    left = np.cumsum(np.square(response[:0:-1]))[::-1]  # Schroeder's integral, read from -5 to -25 dB
    first, last = (np.argmax(left < left[0] * 10 ** (-down / 10)) for down in (5, 25))
    assert 3 * (last - first) / RATE == pytest.approx(rt60_s, rel=0.06)
    assert response.argmax() == 0
    assert 10 * np.log10(response[0] ** 2 / left[0]) == pytest.approx(-5, abs=0.1)
    assert db(response, click()) == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("percent", [1, 20, 80])
def test_clipping_flattens_its_share_and_keeps_the_level(percent):
    heard = through(channel(f"clip:percent={percent}"), SPEECH)
    assert 100 * np.mean(np.abs(heard) == np.abs(heard).max()) == pytest.approx(percent, abs=0.2)
    assert db(heard, SPEECH) == pytest.approx(0, abs=0.01)


def test_the_telephone_passes_only_its_band():
    for hertz, expected_db in {300: -3, 1000: 0, 3000: 0, 3400: -3}.items():
        assert gain_db("telephone", hertz) == pytest.approx(expected_db, abs=0.2)
    assert gain_db("telephone", 100) < -35
    assert gain_db("telephone", 5000) < -50
    assert band_db(through(channel("telephone"), SPEECH), 4000, 12_001) < -45
    assert through(channel("telephone"), click()).argmax() <= RATE // 1000


@pytest.mark.parametrize("level", [0.03, 0.5])
def test_the_telephone_adds_mu_laws_noise_whatever_the_level(level):
    heard = through(channel("telephone"), tone(1014, level))[RATE // 2 :]
    rest_db = 10 * np.log10(1 - 10 ** (band_db(heard, 1010, 1018) / 10))
    assert -42 < rest_db < -34


def test_mu_law_is_libsndfiles_g711():
    every = np.arange(-32767, 32768).astype(np.int16)
    soundfile.write(file := io.BytesIO(), every, 8000, format="WAV", subtype="ULAW")
    decoded, _ = soundfile.read(io.BytesIO(file.getvalue()), dtype="int16")
    assert np.array_equal(effects.mu_law(every / 32768) * 32768, decoded)


@pytest.mark.parametrize(("percent", "burst_ms"), [(5, 20), (10, 100), (70, 200)])
def test_loss_has_its_rate_and_burst_length(percent, burst_ms):
    line = channel(f"loss:percent={percent},burst_ms={burst_ms}")
    packets = through(line, np.full(900 * RATE, 0.25, np.float32)).reshape(-1, TICK)
    lost = ~packets.any(axis=1)
    assert (packets[~lost] == 0.25).all()
    assert 100 * lost.mean() == pytest.approx(percent, rel=0.12)
    assert 20 * runs(lost).mean() == pytest.approx(burst_ms, rel=0.1)


def test_a_short_call_loses_its_share_too():
    firsts = [through(channel("loss:percent=50", repeat=n), tone(500)[:TICK]).any() for n in range(300)]
    assert np.mean(firsts) == pytest.approx(0.5, abs=0.1)


def test_echo_has_its_level_and_delay():
    heard = through(channel("echo:level_db=-20,delay_ms=130"), silence(len(SPEECH)), played=SPEECH)
    late = 130 * RATE // 1000
    assert not heard[:late].any()
    assert heard[late:] == pytest.approx(0.1 * SPEECH[:-late], abs=3e-5)


def test_delay_wanders_by_its_jitter_around_its_mean_and_nothing_overtakes():
    line, sent = channel("network:delay_ms=80,jitter_ms=30"), np.arange(0, 120 * RATE, TICK)
    up, down = (np.array([way.arrival(int(at)) for at in sent]) for way in (line.up, line.down))
    for arrivals in (up, down):
        delays_ms = (arrivals - sent) * 1000 / RATE
        assert delays_ms.mean() == pytest.approx(80, abs=1)
        assert 50 <= delays_ms.min() < 52
        assert 108 < delays_ms.max() <= 110
        assert (np.diff(arrivals) >= 0).all()
    assert abs(np.corrcoef(up - sent, down - sent)[0, 1]) < 0.1


RANDOM = ["noise:snr_db=5", "bursts:snr_db=0,per_minute=100", "reverb:rt60_s=0.4", "loss:percent=30"]
OTHERS = ["clip:percent=10", "muffle:cutoff_hz=200", "echo:level_db=-6", "telephone"]


@pytest.mark.parametrize("specs", [*([spec] for spec in RANDOM + OTHERS), RANDOM + OTHERS], ids=str)
def test_chunking_changes_nothing(specs):
    whole, ticks, ragged = (
        through(channel(*specs), SPEECH, SPEECH[::-1], chunks)
        for chunks in ([len(SPEECH)], [TICK], [1, 7, 479, 1000, 2, 481])
    )
    assert np.abs(whole - SPEECH).max() > 0.01
    assert np.array_equal(whole, ticks)
    assert np.array_equal(whole, ragged)


@pytest.mark.parametrize("spec", RANDOM)
def test_the_seed_the_speech_and_the_repeat_change_the_draw_and_the_cases_name_does_not(spec):
    first = through(channel(spec), SPEECH)
    assert np.array_equal(first, through(channel(spec, conversation="other"), SPEECH))
    for other in (channel(f"{spec},seed=1"), channel(spec, speech=-SPEECH), channel(spec, repeat=2)):
        assert not np.array_equal(first, through(other, SPEECH))


def test_swept_values_share_one_noise():
    loud, faint = (through(channel(f"noise:snr_db={snr_db}"), silence(RATE)) for snr_db in (0, 20))
    assert faint == pytest.approx(loud / 10, abs=3e-5)


def test_a_user_who_never_speaks_gets_noise_against_a_usual_level():
    heard = through(channel("noise:snr_db=10", "clip:percent=5", speech=silence(0)), silence(5 * RATE))
    assert db(heard, np.ones(1)) == pytest.approx(-36, abs=0.3)


def test_the_convolver_convolves():
    taps = np.random.default_rng(0).standard_normal(1700)
    signal = SPEECH[:5000].astype(np.float64)
    assert effects.Convolver(taps).process(signal) == pytest.approx(
        np.convolve(signal, taps)[:5000], abs=1e-9
    )
