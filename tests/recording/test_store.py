"""Any recording comes back from disk as it went in, and its folder has a safe name."""

import itertools
import re
from pathlib import PureWindowsPath

import numpy as np
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from duplex_sim.audio.files import encode_flac
from duplex_sim.checks.check import Check
from duplex_sim.recording import format as stored
from duplex_sim.recording import store
from duplex_sim.recording.run import Plan, place_of
from duplex_sim.scenario.cases import Case
from duplex_sim.scenario.conditions import Network, Noise, Telephone
from duplex_sim.scenario.schema import Role, Step
from duplex_sim.scenario.sweeps import Swept

text = st.text(max_size=12) | st.just('a\r\n"b"\u2028\x85\x00 ')
words = st.from_regex(r"\w[ -~é語]{0,8}", fullmatch=True).map(lambda word: f"a{word}")
number = st.floats(allow_nan=False, allow_infinity=False)
json = st.recursive(
    st.none() | st.booleans() | st.integers() | number | text,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(text, inner, max_size=2),
    max_leaves=4,
)
checks = st.builds(Check, action=st.just("take_turn"), within_ms=st.integers(0, 9000)) | st.just(
    Check(action="listen", in_conflict="backchannel", window_s=(0.1, 2))
)
steps = st.one_of(
    st.builds(Step, say=words, label=st.sampled_from([None, "aside"]), expect=st.lists(checks, max_size=2)),
    st.builds(Step, play=words, transcript=st.none() | text),
    st.builds(Step, cough=st.integers(0, 9)),
    st.builds(Step, pause=st.floats(0, 3600)),
    st.builds(Step, wait=st.just("agent_starts"), timeout_s=st.none() | st.floats(0, 60)),
)
line = [Noise(snr_db=-1.5, file="a.wav", sha256="0" * 64), Telephone(), Network(delay_ms=80, jitter_ms=0.1)]
cases = st.builds(
    Case,
    id=text,
    prompt=text,
    level=st.sampled_from([None, "L4a"]),
    role=st.none() | st.builds(Role, persona=words, thresholds=st.just({"yield": {"within_ms": 5}})),
    steps=st.lists(steps, max_size=4),
    conditions=st.sampled_from([None, line]),
    swept=st.none() | st.builds(Swept, value=number),
)
readings = st.lists(st.integers(0, 10**10), max_size=4)
place = st.integers(0, 2**32)
arrivals = st.one_of(
    st.builds(
        stored.AudioArrived, at=place, start=place, length=st.integers(9, 2**32), heard=st.integers(0, 9)
    ),
    st.builds(stored.TextArrived, at=place, start=place, text=text),
    st.builds(stored.Cleared, at=place, dropped=place),
    *(st.builds(kind, at=place) for kind in (stored.UtteranceEnded, stored.Marked)),
    *(st.builds(kind, at=place, end=place) for kind in (stored.Underrun, stored.Glitch)),
)
milliseconds = st.integers(0, 999)
devices = st.builds(
    stored.DeviceHealth, **dict.fromkeys(("input_latency_ms", "output_latency_ms", "buffer_ms"), milliseconds)
)


@st.composite
def recordings(draw):
    audio = draw(arrays(np.int16, st.tuples(st.integers(1, 5000), st.just(2))))
    case, status = draw(cases), draw(st.sampled_from(["ok", "error", "invalid"]))
    played = len(case.steps) if status == "ok" else draw(st.integers(0, len(case.steps)))
    edges = sorted(draw(st.lists(st.integers(0, len(audio)), min_size=played + 1, max_size=played + 1)))
    log = [
        stored.StepPlayed(at=at, end=end, index=index, speech=[(at, end)] * bool(case.steps[index].say))
        for index, (at, end) in enumerate(itertools.pairwise(edges))
    ]
    log += draw(st.lists(arrivals, max_size=6))
    log.append(stored.Ticks(at=len(audio), lateness_us=draw(readings), compute_us=draw(readings)))
    manifests = st.builds(
        stored.Manifest,
        case=st.just(case),
        status=st.just(status),
        reason=st.none() | text,
        length=st.just(len(audio)),
        agent=st.builds(stored.AgentInfo, name=text, details=st.dictionaries(text, json, max_size=2)),
        clock=st.builds(stored.ClockHealth, lateness_p99_ms=st.none() | number, device=st.none() | devices),
    )
    return draw(manifests), log, audio


@given(recordings())
def test_any_recording_survives_a_round_trip(tmp_path_factory, recording):
    manifest, log, audio = recording
    ((folder := tmp_path_factory.mktemp("stored")) / "audio.flac").write_bytes(encode_flac(audio))
    store.save(folder, manifest, log)
    loaded = store.load(folder)
    assert (loaded.manifest, loaded.log) == (manifest, log)
    assert np.array_equal(soundfile.read(loaded.audio_path, dtype="int16")[0], audio)


def test_names_stay_inside_the_run_apart_and_legal_on_windows():
    awkward = ["..", "../../up", "/root", "C:\\x", "CON", "nul.txt", "a.", "a ", "a:b", "A", "a", "", "a-r2"]
    alike = [f"{'long' * 20}{n}" for n in range(10)] + [chr(0x4E00 + n) for n in range(20_000)]
    places = [place_of(name, name, repeat) for name in awkward for repeat in (1, 2)]
    places += [place_of("agent", name, 1) for name in alike]
    assert len({place.lower() for place in places}) == len(places)
    assert all(re.fullmatch(r"\w[\w-]{6,80}/\w[\w-]{6,80}", place, re.ASCII) for place in places)
    assert not any(PureWindowsPath(place).is_reserved() for place in places[:50])
    Plan(scenario="any", recordings={place: {"case": ""} for place in places})
