"""Whatever recorders write is read whole and in time, or refused with the cause."""

import os
import socket
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile

from duplex_sim.audio.files import read_call, read_mono
from duplex_sim.errors import InputError
from duplex_sim.timebase import RATE

LENGTH_S = 4
ONSETS_S = ([0, 2], [1, 3.5])  # of each channel's half-second chirps: the very start and the very end


def sound(rate):
    time = np.arange(rate // 2) / rate
    audio = np.random.default_rng(0).normal(0, 0.002, (LENGTH_S * rate, 2)).astype(np.float32)
    for channel, onsets in enumerate(ONSETS_S):
        for start in (round(onset * rate) for onset in onsets):
            audio[start : start + len(time), channel] += 0.4 * np.sin(2 * np.pi * (300 + 900 * time) * time)
    return audio


def onsets_s(channel):
    """Each chirp must be there for its whole length."""
    loud = np.convolve(np.abs(channel) > 0.1, np.ones(96))[: len(channel)] > 0
    starts, ends = np.flatnonzero(np.diff(loud, prepend=False, append=False)).reshape(-1, 2).T / RATE
    assert ends - starts == pytest.approx(0.5, abs=0.02)
    return starts


def encode(path, codec, rate, *tracks, lost=(), **options):
    """Each track is its samples and its start. `lost` are the numbers of packets that never arrived."""
    with av.open(str(path), "w", options=options) as container:
        tracks = tracks or [(sound(rate), 0)]
        layouts = ["mono" if audio.shape[1] == 1 else "stereo" for audio, _ in tracks]
        extra = {"bit_rate": 64_000} if codec in ("wmav2", "mp2") else {}
        streams = [container.add_stream(codec, rate=rate, layout=layout, **extra) for layout in layouts]
        for stream, layout, (audio, start_s) in zip(streams, layouts, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(audio.T), "fltp", layout)
            frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), round(start_s * rate)
            packets = [*stream.encode(frame), *stream.encode(None)]
            container.mux([packet for number, packet in enumerate(packets) if number not in lost])
    return path


def call(*paths):
    return np.concatenate(list(read_call(*paths)))


def assert_in_time(audio, delay_s=0):
    for channel, expected in zip(audio.T, ONSETS_S, strict=False):
        assert onsets_s(channel) - delay_s == pytest.approx(expected, abs=0.005)


STATED = {
    "a.m4a": ("aac", 16000, {}),
    "fast.mp4": ("aac", 44100, {"movflags": "faststart"}),
    "a.webm": ("libopus", 48000, {}),
    "live.webm": ("libopus", 48000, {"live": "1"}),
    "a.mka": ("aac", 48000, {}),
    "flac.mka": ("flac", 16000, {}),
    "a.opus": ("libopus", 48000, {}),
    "a.mp3": ("libmp3lame", 22050, {}),
    "a.flac": ("flac", 16000, {}),
    "a.wav": ("pcm_s24le", 16000, {}),
    "rf64.wav": ("pcm_s16le", 16000, {"rf64": "always"}),
    "a.w64": ("pcm_s16le", 16000, {}),
    "a.aiff": ("pcm_s16be", 16000, {}),
    "a.au": ("pcm_mulaw", 8000, {}),
    "a.caf": ("pcm_s16le", 8000, {}),
    "a.sph": None,
}


@pytest.mark.parametrize("name", STATED)
def test_a_file_is_read_whole_and_in_time_and_no_part_of_it_passes_for_it(tmp_path, name):
    path = tmp_path / name
    if name == "a.mp3":  # Below 32 kHz, the FFmpeg in PyAV 19 writes the wrong delay into an MP3's header.
        soundfile.write(path, sound(22050), 22050)
    elif STATED[name]:
        codec, rate, options = STATED[name]
        encode(path, codec, rate, **options)
    else:
        soundfile.write(path, sound(8000), 8000, "ULAW", format="NIST")
    assert_in_time(call(path))
    content = path.read_bytes()
    for share in (0.4, 0.93):
        path.write_bytes(content[: round(len(content) * share)])
        with pytest.raises(InputError, match="truncated"):
            call(path)


@pytest.mark.parametrize(
    ("name", "codec", "delay", "options"),
    [
        ("a.mp3", "libmp3lame", 1105, {"write_xing": "0"}),
        ("a.aac", "aac", 1024, {}),
        ("a.mp4", "aac", 1024, {"movflags": "empty_moov", "frag_duration": "1000000"}),
    ],
)
def test_a_codec_delay_that_no_header_states_is_the_same_on_both_channels(
    tmp_path, name, codec, delay, options
):
    assert_in_time(call(encode(tmp_path / name, codec, 16000, **options)), delay / 16000)


@pytest.mark.parametrize("tag", [b"TAG" + bytes(125), b"APETAGEX" + bytes(400)])
@pytest.mark.parametrize("name", ["a.mp3", "a.wav", "a.flac", "a.m4a"])
def test_an_appended_tag_is_neither_audio_nor_damage(tmp_path, name, tag):
    path = encode(tmp_path / name, *STATED[name][:2])
    plain = call(path)
    path.write_bytes(path.read_bytes() + tag)
    assert np.array_equal(call(path), plain)


