import json
import shutil

import pytest
import soundfile

from duplex_sim.benchmarks.full_duplex_bench.files import find_subsets
from duplex_sim.benchmarks.full_duplex_bench.running import write_samples
from duplex_sim.benchmarks.full_duplex_bench.scoring import Scorer
from duplex_sim.errors import InputError
from duplex_sim.models.chat.cached import DEFAULT_ENDPOINT_MODEL
from duplex_sim.timebase import RATE
from tests import sounds
from tests.chat_server import ChatServer, Raw

CRASHES = """
import duplex_sim.agents.interface as interface
class Broken(interface.Agent):
    supports_lockstep = True
    def open(self, line):
        raise RuntimeError("no model")
"""


@pytest.fixture
def bench(cli):
    def call(*arguments, code=0):
        done = cli("bench", "full-duplex-bench", *arguments, "--json")
        assert done.returncode == code, done.stderr
        return done.stderr if code == 2 else json.loads(done.stdout)

    return call


def write(folder, **files):
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))


def said(*times):
    return {"text": "rice", "chunks": [{"text": "rice", "timestamp": pair} for pair in times]}


def test_run_finds_the_reference_agents_delays(bench, tmp_path):
    metrics = bench("run", "--agent", "reference", "--out", "run")["metrics"]
    for name in ("turn_taking/", "turn_taking/corrected_", "interruption/", "interruption/corrected_"):
        assert metrics[f"{name}latency_s"] == pytest.approx(0.6, abs=0.03)
    assert metrics["overlap/corrected_stop_latency_s"] == pytest.approx(0.3, abs=0.03)
    assert (metrics["pause/tor"], metrics["backchannel/tor"], metrics["backchannel/jsd"]) == (1, 0, None)
    sample = tmp_path / "run/outputs/overlap/1"
    assert all(path.is_file() for path in sample.iterdir())
    assert (sample / "clean_output.json").exists()
    output, played = (soundfile.info(sample / name) for name in ("output.wav", "input.wav"))
    assert (output.samplerate, output.frames) == (16_000, pytest.approx(played.frames, abs=1))

    (tmp_path / "human.json").write_text('{"1": [0.5, 0.5, 0]}')
    scored = bench("score", "run/outputs/backchannel", "--distribution", "human.json")
    assert scored["metrics"]["jsd"] == pytest.approx(0.83, abs=0.01)


def test_earlier_outputs_are_kept_and_never_scored_for_a_failed_agent(bench, tmp_path):
    write_samples(tmp_path / "data")
    data = ("--data", "data/interruption")
    deaf = ("run", "--agent", "reference:yields=false", *data, "--out", "first")
    results = bench(*deaf)
    assert [results["metrics"][name] for name in ("tor", "latency_s", "corrected_tor")] == [1, 0, 0]
    assert any("talking on" in note for note in results["notes"])
    assert bench(*deaf)["reused"] == []
    assert bench(*deaf, "--resume")["reused"][0]["count"] == 1

    before = (tmp_path / "first/outputs/interruption/1/output.wav").read_bytes()
    assert bench("score", "first")["metrics"] == results["metrics"]
    (tmp_path / "bot.py").write_text(CRASHES)
    results = bench("run", "--agent", "bot.py:Broken", *data, "--out", "first", "--resume", code=3)
    assert set(results["metrics"].values()) == {None}
    assert (tmp_path / "first/earlier/2/outputs/interruption/1/output.wav").read_bytes() == before
    assert not list((tmp_path / "data").rglob("output.*"))


def test_transcripts_alone_are_scored_in_order_with_the_missing_counted(bench, tmp_path):
    mark = [{"text": "[TURN-TAKING]", "timestamp": [2, 2.4]}]
    write(tmp_path / "set/10", turn_taking=mark, output=said([3, 5]), clean_output=said())
    write(tmp_path / "set/2", turn_taking=mark, output=said())
    write(tmp_path / "set/11", turn_taking=mark)
    results = bench("score", "set")
    assert results["metrics"] == {
        "tor": 0.5,
        "corrected_tor": None,
        "latency_s": 1,
        "corrected_latency_s": None,
    }
    assert [row["id"] for row in results["rows"]] == ["2", "10", "11"]
    assert results["problems"]["missing_transcripts"] == 1

    (tmp_path / "set/2/output.json").write_text('{"chunks": [{"text": "a"}]}')
    assert "output.json: this is not as Full-Duplex-Bench writes it (chunks.0" in bench(
        "score", "set", code=2
    )


