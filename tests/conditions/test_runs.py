"""Line conditions in whole runs."""

import asyncio
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile

import duplex_sim
from duplex_sim import InputError
from duplex_sim.agents.registry import resolve
from duplex_sim.figures.comparison import compare
from duplex_sim.recording import store
from duplex_sim.recording.recording import AGENT_INPUT, AUDIO
from duplex_sim.report.html.page import plot
from duplex_sim.scenario.load import load_scenario
from duplex_sim.timebase import RATE
from tests.puppet import Puppet, perform, record, says

ONE_CASE = (
    "cases: [{id: ask, user: [{say: Are you open today, expect: {action: take_turn, within_ms: 900}}]}]"
)
BARGE_IN = [
    {"say": "Are you open today?", "expect": "take_turn"},
    {"wait": "agent_starts"},
    {"pause": 1},
    {"say": "Sorry, I only need Sunday.", "expect": "yield"},
]


def heard(case):
    return soundfile.read(Path(case.path, AGENT_INPUT))[0]


def write_hum(path, hertz=120):
    soundfile.write(path, 0.01 * np.sin(2 * np.pi * hertz * np.arange(16_000) / 16_000), 16_000)


@pytest.fixture(scope="module")
def reference():
    agent = resolve("reference", {}).agent
    asyncio.run(agent.load())
    return agent


@pytest.mark.parametrize("wall", [False, True])
def test_delay_shows_in_every_latency_by_the_round_trip(tmp_path, reference, wall):
    clean = perform(tmp_path, BARGE_IN, reference, wall)
    for delay_ms in (7, 130):
        slow = perform(tmp_path, BARGE_IN, reference, wall, conditions=f"network:delay_ms={delay_ms}")
        assert slow.timing.fcl_ms[0] - clean.timing.fcl_ms[0] == pytest.approx(2 * delay_ms, abs=1)
        for before, after in zip(clean.checks, slow.checks, strict=True):  # speech is found on a 5 ms grid
            assert after.latency_ms - before.latency_ms == pytest.approx(2 * delay_ms, abs=5)


@pytest.mark.parametrize("wall", [False, True])
def test_jitter_moves_arrivals_in_both_directions_and_loses_nothing(tmp_path, wall):
    async def answer_at_once(number, line):
        line.send(duplex_sim.Text(str(number)))

    puppet, line = Puppet(on_frame=answer_at_once), "network:delay_ms=60,jitter_ms=25"
    recording = store.load(record(tmp_path, [{"pause": 30}], puppet, wall, conditions=line))
    answers = [entry for entry in recording.log if entry.type == "text"]
    assert [int(answer.text) for answer in answers] == list(range(1, len(answers) + 1))
    trips_ms = np.array([answer.at * 1000 / RATE - 20 * int(answer.text) for answer in answers])
    assert trips_ms.mean() == pytest.approx(120, abs=2)
    assert 70 <= trips_ms.min() < 90  # one direction alone could not go below 95, or above 145
    assert 150 < trips_ms.max() <= 171