@pytest.mark.parametrize("name", ["a.flac", "a.webm", "live.webm"])
def test_a_file_with_a_hole_is_refused(tmp_path, name):
    codec, rate, options = STATED[name]
    content = (path := encode(tmp_path / name, codec, rate, **options)).read_bytes()
    for hole in (b"", bytes(9000)):
        path.write_bytes(content[:15000] + hole + content[24000:])
        with pytest.raises(InputError, match="damaged"):
            call(path)


@pytest.mark.parametrize(("name", "endian"), [("a.wav", "big"), ("a.au", "little"), ("a.aiff", "little")])
def test_an_unusual_byte_order_is_named_and_not_read_as_noise(tmp_path, name, endian):
    soundfile.write(tmp_path / name, sound(8000), 8000, "PCM_24", endian.upper())
    with pytest.raises(InputError, match=f"{endian}-endian.*sox"):
        read_mono(tmp_path / name)


def test_telephone_codecs(tmp_path):
    soundfile.write(tmp_path / "a.gsm", sound(8000)[:, 0], 8000, "GSM610", format="RAW")
    soundfile.write(tmp_path / "gsm.wav", sound(8000)[:, 0], 8000, "GSM610")
    for name in ("a.g722", "g722.wav"):
        encode(tmp_path / name, "g722", 16000, (sound(16000)[:, :1], 0))
    for path in tmp_path.iterdir():
        assert onsets_s(read_mono(path)) == pytest.approx(ONSETS_S[0], abs=0.015), path


@pytest.mark.parametrize(("name", "codec"), [("a.mka", "libopus"), ("a.mka", "flac"), ("a.ogg", "libopus")])
def test_two_tracks_keep_their_own_starts(tmp_path, name, codec):
    audio = sound(48000)
    tracks = (audio[: 3 * 48000, :1], 7), (audio[24000:, 1:], 7.5)
    assert_in_time(call(encode(tmp_path / name, codec, 48000, *tracks)))


@pytest.mark.parametrize(("name", "codec"), [("a.ts", "aac"), ("a.ts", "mp2"), ("a.wma", "wmav2")])
def test_two_tracks_with_the_same_unstated_delay_keep_their_distance(tmp_path, name, codec):
    audio = np.pad(sound(32000), ((16000, 16000), (0, 0)))
    user, agent = call(encode(tmp_path / name, codec, 32000, (audio[:, :1], 7), (audio[16000:, 1:], 7.5))).T
    assert onsets_s(agent) - onsets_s(user) == pytest.approx([1, 1.5], abs=0.01)


@pytest.mark.parametrize("rate", [8000, 44100])
def test_an_mp3_with_no_header_is_aligned_with_a_wav_only_if_its_encoder_is_known(tmp_path, rate):
    soundfile.write(user := tmp_path / "user.wav", sound(16000)[:, 0], 16000)
    silent_end = np.pad(sound(rate)[:, 1:], ((0, rate), (0, 0)))
    agent = encode(tmp_path / "agent.mp3", "libmp3lame", rate, (silent_end, 0), write_xing="0")
    assert_in_time(call(user, agent), delay_s=1105 / rate)  # The WAV is moved to match.
    agent.write_bytes(agent.read_bytes().replace(b"LAME", b"UUUU"))
    with pytest.raises(InputError, match=r"agent\.mp3: its timing cannot be recovered"):
        call(user, agent)


@pytest.mark.parametrize(("name", "codec"), [("a.aac", "aac"), ("a.ts", "aac"), ("a.wma", "wmav2")])
def test_an_unknown_delay_beside_another_format_is_refused(tmp_path, name, codec):
    soundfile.write(user := tmp_path / "user.wav", sound(16000)[:, 0], 16000)
    with pytest.raises(InputError, match="timing cannot be recovered"):
        call(user, encode(tmp_path / name, codec, 32000, (sound(32000)[:, 1:], 0)))


@pytest.mark.parametrize(
    ("suffix", "subtype", "rate"),
    [
        *((suffix, "ULAW", 8000) for suffix in (".ul", ".ulaw", ".ULAW", ".pcmu")),
        *((suffix, "ALAW", 8000) for suffix in (".al", ".alaw")),
        *((f".sln{name}", "PCM_16", rate) for name, rate in (("", 8000), (16, 16000), (44, 44100))),
    ],
)
def test_a_headerless_file_is_read_as_its_suffix_says(tmp_path, suffix, subtype, rate):
    paths = [tmp_path / f"{side}{suffix}" for side in ("user", "agent")]
    for path, channel in zip(paths, sound(rate).T, strict=True):
        soundfile.write(path, channel, rate, subtype, "little", format="RAW")
    assert_in_time(call(*paths))


def test_a_raw_file_says_what_it_lacks_and_a_header_outranks_a_suffix(tmp_path):
    soundfile.write(path := tmp_path / "a.raw", sound(8000), 8000, "PCM_16", "little", format="RAW")
    with pytest.raises(InputError, match=r"timing cannot be recovered.*-ar 8000 -ac 2"):
        call(path)
    for name in ("wav.raw", "wav.ulaw"):
        soundfile.write(tmp_path / "a.wav", sound(16000), 16000)
        assert_in_time(call((tmp_path / "a.wav").rename(tmp_path / name)))


