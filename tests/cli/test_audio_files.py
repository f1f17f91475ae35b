"""One constructed call scores alike however it was saved, and files that hold no call say why."""

import json

import numpy as np
import pytest
import soundfile
import soxr

import duplex_sim
from duplex_sim.audio.files import read_mono
from duplex_sim.timebase import RATE
from tests.sounds import OBJECTION, answer, channel, noise, speech

TOLERANCE_S = 0.02
TELEPHONE_TOLERANCE_S = 0.04  # at 8 kHz the highest sounds at the edges of words are gone
QUIET = 10 ** (-30 / 20)
OPUS = {"rate": 48000, "format": "OGG", "subtype": "OPUS"}
CONTAINERS = {"a.wav": {}, "a.flac": {}, "a.mp3": {"rate": 44100}, "a.opus": OPUS}


@pytest.fixture(scope="module")
def call():
    """An answer, a barge-in that it yields to, and a second answer that outlasts a backchannel."""
    question = speech("Could you tell me about the next one?")
    user = channel(15, (0.5, question), (5.5, speech(OBJECTION)), (11.5, speech("Mm-hm.")))
    return np.stack([user, channel(15, (3.3, answer(2.6)), (10, answer(4)))], axis=1)


def save(path, audio, rate=RATE, **options):
    soundfile.write(path, audio if rate == RATE else soxr.resample(audio, RATE, rate), rate, **options)
    return path


@pytest.fixture(scope="module")
def original(call, tmp_path_factory):
    return duplex_sim.score(save(tmp_path_factory.mktemp("call") / "a.wav", call)).cases[0].model_dump()


def assert_alike(case, original, tolerance_s=TOLERANCE_S):
    def times(case):
        events = sorted(case["events"], key=lambda event: (event["kind"], event["speaker"]))
        return [(e["kind"], e["speaker"]) for e in events], [
            e[k] for e in events for k in ("start_s", "end_s")
        ]

    assert times(case)[0] == times(original)[0]
    assert times(case)[1] == pytest.approx(times(original)[1], abs=tolerance_s)


def test_the_original_holds_what_was_put_in_it(original):
    events = {(event["kind"], event["speaker"]): event for event in original["events"]}
    assert events["yield", "agent"]["latency_ms"] == pytest.approx(400, abs=10)
    assert events["backchannel", "user"]["start_s"] == pytest.approx(11.5, abs=0.01)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mu-law.wav", {"rate": 8000, "subtype": "ULAW"}),
        ("cd.wav", {"rate": 44100}),
        ("24-bit.wav", {"rate": 48000, "subtype": "PCM_24"}),
        ("8-bit.wav", {"subtype": "PCM_U8"}),
        ("float.wav", {"subtype": "FLOAT"}),
        ("a.flac", {}),
        ("a.mp3", {"rate": 44100}),
        ("a.opus", OPUS),
    ],
)
def test_formats_score_alike(call, original, tmp_path, name, options):
    (case,) = duplex_sim.score(save(tmp_path / name, call, **options)).cases
    assert_alike(case.model_dump(), original, TELEPHONE_TOLERANCE_S if "mu-law" in name else TOLERANCE_S)


@pytest.mark.parametrize(
    ("gain", "offset"), [(QUIET, 0), ([1, QUIET], 0), ([QUIET, 1], 0), (1, [0.1, -0.05]), (QUIET, 0.2)]
)
def test_levels_and_offsets_score_alike(call, original, tmp_path, gain, offset):
    (case,) = duplex_sim.score(save(tmp_path / "a.wav", call * gain + offset, 48000)).cases
    assert_alike(case.model_dump(), original)


def test_swapped_channels(call, original, tmp_path, cli):
    done = cli("score", save(tmp_path / "a.wav", call[:, ::-1]), "--swap-channels", "--json")
    assert json.loads(done.stdout)["cases"][0]["events"] == original["events"]


def test_an_mp3_is_not_garbled_where_blocks_meet(tmp_path):
    path = save(tmp_path / "a.mp3", answer(12))
    np.testing.assert_allclose(read_mono(path), soundfile.read(path)[0], atol=1e-4)


def test_an_mp3_that_states_no_length_is_read_whole(tmp_path):
    audio = np.concatenate([noise(RATE, 0.2), channel(20, (2, answer(3)), (15, answer(3)))])
    path = save(tmp_path / "a.mp3", audio, bitrate_mode="VARIABLE", compression_level=0.3)
    assert len(read_mono(path)) == len(audio)
    content = path.read_bytes()
    path.write_bytes(content[content.index(content[:2], 40) :])  # without the frame that holds the length
    assert soundfile.info(path).frames < 0.9 * len(audio)
    assert len(audio) <= len(read_mono(path)) < len(audio) + 0.1 * RATE


def test_a_file_past_the_longest_is_refused_from_its_header(tmp_path):
    path = tmp_path / "a.wav"
    soundfile.write(path, np.zeros((6 * 3600 * 10 + 1, 2)), 10)
    with pytest.raises(duplex_sim.InputError, match="maximum of 6 hours"):
        duplex_sim.score(path)


def test_a_wav_written_to_a_pipe_is_not_taken_for_truncated(call, original, tmp_path):
    content = bytearray(save(tmp_path / "a.wav", call).read_bytes())
    content[4:8] = content[40:44] = b"\xff" * 4  # the RIFF and data sizes
    (tmp_path / "a.wav").write_bytes(content)
    assert_alike(duplex_sim.score(tmp_path / "a.wav").cases[0].model_dump(), original)


def test_bleed_into_a_silent_channel_is_not_taken_for_a_mono_mix(call, tmp_path):
    (case,) = duplex_sim.score(save(tmp_path / "a.wav", call[:, :1] * [1, 0.1])).cases
    assert (len(case.speech["user"]), case.speech["agent"]) == (3, [])


@pytest.mark.parametrize(
    ("name", "gains"), [*((name, [1, 1]) for name in CONTAINERS), ("a.wav", [1, 0.8]), ("a.wav", [1, -1])]
)
def test_a_mono_mix_in_two_channels_is_known_for_one(tmp_path, name, gains):
    path = save(tmp_path / name, answer(3)[:, None] * gains, **CONTAINERS[name])
    assert duplex_sim.score(path).cases[0].mono


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_truncated_file_is_refused(call, tmp_path, name):
    path = save(tmp_path / name, call[: 6 * RATE], **CONTAINERS[name])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(duplex_sim.InputError, match="truncated"):
        duplex_sim.score(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (np.zeros((RATE, 3)), "has 3 channels"),
        (np.zeros((0, 2)), "no samples"),
        (np.full((RATE, 2), np.nan), "not numbers"),
        (b"", "is empty"),
        (b"<html>Not found</html>", "not audio"),
    ],
)
def test_a_file_that_holds_no_call_is_refused(tmp_path, content, cause):
    path = tmp_path / "a.wav"
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        save(path, content, subtype="FLOAT")
    with pytest.raises(duplex_sim.InputError, match=f"(?i)a.wav: .*{cause}"):
        duplex_sim.score(path)