def test_the_agent_learns_what_was_played_only_across_the_network(tmp_path):
    told_at = []

    async def watch(number, line):
        told_at.extend([number * 20] * len(puppet.reports))

    puppet = Puppet(says(0.2, np.full(RATE // 2, 0.1)), on_frame=watch)
    record(tmp_path, [{"pause": 2}], puppet, conditions="network:delay_ms=100")
    assert told_at[0] == 800  # played from 0.3 to 0.8 s, and told with the frame that left then


def test_the_agent_hears_the_stored_audio_and_the_recording_stays_clean(tmp_path):
    reply = says(2, 0.2 * np.sin(np.arange(RATE) / 9))
    clean = record(tmp_path, BARGE_IN[:1], Puppet(reply))
    line = ["noise:snr_db=10", "echo:level_db=-10"]
    noisy = record(tmp_path, BARGE_IN[:1], puppet := Puppet(reply), conditions=line)
    assert (clean / AUDIO).read_bytes() == (noisy / AUDIO).read_bytes()
    assert not (clean / AGENT_INPUT).exists()
    given, _ = soundfile.read(noisy / AGENT_INPUT)
    assert np.array_equal(given, np.concatenate(puppet.frames))

    user, agent = soundfile.read(noisy / AUDIO)[0].T
    noise = given - user - 10**-0.5 * np.concatenate([np.zeros(RATE // 10), agent[: -RATE // 10]])
    speech = np.concatenate([user[start:end] for start, end in store.load(noisy).steps[0].speech])
    assert 20 * np.log10(speech.std() / noise.std()) == pytest.approx(10, abs=0.2)


def test_a_control_run_hears_the_same_line_until_the_barge_in(scenario, tmp_path):
    path = scenario(json.dumps({"conditions": "noise:snr_db=20", "cases": [{"id": "a", "user": BARGE_IN}]}))
    [case] = duplex_sim.run(path, control=True, out=tmp_path / "run").cases
    control, _ = soundfile.read(Path(case.path, "control-3", AGENT_INPUT))
    until = store.load(Path(case.path)).steps[3].at
    assert np.array_equal(control[:until], heard(case)[:until])


def test_levels_share_their_audio_and_repeats_do_not(scenario, tmp_path):
    roles = "conditions: noise:snr_db=10\nlevels: [L1, L2]\nroles: {r: {persona: A, directive: B}}\n"
    path = scenario(roles + "cases: [{id: a, role: r, user: [pause: 1]}]")
    cases = duplex_sim.run(path, Puppet(), repeat=2, out=tmp_path / "run").cases
    audio = {(case.level, case.repeat): heard(case) for case in cases}
    assert np.array_equal(audio["L1", 2], audio["L2", 2])
    assert not np.array_equal(audio["L1", 1], audio["L1", 2])


def test_a_case_adds_to_the_file_and_a_flag_overrides_both(scenario, tmp_path):
    path = scenario(
        "conditions: [telephone, noise:snr_db=20]\ncases:\n- {id: a, user: [pause: 1]}\n"
        "- {id: b, user: [pause: 1], conditions: [noise:snr_db=5, loss:percent=1]}"
    )
    assert [list(map(str, case.conditions)) for case in load_scenario(path).cases] == [
        ["noise:snr_db=20", "telephone"],
        ["noise:snr_db=5", "telephone", "loss:percent=1"],
    ]
    results = duplex_sim.run(path, Puppet(), condition="noise:snr_db=0", out=tmp_path / "run")
    assert [case.conditions[0].snr_db for case in results.cases] == [0, 0]


def test_a_clean_run_holds_no_trace_of_conditions(scenario, tmp_path):
    results = duplex_sim.run(scenario(ONE_CASE), out=tmp_path / "run")
    for text in (results.model_dump_json(), Path(results.cases[0].path, "manifest.json").read_text()):
        assert not any(f'"{key}"' in text for key in ("conditions", "swept", "curves"))


def test_resuming_and_comparing_go_by_the_conditions_and_the_noise_itself(scenario, tmp_path):
    path, hum = scenario("cases: [{id: a, user: [pause: 1]}]"), tmp_path / "hum.wav"
    write_hum(hum)

    def run(out, *condition):
        return duplex_sim.run(path, "silent", condition=condition, out=tmp_path / out, resume=True)

    def is_reused(results):
        return any("reused" in note for note in results.notes)

    first = run("a", f"noise:snr_db=10,file={hum}")
    assert is_reused(run("a", f"noise:file={hum},snr_db=10.0,seed=0"))
    renamed = run("b", f"noise:snr_db=10,file={hum.rename(tmp_path / 'same.wav')}")
    assert compare([("a", first), ("b", renamed)]).comparisons
    write_hum(hum, 500)
    changed = run("a", f"noise:snr_db=10,file={hum}")
    assert not is_reused(changed)
    for other in (changed, run("c"), run("d", "noise:snr_db=10"), run("e", "noise:snr_db=10/5")):
        with pytest.raises(InputError, match="line conditions"):
            compare([("a", first), ("other", other)])
    together = duplex_sim.score([tmp_path / "c", tmp_path / "d"])
    assert [summary.agent for summary in together.summary] == ["silent", "silent [noise:snr_db=10]"]


def test_a_sweep_with_a_noise_file_on_workers_replays(cli, scenario, tmp_path):
    write_hum(tmp_path / "hum.wav")
    flags = ["--condition", "network:delay_ms=200/50", "--condition", "noise:snr_db=30,file=hum.wav"]
    done = cli("run", scenario(ONE_CASE), *flags, "--workers", 2, "--out", "run", "--json")
    results = json.loads(done.stdout)
    assert [summary["cases"]["ok"] for summary in results["summary"]] == [1, 1, 1]
    assert "round trip of 400 ms" in " ".join(results["summary"][1]["notes"])
    [curve] = results["curves"]
    points = [curve["clean"], *curve["points"]]
    assert [(p["value"], p["ias"]["value"], p["preserve_rate"]) for p in points] == [
        (None, 100, 100),
        (50, 100, 100),
        (200, 0, 0),
    ]
    assert points[2]["response_latency_ms"]["value"] - points[1]["response_latency_ms"]["value"] == 300
    drawn = ElementTree.parse(tmp_path / "run" / "conditions.svg")
    shown = [title.text.split(": ")[1].split()[0] for title in drawn.findall(".//{*}circle/{*}title")]
    assert (shown[:6], len(shown)) == (["100.0", "100.0", "0.0"] * 2, 21)
    assert (tmp_path / "run" / "report.html").read_text("utf-8").count('<svg class="line-chart"') == 7
    assert duplex_sim.score(tmp_path / "run").model_dump(mode="json")["curves"] == results["curves"]

    (tmp_path / "hum.wav").unlink()
    assert cli("replay", "run").returncode == 0
    assert cli("replay", "run", "--agent", "reference", "--out", "again").returncode == 0
    first, again = (duplex_sim.score(tmp_path / name) for name in ("run", "again"))
    computing = {"rtf_p50", "rtf_p95", "rtf_mean"}  # these time the agent's code, which no two runs share
    without = {"clean": {"figures": computing}, "points": {"__all__": {"figures": computing}}}
    assert again.curves[0].model_dump(exclude=without) == first.curves[0].model_dump(exclude=without)
    assert np.array_equal(heard(first.cases[1]), heard(again.cases[1]))
    assert len(compare([("run", first), ("again", again)]).comparisons) == 3


def test_nothing_is_preserved_of_a_clean_score_of_0(scenario, tmp_path):
    [curve] = duplex_sim.run(
        scenario(ONE_CASE), "silent", condition="clip:percent=1/5", out=tmp_path / "r"
    ).curves
    assert [point.preserve_rate for point in curve.points] == [None, None]
    assert "0 on the clean line" in curve.points[0].reason
    assert curve.points[0].response_latency_ms.value is None
    named = curve.model_copy(update={"agent": "<a> & b"})
    assert "<a> & b" in ElementTree.fromstring(plot([named])).itertext()


@pytest.mark.parametrize(
    ("flags", "cure"),
    [
        (["nosie:snr_db=1"], "Did you mean 'noise'"),
        (["noise"], "needs the option 'snr_db'"),
        (["noise:10"], "NAME:key=value"),
        (["noise:snr=1"], "Did you mean 'snr_db'"),
        (["noise:snr_db=10dB"], "no unit"),
        (["noise:snr_db=20,10"], "20/10/0"),
        (["noise:snr_db=nan"], "finite"),
        (["noise:snr_db=1,file=none.wav"], "no file none.wav"),
        (["noise:snr_db=1,file=quiet.wav"], "silent"),
        (["noise:snr_db=1,file=scenario.yaml"], "not audio"),
        (["noise:snr_db=1/1.0"], "each given once"),
        (["noise:snr_db=1/2", "clip:percent=1/2"], "one option"),
        (["telephone", "telephone"], "twice"),
        (["loss:percent=90"], "burst_ms must be 180 or more"),
        (["network:delay_ms=10,jitter_ms=20"], "at least"),
    ],
)
def test_a_bad_flag_gets_its_cure_before_anything_is_written(scenario, tmp_path, monkeypatch, flags, cure):
    monkeypatch.chdir(tmp_path)
    soundfile.write("quiet.wav", np.zeros(800), 8000)
    with pytest.raises(InputError, match=cure):
        duplex_sim.run(scenario(ONE_CASE), condition=flags, out="run")
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("written", "cure"),
    [
        ("[noise:snr_db=1,kind=white]", "in quotes"),
        ("noise:snr_db=1/2", "--condition"),
        ("[noise: {snr_db: 1}]", "no space after its colon"),
    ],
)
def test_a_bad_condition_in_a_scenario_gets_its_place(scenario, written, cure):
    with pytest.raises(InputError, match=f"scenario.yaml:2: conditions.*{cure}"):
        load_scenario(scenario(f"{ONE_CASE}\nconditions: {written}"))