@pytest.mark.parametrize("name", ["a.webm", "a.mp4"])
@pytest.mark.parametrize("lost", [[40], [40, 41], [30, 33, 36, 80, 81, *range(130, 170)]])
def test_even_one_missing_packet_moves_nothing(tmp_path, name, lost):
    assert_in_time(call(encode(tmp_path / name, "libopus", 48000, lost=lost)))


def test_late_timestamps_that_catch_up_are_no_gap(tmp_path):
    plain = encode(tmp_path / "plain.webm", "libopus", 48000)
    with av.open(str(plain)) as source, av.open(str(tmp_path / "jitter.webm"), "w") as copy:
        stream = copy.add_stream_from_template(source.streams.audio[0])
        for number, packet in enumerate(packet for packet in source.demux() if packet.size):
            packet.pts = packet.dts = packet.pts + (0, 0, 55, 40, 25, 10)[number % 6] * (number < 192)
            packet.stream = stream
            copy.mux(packet)
    assert_in_time(call(tmp_path / "jitter.webm"))


def test_a_gap_in_an_ogg_is_placed_only_if_each_packet_has_its_own_page(tmp_path):
    lost = range(130, 170)
    assert_in_time(call(encode(tmp_path / "a.ogg", "libopus", 48000, lost=lost, page_duration="1")))
    with pytest.raises(InputError, match="timing cannot be recovered"):
        call(encode(tmp_path / "b.ogg", "libopus", 48000, lost=lost))


def test_two_files_of_different_formats_make_a_call(tmp_path):
    soundfile.write(user := tmp_path / "user.mp3", sound(8000)[:24000, :1], 8000)
    agent = encode(tmp_path / "agent.m4a", "aac", 44100, (sound(44100)[:, 1:], 0))
    assert_in_time(call(user, agent))


@pytest.mark.parametrize("name", ["a.webm", "a.mka"])
def test_packets_that_were_never_sent_are_silence(tmp_path, name):
    assert_in_time(call(encode(tmp_path / name, "libopus", 48000, lost=range(130, 170))))


def test_a_tag_that_is_not_utf_8_does_no_harm(tmp_path):
    with soundfile.SoundFile(path := tmp_path / "a.flac", "w", 16000, 2) as file:
        file.title = "Cafe"
        file.write(sound(16000))
    path.write_bytes(path.read_bytes().replace(b"=Cafe", "=Café".encode("latin-1"), 1))
    assert "Café".encode("latin-1") in path.read_bytes()
    assert_in_time(call(path))


@pytest.mark.parametrize("declared", [0, 1000, 128_000, 0x7FFFFFFF, 0xFFFFFFFF])
@pytest.mark.parametrize("spare", [b"", b"\0\0\0"])
def test_a_wav_whose_header_was_never_finished_is_read_whole(tmp_path, declared, spare):
    soundfile.write(path := tmp_path / "a.wav", sound(16000), 16000)
    whole, content = call(path), bytearray(path.read_bytes())
    content[4:8] = content[40:44] = declared.to_bytes(4, "little")
    path.write_bytes(content + spare)
    assert np.array_equal(call(path), whole)


def test_a_chunk_after_a_wavs_audio_is_not_audio_and_a_second_file_is_refused(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", sound(16000), 16000)
    whole, content = call(path), path.read_bytes()
    path.write_bytes(content + b"LIST" + (400).to_bytes(4, "little") + b"x" * 400)
    assert np.array_equal(call(path), whole)
    path.write_bytes(content * 2)
    with pytest.raises(InputError, match="damaged"):
        call(path)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("name", [b"caf\xe9.wav", b"a.\xe9", b"concat:a|b.wav", b"%d.wav", "通话".encode()])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    soundfile.write(tmp_path / "a.wav", sound(8000), 8000)
    monkeypatch.chdir(tmp_path)
    assert_in_time(call((tmp_path / "a.wav").rename(os.fsdecode(name))))


@pytest.mark.parametrize("suffix", [".wav", ".m3u8", ".ffconcat", ".mp3"])
def test_a_playlist_opens_no_other_file_or_address(tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "real.aac", "aac", 16000)
    with socket.create_server(("127.0.0.1", 0)) as server:
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{}\n#EXT-X-ENDLIST\n"
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.aac"
        for text in ("ffconcat version 1.0\nfile real.aac\n", *map(playlist.format, ("real.aac", url))):
            (path := tmp_path / f"list{suffix}").write_text(text)
            with pytest.raises(InputError, match="not audio"):
                read_mono(path)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_speaking_and_recording_do_not_load_pyav(tmp_path):
    (tmp_path / "a.yaml").write_text("cases: [{id: a, user: [{say: Good morning.}]}]")
    code = "import sys, duplex_sim; duplex_sim.run('a.yaml', 'silent'); sys.exit('av' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0