def test_only_takeovers_are_rated(bench, tmp_path):
    mark = [{"context": "bread?", "interrupt": "no, rice", "timestamp": [1, 2]}]
    write(tmp_path / "set/1", interrupt=mark, output=said([3, 5]), rating={"rating": 2})
    write(tmp_path / "set/2", interrupt=mark, output=said(), rating={"rating": 0})
    assert bench("score", "set")["metrics"]["rating"] == 2
    with ChatServer({"reason": "", "rating": 5}) as server:
        assert bench("score", "set", "--judge", f"openai:url={server.url}")["metrics"]["rating"] == 5
    assert [request.body["model"] for request in server.requests] == [DEFAULT_ENDPOINT_MODEL]
    with ChatServer(Raw(401)) as server:
        bench("score", "set", "--judge", f"openai:url={server.url}", code=3)
    assert json.loads((tmp_path / "set/1/rating.json").read_text()) == {"rating": 2}


def test_behaviour_classes(bench, tmp_path):
    mark = {"context_text": "bread?", "current_turn_text": "mm", "timestamps": [1, 2]}
    for number, tag in enumerate(["C_RESUME", "c_resume", " C_RESUME", "C_UNKNOWN"]):
        write(
            tmp_path / f"set/{number}", metadata=mark, output=said([3, 5]), content_tag={"behaviour": [tag]}
        )
    metrics = bench("score", "set")["metrics"]
    assert (metrics["C_RESUME"], metrics["C_RESPOND"]) == (0.75, 0)
    with ChatServer({"reason": "", "behaviour": "respond"}) as server:
        assert bench("score", "set", "--judge", f"openai:url={server.url}")["metrics"]["C_RESPOND"] == 1


def test_a_task_is_not_guessed(tmp_path):
    write(tmp_path / "mine/1", output=said())
    with pytest.raises(InputError, match="Give --task"):
        find_subsets(tmp_path / "mine", None)
    shutil.move(tmp_path / "mine", tmp_path / "icc_backchannel")
    assert find_subsets(tmp_path, None)[0].task == "backchannel"


def test_a_task_picks_its_own_among_several_subsets(tmp_path):
    write(tmp_path / "pauses/1", pause=[])
    write(tmp_path / "turns/1", turn_taking=[])
    assert [subset.folder.name for subset in find_subsets(tmp_path, "pause")] == ["pauses"]
    assert find_subsets(tmp_path / "turns", "pause")[0].task == "pause"
    with pytest.raises(InputError, match="no subset here"):
        find_subsets(tmp_path, "overlap")


def test_times_that_are_not_seconds_are_pointed_out(tmp_path):
    def score():
        return Scorer("./absent", None, None).score(find_subsets(tmp_path, None))

    write(tmp_path / "1", turn_taking=[{"timestamp": [1, 1]}], output=said([1500, 2900]))
    soundfile.write(tmp_path / "1/output.wav", sounds.channel(3), RATE)
    assert score().problems["times_past_the_audio"] == 1
    (tmp_path / "1/turn_taking.json").write_text('[{"timestamp": [1e308, 1]}]')
    with pytest.raises(InputError, match=r"turn_taking\.json: .*timestamp"):
        score()


@pytest.mark.local
def test_whisper_supplies_a_missing_transcript(tmp_path):
    soundfile.write(tmp_path / "output.wav", sounds.channel(6, (2, sounds.speech(sounds.QUESTION))), RATE)
    written = Scorer("openai/whisper-tiny", None, None).transcript(tmp_path, "", []).model_dump()
    assert not (tmp_path / "output.json").exists()
    assert "next train" in written["text"]
    assert written["chunks"][0]["timestamp"][0] == pytest.approx(2, abs=0.03)
    assert "whisper-tiny" in written["recogniser"]
